//! The options of one decision, and the effects that rules have on them.

use std::ops::Range;
use std::sync::Arc;

use super::{Edit, Frame, OptionTable, Registers, ScoredOption};
use crate::data::value::{EvalError, Kinds, Value};

/// The mutable state of one decision: the options' scores, and the effects applied so far.
#[derive(Debug, Default)]
pub(crate) struct EvalState {
    pub option_table: Arc<OptionTable>,
    /// Whether scores are combined by multiplication. Negative factors are then errors.
    pub multiplies: bool,
    pub options: Vec<ScoredOption>,
    pub registers: Registers,
    /// The values of the per-option features, with one row for each feature and one column for each option.
    pub features: Vec<Value>,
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Add,
    Scale,
    Veto,
    Force,
    Because,
    Severity,
    Advise,
    Rollback,
    Resume,
    Edit(Edit),
}

impl Effect {
    pub const NAMES: [(&str, Self); 16] = [
        ("add", Self::Add),
        ("scale", Self::Scale),
        ("veto", Self::Veto),
        ("force", Self::Force),
        ("because", Self::Because),
        ("severity", Self::Severity),
        ("advise", Self::Advise),
        ("rollback", Self::Rollback),
        ("resume", Self::Resume),
        ("add_node", Self::Edit(Edit::AddNode)),
        ("add_edge", Self::Edit(Edit::AddEdge)),
        ("remove_node", Self::Edit(Edit::RemoveNode)),
        ("remove_edge", Self::Edit(Edit::RemoveEdge)),
        ("merge_nodes", Self::Edit(Edit::MergeNodes)),
        ("merge_alike", Self::Edit(Edit::MergeAlike)),
        ("sweep_orphans", Self::Edit(Edit::SweepOrphans)),
    ];

    /// Whether the effect is only recorded as a [`Reason`], and changes neither an option nor the graph.
    pub fn is_remark(self) -> bool {
        !matches!(self, Self::Add | Self::Scale | Self::Veto | Self::Force | Self::Edit(_))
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
    pub fn reset(&mut self, start: f64) {
        self.options.clear();
        self.options
            .extend(self.option_table.listed.iter().map(|listed| ScoredOption { score: start, ..*listed }));
        self.features.clear();
        self.forces.clear();
        self.changes.clear();
        self.reasons.clear();
        self.reason_parts.clear();
        self.steps.iter_mut().for_each(Vec::clear);
    }

    #[inline(always)]
    pub fn change(&mut self, option: usize, change: Change) -> Result<(), EvalError> {
        let Some(scored) = self.options.get_mut(option) else { return Ok(()) };
        let (score, is_allowed) = match change {
            Change::Scored { value, weight } if self.multiplies => {
                let factor = if weight == 1.0 { value } else { value.powf(weight) };
                (scored.score * factor, value >= 0.0 && value.is_finite())
            }
            Change::Scored { value, weight } => (scored.score + weight * value, true),
            Change::Added(amount) => (scored.score + amount, true),
            Change::Scaled(factor) => (scored.score * factor, !self.multiplies || factor >= 0.0),
            Change::Vetoed => {
                scored.vetoed_by.get_or_insert(self.actor);
                (scored.score, true)
            }
            Change::Forced(_) => (scored.score, true),
        };
        if !(is_allowed && score.is_finite()) {
            return Err(invalid_score(change, score));
        }
        scored.score = score;
        if let Some(steps) = &mut self.steps {
            record(steps, Step { actor: self.actor, option, change, score });
        }
        Ok(())
    }
}

#[cold]
fn record(steps: &mut Vec<Step>, step: Step) {
    steps.push(step);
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

impl Frame<'_> {
    /// Applies an effect with a script's arguments. The first is an option id, which may be omitted for the
    /// frame's current option.
    pub fn effect(&mut self, effect: Effect, arguments: &[Value]) -> Result<(), EvalError> {
        let has_id = match (effect, arguments) {
            _ if effect.is_remark() => return self.remark(effect, arguments),
            (Effect::Edit(edit), _) => return self.edit(edit, arguments),
            (Effect::Add | Effect::Scale, _) => arguments.len() == 2,
            (Effect::Force, [only]) => only.number().is_none() || !self.eval.actor_is_per_option,
            _ => !arguments.is_empty(),
        };
        let target = if has_id { self.target(arguments[0])? } else { Target::Position(self.option) };
        let position = usize::from(has_id);
        let number =
            |value: &Value| value.number().ok_or(EvalError::operand(position, Kinds::NUMBER, *value));
        let change = match (effect, arguments.get(position).map(number).transpose()?) {
            (Effect::Add, Some(amount)) => Change::Added(amount),
            (Effect::Scale, Some(factor)) => Change::Scaled(factor),
            (Effect::Force, confidence) => {
                if let Some(confidence) = confidence.filter(|confidence| !(0.0..=1.0).contains(confidence)) {
                    return Err(EvalError::other(format!(
                        "a confidence lies between 0 and 1, unlike {confidence}"
                    )));
                }
                self.eval.forces.push(Force { actor: self.eval.actor, target, confidence });
                Change::Forced(confidence)
            }
            _ => Change::Vetoed,
        };
        if let Target::Position(option) = target {
            return self.eval.change(option, change);
        }
        self.heaps.charge(self.eval.options.len())?;
        for option in 0..self.eval.options.len() {
            if self.reaches(target, option) {
                self.eval.change(option, change)?;
            }
        }
        Ok(())
    }

    pub fn reaches(&self, target: Target, option: usize) -> bool {
        match target {
            Target::Position(position) => position == option,
            Target::Id(id) => self.heaps.view().same_text(id, self.eval.options[option].id),
        }
    }

    fn target(&self, id: Value) -> Result<Target, EvalError> {
        EvalError::unless(0, Kinds::TEXT, id)?;
        let option_table = &self.eval.option_table;
        let symbol = match id {
            Value::Symbol(symbol) => Some(symbol),
            _ => self.heaps.constants.symbol(self.heaps.scan(id)?),
        };
        match symbol {
            Some(symbol) if let Some(position) = option_table.only_position(symbol) => {
                Ok(Target::Position(position))
            }
            Some(symbol) if option_table.offered.contains(&symbol) => Ok(Target::Id(Value::Symbol(symbol))),
            _ if option_table.open => Ok(Target::Id(id)),
            _ => Err(EvalError::other(format!("there is no option {:#}", self.heaps.view().show(id)))),
        }
    }

    fn remark(&mut self, effect: Effect, parts: &[Value]) -> Result<(), EvalError> {
        const OPERATIONS_PER_REASON: usize = 20;
        self.heaps.charge(OPERATIONS_PER_REASON)?;
        let first = self.eval.reason_parts.len();
        for (position, part) in parts.iter().enumerate() {
            EvalError::unless(position, Kinds::ANY, *part)?;
            self.eval.reason_parts.push(self.heaps.keep(*part)?);
        }
        let option = self.eval.actor_is_per_option.then_some(self.option);
        self.eval.reasons.push(Reason {
            effect,
            actor: self.eval.actor,
            option,
            parts: first..first + parts.len(),
        });
        Ok(())
    }
}
