//! What the engine answers a request for a decision with.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;

use super::deployment::{Arm, Role, Shadow};
use crate::data::document::json::{join_objects, to_text};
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

pub(crate) struct Response<'a> {
    pub metadata: Metadata<'a>,
    pub decision: &'a Decision,
    /// The role of the policy that decided. `None` if this repeats the answer to an earlier request.
    pub role: Option<Role>,
    pub shadow: Option<Shadow>,
    /// The decision's JSON, if the journal has stored it whole, so that it isn't written twice.
    pub stored: Option<String>,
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

impl Response<'_> {
    /// Writes it as a [`ResponseJson`].
    pub fn to_json(&self) -> String {
        let decision =
            self.stored.as_ref().map_or_else(|| Cow::Owned(self.decision.json_text()), Cow::Borrowed);
        join_objects(&[&to_text(&self.metadata), &decision])
    }
}
