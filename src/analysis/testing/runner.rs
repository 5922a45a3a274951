//! Runs one case, and judges its result.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use serde_json::{Map, Value as Json, json};

use super::case::TestCase;
use super::inputs::read_state;
use super::{CaseResult, Outcome, difference, names, observing};
use crate::data::document::{Node, Part};
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::{BrokenInvariant, Decision, Definition, Explanation, Overlay, Overrides, Policy, State};

pub(super) struct Runner<'a> {
    overrides: &'a Overrides,
    /// The policies that have been built, by the profile and params of their cases.
    built: HashMap<String, Policy>,
    pub fired: BTreeSet<String>,
    /// The invariants that at least one case was checked against.
    pub tried: BTreeSet<String>,
}

/// A decision that was asked for, from which it can be explained.
pub(super) struct Asked {
    pub policy: Policy,
    pub state: State,
}

/// What a case or one of its steps gave.
pub(super) struct Actual {
    /// What `expect` is compared with.
    pub json: Json,
    pub broken_invariants: Vec<BrokenInvariant>,
}

/// How a case ended.
pub(super) struct Ending {
    pub outcome: Outcome,
    /// The expectation that wasn't met, if the decision in `asked` is to blame for that.
    pub unmet: Option<Node>,
    /// The last decision.
    pub asked: Option<Asked>,
}

impl<'a> Runner<'a> {
    pub fn new(overrides: &'a Overrides) -> Self {
        Self { overrides, built: HashMap::new(), fired: BTreeSet::new(), tried: BTreeSet::new() }
    }

    /// Returns the result, and the last decision that the case asked for.
    pub fn run(&mut self, definition: &mut Definition, case: &TestCase) -> (CaseResult, Option<Asked>) {
        let started = Instant::now();
        let Ending { outcome, unmet, asked } = match (self.policy(definition, case), case.steps()) {
            (Ok(policy), Some(steps)) => self.run_steps(&policy, case, &steps),
            (Ok(policy), None) => self.run_single(policy, case),
            (Err(error), _) => {
                Ending { outcome: judge(&[], &case.expect(), Err(error)), unmet: None, asked: None }
            }
        };
        let diagnosis = unmet
            .zip(asked.as_ref())
            .map(|(expect, Asked { policy, state })| policy.explain_attempt(state).diagnosis(expect.json()));
        let result = CaseResult {
            name: case.fields.name.clone(),
            span: case.span(),
            result: outcome,
            diagnosis: diagnosis.unwrap_or_default(),
            duration: started.elapsed(),
        };
        (result, asked)
    }

    fn run_single(&mut self, policy: Policy, case: &TestCase) -> Ending {
        let (expect, mut asked) = (case.expect(), None);
        let actual = match case.observations() {
            Some(observations) => self.observe(&policy, &observations),
            None => read_state(&policy, case).and_then(|state| {
                self.decide(asked.insert(Asked { policy: policy.clone(), state }), &expect)
            }),
        };
        let outcome = judge(&[&policy], &expect, actual);
        Ending { unmet: (!matches!(outcome, Outcome::Passed)).then_some(expect), outcome, asked }
    }

    fn observe(&mut self, policy: &Policy, observations: &[Node]) -> Result<Actual, Error> {
        let mut broken_invariants = Vec::new();
        let (json, fired) = observing::observe(policy, observations, &mut broken_invariants)?;
        if !observations.is_empty() {
            self.tried.extend(policy.invariants()[1].iter().map(|it| it.name.clone()));
        }
        self.fired.extend(fired);
        Ok(Actual { json, broken_invariants })
    }

