//! Renders the results of a policy's tests as text.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::{CaseResult, Findings, Outcome, Report};
use crate::diagnostic::table::{Cell, printable, table};
use crate::diagnostic::{BAD, Diagnostic, GOOD, abridge_to, count, render};
use crate::lang::runtime::DeclarationInfo;
use crate::policy::{BrokenInvariant, Policy};

const LONGEST_SHOWN: usize = 1000;
/// A catalogue may have thousands of options that never won.
const MOST_OPTIONS_SHOWN: usize = 20;

impl CaseResult {
    pub fn causes(&self) -> &[Diagnostic] {
        match &self.result {
            Outcome::Passed => &[],
            Outcome::Failed(differences) => differences,
            Outcome::Errored(error) => error.diagnostics(),
        }
    }

    /// Says what went wrong and why, with terminal styles. `None` if the case passed.
    pub fn failure(&self) -> Option<String> {
        let text = || format!("{}{}", render(self.causes()), self.diagnosis).trim_end().to_owned();
        (!matches!(self.result, Outcome::Passed)).then(text)
    }
}

impl Report {
    /// The invariants of the profiles that were searched, and of the policies inside those, by name.
    pub(super) fn invariants(&self) -> BTreeMap<&str, &DeclarationInfo> {
        let policies = self.searches.iter().flat_map(|(policy, _)| policy.with_all_inner());
        policies.flat_map(|(_, policy)| policy.invariants().concat()).map(|it| (&*it.name, it)).collect()
    }

    /// Whether every case passed, and every invariant was tried and held.
    pub fn passes(&self) -> bool {
        self.cases.iter().all(|case| matches!(case.result, Outcome::Passed))
            && self.untried.is_empty()
            && self.searches.iter().all(|(_, findings)| findings.broken_invariants.is_empty())
    }

    /// Renders the results with terminal styles.
    pub fn render(&self, policy: &str) -> String {
        let (mut lines, mut failed) = (Vec::new(), 0);
        for case in &self.cases {
            let (style, verdict) = match &case.result {
                Outcome::Passed => (GOOD, "ok"),
                Outcome::Failed(_) => (BAD, "FAILED"),
                Outcome::Errored(_) => (BAD, "ERROR"),
            };
            lines.push(format!("{style}{verdict:6}{style:#} {}", printable(&case.name)));
            if let Some(failure) = case.failure() {
                failed += 1;
                lines.push(format!("\n{failure}\n"));
            }
        }
        if !self.unfired.is_empty() {
            let row = |(name, span): &(String, _)| vec![Cell::plain(name), Cell::plain(format!("{span}"))];
            let rows: Vec<Vec<Cell>> = self.unfired.iter().map(row).collect();
            lines.push(format!("\nNo case fired\n{}", table(&rows, 2, false).trim_end()));
        }
        let mut broken = BTreeSet::new();
        for (policy, findings) in &self.searches {
            render_findings(policy, findings, &mut broken, &mut lines);
        }
        render_invalid_inputs(&self.searches, &mut lines);
        if !self.untried.is_empty() {
            let errors = Vec::from_iter(self.untried.iter().map(|(_, error)| error.clone()));
            lines.push(format!("\n{}", render(&errors).trim_end()));
        }
        if !self.searches.is_empty() {
            render_coverage(&self.searches, self.invariants().len(), &mut lines);
        }
        let invariants: String = [(broken.len(), "broken"), (self.untried.len(), "not tried")]
            .into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, verdict)| format!("; {} {verdict}", count(number, "invariant")))
            .collect();
        let passed = self.cases.len() - failed;
        let cases = match self.filtered_out.len() {
            0 if self.cases.is_empty() => "no cases; name files of them under `tests`".to_owned(),
            0 => format!("{passed} passed, {failed} failed"),
            some => format!("{passed} passed, {failed} failed, {some} filtered out"),
        };
        lines.push(format!("\n{policy}: {cases}{invariants}"));
        lines.join("\n")
    }
}

