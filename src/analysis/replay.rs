//! Replays a log under a policy, and groups the decisions that would change.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::history::LogHistory;
use super::{LogRecord, choice_path};
use crate::data::document::{JsonRef, Part};
use crate::diagnostic::table::{Cell, printable, table};
use crate::diagnostic::{Diagnostic, Error, abridge, count};
use crate::engine::replay::{Logged, restore_logged};
use crate::engine::{Policies, is_store_failure};
use crate::policy::history::{Entry, levels_of};
use crate::policy::{Decision, Phase, Policy, State};

const EXAMPLES: usize = 3;
const MAX_GROUPS: usize = 1000;

#[derive(Default, Serialize)]
pub(crate) struct Changes {
    records: usize,
    pub changed: usize,
    /// Records whose inputs were masked or have expired.
    pub unreplayable: usize,
    /// Records that are malformed, or on whose state the policy fails.
    pub failed: usize,
    groups: Vec<Group>,
    failures: Vec<Json>,
    /// The number of the first record that is unreplayable, and why it is.
    #[serde(skip)]
    first_unreplayable: Option<(usize, Error)>,
}

impl Changes {
    /// A replay that compares nothing finds no change, which could be taken for a pass.
    pub fn warning(&self) -> Option<Diagnostic> {
        let (number, cause) = self.first_unreplayable.as_ref()?;
        let message =
            format!("{} of {} couldn't be compared", self.unreplayable, count(self.records, "record"));
        Some(
            Diagnostic::warning("unreplayable", message)
                .with_note(format!("record {number}: {}", cause.one_line())),
        )
    }
}

#[derive(Default, Serialize)]
struct Group {
    from: Option<String>,
    to: Option<String>,
    /// The rule or scorer that is most responsible.
    rule: Option<String>,
    count: usize,
    examples: Vec<Json>,
}

pub(crate) struct Replay {
    history: LogHistory,
    first_sequence: Option<u64>,
    state: State,
    decision: Decision,
    changes: Changes,
    groups: BTreeMap<[Option<String>; 3], Group>,
}

