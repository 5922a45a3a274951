//! What all of the server's routes share.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::metrics::Metrics;
use super::reply::ApiError;
use super::service::Service;
use super::writer::Writer;
use crate::diagnostic::{Diagnostic, Error, abridge, suggest};
use crate::engine::Database;
use crate::engine::store::Store;

/// How many explanations, batches and reports may be running or waiting at once.
const MOST_BLOCKING_TASKS: usize = 64;

pub(super) struct Server {
    pub services: Vec<Arc<Service>>,
    pub database: Database,
    pub writer: Writer,
    pub metrics: Arc<Metrics>,
    /// Whether callers need a bearer token.
    pub has_token: bool,
    blocking_tasks: Arc<Semaphore>,
}

impl Server {
    pub fn new(
        services: Vec<Arc<Service>>,
        database: Database,
        metrics: Arc<Metrics>,
        has_token: bool,
    ) -> std::io::Result<Self> {
        let (writer, blocking_tasks) =
            (Writer::start(database.clone())?, Semaphore::new(MOST_BLOCKING_TASKS));
        Ok(Self { services, database, writer, metrics, has_token, blocking_tasks: Arc::new(blocking_tasks) })
    }

    pub fn service(&self, name: &str) -> Result<&Arc<Service>, ApiError> {
        self.services.iter().find(|service| service.name == name).ok_or_else(|| {
            Diagnostic::error("unknown-policy", format!("no policy `{}` is served", abridge(name)))
                .with_optional_hint(suggest(name, self.services.iter().map(|service| service.name.as_str())))
                .into()
        })
    }

    /// Runs `work` on a connection of its own, so that it doesn't block the writer.
    pub async fn read<T: Send + 'static>(
        &self,
        service: Arc<Service>,
        work: impl FnOnce(&Service, Box<dyn Store>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.run_blocking(move || work(&service, service.engine.database()?.connect_existing()?)).await
    }

    /// Runs work that is too slow for the threads that answer requests.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, ApiError> {
        let permit = Arc::clone(&self.blocking_tasks).try_acquire_owned().map_err(|_| ApiError::busy())?;
        let span = tracing::Span::current();
        let done = tokio::task::spawn_blocking(move || (span.in_scope(work), permit).0).await;
        Ok(done.map_err(|_| ApiError::busy())??)
    }
}
