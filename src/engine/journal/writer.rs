//! The journal's transactions, and its retention.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::Value as Json;

use super::contention::Contention;
use super::plan::Plan;
use crate::data::time::SECONDS_A_DAY;
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::counters::{CounterCache, Counters};
use crate::engine::deployment::{Deployment, Policies};
use crate::engine::history::HistoryCache;
use crate::engine::learners::LearnerCache;
use crate::engine::status::{Status, last_sequence, set_last_sequence};
use crate::engine::store::{Database, Range, Retention, Stored, parse};
use crate::policy::Policy;

/// How much a store in memory keeps, unless the policy gives `journal.keep_mb`. An edge worker has 128 MB in all.
const MEMORY_MB: f64 = if cfg!(target_family = "wasm") { 16.0 } else { 256.0 };
/// Pruning empties the cache of history, so it waits for this many entries, or this many seconds.
const PRUNING_GAP: (u64, f64) = (100, 60.0);
/// Pruning needs an exclusive transaction, so it interrupts shared ones less often.
const SHARED_PRUNING_GAP: (u64, f64) = (5000, 60.0);

/// One connection to a store. Any number of writers, in any processes, may share the store.
pub(in crate::engine) struct JournalWriter {
    pub(super) deployment: Arc<Deployment>,
    /// It also owns the connection.
    pub(super) cache: HistoryCache,
    pub(super) counter_cache: CounterCache,
    pub(super) learner_cache: LearnerCache,
    /// Earlier versions of the policy that have been compiled from the store, by hash, the latest last.
    pub(super) earlier_versions: Vec<(String, Policies)>,
    /// The random start of the ids that this writer gives. A store that loses its last commits hands
    /// out their sequence numbers again, so those alone can't name a decision.
    pub(super) id_prefix: u32,
    /// The last number that was given to a decision or an outcome.
    pub(super) sequence: u64,
    /// What `sequence` was when the transaction began.
    sequence_at_begin: u64,
    pub(super) status: Status,
    /// The time of the last decision in this transaction.
    pub(super) newest_time: Option<f64>,
    /// Whether the store is known to hold the sources of this deployment.
    has_stored_sources: bool,
    default_keep_mb: Option<f64>,
    /// The sequence number and the time at which it last pruned.
    pruned: Option<(u64, f64)>,
    is_pruning_due: bool,
    /// The last sequence number that the latest transaction reserved, if it is a shared one.
    pub(super) last_reserved: Option<u64>,
    pub(super) contention: Contention,
    /// What the clock showed when the last transaction began.
    pub(super) clock_reading: Option<f64>,
    pub(super) warnings: Vec<Diagnostic>,
    /// Whether this connection has written anything. A store that is full or read-only may still grant the lock.
    has_proved_writable: bool,
}

impl JournalWriter {
    pub fn open(database: &Database, deployment: &Arc<Deployment>) -> Result<Self, Error> {
        Ok(Self {
            deployment: Arc::clone(deployment),
            cache: HistoryCache::new(database.connect()?, deployment.policies.clone(), deployment.name()),
            counter_cache: CounterCache::default(),
            learner_cache: LearnerCache::default(),
            earlier_versions: Vec::new(),
            id_prefix: deployment.policies.primary.random_seed() as u32,
            sequence: 0,
            sequence_at_begin: 0,
            status: Status::default(),
            newest_time: None,
            has_stored_sources: false,
            default_keep_mb: database.is_in_memory().then_some(MEMORY_MB),
            pruned: None,
            is_pruning_due: false,
            last_reserved: None,
            contention: Contention::default(),
            clock_reading: None,
            warnings: Vec::new(),
            has_proved_writable: false,
        })
    }

    pub(super) fn primary(&self) -> &Policy {
        &self.deployment.policies.primary
    }

    pub fn is_rolled_back(&self) -> bool {
        self.status.rolled_back && self.deployment.policies.baseline.is_some()
    }

    /// The caller must then take the next sequence number, which starts the new epoch.
    pub(super) fn set_rolled_back(&mut self, rolled_back: bool) -> Stored {
        self.status = Status { rolled_back, epoch: self.next_sequence() };
        self.status.write(&mut *self.cache.store, self.deployment.name())
    }

    /// Ends a rollback as an alert's `resume()` would. Returns false if there is none.
    #[cfg(feature = "cli")]
    pub fn resume(&mut self) -> Stored<bool> {
        if !self.status.rolled_back {
            return Ok(false);
        }
        self.set_rolled_back(false)?;
        self.sequence = self.next_sequence();
        Ok(true)
    }

    pub fn next_sequence(&self) -> u64 {
        self.sequence + 1
    }

