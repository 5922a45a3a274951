//! The two largest eigenvalue moduli of a sparse matrix, by the implicitly restarted Arnoldi method.
//!
//! faer has this method, but loops forever once it has spanned an invariant subspace exactly, as it
//! does on a complete graph with equal weights.

use super::matrix::Matrix;

/// Relative to the matrix's norm. A shorter vector counts as zero, and an eigenvalue that moves less has
/// converged.
const TOLERANCE: f64 = 1e-11;
const MAX_SWEEPS: usize = 90;

type Rows = Vec<Vec<f64>>;

/// A complex number, as its real and imaginary parts.
type Complex = (f64, f64);

/// The two largest absolute values among a matrix's eigenvalues.
#[derive(Clone, Copy)]
pub(super) struct Moduli {
    pub values: [f64; 2],
    pub converged: bool,
}

pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(x, y)| x * y).sum()
}

fn add_multiple(sum: &mut [f64], factor: f64, vector: &[f64]) {
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += factor * value);
}

fn modulus((real, imaginary): Complex) -> f64 {
    real.hypot(imaginary)
}

/// An Arnoldi factorisation A V = V H + residual eᵀ, with V orthonormal and H upper Hessenberg.
struct Krylov {
    basis: Rows,
    hessenberg: Rows,
    residual: Vec<f64>,
}

impl Matrix {
    /// Finds the moduli with a basis of `dimension` vectors. If that is the matrix's size, this is a dense
    /// solver.
    pub fn arnoldi(&self, norm: f64, dimension: usize, restarts: usize) -> Moduli {
        let mut random = fastrand::Rng::with_seed(1);
        let residual = (0..self.size()).map(|_| norm * (random.f64() + 0.1)).collect();
        let mut space =
            Krylov { basis: Vec::new(), hessenberg: vec![vec![0.0; dimension]; dimension], residual };
        let (mut values, mut settled) = ([norm, 0.0], 0);
        for _ in 0..=restarts {
            let is_invariant = space.extend(self, TOLERANCE * norm);
            let size = space.basis.len();
            let Some(found) =
                eigenvalues(space.hessenberg[..size].iter().map(|row| row[..size].to_vec()).collect())
            else {
                break;
            };
            let before = std::mem::replace(
                &mut values,
                [0, 1].map(|rank| found.get(rank).copied().map_or(0.0, modulus)),
            );
            settled = if (0..2).all(|rank| (values[rank] - before[rank]).abs() < TOLERANCE * norm) {
                settled + 1
            } else {
                0
            };
            if is_invariant || settled == 2 {
                return Moduli { values, converged: true };
            }
            space.restart(&found[size / 2..]);
        }
        Moduli { values, converged: false }
    }
}

impl Krylov {
    /// Extends the basis to its full size. Returns true if it spans an invariant subspace, whose eigenvalues
    /// are exact.
    fn extend(&mut self, matrix: &Matrix, tolerance: f64) -> bool {
        loop {
            let (column, length) = (self.basis.len(), dot(&self.residual, &self.residual).sqrt());
            if length <= tolerance || column == matrix.size() || column == self.hessenberg.len() {
                return length <= tolerance || column == matrix.size();
            }
            if column > 0 {
                self.hessenberg[column][column - 1] = length;
            }
            let next: Vec<f64> = self.residual.iter().map(|value| value / length).collect();
            self.residual = (0..matrix.size()).map(|row| matrix.times(row, &next)).collect();
            self.basis.push(next);
            // Gram-Schmidt runs twice, to remove the rounding error of the first pass.
            for (row, vector) in self.basis.iter().enumerate().cycle().take(2 * self.basis.len()) {
                let along = dot(vector, &self.residual);
                add_multiple(&mut self.residual, -along, vector);
                self.hessenberg[row][column] += along;
            }
        }
    }

    /// Restarts implicitly: shrinks the basis, using the unwanted eigenvalues as shifts.
    fn restart(&mut self, unwanted: &[Complex]) {
        let size = self.basis.len();
        let reals: Vec<f64> = unwanted.iter().filter(|it| it.1 == 0.0).map(|it| it.0).collect();
        // Each pair of shifts is given by its sum and product. A conjugate pair is represented by the member
        // whose imaginary part is negative.
        let conjugates = unwanted.iter().filter(|it| it.1 < 0.0).map(|it| (2.0 * it.0, modulus(*it).powi(2)));
        let pairs: Vec<_> = conjugates
            .chain(reals.rchunks_exact(2).map(|pair| (pair[0] + pair[1], pair[0] * pair[1])))
            .collect();
        let mut transform: Rows =
            (0..size).map(|row| (0..size).map(|column| f64::from(row == column)).collect()).collect();
        for pair in &pairs {
            let mut end = size;
            while end > 0 {
                let start = block_start(&mut self.hessenberg, end);
                sweep(&mut self.hessenberg, start..end, *pair, &mut transform);
                end = start;
            }
        }
        let kept = size - 2 * pairs.len();
        let transformed = |column: usize| {
            let mut vector = vec![0.0; self.residual.len()];
            self.basis
                .iter()
                .zip(&transform)
                .for_each(|(old, row)| add_multiple(&mut vector, row[column], old));
            vector
        };
        self.basis = (0..size.min(kept + 1)).map(transformed).collect();
        self.residual.iter_mut().for_each(|value| *value *= transform[size - 1][kept - 1]);
        for dropped in self.basis.drain(kept..) {
            add_multiple(&mut self.residual, self.hessenberg[kept][kept - 1], &dropped);
        }
        for (position, row) in self.hessenberg.iter_mut().enumerate() {
            row[if position < kept { kept } else { 0 }..].fill(0.0);
        }
    }
}

