//! The routes that take a state, an outcome, an observation or a counter's value.

use std::sync::Arc;

use axum::extract::State;
use serde::de::IgnoredAny;
use tracing::Span;

use super::reply::{ApiError, Reply, json, json_text};
use super::requests::{self, Batch, Body, Decide, Explain, IdempotencyKey, LARGEST_BATCH, Observe, Served};
use super::service::{Answer, Operation, Service};
use super::state::Server;
use super::writer::Work;
use crate::data::document::Document;
use crate::data::document::json::to_text;
use crate::diagnostic::{Diagnostic, Source};
use crate::engine::OutcomeReport;

/// A request up to this size is decided on the thread that took it. A larger one would hold up that
/// thread's other connections.
const LARGEST_INLINE: usize = 64 << 10;

fn only(answers: Vec<Answer>) -> Reply {
    Ok(json_text(answers.into_iter().next().ok_or_else(ApiError::busy)??))
}

/// Picks the thread that the decisions are made on.
async fn decide_all(
    server: &Server,
    service: Arc<Service>,
    operations: Vec<Operation>,
    is_small: bool,
) -> Result<Vec<Answer>, ApiError> {
    if operations
        .iter()
        .any(|it| matches!(it, Operation::Decide(_, context) if service.uses_journal(context)))
    {
        return server.writer.submit(&service, Work::Journal(operations)).await;
    }
    let perform = move || {
        let span = Span::none();
        service.perform(operations.iter().map(|operation| (&span, operation)))
    };
    if is_small { Ok(perform()?) } else { server.run_blocking(perform).await }
}

pub(super) async fn decide(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    IdempotencyKey(key): IdempotencyKey,
    body: Body,
) -> Reply {
    let operation = body.read::<Decide>()?.operation(key);
    only(decide_all(&server, service, vec![operation], body.0.len() <= LARGEST_INLINE).await?)
}

pub(super) async fn batch(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    IdempotencyKey(key): IdempotencyKey,
    body: Body,
) -> Reply {
    let Batch { requests } = body.read()?;
    if requests.len() > LARGEST_BATCH {
        return Err(ApiError::new("too-large", format!("a batch has at most {LARGEST_BATCH} requests")));
    }
    // A header can't hold a line break, so no single request has one of these keys.
    let operation = |(at, it): (usize, Decide)| it.operation(key.as_ref().map(|key| format!("{key}\n{at}")));
    let answers =
        decide_all(&server, service, requests.into_iter().enumerate().map(operation).collect(), false);
    let item = |answer: Answer| answer.unwrap_or_else(|error| to_text(&ApiError::from(error)));
    let items: Vec<String> = answers.await?.into_iter().map(item).collect();
    Ok(json_text(format!(r#"{{"decisions":[{}]}}"#, items.join(","))))
}

pub(super) async fn explain(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    body: Body,
) -> Reply {
    let mut request: Explain = body.read()?;
    let explained = server.run_blocking(move || {
        let why_not = request.why_not.take();
        let (policy, state) = request.prepare(&service)?;
        Ok(json(&policy.explain_fully(&state, why_not.as_deref())?))
    });
    explained.await
}

pub(super) async fn record(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    body: Body,
) -> Reply {
    body.read::<IgnoredAny>()?;
    let report = Document::parse_json(&Source::new("request", body.0))?.into();
    OutcomeReport::check_form(&report).map_err(|error| requests::malformed(error.message()))?;
    only(server.writer.submit(&service, Work::Journal(vec![Operation::Record(report)])).await?)
}

pub(super) async fn set_counter(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    body: Body,
) -> Reply {
    only(server.writer.submit(&service, Work::Journal(vec![Operation::Correct(body.read()?)])).await?)
}

pub(super) async fn observe(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    body: Body,
) -> Reply {
    let Observe { observation, tenant, project } = body.read()?;
    service.engine.deployment().policies.primary.observation()?;
    if !server.database.is_named() {
        let error = Diagnostic::error("no-store", "this server has no store");
        return Err(error.with_hint("start it with `--store`").into());
    }
    only(
        server
            .writer
            .submit(&service, Work::Observation(requests::scope(tenant, project), observation))
            .await?,
    )
}
