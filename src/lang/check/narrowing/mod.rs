//! Type narrowing: after a guard such as `state.budget != ()`, the value is known to be present.

mod unions;

use super::body::Body;
use super::facts::{Fact, Facts, Path, intersection};
use crate::data::schema::Type;
use crate::data::value::Value;
use crate::lang::ir::{Locals, Node, Op, Primitive};
use crate::lang::ops::{Binary, Unary};
use crate::lang::runtime::{Input, slot};
use crate::lang::syntax::{Expr, Kind};

impl Body<'_, '_> {
    pub fn path(&self, node: &Node) -> Option<Path> {
        let under = |base: &Node, key: Path| Some(Path::Under(Box::new(self.path(base)?), Box::new(key)));
        match (&node.op, node.args.as_slice()) {
            (Op::Read(input), _) => Some(Path::Input(*input)),
            (Op::Local(local), _) => match self.pass.aliases.get(local) {
                Some(aliased) => self.path(aliased),
                None => Some(Path::Local(*local)),
            },
            (Op::Apply(Primitive::Access { .. }, _), [base, key]) => under(base, self.path(key)?),
            (Op::Field(position), [base @ Node { ty: Type::Object(object), .. }]) => {
                let name = self.checker.constants.symbol(object.names().nth(*position)?)?;
                under(base, Path::Input(Input::Constant(Value::Symbol(name))))
            }
            _ => None,
        }
    }

    /// Removes from the node's type the variants that are ruled out, and `()` if its value is known to be present.
    pub fn narrowed(&self, mut node: Node) -> Node {
        let ty = match node.op {
            Op::Local(local) if self.pass.aliases.contains_key(&local) => self.current_type(&node),
            _ => self.narrowed_type(&node, node.ty.clone()),
        };
        node.is_narrowed |= ty != node.ty;
        Node { ty, ..node }
    }

    /// Narrows `ty`, a type of the node's value, by the facts about the node's path.
    pub fn narrowed_type(&self, node: &Node, ty: Type) -> Type {
        let can_narrow = ty.may_be_absent() || ty.variants().is_some();
        let Some(path) = can_narrow.then(|| self.path(node)).flatten() else { return ty };
        let ty = self.remaining_variants(ty, &path, &self.pass.facts);
        if self.pass.facts.contains(&Fact::Present(path)) { ty.present().clone() } else { ty }
    }

    /// Adds the facts that follow from `condition` having the value `truth`.
    pub fn assume(&mut self, condition: &Node, truth: bool) {
        let shown = [self.implied_facts(condition, truth), self.tag_facts(condition, truth)];
        self.pass.facts.extend(shown.into_iter().flatten());
        if self.lowers {
            // A later clause, such as `queue.shift() > 0`, may change what an earlier one tested.
            Locals::of(condition).written().for_each(|local| self.reassigned(local, false));
        }
    }

    fn implied_facts(&self, condition: &Node, truth: bool) -> Facts {
        match (&condition.op, condition.args.as_slice()) {
            (Op::Apply(Primitive::Unary(Unary::Not), _), [inner]) => self.implied_facts(inner, !truth),
            (Op::Apply(Primitive::Expect(_), _) | Op::Body, [inner]) | (Op::Block, [.., inner]) => {
                self.implied_facts(inner, truth)
            }
            (Op::And | Op::Or, all) => {
                let each = all.iter().map(|clause| self.implied_facts(clause, truth));
                let all_decide = matches!(condition.op, Op::And) == truth;
                if all_decide {
                    each.flatten().collect()
                } else {
                    each.reduce(intersection).unwrap_or_default()
                }
            }
            (Op::Apply(Primitive::Binary(operator), _), [left, right]) if operator.is_equality() => {
                let are_equal = (*operator == Binary::Equal) == truth;
                let shows_present =
                    |other: &Node| if are_equal { !other.ty.may_be_absent() } else { other.ty == Type::Unit };
                let sides =
                    [(left, right), (right, left)].into_iter().filter(|(_, other)| shows_present(other));
                sides.flat_map(|(side, _)| self.presence_facts(side)).collect()
            }
            (Op::Apply(Primitive::Binary(Binary::In), _), [item, array])
                if truth && !array.ty.item().may_be_absent() =>
            {
                if let Type::Array(_) = array.ty {
                    self.presence_facts(item)
                } else {
                    Facts::new()
                }
            }
            _ => Facts::new(),
        }
    }

    /// Returns the facts that follow from a value being present: its path, that path's prefixes, and the
    /// inputs that are always present with it.
    fn presence_facts(&self, present: &Node) -> Facts {
        let mut facts = Vec::new();
        let mut next = self.path(present);
        while let Some(path) = next {
            next = if let Path::Under(base, _) = &path { Some(Path::clone(base)) } else { None };
            facts.push(path);
        }
        let at = |slot: usize| Path::Input(Input::Slot(slot));
        let decided = [slot::BEST, slot::CHOICE, slot::CHOSEN].map(at);
        if facts.iter().any(|fact| decided.contains(fact)) {
            facts.extend(
                decided.into_iter().chain(self.confidence_is_certain().then(|| at(slot::CONFIDENCE))),
            );
        }
        facts.into_iter().map(Fact::Present).collect()
    }

    pub fn reassigned(&mut self, local: usize, is_present: bool) {
        self.pass.facts.retain(|fact| !fact.mentions(local));
        self.pass.facts.extend(is_present.then_some(Fact::Present(Path::Local(local))));
    }

    /// Checks code that may run any number of times. Facts about the variables that it assigns are dropped first.
    pub fn repeatedly<T>(&mut self, code: &Expr, check: impl FnOnce(&mut Self) -> T) -> T {
        code.walk(&mut |expr| {
            if let Kind::Assign { variable, .. } = &expr.kind
                && let Some(&local) = self.pass.variables.get(variable)
            {
                self.reassigned(local, false);
            }
        });
        if self.lowers {
            self.forget_mutable();
        }
        self.conditionally(check)
    }

    /// Checks code that may not run. Facts that it removes stay removed, and facts that it adds are dropped
    /// afterwards.
    pub fn conditionally<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.pass.facts.clone();
        let checked = check(self);
        self.pass.facts = intersection(before, std::mem::take(&mut self.pass.facts));
        checked
    }
}
