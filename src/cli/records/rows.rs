//! Reading the lines of a store's journal in order.

use std::ops::Range;
use std::path::Path;

use crate::data::document::{FlatJson, Parsed, Root};
use crate::engine::store::{self, Row, Store, Stored};

/// A batch of about this much text stays in the processor's cache together with its values.
const BATCH_BYTES: usize = 128 << 10;

/// An iterator over the lines of a journal. It ends after an error.
pub(crate) struct Rows {
    store: Box<dyn Store>,
    policy: Option<String>,
    fetched: std::vec::IntoIter<Row>,
    /// The sequence number of the last row that was fetched. `None` once there are no more.
    after: Option<u64>,
    /// Past this sequence number, decisions may still be committing out of order, so reading could skip some.
    through: u64,
}

/// Lines with their values. They share one text, because it is slow to free many on another thread.
#[derive(Default)]
pub(crate) struct ParsedRows {
    text: String,
    values: FlatJson,
    lines: Vec<Stored<(Range<usize>, Option<Root>)>>,
}

impl Rows {
    /// Reads the decisions of one policy, or of all.
    pub fn open(store: &Path, policy: Option<&str>) -> Stored<Self> {
        let (mut store, policy) = (store::open_existing(store)?, policy.map(str::to_owned));
        let through = store.settled_sequence()?;
        Ok(Self { store, policy, fetched: Vec::new().into_iter(), after: Some(0), through })
    }

    pub fn parsed_batches(mut self) -> impl Iterator<Item = ParsedRows> {
        std::iter::from_fn(move || {
            let mut batch = ParsedRows::default();
            batch.text.reserve(2 * BATCH_BYTES);
            batch.values.reserve(BATCH_BYTES);
            while batch.text.len() < BATCH_BYTES
                && let Some(line) = self.next()
            {
                let line = line.map(|line| {
                    let start = batch.text.len();
                    batch.text.push_str(&line);
                    (start..batch.text.len(), batch.values.parse(&line))
                });
                batch.lines.push(line);
            }
            (!batch.lines.is_empty()).then_some(batch)
        })
    }
}

impl Iterator for Rows {
    type Item = Stored<String>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.fetched.as_slice().is_empty() {
            let count = self.store.rows_at_once();
            match self.store.next(self.policy.as_deref(), self.after.take()?, count) {
                Ok(mut rows) => {
                    rows.retain(|row| row.sequence <= self.through);
                    (self.after, self.fetched) = (rows.last().map(|row| row.sequence), rows.into_iter())
                }
                Err(failure) => return Some(Err(failure)),
            }
        }
        self.fetched.next().map(|row| Ok(row.line))
    }
}

impl ParsedRows {
    /// Each line, with its values unless it is unusual or damaged.
    pub fn lines(&self) -> impl Iterator<Item = Stored<(&str, Option<Parsed<'_>>)>> {
        self.lines.iter().cloned().map(|line| {
            let (range, root) = line?;
            let text = &self.text[range];
            Ok((text, root.map(|root| self.values.parsed(root, text))))
        })
    }
}
