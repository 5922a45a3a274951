//! `outweigh serve`: policies over HTTP, and the workbench.

mod browsing;
mod deciding;
mod guard;
mod health;
mod listener;
mod metrics;
mod openapi;
mod pages;
mod paging;
mod reload;
mod reply;
mod requests;
mod service;
mod state;
mod telemetry;
mod trying;
mod writer;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use self::guard::Guard;
use self::metrics::Metrics;
use self::reload::Watch;
use self::reply::ApiError;
pub(crate) use self::service::{Load, Loaded};
use self::service::{Operation, Service};
use self::state::Server;
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::Database;
use crate::engine::system::WatchedFiles;
use crate::policy::Phase;

pub(crate) struct Settings {
    pub address: SocketAddr,
    pub token: Option<String>,
    pub store: Option<PathBuf>,
    pub policies: Vec<Load>,
}

/// Serves until the process is told to stop, and then finishes the requests that it has begun.
pub(crate) fn serve(settings: Settings) -> Result<(), Error> {
    let (_telemetry, metrics) = (telemetry::start()?, Arc::new(Metrics::new()));
    let guard = Guard::new(settings.address, settings.token.as_deref(), Arc::clone(&metrics))?;
    let database = Database::optional(settings.store.as_deref()).with_backoff();
    let (mut services, mut watches) = (Vec::<Arc<Service>>::new(), Vec::new());
    for load in settings.policies {
        let files = WatchedFiles::default();
        let service = Arc::new(Service::new(load(&files.host())?, database.clone(), Arc::clone(&metrics)));
        if services.iter().any(|earlier| earlier.name == service.name) {
            let message = format!("two policies are named `{}`", service.name);
            return Err(Diagnostic::error("duplicate", message).into());
        }
        if service.engine.database().is_err()
            && service.engine.deployment().policies.read_history(Phase::Decision)
        {
            tracing::warn!(policy = service.name, "it reads `history`, which stays empty without `--store`");
        }
        watches.push(Watch { service: Arc::clone(&service), load, files });
        services.push(service);
    }
    if services.iter().any(|service| service.engine.needs_store()) {
        database.check()?;
    }
    for service in &services {
        // If the database is down, the engine logs that, and the server starts without being ready.
        let _ = service.perform([(&tracing::Span::none(), &Operation::Probe)].into_iter());
        if service.engine.is_rolled_back() {
            let message = "it is rolled back, so its baseline decides; `outweigh resume` ends that";
            tracing::warn!(policy = service.name, "{message}");
        }
    }
    let _polling = reload::start(watches).map_err(start_failure)?;
    let server = Server::new(services, database, metrics, guard.has_token()).map_err(start_failure)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().max_blocking_threads(8).build();
    Ok(runtime.map_err(start_failure)?.block_on(listener::run(settings.address, router(server, guard)))?)
}

fn start_failure(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("server", format!("can't start the server: {error}"))
}

fn router(server: Server, guard: Guard) -> Router {
    Router::new()
        .route("/", get(pages::index))
        .route("/workbench/{file}", get(pages::asset))
        .route("/workbench/api/yaml", post(trying::yaml))
        .route("/workbench/api/policies/{name}/explain", post(trying::explain))
        .route("/workbench/api/policies/{name}/rollback", get(trying::rollback))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(health::metrics))
        .route("/openapi.json", get(openapi::describe))
        .route("/v1/policies", get(browsing::policies))
        .route("/v1/policies/{name}", get(browsing::policy))
        .route("/v1/policies/{name}/decide", post(deciding::decide))
        .route("/v1/policies/{name}/batch", post(deciding::batch))
        .route("/v1/policies/{name}/explain", post(deciding::explain))
        .route("/v1/policies/{name}/outcomes", post(deciding::record))
        .route("/v1/policies/{name}/observations", post(deciding::observe))
        .route("/v1/policies/{name}/decisions", get(paging::decisions))
        .route("/v1/policies/{name}/decisions/{id}", get(browsing::decision))
        .route("/v1/policies/{name}/counters", get(browsing::counters).post(deciding::set_counter))
        .route("/v1/policies/{name}/corrections", get(browsing::corrections))
        .route("/v1/policies/{name}/report", get(browsing::report))
        .fallback(async || {
            ApiError::new("unknown-route", "there is no such route; `/openapi.json` lists them")
        })
        .method_not_allowed_fallback(async || ApiError::new("method", "this route doesn't take that method"))
        .layer(axum::middleware::from_fn_with_state(Arc::new(guard), guard::admit))
        .with_state(Arc::new(server))
}
