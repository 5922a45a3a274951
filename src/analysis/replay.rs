//! Replays a log under a policy, and groups the decisions that would change.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::LogHistory;
use crate::data::document::{Node, Part};
use crate::diagnostic::table::{Cell, printable, table};
use crate::diagnostic::{Diagnostic, Error, abridge, count};
use crate::engine::replay::restore_logged;
use crate::engine::{Policies, is_store_failure};
use crate::policy::history::Entry;
use crate::policy::{Decision, Phase, Policy};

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
    decision: Decision,
    changes: Changes,
    groups: BTreeMap<[Option<String>; 3], Group>,
}

impl Replay {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        let policies = Policies::new(policy)?;
        let is_needed = policies.read_history(Phase::Decision);
        let (history, decision) = (LogHistory::new(policies, is_needed)?, Decision::default());
        Ok(Self {
            history,
            first_sequence: None,
            decision,
            changes: Changes::default(),
            groups: BTreeMap::new(),
        })
    }

    /// Replays one record. A bad record is counted, and only a failure of the temporary store is an error.
    pub fn take(&mut self, number: usize, record: Result<Node, Error>) -> Result<(), Error> {
        self.changes.records += 1;
        match record.and_then(|record| self.replay_record(number, &record)) {
            Err(error) if is_store_failure(&error) => return Err(error),
            Err(error) if error.code() == "unreplayable" => self.changes.unreplayable += 1,
            Err(error) => {
                self.changes.failed += 1;
                let failure = json!({"record": number, "message": error.one_line()});
                self.changes.failures.extend((self.changes.failed <= EXAMPLES).then_some(failure));
            }
            Ok(()) => {}
        }
        Ok(())
    }

    fn replay_record(&mut self, number: usize, record: &Node) -> Result<(), Error> {
        if record.json().get("choice").is_none() {
            return Err(record.error("schema", "the record has no `choice` to compare with").into());
        }
        let entry = self.history.entry(record.json(), number).map_err(|error| record.annotate(error))?;
        // An error in the state points into a copy of the state, so it is moved to the record's position in the log.
        let is_copied = |it: &Diagnostic| it.location().is_some_and(|(file, ..)| file == "state");
        let placed = |it: Diagnostic| {
            if is_copied(&it) { it.at(&record.child("state").span(Part::Value)) } else { it }
        };
        let compared = self.compare(number, record.json(), &entry).map_err(|error| error.map(placed));
        // Later decisions saw what really happened, not what this policy would have done.
        self.history.add(&entry)?;
        compared
    }

    fn compare(&mut self, number: usize, line: &Json, entry: &Entry) -> Result<(), Error> {
        let first_sequence = *self.first_sequence.get_or_insert(entry.sequence);
        let (policy, state) = restore_logged(line, entry, first_sequence, &mut self.history.cache)?;
        policy.decide_into(&state, &mut self.decision)?;
        let (from, to) = (entry.choice.as_deref(), self.decision.choice());
        let has_shared_id = || self.decision.full_ranking().filter(|it| Some(it.id) == to).nth(1).is_some();
        let is_other_option =
            || line["option"].is_object() && self.decision.option().as_ref() != Some(&line["option"]);
        if from == to && !(has_shared_id() && is_other_option()) {
            return Ok(());
        }
        self.changes.changed += 1;
        let fired =
            line["fired"].as_array().map(|all| all.iter().filter_map(Json::as_str).collect::<Vec<_>>());
        let rule = policy.trace(&state)?.responsible(from, fired.as_deref());
        let key = [from.map(str::to_owned), to.map(str::to_owned), rule];
        if self.groups.len() < MAX_GROUPS || self.groups.contains_key(&key) {
            let group = self.groups.entry(key).or_default();
            group.count += 1;
            group.examples.extend(
                (group.count <= EXAMPLES)
                    .then(|| json!({"record": number, "id": line["id"], "state": line["state"]})),
            );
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
