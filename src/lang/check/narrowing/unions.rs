//! Narrowing of tagged unions: after a test such as `state.call.kind == "shell"`, only some variants are possible.
//!
//! Compiled code reads a narrowed value's fields by position, so every fact here must hold on every path to its use.

use std::sync::Arc;

use crate::data::schema::{Object, Type, Variants};
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, list};
use crate::lang::check::body::Body;
use crate::lang::check::facts::{Fact, Facts, Path, intersection};
use crate::lang::ir::{Locals, Node, Op, Primitive};
use crate::lang::ops::{Binary, Unary};
use crate::lang::runtime::Input;
use crate::lang::syntax::{Expr, Kind};

impl Body<'_, '_> {
    /// Records the variables that `code` assigns to, since they can't stand for another value.
    pub fn note_assignments(&mut self, code: &Expr) {
        code.walk(&mut |expr| {
            if let Kind::Assign { variable, .. } = &expr.kind {
                self.pass.assigned.insert(*variable);
            }
            let changed = self.changed_by(expr);
            self.pass.assigned.extend(changed);
        });
    }

    /// Makes a local an alias of its value, if that is a union or a part of one, and neither can change.
    pub fn note_alias(&mut self, local: usize, value: &Node) {
        let mut is_of_union = false;
        let mut is_constant = self.is_constant(local);
        value.walk(&mut |node| {
            is_of_union |= node.ty.variants().is_some();
            if let Op::Local(read) = node.op {
                is_of_union |= self.pass.aliases.contains_key(&read);
                is_constant &= self.is_constant(read);
            }
        });
        if is_of_union && is_constant && self.path(value).is_some() {
            self.pass.aliases.insert(local, value.clone());
        }
    }

    /// Whether a local keeps its first value. One that Rhai's functions may change has been made dynamic.
    fn is_constant(&self, local: usize) -> bool {
        !self.pass.mutable_locals.contains(&local) && self.locals[local] != Type::Dynamic
    }

    fn unaliased<'n>(&'n self, node: &'n Node) -> &'n Node {
        match node.op {
            Op::Local(local) if let Some(aliased) = self.pass.aliases.get(&local) => self.unaliased(aliased),
            _ => node,
        }
    }

