//! What an explanation records while the declarations run: conditions, values, and the calls of `debug`.

use serde_json::Value as Json;

use super::Step;
use crate::data::value::{Value, View};
use crate::diagnostic::{Diagnostic, Span, abridge_to};
use crate::lang::runtime::{Change, Declared, Frame};

/// A call of `debug` in a loop keeps this many values from each run of its declaration.
const MOST_DEBUG_VALUES: usize = 20;
/// The items and characters that are kept of one value.
const LARGEST_VALUE: usize = 10_000;
/// The same for a per-option declaration's values together, so that a catalogue's explanation stays small.
const LARGEST_TOTAL: usize = 1_000_000;
const DEEPEST_VALUE: usize = 32;

#[derive(Default)]
pub(in crate::policy) struct Recording {
    pub conditions: Vec<ConditionTrace>,
    /// The declarations that ran, in order. Unlike the conditions, they outlast a fault.
    pub declarations: Vec<DeclarationTrace>,
    /// The id of each option, since a fault discards the offered ones.
    pub ids: Vec<String>,
    /// The choice that the policy's own declarations made, before any inner policy was asked.
    pub choice: Option<usize>,
}

/// The result of evaluating one rule's condition.
pub(in crate::policy) struct ConditionTrace {
    pub actor: usize,
    pub option: Option<usize>,
    pub held: bool,
    /// The condition with its values, or the clause of it that failed. `None` without a `when`.
    pub clause: Option<String>,
}

pub(in crate::policy) struct DeclarationTrace {
    pub keyword: &'static str,
    pub name: String,
    /// The span of the declaration's name.
    pub span: Span,
    /// One for each option, in order, or else one in all.
    pub runs: Vec<Run>,
}

/// One run of a declaration.
pub(in crate::policy) struct Run {
    pub option: Option<usize>,
    /// The value of a rule or a review is whether it fired.
    pub result: Result<Json, Diagnostic>,
    /// Each effect, with the option that it changed.
    pub changes: Vec<(usize, Change)>,
    pub debug: Vec<DebugCall>,
}

/// The values that one call of `debug` had in one run.
pub(in crate::policy) struct DebugCall {
    pub span: Span,
    pub values: Vec<Json>,
    /// How often it ran, which may be more often than `values` shows.
    pub times: usize,
}

impl Recording {
    /// Runs a declaration and records the result. `option` is the one that it runs for, if it runs for each.
    #[cold]
    pub(super) fn run(
        &mut self,
        declared: &Declared,
        option: Option<usize>,
        frame: &mut Frame<'_>,
    ) -> Step<Value> {
        let (info, options) = (&declared.info, frame.eval.standings.len());
        let unseen = self.ids.len()..options;
        self.ids.extend(unseen.map(|option| frame.heaps.view().text(frame.eval.id(option)).to_owned()));
        let size =
            option.map_or(LARGEST_VALUE, |_| (LARGEST_TOTAL / options.max(1)).clamp(100, LARGEST_VALUE));
        let copy = |view: View<'_>, value: Value| bounded_json(view, value, &mut { size }, DEEPEST_VALUE);

        let mut debug: Vec<DebugCall> = Vec::new();
        declared.code.debug(frame, &mut |span, view, value| {
            let position = debug.iter().position(|call| call.span == span).unwrap_or_else(|| {
                debug.push(DebugCall { span, values: Vec::new(), times: 0 });
                debug.len() - 1
            });
            let call = &mut debug[position];
            call.values.extend((call.times < MOST_DEBUG_VALUES).then(|| copy(view, value)));
            call.times += 1;
        });
        let earlier = frame.eval.steps.as_ref().map_or(0, Vec::len);
        let result = declared.code.run(frame);
        let steps = frame.eval.steps.as_deref().and_then(|steps| steps.get(earlier..)).unwrap_or_default();
        let run = Run {
            option,
            result: result.clone().map(|value| copy(frame.heaps.view(), value)),
            changes: steps.iter().map(|step| (step.option, step.change)).collect(),
            debug,
        };
        match self.declarations.last_mut() {
            Some(last) if last.keyword == info.keyword && last.name == info.name => last.runs.push(run),
            _ => self.declarations.push(DeclarationTrace {
                keyword: info.keyword,
                name: info.name.clone(),
                span: info.span.clone(),
                runs: vec![run],
            }),
        }
        result
    }

    /// Notes a fault in the value that the last declaration gave, such as a score that isn't finite.
    pub(super) fn note(&mut self, fault: &Diagnostic) {
        let last = self.declarations.last_mut().filter(|last| fault.span() == Some(&last.span));
        if let Some(run) = last.and_then(|last| last.runs.last_mut()).filter(|run| run.result.is_ok()) {
            run.result = Err(fault.clone());
        }
    }
}

/// Copies a value as JSON. Once it has used up `room` in items and characters, `…` stands for the rest. A number that
/// JSON can't hold becomes text.
fn bounded_json(view: View<'_>, value: Value, room: &mut usize, depth: usize) -> Json {
    *room = room.saturating_sub(1);
    match value {
        Value::Unit | Value::Missing | Value::Vacant => Json::Null,
        Value::Bool(truth) => truth.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) if number.is_finite() => number.into(),
        Value::Float(number) => number.to_string().into(),
        Value::Symbol(_) | Value::Text(_) => {
            let text = abridge_to(view.text(value), *room);
            *room = room.saturating_sub(text.chars().count());
            text.into()
        }
        Value::Array(_) | Value::Map(_) if depth == 0 => "…".into(),
        Value::Array(_) => {
            let mut items = Vec::new();
            for item in view.items(value) {
                if *room == 0 {
                    items.push("…".into());
                    break;
                }
                items.push(bounded_json(view, *item, room, depth - 1));
            }
            items.into()
        }
        Value::Map(_) => {
            let mut entries = serde_json::Map::new();
            for (key, item) in view.entries(value).filter(|(_, item)| !matches!(item, Value::Vacant)) {
                if key.len() >= *room {
                    entries.insert("…".to_owned(), "…".into());
                    break;
                }
                *room -= key.len();
                entries.insert(key.to_owned(), bounded_json(view, item, room, depth - 1));
            }
            entries.into()
        }
    }
}
