//! What of a decision is stored. The caller gets all of it; the journal, nothing built from a masked field.

use std::borrow::Cow;

use serde_json::Value as Json;

use crate::diagnostic::Diagnostic;
use crate::document::Path;
use crate::extension::About;
use crate::policy::{Included, JournalSettings, Policy, reads_any};
use crate::types::Lenient;

const MASKED: &str = "[masked]";

pub(super) struct Masking {
    pub pointers: Vec<String>,
    fields: Vec<Path>,
    /// The keyword and name of each declaration that reads one of them.
    tainted: Vec<(&'static str, String)>,
    left_out: Vec<&'static str>,
}

impl Masking {
    /// `decider` may be a baseline or a candidate, which was loaded without these settings.
    pub fn new(settings: &JournalSettings, decider: &Policy) -> Result<Self, Diagnostic> {
        let fields = settings.masks();
        let may_leak = |about: &&About| about.keyword == "offer" && reads_any(&about.reads, &fields);
        if let Some(offer) = decider.deciding().find(may_leak).filter(|_| decider.layout().roster.open) {
            return Err(Diagnostic::error("masked", format!("{} reads a masked field", offer.title()))
                .at(&offer.span)
                .with_hint(
                    "options' ids are stored, so the served policy's masks hold for this policy too",
                ));
        }
        let tainted = decider.deciding().filter(|about| reads_any(&about.reads, &fields));
        let parts =
            [(Included::Ranking, "ranking"), (Included::Reasons, "reasons"), (Included::Outputs, "outputs")];
        Ok(Self {
            pointers: settings.masked_pointers().into_iter().map(str::to_owned).collect(),
            tainted: tainted.map(|about| (about.keyword, about.name.clone())).collect(),
            left_out: parts
                .into_iter()
                .filter(|(part, _)| !settings.includes(*part))
                .map(|(_, key)| key)
                .collect(),
            fields,
        })
    }

    /// A valid state on one line, without its masked fields.
    pub fn state<'a>(&self, text: &'a str) -> Result<Option<Cow<'a, str>>, Diagnostic> {
        if self.fields.is_empty() && !text.contains(['\n', '\r']) {
            return Ok(Some(Cow::Borrowed(text)));
        }
        let mut state: Json =
            serde_json::from_str(text).map_err(|error| Diagnostic::error("syntax", error.to_string()))?;
        if self.fields.iter().any(Vec::is_empty) {
            return Ok(None);
        }
        self.fields.iter().for_each(|mask| remove(&mut state, mask));
        Ok(Some(Cow::Owned(state.to_string())))
    }

    /// An offer's data goes on into `option`, which any later declaration may read.
    pub fn taints_offers(&self) -> bool {
        self.tainted.iter().any(|(keyword, _)| *keyword == "offer")
    }

    /// What is stored of a decision, given its JSON.
    pub fn decision<'a>(&self, decision: &'a str) -> Result<Cow<'a, str>, Diagnostic> {
        if self.fields.is_empty() && self.left_out.is_empty() {
            return Ok(Cow::Borrowed(decision));
        }
        let mut json: Json = super::parse(decision)?;
        let taints_all = self.taints_offers();
        let is_tainted = |is_output: bool, name: &str| {
            taints_all
                || self
                    .tainted
                    .iter()
                    .any(|(keyword, tainted)| (*keyword == "output") == is_output && tainted == name)
        };
        for reason in json["reasons"].as_array_mut().into_iter().flatten() {
            if is_tainted(false, reason["rule"].as_str().unwrap_or_default()) {
                reason["text"] = MASKED.into();
            }
        }
        for (_, output) in
            json["outputs"].as_object_mut().into_iter().flatten().filter(|(name, _)| is_tainted(true, name))
        {
            *output = MASKED.into();
        }
        if taints_all {
            json["option"] = Json::Null;
        }
        if let Some(error) = json.get_mut("error").filter(|_| !self.fields.is_empty()) {
            error["message"] = MASKED.into();
        }
        json.as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|key, _| !self.left_out.contains(&key.as_str())));
        Ok(Cow::Owned(json.to_string()))
    }
}

/// Removes everything that a mask matches. An array's item that is named by its position becomes null.
fn remove(value: &mut Json, mask: &[String]) {
    let Some((step, rest)) = mask.split_first() else { return *value = Json::Null };
    let matches = |key: &str| step == Lenient::WILDCARD || step == key;
    match value {
        Json::Object(fields) if rest.is_empty() => fields.retain(|key, _| !matches(key)),
        Json::Object(fields) => {
            fields.iter_mut().filter(|(key, _)| matches(key)).for_each(|(_, field)| remove(field, rest));
        }
        Json::Array(items) if step != Lenient::WILDCARD => {
            step.parse()
                .ok()
                .and_then(|at: usize| items.get_mut(at))
                .into_iter()
                .for_each(|it| remove(it, rest));
        }
        Json::Array(items) if rest.is_empty() => items.clear(),
        Json::Array(items) => items.iter_mut().for_each(|item| remove(item, rest)),
        _ => {}
    }
}
