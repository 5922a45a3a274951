//! Searching for the params that would have earned most on logged traffic.
//!
//! The reward is a step function of the params, so there is no gradient, and each trial recompiles the
//! policy. Coordinate search needs far fewer trials than an evolution strategy would.

use std::fmt;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::OnProgress;
use super::evaluate::{CrossFit, Estimate};
use super::reward_model::{Indicators, RewardModel};
use super::testing;
use super::traffic::{Clusters, MIN_CLUSTERS, MIN_RECORDS, Traffic};
use crate::data::document::{nest, overlay};
use crate::diagnostic::table::{brief, plain_table};
use crate::diagnostic::{Diagnostic, Error, count, rounded};
use crate::policy::{Decision, Policy, Tunable};

/// For each pass over the params: the search radius as a share of a param's range, and the steps on each
/// side.
const PASSES: [(f64, i32); 4] = [(1.0, 8), (0.12, 3), (0.04, 2), (0.012, 2)];
/// The weight of the reward model's residuals in the search. At 1 the objective is doubly robust, but overfits noise.
const RESIDUAL_WEIGHT: f64 = 0.25;
/// How many generated states the invariants are checked on: for each improvement, and for the final params.
const STATES: [usize; 2] = [300, 10_000];

#[derive(Serialize)]
pub(crate) struct Tuning {
    fitted: usize,
    held_out: usize,
    /// These three are measured on the held-out records, with params that were fitted without them.
    before: Estimate,
    after: Estimate,
    gain: Estimate,
    within_noise: bool,
    /// The whole interval of the gain lies below 0, so the tuned params shouldn't be used.
    pub did_worse: bool,
    /// The params after refitting to all the records.
    pub params: Json,
    #[serde(skip)]
    changes: Vec<Vec<String>>,
    /// The reward that the tuned policy would lose without each scorer and rule.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    worth: Vec<Ablation>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Ablation {
    name: String,
    kind: &'static str,
    /// Null if the policy can't decide without this scorer or rule.
    worth: Option<Estimate>,
}

struct Tuner<'a> {
    traffic: &'a Traffic,
    clusters: &'a Clusters,
    /// The policy with its exploration turned off.
    policy: Policy,
    tunables: &'a [Tunable],
}

impl Traffic {
    pub fn tune(
        &self,
        policy: &Policy,
        shows_worth: bool,
        progress: OnProgress<'_>,
    ) -> Result<Tuning, Error> {
        let tunables = policy.tunables();
        if tunables.is_empty() {
            let hint = "name them in the policy file: `tune: {long_prompt: {min: 100, max: 5000}}`";
            return Err(Diagnostic::error("schema", "the policy marks no params as tunable")
                .with_hint(hint)
                .into());
        }
        self.require_samples(MIN_RECORDS)?;
        if self.samples.iter().all(|sample| sample.probability == 1.0) {
            let message = "the log never explored, so it can't say what any other choice would have earned";
            return Err(Diagnostic::error("empty", message)
                .with_hint("log some traffic with `explore: {epsilon: 0.1}`")
                .into());
        }
        let clusters = self.clusters(MIN_CLUSTERS);
        let tuner =
            Tuner { traffic: self, clusters: &clusters, policy: policy.without_exploration()?, tunables };
        let (indicators, all) = (self.features.indicators(), Vec::from_iter(0..self.samples.len()));
        let (held_out, fitted) = clusters.split();
        let (held_out, fitted) = (held_out.as_slice(), fitted.as_slice());

        let (model, original) =
            (indicators.fit(&self.samples, fitted), Vec::from_iter(tunables.iter().map(|it| it.value)));
        let first = tuner.search(&model, fitted, &original, ("Tuning", &PASSES), progress)?;
        let terms = |policy: &Policy| tuner.terms(policy, held_out, |_| &model);
        let (before, after) = (terms(&tuner.policy)?, terms(&tuner.built(&first)?)?);
        let gain = tuner.difference(&after, &before, held_out);
        let last = tuner.search(
            &indicators.fit(&self.samples, &all),
            &all,
            &first,
            ("Tuning on all records", &PASSES[1..]),
            progress,
        )?;

        let change = |(tunable, value): (&Tunable, &f64)| {
            (tunable.value != *value)
                .then(|| vec![tunable.path.join("."), brief(tunable.value), "->".to_owned(), brief(*value)])
        };
        Ok(Tuning {
            fitted: fitted.len(),
            held_out: held_out.len(),
            before: Estimate::of(&before, held_out, &clusters),
            after: Estimate::of(&after, held_out, &clusters),
            within_noise: gain.low <= 0.0,
            did_worse: gain.high < 0.0,
            gain,
            params: tuner.params(&last),
            changes: tunables.iter().zip(&last).filter_map(change).collect(),
            worth: if shows_worth {
                tuner.worth(&tuner.built(&last)?, &indicators, &all, progress)?
            } else {
                Vec::new()
            },
            warnings: clusters.warning.iter().cloned().collect(),
        })
    }
}

