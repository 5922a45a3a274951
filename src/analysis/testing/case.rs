//! Files of test cases. They are deserialized into these types, and `schemas/tests.schema.json` is generated
//! from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Number, Value as Json};

use crate::data::document::{Document, Embedded, Node};
use crate::data::schema::Validator;
use crate::diagnostic::Error;
use crate::policy::Definition;

/// A file of test cases for an Outweigh policy.
#[derive(Deserialize, JsonSchema)]
#[schemars(title = "Outweigh test cases")]
pub(crate) struct Cases(Vec<Case>);

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields, extend("if" = {"required": ["observations"]}, "else" = {"required": ["state"]}))]
pub(super) struct Case {
    pub name: String,
    #[serde(default)]
    state: Embedded<Json>,
    /// In place of `state`: what the policy's actions apply to an empty graph.
    observations: Option<Embedded<Vec<Json>>>,
    /// The policy's default if left out.
    pub profile: Option<String>,
    /// Laid over the profile's.
    #[serde(default)]
    params: Embedded<Option<Map<String, Json>>>,
    /// `now`, in Unix seconds or as `2030-01-31T09:00:00Z`. 0 if left out.
    #[schemars(extend("type" = ["number", "string"]))]
    pub time: Option<Json>,
    /// What exploration draws from. 0 if left out.
    #[schemars(with = "Option<u64>")]
    pub seed: Option<Number>,
    /// Earlier decisions, oldest first: one list for every view, or a list for each by its name.
    /// An entry has `choice`, and any of `state` (this case's if left out), `outcome`, `reward`, `confidence`, `time`,
    /// `then` and `then_rewards`.
    #[schemars(extend("type" = ["array", "object"]))]
    #[serde(default)]
    history: Embedded<Json>,
    /// The value of each counter, which is 0 if left out. One that is keyed by the option may have a value for each id.
    #[serde(default)]
    counters: Embedded<Option<BTreeMap<String, CounterSetting>>>,
    /// Part of the decision. It may also have `scores`, by id, and `error`, a part of the message. So may the
    /// inner decision under `then`.
    #[schemars(extend("minProperties" = 1))]
    expect: Embedded<Map<String, Json>>,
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
    pub fn has_state(&self) -> bool {
        self.fields.state.is_written()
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

    /// Returns `None` for a case that tests a decision.
    pub fn observations(&self) -> Option<Vec<Node>> {
        Some(self.fields.observations.as_ref()?.node(self.written.child("observations")).items())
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
