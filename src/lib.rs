//! A decision engine for agents: a policy checks a typed state, scores options, applies rules, picks
//! one and says why.
//!
//! ```
//! use outweigh::Policy;
//! use serde_json::json;
//!
//! let policy = Policy::load("config/starter.yaml")?;
//! let decision = policy.decide(&json!({"prompt_chars": 3100}))?;
//! assert_eq!(decision.choice(), Some("large"));
//! # Ok::<(), outweigh::Error>(())
//! ```
//!
//! For a hot loop, [`Policy::prepare`] a state and reuse one [`Decision`] with [`Policy::decide_into`].

// The library alone needs less of each module than the command does.
#![cfg_attr(
    not(all(feature = "lsp", feature = "server")),
    allow(dead_code, unused_imports, reason = "the command uses them")
)]

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(feature = "cli")]
mod analysis;
#[doc(hidden)]
pub mod binding;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "context")]
pub mod context;
mod data;
mod diagnostic;
mod engine;
// Test builds compile it too, so that a change which breaks it is noticed without a fuzzer.
#[cfg(all(any(fuzzing, test), feature = "graph"))]
#[doc(hidden)]
pub mod fuzzing;
mod graph;
mod lang;
#[cfg(feature = "lsp")]
mod lsp;
mod plugin;
mod policy;
#[path = "../plugins/sdk/plugin/mod.rs"]
pub mod sdk;
#[cfg(feature = "server")]
mod server;

pub use self::data::world::World;
pub use self::diagnostic::{Diagnostic, Error};
#[cfg(feature = "graph")]
pub use self::engine::graph::{KnowledgeGraph, Scope};
pub use self::engine::{AttemptRecord, CounterValue, DecisionRecord, Journal, OutcomeRecord, RequestContext};
// The names that these types had in release 0.1.
pub use self::engine::{DecisionRecord as Decided, OutcomeRecord as Recorded, RequestContext as Occasion};
#[cfg(feature = "graph")]
pub use self::graph::{Convergence, ReachedMemory, Statistics, Walk};
pub use self::lang::Backend;
#[cfg(feature = "graph")]
pub use self::policy::GraphUpdate;
pub use self::policy::{Decision, Event, Explanation, Flip, Loader, Policy, Ranked, State};
// The names that these types had in release 0.1.
#[cfg(feature = "graph")]
pub use self::{GraphUpdate as Applied, KnowledgeGraph as Knowledge, ReachedMemory as Recalled};

/// Makes the README's example a doctest.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