/// Returns the start of the unreduced block that ends before `end`, and zeroes the negligible subdiagonal
/// entry there.
fn block_start(matrix: &mut Rows, end: usize) -> usize {
    let is_negligible = |row: &usize| {
        let beside = matrix[row - 1][row - 1].abs() + matrix[*row][*row].abs() + matrix[row - 1][*row].abs();
        matrix[*row][row - 1].abs() <= f64::EPSILON * beside
    };
    (1..end).rfind(is_negligible).inspect(|row| matrix[*row][row - 1] = 0.0).unwrap_or(0)
}

/// Applies one Francis double-shift QR step to a block, and accumulates the transformation in `transform`.
fn sweep(
    matrix: &mut Rows,
    block: std::ops::Range<usize>,
    (sum, product): (f64, f64),
    transform: &mut [Vec<f64>],
) {
    for at in block.start..block.end - 1 {
        let rows = at..block.end.min(at + 3);
        let mut reflector: Vec<f64> = if at == block.start {
            let shifted = |row: usize| {
                let squared = matrix[row][at] * matrix[at][at] + matrix[row][at + 1] * matrix[at + 1][at];
                squared - sum * matrix[row][at] + if row == at { product } else { 0.0 }
            };
            rows.clone().map(shifted).collect()
        } else {
            rows.clone().map(|row| matrix[row][at - 1]).collect()
        };
        reflector[0] += dot(&reflector, &reflector).sqrt().copysign(reflector[0]);
        let scale = -2.0 / dot(&reflector, &reflector);
        if !scale.is_finite() {
            continue;
        }
        let first = at.saturating_sub(1).max(block.start);
        let mut along = vec![0.0; matrix.len() - first];
        rows.clone()
            .zip(&reflector)
            .for_each(|(row, part)| add_multiple(&mut along, *part, &matrix[row][first..]));
        for (row, part) in rows.clone().zip(&reflector) {
            add_multiple(&mut matrix[row][first..], scale * part, &along);
            if at > block.start && row > at {
                matrix[row][first] = 0.0;
            }
        }
        for row in matrix.iter_mut().take(block.end.min(at + 4)).chain(&mut *transform) {
            let along = dot(&row[rows.clone()], &reflector);
            add_multiple(&mut row[rows.clone()], scale * along, &reflector);
        }
    }
}

/// Returns the eigenvalues of an upper Hessenberg matrix, largest modulus first, or `None` if QR doesn't
/// converge.
fn eigenvalues(mut matrix: Rows) -> Option<Vec<Complex>> {
    let (mut found, mut sweeps) = (Vec::new(), 0);
    while let end @ 1.. = matrix.len() - found.len() {
        let (start, last) = (block_start(&mut matrix, end), end - 1);
        if start == last {
            found.push((matrix[last][last], 0.0));
            sweeps = 0;
            continue;
        }
        let ([a, b], [c, d]) = [last - 1, last].map(|row| [matrix[row][last - 1], matrix[row][last]]).into();
        if start == last - 1 {
            let (middle, spread) = (a.midpoint(d), ((a - d) / 2.0).powi(2) + b * c);
            let root = spread.abs().sqrt();
            found.extend(
                [-root, root].map(|root| if spread < 0.0 { (middle, root) } else { (middle + root, 0.0) }),
            );
            sweeps = 0;
            continue;
        }
        sweeps += 1;
        // The standard shifts can cycle, as on a permutation matrix, so every tenth sweep uses exceptional
        // shifts.
        let odd = c.abs() + matrix[last - 1][last - 2].abs();
        let shifts = if sweeps % 10 == 0 {
            (2.0 * d + 1.5 * odd, (d + 0.75 * odd).powi(2) + 0.4375 * odd * odd)
        } else {
            (a + d, a * d - b * c)
        };
        (sweeps <= MAX_SWEEPS).then(|| sweep(&mut matrix, start..end, shifts, &mut []))?;
    }
    found.sort_by(|left, right| modulus(*right).total_cmp(&modulus(*left)));
    Some(found)
}
