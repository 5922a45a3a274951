//! Searches for faults and broken invariants by running a policy on generated states and observations.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Map, Value as Json, json};

use super::counters;
use super::shrink::shrink;
use crate::analysis::OnProgress;
use crate::data::document::Document;
use crate::data::schema::{Hints, Sampler, Schema};
use crate::diagnostic::{Diagnostic, Error};
use crate::graph::Graph;
use crate::policy::counters::CounterValues;
use crate::policy::{BrokenInvariant, Decision, Observer, Phase, Policy, State};

/// The attempts allowed for each state that is wanted, since a generated state may not fit the schema.
const TRIES: usize = 4;
/// The search stops after this many states hit a limit, because each takes as long as thousands of others.
const MAX_LIMIT_FAULTS: usize = 10;
const OBSERVATIONS_IN_A_ROW: usize = 16;
/// Generated times lie within about ten years of 2030.
const TIMES: std::ops::Range<u32> = 1_800_000_000..2_100_000_000;

/// The results of the search in one profile.
#[derive(Default)]
pub(crate) struct Findings {
    pub states: usize,
    pub observations: usize,
    /// The first violation of each invariant, with a test case that reproduces it.
    pub broken_invariants: Vec<(BrokenInvariant, Json)>,
    /// How many states had no decision, and one of them.
    pub faults: Option<(usize, Diagnostic, Json)>,
    pub fired: BTreeSet<String>,
    pub won: BTreeSet<String>,
    /// Why the first generated state that didn't fit the schema was refused.
    pub invalid_state: Option<Error>,
    /// Why the first generated observation that couldn't be applied was refused.
    pub invalid_observation: Option<Error>,
}

impl Findings {
    /// The number of states that got a decision, which the invariants could then be checked on.
    pub fn decided(&self) -> usize {
        self.states - self.faults.as_ref().map_or(0, |(count, ..)| *count)
    }
}

struct Search<'a> {
    policy: &'a Policy,
    random: Rng,
    progress: OnProgress<'a>,
    /// The constants that fields are compared with: for each declaration, and for all of them together.
    hints: (Vec<Hints>, Hints),
    findings: Findings,
}

/// Tries a policy on `count` generated states. Some are variations of `bases`, the states of its test cases.
pub(crate) fn search(
    policy: &Policy,
    bases: &[&Json],
    (count, seed): (usize, u64),
    progress: OnProgress<'_>,
) -> Findings {
    let (each, mut all) = (policy.thresholds(), Hints::new());
    for (path, values) in each.iter().flatten() {
        let known = all.entry(path.clone()).or_default();
        known.extend(values.iter().filter(|value| !known.contains(value)).cloned().collect::<Vec<_>>());
    }
    let mut search = Search {
        policy,
        random: Rng::with_seed(seed),
        progress,
        hints: (each, all),
        findings: Findings::default(),
    };
    if policy.deciding().next().is_some() || !policy.option_ids().is_empty() {
        search.states(bases, count);
    }
    if let Some(schema) = policy.observation().ok().filter(|_| !policy.invariants()[1].is_empty()) {
        search.observations(schema, count);
    }
    search.findings
}

