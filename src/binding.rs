//! What the Python and JavaScript packages need beyond the public interface. This module is not part of that
//! interface, and may change in any release.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value as Json, json};

#[cfg(feature = "cli")]
use crate::analysis::testing::{self, SearchOptions};
pub use crate::data::document::json::to_text;
use crate::data::document::{Document, Node, json};
use crate::data::schema::{Type, type_of};
use crate::data::world::World;
use crate::diagnostic::{Diagnostic, Error, Source};
pub use crate::engine::system::WatchedFiles;
use crate::engine::{
    self, Completed, CounterQuery, Database, Deployment, Request, RequestContext, StateInput, Workspace,
    system,
};
pub use crate::policy::HostScorer;
use crate::policy::{Bundle, Decision, Explanation, Loader, Policy};

pub fn diagnostics(error: &Error) -> String {
    json!(error.diagnostics().iter().map(Diagnostic::json).collect::<Vec<_>>()).to_string()
}

pub fn load(loader: Loader, scorers: Vec<HostScorer>) -> Result<Policy, Error> {
    loader.scorers(scorers).load()
}

/// The warnings and notes that `outweigh check` has for the policy itself, as JSON.
pub fn check(loader: Loader, scorers: Vec<HostScorer>) -> Result<String, Error> {
    Ok(to_text(&loader.scorers(scorers).check()?.iter().map(Diagnostic::json).collect::<Vec<_>>()))
}

/// A world that has only these files, with the clock and the randomness of `outer`.
pub fn in_memory(files: impl Iterator<Item = (PathBuf, String)>, outer: impl World) -> impl World {
    system::Sources::new(files, outer)
}

/// An error for an argument that a binding can't pass on.
pub fn bad_request(cause: impl ToString) -> Error {
    Diagnostic::error("request", cause.to_string()).into()
}

/// Refuses a model, given as a JSON Schema, whose values the state's schema would refuse or misread.
pub fn check_model(policy: &Policy, name: &str, schema: &Json) -> Result<(), Error> {
    let mistake = |cause: Diagnostic| {
        cause.within(format_args!("`{name}` doesn't fit the state of `{}`", policy.name()))
    };
    Error::unless_empty(policy.state_schema().disagreements(schema).into_iter().map(mistake).collect())
}

pub fn params(policy: &Policy) -> &Json {
    policy.params()
}

/// The fields that the outcome's schema lists. `None` if it lists none, or has a schema for any other.
pub fn outcome_fields(policy: &Policy) -> Option<Vec<String>> {
    let [_, (_, outcome), _] = policy.schemas();
    let Type::Object(outcome) = type_of(outcome?) else { return None };
    outcome.rest.is_none().then(|| outcome.names().map(str::to_owned).collect())
}

pub fn context(
    session: Option<String>,
    time: Option<f64>,
    seed: Option<u64>,
    idempotency_key: Option<String>,
) -> RequestContext {
    RequestContext { session, time, seed, idempotency_key }
}

pub fn parse_time(text: &str) -> Result<f64, String> {
    crate::data::time::parse_time(text)
}

/// Whether the tests pass, and what `outweigh test` would print.
#[cfg(feature = "cli")]
pub fn test(policy: &Policy, states: Option<usize>, seed: u64) -> Result<(bool, String), Error> {
    let (mut definition, overrides) = policy.definition();
    let report = testing::run(&mut definition, overrides, SearchOptions { states, seed })?;
    Ok((report.passes(), anstream::adapter::strip_str(&report.render(policy.name())).to_string()))
}

/// A state and its decision, from which the decision can be explained. Reusing one saves allocating.
pub struct Work {
    deployment: Arc<Deployment>,
    workspace: Workspace,
}

impl Work {
    /// Reads a state in one pass. If that fails, [`Self::read_json`] either can read it or says why not.
    pub fn read_direct<'de>(&mut self, data: impl Deserializer<'de>) -> bool {
        self.deployment.policies.primary.read_direct(data, &mut self.workspace.state)
    }

    pub fn read_json(&mut self, json: &str) -> Result<(), Error> {
        self.deployment.policies.primary.read_json(json, &mut self.workspace.state)
    }

    pub fn decision(&self) -> &Decision {
        &self.workspace.decision
    }

    pub fn explain(&self, why_not: Option<&str>) -> Result<Explanation, Error> {
        let policy = self.decision().policy().unwrap_or_else(|| self.deployment.policies.primary.clone());
        Ok(policy.explain_fully(&self.workspace.state, why_not)?)
    }
}

/// A result, and the warnings to give with it.
pub type Warned<T> = Result<(T, Vec<String>), Error>;

fn warned<T>(completed: Result<Completed<Result<T, Error>>, Error>) -> Warned<T> {
    let Completed { value, warnings } = completed?;
    // A failing store is reported by the decision's lack of an id, as the policy has asked.
    let warnings = warnings.iter().filter(|warning| warning.code() != "store").map(Diagnostic::one_line);
    Ok((value?, warnings.collect()))
}

/// The engine behind one policy object.
pub struct Engine(engine::Engine);

impl Engine {
    pub fn new(policy: &Policy, store: Option<&Path>) -> Result<Self, Error> {
        engine::Engine::for_policy(policy, Database::optional(store), true).map(Self)
    }

    pub fn reload(&self, policy: &Policy) -> Result<(), Error> {
        self.0.reload_policy(policy)
    }

