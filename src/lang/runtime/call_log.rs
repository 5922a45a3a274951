//! The results of a decision's calls to plugins and to the host's scorers.
//!
//! After a fault in compiled code, the decision runs again to word the error. Such calls may be costly or have side
//! effects, so the second run takes their results from this log.

use std::ops::Range;

use super::Effect;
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

    /// Notes that a call starts. While replaying, returns what the call gave the first time, and its effects.
    #[inline]
    pub(super) fn start_call(&mut self) -> Option<Replayed> {
        match self.mode {
            Mode::Recording => self.mode = Mode::InCall,
            Mode::Replaying(done) => return self.replay_call(done),
            Mode::Off | Mode::InCall => {}
        }
        None
    }

    #[cold]
    fn replay_call(&mut self, position: usize) -> Option<Replayed> {
        let (result, effects) = self.calls.get(position).cloned()?;
        self.mode = Mode::Replaying(position + 1);
        let effects =
            self.effects[effects].iter().map(|(it, range)| (*it, self.arguments[range.clone()].to_vec()));
        Some(Replayed { result, effects: effects.collect() })
    }

    #[inline]
    pub(super) fn end_call(&mut self, result: &Result<Value, EvalError>) {
        if self.mode == Mode::InCall {
            let first_effect = self.calls.last().map_or(0, |(_, effects)| effects.end);
            self.calls.push((result.clone(), first_effect..self.effects.len()));
            self.mode = Mode::Recording;
        }
    }
}

pub(super) struct Replayed {
    pub result: Result<Value, EvalError>,
    /// Each with its arguments.
    pub effects: Vec<(Effect, Vec<Value>)>,
}
