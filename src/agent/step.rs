//! What an agent reports: each step, and the run as a whole.

use std::fmt;

use serde::Serialize;
use serde_json::{Map, Value as Json};

use super::grades::Grades;
use super::metrics::Figures;
use super::state::{AgentState, Budget};
use crate::diagnostic::table::{brief, printable};

/// The record of one action. `Display` formats it for a person to read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The step's number in its run, from 1.
    pub step: usize,
    /// The chosen option's id.
    pub action: String,
    /// The policy's reasons.
    pub why: String,
    /// The cost that the policy estimated.
    pub estimate: Budget,
    /// The actual cost.
    pub cost: Budget,
    /// The sum of the terms.
    pub reward: Option<f64>,
    /// Each `reward` declaration's value.
    pub terms: Map<String, Json>,
    /// How the step was graded. It is there for every answer, and for any other step that the caller scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grades: Option<Grades>,
    /// The error message, if the action failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The id of the step's decision in the journal.
    pub id: Option<String>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Budget { tokens, usd, latency_ms, .. } = self.cost;
        writeln!(f, "{}. {}: {}", self.step, printable(&self.action), printable(&self.why))?;
        self.error.iter().try_for_each(|error| writeln!(f, "   failed: {}", printable(error)))?;
        self.grades.iter().try_for_each(|grades| writeln!(f, "   {grades}"))?;
        write!(f, "   {tokens} tokens, ${}, {latency_ms:.1} ms", brief(usd))?;
        // Adding 0 keeps a tiny cost from showing as -0.000.
        let shown = self.reward.map(|reward| (reward * 1e3).round() / 1e3 + 0.0);
        shown.map_or(Ok(()), |reward| write!(f, "; reward {reward:.3}"))
    }
}

/// One run, from a query to its end.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Episode {
    /// The ids of the memories in the final context.
    pub context: Vec<String>,
    /// The number of tokens in the final context.
    pub tokens: u64,
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// The model's answer, if there is one.
    pub answer: Option<String>,
    /// Why the run ended.
    pub ended: &'static str,
    pub(crate) metrics: Figures,
    /// The final state.
    #[serde(skip)]
    pub state: AgentState,
}