    /// Serves `policy` with a candidate, which decides for `share` percent of the sessions, or else runs in shadow.
    pub fn start_trial(&self, policy: &Policy, candidate: &Policy, share: Option<f64>) -> Result<(), Error> {
        self.0.reload(Deployment::new(policy)?.with_candidate(candidate, share)?)
    }

    pub fn disconnect(&self) {
        self.0.disconnect();
    }

    /// Whether a request in this context may go to [`Self::decide_prepared`], which takes no lock.
    pub fn is_stateless(&self, context: &RequestContext) -> bool {
        let deployment = self.0.deployment();
        context.idempotency_key.is_none()
            && deployment.trial.is_none()
            && !self.0.is_rolled_back()
            && !self.0.uses_journal(&deployment, context)
    }

    /// Memory to read a state into, for the version of the policy that is served now.
    pub fn work(&self, spare: Option<Box<Work>>) -> Box<Work> {
        let deployment = self.0.deployment();
        let Some(mut work) = spare else {
            return Box::new(Work { deployment: Arc::clone(&deployment), workspace: Workspace::default() });
        };
        if !Arc::ptr_eq(&work.deployment, &deployment) {
            work.deployment = Arc::clone(&deployment);
        }
        work
    }

    /// Decides for the state that has been read into `work`.
    pub fn decide_prepared(&self, work: &mut Work, context: &RequestContext, position: usize) -> Warned<()> {
        let request = Request { state: StateInput::Prepared, context, position };
        warned(
            self.0
                .batch_under(&work.deployment, |batch| batch.decide(&request, &mut work.workspace).map(drop)),
        )
    }

    /// Returns the response as JSON.
    pub fn decide(
        &self,
        work: &mut Work,
        state: &str,
        context: &RequestContext,
        position: usize,
    ) -> Warned<String> {
        json::check_size(state).map_err(|cause| Diagnostic::error("too-large", cause))?;
        let request = Request { position, ..Request::new(state, context) };
        let shows_metadata =
            work.deployment.trial.is_some() || self.0.uses_journal(&work.deployment, context);
        warned(self.0.batch_under(&work.deployment, |batch| {
            let response = batch.decide(&request, &mut work.workspace)?;
            let json = if shows_metadata { response.to_json() } else { response.decision.json_text() };
            let shadow = response.shadow.map(|shadow| to_text(&json!({"shadow": shadow})));
            Ok(shadow.into_iter().fold(json, |json, shadow| json::join_objects(&[&json, &shadow])))
        }))
    }

    /// `report` is a JSON object of `id`, `outcome` and so on. Returns the result as JSON.
    pub fn record(&self, report: &str) -> Result<String, Error> {
        let report = Document::parse_json(&Source::new("outcome", report))?.into();
        self.0.transaction(|batch| batch.record(&report).map(|record| to_text(&record)))?
    }

    /// The values of the counters' keys at a time, as JSON.
    pub fn counters(&self, name: Option<String>, time: Option<f64>) -> Result<String, Error> {
        Ok(to_text(&self.0.counters(&CounterQuery { name, time, ..CounterQuery::default() })?))
    }

    /// `correction` is a JSON object of `name`, `key`, `value` and so on. Returns the value that the key had.
    pub fn set_counter(&self, correction: &str) -> Result<f64, Error> {
        let correction = Node::from(Document::parse_json(&Source::new("correction", correction))?).read()?;
        Ok(self.0.transaction(|batch| batch.correct(&correction))??.before.unwrap_or_default())
    }

    pub fn takes_outcomes(&self) -> bool {
        self.0.database().is_ok()
    }

    /// `state` is the stored decision's, with nothing masked.
    pub fn explain(&self, id: &str, state: &str, why_not: Option<&str>) -> Result<Explanation, Error> {
        let (policy, state) = self.0.transaction(|batch| batch.restore(id, state))??;
        Ok(policy.explain_fully(&state, why_not)?)
    }

    /// Explains the decision that would be made next, with the history and counters so far. Nothing is stored.
    pub fn preview(
        &self,
        state: &str,
        context: &RequestContext,
        why_not: Option<&str>,
    ) -> Result<Explanation, Error> {
        json::check_size(state).map_err(|cause| Diagnostic::error("too-large", cause))?;
        let policy = self.0.deployment().policies.primary.clone();
        Ok(policy.explain_fully(&self.0.preview(&policy, &Request::new(state, context))?, why_not)?)
    }

    /// The policy's sources as JSON, for another process. `folder` is where its plugins are.
    pub fn pack(&self, folder: PathBuf) -> String {
        let policies = &self.0.deployment().policies;
        to_text(&Packed { bundle: policies.primary.bundle(policies.baseline.as_ref()), folder })
    }

    /// The same for the candidate, if there is one.
    pub fn pack_candidate(&self, folder: PathBuf) -> Option<String> {
        let bundle = serde_json::from_str(&self.0.deployment().trial.as_ref()?.version.bundle).ok()?;
        Some(to_text(&Packed { bundle, folder }))
    }
}

/// A pickled policy. Its plugins aren't carried, because they are built for one kind of machine.
#[derive(Deserialize, Serialize)]
struct Packed {
    #[serde(rename = "recipe")]
    bundle: Bundle,
    folder: PathBuf,
}

pub fn unpack(packed: &str, scorers: Vec<HostScorer>) -> Result<Policy, Error> {
    let Packed { bundle, folder } = serde_json::from_str(packed)
        .map_err(|error| Diagnostic::error("syntax", format!("this isn't a pickled policy: {error}")))?;
    bundle.open_plugins(&system::host(), &folder)?;
    bundle.build(system::host(), scorers)
}
