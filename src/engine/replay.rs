//! Finding a stored decision, and restoring all that it was made from.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value as Json;

use super::counters::{CounterCache, Counters};
use super::deployment::{Policies, Role};
use super::history::{History, HistoryCache, HistoryKey, Views};
use super::learners::{LearnerCache, Learners};
use super::request::{Inputs, Request};
use super::status::{Status, last_sequence};
use super::store::{Database, Range, Row, Store, Stored, parse};
use crate::data::document::{self, JsonRef, Path, json};
use crate::diagnostic::{Diagnostic, Error, abridge};
use crate::policy::counters::CounterValues;
use crate::policy::history::{Cutoff, counters_of, levels_of, sequence_of, time_of};
use crate::policy::learning::{Beliefs, Learned, beliefs_of};
use crate::policy::{Bundle, Decision, Draw, Phase, Policy, State, reads_any};

/// All that a past decision depended on, apart from its state.
#[derive(Clone)]
pub(super) struct Replay {
    pub policy: Policy,
    pub inputs: Inputs,
    pub history: Views,
    pub recorded: Recorded,
}

/// The inputs that are recorded with one level of a decision, and with the levels inside it.
#[derive(Clone)]
pub(super) struct Recorded {
    counters: CounterValues,
    learned: Option<Learned>,
    /// The chosen option's id, and the inputs of the policy that it asked.
    then: Option<(String, Box<Self>)>,
}

impl Recorded {
    /// `level` is a line of the log, or a `then` in one. `beliefs` starts with those of that level, and is empty for a
    /// policy that doesn't learn.
    fn of_line(level: JsonRef<'_>, beliefs: &mut dyn Iterator<Item = Option<Beliefs>>) -> Self {
        let learned = beliefs.next().map(|it| Learned::Recorded(Arc::new(it.unwrap_or_default())));
        let then = level.at("choice").label().zip(levels_of(level).nth(1));
        let then = then.map(|(id, inner)| (id.into_owned(), Box::new(Self::of_line(inner, beliefs))));
        Self { counters: counters_of(level), learned, then }
    }

    /// For a decision that no store holds.
    pub fn of_decision(decision: &Decision) -> Self {
        let then = decision.choice().zip(decision.then());
        let then = then.map(|(id, inner)| (id.to_owned(), Box::new(Self::of_decision(inner))));
        Self { counters: decision.counters().clone(), learned: None, then }
    }

    fn apply(self, state: &mut State) {
        state.set_counters(Some(self.counters));
        state.set_learned(self.learned);
        if let Some((id, inner)) = self.then {
            inner.apply(state.inner_mut(&[id]));
        }
    }
}

/// A line of a log, with the parts that place it in history.
pub(crate) struct Logged<'a> {
    pub line: JsonRef<'a>,
    pub sequence: u64,
    session: Option<Cow<'a, str>>,
    /// As JSON.
    pub state: Option<Cow<'a, str>>,
}

impl<'a> Logged<'a> {
    /// `number` is the line's index in the log.
    pub fn new(line: JsonRef<'a>, number: usize) -> Self {
        let state = line.get("state").filter(|state| !state.is_null()).map(JsonRef::to_text);
        Self { line, sequence: sequence_of(line, number), session: line.at("session").label(), state }
    }

    pub fn key(&self) -> HistoryKey<'_> {
        HistoryKey { session: self.session.as_deref(), state: self.state.as_deref() }
    }
}

fn unreplayable(cause: &str) -> Error {
    Diagnostic::error("unreplayable", format!("the decision can't be made again: {cause}")).into()
}

