//! `if`, `&&`, `||` and `??`.
//!
//! A mispredicted branch costs as much as dozens of instructions. So in the pipeline, a short branch that does no
//! harm is run whether or not it is taken, and its result is selected afterwards. Branches with effects are treated so
//! only in loops, where they depend on the data of each round and are hardest to predict.

use super::builder::{Freedom, Label, RESULT};
use super::{Exit, Lowering};
use crate::data::schema::Type;
use crate::data::value::{Tags, Value};
use crate::lang::bytecode::{BinaryOp, Instr, Reg, Repr, UnaryOp};
use crate::lang::ir::{Node, Op};

/// The most instructions that run in place of one branch.
const MOST_SPECULATED: usize = 16;
/// Code with more nodes than this is not tried.
const MOST_SPECULATED_NODES: usize = 60;

impl Lowering<'_> {
    /// Lowers `nodes` with `attempt`, and keeps the code if all of it may run in a branch that isn't taken.
    pub(super) fn speculate<T>(&mut self, nodes: &[Node], attempt: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.is_speculating {
            return Some(attempt(self));
        }
        let size = std::cell::Cell::new(0);
        let is_unfit = |node: &Node| {
            size.set(size.get() + 1);
            size.get() > MOST_SPECULATED_NODES
                || node.is_narrowed
                || matches!(node.op, Op::Effect(..)) && !self.code.is_in_loop()
                || matches!(
                    node.op,
                    Op::Break | Op::Continue | Op::Return | Op::Loop | Op::For { .. } | Op::Count { .. }
                )
        };
        if !self.is_pipeline() || nodes.iter().any(|node| node.any(&is_unfit)) {
            return None;
        }
        let (mark, bindings) = (self.code.mark(), self.variables.count());
        self.is_speculating = true;
        let result = attempt(self);
        self.is_speculating = false;
        if self.code.unconditional_since(&mark).is_some_and(|count| count <= MOST_SPECULATED) {
            return Some(result);
        }
        self.code.roll_back(&mark);
        self.variables.truncate(bindings);
        None
    }

    /// Lowers code whose assignments and effects apply only if a condition has a value.
    pub(super) fn predicated<T>(&mut self, condition: (Reg, bool), lower: impl FnOnce(&mut Self) -> T) -> T {
        self.predicates.push(condition);
        let result = lower(self);
        self.predicates.pop();
        result
    }

    /// Returns a register that says whether the source would have come here.
    pub(super) fn predicate(&mut self) -> Reg {
        let always = self.code.constant(Value::Bool(true));
        self.predicates.clone().into_iter().fold(always, |all, (condition, when)| {
            let holds = if when { condition } else { self.not(condition) };
            self.logic(BinaryOp::And, all, holds)
        })
    }

    pub(super) fn not(&mut self, truth: Reg) -> Reg {
        match (self.code.as_constant(truth), self.code.without_not(truth, false)) {
            (Some(known), _) => self.code.constant(Value::Bool(known == Value::Bool(false))),
            (_, (opposite, true)) => opposite,
            _ => self.unary(UnaryOp::Not, truth, Repr::Bool),
        }
    }

    /// Applies `And` or `Or`.
    pub(super) fn logic(&mut self, op: BinaryOp, left: Reg, right: Reg) -> Reg {
        let identity = Value::Bool(op == BinaryOp::And);
        match [left, right].map(|side| self.code.as_constant(side).map(|it| it == identity)) {
            [Some(true), _] | [_, Some(false)] => right,
            [_, Some(true)] | [Some(false), _] => left,
            _ => self.binary(op, left, right, Repr::Bool),
        }
    }

    pub(super) fn select(&mut self, condition: Reg, then: Reg, otherwise: Reg) -> Reg {
        if let Some(known) = self.code.as_constant(condition).or((then == otherwise).then_some(Value::Unit)) {
            return if known == Value::Bool(true) { then } else { otherwise };
        }
        let repr =
            Some(self.code.repr(then)).filter(|it| *it == self.code.repr(otherwise)).unwrap_or(Repr::Any);
        let (condition, when) = self.code.without_not(condition, true);
        let (then, otherwise) = if when { (then, otherwise) } else { (otherwise, then) };
        self.code.value(Instr::Select { to: RESULT, condition, then, otherwise }, repr, Freedom::Anywhere)
    }

    /// Faults unless the condition holds, or the source wouldn't have come here.
    pub(super) fn require(&mut self, condition: Reg) {
        let is_reached = self.predicate();
        let is_skipped = self.not(is_reached);
        let condition = self.logic(BinaryOp::Or, condition, is_skipped);
        if self.code.as_constant(condition) != Some(Value::Bool(true)) {
            let (condition, when) = self.code.without_not(condition, true);
            self.code.emit_unconditional(Instr::Require { condition, when });
        }
    }

    pub(super) fn exit(&mut self, repr: Option<Repr>) -> Exit {
        Exit { label: self.code.label(), result: repr.map(|repr| self.code.temporary(repr)) }
    }

    /// Lowers a node, and stores its value as the exit's result.
    pub(super) fn give(&mut self, exit: Exit, node: &Node) {
        let value = self.optional_value(node, exit.result.map(|result| self.code.repr(result)));
        exit.result.into_iter().for_each(|result| self.code.assign(result, value));
    }

    pub(super) fn finish(&mut self, exit: Exit) -> Reg {
        self.code.bind(exit.label);
        exit.result.unwrap_or_else(|| self.unit())
    }

    /// Gives the value of `then` if the condition holds, and that of `otherwise` if not. Only one of them runs.
    pub(super) fn either(
        &mut self,
        (condition, repr): (Reg, Repr),
        then: impl FnOnce(&mut Self) -> Reg,
        otherwise: impl FnOnce(&mut Self) -> Reg,
    ) -> Reg {
        let (to, other, end) = (self.code.temporary(repr), self.code.label(), self.code.label());
        self.code.branch(condition, false, other);
        let from = then(self);
        self.code.assign(to, from);
        self.code.jump(end);
        self.code.bind(other);
        let from = otherwise(self);
        self.code.assign(to, from);
        self.code.bind(end);
        to
    }

    /// Lowers a condition. The code may jump to `if_false` early, and otherwise leaves the answer in the register.
    pub(super) fn condition(&mut self, node: &Node, if_false: Label) -> Reg {
        match node.op {
            Op::And => self.clauses(&node.args, true, if_false),
            _ => self.value(node, Repr::Bool),
        }
    }

    /// Lowers the clauses of `&&` or `||`. The code may jump to `if_decided` when a clause settles the answer.
    fn clauses(&mut self, clauses: &[Node], is_and: bool, if_decided: Label) -> Reg {
        let op = if is_and { BinaryOp::And } else { BinaryOp::Or };
        let mut answer = self.value(&clauses[0], Repr::Bool);
        for clause in clauses[1..].chunks(1) {
            let so_far = self.code.snapshot(answer);
            let joined = self.speculate(clause, |this| {
                let next = this.predicated((so_far, is_and), |this| this.value(&clause[0], Repr::Bool));
                this.logic(op, so_far, next)
            });
            answer = joined.unwrap_or_else(|| {
                self.code.branch(so_far, !is_and, if_decided);
                self.value(&clause[0], Repr::Bool)
            });
        }
        answer
    }

    pub(super) fn junction(&mut self, node: &Node) -> Reg {
        let (is_and, decided) = (matches!(node.op, Op::And), self.code.label());
        let answer = self.clauses(&node.args, is_and, decided);
        if !self.code.is_used(decided) {
            return answer;
        }
        let (to, end) = (self.code.temporary(Repr::Bool), self.code.label());
        self.code.assign(to, answer);
        self.code.jump(end);
        self.code.bind(decided);
        let from = self.code.constant(Value::Bool(!is_and));
        self.code.assign(to, from);
        self.code.bind(end);
        to
    }

    /// `arms` has a condition and a result for each arm, and then the `else` result.
    pub(super) fn branches(&mut self, arms: &[Node], repr: Option<Repr>) -> Reg {
        let (mut rest, exit) = (arms, self.exit(repr));
        while let [condition, then, later @ ..] = rest {
            let next = self.code.label();
            let holds = self.condition(condition, next);
            if !self.code.is_used(next)
                && let Some(selected) =
                    self.speculate(&rest[1..], |this| this.select_arms(holds, &rest[1..], repr))
            {
                if rest.len() == arms.len() {
                    return selected;
                }
                exit.result.into_iter().for_each(|result| self.code.assign(result, selected));
                return self.finish(exit);
            }
            self.code.branch(holds, false, next);
            self.give(exit, then);
            if repr.is_some() || !matches!(later, [only] if only.as_constant().is_some()) {
                self.code.jump(exit.label);
            }
            self.code.bind(next);
            rest = later;
        }
        rest.iter().for_each(|otherwise| self.give(exit, otherwise));
        self.finish(exit)
    }

    /// Runs every arm, and selects a result. `arms` starts with the result for `holds`.
    fn select_arms(&mut self, holds: Reg, arms: &[Node], repr: Option<Repr>) -> Reg {
        let ((first, later), holds) = (arms.split_at(1), self.code.snapshot(holds));
        let then = self.predicated((holds, true), |this| this.optional_value(&first[0], repr));
        let then = if repr.is_some() { self.code.snapshot(then) } else { then };
        let otherwise = self.predicated((holds, false), |this| match later {
            // The arms cover every case, so this one is never taken.
            [last] if last.ty == Type::Never && last.as_constant().is_some() && repr != Some(Repr::Any) => {
                then
            }
            [last] => this.optional_value(last, repr),
            _ => {
                let next = this.value(&later[0], Repr::Bool);
                this.select_arms(next, &later[1..], repr)
            }
        });
        if repr.is_some() { self.select(holds, then, otherwise) } else { self.unit() }
    }

    pub(super) fn coalesce(&mut self, value: &Node, fallback: &Node, repr: Repr) -> Reg {
        let found = self.maybe_absent(value);
        let (found, fallback) = (self.code.snapshot(found), std::slice::from_ref(fallback));
        let is_present = self.is(found, Tags::PRESENT);
        let selected = self.speculate(fallback, |this| {
            let other = this.predicated((is_present, false), |this| this.value(&fallback[0], repr));
            let selected = this.select(is_present, found, other);
            this.convert(selected, repr, &value.ty, Freedom::Anywhere)
        });
        selected.unwrap_or_else(|| {
            self.either(
                (is_present, repr),
                |this| this.convert(found, repr, &value.ty, Freedom::Fixed),
                |this| this.value(&fallback[0], repr),
            )
        })
    }

    pub(super) fn body(&mut self, body: &Node, repr: Option<Repr>) -> Reg {
        let exit = self.exit(repr);
        self.bodies.push(exit);
        self.give(exit, body);
        self.bodies.pop();
        self.finish(exit)
    }

    /// Lowers `break`, `continue` or `return`.
    pub(super) fn jump(&mut self, node: &Node) {
        let exit = match node.op {
            Op::Return => self.bodies.last().copied(),
            Op::Break => self.loops.last().map(|(exit, _)| *exit),
            _ => self.loops.last().map(|(_, label)| Exit { label: *label, result: None }),
        };
        let Some(exit) = exit else { return self.code.emit(Instr::Fail) };
        node.args.iter().for_each(|value| self.give(exit, value));
        self.code.jump(exit.label);
    }
}