    /// Starts a transaction under this version of the deployment. Without a plan, no other writer overlaps it.
    pub fn begin(&mut self, deployment: &Arc<Deployment>, plan: Option<Plan<'_>>) -> Stored {
        if !Arc::ptr_eq(&self.deployment, deployment) {
            (self.deployment, self.has_stored_sources) = (Arc::clone(deployment), false);
            self.cache.replace_policies(deployment.policies.clone());
            self.counter_cache.clear();
            deployment.name().clone_into(&mut self.cache.name);
        }
        let was_shared = self.last_reserved.take().is_some();
        let plan = plan.filter(|_| self.has_stored_sources && !self.is_pruning_due);
        let stored = match plan.map(|plan| self.begin_shared(plan)).transpose()?.flatten() {
            Some(before_reserved) => before_reserved,
            None => self.cache.store.begin().and_then(|()| last_sequence(&mut *self.cache.store))?,
        };
        self.status = Status::read(&mut *self.cache.store, deployment.name())?;
        if stored < self.sequence {
            (self.id_prefix, self.has_stored_sources) = (self.primary().random_seed() as u32, false);
            self.learner_cache = LearnerCache::default();
        }
        if stored != self.sequence && self.has_stored_sources {
            self.contention.note_other_writer();
        }
        // Another writer may have been here, so the caches are out of date. A shared transaction also has to read
        // each key of a counter from the store, since that is what locks it.
        if stored != self.sequence || was_shared || self.last_reserved.is_some() {
            self.cache.clear();
            self.counter_cache.clear();
            self.learner_cache.expire();
        }
        (self.sequence, self.sequence_at_begin) = (stored, stored);
        self.check_clock()?;
        if self.has_stored_sources { Ok(()) } else { self.read_trial() }
    }

    /// Writes something, unless this connection has already.
    pub fn probe(&mut self) -> Stored {
        if std::mem::replace(&mut self.has_proved_writable, true) {
            return Ok(());
        }
        let now = self.primary().world().now();
        self.cache.store.put("probed", Some(&now.to_string()))
    }

    pub fn has_proved_writable(&self) -> bool {
        self.has_proved_writable
    }

    pub fn take_warnings(&mut self) -> Vec<Diagnostic> {
        self.warnings.drain(..).chain(self.learner_cache.take_warnings()).collect()
    }

    pub fn commit(&mut self) -> Stored {
        if let Some(time) = self.newest_time.take() {
            self.prune(time)?;
        }
        let (store, has_written) = (&mut *self.cache.store, self.sequence != self.sequence_at_begin);
        if has_written && self.last_reserved.is_none() {
            set_last_sequence(store, self.sequence)?;
        }
        if has_written && !self.has_stored_sources {
            let trial = self.deployment.trial.as_ref();
            for version in [&self.deployment.version].into_iter().chain(trial.map(|it| &it.version)) {
                store.put(&format!("policy {}", version.hash), Some(&version.bundle))?;
            }
            if let Some(trial) = trial {
                let sample = if trial.is_unsalted.load(Ordering::Relaxed) { "unsalted" } else { "salted" };
                store.put(&format!("trial {}", trial.version.hash), Some(sample))?;
            }
        }
        store.commit()?;
        if let Some(last_reserved) = self.last_reserved {
            self.sequence = last_reserved;
            self.contention.note_shared_commit();
        }
        self.has_stored_sources |= has_written;
        self.has_proved_writable |= has_written;
        Ok(())
    }

    /// Whether the transaction has failed only because it was a shared one.
    pub fn has_conflict(&self) -> bool {
        self.cache.store.has_conflict()
    }

    pub fn abandon(&mut self) {
        if self.has_conflict() {
            self.contention.note_conflict();
        }
        self.newest_time = None;
        self.cache.store.abandon();
        self.cache.clear();
        self.counter_cache.clear();
        self.learner_cache = LearnerCache::default();
    }

    /// `looks_ahead` says that the time they will be read at is the clock's.
    pub(in crate::engine) fn counters(&mut self, looks_ahead: bool) -> Counters<'_> {
        let (store, cache) = (&mut *self.cache.store, &mut self.counter_cache);
        Counters { store, cache, policy: self.deployment.name(), looks_ahead }
    }

    /// What has been added to each counter since this was last called.
    pub fn take_added(&mut self) -> BTreeMap<String, f64> {
        std::mem::take(&mut self.counter_cache.added)
    }

    /// Finds out whether the trial was begun by release 0.1, which stored no `trial` fact.
    fn read_trial(&mut self) -> Stored {
        let Some(trial) = &self.deployment.trial else { return Ok(()) };
        let is_unsalted = match self.cache.store.get(&format!("trial {}", trial.version.hash))? {
            Some(sample) => sample == "unsalted",
            None => {
                let last = self.cache.store.latest(&Range::all(self.deployment.name()), 1)?.pop();
                let last: Json = last.map_or(Ok(Json::Null), |row| parse(&row.line))?;
                last["trial"] == trial.version.hash && last["arm"].is_string()
            }
        };
        trial.is_unsalted.store(is_unsalted, Ordering::Relaxed);
        Ok(())
    }

    fn prune(&mut self, newest_time: f64) -> Stored {
        let is_shared = self.last_reserved.is_some();
        let gap = if is_shared { SHARED_PRUNING_GAP } else { PRUNING_GAP };
        let is_recent = |(sequence, time): (u64, f64)| {
            self.sequence < sequence + gap.0 && (newest_time - time).abs() < gap.1
        };
        let is_due = !self.pruned.is_some_and(is_recent);
        self.is_pruning_due = is_due && is_shared;
        if !is_due || is_shared {
            return Ok(());
        }
        self.pruned = Some((self.sequence, newest_time));
        let settings = &self.primary().journal_config().journal;
        // A request with a wrong time far in the future must not empty the journal.
        let present = newest_time.min(self.primary().world().now());
        let retention = Retention {
            oldest_time: settings.keep_days.map(|days| present - days * SECONDS_A_DAY),
            most_bytes: settings.keep_mb.or(self.default_keep_mb).map(|megabytes| (megabytes * 1e6) as u64),
        };
        if self.cache.store.prune(self.deployment.name(), &retention)? {
            self.cache.clear();
        }
        let deployment = Arc::clone(&self.deployment);
        self.counters(false).expire(&deployment.counters(), present)
    }
}
