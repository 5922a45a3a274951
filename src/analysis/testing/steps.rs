//! Cases that are sequences of decisions and outcomes. They go through the engine, with a journal in memory, so
//! counters, history, learning and rollback work as they do when the policy is served.

use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use super::case::{Step, TestCase, time_at};
use super::runner::{Actual, Asked, Ending, Runner, judge};
use super::{Outcome, names};
use crate::data::document::{Document, Node, Part};
use crate::data::time::parse_duration;
use crate::diagnostic::{Diagnostic, Error, abridge, list};
use crate::engine::{Engine, Request, RequestContext, StateInput, Workspace};
use crate::policy::{Policy, State, to_json};

const OUTCOME_KEYS: [&str; 3] = ["outcome", "outcomes", "attempts"];
/// The session of the steps that name none.
const SESSION: &str = "test";

fn has(node: &Node, key: &str) -> bool {
    node.json().get(key).is_some()
}

fn has_outcome(step: &Node) -> bool {
    OUTCOME_KEYS.iter().any(|key| has(step, key))
}

/// Returns the mistakes in a sequence that can be found without running it.
pub(super) fn check(policy: &Policy, case: &TestCase, steps: &[(&Step, Node)]) -> Result<(), Error> {
    check_form(case, steps)?;
    let (baseline, mut mistakes) = (policy.baseline()?, Vec::new());
    let policies = Vec::from_iter([policy].into_iter().chain(&baseline));
    for (step, written) in steps {
        mistakes.extend(names::mistakes(&policies, &written.child("expect")));
        mistakes.extend(names::unknown_keys(&policies, &written.child("outcomes")));
        // A step that expects an error may be invalid on purpose.
        if written.json()["expect"]["error"].is_null() {
            let state = has(written, "state")
                .then(|| policy.read_node(&written.child("state"), &mut State::blank(0.0)));
            let results =
                state.into_iter().chain(outcomes(step, written).map(|it| policy.check_outcome(&it)));
            mistakes.extend(results.filter_map(Result::err).flatten());
        }
    }
    Error::unless_empty(mistakes)
}

/// The whole outcomes that a step has. An amendment is only a part of one.
fn outcomes(step: &Step, written: &Node) -> impl Iterator<Item = Node> {
    let by_id = written.json()["outcomes"].as_object().into_iter().flat_map(Map::keys);
    let by_id = by_id.map(|id| written.descendant(&["outcomes", id]));
    let attempts = written.child("attempts").items().into_iter().map(|it| it.child("outcome"));
    let plain = has(written, "outcome").then(|| written.child("outcome"));
    plain.into_iter().chain(by_id).chain(attempts).filter(|_| step.amend != Some(true))
}

/// Refuses keys that would otherwise be ignored, and outcomes that belong to no decision.
fn check_form(case: &TestCase, steps: &[(&Step, Node)]) -> Result<(), Error> {
    let mut mistakes = Vec::new();
    let mut refuse = |holder: &Node, keys: &[&str], cause: &str| {
        for key in keys.iter().filter(|key| has(holder, key)) {
            let mistake = Diagnostic::error("schema", format!("`{key}` {cause}"));
            mistakes.push(mistake.at(&holder.child(key).span(Part::Key)));
        }
    };
    refuse(&case.written, &["state", "expect"], "belongs in a step, since this case has `steps`");
    let cause = "can't be used with `steps`, which start from nothing; let the first steps build it up";
    refuse(&case.written, &["history", "counters", "observations"], cause);
    for (position, (step, written)) in steps.iter().enumerate() {
        let decided_before =
            |number: usize| steps[..position].get(number - 1).is_some_and(|it| has(&it.1, "state"));
        if let Some(first) = OUTCOME_KEYS.iter().position(|key| has(written, key)) {
            refuse(
                written,
                &OUTCOME_KEYS[first + 1..],
                &format!("can't be used with `{}`", OUTCOME_KEYS[first]),
            );
        } else {
            refuse(written, &["used", "amend", "of"], "needs an `outcome` in its step");
        }
        if has(written, "state") {
            refuse(
                written,
                &["of"],
                "can't be used with `state`, since the outcome then belongs to that decision",
            );
        } else {
            refuse(written, &["session"], "needs a `state` in its step");
            if !has_outcome(written) {
                refuse(written, &["expect"], "needs a `state` or an `outcome` in its step");
            } else if step.of.is_some_and(|number| !decided_before(number as usize)) {
                refuse(written, &["of"], "must be the number of an earlier step that has a `state`");
            } else if !(1..=position).any(decided_before) {
                refuse(written, &OUTCOME_KEYS, "comes before any decision");
            }
        }
        if has(written, "time") {
            refuse(written, &["after"], "can't be used with `time`");
        }
    }
    mistakes.extend(case.time().err());
    mistakes.extend(steps.iter().filter_map(|(_, written)| clock_after(written, 0.0).err()));
    Error::unless_empty(mistakes)
}

