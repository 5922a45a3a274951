//! The `Engine`, which every adapter hands its requests to.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::{ArcSwap, Guard};

use super::counters::CounterValue;
use super::decide::{Backend, decide};
use super::deployment::{Deployment, Role, needs_journal};
use super::idempotency::RecentKeys;
use super::journal::{
    Correction, CounterQuery, JournalWriter, OutcomeRecord, Plan, list_corrections, list_counters,
};
use super::replay;
use super::request::{Request, RequestContext, Workspace};
use super::response::Response;
use super::store::{Database, Started, is_store_failure};
use crate::data::document::Node;
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::{Event, OnFailure, Policy, State};

/// The code of the error that ends a shared transaction which has a conflict. It never leaves the engine.
const SHARING_CONFLICT: &str = "sharing-conflict";

/// Serves one deployment from one database. Threads may share it: requests that use the journal take
/// turns, and all others run in parallel.
pub(crate) struct Engine {
    deployment: ArcSwap<Deployment>,
    database: Database,
    /// `None` until the store has been opened.
    journal: Mutex<Option<JournalWriter>>,
    /// As of the last transaction, for the decisions that are made without one.
    rolled_back: AtomicBool,
    recent_keys: Mutex<RecentKeys>,
    has_warned_of_session: AtomicBool,
    /// What this engine has added to each counter, over all its keys.
    added: Mutex<BTreeMap<String, f64>>,
    logs_alerts: bool,
}

/// The result of a batch, and what the adapter should warn its user of.
pub(crate) struct Completed<T> {
    pub value: T,
    pub warnings: Vec<Diagnostic>,
}

/// Requests that share one version of the deployment and one transaction.
pub(crate) struct Batch<'a> {
    engine: &'a Engine,
    deployment: &'a Arc<Deployment>,
    transaction: Transaction<'a>,
    /// They are announced only once the transaction has committed.
    alerts: Vec<Event>,
    warnings: Vec<Diagnostic>,
}

