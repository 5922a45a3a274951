//! The options of one decision, and what rules have done to them.

use std::ops::Range;
use std::sync::Arc;

use super::call_log::CallLog;
use super::{Candidate, Effect, OptionTable};
use crate::data::value::{EvalError, Value};
use crate::diagnostic::Span;

/// The mutable state of one decision: the options' scores, and the effects applied so far.
#[derive(Debug, Default)]
pub(crate) struct EvalState {
    pub option_table: Arc<OptionTable>,
    /// Whether scores are combined by multiplication. Negative factors are then errors.
    pub multiplies: bool,
    /// The options that offers have added. Their positions follow those of the listed ones.
    pub offered: Vec<Candidate>,
    /// One for each option.
    pub standings: Vec<Standing>,
    pub features_per_option: usize,
    /// The values of the per-option features, option by option. Each is stale until it has been written.
    pub features: Vec<Value>,
    /// For each actor, whether its condition has held.
    pub fired: Vec<bool>,
    pub forces: Vec<Force>,
    pub reasons: Vec<Reason>,
    /// The parts of every reason, which are joined into text only on demand.
    pub reason_parts: Vec<Value>,
    /// The graph changes that actions have queued, each with the index of its action.
    pub changes: Vec<(usize, crate::graph::Change)>,
    /// The index of the declaration that is running.
    pub actor: usize,
    pub actor_is_per_option: bool,
    /// The log of changes to options. It is `Some` only when the decision is being explained.
    pub steps: Option<Vec<Step>>,
    /// Each call of `debug`, with its value. It is filled only during [`Code::debug`](super::Code::debug).
    pub debug_values: Vec<(Span, Value)>,
    pub calls: CallLog,
    /// The registers on which single declarations run.
    pub registers: Registers,
}

/// The bytecode interpreter's registers. They keep a function's constants for as long as no other function runs on them.
#[derive(Debug, Default)]
pub(crate) struct Registers {
    /// The id of the function that ran last, or 0.
    pub owner: u64,
    pub values: Vec<Value>,
}

/// An option's score and veto. The layout is fixed, because native code changes them in place.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Standing {
    pub score: f64,
    /// The lowest actor that has vetoed the option, or else [`Self::NO_VETO`].
    pub veto: u64,
}

impl Standing {
    pub const NO_VETO: u64 = u64::MAX;

    #[inline(always)]
    pub fn is_eligible(self) -> bool {
        self.veto == Self::NO_VETO
    }

    /// The first rule that vetoed the option.
    pub fn vetoed_by(self) -> Option<usize> {
        (!self.is_eligible()).then_some(self.veto as usize)
    }
}

/// The option or options that an effect applies to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Position(usize),
    /// Every option with this id.
    Id(Value),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Force {
    pub actor: usize,
    pub target: Target,
    pub confidence: Option<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Reason {
    pub effect: Effect,
    pub actor: usize,
    pub option: Option<usize>,
    pub parts: Range<usize>,
}

/// One change to one option, recorded for an explanation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub actor: usize,
    pub option: usize,
    pub change: Change,
    /// The option's score afterwards.
    pub score: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change {
    Scored { value: f64, weight: f64 },
    Added(f64),
    Scaled(f64),
    Vetoed,
    Forced(Option<f64>),
}

impl EvalState {
    #[inline]
    pub fn reset(&mut self) {
        self.offered.clear();
        self.standings.clear();
        self.standings.resize(self.option_table.listed.len(), self.start());
        self.fired.fill(false);
        self.forces.clear();
        self.changes.clear();
        self.reasons.clear();
        self.reason_parts.clear();
        self.steps.iter_mut().for_each(Vec::clear);
    }

    /// The standing that every option starts with.
    #[inline]
    pub fn start(&self) -> Standing {
        Standing { score: if self.multiplies { 1.0 } else { 0.0 }, veto: Standing::NO_VETO }
    }

    pub fn offer(&mut self, option: Candidate) {
        self.offered.push(option);
        self.standings.push(self.start());
        let needed = self.feature_at(0, self.standings.len());
        self.features.resize(needed.max(self.features.len()), Value::Unit);
    }

    #[inline]
    pub fn option(&self, position: usize) -> Option<&Candidate> {
        let listed = &self.option_table.listed;
        listed.get(position).or_else(|| self.offered.get(position - listed.len()))
    }

    #[inline]
    pub fn id(&self, position: usize) -> Value {
        self.option(position).map_or(Value::Unit, |option| option.id)
    }

    /// The index in `features` of one option's feature.
    #[inline]
    pub fn feature_at(&self, row: usize, option: usize) -> usize {
        option * self.features_per_option + row
    }

    pub fn change(&mut self, option: usize, change: Change) -> Result<(), EvalError> {
        let Some(scored) = self.standings.get_mut(option) else { return Ok(()) };
        let (score, is_allowed) = match change {
            Change::Scored { value, weight } if self.multiplies => {
                let factor = if weight == 1.0 { value } else { value.powf(weight) };
                (scored.score * factor, value >= 0.0 && value.is_finite())
            }
            Change::Scored { value, weight } => (scored.score + weight * value, true),
            Change::Added(amount) => (scored.score + amount, true),
            Change::Scaled(factor) => (scored.score * factor, !self.multiplies || factor >= 0.0),
            Change::Vetoed => {
                scored.veto = scored.veto.min(self.actor as u64);
                (scored.score, true)
            }
            Change::Forced(_) => (scored.score, true),
        };
        if !(is_allowed && score.is_finite()) {
            return Err(invalid_score(change, score));
        }
        scored.score = score;
        if let Some(steps) = &mut self.steps {
            steps.push(Step { actor: self.actor, option, change, score });
        }
        Ok(())
    }
}

#[cold]
fn invalid_score(change: Change, score: f64) -> EvalError {
    EvalError::other(match change {
        Change::Scored { value, .. } | Change::Added(value) | Change::Scaled(value) if !value.is_finite() => {
            format!("it gives {value}, and a score must be finite")
        }
        Change::Scored { value, .. } | Change::Scaled(value)
            if value < 0.0 && (score.is_finite() || score.is_nan()) =>
        {
            format!("it gives {value}, and a product takes no negative values")
        }
        _ => format!("the score becomes {score}, and it must be finite"),
    })
}
