//! States that have been validated and laid out for a policy.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

use super::random::Random;
use crate::data::document::{Document, Node, Part, Path};
use crate::data::schema::{Violation, report};
use crate::data::value::{Heap, Space, Value, View};
use crate::diagnostic::{Diagnostic, Error, Source};
use crate::graph::{Graph, GraphError};
use crate::policy::counters::CounterValues;
use crate::policy::learning::Learned;
use crate::policy::{Policy, to_json};

/// A valid state, ready for [`Policy::decide_into`], and the time of the decision.
///
/// It can be used with the policy that prepared it, and with any other that has the same state schema.
#[derive(Clone, Debug)]
pub struct State {
    /// The state's own heap, then one for each view of history.
    pub(in crate::policy) heaps: Vec<Arc<Heap>>,
    pub(in crate::policy) root: Value,
    /// The top-level fields, if the state has a fixed layout.
    pub(in crate::policy) fields: Vec<Value>,
    pub(in crate::policy) time: f64,
    pub(in crate::policy) draw: Draw,
    /// The values of counters, if they are given and not to be looked up.
    pub(in crate::policy) counters: Option<Arc<CounterValues>>,
    /// What a policy that learns has learned. Without it, such a policy decides as it does before any outcome.
    pub(in crate::policy) learned: Option<Learned>,
    /// The fingerprint of the schema that the state was read with. `None` until a valid state has been read.
    pub(in crate::policy) fingerprint: Option<u64>,
    /// What it was read from, if an inner policy has to read that by another schema.
    original: Option<Arc<Original>>,
    /// What the policies that options ask are given, by the option's id. These states hold no value, time or draw.
    inner: Vec<(String, State)>,
}

/// A state's JSON, and the fields that were masked from it if it comes from a journal.
#[derive(Debug)]
struct Original {
    json: String,
    masked: Vec<Path>,
}

// A heap's attachment is a trait object, which hides that it never changes behind a shared reference.
impl UnwindSafe for State {}
impl RefUnwindSafe for State {}

/// Identifies the random numbers that one decision's exploration uses.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Draw {
    pub seed: u64,
    /// Decisions that share a seed get different numbers by using different streams.
    pub stream: u64,
}

impl Draw {
    /// The stream of a single decision, of the first in a batch, and of the first in a journal.
    pub const FIRST_STREAM: u64 = 1;
}

impl State {
    /// Sets `now`, in Unix seconds. Until then it is the time at which the state was prepared.
    #[must_use]
    pub fn at(mut self, time: f64) -> Self {
        self.time = time;
        self
    }

    /// Sets the seed that exploration draws from. Until then it is a random one, picked when the state was prepared.
    #[must_use]
    pub fn seeded(mut self, seed: u64) -> Self {
        self.draw = Draw { seed, stream: Draw::FIRST_STREAM };
        self
    }

    pub(crate) fn set_draw(&mut self, draw: Draw) {
        self.draw = draw;
    }

    /// Returns an empty state to read into. No policy accepts it until then.
    pub(crate) fn blank(time: f64) -> Self {
        Self {
            heaps: vec![Arc::new(Heap::new(Space::STATE))],
            root: Value::Unit,
            fields: Vec::new(),
            time,
            draw: Draw::default(),
            counters: None,
            learned: None,
            fingerprint: None,
            original: None,
            inner: Vec::new(),
        }
    }

    /// Where to put what an inner policy is given, such as its history. `path` has the ids of the options that lead to
    /// that policy, so an empty one gives this state.
    pub(crate) fn inner_mut(&mut self, path: &[impl AsRef<str>]) -> &mut Self {
        path.iter().map(AsRef::as_ref).fold(self, |Self { inner, .. }, id| {
            let position = inner.iter().position(|(known, _)| known == id).unwrap_or_else(|| {
                inner.push((id.to_owned(), Self::blank(0.0)));
                inner.len() - 1
            });
            &mut inner[position].1
        })
    }

    /// Forgets all that was put in through [`Self::inner_mut`].
    #[inline]
    pub(crate) fn clear_inner(&mut self) {
        self.inner.clear();
    }

