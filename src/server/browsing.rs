//! The read-only routes: the policies, the journal, counters and the report.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::reply::{self, ApiError, Reply};
use super::requests::{self, Name, Served, query};
use super::service::Service;
use super::state::Server;
use crate::analysis::report::Reporter;
use crate::analysis::report::graph::GraphReport;
use crate::data::document::overlay;
use crate::data::time::parse_time;
use crate::diagnostic::{Diagnostic, Error, abridge};
use crate::engine::graph::Scope;
use crate::engine::store::{Range, Store, parse};
use crate::engine::{CounterQuery, Status, is_store_failure, last_sequence, replay, session_key};
use crate::lang::runtime::DeclarationInfo;
use crate::policy::Policy;

pub(super) const LARGEST_PAGE: usize = 500;
/// The live report covers only this many of the latest decisions, so that it can be refreshed often.
const MAX_REPORTED: usize = 2000;

fn summary(service: &Service) -> Json {
    let deployment = service.engine.deployment();
    let policy = &deployment.policies.primary;
    let candidate = (deployment.trial.as_ref().zip(deployment.policies.candidate.as_ref()))
        .map(|(trial, it)| json!({"name": it.name(), "policy": trial.version.hash, "share": trial.share}));
    json!({
        "name": service.name,
        "policy": deployment.version.hash,
        "profile": policy.profile(),
        "description": policy.description(),
        "problem": service.problem.load().as_deref(),
        "candidate": candidate,
    })
}

fn declarations(policy: &Policy) -> Vec<Json> {
    let declaration = |info: &DeclarationInfo| {
        json!({
            "kind": info.keyword,
            "name": info.name,
            "description": info.description,
            "place": info.span.to_string(),
            "source": info.source.text(),
        })
    };
    policy.deciding().map(declaration).collect()
}

pub(super) async fn policies(State(server): State<Arc<Server>>) -> Reply {
    let policies: Vec<Json> = server.services.iter().map(|service| summary(service)).collect();
    Ok(reply::json(&json!({"store": server.database.is_named(), "policies": policies})))
}

pub(super) async fn policy(Served(service, _): Served) -> Reply {
    let (mut all, deployment) = (summary(&service), service.engine.deployment());
    let policy = &deployment.policies.primary;
    let more = json!({
        "state_schema": policy.state_schema().json(),
        "params": policy.params(),
        "options": policy.option_ids(),
        "declarations": declarations(policy),
        "examples": **service.examples.load(),
        "decides": policy.has_options(),
        "observes": policy.observation().is_ok(),
    });
    overlay(&mut all, &more);
    Ok(reply::json(&all))
}

/// Runs `work` on a connection of its own, so that it doesn't block the writer.
async fn read(
    server: &Server,
    service: Arc<Service>,
    work: impl FnOnce(&Service, Box<dyn Store>) -> Result<Response, Error> + Send + 'static,
) -> Reply {
    server.run_blocking(move || work(&service, service.engine.database()?.connect_existing()?)).await
}

