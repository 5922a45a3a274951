//! Summarises a log in one pass and in bounded memory.

mod alerts;
mod attempts;
mod cells;
mod charts;
mod counts;
mod fields;
pub(crate) mod graph;
mod html;
pub(crate) mod learning;
mod markup;
mod targets;
mod text;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value as Json;

use self::alerts::Alerts;
use self::attempts::Attempts;
use self::counts::{Counts, update};
use self::fields::{ByField, FieldCounter, sorted_groups};
use self::graph::GraphReport;
use self::learning::Learning;
use self::targets::{TargetResult, Tracker};
use super::{Moments, Sessions, figure, first_figure, ran};
use crate::data::document::JsonRef;
use crate::diagnostic::{Diagnostic, count};
use crate::policy::Target;
use crate::policy::history::time_of;

pub(crate) const STYLE: &str = include_str!("style.css");
const SUCCESS_PATHS: [[&str; 2]; 3] =
    [["measures", "success"], ["outcome", "success"], ["outcome", "correct"]];
/// When the timeline has this many buckets, they are merged in pairs.
const MAX_BUCKETS: usize = 80;

/// The figures of a report. In JSON, each `Moments` appears as its mean.
#[derive(Default, Serialize)]
pub(crate) struct Report {
    name: Option<String>,
    records: u64,
    outcomes: u64,
    /// Decisions that the baseline made.
    rolled_back: u64,
    /// Decisions that a candidate made during a trial.
    by_candidate: u64,
    /// Whether the journal has older decisions than those that were read.
    #[serde(skip)]
    pub latest_only: bool,
    #[serde(flatten)]
    overall: Figures,
    options: BTreeMap<String, Figures>,
    #[serde(skip_serializing_if = "Attempts::is_unreported")]
    attempts: Attempts,
    #[serde(skip_serializing_if = "Learning::is_empty")]
    pub learning: Learning,
    /// How often each option follows each.
    transitions: BTreeMap<String, Counts>,
    by: ByField,
    timeline: Vec<Bucket>,
    /// The rate of success for each tenth of the range of confidence.
    calibration: [Calibration; 10],
    #[serde(flatten)]
    alerts: Alerts,
    /// How often each field of the outcomes held text, which no mean counts.
    #[serde(skip)]
    text_counts: Counts,
    last_time: f64,
    targets: Vec<TargetResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<GraphReport>,
}

#[derive(Default, Serialize)]
struct Figures {
    count: u64,
    reward: Moments,
    confidence: Moments,
    churn: Moments,
    terms: BTreeMap<String, Moments>,
    measures: BTreeMap<String, Moments>,
    outcome: BTreeMap<String, Moments>,
}

#[derive(Default, Serialize)]
struct Bucket {
    first_record: u64,
    time: f64,
    count: u64,
    choices: Counts,
    reward: Moments,
    churn: Moments,
    rolled_back: Moments,
}

#[derive(Default, Serialize)]
struct Calibration {
    count: u64,
    confidence: Moments,
    success: Moments,
}

/// Builds a `Report` from the lines of a log.
pub(crate) struct Reporter {
    report: Report,
    sessions: Sessions,
    fields: FieldCounter,
    bucket_size: u64,
    trackers: Vec<Tracker>,
}

fn add(moments: &mut Moments, number: Option<f64>) {
    number.into_iter().for_each(|number| moments.add(number));
}

impl Reporter {
    pub fn new(name: Option<&str>, targets: &[Target]) -> Self {
        let report = Report { name: name.map(str::to_owned), ..Report::default() };
        Self {
            report,
            sessions: Sessions::default(),
            fields: FieldCounter::default(),
            bucket_size: 1,
            trackers: targets.iter().map(Tracker::new).collect(),
        }
    }

    pub fn take(&mut self, line: &Json) {
        self.take_borrowed(line.into());
    }

