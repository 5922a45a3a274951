//! The buckets of one key of a counter, with a running total of those in its window.

use std::collections::VecDeque;
use std::ops::Range;

use super::sum::Sum;
use crate::data::period::{Bucket, Micros};

#[derive(Default)]
pub(crate) struct Series {
    /// In the order of their starts.
    buckets: VecDeque<(Bucket, Sum)>,
    window: Window,
}

/// The buckets that the last read counted. The next one usually counts the same, or nearly so.
#[derive(Default)]
struct Window {
    starts: Range<Micros>,
    /// The positions of the buckets that start in that range. It means nothing if the range is empty.
    positions: Range<usize>,
    total: Sum,
    /// The total as a float.
    value: f64,
}

impl Series {
    #[inline]
    pub fn len(&self) -> usize {
        self.buckets.len()
    }

    #[inline]
    pub fn newest_start(&self) -> Option<Micros> {
        self.buckets.back().map(|(bucket, _)| bucket.start)
    }

    /// The sum of the buckets that start in a range.
    #[inline]
    pub fn value(&mut self, starts: &Range<Micros>) -> f64 {
        if self.window.starts != *starts {
            self.move_window(starts.clone());
        }
        self.window.value
    }

    fn move_window(&mut self, starts: Range<Micros>) {
        let (buckets, old) = (&self.buckets, &self.window);
        let moves_on = old.starts.contains(&starts.start) && old.starts.end <= starts.end;
        let (mut positions, mut total) = if moves_on {
            (old.positions.clone(), old.total)
        } else {
            let first = self.position_of(starts.start);
            (first..first, Sum::default())
        };
        let sum_before = |position: usize, time: Micros| {
            buckets.get(position).filter(|it| it.0.start < time).map(|it| it.1)
        };
        while let Some(entering) = sum_before(positions.end, starts.end) {
            (total, positions.end) = (total.plus(entering), positions.end + 1);
        }
        while let Some(leaving) = sum_before(positions.start, starts.start) {
            (total, positions.start) = (total.minus(leaving), positions.start + 1);
        }
        self.window = Window { starts, positions, total, value: total.value() };
    }

    /// The position of the first bucket that starts at a time or later.
    #[inline]
    fn position_of(&self, time: Micros) -> usize {
        match self.newest_start() {
            Some(newest) if newest == time => self.len() - 1,
            Some(newest) if newest > time => self.buckets.partition_point(|(it, _)| it.start < time),
            _ => self.len(),
        }
    }

    /// Adds an amount to a bucket, and returns the bucket's new sum.
    #[inline]
    pub fn add(&mut self, bucket: Bucket, amount: Sum) -> Sum {
        let (position, window) = (self.position_of(bucket.start), &mut self.window);
        if window.starts.contains(&bucket.start) {
            window.total = window.total.plus(amount);
            window.value = window.total.value();
        }
        if let Some((_, sum)) = self.buckets.get_mut(position).filter(|(it, _)| it.start == bucket.start) {
            *sum = sum.plus(amount);
            return *sum;
        }
        self.buckets.insert(position, (bucket, amount));
        window.positions.start += usize::from(bucket.start < window.starts.start);
        window.positions.end += usize::from(bucket.start < window.starts.end);
        amount
    }

    /// How many buckets are older than those that the last read counted.
    pub fn stale(&self) -> usize {
        self.window.positions.start
    }

    pub fn retain(&mut self, keeps: impl Fn(&Bucket) -> bool) {
        let before = self.len();
        self.buckets.retain(|(bucket, _)| keeps(bucket));
        if self.len() != before {
            self.window = Window::default();
        }
    }
}