impl Replay {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        Ok(Self {
            history: LogHistory::new(Policies::new(policy)?, Phase::Decision),
            first_sequence: None,
            state: State::blank(0.0),
            decision: Decision::default(),
            changes: Changes::default(),
            groups: BTreeMap::new(),
        })
    }

    /// Replays one record. A bad record is counted, and only a failure of the temporary store is an error.
    pub fn take(&mut self, number: usize, record: Result<LogRecord<'_>, Error>) -> Result<(), Error> {
        self.changes.records += 1;
        match record.and_then(|record| self.replay_record(number, &record)) {
            Err(error) if is_store_failure(&error) => return Err(error),
            Err(error) if error.code() == "unreplayable" => {
                self.changes.unreplayable += 1;
                self.changes.first_unreplayable.get_or_insert((number, error));
            }
            Err(error) => {
                self.changes.failed += 1;
                let failure = json!({"record": number, "message": error.one_line()});
                self.changes.failures.extend((self.changes.failed <= EXAMPLES).then_some(failure));
            }
            Ok(()) => {}
        }
        Ok(())
    }

    fn replay_record(&mut self, number: usize, record: &LogRecord<'_>) -> Result<(), Error> {
        if record.line.get("choice").is_none() {
            return Err(record.node().error("schema", "the record has no `choice` to compare with").into());
        }
        let logged =
            self.history.next_line(record.line, number).map_err(|error| record.node().annotate(error))?;
        // An error in the state points into a copy of the state, so it is moved to the record's position in the log.
        let is_copied = |it: &Diagnostic| it.location().is_some_and(|(file, ..)| file == "state");
        let placed = |it: Diagnostic| {
            if is_copied(&it) { it.at(&record.node().child("state").span(Part::Value)) } else { it }
        };
        let compared = self.compare(number, &logged).map_err(|error| error.map(placed));
        // Later decisions saw what really happened, not what this policy would have done.
        self.history.add(logged.key(), || Entry::from_line(record.line, number))?;
        compared
    }

    fn compare(&mut self, number: usize, logged: &Logged<'_>) -> Result<(), Error> {
        let (line, first_sequence) = (logged.line, *self.first_sequence.get_or_insert(logged.sequence));
        let policy = restore_logged(logged, first_sequence, &mut self.history, &mut self.state)?;
        policy.decide_into(&self.state, &mut self.decision)?;
        let Some(depth) = first_difference(line, &self.decision) else { return Ok(()) };
        self.changes.changed += 1;
        let explanation = policy.trace(&self.state)?;
        let explained = std::iter::successors(Some(&explanation), |it| it.then()).nth(depth);
        let rule = explained.zip(levels_of(line).nth(depth)).and_then(|(explanation, level)| {
            let fired = (level.get("fired").filter(|all| all.is_array()))
                .map(|all| Vec::from_iter(all.items().filter_map(JsonRef::as_str)));
            explanation.responsible(level.at("choice").label().as_deref(), fired.as_deref())
        });
        let from = choice_path(levels_of(line).take(depth + 1).map(|level| level.at("choice").label()));
        let to = choice_path(self.decision.levels().take(depth + 1).map(Decision::choice));
        let key = [from, to, rule];
        if self.groups.len() < MAX_GROUPS || self.groups.contains_key(&key) {
            let group = self.groups.entry(key).or_default();
            group.count += 1;
            let example = || json!({"record": number, "id": line.at("id").to_json(), "state": line.at("state").to_json()});
            group.examples.extend((group.count <= EXAMPLES).then(example));
        }
        Ok(())
    }

    pub fn finish(self) -> Changes {
        let mut groups: Vec<Group> = self
            .groups
            .into_iter()
            .map(|([from, to, rule], group)| Group { from, to, rule, ..group })
            .collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        Changes { groups, ..self.changes }
    }
}

/// How many levels of `then` down a line and a decision first choose differently. `None` if they agree at every level.
fn first_difference(line: JsonRef<'_>, decision: &Decision) -> Option<usize> {
    let choice = decision.choice();
    let has_shared_id = || decision.full_ranking().filter(|it| Some(it.id) == choice).nth(1).is_some();
    let is_other_option =
        || line.at("option").is_object() && decision.option() != Some(line.at("option").to_json());
    if line.at("choice").label().as_deref() != choice || has_shared_id() && is_other_option() {
        return Some(0);
    }
    match (levels_of(line).nth(1), decision.then()) {
        (None, None) => None,
        (Some(line), Some(decision)) => first_difference(line, decision).map(|depth| depth + 1),
        _ => Some(1),
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { changed, unreplayable, failed, .. } = self;
        write!(
            f,
            "{}: {changed} changed, {unreplayable} unreplayable, {failed} failed",
            count(self.records, "record")
        )?;
        let name = |name: &Option<String>| name.clone().unwrap_or_else(|| "nothing".to_owned());
        let row = |group: &Group| {
            let example = group
                .examples
                .first()
                .map(|it| format!("record {}: {}", it["record"], abridge(&it["state"].to_string())));
            let change = format!("{} -> {}", name(&group.from), name(&group.to));
            let rule = group.rule.clone().unwrap_or_else(|| "the scores".to_owned());
            [group.count.to_string(), change, rule, example.unwrap_or_default()].map(Cell::plain).to_vec()
        };
        if !self.groups.is_empty() {
            let heading = ["count", "change", "because of", "for example"].map(Cell::plain).to_vec();
            let rows: Vec<_> = [heading].into_iter().chain(self.groups.iter().map(row)).collect();
            write!(f, "\n\n{}", table(&rows, usize::MAX, false).trim_end())?;
        }
        self.failures.iter().try_for_each(|it| {
            write!(f, "\nrecord {}: {}", it["record"], printable(it["message"].as_str().unwrap_or_default()))
        })
    }
}
