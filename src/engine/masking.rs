//! Which parts of a decision are stored. The caller gets all of it, but the journal gets nothing that
//! was built from a masked field.

use std::borrow::Cow;

use serde_json::Value as Json;

use crate::data::document::Path;
use crate::data::schema::MaskedReader;
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Counter, DeclarationInfo};
use crate::policy::counters::{Counted, Key};
use crate::policy::{Decision, Included, JournalSettings, Policy, reads_any, to_json};

const MASKED: &str = "[masked]";

pub(super) struct Masking {
    pub pointers: Vec<String>,
    pub masks: Vec<Path>,
    /// The keyword and name of each declaration that reads a masked field.
    readers: Vec<(&'static str, String)>,
    /// The keys of a decision that `journal.include` leaves out.
    left_out: Vec<&'static str>,
    /// The same for the policy that each option asks, by the option's id.
    inner: Vec<(String, Self)>,
}

impl Masking {
    /// `policy` may be a baseline or a candidate, which was loaded without these settings.
    pub fn new(settings: &JournalSettings, policy: &Policy) -> Result<Self, Diagnostic> {
        let masks = settings.masks();
        let readers: Vec<&DeclarationInfo> = policy
            .deciding()
            .filter(|info| info.keyword != Counter::KEYWORD && reads_any(&info.reads, &masks))
            .collect();
        if let Some(offer) = readers.iter().find(|info| info.keyword == "offer")
            && policy.computes_option_ids()
        {
            return Err(Diagnostic::error("masked", format!("{} reads a masked field", offer.title()))
                .at(&offer.span)
                .with_hint(
                    "options' ids are stored, so the served policy's masks hold for this policy too",
                ));
        }
        policy.check_counters(&masks)?;
        policy.check_learner(&masks)?;
        let parts =
            [(Included::Ranking, "ranking"), (Included::Reasons, "reasons"), (Included::Outputs, "outputs")];
        let inner =
            policy.inner_policies().map(|(id, inner)| Ok((id.to_owned(), Self::new(settings, inner)?)));
        Ok(Self {
            inner: inner.collect::<Result<_, Diagnostic>>()?,
            pointers: settings.masked_pointers().into_iter().map(str::to_owned).collect(),
            readers: readers.into_iter().map(|info| (info.keyword, info.name.clone())).collect(),
            left_out: parts
                .into_iter()
                .filter(|(part, _)| !settings.includes(*part))
                .map(|it| it.1)
                .collect(),
            masks,
        })
    }

    /// A valid state on one line, without its masked fields. `None` if all of it is masked.
    pub fn state<'a>(&self, text: &'a str) -> Result<Option<Cow<'a, str>>, Diagnostic> {
        if self.masks.is_empty() && !text.contains(['\n', '\r']) {
            return Ok(Some(Cow::Borrowed(text)));
        }
        let state = mask(text, &self.masks)?;
        Ok(self.masks.iter().all(|mask| !mask.is_empty()).then(|| state.to_string().into()))
    }

    /// Whether offered options' data is masked. Any later declaration can read that data as `option`,
    /// so all of their text is then masked too.
    pub fn hides_offers(&self) -> bool {
        self.readers.iter().any(|(keyword, _)| *keyword == "offer")
    }

    /// Whether every part of a decision is stored.
    pub fn keeps_all(&self) -> bool {
        self.masks.is_empty() && self.left_out.is_empty()
    }

    /// A decision's JSON as the journal stores it.
    pub fn decision(&self, decision: &Decision) -> Result<String, Diagnostic> {
        if self.keeps_all() {
            return Ok(decision.json_text());
        }
        let mut json = to_json(decision)?;
        self.mask_decision(&mut json);
        Ok(json.to_string())
    }

    /// The masking for the policy that the option with this id asks.
    pub fn inner(&self, id: Option<&str>) -> Option<&Self> {
        self.inner.iter().find(|(known, _)| Some(known.as_str()) == id).map(|(_, inner)| inner)
    }

    fn mask_decision(&self, json: &mut Json) {
        if let Some((inner, then)) = self.inner(json["choice"].as_str()).zip(json.get_mut("then")) {
            inner.mask_decision(then);
        }
        let hides_all = self.hides_offers();
        let is_hidden = |is_output: bool, name: &str| {
            let is_it =
                |(keyword, reader): &(&str, String)| (*keyword == "output") == is_output && reader == name;
            hides_all || self.readers.iter().any(is_it)
        };
        for reason in json["reasons"].as_array_mut().into_iter().flatten() {
            if is_hidden(false, reason["rule"].as_str().unwrap_or_default()) {
                reason["text"] = MASKED.into();
            }
        }
        for (name, output) in json["outputs"].as_object_mut().into_iter().flatten() {
            if is_hidden(true, name) {
                *output = MASKED.into();
            }
        }
        if hides_all {
            json["option"] = Json::Null;
            for ranked in json["ranking"].as_array_mut().into_iter().flatten() {
                ranked.get_mut("option").map(Json::take);
            }
        }
        if let Some(error) = json.get_mut("error").filter(|_| !self.masks.is_empty()) {
            error["message"] = MASKED.into();
        }
        if let Some(keys) = json.as_object_mut() {
            keys.retain(|key, _| !self.left_out.contains(&key.as_str()));
        }
    }
}

/// Hashes each part of a key that one of the policy's counters takes from a masked field.
pub(super) fn mask_keys(mut all: Vec<Counted>, policy: &Policy, masks: &[Path]) -> Vec<Counted> {
    for Counted { name, key, .. } in all.iter_mut().filter(|_| !masks.is_empty()) {
        policy.counter(name).inspect(|counter| mask_key(key, counter, masks));
    }
    all
}

pub(super) fn mask_key(key: &mut Key, counter: &Counter, masks: &[Path]) {
    let masked = counter.key_parts.iter().enumerate().filter(|(_, part)| reads_any(&part.info.reads, masks));
    for (position, _) in masked {
        let part = if counter.key_is_list { key.0.get_mut(position) } else { Some(&mut key.0) };
        part.into_iter().for_each(Key::mask);
    }
}

/// Parses a state, and removes what the masks match.
pub(super) fn mask(state: &str, masks: &[Path]) -> Result<Json, Diagnostic> {
    let mut state =
        serde_json::from_str(state).map_err(|error| Diagnostic::error("syntax", error.to_string()))?;
    masks.iter().for_each(|mask| remove(&mut state, mask));
    Ok(state)
}

/// Removes everything that a mask matches. An array's item that is named by its position becomes null.
fn remove(value: &mut Json, mask: &[String]) {
    let Some((step, rest)) = mask.split_first() else { return *value = Json::Null };
    let matches = |key: &str| step == MaskedReader::WILDCARD || step == key;
    match value {
        Json::Object(fields) if rest.is_empty() => fields.retain(|key, _| !matches(key)),
        Json::Object(fields) => {
            fields.iter_mut().filter(|(key, _)| matches(key)).for_each(|(_, field)| remove(field, rest));
        }
        Json::Array(items) if step != MaskedReader::WILDCARD => {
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