/// The time of a step that follows one at `time`.
fn clock_after(step: &Node, time: f64) -> Result<f64, Diagnostic> {
    let after = step.child("after");
    match after.json() {
        _ if has(step, "time") => time_at(&step.child("time")),
        Json::String(text) => Ok(time + parse_duration(text).map_err(|cause| after.error("schema", cause))?),
        seconds => Ok(time + seconds.as_f64().unwrap_or(0.0)),
    }
}

struct Sequence<'a> {
    policy: &'a Policy,
    engine: Engine,
    workspace: Workspace,
    time: f64,
    seed: u64,
    /// For each step so far, its last decision, if it made one.
    decisions: Vec<Option<Decided>>,
    asked: Option<Asked>,
}

struct Decided {
    id: String,
    choice: Option<String>,
}

impl Runner<'_> {
    /// Takes the steps in order, until one fails.
    pub(super) fn run_steps(&mut self, policy: &Policy, case: &TestCase, steps: &[(&Step, Node)]) -> Ending {
        let started = check_form(case, steps).and_then(|()| Sequence::start(policy, case));
        let mut sequence = match started {
            Ok(sequence) => sequence,
            Err(error) => return Ending { outcome: Outcome::Errored(error), unmet: None, asked: None },
        };
        let deployment = Arc::clone(&sequence.engine.deployment());
        let policies = Vec::from_iter(deployment.policies.all());
        for (number, (step, written)) in (1..).zip(steps) {
            let (expect, times) = (written.child("expect"), step.repeat.unwrap_or(1.0) as usize);
            let mistakes = names::unknown_keys(&policies, &written.child("outcomes"));
            sequence.decisions.push(None);
            for time in 1..=times {
                let outcome = match Error::unless_empty(mistakes.clone()) {
                    Ok(()) => judge(&policies, &expect, sequence.take(self, step, written)),
                    Err(error) => Outcome::Errored(error),
                };
                let repetition = if times > 1 { format!(", time {time} of {times}") } else { String::new() };
                let placed = |cause: Diagnostic| {
                    written.annotate(cause).within(format_args!("step {number}{repetition}"))
                };
                let outcome = match outcome {
                    Outcome::Passed => continue,
                    Outcome::Failed(causes) => Outcome::Failed(causes.into_iter().map(placed).collect()),
                    Outcome::Errored(error) => Outcome::Errored(error.map(placed)),
                };
                return Ending {
                    outcome,
                    unmet: has(written, "state").then_some(expect),
                    asked: sequence.asked,
                };
            }
        }
        Ending { outcome: Outcome::Passed, unmet: None, asked: sequence.asked }
    }
}

impl<'a> Sequence<'a> {
    fn start(policy: &'a Policy, case: &TestCase) -> Result<Self, Error> {
        let engine = Engine::for_test(policy)?;
        engine.connect()?;
        let (time, seed, workspace) = (case.time()?, case.seed(), Workspace::default());
        Ok(Self { policy, engine, workspace, time, seed, decisions: Vec::new(), asked: None })
    }

