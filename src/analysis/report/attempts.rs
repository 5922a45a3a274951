//! How often each option fails when it is tried, and how often a fallback then saves the request.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cells::{Rows, three_decimals};
use super::counts::update;
use crate::analysis::{Moments, attempts, first_figure};
use crate::data::document::JsonRef;

const SUCCEEDED: [[&str; 2]; 4] =
    [["measures", "success"], ["measures", "ok"], ["outcome", "success"], ["outcome", "ok"]];
const FAILED: [[&str; 2]; 2] = [["measures", "failed"], ["outcome", "failed"]];

#[derive(Default, Serialize)]
pub(super) struct Attempts {
    options: BTreeMap<String, Tried>,
    /// Requests whose first attempt failed.
    first_failed: u64,
    /// Those of them whose last attempt succeeded.
    saved: u64,
    /// Whether any line has `attempts`, or names a fallback in `used`.
    #[serde(skip)]
    is_reported: bool,
}

#[derive(Default, Serialize)]
struct Tried {
    attempts: u64,
    failures: u64,
    failure_rate: Moments,
    /// Requests that it saved, as their last attempt.
    saved: u64,
}

/// Whether the outcome or the measures of an attempt say that it failed.
fn reports_failure(attempt: JsonRef<'_>) -> bool {
    let has_failed = first_figure(attempt, &FAILED).map(|failed| failed != 0.0);
    has_failed.or_else(|| first_figure(attempt, &SUCCEEDED).map(|success| success == 0.0)).unwrap_or(false)
}

impl Attempts {
    pub fn is_unreported(&self) -> bool {
        !self.is_reported
    }

    /// An attempt has failed if another follows it. A choice that `used` passes over counts as one such attempt.
    pub fn take(&mut self, line: JsonRef<'_>) {
        let has_attempts = line.at("attempts").is_array();
        if !has_attempts && line.at("outcome").is_null() {
            return;
        }
        let choice = line.at("choice").label();
        let passed_over = !has_attempts && line.at("used").label().is_some_and(|used| Some(used) != choice);
        self.is_reported |= has_attempts || passed_over;
        let mut all =
            passed_over.then_some((choice, line)).into_iter().chain(attempts(line)).enumerate().peekable();
        while let Some((position, (option, attempt))) = all.next() {
            let has_failed = all.peek().is_some() || reports_failure(attempt);
            let has_saved = position > 0 && !has_failed;
            update(&mut self.options, option.as_deref().unwrap_or("(nothing)"), |tried| {
                tried.attempts += 1;
                tried.failures += u64::from(has_failed);
                tried.failure_rate.add(f64::from(has_failed));
                tried.saved += u64::from(has_saved);
            });
            self.first_failed += u64::from(position == 0 && has_failed);
            self.saved += u64::from(has_saved);
        }
    }

    pub fn title(&self) -> String {
        format!(
            "Attempts: a fallback saved {} of the {} requests whose first attempt failed",
            self.saved, self.first_failed
        )
    }

    /// Empty unless the log reports attempts or fallbacks.
    pub fn rows(&self) -> Rows {
        let heading = ["", "attempts", "failures", "failure rate", "saved a request"].map(str::to_owned);
        let row = |(option, tried): (&String, &Tried)| {
            let [attempts, failures, saved] =
                [tried.attempts, tried.failures, tried.saved].map(|it| it.to_string());
            [option.clone(), attempts, failures, three_decimals(tried.failure_rate.mean()), saved]
        };
        [heading]
            .into_iter()
            .chain(self.options.iter().map(row))
            .filter(|_| self.is_reported)
            .map(Vec::from)
            .collect()
    }
}