    /// The map and the key, if the node reads a field by its name.
    pub fn field_access<'n>(&'n self, node: &'n Node) -> Option<(&'n Node, &'n str)> {
        let node = self.unaliased(node);
        match (&node.op, node.args.as_slice()) {
            (Op::Field(position), [base @ Node { ty: Type::Object(object), .. }]) => {
                Some((base, object.names().nth(*position)?))
            }
            (Op::Apply(Primitive::Access { .. }, _), [base, key]) => {
                Some((base, self.word(key.as_constant()?)?))
            }
            _ => None,
        }
    }

    fn word(&self, value: Value) -> Option<&str> {
        matches!(value, Value::Symbol(_)).then(|| self.checker.constants.view().text(value))
    }

    pub fn is_tag(&self, node: &Node) -> bool {
        self.field_access(node)
            .is_some_and(|(base, name)| base.ty.variants().is_some_and(|it| it.is_tag(name)))
    }

    /// The type of a path that was checked earlier, under the facts that are known now.
    pub(super) fn current_type(&self, node: &Node) -> Type {
        let node = self.unaliased(node);
        let field = self.field_access(node).and_then(|(base, name)| {
            let holder = self.current_type(base);
            let Type::Object(object) = holder.present() else { return None };
            let is_guarded = matches!(node.op, Op::Apply(Primitive::Access { optional: true }, _));
            let ty = object.fields.get(name)?.clone();
            Some(match holder {
                Type::Object(_) if !is_guarded || !ty.may_be_absent() => ty,
                Type::Lookup(_) if !is_guarded => ty.looked_up(),
                _ => ty.optional(),
            })
        });
        let declared = if let Op::Local(local) = node.op { &self.locals[local] } else { &node.ty };
        self.narrowed_type(node, field.unwrap_or_else(|| declared.clone()))
    }

    /// Removes from a union at `path` the variants that the facts rule out.
    pub(super) fn remaining_variants(&self, ty: Type, path: &Path, facts: &Facts) -> Type {
        let Some(variants) = ty.variants() else { return ty };
        let mut ruled_out = Vec::<(Vec<&str>, Vec<Option<&str>>)>::new();
        for fact in facts {
            let Fact::IsNot(field, word) = fact else { continue };
            let Some(keys) = self.keys_between(path, field) else { continue };
            match ruled_out.iter_mut().find(|(known, _)| *known == keys) {
                Some((_, words)) => words.push(word.as_deref()),
                None => ruled_out.push((keys, vec![word.as_deref()])),
            }
        }
        if ruled_out.is_empty() {
            return ty;
        }
        let union =
            variants.retain(|variant| ruled_out.iter().all(|(keys, words)| has_other(variant, keys, words)));
        let union = Type::Object(Arc::new(union));
        match ty {
            Type::Optional(_) => union.optional(),
            Type::Lookup(_) => union.looked_up(),
            _ => union,
        }
    }

    /// The names of the fields that lead from `outer` to `inner`.
    fn keys_between(&self, outer: &Path, inner: &Path) -> Option<Vec<&str>> {
        let Path::Under(base, key) = inner else { return None };
        let Path::Input(Input::Constant(key)) = **key else { return None };
        let mut keys = if **base == *outer { Vec::new() } else { self.keys_between(outer, base)? };
        keys.push(self.word(key)?);
        Some(keys)
    }

    /// Narrows the type of an array's items to the variants for which a closure's `body` can be true.
    pub fn passing_variants(&self, item: Type, parameter: usize, body: &Node) -> Type {
        self.remaining_variants(item, &Path::Local(parameter), &self.tag_facts(body, true))
    }

    /// Whether `condition` starts by testing the tag of a union for which no variant is possible any more.
    pub fn has_no_variant_left(&self, condition: &Node) -> bool {
        match (&condition.op, condition.args.first()) {
            (Op::And | Op::Or, Some(first)) => self.has_no_variant_left(first),
            (Op::Apply(Primitive::Binary(_), _), Some(tag)) => self.field_access(tag).is_some_and(|(base, _)| {
                let is_union = base.ty.variants().is_some() && self.path(base).is_some();
                is_union
                    && matches!(self.current_type(base), ty @ Type::Object(_) if ty.variants().is_some_and(Variants::is_empty))
            }),
            _ => false,
        }
    }

    /// The facts about tags that follow from `condition` having the value `truth`.
    pub(super) fn tag_facts(&self, condition: &Node, truth: bool) -> Facts {
        let mut facts = self.facts_if(condition, truth).unwrap_or_default();
        if !facts.is_empty() {
            // A local that the condition assigns to may have changed since its tag was tested.
            let locals = Locals::of(condition);
            facts.retain(|fact| !locals.written().any(|local| fact.mentions(local)));
        }
        facts
    }

    /// Like [`Self::tag_facts`], and `None` if the node can't have that value.
    fn facts_if(&self, node: &Node, truth: bool) -> Option<Facts> {
        let either = |ways: Vec<Option<Facts>>| ways.into_iter().flatten().reduce(intersection);
        match (&node.op, node.args.as_slice()) {
            (Op::Read(Input::Constant(Value::Bool(value))), _) => (*value == truth).then(Facts::new),
            (Op::Apply(Primitive::Unary(Unary::Not), _), [inner]) => self.facts_if(inner, !truth),
            (Op::Apply(Primitive::Expect(_), _), [inner]) => self.facts_if(inner, truth),
            (Op::Block, [statements @ .., last]) => {
                // The block's end is reached only if no `if … { return …; }` before it was taken.
                let ifs = statements.iter().filter(|statement| matches!(statement.op, Op::If));
                let exits =
                    ifs.flat_map(|it| it.args.chunks_exact(2).take_while(|arm| arm[1].ty == Type::Never));
                let passed = exits.flat_map(|arm| self.branch_facts(&arm[0], false));
                self.facts_if(last, truth).map(|own| passed.chain(own).collect())
            }
            (Op::Body, [inner]) => {
                let results = [inner].into_iter().chain(inner.returned());
                either(results.map(|result| self.facts_if(result, truth)).collect())
            }
            (Op::Return, _) => None,
            (Op::And | Op::Or, clauses) => {
                let each = clauses.iter().map(|clause| self.facts_if(clause, truth));
                let all_decide = matches!(node.op, Op::And) == truth;
                if all_decide {
                    Some(each.collect::<Option<Vec<_>>>()?.concat())
                } else {
                    either(each.collect())
                }
            }
            (Op::If, [arms @ .., otherwise]) => {
                let (mut ways, mut passed) = (Vec::new(), Facts::new());
                for arm in arms.chunks_exact(2) {
                    let own = self.facts_if(&arm[1], truth);
                    ways.push(own.map(|own| [&passed[..], &self.branch_facts(&arm[0], true), &own].concat()));
                    passed.extend(self.branch_facts(&arm[0], false));
                }
                ways.push(self.facts_if(otherwise, truth).map(|own| [passed, own].concat()));
                either(ways)
            }
            (Op::Apply(Primitive::Binary(operator), _), [left, right]) if operator.is_equality() => {
                let are_equal = (*operator == Binary::Equal) == truth;
                let facts = |(tag, other): (&Node, &Node)| {
                    self.comparison_facts(
                        tag,
                        are_equal,
                        &other.ty,
                        other.as_constant().into_iter().collect(),
                    )
                };
                Some([(left, right), (right, left)].into_iter().flat_map(facts).collect())
            }
            (Op::Apply(Primitive::Binary(Binary::In), _), [tag, array]) => {
                Some(self.membership_facts(tag, array, truth))
            }
            (Op::Apply(Primitive::Call(builtin), _), [array, tag]) if builtin.name == "contains" => {
                Some(self.membership_facts(tag, array, truth))
            }
            _ => Some(Facts::new()),
        }
    }

    /// The facts from the condition of an `if` that is itself part of a condition.
    fn branch_facts(&self, condition: &Node, truth: bool) -> Facts {
        // Each condition is tested for both of its values, which would take exponential time if it held another `if`.
        let mut is_simple = true;
        condition.walk(&mut |node| is_simple &= !matches!(node.op, Op::If));
        is_simple.then(|| self.facts_if(condition, truth)).flatten().unwrap_or_default()
    }

    fn membership_facts(&self, tag: &Node, array: &Node, truth: bool) -> Facts {
        let Type::Array(item) = &array.ty else { return Facts::new() };
        let constants = match (&array.op, array.as_constant()) {
            (Op::Apply(Primitive::Array, _), _) => array.args.iter().filter_map(Node::as_constant).collect(),
            (_, constant) => self.checker.constants.view().items(constant.unwrap_or_default()).to_vec(),
        };
        self.comparison_facts(tag, truth, item, constants)
    }

    /// The facts that follow if `tag` equals a value of the type `other`, or else equals none of `constants`.
    fn comparison_facts(&self, tag: &Node, is_equal: bool, other: &Type, constants: Vec<Value>) -> Facts {
        let is_of_union = self.field_access(tag).is_some_and(|(base, _)| base.ty.variants().is_some());
        let Some(path) = is_of_union.then(|| self.path(tag)).flatten() else { return Facts::new() };
        let words: Vec<Option<Arc<str>>> = match (is_equal, tag.ty.present(), other) {
            (true, Type::Enum(own), Type::Enum(given)) => {
                own.words.difference(&given.words).cloned().map(Some).chain([None]).collect()
            }
            (true, ..) => Vec::from_iter((!other.may_be_absent()).then_some(None)),
            (false, ..) => {
                let word = |value| {
                    if value == Value::Unit { Some(None) } else { Some(Some(self.word(value)?.into())) }
                };
                constants.into_iter().filter_map(word).collect()
            }
        };
        words.into_iter().map(|word| Fact::IsNot(path.clone(), word)).collect()
    }

    /// Returns an error without a position, if the node reads a field that some of a union's possible variants lack.
    pub fn lacking_field(&self, node: &Node) -> Option<Diagnostic> {
        let (base, name) = self.field_access(node).filter(|_| matches!(node.ty, Type::Optional(_)))?;
        let holder = self.current_type(base);
        let variants = holder.variants().filter(|variants| variants.may_lack(name))?;
        let (quoted, owners) = (node.span.quote(), variants.names_with(name));
        let verb = if owners.len() == 1 { "has" } else { "have" };
        let hint =
            format!("only {} {verb} `{name}`: test the tag first, or use `?.` or `??`", list(owners, "and"));
        Some(Diagnostic::error("optional", format!("`{quoted}` may be `()`")).with_hint(hint))
    }

    /// Reports the use of a field that its variant may lack. Without `?.` it is then missing, which is a fault even
    /// where `()` is allowed.
    pub fn must_not_be_lacking(&mut self, value: &Node) {
        for result in value.results() {
            let is_guarded =
                matches!(self.unaliased(result).op, Op::Apply(Primitive::Access { optional: true }, _));
            if !is_guarded && let Some(error) = self.lacking_field(result) {
                self.report(error.at(&result.span));
            }
        }
    }

    /// Checks a read of a field that only the variants which are ruled out have.
    pub fn field_of_other_variants(
        &mut self,
        base: &Node,
        variants: &Variants,
        key: &Node,
        name: &str,
    ) -> Option<Type> {
        // A function may be written for any variant, and be called with a narrowed value.
        if !self.pass.calls.is_empty() {
            return Some(Type::Optional(Arc::new(Type::Never)));
        }
        let (possible, owners) = (list(variants.names(), "or"), variants.names_with(name));
        let message = format!("`{}` is {possible} here, which has no field `{name}`", base.span.quote());
        let verb = if owners.len() == 1 { "has" } else { "have" };
        self.fail(
            "unknown-field",
            message,
            &key.span,
            Some(format!("only {} {verb} it", list(owners, "and"))),
        );
        None
    }
}

/// Whether the field that `keys` lead to can be something other than `words`, in which `None` is an absent field.
fn has_other(object: &Object, keys: &[&str], words: &[Option<&str>]) -> bool {
    let Some((key, deeper)) = keys.split_first() else { return true };
    match (object.fields.get(*key), deeper) {
        (None, _) => object.rest.is_some() || !words.contains(&None),
        (Some(Type::Enum(own)), []) => own.words.iter().any(|word| !words.contains(&Some(word))),
        (Some(Type::Object(inner)), _) => has_other(inner, deeper, words),
        _ => true,
    }
}
