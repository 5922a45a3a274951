//! Estimates the cells of one table by empirical Bayes: the data say how large its effects are, and whether it has
//! any. All numbers are in standard deviations of the reward.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// The variances that a table's cells may have.
const SIZES: [f64; 6] = [0.001, 0.004, 0.016, 0.064, 0.25, 1.0];
/// A smaller step than these is left to the curve.
const STEP_SIZES: [f64; 4] = [0.016, 0.064, 0.25, 1.0];
/// A curve's correlation falls to 1/e over this share of its length.
const CURVE_LENGTH: f64 = 0.3;

/// A belief about a number. This is a stored format.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(from = "(f64, f64)", into = "(f64, f64)")]
pub(crate) struct Normal {
    pub mean: f64,
    pub variance: f64,
}

impl From<(f64, f64)> for Normal {
    fn from((mean, variance): (f64, f64)) -> Self {
        Self { mean, variance }
    }
}

impl From<Normal> for (f64, f64) {
    fn from(normal: Normal) -> Self {
        (normal.mean, normal.variance)
    }
}

impl Add for Normal {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { mean: self.mean + other.mean, variance: self.variance + other.variance }
    }
}

impl Normal {
    pub(super) fn centred(variance: f64) -> Self {
        Self { mean: 0.0, variance }
    }

    #[inline]
    fn given(self, seen: Observed) -> Self {
        let variance = self.variance / (1.0 + self.variance * seen.precision);
        Self { mean: self.mean + variance * (seen.sum - seen.precision * self.mean), variance }
    }

    /// The belief about the next cell of a curve whose cells have the variance `size`.
    #[inline]
    fn next(self, size: f64, correlation: f64) -> Self {
        let kept = correlation * correlation;
        Self { mean: self.mean * correlation, variance: self.variance * kept + size * (1.0 - kept) }
    }
}

/// The examples in one cell: the sum of their precisions, and of each residual times its precision.
#[derive(Clone, Copy, Default)]
pub(super) struct Observed {
    pub precision: f64,
    pub sum: f64,
}

/// How the cells in a row are related.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// Each is like its neighbours. Rows of one cell are simply independent.
    Curve,
    /// They have one value up to some position, and another after it. All rows step at the same position.
    Step,
    /// As `Step`, but each row has a step or not by itself, at a position of its own.
    OwnSteps,
}

/// What is expected of a table before any data.
#[derive(Clone, Copy)]
pub(super) struct Prior {
    /// The odds that it has any effect.
    pub odds: f64,
    /// The likeliest variance of a curve's cells.
    pub size: f64,
}

#[derive(Clone, Default)]
pub(super) struct Smoothed {
    pub cells: Vec<Normal>,
    /// The variance of a cell without data.
    pub prior_variance: f64,
    /// The logarithm of the odds that the table has any effect.
    pub log_odds: f64,
}

/// How much likelier the data are with an effect than without one.
#[derive(Clone, Copy)]
struct Likelihood {
    exponent: f64,
    /// Multiplying is far faster than taking a logarithm for each cell.
    divisor: f64,
}

impl Likelihood {
    const EVEN: Self = Self { exponent: 0.0, divisor: 1.0 };

    /// Returns the belief after the observation.
    #[inline]
    fn observe(&mut self, belief: Normal, seen: Observed) -> Normal {
        if seen.precision <= 0.0 {
            return belief;
        }
        let (after, surplus) = (belief.given(seen), seen.sum - seen.precision * belief.mean);
        self.exponent += after.variance * surplus * surplus + belief.mean * (seen.sum + surplus);
        self.divisor *= 1.0 + belief.variance * seen.precision;
        if self.divisor > 1e100 {
            *self = Self { exponent: self.exponent - self.divisor.ln(), divisor: 1.0 };
        }
        after
    }

    fn ln(self) -> f64 {
        0.5 * (self.exponent - self.divisor.ln())
    }
}

/// Takes the logarithm of each hypothesis's odds against no effect. Returns their probabilities, and the logarithm of
/// the odds of any of them.
fn probabilities(log_odds: &[f64]) -> (Vec<f64>, f64) {
    let top = log_odds.iter().copied().fold(0.0, f64::max);
    let any: f64 = log_odds.iter().map(|it| (it - top).exp()).sum();
    let all = any + (-top).exp();
    (log_odds.iter().map(|it| (it - top).exp() / all).collect(), any.ln() + top)
}

/// `observed` holds rows of `width` cells.
pub(super) fn smooth(shape: Shape, observed: &[Observed], width: usize, prior: Prior) -> Smoothed {
    match shape {
        Shape::Curve => curve(observed, width, prior),
        Shape::Step => step(observed, width, prior.odds),
        Shape::OwnSteps => {
            let cells = observed.chunks(width).flat_map(|row| step(row, width, prior.odds).cells);
            Smoothed { cells: cells.collect(), prior_variance: 0.0, log_odds: prior.odds.ln() }
        }
    }
}

