//! A request for a decision, as every adapter hands it to the engine.

use std::borrow::Cow;

use crate::data::document::Node;
use crate::data::time::read_time;
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::{Decision, Draw, Policy, State};

/// What comes with a state in a request for a decision: its session, time, seed and idempotency key.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RequestContext {
    pub(crate) session: Option<String>,
    pub(crate) time: Option<f64>,
    pub(crate) seed: Option<u64>,
    pub(crate) idempotency_key: Option<String>,
}

impl RequestContext {
    /// In the session with this name, whose earlier decisions are `history.session`.
    pub fn session(name: impl Into<String>) -> Self {
        Self { session: Some(name.into()), ..Self::default() }
    }

    /// At this time, in Unix seconds, and not the present.
    pub fn at(self, time: f64) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Explores by this seed, and not a random one. Each decision in the journal still draws anew.
    pub fn seeded(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// A later request with the same key gets this request's decision, and stores nothing new.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }
}

/// Where a request's state comes from.
#[derive(Clone, Copy)]
pub(crate) enum StateInput<'a> {
    Json(&'a str),
    /// JSON from a file. The function parses it with its positions, and is called only to word an error.
    Record(&'a str, &'a dyn Fn() -> Result<Node, Diagnostic>),
    /// The caller has already read it into the [`Workspace`] for the primary policy. It has no JSON
    /// form, so the request can be neither stored nor repeated.
    Prepared,
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub state: StateInput<'a>,
    pub context: &'a RequestContext,
    /// Its position, from 0, among requests that share the context, such as the records of a file.
    pub position: usize,
}

/// The time of a decision, and the random numbers that it may use.
#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    pub time: f64,
    pub draw: Draw,
}

impl Inputs {
    /// Readies a state, which may have been used before, for a decision.
    pub fn apply(self, state: &mut State) {
        state.clear_inner();
        state.set_learned(None);
        state.set_time(self.time);
        state.set_draw(self.draw);
    }
}

/// The memory that deciding needs. Reusing one saves allocating for each request.
pub(crate) struct Workspace {
    pub state: State,
    pub decision: Decision,
    /// For a candidate that decides in shadow.
    pub(super) shadow: Option<Box<Self>>,
}

impl Default for Workspace {
    fn default() -> Self {
        Self { state: State::blank(0.0), decision: Decision::default(), shadow: None }
    }
}

impl<'a> Request<'a> {
    pub fn new(json: &'a str, context: &'a RequestContext) -> Self {
        Self { state: StateInput::Json(json), context, position: 0 }
    }

    pub fn session(&self) -> Option<&'a str> {
        self.context.session.as_deref()
    }

    pub fn json(&self) -> &'a str {
        match self.state {
            StateInput::Json(json) | StateInput::Record(json, _) => json,
            StateInput::Prepared => "null",
        }
    }

    /// Requests that share a context each get a key of their own.
    pub fn idempotency_key(&self) -> Option<Cow<'a, str>> {
        let key = self.context.idempotency_key.as_deref()?;
        Some(if self.position == 0 { key.into() } else { format!("{key}\n{}", self.position).into() })
    }

    /// Validates the state against a policy's schema.
    #[inline]
    pub fn read_state(&self, policy: &Policy, into: &mut State) -> Result<(), Error> {
        match self.state {
            StateInput::Json(json) => policy.read_json(json, into),
            StateInput::Record(json, _) if policy.read_text(json, into) => Ok(()),
            StateInput::Record(_, parse) => policy.read_node(&parse()?, into),
            StateInput::Prepared => Ok(()),
        }
    }

    /// Settles the time and the seed. This is the only place that does, so every adapter draws alike.
    ///
    /// Decisions that share a seed must still draw different numbers. So a stored one uses the stream
    /// of its `sequence` number in the journal, and any other that of its position.
    #[inline]
    pub fn inputs(
        &self,
        policy: &Policy,
        explores: bool,
        sequence: Option<u64>,
    ) -> Result<Inputs, Diagnostic> {
        let time = match self.context.time {
            Some(time) => read_time(Some(time), "").map_err(|cause| Diagnostic::error("schema", cause))?,
            None => policy.world().now(),
        };
        let seed = self.context.seed.or_else(|| explores.then(|| policy.random_seed())).unwrap_or(0);
        let stream = sequence.unwrap_or(Draw::FIRST_STREAM + self.position as u64);
        Ok(Inputs { time, draw: Draw { seed, stream } })
    }

    /// Reads the state as `policy` would be given it without a store, to explain it or to time it.
    pub fn prepare(&self, policy: &Policy, into: &mut State) -> Result<(), Error> {
        self.inputs(policy, policy.explores(), None)?.apply(into);
        self.read_state(policy, into)
    }
}
