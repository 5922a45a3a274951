//! Judging from recent transactions whether a shared one is worth trying.

/// A writer takes itself to be the only one once this many of its transactions have found no sign of another.
const ALONE_AFTER: u32 = 16;
/// After repeated conflicts, at most this many transactions are exclusive before a shared one is tried again.
const LONGEST_PAUSE: u32 = 256;

/// A writer's recent experience of other writers.
///
/// One that is alone uses exclusive transactions, since only those keep its caches from one to the next.
#[derive(Default)]
pub(super) struct Contention {
    /// How many more transactions assume that there is another writer.
    until_alone: u32,
    /// How many more transactions are exclusive because of a conflict.
    pause: u32,
    /// The pause that the next conflict brings.
    next_pause: u32,
}

impl Contention {
    pub fn note_other_writer(&mut self) {
        self.until_alone = ALONE_AFTER;
    }

    pub fn note_conflict(&mut self) {
        (self.pause, self.next_pause) = (self.next_pause, (2 * self.next_pause + 1).min(LONGEST_PAUSE));
    }

    pub fn note_shared_commit(&mut self) {
        self.next_pause /= 2;
    }

    /// Must be called once for each transaction that could be shared.
    pub fn favours_sharing(&mut self) -> bool {
        let favours = self.until_alone > 0 && self.pause == 0;
        (self.until_alone, self.pause) = (self.until_alone.saturating_sub(1), self.pause.saturating_sub(1));
        favours
    }
}
