//! The `explore` key.

use schemars::JsonSchema;
use serde::Deserialize;

use super::journal::{EXPLORE_VIEW, HistoryView, JournalSettings};
use crate::data::document::{self, Layers};
use crate::data::schema::Type;
use crate::diagnostic::{Diagnostic, suggest};

/// Sometimes choosing another option than the best, to learn what it would earn.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Explore {
    /// The share of decisions that are uniform over the eligible options. It can be added to any of the next three.
    #[schemars(range(min = 0, max = 1))]
    pub epsilon: Option<f64>,
    /// A temperature: an option's probability goes as exp(score ÷ this).
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub softmax: Option<f64>,
    /// The highest mean reward + this × √(2 ln n ÷ its tries).
    #[schemars(range(min = 0))]
    pub ucb: Option<f64>,
    /// Thompson sampling, for rewards with about this standard deviation.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub thompson: Option<f64>,
    /// A JSON pointer into the state. Rewards are learned apart for each value there.
    #[schemars(pattern("^/"))]
    by: Option<String>,
    /// How many of the latest decisions, for each value, are learned from. 1,000 if left out.
    #[schemars(range(min = 1, max = 10_000))]
    window: Option<usize>,
}

impl Explore {
    /// Checks what the schema can't. `layers` gives the positions of errors.
    pub(in crate::policy) fn check(
        &self,
        layers: &Layers,
        journal: &JournalSettings,
        state: &Type,
    ) -> Result<(), Diagnostic> {
        if let Some(by) = self.by.as_deref().map(document::pointer_path) {
            let place = layers.at(&["explore", "by"]);
            if journal.hides(&by) {
                return Err(place.error("masked", "exploration can't learn by a masked field"));
            }
            if let (Type::Object(known), Some(first)) = (state, by.first())
                && known.rest.is_none()
                && !known.fields.contains_key(first.as_str())
            {
                let mistake = place.error("unknown-field", format!("the state has no `{first}`"));
                return Err(mistake.with_optional_hint(suggest(first, known.names())));
            }
        }
        match [self.softmax, self.ucb, self.thompson].iter().flatten().count() {
            2.. => Err(layers
                .at(&["explore"])
                .error("schema", "give only one of `softmax`, `ucb` and `thompson`")
                .with_hint("an overlay turns one off with null")),
            _ => Ok(()),
        }
    }

    pub(in crate::policy) fn learns(&self) -> bool {
        self.ucb.or(self.thompson).is_some()
    }

    /// The view of history that exploration learns from. With `by` it exists even if nothing learns, so that decisions
    /// are indexed under that key for a profile that does.
    pub(in crate::policy) fn view(&self) -> Option<HistoryView> {
        let field = self.by.as_deref().map(document::pointer_path);
        (self.learns() || field.is_some()).then(|| HistoryView {
            name: EXPLORE_VIEW.to_owned(),
            bound: self.window.unwrap_or(1000),
            field,
            default: None,
            is_read: [false; 3],
        })
    }
}
