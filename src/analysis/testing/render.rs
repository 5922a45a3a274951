//! Renders the results of a policy's tests as text.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Findings, Outcome, Report};
use crate::diagnostic::table::{Cell, printable, table};
use crate::diagnostic::{BAD, GOOD, abridge_to, count, render};
use crate::policy::Policy;

const LONGEST_SHOWN: usize = 1000;
/// A catalogue may have thousands of options that never won.
const MOST_OPTIONS_SHOWN: usize = 20;

impl Report {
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
            let (style, verdict, details) = match &case.result {
                Outcome::Passed => (GOOD, "ok", &[][..]),
                Outcome::Failed(differences) => (BAD, "FAILED", differences.as_slice()),
                Outcome::Errored(error) => (BAD, "ERROR", error.diagnostics()),
            };
            lines.push(format!("{style}{verdict:6}{style:#} {}", printable(&case.name)));
            if !details.is_empty() {
                failed += 1;
                lines.push(format!("\n{}\n", render(details).trim_end()));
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
            lines.push(format!("\n{}", render(&self.untried).trim_end()));
        }
        render_coverage(&self.searches, &mut lines);
        let invariants: String = [(broken.len(), "broken"), (self.untried.len(), "not tried")]
            .into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, verdict)| format!("; {} {verdict}", count(number, "invariant")))
            .collect();
        match self.cases.len() {
            0 => lines.push(format!("\n{policy}: no cases; name files of them under `tests`{invariants}")),
            total => {
                lines.push(format!("\n{policy}: {} passed, {failed} failed{invariants}", total - failed))
            }
        }
        lines.join("\n")
    }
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
        let cause = render(std::slice::from_ref(&violation.cause));
        lines.push(format!(
            "\n{BAD}BROKEN{BAD:#} {}{within}\n\n{}\n\nThis case shows it:\n",
            violation.name,
            cause.trim_end()
        ));
        // Each value is JSON, which is YAML too.
        lines.push(format!("- name: {}", json!(format!("{} holds", violation.name))));
        if let Some(profile) = policy.profile() {
            lines.push(format!("  profile: {}", json!(profile)));
        }
        for (key, value) in case.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            lines.push(format!("  {key}: {value}"));
        }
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
fn render_coverage(searches: &[(Policy, Findings)], lines: &mut Vec<String>) {
    let total =
        |part: fn(&Findings) -> usize| searches.iter().map(|(_, findings)| part(findings)).sum::<usize>();
    let (states, observations) = (total(|it| it.states), total(|it| it.observations));
    let invariants: BTreeSet<&str> = (searches.iter().flat_map(|(policy, _)| policy.with_all_inner()))
        .flat_map(|(_, policy)| policy.invariants().concat())
        .map(|it| &*it.name)
        .collect();
    let tried = [(states, "generated state"), (observations, "generated observation")]
        .into_iter()
        .filter(|(number, _)| *number > 0);
    let tried: Vec<String> = tried.map(|(number, what)| count(number, what)).collect();
    let (tried, profiles) = (
        if tried.is_empty() { "no generated states".to_owned() } else { tried.join(" and ") },
        count(searches.len(), "profile"),
    );
    match invariants.len() {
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
