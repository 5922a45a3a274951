//! Writes the results of tests as JUnit XML, which CI systems read.

use std::time::Duration;

use anstream::adapter::strip_str;

use super::render::counterexample;
use super::{Outcome, Report};
use crate::diagnostic::{Diagnostic, Error, Span, render};

/// The results of one policy.
pub(crate) struct Suite {
    name: String,
    tests: Vec<Test>,
}

struct Test {
    name: String,
    span: Option<Span>,
    duration: Duration,
    problem: Option<Problem>,
}

struct Problem {
    /// `failure` or `error`.
    element: &'static str,
    code: String,
    message: String,
    text: String,
}

impl Problem {
    fn new(element: &'static str, causes: &[Diagnostic], text: &str) -> Self {
        let [code, message] =
            [Diagnostic::code, Diagnostic::message].map(|part| causes.first().map_or("", part).to_owned());
        Self { element, code, message, text: strip_str(text.trim_end()).to_string() }
    }

    fn error(causes: &[Diagnostic]) -> Self {
        Self::new("error", causes, &render(causes))
    }
}

impl Suite {
    /// Each case is a test, and so is each invariant. A policy that doesn't load has a single test, with the error.
    pub fn new(name: &str, result: &Result<Report, Error>) -> Self {
        let tests = match result {
            Ok(report) => cases(report).chain(invariants(report)).collect(),
            Err(error) => vec![Test {
                name: "the policy and its tests load".to_owned(),
                span: error.diagnostics().first().and_then(Diagnostic::span).cloned(),
                duration: Duration::ZERO,
                problem: Some(Problem::error(error.diagnostics())),
            }],
        };
        Self { name: name.to_owned(), tests }
    }
}

fn cases(report: &Report) -> impl Iterator<Item = Test> {
    report.cases.iter().map(|case| {
        let element = if let Outcome::Errored(_) = case.result { "error" } else { "failure" };
        let problem = case.failure().map(|text| Problem::new(element, case.causes(), &text));
        Test { name: case.name.clone(), span: Some(case.span.clone()), duration: case.duration, problem }
    })
}

fn invariants(report: &Report) -> impl Iterator<Item = Test> {
    report.invariants().into_values().map(|info| {
        let broken = report.searches.iter().find_map(|(policy, findings)| {
            let (broken, case) = findings.broken_invariants.iter().find(|(it, _)| it.name == info.name)?;
            Some(Problem::new(
                "failure",
                std::slice::from_ref(&broken.cause),
                &counterexample(policy, broken, case),
            ))
        });
        let untried = report.untried.iter().find(|(name, _)| *name == info.name);
        let problem = broken.or(untried.map(|(_, error)| Problem::error(std::slice::from_ref(error))));
        let name = format!("invariant {}", info.name);
        Test { name, span: Some(info.span.clone()), duration: Duration::ZERO, problem }
    })
}

/// Escapes text for an attribute or an element. XML can't hold most control characters at all, so they are spelt out.
fn escaped(text: &str, keeps_lines: bool) -> String {
    let escape = |it: char| match it {
        '\n' if keeps_lines => it.to_string(),
        '<' | '>' | '&' | '"' | '\t' | '\n' | '\r' => format!("&#{};", u32::from(it)),
        _ if it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}') => it.escape_unicode().to_string(),
        _ => it.to_string(),
    };
    text.chars().map(escape).collect()
}

fn attribute(name: &str, value: &str) -> String {
    format!(r#" {name}="{}""#, escaped(value, false))
}

fn totals<'a>(tests: impl Iterator<Item = &'a Test> + Clone) -> String {
    let having = |element: &str| {
        tests.clone().filter(|it| it.problem.as_ref().is_some_and(|it| it.element == element)).count()
    };
    let time: Duration = tests.clone().map(|test| test.duration).sum();
    let (count, failures, errors) = (tests.clone().count(), having("failure"), having("error"));
    format!(r#" tests="{count}" failures="{failures}" errors="{errors}" time="{:.3}""#, time.as_secs_f64())
}

pub(crate) fn document(suites: &[Suite]) -> String {
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"outweigh\"{}>\n",
        totals(suites.iter().flat_map(|suite| &suite.tests))
    );
    for Suite { name: suite, tests } in suites {
        xml += &format!("  <testsuite{}{} skipped=\"0\">\n", attribute("name", suite), totals(tests.iter()));
        for Test { name, span, duration, problem } in tests {
            xml += &format!("    <testcase{}{}", attribute("name", name), attribute("classname", suite));
            if let Some(span) = span {
                xml += &format!(r#"{} line="{}""#, attribute("file", &span.source().name), span.line());
            }
            xml += &format!(r#" time="{:.3}""#, duration.as_secs_f64());
            xml += &match problem {
                None => "/>\n".to_owned(),
                Some(Problem { element, code, message, text }) => format!(
                    ">\n      <{element}{}{}>{}</{element}>\n    </testcase>\n",
                    attribute("type", code),
                    attribute("message", message),
                    escaped(text, true)
                ),
            };
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