enum Transaction<'a> {
    /// No request has needed the journal yet.
    NotStarted,
    /// The same, for a batch that may get a shared transaction.
    Planned(Plan<'a>),
    Open(MutexGuard<'a, Option<JournalWriter>>, Started),
    /// The store has failed, so every later request that needs it fails too.
    Failed(Error),
    /// The store has failed, and decisions go on without it.
    Bypassed(Error),
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a policy's sessions get a journal in memory when no store was named.
fn keeps_sessions(policy: &Policy) -> bool {
    policy.format() >= 2
}

/// Saves loading the baseline where no decision can be journalled, since none can then be rolled back.
fn deployment_for(policy: &Policy, database: &Database, has_sessions: bool) -> Result<Deployment, Error> {
    let may_journal = database.is_named() || has_sessions && keeps_sessions(policy) || needs_journal(policy);
    if may_journal { Deployment::new(policy) } else { Deployment::unversioned(policy) }
}

impl Engine {
    /// The store is opened when it is first needed, and again after opening it has failed.
    pub fn new(deployment: Deployment, database: Database) -> Self {
        let (journal, rolled_back, recent_keys, has_warned_of_session, added) = Default::default();
        let deployment = ArcSwap::from_pointee(deployment);
        Self {
            deployment,
            database,
            journal,
            rolled_back,
            recent_keys,
            has_warned_of_session,
            added,
            logs_alerts: true,
        }
    }

    /// For a test's own journal. Its alerts aren't logged, since a server that runs tests would show them as real ones.
    pub fn for_test(policy: &Policy) -> Result<Self, Error> {
        Ok(Self { logs_alerts: false, ..Self::new(Deployment::new(policy)?, Database::in_memory()) })
    }

    /// For a command that works on what is stored already, where a mistyped name must not make a new store.
    pub fn on_existing_store(policy: &Policy, store: &Path) -> Result<Self, Error> {
        super::store::open_existing(store)?;
        Ok(Self::new(Deployment::new(policy)?, Database::new(store)))
    }

    /// For an adapter that serves no candidate, and shows the policy's hash only in journalled decisions.
    pub fn for_policy(policy: &Policy, database: Database, has_sessions: bool) -> Result<Self, Error> {
        Ok(Self::new(deployment_for(policy, &database, has_sessions)?, database))
    }

    /// Serves a new version of the policy that [`Self::for_policy`] was given.
    pub fn reload_policy(&self, policy: &Policy) -> Result<(), Error> {
        self.reload(deployment_for(policy, &self.database, true)?)
    }

    /// Opens the store now. If that fails and the policy says only to warn, later requests try again.
    pub fn connect(&self) -> Result<(), Error> {
        let opened = self.open_journal(&mut locked(&self.journal), &self.deployment()).map(drop);
        opened.or_else(|failure| if self.needs_store() { Err(failure) } else { Ok(()) })
    }

    /// Whether a decision fails when the store does.
    pub fn needs_store(&self) -> bool {
        self.deployment().policies.primary.journal_config().journal.on_failure == OnFailure::Fail
    }

    /// Closes the connection to the store until it is next needed, as must be done before a fork.
    pub fn disconnect(&self) {
        *locked(&self.journal) = None;
    }

    pub fn deployment(&self) -> Guard<Arc<Deployment>> {
        self.deployment.load()
    }

    /// The database, unless this engine keeps no journal in it.
    pub fn database(&self) -> Result<&Database, Diagnostic> {
        let deployment = self.deployment();
        if self.database.is_named()
            || deployment.needs_journal
            || keeps_sessions(&deployment.policies.primary)
        {
            return Ok(&self.database);
        }
        Err(Diagnostic::error("no-store", "outcomes and past decisions need a store")
            .with_hint("start it with `--store`, which may be `:memory:`"))
    }

    pub fn is_rolled_back(&self) -> bool {
        self.rolled_back.load(Ordering::Relaxed)
    }

    /// Whether a request in this context has history and is journalled.
    #[inline]
    pub fn uses_journal(&self, deployment: &Deployment, context: &RequestContext) -> bool {
        self.database.is_named()
            || deployment.needs_journal
            || context.session.is_some() && keeps_sessions(&deployment.policies.primary)
    }

    /// Serves a new version from the next batch on, unless one of its files looks half written.
    pub fn reload(&self, next: Deployment) -> Result<(), Error> {
        let current = self.deployment();
        for role in Role::ALL {
            next.policies.get(role).check_not_truncated(current.policies.get(role))?;
        }
        self.deployment.store(Arc::new(next));
        Ok(())
    }

    /// Runs `work`, and commits all that it stored. If the store fails and the policy says only to warn,
    /// `work` runs a second time without the store, so it should act only through its result.
    pub fn batch<T>(&self, work: impl FnMut(&mut Batch<'_>) -> T) -> Result<Completed<T>, Error> {
        self.batch_under(&self.deployment(), work)
    }

    /// The same under a version of the deployment that the caller has already read states for.
    #[inline]
    pub fn batch_under<T>(
        &self,
        deployment: &Arc<Deployment>,
        mut work: impl FnMut(&mut Batch<'_>) -> T,
    ) -> Result<Completed<T>, Error> {
        self.run(deployment, Transaction::NotStarted, &mut work)
            .or_else(|failure| self.bypass_store(deployment, failure, work))
    }

    /// The same for a batch whose requests are known beforehand, so that other replicas may write at the same time.
    /// If that ends in a conflict, `work` runs again while they wait.
    pub fn planned_batch<'a, T>(
        &'a self,
        deployment: &'a Arc<Deployment>,
        plan: Plan<'a>,
        mut work: impl FnMut(&mut Batch<'_>) -> T,
    ) -> Result<Completed<T>, Error> {
        self.run(deployment, Transaction::Planned(plan), &mut work).or_else(|failure| match failure.code() {
            SHARING_CONFLICT => self.batch_under(deployment, work),
            _ => self.bypass_store(deployment, failure, work),
        })
    }

    #[cold]
    fn bypass_store<T>(
        &self,
        deployment: &Arc<Deployment>,
        failure: Error,
        work: impl FnOnce(&mut Batch<'_>) -> T,
    ) -> Result<Completed<T>, Error> {
        if self.needs_store() {
            return Err(failure);
        }
        let message = format!("{}; these decisions aren't stored", failure.one_line());
        let mut completed = self.run(deployment, Transaction::Bypassed(failure), work)?;
        completed.warnings.push(Diagnostic::warning("store", message));
        Ok(completed)
    }

    /// Like [`Self::batch`], for work that is of no use without the store.
    pub fn transaction<T>(&self, work: impl FnOnce(&mut Batch<'_>) -> T) -> Result<T, Error> {
        self.transaction_with_warnings(work).map(|completed| completed.value)
    }

    pub fn transaction_with_warnings<T>(
        &self,
        work: impl FnOnce(&mut Batch<'_>) -> T,
    ) -> Result<Completed<T>, Error> {
        self.run(&self.deployment(), Transaction::NotStarted, work)
    }

    /// The state as the primary would be given it by the next request, with its history. Nothing is
    /// stored, and no writer is held up.
    pub fn preview(&self, policy: &Policy, request: &Request<'_>) -> Result<State, Error> {
        let mut state = State::blank(0.0);
        request.prepare(policy, &mut state)?;
        if self.uses_journal(&self.deployment(), request.context) {
            replay::add_present_inputs(&self.database, policy, request, &mut state)?;
        }
        Ok(state)
    }

    /// The present values of counters, the largest of each first.
    pub fn counters(&self, query: &CounterQuery) -> Result<Vec<CounterValue>, Error> {
        list_counters(&mut *self.database.connect_existing()?, &self.deployment(), query)
    }

    pub fn corrections(&self) -> Result<Vec<Correction>, Error> {
        Ok(list_corrections(&mut *self.database.connect_existing()?, &self.deployment())?)
    }

    /// What this engine has added to each counter, over all its keys.
    pub fn added_to_counters(&self) -> BTreeMap<String, f64> {
        locked(&self.added).clone()
    }

    #[inline]
    fn run<'a, T>(
        &'a self,
        deployment: &'a Arc<Deployment>,
        transaction: Transaction<'a>,
        work: impl FnOnce(&mut Batch<'_>) -> T,
    ) -> Result<Completed<T>, Error> {
        let mut batch =
            Batch { engine: self, deployment, transaction, alerts: Vec::new(), warnings: Vec::new() };
        let value = work(&mut batch);
        if let Transaction::Open(_, started) = batch.transaction {
            batch.commit(started);
        }
        if let Transaction::Failed(failure) = batch.transaction {
            return Err(failure);
        }
        batch.alerts.iter().filter(|_| self.logs_alerts).for_each(|alert| alert.announce(deployment.name()));
        Ok(Completed { value, warnings: batch.warnings })
    }

    fn open_journal<'a>(
        &self,
        slot: &'a mut Option<JournalWriter>,
        deployment: &Arc<Deployment>,
    ) -> Result<&'a mut JournalWriter, Error> {
        let journal = slot.take().map_or_else(|| JournalWriter::open(&self.database, deployment), Ok)?;
        Ok(slot.insert(journal))
    }
}

impl<'a> Batch<'a> {
    #[inline]
    pub fn decide<'w>(
        &mut self,
        request: &Request<'_>,
        work: &'w mut Workspace,
    ) -> Result<Response<'w>, Error>
    where
        'a: 'w,
    {
        let (engine, deployment) = (self.engine, self.deployment);
        if !engine.uses_journal(deployment, request.context) {
            if request.session().is_some() {
                self.warn_of_session();
            }
        } else if !matches!(self.transaction, Transaction::Bypassed(_)) {
            return self.with_journal(|journal| decide(deployment, Backend::Journal(journal), request, work));
        }
        // The lock is held while deciding, so that two requests can't both be the first with their key.
        let mut keys = request.context.idempotency_key.as_ref().map(|_| locked(&engine.recent_keys));
        let backend = Backend::Stateless { rolled_back: engine.is_rolled_back(), keys: keys.as_deref_mut() };
        decide(deployment, backend, request, work)
    }

    /// Records an outcome, which is written as an [`OutcomeReport`](super::OutcomeReport).
    pub fn record(&mut self, report: &Node) -> Result<OutcomeRecord, Error> {
        self.engine.database()?;
        let record = self.with_journal(|journal| journal.record(report))?;
        self.alerts.extend_from_slice(&record.alerts);
        Ok(record)
    }

    pub fn correct(&mut self, correction: &Correction) -> Result<Correction, Error> {
        self.with_journal(|journal| journal.correct(correction))
    }

    /// Ends a rollback. Returns false if there is none.
    #[cfg(feature = "cli")]
    pub fn resume(&mut self) -> Result<bool, Error> {
        self.with_journal(|journal| Ok(journal.resume()?))
    }

    /// Changes the learner of the policy that these options lead to.
    #[cfg(feature = "cli")]
    pub fn change_learner(
        &mut self,
        path: &[String],
        settings: crate::policy::learning::FitSettings,
        change: impl FnOnce(&mut super::StoredLearner<'_>) -> Result<(), Diagnostic>,
    ) -> Result<(), Error> {
        self.with_journal(|journal| Ok(journal.change_learner(path, settings, change)?))
    }

    /// The policy and the state of a stored decision. `json` is its state with nothing masked.
    pub fn restore(&mut self, id: &str, json: &str) -> Result<(Policy, State), Error> {
        let (replay, mut state) = (self.with_journal(|journal| journal.replay_by_id(id))?, State::blank(0.0));
        replay.policy.read_json(json, &mut state)?;
        Ok((replay.apply(&mut state), state))
    }

    /// Finds out whether the store can be written.
    pub fn probe(&mut self) -> Result<(), Error> {
        self.with_journal(|journal| Ok(journal.probe()?))
    }

    /// Starts the transaction if need be. A failure of the store ends it.
    fn with_journal<T>(
        &mut self,
        work: impl FnOnce(&mut JournalWriter) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (engine, is_first) = (self.engine, !matches!(self.transaction, Transaction::Open(..)));
        let plan = if let Transaction::Planned(plan) = self.transaction { Some(plan) } else { None };
        let (mut slot, started) = match std::mem::replace(&mut self.transaction, Transaction::NotStarted) {
            Transaction::Open(slot, started) => (slot, started),
            Transaction::NotStarted | Transaction::Planned(_) => {
                match engine.database.outage().current_failure() {
                    Some(failure) => return Err(self.fail(failure)),
                    None => (locked(&engine.journal), engine.database.outage().start()),
                }
            }
            Transaction::Failed(failure) => return Err(self.fail(failure)),
            Transaction::Bypassed(failure) => {
                self.transaction = Transaction::Bypassed(failure.clone());
                return Err(failure);
            }
        };
        let result = engine.open_journal(&mut slot, self.deployment).and_then(|journal| {
            is_first.then(|| journal.begin(self.deployment, plan)).transpose()?;
            work(journal)
        });
        match result {
            _ if slot.as_ref().is_some_and(JournalWriter::has_conflict) => {
                slot.iter_mut().for_each(JournalWriter::abandon);
                Err(self.fail(Diagnostic::error(SHARING_CONFLICT, "the batch has to run alone").into()))
            }
            Err(failure) if is_store_failure(&failure) => {
                // The next attempt connects again, since a file that was opened read-only stays so.
                slot.take().iter_mut().for_each(JournalWriter::abandon);
                engine.database.outage().note(started, Some(&failure));
                Err(self.fail(failure))
            }
            result => {
                self.transaction = Transaction::Open(slot, started);
                result
            }
        }
    }

    fn fail(&mut self, failure: Error) -> Error {
        self.transaction = Transaction::Failed(failure.clone());
        failure
    }

    fn commit(&mut self, started: Started) {
        let engine = self.engine;
        let commit = |journal: &mut JournalWriter| {
            journal.commit()?;
            for (name, amount) in journal.take_added() {
                *locked(&engine.added).entry(name).or_default() += amount;
            }
            engine.rolled_back.store(journal.is_rolled_back(), Ordering::Relaxed);
            if journal.has_proved_writable() {
                engine.database.outage().note(started, None);
            }
            Ok(journal.take_warnings())
        };
        self.with_journal(commit).into_iter().flatten().for_each(|warning| self.warn(warning));
    }

    fn warn(&mut self, warning: Diagnostic) {
        tracing::warn!(policy = self.deployment.name(), "{}", warning.one_line());
        self.warnings.push(warning);
    }

    #[cold]
    fn warn_of_session(&mut self) {
        if !self.engine.has_warned_of_session.swap(true, Ordering::Relaxed) {
            let warning = Diagnostic::warning("no-store", "a session has no history without a store")
                .with_hint(
                    "name a store, such as `:memory:`, or use `format: 2`, which keeps sessions in memory",
                );
            self.warn(warning);
        }
    }
}
