//! Files of test cases. They are deserialized into these types, and `schemas/tests.schema.json` is generated
//! from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Number, Value as Json};

use crate::data::document::{Document, Embedded, Node, Part};
use crate::data::schema::Validator;
use crate::data::time::parse_time;
use crate::diagnostic::{Diagnostic, Error, Span};
use crate::policy::Definition;

/// A file of test cases for an Outweigh policy.
#[derive(Deserialize, JsonSchema)]
#[schemars(title = "Outweigh test cases")]
pub(crate) struct Cases(Vec<Case>);

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields, extend("allOf" = [
    {"if": {"anyOf": [{"required": ["observations"]}, {"required": ["steps"]}]}, "else": {"required": ["state"]}},
    {"if": {"required": ["steps"]}, "else": {"required": ["expect"]}},
]))]
pub(super) struct Case {
    pub name: String,
    #[serde(default)]
    state: Embedded<Json>,
    /// In place of `state`: what the policy's actions apply to an empty graph.
    observations: Option<Embedded<Vec<Json>>>,
    /// In place of `state` and `expect`: decisions and outcomes in order, which share counters, history and learning.
    #[serde(default)]
    #[schemars(with = "Vec<Step>", length(min = 1))]
    steps: Option<Vec<Step>>,
    /// The policy's default if left out.
    pub profile: Option<String>,
    /// Laid over the profile's.
    #[serde(default)]
    params: Embedded<Option<Map<String, Json>>>,
    /// `now`, in Unix seconds or as `2030-01-31T09:00:00Z`. 0 if left out.
    #[schemars(extend("type" = ["number", "string"]))]
    time: Option<Json>,
    /// What exploration draws from. 0 if left out.
    #[schemars(with = "Option<u64>")]
    seed: Option<Number>,
    /// Earlier decisions, oldest first: one list for every view, or a list for each by its name.
    /// An entry has `choice`, and any of `state` (this case's if left out), `outcome`, `reward`, `confidence`, `time`,
    /// `then` and `then_rewards`.
    #[schemars(extend("type" = ["array", "object"]))]
    #[serde(default)]
    history: Embedded<Json>,
    /// The value of each counter, which is 0 if left out. One that is keyed by the option may have a value for each id.
    #[serde(default)]
    counters: Embedded<Option<BTreeMap<String, CounterSetting>>>,
    #[serde(default)]
    expect: Embedded<Expectation>,
}

/// A decision, an outcome, or a decision and then its outcome.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "some fields only give the schema, and are read with their positions")]
pub(super) struct Step {
    /// The state to decide for.
    #[serde(default)]
    state: Embedded<Json>,
    /// The session that the decision is in. The steps that name none share one.
    pub session: Option<String>,
    /// Sets the clock, in Unix seconds or as `2030-01-31T09:00:00Z`.
    #[schemars(extend("type" = ["number", "string"]))]
    time: Option<Json>,
    /// Moves the clock on before the step, by seconds or by a duration such as `90s`, `5m` or `1d`.
    #[schemars(extend("type" = ["number", "string"], "minimum" = 0))]
    after: Option<Json>,
    /// The outcome of this step's decision, or else of the latest one.
    #[serde(default)]
    outcome: Embedded<Json>,
    /// In place of `outcome`: one for each option, by id. That of the chosen option is recorded.
    #[serde(default)]
    outcomes: Embedded<Map<String, Json>>,
    /// In place of `outcome`: the options that were tried, each as an `option` and an `outcome`.
    #[serde(default)]
    attempts: Embedded<Vec<Map<String, Json>>>,
    /// The option that ran, if it was a fallback and not the choice.
    used: Option<String>,
    /// Merges `outcome` into the one that was recorded before.
    pub amend: Option<bool>,
    /// The number of the earlier step, from 1, whose decision the outcome belongs to.
    #[schemars(with = "Option<std::num::NonZeroU32>")]
    pub of: Option<f64>,
    /// How many times to take this step.
    #[schemars(with = "Option<u32>", range(min = 1, max = 100_000))]
    pub repeat: Option<f64>,
    #[serde(default)]
    expect: Embedded<Expectation>,
}