/// A Kalman smoother along each row.
fn curve(observed: &[Observed], width: usize, prior: Prior) -> Smoothed {
    let correlation = (-1.0 / (CURVE_LENGTH * width as f64)).exp();
    // The tails are heavy, so that the data can overrule the expected size.
    let expected = SIZES.map(|size| (1.0 + (size / prior.size).ln().powi(2) / 4.0).powi(-2));
    let log_odds = |(size, weight): (&f64, &f64)| {
        let mut likelihood = Likelihood::EVEN;
        for row in observed.chunks(width) {
            row.iter().fold(Normal::centred(*size), |belief, seen| {
                likelihood.observe(belief, *seen).next(*size, correlation)
            });
        }
        likelihood.ln() + (prior.odds * weight / expected.iter().sum::<f64>()).ln()
    };
    let (chances, log_odds) = probabilities(&Vec::from_iter(SIZES.iter().zip(&expected).map(log_odds)));
    let size = chances.iter().zip(SIZES).map(|(chance, size)| chance * size).sum::<f64>().max(1e-9);

    let mut cells = vec![Normal::default(); observed.len()];
    for (row, cells) in observed.chunks(width).zip(cells.chunks_mut(width)) {
        row.iter().zip(&mut *cells).fold(Normal::centred(size), |belief, (seen, cell)| {
            *cell = belief.given(*seen);
            cell.next(size, correlation)
        });
        for position in (0..width - 1).rev() {
            let (next, cell) = (cells[position + 1], &mut cells[position]);
            let foreseen = cell.next(size, correlation);
            let gain = cell.variance * correlation / foreseen.variance;
            cell.mean += gain * (next.mean - foreseen.mean);
            cell.variance += gain * gain * (next.variance - foreseen.variance);
        }
    }
    Smoothed { cells, prior_variance: size, log_odds }
}

/// For each position at which a row could step, all that lies before it and all that lies after it.
fn sides(row: &[Observed]) -> impl Iterator<Item = [Observed; 2]> {
    let plus = |left: Observed, right: &Observed| Observed {
        precision: left.precision + right.precision,
        sum: left.sum + right.sum,
    };
    let all = row.iter().fold(Observed::default(), plus);
    row[..row.len() - 1].iter().scan(Observed::default(), move |before, seen| {
        *before = plus(*before, seen);
        let precision = (all.precision - before.precision).max(0.0);
        Some([*before, Observed { precision, sum: all.sum - before.sum }])
    })
}

/// Averages over every position of the step, each by its probability.
fn step(observed: &[Observed], width: usize, odds: f64) -> Smoothed {
    let mut likelihoods = vec![[Likelihood::EVEN; STEP_SIZES.len()]; width - 1];
    for (by_size, sides) in observed.chunks(width).flat_map(|row| sides(row).enumerate()) {
        for (likelihood, size) in likelihoods[by_size].iter_mut().zip(STEP_SIZES) {
            sides.iter().for_each(|side| _ = likelihood.observe(Normal::centred(size), *side));
        }
    }
    let each = (odds / likelihoods.as_flattened().len() as f64).ln();
    let (chances, log_odds) =
        probabilities(&Vec::from_iter(likelihoods.as_flattened().iter().map(|it| it.ln() + each)));
    let prior_variance: f64 =
        chances.iter().zip(STEP_SIZES.iter().cycle()).map(|(chance, size)| chance * size).sum();
    let prior = Normal::centred(prior_variance / chances.iter().sum::<f64>().max(f64::MIN_POSITIVE));

    let mut cells = Vec::with_capacity(observed.len());
    for row in observed.chunks(width) {
        // These are the changes from each cell to the next in the mean, and in the mean of the square.
        let mut changes = vec![[0.0; 2]; width];
        for (position, (chances, sides)) in chances.chunks(STEP_SIZES.len()).zip(sides(row)).enumerate() {
            let chance: f64 = chances.iter().sum();
            let [before, after] =
                sides.map(|side| prior.given(side)).map(|it| [it.mean, it.variance + it.mean * it.mean]);
            for moment in 0..2 {
                changes[0][moment] += chance * before[moment];
                changes[position + 1][moment] += chance * (after[moment] - before[moment]);
            }
        }
        cells.extend(changes.iter().scan((0.0, 0.0), |(mean, square), change| {
            (*mean, *square) = (*mean + change[0], *square + change[1]);
            Some(Normal { mean: *mean, variance: (*square - *mean * *mean).max(0.0) })
        }));
    }
    Smoothed { cells, prior_variance, log_odds }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRIOR: Prior = Prior { odds: 1.0, size: 0.03 };

    fn observed(means: impl IntoIterator<Item = f64>) -> Vec<Observed> {
        means.into_iter().map(|mean| Observed { precision: 50.0, sum: 50.0 * mean }).collect()
    }

    #[test]
    fn a_step_stays_sharp_and_a_table_without_an_effect_is_doubted() {
        let stepped =
            smooth(Shape::Step, &observed((0..16).map(|at| if at < 5 { -0.4 } else { 0.3 })), 16, PRIOR);
        assert!((stepped.cells[4].mean + 0.4).abs() < 0.02 && (stepped.cells[5].mean - 0.3).abs() < 0.02);
        for shape in [Shape::Curve, Shape::Step] {
            assert!(smooth(shape, &observed([0.0; 32]), 16, PRIOR).log_odds < -2.0);
        }
    }

    #[test]
    fn a_curve_bridges_a_gap_and_is_less_sure_there() {
        let mut row = observed((0..9).map(|at| 0.2 * f64::from(at - 4)));
        row[6] = Observed::default();
        let cells = smooth(Shape::Curve, &row, 9, PRIOR).cells;
        assert!((cells[6].mean - 0.4).abs() < 0.05, "{cells:?}");
        assert!(cells[6].variance > 2.0 * cells[2].variance);
    }
}