impl Tuner<'_> {
    /// Estimates the mean difference between two policies' terms for the samples at these positions.
    fn difference(&self, after: &[f64], before: &[f64], positions: &[usize]) -> Estimate {
        let differences: Vec<f64> = after.iter().zip(before).map(|(after, before)| after - before).collect();
        Estimate::of(&differences, positions, self.clusters)
    }

    fn params(&self, values: &[f64]) -> Json {
        let mut params = json!({});
        for (tunable, value) in self.tunables.iter().zip(values) {
            overlay(
                &mut params,
                &nest(&tunable.path, if tunable.is_whole { json!(*value as i64) } else { json!(value) }),
            );
        }
        params
    }

    fn built(&self, values: &[f64]) -> Result<Policy, Error> {
        let built = self.policy.with_params(&self.params(values))?;
        if built.reads_history_as(&self.policy) {
            return Ok(built);
        }
        Err(Diagnostic::error(
            "schema",
            "these params change the policy's constants, so its history would have to be read again",
        )
        .into())
    }

    /// Returns the doubly robust term of each sample at these positions.
    fn terms<'m>(
        &self,
        policy: &Policy,
        positions: &[usize],
        model: impl Fn(usize) -> &'m RewardModel<'m>,
    ) -> Result<Vec<f64>, Error> {
        let mut terms = Vec::new();
        let take = |position, propensities: &_| {
            terms.push(self.traffic.doubly_robust(model(position), position, propensities).iter().sum())
        };
        self.traffic.each(policy, positions, take).map(|()| terms)
    }

    fn keeps_invariants(&self, policy: &Policy, positions: &[usize], states: usize) -> bool {
        let mut decision = Decision::default();
        policy.invariants()[0].is_empty()
            || testing::search(policy, &[], (states, 0), &|_, _, _| {}).broken_invariants.is_empty()
                && positions
                    .iter()
                    .take(states)
                    .all(|it| testing::holds(policy, &self.traffic.samples[*it].state, &mut decision))
    }

    /// Runs a coordinate search from `start`, and returns the best values that keep the policy's invariants.
    fn search(
        &self,
        model: &RewardModel<'_>,
        positions: &[usize],
        start: &[f64],
        (name, passes): (&str, &[(f64, i32)]),
        progress: OnProgress<'_>,
    ) -> Result<Vec<f64>, Error> {
        let traffic = self.traffic;
        // Without exploration a policy makes one choice per state, so each choice's value can be computed in
        // advance.
        let worth = |position: usize, choice: Option<usize>| {
            let [expected, error] = traffic.doubly_robust(model, position, &vec![(choice, 1.0)]);
            expected + RESIDUAL_WEIGHT * error
        };
        let choices = || (0..traffic.choices.len()).map(Some).chain([None]);
        let table: Vec<Vec<f64>> = (0..traffic.samples.len())
            .map(|position| choices().map(|it| worth(position, it)).collect())
            .collect();
        // The log has no evidence about an option that it never tried, so that is valued as the worst option.
        let value = |position: usize, choice: Option<usize>| {
            choice.map_or_else(
                || table[position].iter().copied().fold(f64::INFINITY, f64::min),
                |it| table[position][it],
            )
        };
        let score = |policy: &Policy| {
            let mut total = 0.0;
            traffic
                .each(policy, positions, |position, propensities| {
                    total += propensities
                        .iter()
                        .map(|(it, propensity)| propensity * value(position, *it))
                        .sum::<f64>()
                })
                .map(|()| total)
        };
        let (mut accepted, mut best) = (vec![start.to_vec()], score(&self.built(start)?)?);
        for (pass, (reach, steps)) in passes.iter().enumerate() {
            for (at, tunable) in self.tunables.iter().enumerate() {
                progress(name, pass * self.tunables.len() + at, passes.len() * self.tunables.len());
                let current = accepted[accepted.len() - 1].clone();
                let with = |value: f64| [&current[..at], &[value], &current[at + 1..]].concat();
                // A value is skipped if it fails a `require`, or makes the policy fault on a record.
                let trial = |value: &f64| {
                    self.policy
                        .with_params(&self.params(&with(*value)))
                        .ok()
                        .filter(|it| it.reads_history_as(&self.policy))
                        .and_then(|it| Some((score(&it).ok()?, *value, it)))
                };
                let mut better: Vec<_> =
                    in_parallel(&candidates(tunable, current[at], *reach, *steps), trial)
                        .into_iter()
                        .flatten()
                        .filter(|it| it.0 > best + 1e-9)
                        .collect();
                // The sort is stable, so among equals the nearest comes first.
                better.sort_by(|left, right| right.0.total_cmp(&left.0));
                if let Some((total, value, _)) =
                    better.into_iter().find(|it| self.keeps_invariants(&it.2, positions, STATES[0]))
                {
                    best = total;
                    accepted.push(with(value));
                }
            }
        }
        let is_sound = |values: &Vec<f64>| {
            self.built(values).is_ok_and(|policy| self.keeps_invariants(&policy, positions, STATES[1]))
        };
        accepted.into_iter().rfind(is_sound).ok_or_else(|| {
            Diagnostic::error("invariant", "the policy breaks an invariant before any tuning")
                .with_hint("`outweigh test` shows how")
                .into()
        })
    }

    /// Estimates the reward that is lost by leaving out each scorer and rule in turn.
    fn worth(
        &self,
        tuned: &Policy,
        indicators: &Indicators,
        all: &[usize],
        progress: OnProgress<'_>,
    ) -> Result<Vec<Ablation>, Error> {
        let models = CrossFit::new(self.traffic, indicators, self.clusters);
        let terms = |policy: &Policy| self.terms(policy, all, |position| models.without(position));
        let with = terms(tuned)?;
        let worth = |(actor, declaration): (usize, &crate::lang::runtime::DeclarationInfo)| {
            progress("Leaving out each scorer and rule", actor, tuned.actors().count());
            let without = tuned.without(actor).and_then(|policy| terms(&policy));
            Ablation {
                name: declaration.name.clone(),
                kind: declaration.keyword,
                worth: without.ok().map(|without| self.difference(&with, &without, all)),
            }
        };
        Ok(tuned.actors().enumerate().map(worth).collect())
    }
}

