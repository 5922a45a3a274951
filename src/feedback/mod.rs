//! The journal: decisions with their history, outcomes, alerts and rollback.

mod decisions;
mod lineup;
mod masking;
mod outcomes;
mod recall;
mod timeline;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[cfg(feature = "server")]
pub(crate) use self::decisions::{Answer, Stamp, reused_key};
pub use self::decisions::{Decided, Occasion};
#[cfg(feature = "server")]
pub(crate) use self::lineup::Arm;
pub(crate) use self::lineup::{Deciders, Lineup, Seat};
pub use self::outcomes::Recorded;
pub(crate) use self::recall::{find, history_now, latest_policy, recall, state_of};
#[cfg(feature = "server")]
pub(crate) use self::timeline::session_key;
pub(crate) use self::timeline::{Subject, Timeline};
use crate::diagnostic::Error;
use crate::history::Moment;
use crate::policy::{OnFailure, Policy, State};
use crate::random::fresh_seed;
use crate::store::{self, Place, Retention, Store, Stored, parse};
use crate::time::{SECONDS_A_DAY, now};

/// What a journal in memory keeps, unless the policy says otherwise.
const MEMORY_MB: f64 = 256.0;
/// Pruning drops the windows of history, so it waits for this many entries, or seconds.
const PRUNING_GAP: (u64, f64) = (100, 60.0);

/// A policy with a memory: it gives rules their `history`, takes outcomes, raises alerts and rolls back.
///
/// Any number of journals, in any processes, may share one store.
pub struct Journal {
    lineup: Arc<Lineup>,
    timeline: Timeline,
    /// The random start of the ids that this journal gives. A store that loses its last commits hands
    /// out their sequence numbers again, so those alone can't name a decision.
    id_prefix: u32,
    has_stored_recipes: bool,
    /// The bound, where the policy gives none.
    keep_mb: Option<f64>,
    /// The last number that was given to a decision or an outcome.
    sequence: u64,
    status: Status,
    newest_time: Option<f64>,
    /// The sequence number and the time at which it last pruned.
    pruned: Option<(u64, f64)>,
    state: State,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Status {
    pub rolled_back: bool,
    epoch: u64,
}

impl Status {
    fn name(policy: &str) -> String {
        format!("status {policy}")
    }

    fn moment(self) -> Moment {
        Moment { epoch: self.epoch, decisions: u64::MAX, outcomes: u64::MAX }
    }

    pub fn read(store: &mut dyn Store, policy: &str) -> Stored<Self> {
        store.get(&Self::name(policy))?.map_or(Ok(Self::default()), |text| parse(&text))
    }
}

impl Journal {
    /// Keeps decisions in a store, which is made on first use: a SQLite file's path, or a `postgres://` URL.
    pub fn open(policy: &Policy, store: impl AsRef<Path>) -> Result<Self, Error> {
        Self::at(Lineup::new(policy)?.into(), Place::Any(store.as_ref()))
    }

    /// Keeps decisions only while it lives, and by default only the newest 256 MB of them.
    pub fn in_memory(policy: &Policy) -> Result<Self, Error> {
        Ok(Self { keep_mb: Some(MEMORY_MB), ..Self::at(Lineup::new(policy)?.into(), Place::Memory)? })
    }

    pub(crate) fn at(lineup: Arc<Lineup>, place: Place<'_>) -> Result<Self, Error> {
        let timeline = Timeline::new(store::open(place)?, lineup.deciders.clone(), lineup.name());
        Ok(Self {
            id_prefix: fresh_seed() as u32,
            lineup,
            timeline,
            has_stored_recipes: false,
            keep_mb: None,
            sequence: 0,
            status: Status::default(),
            newest_time: None,
            pruned: None,
            state: State::blank(0.0),
        })
    }

    /// Goes on under another version of the policy, which has the same name.
    pub(crate) fn follow(&mut self, lineup: &Arc<Lineup>) {
        if !Arc::ptr_eq(&self.lineup, lineup) {
            (self.lineup, self.has_stored_recipes) = (Arc::clone(lineup), false);
            self.timeline.seat(lineup.deciders.clone());
        }
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.lineup.deciders.primary
    }

    /// As of the last transaction.
    pub(crate) fn is_rolled_back(&self) -> bool {
        self.status.rolled_back && self.lineup.deciders.baseline.is_some()
    }

    pub(crate) fn decider(&self) -> &Policy {
        self.lineup.deciders.get(if self.is_rolled_back() { Seat::Baseline } else { Seat::Primary })
    }

    /// Does all of `work` or none of it, with no other writer in between.
    pub(crate) fn transaction<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = self.begin().map_err(Error::from).and_then(|()| {
            let (sequence, done) = (self.sequence, work(self)?);
            self.commit(self.sequence != sequence)?;
            Ok(done)
        });
        if result.is_err() {
            self.timeline.store.abandon();
            self.timeline.forget();
        }
        result
    }

    fn begin(&mut self) -> Stored {
        let store = &mut *self.timeline.store;
        store.begin()?;
        let sequence = store.get("sequence")?.map_or(Ok(0), |text| parse(&text))?;
        self.status = Status::read(store, self.lineup.name())?;
        if sequence < self.sequence {
            (self.id_prefix, self.has_stored_recipes) = (fresh_seed() as u32, false);
        }
        if std::mem::replace(&mut self.sequence, sequence) != sequence {
            self.timeline.forget();
        }
        Ok(())
    }

    fn commit(&mut self, has_written: bool) -> Stored {
        if let Some(time) = self.newest_time.take() {
            self.prune(time)?;
        }
        let store = &mut self.timeline.store;
        if has_written {
            store.put("sequence", Some(&self.sequence.to_string()))?;
        }
        if has_written && !self.has_stored_recipes {
            for version in
                [&self.lineup.version].into_iter().chain(self.lineup.trial.iter().map(|it| &it.version))
            {
                store.put(&format!("policy {}", version.hash), Some(&version.recipe))?;
            }
        }
        store.commit().inspect(|()| self.has_stored_recipes |= has_written)
    }

    fn prune(&mut self, newest_time: f64) -> Stored {
        let is_recent = |(sequence, time): (u64, f64)| {
            self.sequence < sequence + PRUNING_GAP.0 && (newest_time - time).abs() < PRUNING_GAP.1
        };
        if self.pruned.is_some_and(is_recent) {
            return Ok(());
        }
        self.pruned = Some((self.sequence, newest_time));
        let settings = &self.policy().remembering().journal;
        let retention = Retention {
            // A wrong time far ahead must not empty the journal.
            oldest_time: settings.keep_days.map(|days| newest_time.min(now()) - days * SECONDS_A_DAY),
            most_bytes: settings.keep_mb.or(self.keep_mb).map(|megabytes| (megabytes * 1e6) as u64),
        };
        if self.timeline.store.prune(self.lineup.name(), &retention)? {
            self.timeline.forget();
        }
        Ok(())
    }
}

pub(crate) fn is_store_failure(error: &Error) -> bool {
    error.diagnostics().iter().any(|found| found.code() == "store")
}

/// Whether the policy lets a decision go on without its store. If so, this is the warning.
pub(crate) fn only_warns(policy: &Policy, failure: &Error) -> bool {
    let goes_on = is_store_failure(failure) && policy.remembering().journal.on_failure == OnFailure::Warn;
    if goes_on {
        tracing::warn!(policy = policy.name(), cause = failure.one_line(), "deciding without the store");
    }
    goes_on
}