    /// Makes the decision, and checks the invariants on it.
    pub fn decide(&mut self, Asked { policy, state }: &Asked, expect: &Node) -> Result<Actual, Error> {
        let mut decision = Decision::default();
        let broken_invariants = policy.broken_invariants(state, &mut decision)?;
        self.tried.extend(policy.invariants()[0].iter().map(|it| it.name.clone()));
        self.fired.extend(decision.fired().map(str::to_owned));
        let mut levels = std::iter::successors(Some(expect.json()), |level| level.get("then"));
        let explanation =
            levels.any(|it| it.get("features").is_some()).then(|| policy.explain_attempt(state));
        Ok(Actual { json: comparable(&decision, explanation.as_ref())?, broken_invariants })
    }

    pub fn policy(&mut self, definition: &mut Definition, case: &TestCase) -> Result<Policy, Error> {
        let (profile, params) = (case.fields.profile.as_deref(), case.params());
        let key = format!("{profile:?} {}", params.json());
        if let Some(policy) = self.built.get(&key) {
            return Ok(policy.clone());
        }
        let mut overrides = self.overrides.clone();
        if let Some(name) = profile {
            definition
                .profile(Some(name))
                .map_err(|unknown| unknown.at(&case.written.child("profile").span(Part::Value)))?;
            overrides.profile = Some(name.to_owned());
        }
        overrides.overlays.push(Overlay::Params(params));
        let policy = definition.build(&overrides)?;
        self.built.insert(key, policy.clone());
        Ok(policy)
    }
}

/// Compares what happened with `expect`, whose names must be known to one of the `policies`.
pub(super) fn judge(policies: &[&Policy], expect: &Node, actual: Result<Actual, Error>) -> Outcome {
    let mut causes = names::mistakes(policies, expect);
    let Actual { json: actual, broken_invariants } = match actual {
        Ok(actual) => actual,
        Err(error) if !expect.json()["error"].is_null() => Actual {
            json: json!({"error": {"code": error.code(), "message": error.one_line()}}),
            broken_invariants: Vec::new(),
        },
        Err(error) => return Outcome::Errored(error),
    };
    if !expect.json().is_null() {
        let mut differences = difference::between(expect, &actual);
        // An unknown name says more than the difference that it causes.
        differences.retain(|difference| causes.iter().all(|mistake| mistake.span() != difference.span()));
        causes.extend(differences);
    }
    causes.extend(broken_invariants.into_iter().map(|violation| violation.cause));
    // A case that `on_error` answers could otherwise pass although a rule faulted.
    let levels = std::iter::successors(Some((&actual, expect.json())), |(actual, expected)| {
        Some((actual.get("then")?, &expected["then"]))
    });
    let unguarded = levels.filter(|(_, expected)| expected.get("error").is_none());
    for fault in unguarded.filter_map(|(actual, _)| actual["error"]["message"].as_str()) {
        let unexpected = Diagnostic::error("test", format!("`on_error` made this choice, after {fault}"));
        causes.push(unexpected.at(&expect.span(Part::Key)).with_hint("if that is meant, expect an `error`"));
    }
    if causes.is_empty() { Outcome::Passed } else { Outcome::Failed(causes) }
}

/// Returns the decision as JSON. So that cases can expect them, each level gains `scores` and `vetoed` by id, a null
/// `error`, and `features` if there is an explanation.
fn comparable(decision: &Decision, explanation: Option<&Explanation>) -> Result<Json, Diagnostic> {
    let mut json = crate::policy::to_json(decision)?;
    let (mut scores, mut vetoed) = (Map::new(), Map::new());
    for ranked in decision.full_ranking() {
        scores.entry(ranked.id).or_insert(ranked.score.into());
        vetoed.entry(ranked.id).or_insert(ranked.vetoed_by.into());
    }
    (json["scores"], json["vetoed"]) = (scores.into(), vetoed.into());
    json["features"] = explanation.map(Explanation::feature_values).unwrap_or_default().into();
    json["error"] = json["error"].take();
    if let Some(inner) = decision.then() {
        json["then"] = comparable(inner, explanation.and_then(Explanation::then))?;
    }
    Ok(json)
}
