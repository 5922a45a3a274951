//! Regression of feedback on reward terms: least squares for ratings, and the Bradley-Terry model for pairs.
//!
//! The columns are whitened first. That keeps the solves well conditioned whatever the terms' units, and makes
//! the ridge penalty shrink every coefficient alike, which leaves their ratios nearly unchanged.

use nalgebra::{DMatrix, DVector, Dyn, SymmetricEigen};
use serde::Serialize;

use crate::analysis::traffic::Clusters;

/// Columns are collinear if some unit combination of them has less than this share of one column's variance.
const LEAST_EIGENVALUE: f64 = 1e-8;
/// A column takes part in a collinear combination if its coefficient there is at least this.
const LEAST_LOADING: f64 = 1e-3;
const MOST_ITERATIONS: usize = 200;
const MOST_EIGEN_ITERATIONS: usize = 10_000;
const STEP_TOLERANCE: f64 = 1e-7;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Ratings,
    Pairs,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Ratings => "rating",
            Self::Pairs => "pair",
        }
    }

    /// For ratings the penalty only keeps a subset of them solvable. For pairs it also keeps the coefficients
    /// finite when some weights order every pair rightly.
    fn ridge(self) -> f64 {
        match self {
            Self::Ratings => 1e-6,
            Self::Pairs => 1e-2,
        }
    }

    /// The negative log-likelihood of an observation, up to a constant.
    fn loss(self, target: f64, predicted: f64) -> f64 {
        match self {
            Self::Ratings => (target - predicted).powi(2) / 2.0,
            Self::Pairs => (-predicted).max(0.0) + (-predicted.abs()).exp().ln_1p(),
        }
    }

    /// The residual and the curvature, which are the loss's negated first derivative and its second.
    fn derivatives(self, target: f64, predicted: f64) -> (f64, f64) {
        match self {
            Self::Ratings => (target - predicted, 1.0),
            Self::Pairs => {
                let miss = 1.0 / (1.0 + predicted.exp());
                (miss, miss * (1.0 - miss))
            }
        }
    }

    /// The share of an average observation's uncertainty that a prediction removes. Its mean is R² for ratings, and
    /// McFadden's pseudo-R² for pairs.
    pub fn explained(self, target: f64, predicted: f64) -> f64 {
        1.0 - self.loss(target, predicted) / self.loss(1.0, 0.0)
    }
}

/// Which observations may be correlated: those that share a source, which is a session or a decision without one.
pub(super) struct Groups {
    /// Observations with the same sources form a cluster.
    pub clusters: Clusters,
    /// The two sources of each cluster. They are the same unless its pairs compare different sessions.
    pub sources: Vec<[usize; 2]>,
    pub source_count: usize,
}

pub(super) enum Unsolvable {
    /// The positions of the columns that determine each other.
    Collinear(Vec<usize>),
    /// The numbers are too large for floating point.
    Overflow,
}

/// A regression problem.
pub(super) struct Regression {
    pub kind: Kind,
    /// A row for each observation: its whitened columns, and then for ratings a 1.
    pub design: DMatrix<f64>,
    /// Standardised, if they are ratings.
    pub targets: Vec<f64>,
    /// Column `j` of this, times a solution, is the coefficient of the standardised column `j`.
    pub contrasts: DMatrix<f64>,
    /// What each column was divided by to standardise it.
    pub scales: Vec<f64>,
}

/// Rescales values to a mean square of 1, after centring them if asked. Returns them with the divisor.
fn standardised(values: &[f64], centres: bool) -> Result<(DVector<f64>, f64), Unsolvable> {
    // Dividing by the largest value first keeps the squares from overflowing.
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    let mut vector = DVector::from_column_slice(values) / largest;
    if centres {
        vector.add_scalar_mut(-vector.mean());
    }
    let size = vector.norm() / (values.len() as f64).sqrt();
    if !size.is_finite() {
        return Err(Unsolvable::Overflow);
    }
    // A constant column stays 0, and is then found to be collinear.
    Ok((if size > 0.0 { vector / size } else { vector }, largest * size))
}

pub(super) fn eigen(matrix: DMatrix<f64>) -> Result<SymmetricEigen<f64, Dyn>, Unsolvable> {
    let finite = Some(matrix).filter(|it| it.iter().all(|entry| entry.is_finite()));
    finite
        .and_then(|it| it.try_symmetric_eigen(f64::EPSILON, MOST_EIGEN_ITERATIONS))
        .ok_or(Unsolvable::Overflow)
}

