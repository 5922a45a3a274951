//! Scorers that are functions of the host's language, which see the state and the option as JSON.

use std::fmt;
use std::sync::Arc;

use crate::data::value::{EvalError, Kinds, Value};
use crate::diagnostic::Source;
use crate::lang::runtime::{ExpectedType, Frame, Native, NativeCode};

type Score = dyn Fn(&str, &str) -> Result<f64, String> + Send + Sync;

/// A scorer's name, and its function of the state and the option.
#[derive(Clone)]
pub struct HostScorer(pub String, pub Arc<Score>);

impl fmt::Debug for HostScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl HostScorer {
    pub(in crate::policy) fn native(&self) -> Native {
        let wanted = |kinds| ExpectedType { kinds, is_list: false, is_optional: false };
        Native {
            keyword: "scorer",
            name: self.0.clone(),
            description: String::new(),
            priority: 0,
            has_condition: false,
            vetoes: false,
            inputs: ["state", "option"].map(|name| (name.to_owned(), wanted(Kinds::PRESENT))).into(),
            gives: Some(wanted(Kinds::NUMBER)),
            plugin: if cfg!(target_family = "wasm") { "javascript" } else { "python" }.to_owned(),
            entry: Source::new("scorers", &self.0).span(0..self.0.len()),
            replaces: None,
            code: Box::new(self.clone()),
        }
    }
}

impl NativeCode for HostScorer {
    fn call(&self, _: bool, frame: &mut Frame<'_>, inputs: &[Value]) -> Result<Value, EvalError> {
        let json = |position: usize| {
            let shown = inputs.get(position).map(|value| frame.heaps.view().show(*value));
            serde_json::to_string(&shown).map_err(|error| EvalError::other(error.to_string()))
        };
        (self.1)(&json(0)?, &json(1)?).map(Value::Float).map_err(EvalError::other)
    }
}
