//! Means with cluster-robust standard errors.
//!
//! Rewards within a session are correlated, so a session, and not a decision, is the independent observation.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Moments;

/// A sample in which values from the same cluster may be correlated.
#[derive(Clone, Debug, Default)]
pub(super) struct Clustered {
    all: Moments,
    /// The values that belong to no cluster. Each counts as a cluster of its own.
    independent: Moments,
    clusters: BTreeMap<usize, Moments>,
}

/// The sampling variance of an estimate, with the degrees of freedom of that variance.
#[derive(Clone, Copy)]
pub(super) struct Uncertainty {
    pub variance: f64,
    pub degrees_of_freedom: f64,
}

/// Kish's effective number of these weights. It is 0 if they all are.
pub(super) fn effective_count(weights: &[f64]) -> f64 {
    let squares: f64 = weights.iter().map(|weight| weight * weight).sum();
    weights.iter().sum::<f64>().powi(2) / squares.max(f64::MIN_POSITIVE)
}

impl Clustered {
    pub fn add(&mut self, cluster: Option<usize>, value: f64) {
        self.all.add(value);
        cluster.map_or(&mut self.independent, |it| self.clusters.entry(it).or_default()).add(value);
    }

    pub fn count(&self) -> u64 {
        self.all.count
    }

    pub fn cluster_count(&self) -> u64 {
        self.independent.count + self.clusters.len() as u64
    }

    pub fn mean(&self) -> Option<f64> {
        self.all.mean()
    }

    /// Returns a sample with a 1 for each of `whole`'s values that is also in this sample, and a 0 for each other.
    pub fn share_of(&self, whole: &Self) -> Self {
        let share = |part: &Moments, whole: &Moments| Moments::of_indicator(part.count, whole.count);
        let cluster = |(id, whole): (&usize, &Moments)| {
            (*id, share(&self.clusters.get(id).copied().unwrap_or_default(), whole))
        };
        Self {
            all: share(&self.all, &whole.all),
            independent: share(&self.independent, &whole.independent),
            clusters: whole.clusters.iter().map(cluster).collect(),
        }
    }

    /// Estimates the variance of the mean by the jackknife, leaving out one cluster at a time.
    ///
    /// Without clusters this is the usual s² / n with n - 1 degrees of freedom. It needs at least two clusters.
    pub fn uncertainty(&self) -> Option<Uncertainty> {
        let (mean, total, clusters) = (self.mean()?, self.count() as f64, self.cluster_count() as f64);
        if clusters < 2.0 {
            return None;
        }
        let mut squared_shifts = self.independent.squared_deviations_from(mean) / (total - 1.0).powi(2);
        let mut squared_sizes = self.independent.count as f64;
        for cluster in self.clusters.values() {
            let size = cluster.count as f64;
            squared_shifts += (size * (cluster.mean()? - mean) / (total - size)).powi(2);
            squared_sizes += size * size;
        }
        // A few long clusters can dominate the mean, so the degrees of freedom use Kish's effective count.
        let effective_clusters = total * total / squared_sizes;
        Some(Uncertainty {
            variance: squared_shifts * (clusters - 1.0) / clusters,
            degrees_of_freedom: (effective_clusters - 1.0).max(1.0),
        })
    }
}

impl Uncertainty {
    /// The uncertainty of the difference of two independent estimates, by the Welch-Satterthwaite equation.
    pub fn of_difference(a: Self, b: Self) -> Self {
        let (variance, part) =
            (a.variance + b.variance, |it: Self| it.variance.powi(2) / it.degrees_of_freedom);
        Self { variance, degrees_of_freedom: variance.powi(2) / (part(a) + part(b)) }
    }

    /// Half the width of the 95% interval.
    pub fn margin(self) -> Option<f64> {
        Some(self.distribution()?.inverse_cdf(0.975) * self.variance.sqrt())
    }

    /// The two-sided p-value of an estimate, against a true value of 0.
    pub fn p_value(self, estimate: f64) -> Option<f64> {
        let statistic = Some((estimate / self.variance.sqrt()).abs()).filter(|it| it.is_finite())?;
        Some(2.0 * self.distribution()?.sf(statistic))
    }

    /// Returns `None` for a difference of two constant samples, whose degrees of freedom are NaN.
    fn distribution(self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom).ok()
    }
}
