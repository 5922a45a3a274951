//! What a handler is given, and what it gives back. It changes nothing itself, so a failure leaves no trace.

use std::cell::Cell;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::model::Endpoint;
use super::state::{AgentState, Budget, Item};
use crate::context::{Memories, Memory, Query, Selection};
use crate::graph::{Change, Graph};
use crate::policy::Policy;

/// Why an action failed. Any error will do, and so will text.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Carries out one kind of action. Closures are these.
pub trait Handler: Send + Sync {
    /// What the action would change. The agent applies all of it, or none.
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
    /// Before the action.
    pub state: &'a AgentState,
    /// The chosen option's data: the action's parameters and its `estimate`.
    pub option: &'a Json,
    /// The agent's own.
    pub memories: &'a Memories,
    /// With its embedding, if it has one.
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
    /// Counts a call of a model. It is charged even if the action then fails.
    pub fn charge(&self, tokens: u64, usd: f64) {
        let before = self.charged.get();
        let (tokens, usd) =
            (before.tokens.saturating_add(tokens), before.usd + usd.clamp(0.0, 1e12).max(0.0));
        self.charged.set(Budget { tokens, usd, calls: before.calls + 1, ..before });
    }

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

    pub(super) fn held(&self) -> Vec<usize> {
        self.items().iter().filter_map(|item| self.source(item)).collect()
    }
}

/// What an action changes.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Effects {
    /// The context from now on, if it is rearranged or cut.
    pub context: Option<Vec<Item>>,
    /// To add to it. Their tokens are charged, and one whose memory it has already is passed over.
    pub found: Vec<Item>,
    /// To store, each in place of any with its id.
    pub memories: Vec<Memory>,
    /// To the query.
    pub answer: Option<String>,
    /// How good each reflection is, from 0 to 1, where that is known.
    pub scores: Vec<f64>,
    pub(super) changes: Vec<Change>,
    pub(super) selection: Option<Selection>,
}