#[derive(Serialize)]
struct Lines {
    decisions: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Page {
    limit: Option<usize>,
    before: Option<u64>,
    session: Option<String>,
}

fn page_size(limit: Option<usize>, usual: usize) -> Result<usize, ApiError> {
    if limit > Some(LARGEST_PAGE) {
        return Err(ApiError::new("request", format!("`limit` is at most {LARGEST_PAGE}")));
    }
    Ok(limit.unwrap_or(usual))
}

pub(super) async fn decisions(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    uri: Uri,
) -> Reply {
    let Page { limit, before, session } = query(&uri)?;
    let limit = page_size(limit, 50)?;
    let page = read(&server, service, move |service, mut store| {
        let (key, through) =
            (session.as_deref().map(session_key), before.map_or(u64::MAX, |it| it.saturating_sub(1)));
        let range = Range { policy: &service.name, key: key.as_deref(), after: 0, through };
        let rows = store.latest(&range, limit)?;
        let decisions = rows.iter().rev().map(|row| parse(&row.line)).collect::<Result<_, _>>()?;
        Ok(reply::json(&Lines { decisions }))
    });
    page.await
}

pub(super) async fn decision(State(server): State<Arc<Server>>, Served(service, id): Served) -> Reply {
    let opened = read(&server, service, move |service, mut store| {
        let line: Json = parse(&replay::find(&mut *store, &id)?)?;
        if line["name"] != service.name {
            return Err(Diagnostic::error(
                "unknown-id",
                format!("`{}` is another policy's decision", abridge(&id)),
            )
            .into());
        }
        let explained = replay::restore_stored(store, &line)
            .and_then(|(policy, state)| Ok((policy.explain_fully(&state, None)?, declarations(&policy))));
        let (explanation, declarations, problem) = match explained {
            Ok((explanation, declarations)) => (Some(explanation), declarations, None),
            Err(failure) if is_store_failure(&failure) => return Err(failure),
            Err(error) => (None, Vec::new(), Some(error.one_line())),
        };
        let body = json!({"record": line, "explanation": explanation, "problem": problem, "declarations": declarations});
        Ok(reply::json(&body))
    });
    opened.await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CounterPage {
    name: Option<String>,
    key: Option<String>,
    time: Option<String>,
    limit: Option<usize>,
}

pub(super) async fn counters(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    uri: Uri,
) -> Reply {
    let CounterPage { name, key, time, limit } = query(&uri)?;
    let time = time.as_deref().map(parse_time).transpose().map_err(requests::malformed)?;
    let query = CounterQuery { name, key, time, limit: Some(page_size(limit, LARGEST_PAGE)?) };
    server.run_blocking(move || Ok(reply::json(&json!({"counters": service.engine.counters(&query)?})))).await
}

pub(super) async fn corrections(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    uri: Uri,
) -> Reply {
    if uri.query().is_some() {
        return Err(requests::malformed("this route takes no parameters"));
    }
    server.run_blocking(move || Ok(reply::json(&json!({"corrections": service.engine.corrections()?})))).await
}

#[derive(Deserialize)]
struct ScopeQuery {
    tenant: Option<Name>,
    project: Option<Name>,
}

pub(super) async fn report(State(server): State<Arc<Server>>, Served(service, _): Served, uri: Uri) -> Reply {
    let ScopeQuery { tenant, project } = query(&uri)?;
    read(&server, service, move |service, mut store| {
        service.report(&mut *store, &requests::scope(tenant, project)).map(reply::json_text)
    })
    .await
}

impl Service {
    fn report(&self, store: &mut dyn Store, scope: &Scope) -> Result<String, Error> {
        let deployment = Arc::clone(&self.engine.deployment());
        let (policy, graph_name) = (&deployment.policies.primary, scope.name("graph"));
        let cache_key =
            json!([deployment.version.hash, last_sequence(store)?, graph_name, store.get(&graph_name)?]);
        if let Some(last) = self.report.load().as_ref().filter(|last| last.0 == cache_key) {
            return Ok(last.1.clone());
        }
        // One more row than is reported shows whether there are older decisions.
        let range = Range::all(&self.name);
        let rows = store.latest(&range, MAX_REPORTED + 1)?;
        let (older, rows) = rows.split_at(rows.len().saturating_sub(MAX_REPORTED));
        let mut reporter = Reporter::new(Some(&self.name), &policy.journal_config().targets);
        rows.iter().try_for_each(|row| parse(&row.line).map(|line| reporter.take(&line)))?;
        let mut report = reporter.finish();
        report.latest_only = !older.is_empty();
        report.learning.read(store, &self.name, policy.learners())?;
        if policy.observation().is_ok() {
            report.graph = GraphReport::read(store, scope, Some(policy))?;
        }
        let report = json!({
            "records": rows.len(),
            "latest_only": report.latest_only,
            "headline": report.page_headline(),
            "rolled_back": Status::read(store, &self.name)?.rolled_back,
            "html": report.sections(&[]).into_string(),
        });
        self.report.store(Some(Arc::new((cache_key, report.to_string()))));
        Ok(report.to_string())
    }
}
