//! The values of features and of `debug` calls in an explanation, as text and as JSON.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value as Json};

use super::explanation::Explanation;
use crate::diagnostic::table::{Cell, brief};
use crate::diagnostic::{Span, abridge, abridge_to};
use crate::lang::runtime::{Counter, Reads};
use crate::policy::pipeline::recording::{DebugCall, DeclarationTrace, Run};

const LONGEST_VALUE: usize = 100;
/// The values of a per-option feature share a line if that is no longer than this.
const LONGEST_LINE: usize = 80;
/// How many options' values are shown, where each takes a line.
pub(super) const MOST_LINES: usize = 8;

#[derive(JsonSchema, Serialize)]
pub(super) struct ValuesJson<'a> {
    /// The value of each feature that the decision read, except those that depend on the option.
    #[serde(skip_serializing_if = "Map::is_empty", default)]
    features: Map<String, Json>,
    /// The features that depend on the option. Each has a list of values, in the order of `ranking`.
    #[serde(skip_serializing_if = "Map::is_empty", default)]
    #[schemars(with = "std::collections::BTreeMap<String, Vec<Json>>")]
    option_features: Map<String, Json>,
    /// The calls of `debug`, once for each declaration and option that they ran for.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    debug: Vec<DebugJson<'a>>,
}

#[derive(JsonSchema, Serialize)]
#[schemars(rename = "DebugCall")]
struct DebugJson<'a> {
    /// The call, as it is written.
    call: &'a str,
    file: &'a str,
    line: usize,
    /// The declaration that was running.
    name: &'a str,
    /// An index into `ranking`, if the declaration runs for each option.
    option: Option<usize>,
    /// The first 20 values, of which there are several if the call is in a loop.
    values: &'a [Json],
    /// How often the call ran.
    times: usize,
}

