//! The input and output of a handler. A handler only describes changes, so one that fails changes nothing.

use std::cell::Cell;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::model::Endpoint;
use super::state::{AgentState, Budget, Item};
use crate::context::{Memories, Memory, Query, Selection};
use crate::graph::{Change, Graph};
use crate::policy::Policy;

/// The action that ends a run.
pub(crate) const STOP: &str = "stop";

/// Why an action failed. Any error or string converts into it.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Carries out one kind of action. It is implemented for closures.
pub trait Handler: Send + Sync {
    /// Returns the changes that the action makes. The agent applies them only if the handler succeeds.
    fn run(&self, task: &Task<'_>) -> Result<Effects, Failure>;
}

impl<F: Fn(&Task<'_>) -> Result<Effects, Failure> + Send + Sync> Handler for F {
    fn run(&self, task: &Task<'_>) -> Result<Effects, Failure> {
        self(task)
    }
}

/// One action to carry out.
#[non_exhaustive]
pub struct Task<'a> {
    /// The state before the action.
    pub state: &'a AgentState,
    /// The chosen option's data: the action's parameters and its `estimate`.
    pub option: &'a Json,
    /// The agent's memories.
    pub memories: &'a Memories,
    /// The query, with its embedding if it has one.
    pub query: &'a Query,
    pub(super) estimate: Budget,
    pub(super) graph: &'a Graph,
    pub(super) model: Option<&'a Endpoint>,
    pub(super) router: Option<&'a Policy>,
    /// When the latency budget runs out.
    pub(super) deadline: Option<Instant>,
    pub(super) charged: Cell<Budget>,
}

impl Task<'_> {
    /// Records the cost of one model call. It is charged even if the action then fails.
    pub fn charge(&self, tokens: u64, usd: f64) {
        let before = self.charged.get();
        let (tokens, usd) =
            (before.tokens.saturating_add(tokens), before.usd + usd.clamp(0.0, 1e12).max(0.0));
        self.charged.set(Budget { tokens, usd, calls: before.calls + 1, ..before });
    }

    /// Deserializes the action's parameters from the option's data.
    pub(super) fn parameters<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        T::deserialize(self.option)
            .map_err(|error| format!("the policy's parameters can't be used: {error}").into())
    }

    pub(super) fn items(&self) -> &[Item] {
        &self.state.context.items
    }

    /// The position of an item's memory.
    pub(super) fn source(&self, item: &Item) -> Option<usize> {
        self.memories.position(item.memory.as_deref()?)
    }

    /// The positions of the memories that are in the context.
    pub(super) fn held(&self) -> Vec<usize> {
        self.items().iter().filter_map(|item| self.source(item)).collect()
    }
}

/// What an action changes.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Effects {
    /// A replacement for the context, if the action reorders or shortens it.
    pub context: Option<Vec<Item>>,
    /// Items to add to the context. Their tokens are charged. An item whose memory is already there is
    /// skipped.
    pub found: Vec<Item>,
    /// Memories to store. Each replaces any memory with the same id.
    pub memories: Vec<Memory>,
    /// The answer to the query.
    pub answer: Option<String>,
    /// How good each reflection is, from 0 to 1, where that is known.
    pub scores: Vec<f64>,
    pub(super) changes: Vec<Change>,
    pub(super) selection: Option<Selection>,
}
