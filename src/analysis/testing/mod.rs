//! A policy's own tests: cases in YAML, each a state and part of the decision that it should get.

mod case;
mod counters;
mod difference;
mod inputs;
pub(crate) mod inspect;
pub(crate) mod junit;
mod names;
mod observing;
mod render;
mod runner;
mod search;
mod shrink;
mod steps;
mod stored;
mod suite;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value as Json;

pub(crate) use self::case::Cases;
use self::case::{TestCase, read_cases};
use self::runner::Runner;
pub(crate) use self::search::{Findings, holds, search};
pub(crate) use self::stored::case_of_line;
pub(crate) use self::suite::Suite;
use super::OnProgress;
use crate::data::document::Node;
use crate::diagnostic::{Diagnostic, Error, Span};
use crate::lang::runtime::DeclarationInfo;
use crate::policy::{Definition, Overrides, Policy};

pub(crate) struct Report {
    pub cases: Vec<CaseResult>,
    /// The names of the cases that a filter left out.
    pub filtered_out: Vec<String>,
    /// The rules, reviews and actions, of any profile, that no case fired.
    pub unfired: Vec<(String, Span)>,
    /// The results of the search, for each profile.
    pub searches: Vec<(Policy, Findings)>,
    /// Each invariant that neither a case nor a generated input was checked against, with an error that says so.
    pub untried: Vec<(String, Diagnostic)>,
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
    /// The position of the name.
    pub span: Span,
    pub result: Outcome,
    /// For a case that didn't pass, how its decision came about. It has terminal styles.
    pub diagnosis: String,
    pub duration: Duration,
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
    run_matching(definition, overrides, search_options, None, &|_, _, _| {})
}

/// Like [`run`], but a `filter` keeps only the cases whose names contain it, in any letter case. There is then no
/// search, unless its number of states is given.
pub(crate) fn run_matching(
    definition: &mut Definition,
    overrides: &Overrides,
    search_options: SearchOptions,
    filter: Option<&str>,
    progress: OnProgress<'_>,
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
    let matches = |case: &&TestCase| {
        filter.is_none_or(|part| case.fields.name.to_lowercase().contains(&part.to_lowercase()))
    };
    let (kept, filtered_out): (Vec<&TestCase>, Vec<_>) = cases.iter().partition(matches);
    let try_case = |(position, case): (usize, &&TestCase)| {
        progress("Running cases", position, kept.len());
        runner.run(definition, case).0
    };
    let results = kept.iter().enumerate().map(try_case).collect();

    let states: Vec<Node> = cases.iter().flat_map(TestCase::states).collect();
    let bases: Vec<&Json> = states.iter().map(Node::json).collect();
    let search = |policy: Policy| {
        let has_none =
            policy.with_all_inner().iter().all(|(_, it)| it.invariants().iter().all(Vec::is_empty));
        let count = search_options.states.unwrap_or(if has_none { 1000 } else { 10_000 });
        let findings = search(&policy, &bases, (count, search_options.seed), progress);
        (policy, findings)
    };
    let is_searched = filter.is_none() || search_options.states.is_some();
    let searches: Vec<_> = policies.into_iter().filter(|_| is_searched).map(search).collect();
    unfired.retain(|_, (name, _)| filter.is_none() && !runner.fired.contains(name));
    Ok(Report {
        cases: results,
        filtered_out: filtered_out.into_iter().map(|case| case.fields.name.clone()).collect(),
        untried: untried(&searches, runner.tried),
        searches,
        unfired: unfired.into_values().collect(),
    })
}

/// Returns the mistakes in a policy's test files that can be found without running the cases.
pub(crate) fn check(definition: &mut Definition, overrides: &Overrides) -> Result<(), Error> {
    let (mut runner, mut mistakes) = (Runner::new(overrides), Vec::new());
    // A case that expects an error may be invalid on purpose.
    for case in read_cases(definition)?.iter().filter(|case| case.expect().json()["error"].is_null()) {
        let read = runner.policy(definition, case).and_then(|policy| {
            if let Some(steps) = case.steps() {
                return steps::check(&policy, case, &steps);
            }
            mistakes.extend(names::mistakes(&[&policy], &case.expect()));
            case.observations().map_or_else(|| inputs::read_state(&policy, case).map(drop), |_| Ok(()))
        });
        mistakes.extend(read.err().into_iter().flatten());
    }
    Error::unless_empty(mistakes)
}

/// Returns an error for each invariant that was never checked. `tried` names those that cases were checked against.
fn untried(searches: &[(Policy, Findings)], mut tried: BTreeSet<String>) -> Vec<(String, Diagnostic)> {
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
    unchecked.into_iter().map(|it| (it.0.name.clone(), error(it))).collect()
}
