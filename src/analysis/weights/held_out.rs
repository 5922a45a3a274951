//! Checks on held-out feedback whether fitted weights predict it better than the present ones.

use serde::Serialize;

use super::feedback::Observations;
use super::regression::{Kind, Regression, Unsolvable};
use crate::analysis::evaluate::Estimate;

/// A gain or a loss smaller than this is rounding, as when both sets of weights predict the ratings exactly.
const LEAST_GAIN: f64 = 1e-9;

#[derive(Serialize)]
pub(crate) struct HeldOut {
    pub(super) fitted: usize,
    pub(super) held_out: usize,
    /// The share of the held-out feedback that the present weights explain.
    pub(super) before: Estimate,
    /// The same for weights that were fitted without that feedback.
    pub(super) after: Estimate,
    pub(super) gain: Estimate,
    pub(super) within_noise: bool,
    /// The whole interval of the gain lies below 0, so the fitted weights shouldn't be used.
    pub did_worse: bool,
    /// The share of the held-out pairs that each set of weights puts in the right order. A tie counts as half.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) in_order: Option<InOrder>,
}

#[derive(Serialize)]
pub(super) struct InOrder {
    pub before: f64,
    pub after: f64,
}

impl HeldOut {
    /// `present` is the present reward of each observation.
    pub(super) fn new(
        observations: &Observations,
        regression: &Regression,
        present: Vec<f64>,
    ) -> Result<Self, Unsolvable> {
        let (kind, clusters) = (observations.kind, &observations.groups.clusters);
        let (held_out, fitted) = clusters.split();
        let subset = regression.subset(&held_out);
        let after = subset.predictions(&regression.solve(&fitted)?);
        let in_order = (kind == Kind::Pairs).then(|| InOrder {
            before: share_in_order(&Vec::from_iter(held_out.iter().map(|at| present[*at]))),
            after: share_in_order(&after),
        });
        // The present reward is given its best scale and offset too, so that only the weights are compared. A
        // reward that is constant, or that falls as the feedback rises, predicts nothing.
        let mut before = vec![0.0; held_out.len()];
        match Regression::new(kind, &[present], &observations.targets) {
            Ok(baseline) => {
                let solution = baseline.solve(&fitted)?;
                if baseline.contrasts.column(0).dot(&solution) > 0.0 {
                    before = baseline.subset(&held_out).predictions(&solution);
                }
            }
            Err(Unsolvable::Collinear(_)) => {}
            Err(Unsolvable::Overflow) => return Err(Unsolvable::Overflow),
        }
        let [before, after] = [before, after].map(|predictions| {
            Vec::from_iter(
                subset.targets.iter().zip(predictions).map(|(target, it)| kind.explained(*target, it)),
            )
        });
        let gains = Vec::from_iter(after.iter().zip(&before).map(|(after, before)| after - before));
        let [before, after, gain] = [before, after, gains].map(|it| Estimate::of(&it, &held_out, clusters));
        Ok(Self {
            fitted: fitted.len(),
            held_out: held_out.len(),
            before,
            after,
            gain,
            within_noise: gain.low <= LEAST_GAIN,
            did_worse: gain.high < -LEAST_GAIN,
            in_order,
        })
    }
}

/// The share of the pairs whose preferred decision has the higher reward, given the differences.
fn share_in_order(differences: &[f64]) -> f64 {
    let credit =
        |difference: &f64| if *difference == 0.0 { 0.5 } else { f64::from(u8::from(*difference > 0.0)) };
    differences.iter().map(credit).sum::<f64>() / differences.len() as f64
}
