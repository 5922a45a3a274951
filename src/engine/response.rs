//! What the engine answers a request for a decision with.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::deployment::{Arm, Role, Shadow};
use crate::policy::{Decision, DecisionJson};

/// The keys that a response has beside those of the decision.
#[derive(Clone, JsonSchema, Serialize)]
pub(crate) struct Metadata<'a> {
    /// What to record its outcome under, if it was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The hash of the policy that made it.
    pub policy: Cow<'a, str>,
    /// The baseline made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    /// While a candidate has a share of the sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<Arm>,
}

impl Metadata<'_> {
    pub fn into_owned(self) -> Metadata<'static> {
        Metadata { policy: self.policy.into_owned().into(), ..self }
    }
}

/// It serializes as a [`ResponseJson`].
pub(crate) struct Response<'a> {
    pub metadata: Metadata<'a>,
    pub decision: &'a Decision,
    /// The role of the policy that decided. `None` if this repeats the answer to an earlier request.
    pub role: Option<Role>,
    pub shadow: Option<Shadow>,
}

/// A decision, and the policy that made it.
#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Decision")]
pub(crate) struct ResponseJson<'a> {
    #[serde(flatten)]
    metadata: &'a Metadata<'a>,
    #[serde(flatten)]
    decision: DecisionJson<'a>,
}

impl Serialize for Response<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ResponseJson { metadata: &self.metadata, decision: self.decision.json() }.serialize(serializer)
    }
}
