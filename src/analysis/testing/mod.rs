//! A policy's own tests: cases in YAML, each a state and part of the decision that it should get.

mod case;
mod counters;
mod difference;
mod observing;
mod render;
mod search;
mod shrink;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::value::to_raw_value;
use serde_json::{Map, Value as Json};

pub(crate) use self::case::Cases;
use self::case::{TestCase, read_cases};
pub(crate) use self::search::{Findings, holds, search};
use crate::data::document::{Node, Part};
use crate::data::time::parse_time;
use crate::data::value::Heap;
use crate::diagnostic::{Diagnostic, Error, Span, suggest};
use crate::lang::runtime::DeclarationInfo;
use crate::policy::history::Entry;
use crate::policy::learning::Learned;
use crate::policy::{Decision, Definition, Overlay, Overrides, Policy, State};

pub(crate) struct Report {
    pub cases: Vec<CaseResult>,
    /// The rules, reviews and actions, of any profile, that no case fired.
    pub unfired: Vec<(String, Span)>,
    /// The results of the search, for each profile.
    pub searches: Vec<(Policy, Findings)>,
    /// An error for each invariant that neither a case nor a generated input was checked against.
    pub untried: Vec<Diagnostic>,
}

/// Settings of the search for states that break invariants.
#[derive(Clone, Copy)]
pub(crate) struct SearchOptions {
    /// The number of states for each profile. If left out, it depends on whether there are invariants.
    pub states: Option<usize>,
    pub seed: u64,
}

pub(crate) struct CaseResult {
    pub name: String,
    pub result: Outcome,
}

pub(crate) enum Outcome {
    Passed,
    /// The decision wasn't the expected one.
    Failed(Vec<Diagnostic>),
    /// There was no decision to compare.
    Errored(Error),
}

/// Returns the validated test cases of a policy, as they are written.
pub(crate) fn cases(definition: &mut Definition) -> Result<Vec<Node>, Error> {
    Ok(read_cases(definition)?.into_iter().map(|case| case.written).collect())
}

/// Runs a policy's cases and searches for broken invariants. A case's own profile and params apply over `overrides`.
pub(crate) fn run(
    definition: &mut Definition,
    overrides: &Overrides,
    search_options: SearchOptions,
) -> Result<Report, Error> {
    let (policies, _) = definition.check(overrides)?;
    let mut unfired = BTreeMap::new();
    for rule in policies
        .iter()
        .flat_map(|policy| policy.actors().chain(policy.observing()))
        .filter(|actor| actor.keyword != "scorer")
    {
        unfired.insert(
            (rule.span.source().name.clone(), rule.span.range().start),
            (rule.name.clone(), rule.span.clone()),
        );
    }
    let mut runner = Runner::new(overrides);
    let cases = read_cases(definition)?;
    let try_case = |case: &TestCase| CaseResult {
        name: case.fields.name.clone(),
        result: runner.run_case(definition, case).unwrap_or_else(Outcome::Errored),
    };
    let states: Vec<Node> = cases.iter().filter(|case| case.has_state()).map(TestCase::state).collect();
    let bases: Vec<&Json> = states.iter().map(Node::json).collect();
    let search = |policy: Policy| {
        let has_none =
            policy.with_all_inner().iter().all(|(_, it)| it.invariants().iter().all(Vec::is_empty));
        let usual = if has_none { 1000 } else { 10_000 };
        let findings = search(&policy, &bases, (search_options.states.unwrap_or(usual), search_options.seed));
        (policy, findings)
    };
    let results = cases.iter().map(try_case).collect();
    let searches: Vec<_> = policies.into_iter().map(search).collect();
    Ok(Report {
        cases: results,
        untried: untried(&searches, runner.tried),
        searches,
        unfired: unfired.into_values().filter(|(name, _)| !runner.fired.contains(name)).collect(),
    })
}

