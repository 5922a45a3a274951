//! The results of a decision's calls to plugins and to the host's scorers.
//!
//! After a fault in compiled code, the decision runs again to word the error. Such calls may be costly or have side
//! effects, so the second run takes their results from this log.

use std::ops::Range;

use super::{Effect, Frame, NativeCode};
use crate::data::value::{EvalError, Value};

#[derive(Debug, Default)]
pub(crate) struct CallLog {
    mode: Mode,
    /// Each call's result, with its range of `effects`.
    calls: Vec<(Result<Value, EvalError>, Range<usize>)>,
    /// Each effect, with its range of `arguments`.
    effects: Vec<(Effect, Range<usize>)>,
    arguments: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Mode {
    #[default]
    Off,
    Recording,
    /// A call that is being recorded hasn't returned yet.
    InCall,
    /// The number of calls that have been replayed.
    Replaying(usize),
}

impl CallLog {
    #[inline]
    pub fn record(&mut self) {
        self.mode = Mode::Recording;
        if !self.calls.is_empty() {
            self.calls.clear();
            self.effects.clear();
            self.arguments.clear();
        }
    }

    pub fn replay(&mut self) {
        self.mode = Mode::Replaying(0);
    }

    #[inline]
    pub fn stop(&mut self) {
        self.mode = Mode::Off;
    }

    /// Whether there are results to replay. They may refer to values in the arena, which must then be kept.
    #[inline]
    pub fn has_results_to_replay(&self) -> bool {
        self.mode == Mode::Replaying(0) && !self.calls.is_empty()
    }

    #[inline]
    pub(super) fn note_effect(&mut self, effect: Effect, arguments: &[Value]) {
        if self.mode == Mode::InCall {
            self.effects.push((effect, self.arguments.len()..self.arguments.len() + arguments.len()));
            self.arguments.extend_from_slice(arguments);
        }
    }
}

impl Frame<'_> {
    /// Calls a plugin or a scorer of the host, unless its result is in the log.
    pub fn call_native(
        &mut self,
        code: &dyn NativeCode,
        is_condition: bool,
        inputs: &[Value],
    ) -> Result<Value, EvalError> {
        let log = &mut self.eval.calls;
        match log.mode {
            Mode::Recording => {
                let first_effect = log.effects.len();
                log.mode = Mode::InCall;
                let result = code.call(is_condition, self, inputs);
                let log = &mut self.eval.calls;
                log.mode = Mode::Recording;
                log.calls.push((result.clone(), first_effect..log.effects.len()));
                result
            }
            Mode::Replaying(done) if let Some((result, effects)) = log.calls.get(done).cloned() => {
                log.mode = Mode::Replaying(done + 1);
                for position in effects {
                    let (effect, range) = self.eval.calls.effects[position].clone();
                    let arguments = self.eval.calls.arguments[range].to_vec();
                    self.effect(effect, &arguments)?;
                }
                result
            }
            _ => code.call(is_condition, self, inputs),
        }
    }
}
