//! Trying a policy on generated states, and on generated observations.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::shrink::shrink;
use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::graph::Graph;
use crate::policy::{Breach, Decision, Observer, Phase, Policy, State};
use crate::types::{Aims, Sampler, Schema};

/// A schema that few generated states fit gets this many tries for each that is wanted.
const TRIES: usize = 4;
/// Each such fault takes as long as thousands of states do.
const MOST_LIMITS: usize = 10;
const OBSERVATIONS_IN_A_ROW: usize = 16;
/// Generated times lie within about ten years of 2030.
const TIMES: std::ops::Range<u32> = 1_800_000_000..2_100_000_000;

/// What came of trying one profile.
#[derive(Default)]
pub(crate) struct Findings {
    pub states: usize,
    pub observations: usize,
    /// The first for each invariant, with a case that shows it.
    pub breaches: Vec<(Breach, Json)>,
    /// How many states had no decision, and one of them.
    pub faults: Option<(usize, Diagnostic, Json)>,
    pub fired: BTreeSet<String>,
    pub won: BTreeSet<String>,
}

struct Search<'a> {
    policy: &'a Policy,
    random: Rng,
    /// Of each declaration, and of all together.
    aims: (Vec<Aims>, Aims),
    findings: Findings,
}

/// `bases` are states that are known to be valid, to vary as well.
pub(crate) fn search(policy: &Policy, bases: &[&Json], (count, seed): (usize, u64)) -> Findings {
    let (each, mut all) = (policy.thresholds(), Aims::new());
    for (path, values) in each.iter().flatten() {
        let known = all.entry(path.clone()).or_default();
        known.extend(values.iter().filter(|value| !known.contains(value)).cloned().collect::<Vec<_>>());
    }
    let mut search =
        Search { policy, random: Rng::with_seed(seed), aims: (each, all), findings: Findings::default() };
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
        let none = Aims::new();
        let focus = self.aims.0.get(self.random.usize(..self.aims.0.len() * 4 / 3 + 1)).unwrap_or(&none);
        schema.sample(&mut Sampler { random: &mut self.random, aims: [focus, &self.aims.1] }, root, base)
    }

    fn is_new(&self, breach: &Breach) -> bool {
        self.findings.breaches.iter().all(|(known, _)| known.name != breach.name)
    }

    fn states(&mut self, bases: &[&Json], count: usize) {
        let (policy, mut decision, mut limits) = (self.policy, Decision::default(), 0);
        let reads_time = policy.reads(Phase::Decision).touch(&["now"])
            || policy.invariants()[0].iter().any(|it| it.reads.touch(&["now"]));
        for _ in 0..count.saturating_mul(TRIES) {
            if self.findings.states == count || limits == MOST_LIMITS {
                return;
            }
            let base = self.random.choice(bases).copied().filter(|_| self.random.u8(..3) == 0);
            let (json, time) = (
                self.sample(policy.state_schema(), "state", base),
                if reads_time { self.random.u32(TIMES) } else { 0 },
            );
            let seed = if policy.explores() { self.random.u64(..1000) } else { 0 };
            let judge = |json: &Json, decision: &mut Decision| {
                Some(policy.breaches(&policy.prepare(json).ok()?.at(time.into()).seeded(seed), decision))
            };
            let Some(result) = judge(&json, &mut decision) else { continue };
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
                            && judge(json, &mut Decision::default())
                                .is_some_and(|it| it.is_err_and(|it| it.span() == fault.span()))
                    };
                    faults.get_or_insert_with(|| (0, fault.clone(), shrink(json.clone(), is_same))).0 += 1;
                }
                (Ok(breaches), _) => {
                    for breach in breaches.into_iter().filter(|it| self.is_new(it)).collect::<Vec<_>>() {
                        let again = |json: &Json, decision: &mut Decision| {
                            judge(json, decision)?.ok()?.into_iter().find(|it| it.name == breach.name)
                        };
                        let state = shrink(json.clone(), |json| again(json, &mut decision).is_some());
                        let breach = again(&state, &mut decision).unwrap_or(breach.clone());
                        let time = Some(time).filter(|_| reads_time);
                        let case = json!({"time": time, "seed": Some(seed).filter(|it| *it != 0), "state": state, "expect": {"choice": decision.choice()}});
                        self.findings.breaches.push((breach, case));
                    }
                }
            }
        }
    }

    fn observations(&mut self, schema: &Schema, count: usize) {
        let policy = self.policy;
        // An observation that is refused changes nothing, so the graph after it is held to the invariants too.
        let judge = |row: &Json| {
            let (mut observer, mut graph) =
                (Observer::new(policy), Arc::new(Graph::new(policy.graph_settings().clone())));
            let each = |observation: &Json| {
                let applied = observer.apply(&mut graph, Some(&observation.to_string()), || {
                    Ok(Document::from_json("", observation.clone()).into())
                });
                (applied.is_ok(), observer.breaches(&graph))
            };
            row.as_array().into_iter().flatten().map(each).collect::<Vec<_>>()
        };
        for _ in 0..count.div_ceil(OBSERVATIONS_IN_A_ROW) {
            let row: Json =
                (0..OBSERVATIONS_IN_A_ROW).map(|_| self.sample(schema, "observation", None)).collect();
            for (is_applied, breaches) in judge(&row) {
                self.findings.observations += usize::from(is_applied);
                for breach in breaches.into_iter().filter(|it| self.is_new(it)).collect::<Vec<_>>() {
                    let again = |row: &Json| {
                        judge(row).into_iter().flat_map(|(_, found)| found).find(|it| it.name == breach.name)
                    };
                    let row = shrink(row.clone(), |row| again(row).is_some());
                    self.findings.breaches.push((
                        again(&row).unwrap_or(breach.clone()),
                        json!({"observations": row, "expect": {"error": null}}),
                    ));
                }
            }
        }
    }
}

/// For a state that is read already.
pub(crate) fn holds(policy: &Policy, state: &State, decision: &mut Decision) -> bool {
    policy.breaches(state, decision).is_ok_and(|breaches| breaches.is_empty())
}
