//! Noticing that the clock has gone back.

use super::writer::JournalWriter;
use crate::diagnostic::Diagnostic;
use crate::engine::store::Stored;

/// Replicas' clocks differ a little, and time services step a clock by small amounts.
const TOLERATED_SECONDS: f64 = 5.0;

impl JournalWriter {
    /// Decisions go on by the clock. It may have been corrected from a time years ahead, and refusing
    /// them or holding the time would then stop every decision or every window for those years.
    pub(super) fn check_clock(&mut self) -> Stored {
        let before = match self.clock_reading {
            None => self.cache.store.latest_time(self.deployment.name())?,
            reading => reading,
        };
        let now = self.primary().world().now();
        if let Some(jump) = before.map(|before| before - now).filter(|jump| *jump > TOLERATED_SECONDS) {
            let message = format!(
                "the clock is {jump:.0} seconds behind a time that it, or another writer's, has shown"
            );
            let hint = "check the clock. Nothing is lost, but a counter may leave out later amounts until their time comes again";
            self.warnings.push(Diagnostic::warning("clock", message).with_hint(hint));
        }
        self.clock_reading = Some(now);
        Ok(())
    }
}
