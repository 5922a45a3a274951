//! Reading the report of an outcome, and checking it against the decision that it is for.

use std::collections::BTreeSet;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::to_raw_value;

use crate::data::document::{Embedded, Node};
use crate::diagnostic::{Diagnostic, Error, abridge, list};
use crate::policy::Policy;
use crate::policy::history::Attempt;

const MOST_ATTEMPTS: usize = 100;
const KEYS: [&str; 5] = ["id", "outcome", "used", "attempts", "amend"];
const FORMS: &str = r#"an outcome is reported as `{"id": …, "outcome": …}`, or as `{"id": …, "attempts": [{"option": …, "outcome": …}]}`"#;

/// The OpenAPI document puts the policy's own schema of outcomes in the place of this reference.
fn outcome_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"$ref": "#/outcome"})
}

/// What came of a decision: one `outcome`, or several `attempts`.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Outcome", deny_unknown_fields)]
#[schemars(extend("oneOf" = [{"required": ["outcome"]}, {"required": ["attempts"]}]))]
pub(crate) struct OutcomeReport {
    pub(super) id: String,
    #[serde(default)]
    #[schemars(schema_with = "outcome_schema")]
    outcome: Embedded<Json>,
    /// The option that ran, if it was a fallback and not the choice.
    pub(super) used: Option<String>,
    /// The options that were tried, in order.
    #[schemars(length(min = 1, max = MOST_ATTEMPTS))]
    attempts: Option<Vec<AttemptReport>>,
    /// Merge the fields of `outcome` into the last outcome that was recorded.
    pub(super) amend: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct AttemptReport {
    option: String,
    #[schemars(schema_with = "outcome_schema")]
    outcome: Json,
}

impl OutcomeReport {
    /// Checks the form of a report that may have no other keys. `read` passes over those of a log's line.
    pub fn check_form(report: &Node) -> Result<(), Diagnostic> {
        let mut keys = report.json().as_object().into_iter().flat_map(|fields| fields.keys());
        if let Some(key) = keys.find(|key| !KEYS.contains(&key.as_str())) {
            let message = format!("unknown field `{}`, expected {}", abridge(key), list(KEYS, "or"));
            return Err(Diagnostic::error("schema", message));
        }
        Self::read(report).map(drop)
    }

    pub(super) fn read(report: &Node) -> Result<Self, Diagnostic> {
        let malformed = |cause: &str| report.error("schema", format!("{cause}; {FORMS}"));
        let read =
            Self::deserialize(report.json()).map_err(|error| malformed(&abridge(&error.to_string())))?;
        // A line of the log repeats its last attempt's outcome beside the attempts.
        let repeats = |last: &AttemptReport| last.outcome == report.json()["outcome"];
        let last_option = read.attempts.iter().flatten().last().map(|last| &last.option);
        if read.used.as_ref().zip(last_option).is_some_and(|(used, last)| used != last) {
            return Err(report.child("used").error("schema", "`used` isn't the option of the last attempt"));
        }
        match &read.attempts {
            None if !read.outcome.is_written() => Err(report.error("schema", FORMS)),
            Some(_) if read.amend == Some(true) => {
                Err(malformed("an amendment has an `outcome`, not `attempts`"))
            }
            Some(all) if !(1..=MOST_ATTEMPTS).contains(&all.len()) => Err(report
                .child("attempts")
                .error("schema", format!("there must be from 1 to {MOST_ATTEMPTS} attempts"))),
            Some(all) if read.outcome.is_written() && !all.last().is_some_and(repeats) => {
                Err(malformed("give `outcome` or `attempts`, not both"))
            }
            _ => Ok(read),
        }
    }

    pub(super) fn has_attempts(&self) -> bool {
        self.attempts.is_some()
    }

    /// Its attempts, once their options and outcomes have been checked. A plain outcome is one attempt.
    pub(super) fn attempts(
        &self,
        report: &Node,
        policy: &Policy,
        line: &Json,
    ) -> Result<Vec<Attempt>, Error> {
        let attempt = |id: &str, option: Node, outcome: Node| {
            policy.check_outcome(&outcome)?;
            check_eligible(id, &option, policy, line)?;
            Ok(Attempt { option: id.to_owned(), outcome: to_raw_value(outcome.json()).ok(), reward: None })
        };
        let Some(attempts) = &self.attempts else {
            let id = self.used.as_deref().or(line["choice"].as_str()).unwrap_or_default();
            return Ok(vec![attempt(id, report.child("used"), report.child("outcome"))?]);
        };
        let written = attempts.iter().zip(report.child("attempts").items());
        written.map(|(it, node)| attempt(&it.option, node.child("option"), node.child("outcome"))).collect()
    }
}

/// Refuses an option that the stored decision shows to have been vetoed, or not to have been an option.
fn check_eligible(id: &str, place: &Node, policy: &Policy, line: &Json) -> Result<(), Diagnostic> {
    let Some(ranking) = line["ranking"].as_array().filter(|_| line["choice"] != id) else { return Ok(()) };
    let eligible =
        || ranking.iter().filter(|it| it["vetoed_by"].is_null()).filter_map(|it| it["id"].as_str());
    // Under `top`, each entry has its option's data, and eligible options may follow the last one.
    let is_cut =
        ranking.last().is_some_and(|last| last.get("option").is_some() && last["vetoed_by"].is_null());
    if eligible().any(|known| known == id) || is_cut && policy.check_id(id).is_ok() {
        return Ok(());
    }
    let message = format!("{} wasn't an eligible option in this decision", Json::from(abridge(id)));
    Err(place
        .error("unknown-option", message)
        .with_hint(format!("it could be {}", list(BTreeSet::from_iter(eligible()), "or"))))
}
