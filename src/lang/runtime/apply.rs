//! Applies effects to a decision.

use super::{Change, Effect, Force, Frame, Reason, Target};
use crate::data::value::{EvalError, Kinds, Value};

impl Frame<'_> {
    /// Applies an effect with a script's arguments. The first is an option id, which may be omitted for the
    /// frame's current option.
    #[inline(always)]
    pub fn effect(&mut self, effect: Effect, arguments: &[Value]) -> Result<(), EvalError> {
        self.eval.calls.note_effect(effect, arguments);
        if effect.is_remark() { self.remark(effect, arguments) } else { self.change(effect, arguments) }
    }

    #[inline(never)]
    fn change(&mut self, effect: Effect, arguments: &[Value]) -> Result<(), EvalError> {
        let has_id = match (effect, arguments) {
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
        self.heaps.charge(self.eval.standings.len())?;
        for option in 0..self.eval.standings.len() {
            if self.reaches(target, option) {
                self.eval.change(option, change)?;
            }
        }
        Ok(())
    }

    pub fn reaches(&self, target: Target, option: usize) -> bool {
        match target {
            Target::Position(position) => position == option,
            Target::Id(id) => self.heaps.view().same_text(id, self.eval.id(option)),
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

    #[inline(always)]
    fn remark(&mut self, effect: Effect, parts: &[Value]) -> Result<(), EvalError> {
        const OPERATIONS_PER_REASON: usize = 20;
        self.heaps.charge(OPERATIONS_PER_REASON)?;
        let first = self.eval.reason_parts.len();
        for (position, part) in parts.iter().enumerate() {
            let kept = match *part {
                Value::Symbol(_) | Value::Float(_) | Value::Int(_) => *part,
                _ => EvalError::unless(position, Kinds::ANY, *part).and_then(|()| self.heaps.keep(*part))?,
            };
            self.eval.reason_parts.push(kept);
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
