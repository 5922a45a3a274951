//! The loop of state, action, transition and reward, steered by a policy such as `config/agent.yaml`.
//!
//! ```
//! use outweigh::agent::Agent;
//! use outweigh::context::{Memories, Memory, Query};
//!
//! let mut memories = Memories::default();
//! memories.add(Memory::new("a", "The launch moved to March."))?;
//! let mut agent = Agent::new(&outweigh::Policy::load("config/agent.yaml")?, memories)?;
//! let episode = agent.run(&Query::new("When is the launch?"), |step, _| println!("{step}"))?;
//! assert_eq!(episode.context, ["a"]);
//! # Ok::<(), outweigh::Error>(())
//! ```

mod executor;
mod grades;
mod handlers;
mod judge;
pub(crate) mod memory_store;
mod metrics;
pub(crate) mod model;
mod reference;
mod state;
mod step;
mod task;

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

pub use self::grades::Grades;
use self::judge::Judge;
use self::memory_store::MemoryStore;
pub(crate) use self::metrics::Metrics;
pub use self::model::Endpoint;
pub use self::state::{AgentState, Budget, Context, Difference, Identity, Item};
pub use self::step::{Episode, Step};
#[cfg(feature = "cli")]
pub(crate) use self::task::STOP;
pub use self::task::{Effects, Failure, Handler, Task};
use crate::context::Memories;
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::graph::{KnowledgeGraph, Scope};
use crate::engine::{Database, Journal};
use crate::policy::Policy;

/// Scores an action's quality, given its id and the resulting state.
type Feedback = dyn Fn(&str, &AgentState) -> Option<f64> + Send + Sync;

/// Runs a policy's chosen actions over a set of memories, a graph and optionally a model.
#[must_use]
pub struct Agent {
    journal: Journal,
    memories: Memories,
    memory_store: Option<MemoryStore>,
    knowledge: KnowledgeGraph,
    scope: Scope,
    budget: Budget,
    handlers: HashMap<String, Box<dyn Handler>>,
    /// Whether a model can be called, through an endpoint or the host's own `call_llm` handler.
    has_model: bool,
    model: Option<Endpoint>,
    embedder: Option<(Endpoint, String)>,
    router: Option<Policy>,
    feedback: Option<Box<Feedback>>,
    judge: Option<Judge>,
    pub(crate) session: Option<String>,
    pub(crate) time: Option<f64>,
}

impl Agent {
    /// Creates an agent whose graph and journal are kept in memory. Each run starts with the policy's
    /// `params.budget`.
    pub fn new(policy: &Policy, memories: Memories) -> Result<Self, Error> {
        Self::with(
            Journal::in_memory(policy)?,
            memories,
            KnowledgeGraph::in_memory(policy),
            &Scope::default(),
        )
    }

    /// Opens an agent whose memories, graph and journal are in a store, which is created on first use. `path`
    /// is a SQLite file or a `postgres://` URL.
    pub fn open(policy: &Policy, path: impl AsRef<Path>, scope: &Scope) -> Result<Self, Error> {
        let database = Database::new(path.as_ref());
        let (store, memories) = MemoryStore::open(database.connect()?, scope)?;
        let knowledge = KnowledgeGraph::open_shared(policy, database.connect()?, scope)?;
        Ok(Self {
            memory_store: Some(store),
            ..Self::with(Journal::over(policy, database)?, memories, knowledge, scope)?
        })
    }

    fn with(
        journal: Journal,
        memories: Memories,
        knowledge: KnowledgeGraph,
        scope: &Scope,
    ) -> Result<Self, Error> {
        let budget = Budget::deserialize(&journal.policy().params()["budget"]).map_err(|error| {
            Diagnostic::error("schema", format!("an agent's policy has `params.budget`, with `tokens`, `usd`, `latency_ms` and `calls`: {error}"))
                .with_hint("start from `outweigh init DIR --template agent`")
        })?;
        let (memory_store, model, embedder, router, feedback, judge, session, time) = Default::default();
        let (scope, handlers) = (scope.clone(), handlers::all());
        Ok(Self {
            journal,
            memories,
            memory_store,
            knowledge,
            scope,
            budget,
            handlers,
            has_model: false,
            model,
            embedder,
            router,
            feedback,
            judge,
            session,
            time,
        })
    }

    /// Uses these memories instead of the store's. Changes to them aren't persisted.
    pub(crate) fn over(self, memories: Memories) -> Self {
        Self { memories, memory_store: None, ..self }
    }

    /// Enables the actions that need a model. The policy's params name the model and give its rates.
    pub fn model(self, endpoint: Endpoint) -> Self {
        Self { model: Some(endpoint), has_model: true, ..self }
    }

    /// Embeds new memories, and queries that come without an embedding.
    pub fn embedder(self, endpoint: Endpoint, model: impl Into<String>) -> Self {
        Self { embedder: Some((endpoint, model.into())), ..self }
    }

    /// Sets the policy that picks the model for `call_llm_with_routing`.
    pub fn router(self, policy: Policy) -> Self {
        Self { router: Some(policy), ..self }
    }

    /// Adds or replaces an action's handler. With a handler for `call_llm`, the agent counts as having a
    /// model.
    pub fn handler(mut self, action: &str, handler: impl Handler + 'static) -> Self {
        self.has_model |= action == "call_llm";
        self.handlers.insert(action.to_owned(), Box::new(handler));
        self
    }

    /// Sets a function that scores each action from 0 to 1, given its id and the resulting state. A score
    /// replaces the quality that the policy would compute, and comes before any other grade.
    pub fn feedback(self, score: impl Fn(&str, &AgentState) -> Option<f64> + Send + Sync + 'static) -> Self {
        Self { feedback: Some(Box::new(score)), ..self }
    }

    /// Has a model grade each answer. It fails unless the policy has `params.judge`, and the model's `params.rates`.
    pub fn judge(self, endpoint: Endpoint, model: &str) -> Result<Self, Error> {
        Ok(Self { judge: Some(Judge::new(endpoint, model, self.journal.policy().params())?), ..self })
    }

    /// The agent's memories, including the changes that its actions have made.
    pub fn memories(&self) -> &Memories {
        &self.memories
    }
}
