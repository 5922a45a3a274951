//! Word matching, by BM25 over stems.

use foldhash::HashMap;

use crate::data::text as prose;

/// BM25's parameters k1 and b, at their usual values.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;

#[derive(Debug, Default)]
pub(super) struct Words {
    /// For each stem, the sorted positions of the memories that contain it, repeated once per occurrence.
    postings: HashMap<Box<str>, Vec<u32>>,
    lengths: Vec<u32>,
    total: u64,
}

impl Words {
    /// Indexes a memory's content. `before` is its previous content, or `None` for a new memory.
    pub fn set(&mut self, position: usize, before: Option<&str>, content: &str) {
        let number = position as u32;
        for stem in before.into_iter().flat_map(prose::distinct_stems) {
            self.postings
                .get_mut(&*stem)
                .into_iter()
                .for_each(|found| found.retain(|other| *other != number));
        }
        self.lengths.resize(self.lengths.len().max(position + 1), 0);
        self.total -= u64::from(std::mem::take(&mut self.lengths[position]));
        for stem in prose::stems(content) {
            let found = self.postings.entry(stem.into()).or_default();
            found.insert(found.partition_point(|other| *other <= number), number);
            self.lengths[position] += 1;
            self.total += 1;
        }
    }

    /// Returns each memory's BM25 score for the query.
    pub fn scores(&self, query: &str) -> Vec<f32> {
        let (mut scores, count) = (vec![0.0; self.lengths.len()], self.lengths.len() as f32);
        let mean_length = self.total as f32 / count;
        for found in prose::distinct_stems(query).iter().filter_map(|stem| self.postings.get(&**stem)) {
            let holders = || found.chunk_by(|left, right| left == right);
            let common = holders().count() as f32;
            let idf = ((count - common + 0.5) / (common + 0.5)).ln_1p();
            for uses in holders() {
                let (position, uses) = (uses[0] as usize, uses.len() as f32);
                let length =
                    1.0 - LENGTH_EFFECT + LENGTH_EFFECT * self.lengths[position] as f32 / mean_length;
                scores[position] += idf * uses * (SATURATION + 1.0) / (uses + SATURATION * length);
            }
        }
        scores
    }
}
