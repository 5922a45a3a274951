//! The read-only routes: the policies, the journal and the report.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::Server;
use super::refusal::{self, Refusal, Reply};
use super::requests::{self, Name, Served, query};
use super::service::Service;
use crate::diagnostic::{Diagnostic, Error, abridge};
use crate::document::overlay;
use crate::extension::About;
use crate::feedback::{self, Status, is_store_failure, session_key};
use crate::knowledge::Scope;
use crate::policy::Policy;
use crate::report::Reporter;
use crate::report::graph::GraphReport;
use crate::store::{self, Place, Range, Store, parse};

pub(super) const LARGEST_PAGE: usize = 500;
/// The live report covers only this many of the latest decisions, so that it can be refreshed often.
const MAX_REPORTED: usize = 2000;

fn summary(service: &Service) -> Json {
    let live = service.live();
    let (lineup, policy) = (&live.lineup, &live.lineup.deciders.primary);
    let candidate = (lineup.trial.as_ref().zip(lineup.deciders.candidate.as_ref()))
        .map(|(trial, it)| json!({"name": it.name(), "policy": trial.version.hash, "share": trial.share}));
    json!({
        "name": service.name,
        "policy": lineup.version.hash,
        "profile": policy.profile(),
        "description": policy.description(),
        "problem": service.problem.load().as_deref(),
        "candidate": candidate,
    })
}

fn declarations(policy: &Policy) -> Vec<Json> {
    let declaration = |about: &About| {
        json!({
            "kind": about.keyword,
            "name": about.name,
            "description": about.description,
            "place": about.span.to_string(),
            "source": about.source.text(),
        })
    };
    policy.deciding().map(declaration).collect()
}

pub(super) async fn policies(State(server): State<Arc<Server>>) -> Reply {
    let policies: Vec<Json> = server.services.iter().map(|service| summary(service)).collect();
    Ok(refusal::json(json!({"store": server.store.is_some(), "policies": policies}).to_string()))
}

pub(super) async fn policy(Served(service, _): Served) -> Reply {
    let (mut all, live) = (summary(&service), service.live());
    let policy = &live.lineup.deciders.primary;
    let more = json!({
        "state_schema": policy.state_schema().json(),
        "params": policy.params(),
        "options": policy.option_ids(),
        "declarations": declarations(policy),
        "examples": live.examples,
        "decides": policy.has_options(),
        "observes": policy.observation().is_ok(),
    });
    overlay(&mut all, &more);
    Ok(refusal::json(all.to_string()))
}

impl Server {
    /// Runs `work` on a connection of its own, so that it doesn't block the writer.
    async fn read(
        &self,
        work: impl FnOnce(Box<dyn Store>) -> Result<String, Error> + Send + 'static,
    ) -> Reply {
        let store = self.store()?.0.clone();
        Ok(refusal::json(self.chore(move || work(store::open(Place::Existing(&store))?)).await?))
    }
}

#[derive(Deserialize)]
struct Page {
    limit: Option<usize>,
    before: Option<u64>,
    session: Option<String>,
}

pub(super) async fn decisions(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    uri: Uri,
) -> Reply {
    let Page { limit, before, session } = query(&uri)?;
    if limit > Some(LARGEST_PAGE) {
        return Err(Refusal::new("request", format!("`limit` is at most {LARGEST_PAGE}")));
    }
    let page = server.read(move |mut store| {
        let (key, through) =
            (session.as_deref().map(session_key), before.map_or(u64::MAX, |it| it.saturating_sub(1)));
        let range = Range { policy: &service.name, key: key.as_deref(), after: 0, through };
        let rows = store.latest(&range, limit.unwrap_or(50))?;
        let lines: Vec<String> = rows.into_iter().rev().map(|row| row.line).collect();
        Ok(format!(r#"{{"decisions":[{}]}}"#, lines.join(",")))
    });
    page.await
}

pub(super) async fn decision(State(server): State<Arc<Server>>, Served(service, id): Served) -> Reply {
    let opened = server.read(move |mut store| {
        let line: Json = parse(&feedback::find(&mut *store, &id)?)?;
        if line["name"] != service.name {
            return Err(Diagnostic::error("unknown-id", format!("`{}` is another policy's decision", abridge(&id))).into());
        }
        let explained = feedback::recall(store, &line)
            .and_then(|(policy, state)| Ok((policy.explain_fully(&state, None)?, declarations(&policy))));
        let (explanation, declarations, problem) = match explained {
            Ok((explanation, declarations)) => (Some(explanation), declarations, None),
            Err(failure) if is_store_failure(&failure) => return Err(failure),
            Err(error) => (None, Vec::new(), Some(error.one_line())),
        };
        Ok(json!({"record": line, "explanation": explanation, "problem": problem, "declarations": declarations})
            .to_string())
    });
    opened.await
}

#[derive(Deserialize)]
struct ScopeQuery {
    tenant: Option<Name>,
    project: Option<Name>,
}

pub(super) async fn report(State(server): State<Arc<Server>>, Served(service, _): Served, uri: Uri) -> Reply {
    let ScopeQuery { tenant, project } = query(&uri)?;
    server.read(move |mut store| service.report(&mut *store, &requests::scope(tenant, project))).await
}

impl Service {
    fn report(&self, store: &mut dyn Store, scope: &Scope) -> Result<String, Error> {
        let lineup = Arc::clone(&self.live().lineup);
        let (policy, graph_name) = (&lineup.deciders.primary, scope.name("graph"));
        let cache_key =
            json!([lineup.version.hash, store.get("sequence")?, graph_name, store.get(&graph_name)?]);
        if let Some(last) = self.report.load().as_ref().filter(|last| last.0 == cache_key) {
            return Ok(last.1.clone());
        }
        // One more row than is reported shows whether there are older decisions.
        let range = Range { policy: &self.name, key: None, after: 0, through: u64::MAX };
        let rows = store.latest(&range, MAX_REPORTED + 1)?;
        let (older, rows) = rows.split_at(rows.len().saturating_sub(MAX_REPORTED));
        let mut reporter = Reporter::new(Some(&self.name), &policy.remembering().targets);
        rows.iter().try_for_each(|row| parse(&row.line).map(|line| reporter.take(&line)))?;
        let mut report = reporter.finish();
        report.latest_only = !older.is_empty();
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