/// Values within the bounds, on either side of the current one, the nearest first.
fn candidates(tunable: &Tunable, current: f64, reach: f64, steps: i32) -> Vec<f64> {
    let (min, max) = if tunable.is_whole {
        (tunable.range.min.ceil(), tunable.range.max.floor())
    } else {
        (tunable.range.min, tunable.range.max)
    };
    let mut values = Vec::new();
    for step in (1..=steps).flat_map(|step| [step, -step]) {
        let value = current + (max - min) * reach * f64::from(step) / f64::from(steps);
        let value = (if tunable.is_whole { value.round() } else { rounded(value) }).max(min).min(max);
        values.extend((value != current && !values.contains(&value)).then_some(value));
    }
    values
}

fn in_parallel<I: Sync, O: Send>(items: &[I], work: impl Fn(&I) -> O + Sync) -> Vec<O> {
    let each = items.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(1);
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .chunks(each)
            .map(|part| scope.spawn(|| part.iter().map(&work).collect::<Vec<_>>()))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = |name: &str| ["", name, "95% interval"].map(str::to_owned).into();
        let rows = [
            heading("reward"),
            self.before.cells("before"),
            self.after.cells("after"),
            self.gain.cells("gain"),
        ];
        writeln!(
            f,
            "Fitted to {}, and judged on {} others\n{}",
            count(self.fitted, "record"),
            self.held_out,
            plain_table(&rows, 3)
        )?;
        let verdict = match (self.within_noise, self.did_worse) {
            (_, true) => "The tuned params did worse than those it has. Don't use them.",
            (true, _) => "The gain is within noise: this log doesn't show that the tuned params are better.",
            _ => "The gain is beyond noise.",
        };
        write!(f, "{verdict}\n\nFitted to all the records, {} changed", count(self.changes.len(), "param"))?;
        self.changes.first().map_or(Ok(()), |_| write!(f, "\n{}", plain_table(&self.changes, 4)))?;
        let row = |it: &Ablation| {
            let name = format!("{} {}", it.kind, it.name);
            it.worth.map_or_else(
                || vec![name.clone(), "-".to_owned(), "it can't decide without it".to_owned()],
                |worth| worth.cells(&name),
            )
        };
        let rows: Vec<_> = [heading("worth")].into_iter().chain(self.worth.iter().map(row)).collect();
        self.worth
            .first()
            .map_or(Ok(()), |_| write!(f, "\n\nWhat would be lost without each\n{}", plain_table(&rows, 3)))
    }
}