impl Replay {
    /// `first_sequence` is that of the oldest decision that is still in the log.
    fn new(logged: &Logged<'_>, first_sequence: u64, past: &mut impl History) -> Result<Self, Error> {
        let line = logged.line;
        let role = if line.at("rolled_back").is_true() { Role::Baseline } else { Role::Primary };
        let policy = past.policies().get(role).clone();
        // A decision that was made without learning is made again without it.
        let beliefs = policy.learns().then(|| beliefs_of(line)).transpose()?;
        let mut beliefs = beliefs.into_iter().flat_map(|all| all.into_iter().chain(std::iter::repeat(None)));
        let recorded = Recorded::of_line(line, &mut beliefs);
        if line.at("history_from").as_u64().is_some_and(|oldest| oldest < first_sequence)
            && policy.reads(Phase::Decision).overlaps(&["history"])
        {
            return Err(unreplayable("part of its history has expired"));
        }
        let is_unknown = |name: &str| !recorded.counters.0.contains_key(name) && line.get("error").is_none();
        let mut read = policy.counters().iter().map(|counter| &counter.info.name);
        if let Some(name) =
            read.find(|name| is_unknown(name) && policy.reads(Phase::Decision).overlaps(&["counters", name]))
        {
            return Err(unreplayable(&format!("it was made without the counter `{name}`")));
        }
        let before = logged.sequence.saturating_sub(1);
        let cutoff =
            Cutoff { epoch: line.at("epoch").as_u64().unwrap_or(0), decisions: before, outcomes: before };
        let history = past.views((role, Phase::Decision), logged.key(), cutoff, None)?;
        let draw = Draw { seed: line.at("seed").as_u64().unwrap_or(0), stream: logged.sequence };
        let time = time_of(line).unwrap_or_default();
        Ok(Self { policy, inputs: Inputs { time, draw }, history, recorded })
    }

    /// For a line of the store that the cache reads, under the cache's policies.
    pub fn of_stored(line: &Json, cache: &mut HistoryCache) -> Result<Self, Error> {
        Self::new(&Logged::new(line.into(), 0), first_sequence(line, cache)?, cache)
    }

    /// Gives a state these inputs, and returns the policy to decide it with.
    pub fn apply(self, state: &mut State) -> Policy {
        self.inputs.apply(state);
        self.history.apply(state);
        self.recorded.apply(state);
        self.policy
    }
}

fn first_sequence(line: &Json, cache: &mut HistoryCache) -> Stored<u64> {
    Ok(cache.store.next(line["name"].as_str(), 0, 1)?.first().map_or(0, |row| row.sequence))
}

/// The masks that were applied to a line's state.
pub(super) fn masks<'a>(line: impl Into<JsonRef<'a>>) -> Vec<Path> {
    line.into().at("masked").items().filter_map(JsonRef::as_str).map(document::pointer_path).collect()
}

pub(super) fn sequence_in_id(id: &str) -> Option<u64> {
    id.rsplit('-').next()?.parse().ok()
}

/// The line of the log for the decision with an id.
pub(crate) fn find(store: &mut dyn Store, id: &str) -> Stored<String> {
    let rows =
        sequence_in_id(id).map(|sequence| store.next(None, sequence.saturating_sub(1), 1)).transpose()?;
    let has_id = |row: &Row| json::child(&row.line, "id") == Some(&Json::from(id).to_string());
    rows.into_iter().flatten().find(has_id).map(|row| row.line).ok_or_else(|| {
        Diagnostic::error("unknown-id", format!("the store has no decision with the id `{}`", abridge(id)))
            .with_hint("it may have expired, or have come from another store or from after a backup")
    })
}

/// Reads the state of a logged decision, with the history that it had. Returns the policy to decide it with.
///
/// The error's code is `unreplayable` where something that the policy reads was masked or has expired.
pub(crate) fn restore_logged(
    logged: &Logged<'_>,
    first_sequence: u64,
    past: &mut impl History,
    state: &mut State,
) -> Result<Policy, Error> {
    // A window's heap would have to be copied if the state still shared it.
    state.set_history(Vec::new());
    state.clear_inner();
    let (replay, masks) = (Replay::new(logged, first_sequence, past)?, masks(logged.line));
    let policy = &replay.policy;
    if let Some(mask) = masks.chunks(1).find(|mask| reads_any(policy.reads(Phase::Decision), mask)) {
        return Err(unreplayable(&format!(
            "the policy reads `state.{}`, which was masked",
            mask[0].join(".")
        )));
    }
    match (&logged.state, masks.is_empty()) {
        (Some(text), true) => policy.read_json(text, state)?,
        (None, true) => return Err(unreplayable("it has no state")),
        (text, false) => policy.read_masked(text.as_deref().map(parse).transpose()?, &masks, state)?,
    }
    Ok(replay.apply(state))
}

