//! Off-policy evaluation: estimates the reward that a policy would have earned on logged traffic.

use std::fmt;

use serde::Serialize;

use super::clustered::{Clustered, effective_count};
use super::reward_model::{Indicators, RewardModel};
use super::traffic::{Clusters, Propensities, Skipped, Traffic};
use crate::diagnostic::table::{brief, plain_table};
use crate::diagnostic::{Error, abridge, count, to_digits};
use crate::policy::Policy;

/// The number of standard errors on either side of a normal 95% interval.
const NORMAL_QUANTILE: f64 = 1.959_964;
const FOLDS: usize = 5;
const MIN_EFFECTIVE_SIZE: f64 = 100.0;
const MIN_UNUSUAL_REWARDS: usize = 10;

/// An estimate with its 95% interval.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// Estimates the mean of `terms`, which belong to the samples at `positions` and span at least two clusters.
    pub(super) fn of(terms: &[f64], positions: &[usize], clusters: &Clusters) -> Self {
        let mut sample = Clustered::default();
        for (term, position) in terms.iter().zip(positions) {
            sample.add(clusters.has_groups().then(|| clusters.of_sample[*position]), *term);
        }
        // Even a long log can have few sessions, and then the interval needs Student's t.
        let margin = sample.uncertainty().and_then(|it| {
            if clusters.has_groups() { it.margin() } else { Some(NORMAL_QUANTILE * it.variance.sqrt()) }
        });
        let (value, margin) = (terms.iter().sum::<f64>() / terms.len() as f64, margin.unwrap_or(f64::NAN));
        Self { value, low: value - margin, high: value + margin }
    }

    /// Widens the interval to that of a mean of `count` terms with this variance, if it is narrower.
    fn at_least(self, variance: f64, count: usize) -> Self {
        let margin = NORMAL_QUANTILE * (variance.max(0.0) / count as f64).sqrt();
        Self { low: self.low.min(self.value - margin), high: self.high.max(self.value + margin), ..self }
    }

    fn plus(self, amount: f64) -> Self {
        Self { value: self.value + amount, low: self.low + amount, high: self.high + amount }
    }

    pub(super) fn cells(self, name: &str) -> Vec<String> {
        let short = |number: f64| brief(to_digits(number, 5));
        vec![name.to_owned(), short(self.value), format!("{} to {}", short(self.low), short(self.high))]
    }
}

#[derive(Serialize)]
pub(crate) struct Evaluation {
    records: usize,
    skipped: Skipped,
    /// The mean reward of the policy that wrote the log.
    logged: Estimate,
    ips: Estimate,
    /// Null if this policy would have made none of the log's choices.
    snips: Estimate,
    dr: Estimate,
    effective_sample_size: f64,
    pub warnings: Vec<String>,
}

/// For each fold of the samples, a model that was fitted to the other folds. A cluster lies within one fold.
pub(super) struct CrossFit<'a> {
    models: Vec<RewardModel<'a>>,
    clusters: &'a Clusters,
}

impl<'a> CrossFit<'a> {
    pub fn new(traffic: &Traffic, indicators: &'a Indicators, clusters: &'a Clusters) -> Self {
        let others = |fold: usize| {
            (0..traffic.samples.len())
                .filter(|it| clusters.of_sample[*it] % FOLDS != fold)
                .collect::<Vec<_>>()
        };
        Self {
            models: (0..FOLDS).map(|fold| indicators.fit(&traffic.samples, &others(fold))).collect(),
            clusters,
        }
    }

    /// Returns the model that was fitted without this sample's cluster.
    pub fn without(&self, position: usize) -> &RewardModel<'a> {
        &self.models[self.clusters.of_sample[position] % FOLDS]
    }
}

impl Traffic {
    /// Returns the importance weight: the probability of the logged choice under `propensities`, divided by
    /// its logged probability.
    fn weight(&self, position: usize, propensities: &Propensities) -> f64 {
        let sample = &self.samples[position];
        propensities
            .iter()
            .filter(|(choice, _)| *choice == Some(sample.choice))
            .map(|(_, propensity)| propensity)
            .sum::<f64>()
            / sample.probability
    }

    /// The expected square of a sample's weight, or 0 if the log gives only its choice's probability. `options` has
    /// the number in `Traffic::options` of each of the log's choices.
    fn expected_square(
        &self,
        position: usize,
        propensities: &Propensities,
        options: &[Option<usize>],
    ) -> f64 {
        let square = |(choice, propensity): &(Option<usize>, f64)| {
            let own = self.samples[position]
                .chances
                .iter()
                .filter(|it| Some(it.0) == choice.and_then(|it| options[it]));
            let chance: f64 = own.map(|(_, chance)| chance).sum();
            if chance > 0.0 { propensity * propensity / chance } else { 0.0 }
        };
        propensities.iter().map(square).sum()
    }

    /// Returns the model's expected reward, and its weighted error on the logged choice. Their sum is the doubly robust term.
    pub(super) fn doubly_robust(
        &self,
        model: &RewardModel<'_>,
        position: usize,
        propensities: &Propensities,
    ) -> [f64; 2] {
        let (sample, weight) = (&self.samples[position], self.weight(position, propensities));
        let expected = propensities
            .iter()
            .map(|(choice, propensity)| propensity * model.expected(position, *choice))
            .sum();
        [
            expected,
            if weight > 0.0 {
                weight * (sample.reward - model.expected(position, Some(sample.choice)))
            } else {
                0.0
            },
        ]
    }

