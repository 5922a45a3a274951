//! The routes that only the workbench uses. They store nothing, and may change with it.

use std::sync::Arc;

use axum::extract::State;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::paging::{Cursor, search};
use super::reply::{self, Reply};
use super::requests::{self, Body, Explain, Served};
use super::state::Server;
use crate::data::document::Document;
use crate::diagnostic::Source;
use crate::engine::Status;
use crate::engine::store::{Store, Stored, parse};

/// Inputs to explain a decision for.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Trial {
    /// With the server's present history, counters and learner.
    Live(Explain),
    /// As `outweigh test` decides it.
    Case { case: Box<RawValue>, why_not: Option<String> },
}

pub(super) async fn explain(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    body: Body,
) -> Reply {
    let trial = body.read()?;
    let explained = server.run_blocking(move || {
        let ((policy, state), why_not) = match trial {
            Trial::Live(mut request) => {
                let why_not = request.why_not.take();
                (request.prepare(&service)?, why_not)
            }
            Trial::Case { case, why_not } => {
                let written = Document::parse_json(&Source::new("request", case.get().to_owned()))?;
                (service.suite.load_full().prepare(written.into())?, why_not)
            }
        };
        Ok(reply::json(&policy.explain_in_detail(&state, why_not.as_deref())?))
    });
    explained.await
}

/// Reads YAML as policy files are read, so the page needs no parser of its own.
pub(super) async fn yaml(State(server): State<Arc<Server>>, body: Body) -> Reply {
    #[derive(Deserialize)]
    struct Text {
        text: String,
    }
    let Text { text } = body.read()?;
    if text.trim().is_empty() {
        return Err(requests::malformed("the text is empty"));
    }
    let read = move || Ok(reply::json(&json!({"value": Document::parse(&Source::new("text", text))?.json})));
    server.run_blocking(read).await
}

/// Whether the policy is rolled back, and by which alert.
pub(super) async fn rollback(State(server): State<Arc<Server>>, Served(service, _): Served) -> Reply {
    let status = server.read(service, |service, mut store| {
        let (status, deployment) = (Status::read(&mut *store, &service.name)?, service.engine.deployment());
        let Some(baseline) = deployment.policies.baseline.as_ref().filter(|_| status.rolled_back) else {
            return Ok(reply::json(&json!({"rolled_back": false})));
        };
        let (alert, id) = cause(&mut *store, &service.name, status)?.unzip();
        let file = deployment.policies.primary.journal_config().rollback.as_ref().map(|it| &it.to);
        let baseline = json!({"name": baseline.name(), "file": file});
        Ok(reply::json(&json!({"rolled_back": true, "baseline": baseline, "alert": alert, "id": id})))
    });
    status.await
}

/// The event of the last rollback, and the id of the decision whose outcome set it off.
fn cause(store: &mut dyn Store, policy: &str, status: Status) -> Stored<Option<(Json, Json)>> {
    let event = |text: &str| {
        let line: Json =
            Some(text).filter(|it| it.contains(r#""rollback""#)).and_then(|it| parse(it).ok())?;
        let amendments = line["superseded"].as_array().into_iter().flatten().map(|old| &old["until"]);
        amendments.chain([&line["outcome_sequence"]]).find(|number| **number == status.epoch)?;
        let event = line["alerts"].as_array()?.iter().rfind(|it| it["event"] == "rollback")?;
        Some((event.clone(), line["id"].clone()))
    };
    let (rows, _) = search(store, policy, Cursor::Before(status.epoch), 1, |line| event(line).is_some())?;
    Ok(rows.first().and_then(|row| event(&row.line)))
}
