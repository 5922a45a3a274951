//! Keeping track of a store's failures.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::interface::is_store_failure;
use crate::diagnostic::Error;

#[derive(Default)]
pub(crate) struct Outage {
    backs_off: bool,
    /// The failure of the last attempt, if it failed, and any time until which no other is made.
    last: Mutex<Option<(Error, Option<Instant>)>>,
    failures: AtomicU64,
}

/// When an attempt to use the store began. The clock is read only in order to back off, since WebAssembly has none.
#[derive(Clone, Copy)]
pub(crate) struct Started(Option<Instant>);

impl Outage {
    pub(super) fn with_backoff() -> Self {
        Self { backs_off: true, ..Self::default() }
    }

    /// The last failure, while it is too soon to try the store again.
    pub fn current_failure(&self) -> Option<Error> {
        let last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        last.as_ref().filter(|(_, until)| until.is_some_and(|it| Instant::now() < it)).map(|it| it.0.clone())
    }

    pub fn start(&self) -> Started {
        Started(self.backs_off.then(Instant::now))
    }

    /// Takes the result of an attempt. Only the start of an outage, a change of its cause and its end are logged.
    pub fn note(&self, started: Started, failure: Option<&Error>) {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        match (&*last, failure) {
            (Some((known, _)), Some(failure)) if known.one_line() == failure.one_line() => {}
            (_, Some(failure)) => tracing::error!(cause = failure.one_line(), "the store is failing"),
            (Some(_), None) => tracing::info!("the store works again"),
            _ => {}
        }
        self.failures.fetch_add(u64::from(failure.is_some()), Ordering::Relaxed);
        *last = failure.map(|failure| (failure.clone(), started.0.map(|it| Instant::now() + it.elapsed())));
    }

    /// Runs work that uses the store, unless it is too soon after a failure.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.current_failure().map_or(Ok(()), Err)?;
        let (started, result) = (self.start(), work());
        self.note(started, result.as_ref().err().filter(|error| is_store_failure(error)));
        result
    }

    /// How many attempts have failed.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }
}