    pub fn evaluate(&self, policy: &Policy) -> Result<Evaluation, Error> {
        self.require_samples(2)?;
        let (indicators, all) = (self.features.indicators(), Vec::from_iter(0..self.samples.len()));
        let clusters = self.clusters(2);
        let estimate = |terms: &[f64]| Estimate::of(terms, &all, &clusters);
        let (models, mut weights, mut robust, mut unseen) =
            (CrossFit::new(self, &indicators, &clusters), Vec::new(), Vec::new(), 0.0);
        let (mut options, mut square) = (vec![None; self.choices.len()], 0.0);
        for (id, choice) in &self.choices {
            options[*choice] = id.as_ref().and_then(|id| self.options.get(id)).copied();
        }
        self.each(policy, &all, |position, propensities| {
            square += self.expected_square(position, propensities, &options) / all.len() as f64;
            weights.push(self.weight(position, propensities));
            robust.push(self.doubly_robust(models.without(position), position, propensities).iter().sum());
            unseen += propensities
                .iter()
                .filter(|(choice, _)| choice.is_none())
                .map(|(_, propensity)| propensity)
                .sum::<f64>()
                / all.len() as f64;
        })?;
        let rewards: Vec<f64> = self.samples.iter().map(|sample| sample.reward).collect();
        let weighted = |term: &dyn Fn(f64, f64) -> f64| {
            estimate(&weights.iter().zip(&rewards).map(|(w, r)| term(*w, *r)).collect::<Vec<_>>())
        };
        let (ips, mean_weight) = (weighted(&|weight, reward| weight * reward), estimate(&weights));
        let normalised = ips.value / mean_weight.value;
        // This is a ratio of two means, so its interval comes from the delta method.
        let snips =
            weighted(&|weight, reward| weight * (reward - normalised) / mean_weight.value).plus(normalised);
        let effective = effective_count(&weights);

        let matched: Vec<f64> = rewards
            .iter()
            .zip(&weights)
            .filter(|(_, weight)| **weight > 0.0)
            .map(|(reward, _)| *reward)
            .collect();
        let mut sorted = matched.clone();
        sorted.sort_by(f64::total_cmp);
        let unusual = sorted.iter().filter(|reward| **reward != sorted[sorted.len() / 2]).count();
        let is_off =
            (mean_weight.value - 1.0).abs() > 0.01_f64.max(2.0 * (mean_weight.high - mean_weight.value));
        let never_explored =
            self.samples.iter().all(|sample| sample.probability == 1.0) && mean_weight.value < 1.0;
        let logged_ids = self.choices.keys().flatten();
        let foreign = logged_ids.filter(|id| policy.check_id(id).is_err()).min().map(|id| abridge(id));
        let checks = [
            (
                foreign.is_some(),
                format!(
                    "the log has choices that this policy has no option for, such as `{}`",
                    foreign.unwrap_or_default()
                ),
            ),
            (
                never_explored,
                "the log never explored, so it can't say what any other choice would have earned".to_owned(),
            ),
            (
                unseen > 0.0,
                format!(
                    "{:.1}% of this policy's choices are options that the log never tried",
                    100.0 * unseen
                ),
            ),
            (
                is_off,
                format!(
                    "the weights average {:.3}, not 1: the log lacks choices that this policy makes, or its probabilities are wrong",
                    mean_weight.value
                ),
            ),
            (
                effective < MIN_EFFECTIVE_SIZE,
                format!("the effective sample size is only {effective:.1}, which can't support an answer"),
            ),
            (
                unusual < MIN_UNUSUAL_REWARDS,
                format!(
                    "only {unusual} of the rewards that count differ from the usual one, so the intervals are too narrow"
                ),
            ),
            (
                self.skipped.without_reward > 0,
                format!(
                    "{} had no reward; if outcomes go missing for a reason, this is biased",
                    count(self.skipped.without_reward, "record")
                ),
            ),
            (
                self.skipped.unreplayable > 0,
                format!("{} can't be replayed", count(self.skipped.unreplayable, "record")),
            ),
        ];
        let warnings = checks.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning);
        let warnings = warnings.chain(clusters.warning.clone()).collect();
        let (records, logged) = (all.len(), estimate(&rewards));
        // A learner gives some options tiny probabilities. A log that happens to lack their huge weights looks more
        // precise than it is, so the variance that those probabilities imply is a lower bound.
        let mean_square = |centre: &dyn Fn(usize) -> f64| {
            all.iter().map(|it| (rewards[*it] - centre(*it)).powi(2)).sum::<f64>() / records as f64
        };
        let ips = ips.at_least(square * mean_square(&|_| 0.0) - logged.value.powi(2), records);
        let seen =
            if square > 0.0 && effective > 0.0 { square.max(records as f64 / effective) } else { square };
        let snips = snips.at_least(seen * mean_square(&|_| logged.value), records);
        let expected = |it: usize| models.without(it).expected(it, Some(self.samples[it].choice));
        let dr = estimate(&robust).at_least(square * mean_square(&expected), records);
        Ok(Evaluation {
            records,
            skipped: self.skipped,
            logged,
            ips,
            snips,
            dr,
            effective_sample_size: effective,
            warnings,
        })
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [
            ["", "reward", "95% interval"].map(str::to_owned).into(),
            self.logged.cells("as logged"),
            self.ips.cells("inverse propensity"),
            self.snips.cells("self-normalised"),
            self.dr.cells("doubly robust"),
        ];
        write!(
            f,
            "{}, worth {:.0} for this policy\n{}",
            count(self.records, "record"),
            self.effective_sample_size,
            plain_table(&rows, 3)
        )
    }
}
