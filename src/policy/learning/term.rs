//! One table of a model. A prediction is the sum of one cell from each table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::column::{Column, LEVEL_BITS, MISSING};
use super::smoothing::Normal;

/// A number that picks a term's row counts only by the quarter of its ranges that it lies in.
const QUARTERS: usize = 4;

/// Which cell of a table an example falls in. This is a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Layout {
    /// Up to three columns, whose levels together pick a row.
    pub rows_by: Vec<usize>,
    /// The column of numbers whose range picks the cell within a row. Without it a row has one cell.
    pub along: Option<usize>,
    /// The number of cells in a row.
    pub width: usize,
}

impl Layout {
    /// The last of the `used` columns that holds numbers runs along the rows.
    pub fn new(used: &[usize], columns: &[Column]) -> Self {
        let along = used.iter().rev().find_map(|column| Some((*column, columns[*column].ranges()?)));
        let (along, width) = (along.map(|it| it.0), along.map_or(1, |it| it.1));
        Self { rows_by: used.iter().copied().filter(|column| Some(*column) != along).collect(), along, width }
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> + Clone {
        self.rows_by.iter().copied().chain(self.along)
    }

    /// The key of the row, and the position within it. `None` if an input is missing.
    #[inline]
    pub fn locate(&self, columns: &[Column], levels: &[u32]) -> Option<(u64, usize)> {
        let level = |column: usize| levels.get(column).filter(|it| **it != MISSING).map(|it| *it as usize);
        let mut key = 0;
        for &column in &self.rows_by {
            let level = match columns.get(column)?.ranges() {
                Some(ranges) if ranges > QUARTERS => level(column)? * QUARTERS / ranges,
                _ => level(column)?,
            };
            key = key << LEVEL_BITS | level as u64;
        }
        Some((key, self.along.map_or(Some(0), level)?))
    }
}

/// This is a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Term {
    pub layout: Layout,
    /// Whether it differs between the options of one decision.
    pub is_per_option: bool,
    /// The variance of a cell that no example has fallen in.
    pub prior_variance: f64,
    pub rows: BTreeMap<u64, Vec<Normal>>,
}

impl Term {
    #[inline]
    pub fn cell(&self, columns: &[Column], levels: &[u32]) -> Normal {
        let Some((key, position)) = self.layout.locate(columns, levels) else { return Normal::default() };
        let known = self.rows.get(&key).and_then(|row| row.get(position));
        known.copied().unwrap_or(Normal::centred(self.prior_variance))
    }

    /// Adds the cell's row if it is new.
    pub fn cell_mut(&mut self, columns: &[Column], levels: &[u32]) -> Option<&mut Normal> {
        let (key, position) = self.layout.locate(columns, levels)?;
        let row = || vec![Normal::centred(self.prior_variance); self.layout.width];
        self.rows.entry(key).or_insert_with(row).get_mut(position)
    }
}
