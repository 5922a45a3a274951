//! A policy's test cases as the workbench uses them: as examples, and as the form in which any inputs are tried.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value as Json;

use super::case::{TestCase, read_cases};
use super::inputs::read_state;
use super::runner::Runner;
use crate::data::document::Node;
use crate::diagnostic::Error;
use crate::policy::{Definition, Overrides, Policy, State};

const MOST_EXAMPLES: usize = 200;

pub(crate) struct Suite {
    definition: Definition,
    overrides: Overrides,
    /// What the definition gives under the overrides.
    policy: Policy,
    /// The cases that make a single decision, as they are written.
    pub examples: Vec<Json>,
    /// It changes when the examples do.
    pub revision: String,
}

impl Suite {
    pub fn new(mut definition: Definition, overrides: Overrides, policy: Policy) -> Self {
        // The test files may not have been deployed, which only leaves it without examples.
        let cases = read_cases(&mut definition).unwrap_or_default();
        let written = cases.iter().map(|case| case.written.json()).filter(|it| it.get("state").is_some());
        let (examples, mut hasher) =
            (Vec::from_iter(written.take(MOST_EXAMPLES).cloned()), DefaultHasher::new());
        examples.hash(&mut hasher);
        Self { definition, overrides, policy, examples, revision: format!("{:x}", hasher.finish()) }
    }

    pub fn profiles(&self) -> Vec<&str> {
        self.definition.profiles()
    }

    /// The policy that a case with this profile and no params is decided by.
    pub fn policy(&self, profile: Option<&str>) -> Result<Policy, Error> {
        let Some(name) = profile.filter(|name| Some(*name) != self.policy.profile()) else {
            return Ok(self.policy.clone());
        };
        self.definition.clone().build(&Overrides { profile: Some(name.to_owned()), ..self.overrides.clone() })
    }

    /// The policy and the state that `outweigh test` would decide a case with.
    pub fn prepare(&self, written: Node) -> Result<(Policy, State), Error> {
        let case = TestCase { fields: written.read()?, written };
        let policy = match case.params().json() {
            Json::Null => self.policy(case.fields.profile.as_deref())?,
            _ => Runner::new(&self.overrides).policy(&mut self.definition.clone(), &case)?,
        };
        let state = read_state(&policy, &case)?;
        Ok((policy, state))
    }
}
