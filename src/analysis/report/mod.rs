//! Summarises a log in one pass and in bounded memory.

mod attempts;
mod cells;
mod charts;
mod counts;
pub(crate) mod graph;
mod html;
mod markup;
mod targets;
mod text;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value as Json, json};

use self::attempts::Attempts;
use self::counts::bounded_entry;
use self::graph::GraphReport;
use self::targets::{TargetResult, Tracker};
use super::{Moments, Sessions, figure, first_figure, ran};
use crate::diagnostic::{Diagnostic, count};
use crate::policy::Target;
use crate::policy::history::{label, time_of};

pub(crate) const STYLE: &str = include_str!("style.css");
const SUCCESS_POINTERS: [&str; 3] = ["/measures/success", "/outcome/success", "/outcome/correct"];
/// When the timeline has this many buckets, they are merged in pairs.
const MAX_BUCKETS: usize = 80;
const MAX_EVENTS: usize = 1000;

type Counts = BTreeMap<String, u64>;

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
    /// How often each option follows each.
    transitions: BTreeMap<String, Counts>,
    /// For each field of the state, and each value or range of it, the options that ran.
    by: BTreeMap<String, BTreeMap<String, Counts>>,
    timeline: Vec<Bucket>,
    /// The rate of success for each tenth of the range of confidence.
    calibration: [Calibration; 10],
    alerts: Vec<Json>,
    alerts_left_out: u64,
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
            bucket_size: 1,
            trackers: targets.iter().map(Tracker::new).collect(),
        }
    }

    pub fn take(&mut self, line: &Json) {
        let option = ran(line).unwrap_or_else(|| "(nothing)".to_owned());
        let previous = self.sessions.previous(line, &option).map(str::to_owned);
        let switched = previous.as_ref().map(|previous| f64::from(u8::from(*previous != option)));
        self.trackers.iter_mut().for_each(|tracker| tracker.take(line, &option, switched));
        self.extend_timeline(line, &option, switched);

        let report = &mut self.report;
        report.records += 1;
        report.outcomes += u64::from(!line["outcome"].is_null() || line["attempts"].is_array());
        report.rolled_back += u64::from(line["rolled_back"] == true);
        report.by_candidate += u64::from(line["arm"] == "candidate");
        report.name = report.name.take().or_else(|| label(&line["name"]));
        report.overall.add_decision(line, switched);
        report.overall.add_result(line);
        report.attempts.take(line);
        for (name, _) in line["outcome"].as_object().into_iter().flatten().filter(|(_, it)| it.is_string()) {
            *bounded_entry(&mut report.text_counts, name) += 1;
        }
        bounded_entry(&mut report.options, &option).add_decision(line, switched);
        for (tried, attempt) in super::attempts(line) {
            bounded_entry(&mut report.options, tried.as_ref().unwrap_or(&option)).add_result(attempt);
        }
        previous.iter().for_each(|previous| {
            *bounded_entry(bounded_entry(&mut report.transitions, previous), &option) += 1
        });
        count_by_field(&mut report.by, "", &line["state"], &option);
        if let (Some(confidence), Some(success)) =
            (line["confidence"].as_f64(), first_figure(line, &SUCCESS_POINTERS))
        {
            let bin = &mut report.calibration[((confidence * 10.0) as usize).min(9)];
            bin.count += 1;
            bin.confidence.add(confidence);
            bin.success.add(success);
        }
        for alert in line["alerts"].as_array().into_iter().flatten().filter(|alert| alert.is_object()) {
            let mut event = alert.clone();
            (event["record"], event["order"]) = (report.records.into(), json!(line["outcome_sequence"]));
            if report.alerts.len() < MAX_EVENTS {
                report.alerts.push(event)
            } else {
                report.alerts_left_out += 1
            }
        }
    }

    fn extend_timeline(&mut self, line: &Json, option: &str, switched: Option<f64>) {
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
        *bounded_entry(&mut bucket.choices, option) += 1;
        add(&mut bucket.reward, line["reward"].as_f64());
        add(&mut bucket.churn, switched);
        bucket.rolled_back.add(figure(&line["rolled_back"]).unwrap_or(0.0));
    }

    pub fn finish(self) -> Report {
        let mut report =
            Report { targets: self.trackers.into_iter().map(Tracker::finish).collect(), ..self.report };
        // A log is in the order of decisions, and alerts came in the order of outcomes.
        report.alerts.sort_by_key(|event| event["order"].as_u64());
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
    fn add_decision(&mut self, line: &Json, switched: Option<f64>) {
        self.count += 1;
        add(&mut self.confidence, line["confidence"].as_f64());
        add(&mut self.churn, switched);
    }

    /// `result` is a line, or one of its attempts.
    fn add_result(&mut self, result: &Json) {
        add(&mut self.reward, result["reward"].as_f64());
        for (key, means) in
            [("terms", &mut self.terms), ("measures", &mut self.measures), ("outcome", &mut self.outcome)]
        {
            for (name, value) in result[key].as_object().into_iter().flatten() {
                figure(value).into_iter().for_each(|number| bounded_entry(means, name).add(number));
            }
        }
    }
}

impl Bucket {
    fn merged(mut self, next: Self) -> Self {
        self.count += next.count;
        next.choices.iter().for_each(|(option, count)| *bounded_entry(&mut self.choices, option) += count);
        self.reward.merge(next.reward);
        self.churn.merge(next.churn);
        self.rolled_back.merge(next.rolled_back);
        self
    }
}

fn count_by_field(
    by: &mut BTreeMap<String, BTreeMap<String, Counts>>,
    pointer: &str,
    value: &Json,
    option: &str,
) {
    let group = match value {
        Json::Object(fields) => {
            return fields
                .iter()
                .for_each(|(key, it)| count_by_field(by, &format!("{pointer}/{key}"), it, option));
        }
        Json::Number(number) => range_of(number.as_f64().unwrap_or_default()),
        Json::String(text) => crate::diagnostic::abridge(text),
        Json::Bool(truth) => truth.to_string(),
        Json::Array(_) | Json::Null => return,
    };
    *bounded_entry(bounded_entry(bounded_entry(by, pointer), &group), option) += 1;
}

/// Names the range that a number lies in. The edges are fixed at 1, 2, 5, 10, 20 and so on, so one pass is enough.
fn range_of(number: f64) -> String {
    if number <= 0.0 {
        return if number == 0.0 { "0" } else { "under 0" }.to_owned();
    }
    let exponent = number.log10().floor();
    let edges = [1, 2, 5, 10].map(|step| format!("{step}e{exponent}").parse().unwrap_or(number));
    let above = edges.iter().position(|edge: &f64| *edge > number).unwrap_or(3).max(1);
    format!("{} to {}", edges[above - 1], edges[above])
}

/// Returns a field's groups, with numeric ranges in ascending order.
fn sorted_groups(groups: &BTreeMap<String, Counts>) -> Vec<(&String, &Counts)> {
    let start =
        |name: &str| name.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(f64::NEG_INFINITY);
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by(|left, right| start(left.0).total_cmp(&start(right.0)));
    groups
}
