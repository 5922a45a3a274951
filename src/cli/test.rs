//! `test`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::args::PolicyArgs;
use super::output::{self, BAD, Done, Failure, GOOD};
use crate::diagnostic::{abridge_to, count};
use crate::policy::table::{Cell, printable, table};
use crate::policy::{Definition, Policy};
use crate::testing::{self, Effort, Findings, Outcome, Report};

const LONGEST_SHOWN: usize = 1000;

#[derive(Args)]
pub(super) struct Test {
    /// Policy files, whose `tests` name the cases
    #[arg(required = true, value_name = "POLICY")]
    policies: Vec<PathBuf>,
    /// How many states to generate for each profile [default: 10,000 with invariants, and 1,000 without]
    #[arg(long, value_name = "N")]
    states: Option<usize>,
    /// What the generated states are drawn from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Test {
    pub fn run(self) -> Done {
        let adjustments = self.options.adjustments()?;
        let mut all_pass = true;
        for path in &self.policies {
            match Definition::open(path).and_then(|mut definition| {
                testing::run(&mut definition, &adjustments, Effort { states: self.states, seed: self.seed })
            }) {
                Ok(report) => all_pass &= print(&path.display().to_string(), &report)?,
                Err(error) => {
                    all_pass = false;
                    output::show(error.diagnostics());
                }
            }
        }
        Failure::unless(all_pass)
    }
}

/// Whether every case passed, and every invariant held.
fn print(policy: &str, report: &Report) -> Done<bool> {
    let mut failed = 0;
    for case in &report.cases {
        let (style, verdict, details) = match &case.result {
            Outcome::Passed => (GOOD, "ok", &[][..]),
            Outcome::Differed(differences) => (BAD, "FAILED", differences.as_slice()),
            Outcome::Broke(error) => (BAD, "ERROR", error.diagnostics()),
        };
        output::print(format_args!("{style}{verdict:6}{style:#} {}", printable(&case.name)))?;
        if !details.is_empty() {
            failed += 1;
            output::print(format_args!("\n{}\n", output::render(details).trim_end()))?;
        }
    }
    if !report.unfired.is_empty() {
        let row = |(name, span): &(String, _)| vec![Cell::plain(name), Cell::plain(format!("{span}"))];
        let rows: Vec<Vec<Cell>> = report.unfired.iter().map(row).collect();
        output::print(format_args!("\nNo case fired\n{}", table(&rows, 2, false).trim_end()))?;
    }
    let mut broken = BTreeSet::new();
    for (policy, findings) in &report.searches {
        print_findings(policy, findings, &mut broken)?;
    }
    print_coverage(&report.searches)?;
    let broken_ones = if broken.is_empty() {
        String::new()
    } else {
        format!("; {} broken", count(broken.len(), "invariant"))
    };
    match report.cases.len() {
        0 => output::print(format_args!(
            "\n{policy}: no cases; name files of them under `tests`{broken_ones}"
        ))?,
        total => output::print(format_args!(
            "\n{policy}: {} passed, {failed} failed{broken_ones}",
            total - failed
        ))?,
    }
    Ok(failed == 0 && broken.is_empty())
}

/// An invariant that is in `broken` has been shown already, for another profile.
fn print_findings(policy: &Policy, findings: &Findings, broken: &mut BTreeSet<String>) -> Done {
    let within =
        policy.profile().map(|name| format!(" in the profile `{}`", printable(name))).unwrap_or_default();
    for (breach, case) in findings.breaches.iter().filter(|(breach, _)| broken.insert(breach.name.clone())) {
        let cause = output::render(std::slice::from_ref(&breach.cause));
        output::print(format_args!(
            "\n{BAD}BROKEN{BAD:#} {}{within}\n\n{}\n\nThis case shows it:\n",
            breach.name,
            cause.trim_end()
        ))?;
        // Each value is JSON, which is YAML too.
        output::print(format_args!("- name: {}", json!(format!("{} holds", breach.name))))?;
        if let Some(profile) = policy.profile() {
            output::print(format_args!("  profile: {}", json!(profile)))?;
        }
        for (key, value) in case.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            output::print(format_args!("  {key}: {value}"))?;
        }
    }
    if let Some((times, fault, state)) = &findings.faults {
        let (states, state) =
            (count(*times, "generated state"), abridge_to(&state.to_string(), LONGEST_SHOWN));
        output::print(format_args!(
            "\n{states}{within} had no decision, such as {state}\n  {}",
            printable(&fault.one_line())
        ))?;
    }
    Ok(())
}

/// What all the profiles' generated states did, and left undone.
fn print_coverage(searches: &[(Policy, Findings)]) -> Done {
    let total =
        |part: fn(&Findings) -> usize| searches.iter().map(|(_, findings)| part(findings)).sum::<usize>();
    let (states, observations) = (total(|it| it.states), total(|it| it.observations));
    let invariants: BTreeSet<&str> =
        searches.iter().flat_map(|(policy, _)| policy.invariants().concat()).map(|it| &*it.name).collect();
    let tried = [(states, "generated state"), (observations, "generated observation")]
        .into_iter()
        .filter(|(number, _)| *number > 0);
    let tried: Vec<String> = tried.map(|(number, what)| count(number, what)).collect();
    let (tried, profiles) = (
        if tried.is_empty() { "no generated states".to_owned() } else { tried.join(" and ") },
        count(searches.len(), "profile"),
    );
    match invariants.len() {
        0 => output::print(format_args!("\nTried {tried} in {profiles}; there are no invariants"))?,
        some => output::print(format_args!(
            "\nTried {} on {tried} in {profiles}: a search, not a proof",
            count(some, "invariant")
        ))?,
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
    for (title, names) in [("never fired", unfired), ("never won", losers)]
        .into_iter()
        .filter(|(_, names)| states > 0 && !names.is_empty())
    {
        output::print(format_args!("  {title}: {}", printable(&Vec::from_iter(names).join(", "))))?;
    }
    Ok(())
}
