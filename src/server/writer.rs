//! The one thread that writes to the store. Requests that wait together share a transaction, and each is
//! answered only once that has committed.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use serde_json::value::RawValue;
use tokio::sync::oneshot;
use tracing::Span;

use super::reply::ApiError;
use super::service::{Answer, Operation, Service};
use crate::data::document::json::to_text;
use crate::diagnostic::Error;
use crate::engine::graph::{KnowledgeGraph, Scope};
use crate::engine::{Database, Deployment, is_store_failure};

/// How many operations share one transaction, unless a single request has more.
const MOST_AT_ONCE: usize = 256;
/// How many graphs stay open. Each has a connection, and is held whole in memory.
const MOST_GRAPHS: usize = 8;

pub(super) enum Work {
    Journal(Vec<Operation>),
    Observation(Scope, Box<RawValue>),
}

struct Job {
    service: Arc<Service>,
    work: Work,
    span: Span,
    reply: oneshot::Sender<Result<Vec<Answer>, Error>>,
}

/// The queue needs no bound, because the server limits the requests in flight.
pub(super) struct Writer {
    queue: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(database: Database) -> io::Result<Self> {
        let (queue, jobs) = mpsc::channel();
        let worker = Worker { database, graphs: Vec::new() };
        let thread =
            std::thread::Builder::new().name("writer".to_owned()).spawn(move || worker.run(&jobs))?;
        Ok(Self { queue: Some(queue), thread: Some(thread) })
    }

    /// Returns one answer for each operation, or for the observation.
    pub async fn submit(&self, service: &Arc<Service>, work: Work) -> Result<Vec<Answer>, ApiError> {
        let (reply, answers) = oneshot::channel();
        let job = Job { service: Arc::clone(service), work, span: Span::current(), reply };
        self.queue.as_ref().and_then(|queue| queue.send(job).ok()).ok_or_else(ApiError::busy)?;
        Ok(answers.await.map_err(|_| ApiError::busy())??)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Closing the queue lets the thread finish the jobs in it and end.
        self.queue = None;
        self.thread.take().map(JoinHandle::join);
    }
}

impl Job {
    fn operations(&self) -> &[Operation] {
        if let Work::Journal(operations) = &self.work { operations } else { &[] }
    }
}

struct Worker {
    database: Database,
    /// The most recently used comes last.
    graphs: Vec<(Arc<Deployment>, Scope, KnowledgeGraph)>,
}

impl Worker {
    fn run(mut self, queue: &mpsc::Receiver<Job>) {
        while let Ok(first) = queue.recv() {
            let (mut count, mut jobs) = (first.operations().len(), vec![first]);
            while count < MOST_AT_ONCE
                && let Ok(job) = queue.try_recv()
            {
                count += job.operations().len().max(1);
                jobs.push(job);
            }
            jobs.retain(|job| !job.reply.is_closed());
            while let Some(service) = jobs.first().map(|job| Arc::clone(&job.service)) {
                let is_own = |job: &mut Job| Arc::ptr_eq(&job.service, &service);
                let (journalled, observed) =
                    jobs.extract_if(.., is_own).partition(|job| matches!(job.work, Work::Journal(_)));
                write(&service, journalled);
                observed.into_iter().for_each(|job| self.observe(job));
            }
        }
    }

    fn observe(&mut self, Job { service, work, span, reply }: Job) {
        let Work::Observation(scope, observation) = work else { return };
        let deployment = Arc::clone(&service.engine.deployment());
        let open = self.graphs.iter().position(|(of, at, _)| of.name() == service.name && *at == scope);
        let open = open.map(|at| self.graphs.remove(at)).filter(|(of, ..)| Arc::ptr_eq(of, &deployment));
        let update = self.database.outage().attempt(|| {
            let connect = || KnowledgeGraph::over(&deployment.policies.primary, &self.database, &scope);
            let mut graph = open.map_or_else(connect, |(.., graph)| Ok(graph))?;
            let update = span.in_scope(|| graph.apply_json(observation.get()));
            // After a failure the next attempt connects again, since a file that was opened read-only stays so.
            if !update.as_ref().is_err_and(is_store_failure) {
                self.graphs.drain(..self.graphs.len().saturating_sub(MOST_GRAPHS - 1));
                self.graphs.push((deployment, scope, graph));
            }
            update
        });
        let answer = update.map(|update| {
            update.alerts.iter().for_each(|alert| alert.announce(&service.name));
            service.metrics.count_alerts(&service.name, &update.alerts);
            to_text(&update)
        });
        // The caller may have hung up.
        let _ = reply.send(Ok(vec![answer]));
    }
}

fn write(service: &Service, jobs: Vec<Job>) {
    let operations = jobs.iter().flat_map(|job| job.operations().iter().map(|it| (&job.span, it)));
    let mut answers = service.perform(operations).map(Vec::into_iter);
    for job in jobs {
        let own = answers.as_mut().map(|all| all.take(job.operations().len()).collect());
        // The caller may have hung up.
        let _ = job.reply.send(own.map_err(|failure| failure.clone()));
    }
}