/// Renders a broken invariant, and a case that shows it.
pub(super) fn counterexample(policy: &Policy, violation: &BrokenInvariant, case: &Json) -> String {
    let cause = render(std::slice::from_ref(&violation.cause));
    let mut lines = vec![format!("{}\n\nThis case shows it:\n", cause.trim_end())];
    // Each value is JSON, which is YAML too.
    lines.push(format!("- name: {}", json!(format!("{} holds", violation.name))));
    lines.extend(policy.profile().map(|profile| format!("  profile: {}", json!(profile))));
    for (key, value) in case.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        lines.push(format!("  {key}: {value}"));
    }
    lines.join("\n")
}

/// Renders one profile's counterexamples and faults. Invariants in `broken` were shown for an earlier profile.
fn render_findings(
    policy: &Policy,
    findings: &Findings,
    broken: &mut BTreeSet<String>,
    lines: &mut Vec<String>,
) {
    let within =
        policy.profile().map(|name| format!(" in the profile `{}`", printable(name))).unwrap_or_default();
    for (violation, case) in
        findings.broken_invariants.iter().filter(|(violation, _)| broken.insert(violation.name.clone()))
    {
        let text = counterexample(policy, violation, case);
        lines.push(format!("\n{BAD}BROKEN{BAD:#} {}{within}\n\n{text}", violation.name));
    }
    if let Some((times, fault, state)) = &findings.faults {
        let (states, state) =
            (count(*times, "generated state"), abridge_to(&state.to_string(), LONGEST_SHOWN));
        lines.push(format!(
            "\n{states}{within} had no decision, such as {state}\n  {}",
            printable(&fault.one_line())
        ));
    }
}

/// Says why no valid state or observation could be generated, if none could.
fn render_invalid_inputs(searches: &[(Policy, Findings)], lines: &mut Vec<String>) {
    let findings = || searches.iter().map(|(_, findings)| findings);
    let state = findings().filter(|it| it.states == 0).find_map(|it| it.invalid_state.as_ref());
    let observation =
        findings().filter(|it| it.observations == 0).find_map(|it| it.invalid_observation.as_ref());
    for (input, refusal) in [("state", state), ("observation", observation)] {
        if let Some(refusal) = refusal {
            lines.push(format!(
                "\nNo valid {input} could be generated. The first was refused:\n  {}",
                printable(&refusal.one_line())
            ));
        }
    }
}

/// Renders how many inputs were generated in all profiles, and the rules and options that they never reached.
fn render_coverage(searches: &[(Policy, Findings)], invariants: usize, lines: &mut Vec<String>) {
    let total =
        |part: fn(&Findings) -> usize| searches.iter().map(|(_, findings)| part(findings)).sum::<usize>();
    let (states, observations) = (total(|it| it.states), total(|it| it.observations));
    let tried = [(states, "generated state"), (observations, "generated observation")]
        .into_iter()
        .filter(|(number, _)| *number > 0);
    let tried: Vec<String> = tried.map(|(number, what)| count(number, what)).collect();
    let (tried, profiles) = (
        if tried.is_empty() { "no generated states".to_owned() } else { tried.join(" and ") },
        count(searches.len(), "profile"),
    );
    match invariants {
        0 => lines.push(format!("\nTried {tried} in {profiles}; there are no invariants")),
        some => lines.push(format!(
            "\nTried {} on {tried} in {profiles}: a search, not a proof",
            count(some, "invariant")
        )),
    }
    let rules = searches
        .iter()
        .flat_map(|(policy, _)| policy.actors())
        .filter(|it| it.keyword != "scorer")
        .map(|it| &*it.name);
    let unfired: BTreeSet<&str> =
        rules.filter(|name| searches.iter().all(|(_, it)| !it.fired.contains(*name))).collect();
    let options = searches.iter().flat_map(|(policy, _)| policy.option_ids());
    let losers: BTreeSet<&str> =
        options.filter(|id| searches.iter().all(|(_, it)| !it.won.contains(*id))).collect();
    for (title, names, most) in
        [("never fired", unfired, usize::MAX), ("never won", losers, MOST_OPTIONS_SHOWN)]
            .into_iter()
            .filter(|(_, names, _)| states > 0 && !names.is_empty())
    {
        let rest =
            if names.len() > most { format!(" and {} more", names.len() - most) } else { String::new() };
        let shown = Vec::from_iter(names.into_iter().take(most)).join(", ");
        lines.push(format!("  {title}: {}{rest}", printable(&shown)));
    }
}