    pub fn take_borrowed(&mut self, line: JsonRef<'_>) {
        let option = &*ran(line).unwrap_or("(nothing)".into());
        let switched = self.sessions.previous(line, option).map(|previous| {
            update(&mut self.report.transitions, previous, |next| counts::count(next, option));
            f64::from(u8::from(previous != option))
        });
        self.trackers.iter_mut().for_each(|tracker| tracker.take(line, option, switched));
        self.extend_timeline(line, option, switched);
        self.fields.take(line.at("state"), option);

        let (report, confidence, outcome) =
            (&mut self.report, line.at("confidence").as_f64(), line.at("outcome"));
        report.records += 1;
        report.outcomes += u64::from(!outcome.is_null() || line.at("attempts").is_array());
        report.rolled_back += u64::from(line.at("rolled_back").is_true());
        report.by_candidate += u64::from(line.at("arm").as_str() == Some("candidate"));
        if report.name.is_none() {
            report.name = line.at("name").label().map(String::from);
        }
        report.overall.add_decision(confidence, switched);
        report.overall.add_result(line);
        report.attempts.take(line);
        report.learning.take(line);
        for (name, _) in outcome.entries().filter(|(_, it)| it.as_str().is_some()) {
            counts::count(&mut report.text_counts, name);
        }
        update(&mut report.options, option, |figures| figures.add_decision(confidence, switched));
        for (tried, attempt) in super::attempts(line) {
            update(&mut report.options, tried.as_deref().unwrap_or(option), |figures| {
                figures.add_result(attempt)
            });
        }
        if let (Some(confidence), Some(success)) = (confidence, first_figure(line, &SUCCESS_PATHS)) {
            let bin = &mut report.calibration[((confidence * 10.0) as usize).min(9)];
            bin.count += 1;
            bin.confidence.add(confidence);
            bin.success.add(success);
        }
        report.alerts.take(line, report.records);
    }

    fn extend_timeline(&mut self, line: JsonRef<'_>, option: &str, switched: Option<f64>) {
        self.report.last_time = time_of(line).unwrap_or_default();
        let timeline = &mut self.report.timeline;
        if timeline.last().is_none_or(|last| last.count == self.bucket_size) {
            if timeline.len() == MAX_BUCKETS {
                let mut halves = std::mem::take(timeline).into_iter();
                timeline.extend(std::iter::from_fn(|| Some(halves.next()?.merged(halves.next()?))));
                self.bucket_size *= 2;
            }
            timeline.push(Bucket {
                first_record: self.report.records + 1,
                time: self.report.last_time,
                ..Bucket::default()
            });
        }
        let Some(bucket) = timeline.last_mut() else { return };
        bucket.count += 1;
        counts::count(&mut bucket.choices, option);
        add(&mut bucket.reward, line.at("reward").as_f64());
        add(&mut bucket.churn, switched);
        bucket.rolled_back.add(figure(line.at("rolled_back")).unwrap_or(0.0));
    }

    pub fn finish(self) -> Report {
        let targets = self.trackers.into_iter().map(Tracker::finish).collect();
        let mut report = Report { targets, by: self.fields.counts, ..self.report };
        report.alerts.finish(report.records);
        report
    }
}

impl Report {
    pub fn has_decisions(&self) -> bool {
        self.records > 0
    }

    /// Returns a warning for each field that holds numbers in some outcomes, and text in others.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let warning = |(name, times): (&String, &u64)| {
            let message = format!(
                "`outcome.{name}` is text in {}, which its mean leaves out",
                count(*times as usize, "record")
            );
            Diagnostic::warning("schema", message)
        };
        self.text_counts
            .iter()
            .filter(|(name, _)| self.overall.outcome.contains_key(*name))
            .map(warning)
            .collect()
    }
}

impl Figures {
    fn add_decision(&mut self, confidence: Option<f64>, switched: Option<f64>) {
        self.count += 1;
        add(&mut self.confidence, confidence);
        add(&mut self.churn, switched);
    }

    /// `result` is a line, or one of its attempts.
    fn add_result(&mut self, result: JsonRef<'_>) {
        add(&mut self.reward, result.at("reward").as_f64());
        let add_all = |means: &mut BTreeMap<String, Moments>, figures: JsonRef<'_>| {
            for (name, value) in figures.entries() {
                figure(value).into_iter().for_each(|number| update(means, name, |mean| mean.add(number)));
            }
        };
        add_all(&mut self.terms, result.at("terms"));
        add_all(&mut self.measures, result.at("measures"));
        add_all(&mut self.outcome, result.at("outcome"));
    }
}

impl Bucket {
    fn merged(mut self, next: Self) -> Self {
        self.count += next.count;
        next.choices
            .iter()
            .for_each(|(option, count)| update(&mut self.choices, option, |sum| *sum += count));
        self.reward.merge(next.reward);
        self.churn.merge(next.churn);
        self.rolled_back.merge(next.rolled_back);
        self
    }
}
