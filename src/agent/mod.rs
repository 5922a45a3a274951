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
mod handlers;
pub(crate) mod memory_store;
mod metrics;
pub(crate) mod model;
mod state;
mod step;
mod task;

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

#[cfg(feature = "cli")]
pub(crate) use self::executor::STOP;
use self::memory_store::MemoryStore;
pub(crate) use self::metrics::Metrics;
pub use self::model::Endpoint;
pub use self::state::{AgentState, Budget, Context, Difference, Identity, Item};
pub use self::step::{Episode, Step};
pub use self::task::{Effects, Failure, Handler, Task};
use crate::context::Memories;
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::graph::{KnowledgeGraph, Scope};
use crate::engine::{Database, Journal};
use crate::policy::Policy;

/// A judge of an action, by its id and the state that it left.
type Feedback = dyn Fn(&str, &AgentState) -> Option<f64> + Send + Sync;

/// Memories, a graph and perhaps a model, with the policy that says what to do with them.
#[must_use]
pub struct Agent {
    journal: Journal,
    memories: Memories,
    memory_store: Option<MemoryStore>,
    knowledge: KnowledgeGraph,
    scope: Scope,
    budget: Budget,
    handlers: HashMap<String, Box<dyn Handler>>,
    /// A model can be called, by our handlers or by the host's.
    has_model: bool,
    model: Option<Endpoint>,
    embedder: Option<(Endpoint, String)>,
    router: Option<Policy>,
    feedback: Option<Box<Feedback>>,
    pub(crate) session: Option<String>,
    pub(crate) time: Option<f64>,
}

impl Agent {
    /// With a graph and a journal that last only while it does. Each run starts with the policy's `params.budget`.
    pub fn new(policy: &Policy, memories: Memories) -> Result<Self, Error> {
        Self::with(
            Journal::in_memory(policy)?,
            memories,
            KnowledgeGraph::in_memory(policy),
            &Scope::default(),
        )
    }

    /// With the memories, the graph and the journal in a store, which is made on first use: a SQLite file's path, or a `postgres://` URL.
    pub fn open(policy: &Policy, path: impl AsRef<Path>, scope: &Scope) -> Result<Self, Error> {
        let database = Database::new(path.as_ref());
        let (store, memories) = MemoryStore::open(database.connect()?, scope)?;
        let knowledge = KnowledgeGraph::as_guest(policy, database.connect()?, scope)?;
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
        let (memory_store, model, embedder, router, feedback, session, time) = Default::default();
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
            session,
            time,
        })
    }

    /// These memories in place of the store's. Changes to them aren't stored.
    pub(crate) fn over(self, memories: Memories) -> Self {
        Self { memories, memory_store: None, ..self }
    }

    /// Lets it take the actions that need a model. The policy's params name the model, and give its rates.
    pub fn model(self, endpoint: Endpoint) -> Self {
        Self { model: Some(endpoint), has_model: true, ..self }
    }

    /// Embeds new memories, and queries that come without an embedding.
    pub fn embedder(self, endpoint: Endpoint, model: impl Into<String>) -> Self {
        Self { embedder: Some((endpoint, model.into())), ..self }
    }

    /// The policy that picks the model for `call_llm_with_routing`.
    pub fn router(self, policy: Policy) -> Self {
        Self { router: Some(policy), ..self }
    }

    /// Carries out an action in the host's own way. One for `call_llm` counts as a model.
    pub fn handler(mut self, action: &str, handler: impl Handler + 'static) -> Self {
        self.has_model |= action == "call_llm";
        self.handlers.insert(action.to_owned(), Box::new(handler));
        self
    }

    /// Judges each action, by its id and the state that it left. A quality from 0 to 1 replaces the policy's own.
    pub fn feedback(self, judge: impl Fn(&str, &AgentState) -> Option<f64> + Send + Sync + 'static) -> Self {
        Self { feedback: Some(Box::new(judge)), ..self }
    }

    /// As its actions have left them.
    pub fn memories(&self) -> &Memories {
        &self.memories
    }
}