    /// The state as `policy` gets it when the option `id` asks that policy.
    pub(in crate::policy) fn for_inner(&self, id: &str, policy: &Policy) -> Result<Self, Diagnostic> {
        let given = self.inner.iter().find(|(known, _)| known == id);
        let mut state = given.map_or_else(|| Self::blank(0.0), |(_, given)| given.clone());
        state.time = self.time;
        state.draw = Draw { stream: Random::inner_stream(self.draw.stream), ..self.draw };
        if self.fingerprint == Some(policy.0.state_fingerprint) {
            state.heaps[0] = Arc::clone(&self.heaps[0]);
            state.set_root(policy, self.root);
        } else {
            let place = || policy.0.definition.root.child("state").span(Part::Key);
            policy.read_original(self.original.as_deref(), &mut state).map_err(|cause| cause.at(&place()))?;
        }
        state.original.clone_from(&self.original);
        Ok(state)
    }

    /// Gives this state the JSON of `other`, with one field changed. JSON that is written from a state's value would
    /// lack the fields that only an inner policy's schema has.
    pub(in crate::policy) fn copy_original(
        &mut self,
        other: &Self,
        field: &[String],
        value: &serde_json::Value,
    ) {
        self.original = other.original.as_deref().and_then(|Original { json, masked }| {
            let mut json: serde_json::Value = serde_json::from_str(json).ok()?;
            let place = field.iter().try_fold(&mut json, |map, key| {
                Some(map.as_object_mut()?.entry(key).or_insert_with(|| serde_json::json!({})))
            });
            place?.clone_from(value);
            Some(Arc::new(Original { json: json.to_string(), masked: masked.clone() }))
        });
    }

    #[inline]
    fn keep_original(&mut self, policy: &Policy, masked: &[Path], json: impl FnOnce() -> String) {
        if policy.0.keeps_state_json {
            self.original = Some(Arc::new(Original { json: json(), masked: masked.to_vec() }));
        }
    }

    pub(crate) fn set_counters(&mut self, values: Option<CounterValues>) {
        self.counters = values.map(Arc::new);
    }

    pub(crate) fn set_learned(&mut self, learned: Option<Learned>) {
        self.learned = learned;
    }

    pub(crate) fn set_time(&mut self, time: f64) {
        self.time = time;
    }

    /// Gives rules these views of history, in place of any earlier ones.
    pub(crate) fn set_history(&mut self, views: Vec<Arc<Heap>>) {
        self.heaps.truncate(1);
        self.heaps.extend(views);
    }

    pub(in crate::policy) fn fill<E>(
        &mut self,
        policy: &Policy,
        read: impl FnOnce(&mut Heap) -> Result<Value, E>,
    ) -> Result<(), E> {
        (self.fingerprint, self.original) = (None, None);
        let heap = Arc::make_mut(&mut self.heaps[0]);
        heap.clear();
        let root = read(heap)?;
        self.set_root(policy, root);
        Ok(())
    }

    /// Makes `root`, a valid value in the first heap, the state's value.
    pub(in crate::policy) fn set_root(&mut self, policy: &Policy, root: Value) {
        self.root = root;
        let view = View { borrowed: &self.heaps, ..policy.0.constants.view() };
        self.fields.clear();
        self.fields.extend(view.items(self.root).iter().take(policy.0.state_fields));
        self.fingerprint = Some(policy.0.state_fingerprint);
    }
}

impl Policy {
    /// Validates a state. It is read as its JSON form, in which NaN and the infinities are null.
    pub fn prepare(&self, state: &(impl Serialize + ?Sized)) -> Result<State, Error> {
        let (json, mut state) = (to_json(state)?, self.present_state());
        let unplaced = |violations: Vec<Violation>| {
            violations.iter().map(|it| it.diagnostic("the state")).collect::<Vec<_>>()
        };
        self.read_valid(&json, &mut state).map_err(unplaced)?;
        Ok(state)
    }

    /// Returns the draw of a test case with this seed. Under format 1 it uses a stream that no request gets, because
    /// existing test cases expect the choices that this stream gives.
    pub(crate) fn draw_for_test(&self, seed: u64) -> Draw {
        Draw { seed, stream: if self.format() == 1 { 0 } else { Draw::FIRST_STREAM } }
    }

    /// A blank state at the present time, with a random seed if this policy needs one.
    fn present_state(&self) -> State {
        State::blank(self.world().now()).seeded(if self.explores() { self.random_seed() } else { 0 })
    }