/// Returns the mistakes in a policy's test files that can be found without running the cases.
pub(crate) fn check(definition: &mut Definition, overrides: &Overrides) -> Result<(), Error> {
    let (mut runner, mut mistakes) = (Runner::new(overrides), Vec::new());
    // A case that expects an error may be invalid on purpose.
    for case in read_cases(definition)?.iter().filter(|case| case.expect().json()["error"].is_null()) {
        let read = runner.policy(definition, case).and_then(|policy| match case.observations() {
            Some(_) => Ok(()),
            None => read_state(&policy, case).map(drop),
        });
        mistakes.extend(read.err().into_iter().flatten());
    }
    Error::unless_empty(mistakes)
}

/// Returns an error for each invariant that was never checked. `tried` names those that cases were checked against.
fn untried(searches: &[(Policy, Findings)], mut tried: BTreeSet<String>) -> Vec<Diagnostic> {
    let mut unchecked = Vec::new();
    for (policy, findings) in searches {
        let [on_decisions, on_graphs] = policy.invariants();
        for (invariants, tries, input, key) in [
            (on_decisions, findings.decided(), "state", "a valid `state`"),
            (on_graphs, findings.observations, "observation", "valid `observations`"),
        ] {
            if tries > 0 {
                tried.extend(invariants.iter().map(|it| it.name.clone()));
            } else {
                unchecked.extend(invariants.into_iter().map(|it| (it, input, key)));
            }
        }
    }
    // Adding the name to `tried` reports each invariant once, however many profiles have it.
    unchecked.retain(|(invariant, ..)| tried.insert(invariant.name.clone()));
    let error = |(invariant, input, key): (&DeclarationInfo, &str, &str)| {
        Diagnostic::error("invariant", format!("the {} was tried on no {input}", invariant.title()))
            .at(&invariant.span)
            .with_hint(format!(
                "add a case with {key} to a file under `tests`; cases are checked against invariants too"
            ))
    };
    unchecked.into_iter().map(error).collect()
}

struct Runner<'a> {
    overrides: &'a Overrides,
    /// The policies that have been built, by the profile and params of their cases.
    built: HashMap<String, Policy>,
    fired: BTreeSet<String>,
    /// The invariants that at least one case was checked against.
    tried: BTreeSet<String>,
}

impl<'a> Runner<'a> {
    fn new(overrides: &'a Overrides) -> Self {
        Self { overrides, built: HashMap::new(), fired: BTreeSet::new(), tried: BTreeSet::new() }
    }

    fn run_case(&mut self, definition: &mut Definition, case: &TestCase) -> Result<Outcome, Error> {
        let expect = case.expect();
        let mut broken_invariants = Vec::new();
        let tried = self.policy(definition, case).and_then(|policy| {
            let [on_decisions, on_graphs] = policy.invariants();
            if let Some(observations) = case.observations() {
                let observed = observing::observe(&policy, &observations, &mut broken_invariants)?;
                if !observations.is_empty() {
                    self.tried.extend(on_graphs.iter().map(|it| it.name.clone()));
                }
                return Ok(observed);
            }
            let mut decision = Decision::default();
            broken_invariants = policy.broken_invariants(&read_state(&policy, case)?, &mut decision)?;
            self.tried.extend(on_decisions.iter().map(|it| it.name.clone()));
            Ok((comparable(&decision)?, decision.fired().map(str::to_owned).collect()))
        });
        let actual = match tried {
            Ok((actual, fired)) => {
                self.fired.extend(fired);
                actual
            }
            Err(error) if !expect.json()["error"].is_null() => {
                serde_json::json!({"error": {"message": error.one_line()}})
            }
            Err(error) => return Err(error),
        };
        let mut differences = difference::between(&expect, &actual);
        differences.extend(broken_invariants.into_iter().map(|violation| violation.cause));
        // A case that `on_error` answers could otherwise pass although a rule faulted.
        let levels = std::iter::successors(Some((&actual, expect.json())), |(actual, expected)| {
            Some((actual.get("then")?, &expected["then"]))
        });
        let unguarded = levels.filter(|(_, expected)| expected.get("error").is_none());
        for fault in unguarded.filter_map(|(actual, _)| actual["error"]["message"].as_str()) {
            let unexpected = Diagnostic::error("test", format!("`on_error` made this choice, after {fault}"));
            differences.push(
                unexpected.at(&expect.span(Part::Key)).with_hint("if that is meant, expect an `error`"),
            );
        }
        Ok(if differences.is_empty() { Outcome::Passed } else { Outcome::Failed(differences) })
    }

