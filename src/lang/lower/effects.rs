//! Scorers, rules and their effects.

use std::sync::Arc;

use super::builder::Freedom;
use super::{Lowering, Mode};
use crate::data::schema::Type;
use crate::data::value::Value;
use crate::lang::bytecode::{Actor, Adjustment, BinaryOp, Call, Callee, Instr, Reg, Repr};
use crate::lang::ir::{Node, Site};
use crate::lang::ops::Binary;
use crate::lang::runtime::{self, Effect, Force};

/// How the option of an effect is found.
enum Target {
    Position(Reg),
    /// By looking its id up in this table of positions. The flag says that the id may be no option's.
    Table(u32, bool),
}

impl Lowering<'_> {
    /// Returns whether the condition held. The pipeline marks the actor as fired instead.
    pub(super) fn rule(&mut self, actor: Actor, condition: &Node, body: &Node) -> Reg {
        let (skip, nodes) = (self.code.label(), std::slice::from_ref(body));
        if !self.is_pipeline() {
            let (held, holds) = (self.code.temporary(Repr::Bool), self.value(condition, Repr::Bool));
            self.code.emit(Instr::Move { to: held, from: holds });
            self.code.branch(held, false, skip);
            self.statement(body);
            self.code.bind(skip);
            return held;
        }
        self.actor = Some(actor);
        let holds = self.condition(condition, skip);
        let holds = self.code.snapshot(holds);
        let fire = |this: &mut Self| {
            let condition = this.predicate();
            this.code.emit_unconditional(Instr::Fire { actor: actor.number as u32, condition });
            this.statement(body);
        };
        if self.speculate(nodes, |this| this.predicated((holds, true), fire)).is_none() {
            self.code.branch(holds, false, skip);
            fire(self);
        }
        self.code.bind(skip);
        self.actor = None;
        self.unit()
    }

    pub(super) fn score(&mut self, weight: f64, value: &Node) {
        let (mut amount, weight_register) =
            (self.value(value, Repr::Float), self.code.constant(Value::Float(weight)));
        if self.multiplies() {
            let infinity = self.code.constant(Value::Float(f64::INFINITY));
            let is_finite = self.compare(Binary::Less, amount, infinity);
            self.require(is_finite);
            self.require_not_negative(amount);
        }
        if weight != 1.0 {
            amount = match self.multiplies() {
                true => self.math(("**", f64::powf), amount, weight_register),
                false => self.binary(BinaryOp::Multiply, weight_register, amount, Repr::Float),
            };
        }
        self.adjust(if self.multiplies() { Adjustment::Scale } else { Adjustment::Add }, self.option, amount);
    }

    fn multiplies(&self) -> bool {
        self.mode == Mode::Pipeline { multiplies: true }
    }

    fn require_not_negative(&mut self, factor: Reg) {
        let zero = self.code.constant(Value::Float(0.0));
        let is_allowed = self.compare(Binary::LessOrEqual, zero, factor);
        self.require(is_allowed);
    }

    /// A score that isn't finite stays so under every later change, so ranking checks that once for all of them.
    fn adjust(&mut self, how: Adjustment, option: Reg, amount: Reg) {
        let condition = self.predicate();
        self.code.emit_unconditional(Instr::Adjust { how, option, amount, condition });
    }

    pub(super) fn effect(&mut self, effect: Effect, arguments: &[Node], site: &Arc<Site>) {
        if let (Effect::Force, Some(force)) = (effect, self.known_force(arguments)) {
            self.code.call(Call { callee: Callee::Force(force), arguments: Vec::new(), site: None });
        } else if self.inline_effect(effect, arguments).is_none() {
            self.call_for_option(Callee::Effect(effect, self.actor), arguments, Some(site));
        }
    }

    fn known_force(&self, arguments: &[Node]) -> Option<Force> {
        let Value::Symbol(id) = arguments.first()?.as_constant()? else { return None };
        let confidence = match arguments.get(1) {
            Some(given) => Some(given.as_constant()?.number().filter(|it| (0.0..=1.0).contains(it))?),
            None => None,
        };
        let target = runtime::Target::Position(self.options.only_position(id)?);
        Some(Force { actor: self.actor?.number, target, confidence })
    }

    /// Changes a standing without a call. Returns `None`, before it has emitted anything, if it can't.
    fn inline_effect(&mut self, effect: Effect, arguments: &[Node]) -> Option<()> {
        let (how, id) = match (effect, arguments) {
            (Effect::Veto, id) => (Adjustment::Veto, id),
            (Effect::Add, [id @ .., amount]) if amount.ty.present().is_number() => (Adjustment::Add, id),
            (Effect::Scale, [id @ .., factor]) if factor.ty.present().is_number() => (Adjustment::Scale, id),
            _ => return None,
        };
        let (actor, target) = (self.actor?, self.target(id.first())?);
        let operands =
            self.operands(arguments, None, |node| if node.ty.is_number() { Repr::Float } else { Repr::Any });
        let amount = match arguments.last().zip(operands.last()).filter(|_| how != Adjustment::Veto) {
            Some((node, amount)) => self.convert(*amount, Repr::Float, &node.ty, Freedom::Fixed),
            None => self.code.int(actor.number as i64),
        };
        let option = match target {
            Target::Position(position) => position,
            Target::Table(table, false) => self.look_up(table, operands[0], &id[0].ty, Repr::Int),
            Target::Table(table, true) => {
                let (position, zero) =
                    (self.look_up(table, operands[0], &id[0].ty, Repr::Int), self.code.int(0));
                let is_known = self.compare(Binary::LessOrEqual, zero, position);
                self.require(is_known);
                self.binary(BinaryOp::MaxInt, position, zero, Repr::Int)
            }
        };
        if how == Adjustment::Scale && self.multiplies() {
            self.require_not_negative(amount);
        }
        self.adjust(how, option, amount);
        Some(())
    }

    fn target(&mut self, id: Option<&Node>) -> Option<Target> {
        let (Some(id), options) = (id, self.options) else {
            return self.actor?.is_per_option.then_some(Target::Position(self.option));
        };
        if let Some(Value::Symbol(symbol)) = id.as_constant() {
            return Some(Target::Position(self.code.int(options.only_position(symbol)? as i64)));
        }
        if !id.ty.present().is_text() || !options.is_closed() || options.listed.is_empty() {
            return None;
        }
        let positions = options.positions.iter().map(|(symbol, position)| (*symbol, Value::count(*position)));
        let is_id = |word: &Arc<str>| {
            self.constants.symbol(word).is_some_and(|it| options.positions.contains_key(&it))
        };
        let may_miss = !matches!(&id.ty, Type::Enum(words) if words.words.iter().all(is_id));
        Some(Target::Table(self.symbol_table(positions, Value::Int(-i64::from(may_miss)))?, may_miss))
    }

    /// Emits a call that needs to know the current option.
    pub(super) fn call_for_option(
        &mut self,
        callee: Callee,
        arguments: &[Node],
        site: Option<&Arc<Site>>,
    ) -> Reg {
        let arguments = [vec![self.option], self.values(arguments)].concat();
        self.code.call(Call { callee, arguments, site: site.cloned() })
    }
}