    pub(in crate::policy) fn read_valid(
        &self,
        json: &serde_json::Value,
        state: &mut State,
    ) -> Result<(), Vec<Violation>> {
        state.fill(self, |heap| self.0.state.read(json, heap))?;
        state.keep_original(self, &[], || json.to_string());
        self.index_graphs(state)
    }

    /// Checks each graph in a state that has been read, and keeps an index of it in the state's heap.
    fn index_graphs(&self, state: &mut State) -> Result<(), Vec<Violation>> {
        let (view, mut indexes) = (View { borrowed: &state.heaps, ..self.0.constants.view() }, Vec::new());
        let checked = self.0.state.each_graph(view, state.root, &mut |map| {
            let graph =
                Graph::from_value(view, map).map_err(|GraphError { path, message }| (path, message))?;
            indexes.push((map, Arc::new(graph)));
            Ok(())
        });
        indexes.into_iter().for_each(|(map, graph)| Arc::make_mut(&mut state.heaps[0]).attach(map, graph));
        checked.map_err(|violation| vec![violation]).inspect_err(|_| state.fingerprint = None)
    }

    /// Validates a state that is JSON text already, which is faster than parsing it first.
    pub fn prepare_json(&self, json: &str) -> Result<State, Error> {
        let mut state = self.present_state();
        self.read_json(json, &mut state).map(|()| state)
    }

    pub(crate) fn read_json(&self, json: &str, state: &mut State) -> Result<(), Error> {
        if self.read_text(json, state) {
            return Ok(());
        }
        self.read_node(&Document::parse_json(&Source::new("state", json))?.into(), state)
    }

    /// Reads a stored state from which fields that the policy doesn't read were masked.
    pub(crate) fn read_masked(
        &self,
        json: Option<&RawValue>,
        masked: &[Path],
        state: &mut State,
    ) -> Result<(), Diagnostic> {
        let known: Vec<Path> = masked
            .iter()
            .filter(|&path| self.0.state.masked_reader(std::slice::from_ref(path)).is_ok())
            .cloned()
            .collect();
        let read = |heap: &mut Heap| self.0.state.masked_reader(&known).ok()?.read(json, heap);
        state.fill(self, |heap| {
            read(heap).ok_or_else(|| Diagnostic::error("schema", "the state doesn't fit this policy"))
        })?;
        state.keep_original(self, masked, || json.map_or("null", RawValue::get).to_owned());
        Ok(())
    }

    /// Reads, for an inner policy, the state that an outer one was given. The error is the first mistake.
    fn read_original(&self, original: Option<&Original>, state: &mut State) -> Result<(), Diagnostic> {
        let refusal = |message: &str| Diagnostic::error("schema", message);
        let Original { json, masked } = original
            .ok_or_else(|| refusal("this state was prepared for a policy with other inner policies"))?;
        if !masked.is_empty() {
            return self.read_masked(serde_json::from_str(json).ok(), masked, state);
        }
        let first =
            |error: Error| error.into_iter().next().unwrap_or_else(|| refusal("the state is invalid"));
        self.read_json(json, state).map_err(first)
    }

    /// Reads a state by the fast path, and returns whether it is valid. [`Self::read_node`] says why it isn't.
    pub(crate) fn read_text(&self, json: &str, state: &mut State) -> bool {
        let is_valid = state.fill(self, |heap| self.0.state.read_text(json, heap).ok_or(())).is_ok()
            && self.index_graphs(state).is_ok();
        state.keep_original(self, &[], || json.to_owned());
        is_valid
    }

    pub(crate) fn read_direct<'de>(&self, data: impl Deserializer<'de>, state: &mut State) -> bool {
        !self.0.keeps_state_json
            && state.fill(self, |heap| self.0.state.read_direct(data, heap).ok_or(())).is_ok()
            && self.index_graphs(state).is_ok()
    }

    pub(crate) fn read_node(&self, node: &Node, state: &mut State) -> Result<(), Error> {
        self.read_valid(node.json(), state).map_err(|violations| report(violations, "the state", node))
    }

    pub(crate) fn outcome_type(&self) -> Option<&crate::data::schema::Type> {
        self.0.outcome.as_ref().map(|schema| &schema.ty)
    }

    pub(crate) fn state_type(&self) -> &crate::data::schema::Type {
        &self.0.state.ty
    }
}