impl Regression {
    /// There must be at least one column and one observation.
    pub fn new(kind: Kind, columns: &[Vec<f64>], targets: &[f64]) -> Result<Self, Unsolvable> {
        let has_intercept = kind == Kind::Ratings;
        let standard = columns.iter().map(|column| standardised(column, has_intercept));
        let (vectors, scales): (Vec<_>, Vec<_>) = standard.collect::<Result<_, _>>()?;
        let standard = DMatrix::from_columns(&vectors);
        let SymmetricEigen { eigenvalues, eigenvectors } =
            eigen(standard.tr_mul(&standard) / targets.len() as f64)?;
        let is_collinear = |column: &usize| {
            (eigenvalues.iter().zip(eigenvectors.row(*column).iter()))
                .any(|(value, loading)| *value < LEAST_EIGENVALUE && loading.abs() >= LEAST_LOADING)
        };
        let collinear: Vec<usize> = (0..columns.len()).filter(is_collinear).collect();
        if !collinear.is_empty() {
            return Err(Unsolvable::Collinear(collinear));
        }
        let whitening = eigenvectors * DMatrix::from_diagonal(&eigenvalues.map(|value| value.sqrt().recip()));
        let width = columns.len() + usize::from(has_intercept);
        Ok(Self {
            kind,
            design: (standard * &whitening).resize_horizontally(width, 1.0),
            targets: standardised(targets, has_intercept)?.0.as_slice().to_vec(),
            contrasts: whitening.transpose().resize_vertically(width, 0.0),
            scales,
        })
    }

    /// How many times larger the variance of a column's coefficient is than if the columns were uncorrelated.
    pub fn variance_inflation(&self, column: usize) -> f64 {
        self.contrasts.column(column).norm_squared()
    }

    /// Returns the observations at these positions.
    pub fn subset(&self, positions: &[usize]) -> Subset {
        let targets = positions.iter().map(|position| self.targets[*position]).collect();
        Subset { kind: self.kind, design: self.design.select_rows(positions), targets }
    }

    pub fn ridge(&self) -> DMatrix<f64> {
        DMatrix::identity(self.design.ncols(), self.design.ncols()) * self.kind.ridge()
    }

    /// Fits the observations at these positions by Newton's method. Ratings need only its first step.
    pub fn solve(&self, positions: &[usize]) -> Result<DVector<f64>, Unsolvable> {
        let (subset, ridge) = (self.subset(positions), self.kind.ridge());
        let objective =
            |solution: &DVector<f64>| subset.loss(solution) + ridge * solution.norm_squared() / 2.0;
        let mut solution = DVector::zeros(self.design.ncols());
        for _ in 0..MOST_ITERATIONS {
            let (score, information) = subset.score_and_information(&solution);
            let factor = (information + self.ridge()).cholesky().ok_or(Unsolvable::Overflow)?;
            let mut step = factor.solve(&(score - &solution * ridge));
            let (before, least) = (objective(&solution), STEP_TOLERANCE * (1.0 + solution.norm()));
            while step.norm() > least && objective(&(&solution + &step)) >= before {
                step /= 2.0;
            }
            solution += &step;
            if step.norm() <= least {
                return Ok(solution);
            }
        }
        Err(Unsolvable::Overflow)
    }
}

/// Some of a regression's observations.
pub(super) struct Subset {
    kind: Kind,
    design: DMatrix<f64>,
    pub targets: Vec<f64>,
}

impl Subset {
    pub fn predictions(&self, solution: &DVector<f64>) -> Vec<f64> {
        (&self.design * solution).as_slice().to_vec()
    }

    fn loss(&self, solution: &DVector<f64>) -> f64 {
        self.targets
            .iter()
            .zip(self.predictions(solution))
            .map(|(target, it)| self.kind.loss(*target, it))
            .sum()
    }

    /// The gradient of the log-likelihood, and its negated Hessian.
    pub fn score_and_information(&self, solution: &DVector<f64>) -> (DVector<f64>, DMatrix<f64>) {
        let (residuals, curvatures): (Vec<f64>, Vec<f64>) =
            (self.targets.iter().zip(self.predictions(solution)))
                .map(|(target, predicted)| self.kind.derivatives(*target, predicted))
                .unzip();
        let (mut weighted, curvatures) = (self.design.clone(), DVector::from_vec(curvatures));
        weighted.column_iter_mut().for_each(|mut column| column.component_mul_assign(&curvatures));
        (self.design.tr_mul(&DVector::from_vec(residuals)), self.design.tr_mul(&weighted))
    }
}
