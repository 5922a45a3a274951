//! One served policy: its engine, where it is loaded from, and why a newer version isn't live.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::{ArcSwap, ArcSwapOption};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::metrics::Metrics;
use crate::analysis::testing::Suite;
use crate::data::document::Node;
use crate::data::document::json::to_text;
use crate::diagnostic::Error;
use crate::engine::{
    Batch, Correction, Database, Deployment, Engine, OutcomeRecord, Planned, Request, RequestContext, Role,
    Shadow, Workspace,
};
use crate::policy::Host;

thread_local! {
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

/// Loads a policy's files through the host that it is given. Only the command line supplies one.
pub(crate) type Load = Box<dyn Fn(&Host) -> Result<Loaded, Error> + Send + Sync>;

pub(crate) struct Loaded {
    pub deployment: Deployment,
    pub suite: Suite,
}

pub(super) struct Service {
    pub name: String,
    pub engine: Engine,
    pub suite: ArcSwap<Suite>,
    /// Why the files, as they are now, don't load.
    pub problem: ArcSwapOption<String>,
    /// What the last report was made from, and that report.
    pub report: ArcSwapOption<(Json, String)>,
    pub metrics: Arc<Metrics>,
    has_reached_store: AtomicBool,
}

/// Something that a request asks of a policy's engine.
pub(super) enum Operation {
    Decide(Box<RawValue>, RequestContext),
    Record(Node),
    Correct(Correction),
    /// Finds out whether the server is ready.
    Probe,
}

impl Operation {
    /// `None` if it needs an exclusive transaction.
    fn planned(&self) -> Option<Planned<'_>> {
        match self {
            Self::Decide(state, context) => Some(Planned::Decision(Request::new(state.get(), context))),
            Self::Record(report) => Some(Planned::Outcome(report)),
            Self::Correct(_) | Self::Probe => None,
        }
    }
}

/// An operation that has succeeded, but whose transaction may not have committed yet.
enum Performed {
    Decision { json: String, role: Option<Role>, choice: Option<String>, shadow: Option<Shadow> },
    Outcome(OutcomeRecord),
    Correction(Correction),
    Probe,
}

/// The JSON that answers an operation, or why it failed.
pub(super) type Answer = Result<String, Error>;

impl Service {
    pub fn new(Loaded { deployment, suite }: Loaded, database: Database, metrics: Arc<Metrics>) -> Self {
        let (name, (problem, report, has_reached_store)) = (deployment.name().to_owned(), Default::default());
        metrics.set_stale(&name, false);
        metrics.initialize(&deployment);
        let (engine, suite) = (Engine::new(deployment, database), ArcSwap::from_pointee(suite));
        Self { name, engine, suite, problem, report, metrics, has_reached_store }
    }

    /// Whether a request must wait its turn at the store.
    pub fn uses_journal(&self, context: &RequestContext) -> bool {
        self.engine.uses_journal(&self.engine.deployment(), context)
    }

    /// Performs operations in one transaction, each within the span of its request.
    pub fn perform<'a>(
        &self,
        operations: impl Iterator<Item = (&'a tracing::Span, &'a Operation)> + Clone,
    ) -> Result<Vec<Answer>, Error> {
        let deployment = self.engine.deployment();
        let plan = || operations.clone().map(|(_, operation)| operation.planned()).collect();
        let completed = self.engine.planned_batch(&deployment, &plan, |batch| -> Vec<_> {
            operations.clone().map(|(span, it)| span.in_scope(|| self.perform_one(batch, it))).collect()
        });
        let publish = |performed: Result<Performed, Error>| Ok(self.publish(&deployment, performed?));
        Ok(completed?.value.into_iter().map(publish).collect())
    }

    fn perform_one(&self, batch: &mut Batch<'_>, operation: &Operation) -> Result<Performed, Error> {
        match operation {
            Operation::Decide(state, context) => WORKSPACE.with_borrow_mut(|work| {
                let response = batch.decide(&Request::new(state.get(), context), work)?;
                let (json, choice) = (response.to_json(), response.decision.choice().map(str::to_owned));
                Ok(Performed::Decision { json, choice, role: response.role, shadow: response.shadow })
            }),
            Operation::Record(report) => batch.record(report).map(Performed::Outcome),
            Operation::Correct(correction) => batch.correct(correction).map(Performed::Correction),
            // A policy that may decide without its store stays ready through an outage. It must have
            // reached the store once, though, or it wouldn't know whether it has been rolled back.
            Operation::Probe => match batch.probe() {
                Err(failure) if !self.has_reached_store.load(Ordering::Relaxed) => Err(failure),
                _ => {
                    self.has_reached_store.store(true, Ordering::Relaxed);
                    Ok(Performed::Probe)
                }
            },
        }
    }

    /// Counts an operation that has been committed, and returns its answer.
    fn publish(&self, deployment: &Deployment, performed: Performed) -> String {
        match performed {
            Performed::Decision { json, role, choice, shadow } => {
                if let Some(role) = role {
                    self.metrics.count_decision(deployment, role, choice.as_deref(), shadow.as_ref());
                }
                json
            }
            Performed::Outcome(record) => {
                self.metrics.count_outcome(&self.name, &record);
                to_text(&record)
            }
            Performed::Correction(correction) => to_text(&correction),
            Performed::Probe => String::new(),
        }
    }
}