    fn policy(&mut self, definition: &mut Definition, case: &TestCase) -> Result<Policy, Error> {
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

/// Reads a case's state, with its time, seed, history and counters.
fn read_state(policy: &Policy, case: &TestCase) -> Result<State, Error> {
    let time = match &case.fields.time {
        Some(Json::String(text)) => {
            parse_time(text).map_err(|cause| case.written.child("time").error("schema", cause))?
        }
        other => other.as_ref().and_then(Json::as_f64).unwrap_or(0.0),
    };
    let mut state = State::blank(time);
    // JSON Schema takes `7.0` for an integer, so the case's schema has let it through.
    let seed = case.fields.seed.as_ref().and_then(|seed| seed.as_u64().or(seed.as_f64().map(|it| it as u64)));
    state.set_draw(policy.draw_for_test(seed.unwrap_or(0)));
    policy.read_node(&case.state(), &mut state)?;
    read_history(policy, case, &mut state)?;
    // A case tests what the author wrote, which exploring would hide.
    policy
        .learners()
        .iter()
        .for_each(|(path, _)| state.inner_mut(path).set_learned(Some(Learned::nothing())));
    state.set_counters(Some(counters::read(policy, &case.counters())?));
    Ok(state)
}

/// Reads a case's history into each view of the policy, and of those inside it.
fn read_history(policy: &Policy, case: &TestCase, state: &mut State) -> Result<(), Error> {
    let written = case.history();
    let names = || policy.all_views().map(|view| view.name.as_str());
    if let Some(unknown) =
        written.json().as_object().and_then(|all| all.keys().find(|key| names().all(|it| it != *key)))
    {
        let mistake = written.child(unknown).error("unknown-field", format!("there is no view `{unknown}`"));
        return Err(mistake.with_optional_hint(suggest(unknown, names())).into());
    }
    let entry = |(number, node): (usize, &Node)| -> Result<Entry, Error> {
        let state = if node.json().get("state").is_some() { node.child("state") } else { case.state() };
        policy.read_node(&state, &mut State::blank(0.0))?;
        if !node.json()["outcome"].is_null() {
            policy.check_outcome(&node.child("outcome"))?;
        }
        let entry = Entry { state: to_raw_value(state.json()).ok(), ..Entry::from_line(node.json(), number) };
        check_inner_choices(policy, node)?;
        let known =
            policy.layout().option(&entry, entry.used.as_deref(), &mut Heap::default()).map(|_| entry);
        Ok(known
            .ok_or_else(|| node.child("choice").error("unknown-option", "the policy has no such option"))?)
    };
    policy.give_history(state, |view| {
        let nodes =
            if written.json().is_object() { written.child(&view.name).items() } else { written.items() };
        nodes.iter().enumerate().map(entry).collect()
    })
}

/// Refuses a `then` in an entry of history that no inner policy could have decided, since views would leave it out.
fn check_inner_choices(policy: &Policy, entry: &Node) -> Result<(), Diagnostic> {
    let then = entry.child("then");
    if !policy.is_nesting() || then.json().is_null() {
        return Ok(());
    }
    let inner = entry.json()["choice"].as_str().and_then(|id| policy.inner(id));
    let inner = inner.ok_or_else(|| then.error("unknown-option", "this entry's choice asks no policy"))?;
    if let Some(id) = then.json()["choice"].as_str() {
        inner.check_id(id).map_err(|error| then.child("choice").annotate(error))?;
    }
    check_inner_choices(inner, &then)
}

/// Returns the decision as JSON, adding `scores` by id and a null `error` at each level, so that cases can expect them.
fn comparable(decision: &Decision) -> Result<Json, Diagnostic> {
    let mut json = crate::policy::to_json(decision)?;
    let mut scores = Map::new();
    for ranked in decision.full_ranking() {
        scores.entry(ranked.id).or_insert(ranked.score.into());
    }
    json["scores"] = scores.into();
    json["error"] = json["error"].take();
    if let Some(inner) = decision.then() {
        json["then"] = comparable(inner)?;
    }
    Ok(json)
}
