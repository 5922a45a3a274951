//! Embeddings as unit vectors, one row for each memory. A memory without one has zeros.

use ndarray::{Array2, ArrayView1, ArrayViewMut1, linalg, s};

use crate::diagnostic::Diagnostic;

/// Rows are allocated in blocks of this many, so that growing never copies them and wastes little space.
const BLOCK: usize = 256;
const MAX_DIMENSIONS: usize = 65_536;

#[derive(Debug, Default)]
pub(super) struct Vectors {
    blocks: Vec<Array2<f32>>,
    /// Whether each row holds a non-zero embedding.
    pub is_set: Vec<bool>,
}

pub(super) fn dot(left: &[f32], right: &[f32]) -> f32 {
    ArrayView1::from(left).dot(&ArrayView1::from(right))
}

/// Scales an embedding to unit length. A zero vector stays zero.
pub(super) fn unit(embedding: &[f32]) -> Vec<f32> {
    let length =
        embedding.iter().map(|value| f64::from(*value).powi(2)).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
    embedding.iter().map(|value| (f64::from(*value) / length) as f32).collect()
}

impl Vectors {
    pub fn dimensions(&self) -> Option<usize> {
        self.blocks.first().map(Array2::ncols)
    }

    pub fn check(&self, embedding: &[f32]) -> Result<(), Diagnostic> {
        let (length, stray) = (embedding.len(), embedding.iter().position(|value| !value.is_finite()));
        let message = match (self.dimensions().filter(|known| *known != length), stray) {
            (Some(known), _) => {
                format!("the embedding has {length} dimensions, and the memories' have {known}")
            }
            (_, Some(at)) => {
                format!("the embedding's number {} is {}, and it must be finite", at + 1, embedding[at])
            }
            _ if !(1..=MAX_DIMENSIONS).contains(&length) => {
                format!("an embedding has 1 to {MAX_DIMENSIONS} dimensions, not {length}")
            }
            _ => return Ok(()),
        };
        Err(Diagnostic::error("embedding", message))
    }

    /// Sets a row. `position` is that of an existing row, or one past the last.
    pub fn set(&mut self, position: usize, embedding: Option<&[f32]>) {
        self.is_set.resize(self.is_set.len().max(position + 1), false);
        self.is_set[position] = embedding.is_some_and(|values| values.iter().any(|value| *value != 0.0));
        let Some(dimensions) = self.dimensions().or(embedding.map(<[f32]>::len)) else { return };
        self.blocks.resize_with(self.is_set.len().div_ceil(BLOCK), || Array2::zeros((BLOCK, dimensions)));
        let mut row = self.blocks[position / BLOCK].row_mut(position % BLOCK);
        match embedding {
            Some(embedding) => row.assign(&ArrayView1::from(&unit(embedding))),
            None => row.fill(0.0),
        }
    }

    pub fn row(&self, position: usize) -> Option<&[f32]> {
        self.blocks.get(position / BLOCK)?.row(position % BLOCK).to_slice()
    }

    /// Returns the cosine of every row with `direction`, which must be a unit vector of the right dimensions.
    pub fn cosines(&self, direction: &[f32]) -> Vec<f32> {
        let mut cosines = vec![0.0; self.is_set.len()];
        for (block, part) in self.blocks.iter().zip(cosines.chunks_mut(BLOCK)) {
            let rows = block.slice(s![..part.len(), ..]);
            linalg::general_mat_vec_mul(
                1.0,
                &rows,
                &ArrayView1::from(direction),
                0.0,
                &mut ArrayViewMut1::from(part),
            );
        }
        cosines
    }
}
