//! What an agent reports: each step, and the run as a whole.

use std::fmt;

use serde::Serialize;
use serde_json::{Map, Value as Json};

use super::metrics::Figures;
use super::state::{AgentState, Budget};
use crate::diagnostic::table::{brief, printable};

/// One action. `Display` tells it to a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Counted from 1.
    pub step: usize,
    /// The chosen option's id.
    pub action: String,
    /// The policy's reasons.
    pub why: String,
    /// What the policy expected it to cost.
    pub estimate: Budget,
    /// What it did cost.
    pub cost: Budget,
    /// The sum of the terms.
    pub reward: Option<f64>,
    /// Each `reward` declaration's value.
    pub terms: Map<String, Json>,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Of its decision, in the journal.
    pub id: Option<String>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Budget { tokens, usd, latency_ms, .. } = self.cost;
        writeln!(f, "{}. {}: {}", self.step, printable(&self.action), printable(&self.why))?;
        self.error.iter().try_for_each(|error| writeln!(f, "   failed: {}", printable(error)))?;
        write!(f, "   {tokens} tokens, ${}, {latency_ms:.1} ms", brief(usd))?;
        self.reward.map_or(Ok(()), |reward| write!(f, "; reward {reward:.3}"))
    }
}

/// One run, from a query to its end.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Episode {
    /// The ids of the memories in the last context.
    pub context: Vec<String>,
    /// Of that context.
    pub tokens: u64,
    /// In order.
    pub steps: Vec<Step>,
    /// The model's, if one gave any.
    pub answer: Option<String>,
    /// Why it ended.
    pub ended: &'static str,
    pub(crate) metrics: Figures,
    /// At the end.
    #[serde(skip)]
    pub state: AgentState,
}