    /// Takes a step once. A decision's keys and those of its outcome's record are expected side by side.
    fn take(&mut self, runner: &mut Runner<'_>, step: &Step, written: &Node) -> Result<Actual, Error> {
        self.time = clock_after(written, self.time)?;
        let mut actual = match has(written, "state") {
            true => self.decide(runner, step, written)?,
            false => Actual { json: json!({"error": null}), broken_invariants: Vec::new() },
        };
        if has_outcome(written) {
            let record = self.record(step, written)?;
            record.into_iter().for_each(|(key, value)| actual.json[key] = value);
        }
        Ok(actual)
    }

    fn decide(&mut self, runner: &mut Runner<'_>, step: &Step, written: &Node) -> Result<Actual, Error> {
        let (state, engine) = (written.child("state"), &self.engine);
        let (text, parse) = (state.json().to_string(), || Ok(state.clone()));
        let context = RequestContext::session(step.session.as_deref().unwrap_or(SESSION));
        let context = context.at(self.time).seeded(self.seed);
        let request = Request { state: StateInput::Record(&text, &parse), context: &context, position: 0 };
        let made = engine.transaction(|batch| -> Result<_, Error> {
            let metadata = batch.decide(&request, &mut self.workspace)?.metadata.into_owned();
            let id = metadata.id.unwrap_or_default();
            Ok((batch.restore(&id, &text)?, id, metadata.rolled_back))
        });
        let ((policy, state), id, rolled_back) = made?.inspect_err(|_| {
            // A decision that fails changes nothing, so its inputs are still those of the next one.
            let (deployment, is_rolled_back) = (engine.deployment(), engine.is_rolled_back());
            let policy =
                deployment.policies.baseline.as_ref().filter(|_| is_rolled_back).unwrap_or(self.policy);
            self.asked =
                engine.preview(policy, &request).ok().map(|state| Asked { policy: policy.clone(), state });
        })?;
        let choice = self.workspace.decision.choice().map(str::to_owned);
        if let Some(last) = self.decisions.last_mut() {
            *last = Some(Decided { id, choice });
        }
        // The stored inputs give the same decision again, on which the invariants can then be checked.
        let mut actual =
            runner.decide(self.asked.insert(Asked { policy, state }), &written.child("expect"))?;
        actual.json["rolled_back"] = rolled_back.into();
        Ok(actual)
    }

    /// Records the step's outcome, and returns what came of that.
    fn record(&mut self, step: &Step, written: &Node) -> Result<Map<String, Json>, Error> {
        let is_deciding = |position: &usize| self.decisions[*position].is_some();
        let position =
            step.of.map(|number| number as usize - 1).or((0..self.decisions.len()).rfind(is_deciding));
        let Some(Decided { id, choice }) = position.and_then(|position| self.decisions[position].as_ref())
        else {
            return Err(written.error("test", "there is no decision for this outcome").into());
        };
        let Some(ran) = written.json()["used"].as_str().or(choice.as_deref()) else {
            return Err(written
                .error("test", "the decision chose no option, so it can have no outcome")
                .into());
        };
        // The report has no positions in the test file, so its outcomes are checked where they are written.
        outcomes(step, written).try_for_each(|outcome| self.policy.check_outcome(&outcome))?;
        let mut report = json!({"id": id});
        for key in ["outcome", "attempts", "used", "amend"].into_iter().filter(|key| has(written, key)) {
            report[key] = written.json()[key].clone();
        }
        if let Some(by_id) = written.json()["outcomes"].as_object() {
            report["outcome"] = by_id.get(ran).cloned().ok_or_else(|| {
                let error = written
                    .child("outcomes")
                    .error("test", format!("`{}` has no outcome here", abridge(ran)));
                error.with_hint(format!(
                    "it was chosen, and there are outcomes only for {}",
                    list(by_id.keys(), "and")
                ))
            })?;
        }
        let report = Node::from(Document::from_json("the outcome", report));
        let placed = |error: Diagnostic| match error.span() {
            Some(span) if Arc::ptr_eq(span.source(), report.source()) => error.at(&written.span(Part::Value)),
            _ => error,
        };
        let record =
            self.engine.transaction(|batch| batch.record(&report))?.map_err(|error| error.map(placed))?;
        let Json::Object(mut fields) = to_json(&record)? else { return Ok(Map::new()) };
        fields.shift_remove("id");
        Ok(fields)
    }
}
