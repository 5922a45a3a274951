//! Finding a stored decision, and making it again under the policy that made it.

use std::sync::Arc;

use serde_json::Value as Json;

use super::{Deciders, Journal, Seat, Status, Subject, Timeline, parse};
use crate::diagnostic::{Diagnostic, Error, Source, abridge};
use crate::document::{self, Document, Path, json};
use crate::history::{Entry, Moment};
use crate::policy::{Phase, Policy, Recipe, State, reads_any};
use crate::store::{Range, Row, Store, Stored};
use crate::value::Heap;

/// The decision's line in the log.
pub(crate) fn find(store: &mut dyn Store, id: &str) -> Stored<String> {
    let sequence = id.rsplit('-').next().and_then(|number| number.parse::<u64>().ok());
    let rows = sequence.map(|sequence| store.next(None, sequence.saturating_sub(1), 1)).transpose()?;
    let has_id = |row: &Row| json::child(&row.line, "id") == Some(&Json::from(id).to_string());
    rows.into_iter().flatten().find(has_id).map(|row| row.line).ok_or_else(|| {
        Diagnostic::error("unknown-id", format!("the store has no decision with the id `{}`", abridge(id)))
            .with_hint("it may have expired, or have come from another store or from after a backup")
    })
}

/// The state of a logged decision, with the history that it had, for the policy that is to decide it.
///
/// The error's code is `unreplayable` where something that the policy reads was masked or has expired.
pub(crate) fn state_of(
    line: &Json,
    entry: &Entry,
    first_sequence: u64,
    timeline: &mut Timeline,
) -> Result<(Policy, State), Error> {
    let seat = if line["rolled_back"] == true { Seat::Baseline } else { Seat::Primary };
    let policy = timeline.deciders.get(seat).clone();
    let reads = policy.reads(Phase::Decision);
    let masked = line["masked"].as_array().into_iter().flatten().filter_map(Json::as_str);
    let masked: Vec<Path> = masked.map(document::pointer_path).collect();
    let lost = |what: &str| {
        Err(Diagnostic::error("unreplayable", format!("the decision can't be made again: {what}")).into())
    };
    if reads_any(reads, &masked) {
        return lost("the policy reads a field that was masked");
    }
    if reads.touch(&["history"])
        && line["history_from"].as_u64().is_some_and(|oldest| oldest < first_sequence)
    {
        return lost("part of its history has expired");
    }
    let mut state = State::blank(entry.time);
    state.set_draw(line["seed"].as_u64().unwrap_or(0), entry.sequence);
    match (&entry.state, masked.is_empty()) {
        (Some(text), true) => policy.read_json(text.get(), &mut state)?,
        (None, true) => return lost("it has no state"),
        (text, false) => policy.read_masked(text.as_deref(), &masked, &mut state)?,
    }
    let before = entry.sequence.saturating_sub(1);
    let moment = Moment { epoch: line["epoch"].as_u64().unwrap_or(0), decisions: before, outcomes: before };
    state.remember(timeline.past((seat, Phase::Decision), entry.into(), moment, None)?.heaps);
    Ok((policy, state))
}

/// The policy that made a stored decision, and the state that it was given.
pub(crate) fn recall(mut store: Box<dyn Store>, line: &Json) -> Result<(Policy, State), Error> {
    let (name, deciders) =
        (line["name"].as_str().unwrap_or_default(), Deciders::new(&maker(&mut *store, line)?)?);
    stored_state(line, &mut Timeline::new(store, deciders, name))
}

/// The history that the next decision would see.
pub(crate) fn history_now(
    mut store: Box<dyn Store>,
    policy: &Policy,
    subject: Subject<'_>,
) -> Stored<Vec<Arc<Heap>>> {
    let moment = Status::read(&mut *store, policy.name())?.moment();
    let mut timeline = Timeline::new(store, Deciders::alone(policy), policy.name());
    Ok(timeline.past((Seat::Primary, Phase::Decision), subject, moment, None)?.heaps)
}

fn stored_state(line: &Json, timeline: &mut Timeline) -> Result<(Policy, State), Error> {
    let first_sequence =
        timeline.store.next(line["name"].as_str(), 0, 1)?.first().map_or(0, |row| row.sequence);
    state_of(line, &Entry::from_line(line, 0), first_sequence, timeline)
}

impl Journal {
    /// Within a transaction. `state` is the decision's as its caller has it, with nothing masked.
    pub(super) fn recall(&mut self, line: &Json, state: &str) -> Result<(Policy, State), Error> {
        let mut line = line.clone();
        (line["state"], line["masked"]) =
            (Document::parse_json(&Source::new("state", state))?.json, Json::Null);
        let deciders = match line["policy"].as_str().unwrap_or_default() {
            hash if hash == self.lineup.hash(Seat::Primary) => {
                return stored_state(&line, &mut self.timeline);
            }
            hash if hash == self.lineup.hash(Seat::Candidate) => {
                Deciders::alone(self.lineup.deciders.get(Seat::Candidate))
            }
            _ => Deciders::new(&maker(&mut *self.timeline.store, &line)?)?,
        };
        let own = self.timeline.seat(deciders);
        let recalled = stored_state(&line, &mut self.timeline);
        self.timeline.seat(own);
        recalled
    }

    /// The same for the decision with an id.
    pub(crate) fn recall_by_id(&mut self, id: &str, state: &str) -> Result<(Policy, State), Error> {
        self.transaction(|journal| {
            let line = parse(&find(&mut *journal.timeline.store, id)?)?;
            journal.recall(&line, state)
        })
    }
}

/// The policy that made the store's first decision that is still there, in its newest version,
/// unless it needs plugins.
pub(crate) fn latest_policy(store: &mut dyn Store) -> Result<Option<Policy>, Error> {
    let Some(first) = store.next(None, 0, 1)?.pop() else { return Ok(None) };
    let first: Json = parse(&first.line)?;
    let range =
        Range { policy: first["name"].as_str().unwrap_or_default(), key: None, after: 0, through: u64::MAX };
    match store.latest(&range, 1)?.pop().map(|last| maker(store, &parse(&last.line)?)).transpose() {
        Err(error) if error.diagnostics().iter().all(|found| found.code() == "plugin") => Ok(None),
        made => made,
    }
}

fn maker(store: &mut dyn Store, line: &Json) -> Result<Policy, Error> {
    let recipe = store.get(&format!("policy {}", line["policy"].as_str().unwrap_or_default()))?;
    parse::<Recipe>(&recipe.unwrap_or_default())?.make(Vec::new())
}
