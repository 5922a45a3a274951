//! The policy file's keys about past decisions: `history`, `journal`, `rollback` and `targets`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::document;
use crate::data::document::{Node, Path};
use crate::data::schema::MaskedReader;
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Extensions, Reads};

/// The name of the view of history that UCB and Thompson sampling learn from.
pub(in crate::policy) const EXPLORE_VIEW: &str = "explore";

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct JournalConfig {
    /// How many earlier decisions rules see.
    #[serde(default)]
    history: HistorySettings,
    /// What `--store` keeps, and for how long.
    #[serde(default)]
    pub journal: JournalSettings,
    /// The policy that decides between an alert's `rollback()` and a `resume()`.
    pub rollback: Option<Rollback>,
    /// What `report` shows as met or missed.
    #[serde(default)]
    pub targets: Vec<Target>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct HistorySettings {
    /// The bound of `history.session`, and of each view in `by`. 50 if left out.
    #[schemars(range(max = 10_000))]
    session: Option<usize>,
    /// The bound of `history.all`. 100 if left out.
    #[schemars(range(max = 10_000))]
    all: Option<usize>,
    /// More views, each of the decisions whose states agree at a JSON pointer.
    #[schemars(extend("maxProperties" = 8))]
    by: BTreeMap<String, Pointer>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
struct Pointer(#[schemars(pattern("^/"))] String);

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct JournalSettings {
    /// JSON pointers to fields of the state that are never stored, nor anything built from them.
    /// The step `*` matches every item of an array and every field of a map.
    mask: Vec<Pointer>,
    /// The optional parts of a decision to store. All of them if left out.
    include: Option<Vec<Included>>,
    /// Decisions older than this are deleted.
    #[schemars(range(min = 0))]
    pub keep_days: Option<f64>,
    /// The oldest decisions are deleted while the store's data is larger than this.
    #[schemars(range(min = 1))]
    pub keep_mb: Option<f64>,
    /// What a store that can't be written does to a decision.
    pub on_failure: OnFailure,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Included {
    State,
    Ranking,
    Reasons,
    Outputs,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnFailure {
    /// The decision fails.
    #[default]
    Fail,
    /// The decision is made without history, isn't stored, and has no id.
    Warn,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rollback {
    /// The baseline's policy file. It keeps the profile, but not `--params` or `--set`.
    pub to: String,
}

/// A figure of a log, and the range that it should be in.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Target {
    pub name: String,
    pub figure: Figure,
    /// Count only the decisions in which this option ran.
    pub option: Option<String>,
    pub over: Option<f64>,
    pub under: Option<f64>,
}

/// A path, such as `reward`, `measures.quality` or `outcome.latency_ms`, is into a line of the log.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Figure {
    /// The option's share of all decisions.
    Share,
    /// The share of decisions that differ from the one before in their session.
    Churn,
    Mean(String),
    /// The first's mean over the second's.
    Ratio([String; 2]),
    Correlation([String; 2]),
}

/// When a declaration runs.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Decision,
    Reward,
    Alert,
}

/// One array under `history`.
#[derive(Clone, Debug)]
pub(crate) struct HistoryView {
    pub name: String,
    pub bound: usize,
    /// The field of the state that the view is keyed by, for a view under `by`.
    pub field: Option<Path>,
    /// That field's default, as JSON. Stored states don't have their defaults filled in.
    pub default: Option<String>,
    /// Whether the view is read in each [`Phase`].
    pub is_read: [bool; 3],
}

impl HistoryView {
    /// Whether it is `history.all`.
    pub fn is_all(&self) -> bool {
        self.field.is_none() && self.name != "session"
    }
}

impl JournalConfig {
    pub(in crate::policy) fn views(&self) -> Vec<HistoryView> {
        let (session, all) = (self.history.session.unwrap_or(50), self.history.all.unwrap_or(100));
        let view = |name: &str, bound, field| HistoryView {
            name: name.to_owned(),
            bound,
            field,
            default: None,
            is_read: [false; 3],
        };
        let keyed = self
            .history
            .by
            .iter()
            .map(|(name, field)| view(name, session, Some(document::pointer_path(&field.0))));
        [view("session", session, None), view("all", all, None)].into_iter().chain(keyed).collect()
    }

    /// Returns an error for each declaration or view that needs a masked field to be stored, and for each reserved view
    /// name.
    pub(in crate::policy) fn check(
        &self,
        root: &Node,
        extensions: &Extensions,
        has_open_ids: bool,
    ) -> Vec<Diagnostic> {
        let masks = self.journal.masks();
        let hint = "what is masked isn't stored, so it isn't there later";
        let later = extensions.rewards.iter().chain(&extensions.measures).map(|it| &it.info);
        let offers = extensions.offers.iter().filter(|_| has_open_ids).map(|it| &it.info);
        let readers = later.chain(extensions.alerts.iter().map(|it| &it.info)).chain(offers);
        let mut mistakes: Vec<Diagnostic> = (readers.filter(|info| reads_any(&info.reads, &masks)))
            .map(|info| {
                Diagnostic::error("masked", format!("{} reads a masked field", info.title())).at(&info.span)
            })
            .map(|mistake| mistake.with_hint(hint))
            .collect();
        for HistoryView { name, field, .. } in self.views() {
            let (place, Some(field)) = (root.descendant(&["history", "by", &name]), field) else { continue };
            if self.journal.hides(&field) {
                mistakes
                    .push(place.error("masked", "a view can't be keyed by a masked field").with_hint(hint));
            } else if ["session", "all", EXPLORE_VIEW].contains(&name.as_str()) {
                mistakes.push(place.error("duplicate", format!("there is a view `{name}` already")));
            }
        }
        mistakes
    }
}

impl JournalSettings {
    pub fn includes(&self, part: Included) -> bool {
        self.include.as_ref().is_none_or(|parts| parts.contains(&part))
    }

    /// Returns the masks as JSON pointers. If the state isn't stored at all, the one mask is the empty pointer.
    pub fn masked_pointers(&self) -> Vec<&str> {
        if self.includes(Included::State) {
            self.mask.iter().map(|pointer| &*pointer.0).collect()
        } else {
            vec![""]
        }
    }

    /// Whether anything at, above or below a field of the state is masked.
    pub fn hides(&self, field: &[String]) -> bool {
        self.masks().iter().any(|mask| overlaps(mask, field))
    }

    /// Whether these masks hide everything that `other`, a mask of another policy, hides.
    pub fn covers(&self, other: &[String]) -> bool {
        self.masks().iter().any(|mask| mask.len() <= other.len() && overlaps(mask, other))
    }

    pub fn masks(&self) -> Vec<Path> {
        self.masked_pointers().into_iter().map(document::pointer_path).collect()
    }
}

/// Whether a field lies at, above or below anything that a mask matches.
fn overlaps(mask: &[String], field: &[String]) -> bool {
    mask.iter().zip(field).all(|(step, key)| step == key || step == MaskedReader::WILDCARD)
}

/// Whether `reads` includes any part of the state that one of the masks matches.
pub(crate) fn reads_any(reads: &Reads, masks: &[Path]) -> bool {
    let fields =
        reads.paths.iter().filter_map(|path| path.split_first()).filter(|(root, _)| *root == "state");
    masks.iter().any(|mask| fields.clone().any(|(_, field)| overlaps(mask, field)))
}
