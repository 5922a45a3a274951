//! The routes for probes and for Prometheus.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::reply::{self, ApiError, Reply};
use super::service::Operation;
use super::state::Server;
use super::writer::Work;

pub(super) async fn alive() -> Response {
    reply::json(&json!({"status": "ok"}))
}

pub(super) async fn ready(State(server): State<Arc<Server>>) -> Reply {
    for service in server.services.iter().filter(|_| server.database.is_named()) {
        let answers = server.writer.submit(service, Work::Journal(vec![Operation::Probe])).await;
        // This route needs no token, so the cause is given only in the log.
        if !answers.is_ok_and(|answers| answers.iter().all(Result::is_ok)) {
            return Err(ApiError::new("store", "the store can't be written"));
        }
    }
    Ok(reply::json(&json!({"status": "ready"})))
}

pub(super) async fn metrics(State(server): State<Arc<Server>>) -> impl IntoResponse {
    for service in &server.services {
        server.metrics.set_rolled_back(&service.name, service.engine.is_rolled_back());
        for (counter, added) in service.engine.added_to_counters() {
            server.metrics.set_counted(&service.name, &counter, added);
        }
    }
    server.metrics.set_store_failures(server.database.outage().failures());
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, media_type)], server.metrics.encode())
}
