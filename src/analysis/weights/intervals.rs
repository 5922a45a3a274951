//! Cluster-robust intervals for the ratios of a regression's coefficients.

use nalgebra::{DMatrix, DVector};

use super::regression::{Groups, Kind, Regression, Unsolvable, eigen};
use crate::analysis::clustered::{Uncertainty, effective_count};
use crate::analysis::evaluate::Estimate;

/// With fewer effective clusters than this, one of them decides the estimate, and its error can't be measured.
const MIN_EFFECTIVE_CLUSTERS: f64 = 1.5;

/// A regression's solution on all its observations, with its uncertainty.
pub(super) struct Inference<'a> {
    regression: &'a Regression,
    groups: &'a Groups,
    solution: DVector<f64>,
    covariance: DMatrix<f64>,
    /// The inverse of the information in all the observations.
    inverse: DMatrix<f64>,
    /// The information in each cluster.
    informations: Vec<DMatrix<f64>>,
}

/// Returns a symmetric matrix with its negative eigenvalues raised to 0.
fn positive_part(matrix: DMatrix<f64>) -> Result<DMatrix<f64>, Unsolvable> {
    let mut parts = eigen(matrix)?;
    parts.eigenvalues.apply(|value| *value = value.max(0.0));
    Ok(parts.recompose())
}

impl<'a> Inference<'a> {
    /// Estimates the covariance by the jackknife, leaving out one cluster at a time.
    ///
    /// Two clusters of pairs that share one session are correlated too, so their covariance is added, as in
    /// dyadic clustering.
    pub fn new(regression: &'a Regression, groups: &'a Groups) -> Result<Self, Unsolvable> {
        let mut members = vec![Vec::new(); groups.clusters.count];
        groups.clusters.of_sample.iter().enumerate().for_each(|(at, cluster)| members[*cluster].push(at));
        let solution = regression.solve(&Vec::from_iter(0..regression.targets.len()))?;
        let (scores, informations): (Vec<_>, Vec<_>) =
            members.iter().map(|it| regression.subset(it).score_and_information(&solution)).unzip();
        let total = informations.iter().fold(regression.ridge(), |total, it| total + it);

        let width = solution.len();
        let (mut own, mut shared) = (DMatrix::zeros(width, width), DMatrix::zeros(width, width));
        let mut by_source = vec![DVector::<f64>::zeros(width); groups.source_count];
        for ((score, information), [first, second]) in scores.iter().zip(&informations).zip(&groups.sources) {
            let shift = (&total - information).cholesky().ok_or(Unsolvable::Overflow)?.solve(score);
            own.ger(1.0, &shift, &shift, 1.0);
            for source in [first].into_iter().chain((first != second).then_some(second)) {
                shared.ger(1.0, &shift, &by_source[*source], 1.0);
                by_source[*source] += &shift;
            }
        }
        let clusters = groups.clusters.count as f64;
        let jackknife = own * ((clusters - 1.0) / clusters) + &shared + shared.transpose();
        let inverse = total.cholesky().ok_or(Unsolvable::Overflow)?.inverse();
        let covariance = match regression.kind {
            Kind::Ratings => jackknife,
            // The model's own covariance is a floor, because the shared part can be negative, and because
            // the residuals are all near 0 when few pairs are out of order.
            Kind::Pairs => positive_part(jackknife - &inverse)? + &inverse,
        };
        Ok(Self { regression, groups, solution, covariance, inverse, informations })
    }

    fn contrast(&self, column: usize) -> DVector<f64> {
        self.regression.contrasts.column(column).into_owned()
    }

    fn covariance_of(&self, left: &DVector<f64>, right: &DVector<f64>) -> f64 {
        left.dot(&(&self.covariance * right))
    }

    /// The number of standard errors on either side of a contrast's 95% interval.
    ///
    /// A few clusters can hold most of the evidence, so Student's t takes its degrees of freedom from their
    /// effective number.
    fn quantile(&self, contrast: &DVector<f64>) -> f64 {
        let direction = &self.inverse * contrast;
        let by_cluster: Vec<f64> =
            self.informations.iter().map(|it| direction.dot(&(it * &direction))).collect();
        let mut by_source = vec![0.0; self.groups.source_count];
        for (share, sources) in by_cluster.iter().zip(&self.groups.sources) {
            sources.iter().for_each(|source| by_source[*source] += share);
        }
        let effective = effective_count(&by_cluster).min(effective_count(&by_source));
        let unit = Uncertainty { variance: 1.0, degrees_of_freedom: (effective - 1.0).max(1.0) };
        unit.margin().filter(|_| effective >= MIN_EFFECTIVE_CLUSTERS).unwrap_or(f64::INFINITY)
    }

    /// The coefficient of a standardised column.
    pub fn coefficient(&self, column: usize) -> Estimate {
        let contrast = self.contrast(column);
        let margin = self.quantile(&contrast) * self.covariance_of(&contrast, &contrast).max(0.0).sqrt();
        let value = contrast.dot(&self.solution);
        Estimate { value, low: value - margin, high: value + margin }
    }

    /// The ratio of a column's coefficient to that of the first, in the columns' own units.
    ///
    /// The interval is Fieller's, which allows for the noise in the divisor. It is infinite if that noise reaches 0.
    pub fn ratio(&self, column: usize) -> Estimate {
        let (top, bottom) = (self.contrast(column), self.contrast(0));
        let divisor = bottom.dot(&self.solution);
        let ratio = top.dot(&self.solution) / divisor;
        // The ends are the offsets from the ratio at which `residual - offset * bottom` is just significant.
        let residual = top - &bottom * ratio;
        let squared = self.quantile(&residual).powi(2);
        let leading = divisor * divisor - squared * self.covariance_of(&bottom, &bottom);
        let linear = squared * self.covariance_of(&residual, &bottom);
        let constant = squared * self.covariance_of(&residual, &residual).max(0.0);
        let root = (linear * linear + leading * constant).sqrt();
        let [low, high] = if leading > 0.0 {
            [-root, root].map(|root| ratio + (root - linear) / leading)
        } else {
            [f64::NEG_INFINITY, f64::INFINITY]
        };
        let units = self.regression.scales[0] / self.regression.scales[column];
        Estimate { value: ratio * units, low: low * units, high: high * units }
    }
}