/// Part of the decision, and after an outcome its `reward`, `terms`, `measures` and `alerts`. A number may be given as
/// `{near: 0.9, within: 0.05}`. The inner decision under `then` takes the same keys.
#[derive(Default, JsonSchema)]
#[schemars(extend("minProperties" = 1, "additionalProperties" = true))]
#[expect(dead_code, reason = "it gives the schema, and the values are read with their positions")]
pub(super) struct Expectation {
    /// The id of the chosen option, or null.
    choice: Option<Json>,
    /// The scores of some options, by id.
    scores: Option<Json>,
    /// The values of some features, by name. One that depends on the option has a map by id.
    features: Option<Json>,
    /// All the options that are vetoed, in any order; or a map from some ids to the rule that vetoes each, or to null.
    vetoed: Option<Json>,
    /// All the rules and reviews that fire, in order.
    fired: Option<Json>,
    /// Some rules and reviews that must not fire.
    not_fired: Option<Json>,
    /// A part of the message of a decision that should fail, or a map with its `code`.
    error: Option<Json>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "it gives the schema, and the values are read with their positions")]
enum CounterSetting {
    Value(f64),
    ByOption(BTreeMap<String, f64>),
}

/// A test case and its position in its file.
pub(super) struct TestCase {
    pub fields: Case,
    pub written: Node,
}

impl TestCase {
    /// The case's state, or those of its steps.
    pub fn states(&self) -> Vec<Node> {
        let holders = [self.written.clone()].into_iter().chain(self.written.child("steps").items());
        holders.filter(|it| it.json().get("state").is_some()).map(|it| it.child("state")).collect()
    }

    pub fn state(&self) -> Node {
        self.fields.state.node(self.written.child("state"))
    }

    pub fn params(&self) -> Node {
        self.fields.params.node(self.written.child("params"))
    }

    pub fn history(&self) -> Node {
        self.fields.history.node(self.written.child("history"))
    }

    pub fn counters(&self) -> Node {
        self.fields.counters.node(self.written.child("counters"))
    }

    pub fn expect(&self) -> Node {
        self.fields.expect.node(self.written.child("expect"))
    }

    /// Returns `None` unless the case is a sequence. Each step comes with its position.
    pub fn steps(&self) -> Option<Vec<(&Step, Node)>> {
        Some(self.fields.steps.as_ref()?.iter().zip(self.written.child("steps").items()).collect())
    }

    /// The position of the case's name.
    pub fn span(&self) -> Span {
        self.written.child("name").span(Part::Value)
    }

    /// The time of the decision, or that at which a sequence starts.
    pub fn time(&self) -> Result<f64, Diagnostic> {
        self.fields.time.as_ref().map_or(Ok(0.0), |_| time_at(&self.written.child("time")))
    }

    pub fn seed(&self) -> u64 {
        // JSON Schema takes `7.0` for an integer, so the case's schema has let it through.
        let read = |seed: &Number| seed.as_u64().or(seed.as_f64().map(|it| it as u64));
        self.fields.seed.as_ref().and_then(read).unwrap_or(0)
    }

    /// Returns `None` for a case that tests a decision.
    pub fn observations(&self) -> Option<Vec<Node>> {
        Some(self.fields.observations.as_ref()?.node(self.written.child("observations")).items())
    }
}

pub(super) fn time_at(written: &Node) -> Result<f64, Diagnostic> {
    match written.json() {
        Json::String(text) => parse_time(text).map_err(|cause| written.error("schema", cause)),
        other => Ok(other.as_f64().unwrap_or(0.0)),
    }
}

/// Reads and validates every file that the policy names under `tests`.
pub(super) fn read_cases(definition: &mut Definition) -> Result<Vec<TestCase>, Error> {
    let (validator, mut cases, mut mistakes) = (Validator::of::<Cases>()?, Vec::new(), Vec::new());
    let policy = Arc::clone(&definition.file);
    let entries: Vec<_> = policy.tests.iter().flatten().zip(definition.root.child("tests").items()).collect();
    for source in definition.sources(&entries, &["yaml", "yml", "json"])? {
        for file in Document::parse_all(&source)?.into_iter().map(Node::from) {
            match validator.check("a file of cases", &file).and_then(|()| Ok(file.read()?)) {
                Ok(Cases(all)) => cases.extend(
                    all.into_iter().zip(file.items()).map(|(fields, written)| TestCase { fields, written }),
                ),
                Err(error) => mistakes.extend(error),
            }
        }
    }
    Error::unless_empty(mistakes).map(|()| cases)
}
