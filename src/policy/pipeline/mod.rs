//! Running a policy's declarations: for a decision, for an outcome and for an observation.

pub(super) mod actions;
pub(super) mod beliefs;
mod compiled;
pub(super) mod counting;
pub(super) mod decision;
mod estimates;
pub(super) mod evaluation;
mod explore;
mod fallback;
mod given_history;
mod inner_rewards;
pub(super) mod invariants;
pub(super) mod json;
mod learned;
mod nesting;
mod random;
mod ranking;
mod readings;
pub(super) mod recording;
pub(super) mod rewards;
pub(super) mod state;

use crate::diagnostic::Diagnostic;

/// The result of one step of a decision.
pub(super) type Step<T = ()> = Result<T, Diagnostic>;
