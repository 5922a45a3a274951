//! Printing one answer for each record of an input, with an error in place of each that fails.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use serde::Serialize;
use serde_json::json;

use super::output::{self, CliResult, Failure};
use super::progress::suspended;
use crate::diagnostic::{Diagnostic, Error, count};
use crate::policy::Decision;

/// Progress is redrawn around each answer only if the two share a terminal.
static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());

/// The output for one batch of records.
#[derive(Default)]
pub(super) struct Answers {
    text: Vec<u8>,
    records: usize,
    /// Each with the number of its record.
    failures: Vec<(usize, Error)>,
    warnings: Vec<Diagnostic>,
}

impl Answers {
    /// Adds a line of JSON.
    pub fn add(&mut self, answer: &impl Serialize) {
        // Serializing to memory can't fail, because every key in an answer is text.
        let _ = serde_json::to_writer(&mut self.text, answer);
        self.text.push(b'\n');
    }

    pub fn add_decision(&mut self, decision: &Decision) {
        decision.write_json(&mut self.text);
        self.text.push(b'\n');
    }

    pub fn add_line(&mut self, line: &str) {
        self.text.extend_from_slice(line.as_bytes());
        self.text.push(b'\n');
    }

    pub fn warn(&mut self, warnings: Vec<Diagnostic>) {
        self.warnings.extend(warnings);
    }

    /// Counts a record whose answer has been added, or adds a line of JSON for its error.
    pub fn close(&mut self, record: usize, result: Result<(), Error>) {
        if let Err(error) = &result {
            self.add(
                &json!({"error": {"record": record, "code": error.code(), "message": error.one_line()}}),
            );
        }
        self.count(record, result.err());
    }

    /// Adds a record's answer, or its error.
    pub fn answer(&mut self, record: usize, result: Result<impl Serialize, Error>) {
        let result = result.map(|answer| self.add(&answer));
        self.close(record, result);
    }

    /// Counts a record whose answer or failure has been added already.
    pub fn count(&mut self, record: usize, failure: Option<Error>) {
        self.failures.extend(failure.map(|error| (record, error)));
        self.records += 1;
    }
}

/// Prints answers as they come, and sums up the failures at the end.
#[derive(Default)]
pub(super) struct Printer {
    records: usize,
    failures: usize,
    first_failure: Option<(usize, Error)>,
    /// The messages of the warnings that have been shown. Many records often have the same mistake.
    warned: HashSet<String>,
}

impl Printer {
    pub fn print(&mut self, mut answers: Answers, output: &mut impl Write) -> CliResult {
        answers.warnings.retain(|warning| self.warned.insert(warning.message().to_owned()));
        if !answers.warnings.is_empty() {
            output::show(&answers.warnings);
        }
        self.records += answers.records;
        self.failures += answers.failures.len();
        self.first_failure = self.first_failure.take().or(answers.failures.into_iter().next());
        let mut write = || output.write_all(&answers.text).and_then(|()| output.flush());
        Ok(if *IS_TERMINAL && !answers.text.is_empty() { suspended(write) } else { write() }?)
    }

    pub fn finish(self) -> CliResult {
        if self.records == 0 {
            output::show(&[Diagnostic::warning("empty", "the input has no records")]);
        }
        let Some((record, error)) = self.first_failure else { return Ok(()) };
        output::show(error.diagnostics());
        let (failures, records) = (self.failures, count(self.records, "record"));
        output::note(format_args!("{failures} of {records} failed; the first is record {record}"));
        Err(Failure::Reported)
    }
}