/// The policy that made a stored decision, and the state that it was given.
pub(crate) fn restore_stored(mut store: Box<dyn Store>, line: &Json) -> Result<(Policy, State), Error> {
    let policies = Policies::new(&stored_policy(&mut *store, line)?)?;
    let mut cache = HistoryCache::new(store, policies, line["name"].as_str().unwrap_or_default());
    let (first_sequence, mut state) = (first_sequence(line, &mut cache)?, State::blank(0.0));
    Ok((restore_logged(&Logged::new(line.into(), 0), first_sequence, &mut cache, &mut state)?, state))
}

/// Gives a state the history, the counters, the models and the draw that the next stored decision would have.
pub(super) fn add_present_inputs(
    database: &Database,
    policy: &Policy,
    request: &Request<'_>,
    state: &mut State,
) -> Stored {
    if !policy.explores()
        && policy.counters().is_empty()
        && !policy.reads(Phase::Decision).overlaps(&["history"])
    {
        return Ok(());
    }
    let mut store = database.connect_existing()?;
    let (status, sequence) = (Status::read(&mut *store, policy.name())?, last_sequence(&mut *store)?);
    request.inputs(policy, policy.explores(), Some(sequence + 1))?.apply(state);
    let mut cache = HistoryCache::new(store, Policies::primary_only(policy), policy.name());
    let key = HistoryKey { session: request.session(), state: Some(request.json()) };
    cache.views((Role::Primary, Phase::Decision), key, status.cutoff(), None)?.apply(state);
    if policy.learns() {
        cache.store.begin_reading()?;
        let (store, models) = (&mut *cache.store, &mut LearnerCache::default());
        let given =
            Learners { store, cache: models, policy: policy.name(), may_write: false }.give(policy, state);
        cache.store.abandon();
        given?;
    }
    if !policy.counters().is_empty() {
        let (mut decision, looks_ahead) = (Decision::default(), request.context.time.is_none());
        let mut counters = Counters {
            store: &mut *cache.store,
            cache: &mut CounterCache::default(),
            policy: policy.name(),
            looks_ahead,
        };
        // Any other fault comes again when the state is explained.
        match policy.decide_reading(state, &mut decision, Some(&mut counters)) {
            Err(failure) if failure.code() == "store" => return Err(failure),
            _ => state.set_counters(Some(decision.counters().clone())),
        }
    }
    Ok(())
}

/// The newest version of the policy that made the store's oldest decision, unless it needs plugins.
pub(crate) fn latest_policy(store: &mut dyn Store) -> Result<Option<Policy>, Error> {
    let Some(first) = store.next(None, 0, 1)?.pop() else { return Ok(None) };
    let first: Json = parse(&first.line)?;
    let range = Range::all(first["name"].as_str().unwrap_or_default());
    match store.latest(&range, 1)?.pop().map(|last| stored_policy(store, &parse(&last.line)?)).transpose() {
        Err(error) if error.diagnostics().iter().all(|found| found.code() == "plugin") => Ok(None),
        made => made,
    }
}

/// Compiles the policy that made a decision, from the sources that the store holds under its hash.
pub(super) fn stored_policy(store: &mut dyn Store, line: &Json) -> Result<Policy, Error> {
    let bundle = store.get(&format!("policy {}", line["policy"].as_str().unwrap_or_default()))?;
    parse::<Bundle>(&bundle.unwrap_or_default())?.build(super::system::host(), Vec::new())
}