impl Search<'_> {
    fn sample(&mut self, schema: &Schema, root: &str, base: Option<&Json>) -> Json {
        let none = Hints::new();
        let focus = self.hints.0.get(self.random.usize(..self.hints.0.len() * 4 / 3 + 1)).unwrap_or(&none);
        schema.sample(&mut Sampler { random: &mut self.random, hints: [focus, &self.hints.1] }, root, base)
    }

    fn is_new(&self, violation: &BrokenInvariant) -> bool {
        self.findings.broken_invariants.iter().all(|(known, _)| known.name != violation.name)
    }

    fn states(&mut self, bases: &[&Json], count: usize) {
        let (policy, mut decision, mut limits) = (self.policy, Decision::default(), 0);
        let reads_time = policy.reads(Phase::Decision).overlaps(&["now"])
            || policy.invariants()[0].iter().any(|it| it.reads.overlaps(&["now"]));
        for _ in 0..count.saturating_mul(TRIES) {
            if self.findings.states == count || limits == MAX_LIMIT_FAULTS {
                return;
            }
            (self.progress)("Trying generated states", self.findings.states, count);
            let base = self.random.choice(bases).copied().filter(|_| self.random.u8(..3) == 0);
            let (json, time) = (
                self.sample(policy.state_schema(), "state", base),
                if reads_time { self.random.u32(TIMES) } else { 0 },
            );
            let seed = if policy.explores() { self.random.u64(..1000) } else { 0 };
            let counters = counters::sample(policy, &json, &self.hints.1, &mut self.random);
            let check_with = |json: &Json, counters: &Map<String, Json>, decision: &mut Decision| {
                let mut state = policy.prepare(json).ok()?.at(time.into());
                state.set_draw(policy.draw_for_test(seed));
                state.set_counters((!counters.is_empty()).then(|| CounterValues(counters.clone())));
                Some(policy.broken_invariants(&state, decision))
            };
            let check = |json: &Json, decision: &mut Decision| check_with(json, &counters, decision);
            let Some(result) = check(&json, &mut decision) else {
                let invalid = &mut self.findings.invalid_state;
                *invalid = invalid.take().or_else(|| policy.prepare(&json).err());
                continue;
            };
            self.findings.states += 1;
            self.findings.fired.extend(
                decision
                    .fired()
                    .filter(|it| !self.findings.fired.contains(*it))
                    .map(str::to_owned)
                    .collect::<Vec<_>>(),
            );
            self.findings.won.extend(decision.choice().map(str::to_owned));
            match (result, &mut self.findings.faults) {
                (Err(fault), faults) => {
                    limits += usize::from(fault.code() == "limit");
                    let is_same = |json: &Json| {
                        fault.code() != "limit"
                            && check(json, &mut Decision::default())
                                .is_some_and(|it| it.is_err_and(|it| it.span() == fault.span()))
                    };
                    faults.get_or_insert_with(|| (0, fault.clone(), shrink(json.clone(), is_same))).0 += 1;
                }
                (Ok(broken_invariants), _) => {
                    for violation in
                        broken_invariants.into_iter().filter(|it| self.is_new(it)).collect::<Vec<_>>()
                    {
                        let mut again = |json: &Json, counters: &Map<String, Json>| {
                            let broken = check_with(json, counters, &mut decision)?.ok()?;
                            broken.into_iter().find(|it| it.name == violation.name)
                        };
                        let mut needed = counters.clone();
                        for name in counters.keys() {
                            let mut fewer = needed.clone();
                            fewer.shift_remove(name);
                            needed = if again(&json, &fewer).is_some() { fewer } else { needed };
                        }
                        let state = shrink(json.clone(), |json| again(json, &needed).is_some());
                        let violation = again(&state, &needed).unwrap_or(violation.clone());
                        let counters = Some(needed).filter(|it| !it.is_empty());
                        let time = Some(time).filter(|_| reads_time);
                        // The right choice isn't known here. Every case is checked against the invariants, so
                        // this one fails until the policy is fixed, and passes from then on.
                        let seed = Some(seed).filter(|it| *it != 0);
                        let case = json!({"time": time, "seed": seed, "state": state, "counters": counters, "expect": {"error": null}});
                        self.findings.broken_invariants.push((violation, case));
                    }
                }
            }
        }
    }

    fn observations(&mut self, schema: &Schema, count: usize) {
        let policy = self.policy;
        // A refused observation leaves the graph unchanged, so the invariants are checked after it too.
        let check = |row: &Json| {
            let (mut observer, mut graph) =
                (Observer::new(policy), Arc::new(Graph::new(policy.graph_settings().clone())));
            let each = |observation: &Json| {
                let applied = observer.apply(&mut graph, Some(&observation.to_string()), || {
                    Ok(Document::from_json("", observation.clone()).into())
                });
                (applied.err(), observer.broken_invariants(&graph))
            };
            row.as_array().into_iter().flatten().map(each).collect::<Vec<_>>()
        };
        for done in (0..count).step_by(OBSERVATIONS_IN_A_ROW) {
            (self.progress)("Trying generated observations", done, count);
            let row: Json =
                (0..OBSERVATIONS_IN_A_ROW).map(|_| self.sample(schema, "observation", None)).collect();
            for (refusal, broken_invariants) in check(&row) {
                self.findings.observations += usize::from(refusal.is_none());
                self.findings.invalid_observation = self.findings.invalid_observation.take().or(refusal);
                for violation in
                    broken_invariants.into_iter().filter(|it| self.is_new(it)).collect::<Vec<_>>()
                {
                    let again = |row: &Json| {
                        check(row)
                            .into_iter()
                            .flat_map(|(_, found)| found)
                            .find(|it| it.name == violation.name)
                    };
                    let row = shrink(row.clone(), |row| again(row).is_some());
                    self.findings.broken_invariants.push((
                        again(&row).unwrap_or(violation.clone()),
                        json!({"observations": row, "expect": {"error": null}}),
                    ));
                }
            }
        }
    }
}

/// Whether a prepared state gets a decision that keeps every invariant.
pub(crate) fn holds(policy: &Policy, state: &State, decision: &mut Decision) -> bool {
    policy.broken_invariants(state, decision).is_ok_and(|broken_invariants| broken_invariants.is_empty())
}