/// Renders a value as a rule would write it, with floats rounded.
pub(super) fn text(value: &Json) -> String {
    match value {
        Json::Null => "()".to_owned(),
        Json::Number(number) if let Some(float) = number.as_f64().filter(|_| number.is_f64()) => {
            let digits = brief(float);
            if digits.contains(['.', 'e']) { digits } else { digits + ".0" }
        }
        Json::Array(items) => format!("[{}]", items.iter().map(text).collect::<Vec<_>>().join(", ")),
        Json::Object(entries) => {
            let entry = |(key, item): (&String, &Json)| format!("{key}: {}", text(item));
            format!("#{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Renders the values of one call, which has several if it is in a loop.
fn debug_text(call: &DebugCall) -> String {
    let values = call.values.iter().map(text).collect::<Vec<_>>().join(", then ");
    let values = abridge_to(&values, LONGEST_VALUE);
    if call.times > call.values.len() || values.ends_with('…') && call.times > 1 {
        format!("{values} ({} times)", call.times)
    } else {
        values
    }
}

/// A text for each option that a declaration ran for, or one without an option.
pub(super) type ByOption = Vec<(Option<usize>, String)>;

impl DeclarationTrace {
    pub(super) fn values(&self) -> ByOption {
        let value =
            |run: &Run| Some((run.option, abridge_to(&text(run.result.as_ref().ok()?), LONGEST_VALUE)));
        self.runs.iter().filter_map(value).collect()
    }

    /// The calls of `debug` that it made, in the order in which each first ran.
    pub(super) fn debug_calls(&self) -> Vec<(&Span, ByOption)> {
        let mut calls: Vec<(&Span, ByOption)> = Vec::new();
        for (run, call) in self.runs.iter().flat_map(|run| run.debug.iter().map(move |call| (run, call))) {
            let value = (run.option, debug_text(call));
            match calls.iter_mut().find(|(span, _)| **span == call.span) {
                Some((_, values)) => values.push(value),
                None => calls.push((&call.span, vec![value])),
            }
        }
        calls
    }
}

impl Explanation {
    /// The features that were computed, whether or not the decision read them.
    fn features(&self) -> impl Iterator<Item = &DeclarationTrace> {
        self.recording.declarations.iter().filter(|it| it.keyword == "feature")
    }

    /// Each feature's value by its name. One that depends on the option has a map by id.
    pub(crate) fn feature_values(&self) -> Map<String, Json> {
        let value = |DeclarationTrace { name, runs, .. }: &DeclarationTrace| {
            if runs[0].option.is_none() {
                return Some((name.clone(), runs[0].result.clone().ok()?));
            }
            // Of options that share an id, the first in the ranking counts, as it does for scores.
            let mut by_id = Map::new();
            for option in self.decision.order().iter().copied().chain(0..runs.len()) {
                if let Some(Run { result: Ok(value), .. }) = runs.get(option) {
                    by_id.entry(&self.recording.ids[option]).or_insert_with(|| value.clone());
                }
            }
            Some((name.clone(), by_id.into()))
        };
        self.features().filter_map(value).collect()
    }

    /// Leaves out the features that only rewards, alerts or invariants read.
    fn features_read(&self) -> impl Iterator<Item = &DeclarationTrace> {
        let extensions = &self.policy.program.extensions;
        let readers = (extensions.deciding().filter(|info| info.keyword != "feature"))
            .chain(extensions.counters.iter().flat_map(Counter::formulas))
            .chain(self.policy.learner.iter().map(|learner| &learner.info));
        let reads = Reads::of(readers);
        self.features().filter(move |feature| reads.overlaps(&["features", &feature.name]))
    }

    /// Puts the values of the options that matter most first, each with its option's label. A value that all options
    /// share is given once, without a label.
    pub(super) fn labelled(&self, values: ByOption, options: &[usize]) -> Vec<String> {
        let is_shared =
            values.len() == self.recording.ids.len() && values.windows(2).all(|it| it[0].1 == it[1].1);
        if let Some((option, value)) = values.first()
            && (option.is_none() || is_shared && values.len() > 1)
        {
            return vec![value.clone()];
        }
        let of_option = |option: &usize| {
            let (_, value) = &values[values.binary_search_by_key(&Some(*option), |(it, _)| *it).ok()?];
            Some(format!("{}: {value}", self.recorded_label(*option)))
        };
        options.iter().filter_map(of_option).collect()
    }

    /// An option's label, even if a fault has discarded the option.
    pub(super) fn recorded_label(&self, option: usize) -> String {
        if self.decision.verdict.is_ranked {
            return self.label(option);
        }
        abridge(self.recording.ids.get(option).map_or("", String::as_str))
    }

    /// The options whose values are shown: those that are `wanted`, or after a fault those that ran last.
    pub(super) fn options_of(&self, values: &ByOption, wanted: &[usize]) -> Vec<usize> {
        if self.decision.verdict.is_ranked {
            return wanted.to_vec();
        }
        values[values.len().saturating_sub(MOST_LINES)..].iter().filter_map(|(option, _)| *option).collect()
    }

    /// The rows for one feature or call. Only the first has the heading.
    fn value_rows(&self, heading: &[String], values: ByOption, options: &[usize]) -> Vec<Vec<Cell>> {
        let options = self.options_of(&values, options);
        let mut lines = self.labelled(values, &options);
        if lines.join(", ").chars().count() <= LONGEST_LINE && !lines.is_empty() {
            lines = vec![lines.join(", ")];
        } else if lines.len() > MOST_LINES {
            lines.splice(MOST_LINES.., ["…".to_owned()]);
        }
        let row = |(position, line): (usize, String)| {
            let heading =
                heading.iter().map(|it| if position == 0 { Cell::plain(it) } else { Cell::default() });
            heading.chain([Cell::plain(line)]).collect()
        };
        lines.into_iter().enumerate().map(row).collect()
    }

    pub(super) fn feature_rows(&self, options: &[usize]) -> Vec<Vec<Cell>> {
        let rows =
            |it: &DeclarationTrace| self.value_rows(std::slice::from_ref(&it.name), it.values(), options);
        self.features_read().flat_map(rows).collect()
    }

    pub(super) fn debug_rows(&self, options: &[usize]) -> Vec<Vec<Cell>> {
        let mut rows = Vec::new();
        for declaration in &self.recording.declarations {
            for (call, values) in declaration.debug_calls() {
                let place = format!("{}:{}", call.source().name, call.line());
                rows.extend(self.value_rows(
                    &[place, declaration.name.clone(), call.quote()],
                    values,
                    options,
                ));
            }
        }
        rows
    }

    /// `rank` gives an option's position in `ranking`.
    pub(super) fn values_json(&self, rank: &dyn Fn(usize) -> Option<usize>) -> ValuesJson<'_> {
        let (mut features, mut option_features, mut debug) = (Map::new(), Map::new(), Vec::new());
        for DeclarationTrace { name, runs, .. } in self.features_read() {
            let value = |run: &Run| run.result.clone().ok();
            if runs[0].option.is_none() {
                features.extend(value(&runs[0]).map(|value| (name.clone(), value)));
            } else {
                let of_option = |option: &usize| runs.get(*option).and_then(value).unwrap_or_default();
                option_features.insert(name.clone(), self.decision.listed().iter().map(of_option).collect());
            }
        }
        // After a fault, `ranking` has only the `on_error` option, and the values for the others are kept without one.
        let is_ranked = self.decision.verdict.is_ranked;
        let rank = |option: usize| {
            rank(option).filter(|_| is_ranked || self.decision.verdict.choice == Some(option))
        };
        for DeclarationTrace { name, runs, .. } in &self.recording.declarations {
            let is_listed = |run: &&Run| !is_ranked || run.option.is_none_or(|option| rank(option).is_some());
            for run in runs.iter().filter(is_listed) {
                debug.extend(run.debug.iter().map(|DebugCall { span, values, times }| DebugJson {
                    call: span.text(),
                    file: &span.source().name,
                    line: span.line(),
                    name,
                    option: run.option.and_then(rank),
                    values,
                    times: *times,
                }));
            }
        }
        ValuesJson { features, option_features, debug }
    }
}
