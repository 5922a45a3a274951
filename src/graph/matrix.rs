//! The sparse matrix that the statistics and the eigenvalue solver work on.

/// A square matrix in compressed sparse row form.
pub(super) struct Matrix {
    starts: Vec<usize>,
    entries: Vec<(u32, f64)>,
}

impl Matrix {
    /// Builds a matrix from `(row, column, value)` entries. Entries at the same position are summed.
    pub fn new(size: usize, mut entries: Vec<(u32, u32, f64)>) -> Self {
        entries.sort_by_key(|(row, column, _)| (*row, *column));
        let mut matrix = Self { starts: vec![0; size + 1], entries: Vec::new() };
        for same in entries.chunk_by(|left, right| (left.0, left.1) == (right.0, right.1)) {
            matrix.entries.push((same[0].1, same.iter().map(|entry| entry.2).sum()));
            matrix.starts[same[0].0 as usize + 1] += 1;
        }
        (0..size).for_each(|row| matrix.starts[row + 1] += matrix.starts[row]);
        matrix
    }

    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    /// Returns the dot product of one row with a vector.
    pub fn times(&self, row: usize, vector: &[f64]) -> f64 {
        self.row(row).map(|(column, weight)| weight * vector[column]).sum()
    }

    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        self.entries[self.starts[row]..self.starts[row + 1]]
            .iter()
            .map(|(column, value)| (*column as usize, *value))
    }
}
