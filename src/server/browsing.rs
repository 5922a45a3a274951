//! The read-only routes: the policies, past decisions, counters and the report.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::paging::{LARGEST_PAGE, page_size};
use super::reply::{self, Reply};
use super::requests::{self, Name, Served, query};
use super::service::Service;
use super::state::Server;
use crate::analysis::report::Reporter;
use crate::analysis::report::graph::GraphReport;
use crate::analysis::testing::case_of_line;
use crate::data::document::overlay;
use crate::data::time::parse_time;
use crate::diagnostic::{Diagnostic, Error, abridge};
use crate::engine::graph::Scope;
use crate::engine::store::{Range, Store, parse};
use crate::engine::{CounterQuery, Status, is_store_failure, last_sequence, replay};
use crate::lang::runtime::DeclarationInfo;
use crate::policy::{Phase, Policy};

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
        "examples_revision": service.suite.load().revision,
        "has_baseline": policy.journal_config().rollback.is_some(),
        "has_journal": service.engine.database().is_ok(),
    })
}

fn declarations<'a>(all: impl Iterator<Item = &'a DeclarationInfo>) -> Vec<Json> {
    let declaration = |info: &DeclarationInfo| {
        json!({
            "kind": info.keyword,
            "name": info.name,
            "description": info.description,
            "place": info.span.to_string(),
            "source": info.source.text(),
        })
    };
    all.map(declaration).collect()
}

/// The declarations and counters of a policy, and the declarations of each policy inside it.
fn sources(policy: &Policy) -> Json {
    let inner = |(path, inner): (Vec<&str>, &Policy)| json!({"path": path, "name": inner.name(), "declarations": declarations(inner.deciding())});
    json!({
        "declarations": declarations(policy.deciding()),
        "counters": declarations(policy.counters().iter().map(|counter| &counter.info)),
        "inner": Vec::from_iter(policy.with_all_inner().into_iter().skip(1).map(inner)),
    })
}

pub(super) async fn policies(State(server): State<Arc<Server>>) -> Reply {
    let policies: Vec<Json> = server.services.iter().map(|service| summary(service)).collect();
    Ok(reply::json(&json!({"store": server.database.is_named(), "policies": policies})))
}

#[derive(Deserialize)]
struct ProfileQuery {
    profile: Option<String>,
}

pub(super) async fn policy(State(server): State<Arc<Server>>, Served(service, _): Served, uri: Uri) -> Reply {
    let ProfileQuery { profile } = query(&uri)?;
    let described = server.run_blocking(move || {
        let (mut all, suite) = (summary(&service), service.suite.load_full());
        let policy = suite.policy(profile.as_deref())?;
        let more = json!({
            "profile": policy.profile(),
            "profiles": suite.profiles(),
            "state_schema": policy.state_schema().json(),
            "params": policy.params(),
            "options": policy.option_ids(),
            "examples": suite.examples,
            "decides": policy.has_options(),
            "observes": policy.observation().is_ok(),
            "learns": policy.learns(),
            "reads_history": policy.reads(Phase::Decision).overlaps(&["history"]),
        });
        [more, sources(&policy)].iter().for_each(|part| overlay(&mut all, part));
        Ok(reply::json(&all))
    });
    described.await
}

pub(super) async fn decision(State(server): State<Arc<Server>>, Served(service, id): Served) -> Reply {
    let opened = server.read(service, move |service, mut store| {
        let line: Json = parse(&replay::find(&mut *store, &id)?)?;
        if line["name"] != service.name {
            return Err(Diagnostic::error(
                "unknown-id",
                format!("`{}` is another policy's decision", abridge(&id)),
            )
            .into());
        }
        let case = case_of_line(&mut *store, &service.engine.deployment().policies.primary, &line)?;
        let mut body =
            json!({"record": line, "case": case, "explanation": null, "problem": null, "declarations": []});
        let explained = replay::restore_stored(store, &line)
            .and_then(|(policy, state)| Ok((policy.explain_in_detail(&state, None)?, sources(&policy))));
        match explained {
            Ok((explanation, sources)) => {
                body["explanation"] = explanation;
                overlay(&mut body, &sources);
            }
            Err(failure) if is_store_failure(&failure) => return Err(failure),
            Err(error) => body["problem"] = error.one_line().into(),
        }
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
    server
        .read(service, move |service, mut store| {
            service.report(&mut *store, &requests::scope(tenant, project)).map(reply::json_text)
        })
        .await
}

impl Service {
    fn report(&self, store: &mut dyn Store, scope: &Scope) -> Result<String, Error> {
        let deployment = Arc::clone(&self.engine.deployment());
        let (policy, graph_name) = (&deployment.policies.primary, scope.name("graph"));
        // A replica takes its sequence numbers before it commits, so the last one alone doesn't show every change.
        let (settled, last) = (store.settled_sequence()?, last_sequence(store)?);
        let cache_key = json!([deployment.version.hash, settled, last, graph_name, store.get(&graph_name)?]);
        if let Some(last) = self.report.load().as_ref().filter(|last| last.0 == cache_key) {
            return Ok(last.1.clone());
        }
        // One more row than is reported shows whether there are older decisions.
        let range = Range { through: settled, ..Range::all(&self.name) };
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
