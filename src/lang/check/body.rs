//! Checking one declaration: its variables, and the walk over its expressions.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Checker;
use super::facts::Facts;
use super::lowered_locals::Lowering;
use crate::data::schema::Type;
use crate::data::value::{Kinds, Value};
use crate::diagnostic::{Diagnostic, Span, closest};
use crate::lang::ir::{Checked, Node, Op, Primitive, Site, resolve};
use crate::lang::runtime::{Reads, Vetoes};
use crate::lang::syntax::{Declaration, Expr, Kind, Literal, Stage, Variable};

/// These limits on size and depth apply after functions are inlined.
const MAX_NODES: usize = 100_000;
const MAX_DEPTH: usize = 600;
/// After this many passes, every local becomes `Dynamic`, which ends the iteration.
const MAX_PASSES: usize = 12;

/// The checker's state for one declaration. The sibling modules add its methods.
pub(super) struct Body<'c, 'a> {
    pub checker: &'c mut Checker<'a>,
    /// `None` when checking a function that is never called. No stage's restrictions apply there.
    pub stage: Option<Stage>,
    /// The join of all the types assigned to each local. This is kept between passes.
    pub locals: Vec<Type>,
    pub pass: Pass,
    /// Whether this is the second check, which lowers what the first left to the interpreter.
    pub lowers: bool,
}

/// The state of one pass over the declaration. If a pass widens a local's type, as `x += 0.5` does to an
/// integer, the code checked earlier is out of date, and another pass follows.
#[derive(Default)]
pub(super) struct Pass {
    pub diagnostics: Vec<Diagnostic>,
    pub reads: Reads,
    pub vetoes: Vetoes,
    /// The effect calls that omit the option id, which is allowed only in a per-option rule.
    pub without_id: Vec<Span>,
    /// Whether the declaration calls `rollback` or `resume`.
    pub changes_rollback: bool,
    pub foreign: Option<(String, Span)>,
    pub facts: Facts,
    /// The locals that always equal a union or a part of one, each with the node that reads that value.
    pub aliases: HashMap<usize, Node>,
    /// The variables that are assigned to after their `let`, in the declaration and the functions inlined so far.
    pub assigned: HashSet<Variable>,
    /// The locals of those variables.
    pub mutable_locals: HashSet<usize>,
    pub in_condition: bool,
    /// How many diagnostics there were when the first code that didn't parse was reached.
    pub broken_at: Option<usize>,
    pub variables: HashMap<Variable, usize>,
    /// The functions being inlined, each with the locals of its parameters.
    pub calls: Vec<(usize, Vec<usize>)>,
    /// For each enclosing loop, the joined type of its `break` values so far.
    pub breaks: Vec<Type>,
    /// The expressions and the locals that are known to hold a function or a range.
    pub opaque_expressions: Vec<(Span, Opaque)>,
    pub opaque_locals: HashMap<usize, Opaque>,
    pub lowering: Lowering,
    pub locals: usize,
    widened: bool,
    nodes: usize,
    depth: usize,
}

impl Pass {
    /// Leaves out what may only follow from a syntax error, since the code that was skipped may have been a guard.
    fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        let mut found = std::mem::take(&mut self.diagnostics);
        let later = found.split_off(self.broken_at.unwrap_or(usize::MAX).min(found.len()));
        found.extend(later.into_iter().filter(|it| !["optional", "unused-value"].contains(&it.code())));
        found
    }
}

/// A value that exists only inside Rhai's interpreter, and that no operator or built-in takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Opaque {
    Function,
    Range,
}

impl<'c, 'a> Body<'c, 'a> {
    pub fn check_declaration(checker: &'c mut Checker<'a>, index: usize) -> (Checked, Vec<Diagnostic>) {
        let declaration = &checker.module.declarations[index];
        let stage = declaration.stage;
        let mut body =
            Self { checker, stage: Some(stage), locals: Vec::new(), pass: Pass::default(), lowers: false };
        let (condition, node) = body.trees(declaration);
        condition.iter().for_each(|condition| body.results_must_be(condition, Kinds::BOOL, "a condition"));
        match stage {
            Stage::Scorer => body.results_must_be(&node, Kinds::NUMBER, "a scorer"),
            Stage::Reward => body.results_must_be(&node, Kinds::NUMBER, "a reward term"),
            Stage::Measure if node.ty != Type::Unit => {
                body.need(&node, Kinds::NUMBER | Kinds::BOOL | Kinds::UNIT);
            }
            Stage::Confidence => body.results_must_be(&node, Kinds::NUMBER, "the confidence"),
            Stage::Require => body.results_must_be(&node, Kinds::BOOL, "a requirement"),
            Stage::Invariant => body.results_must_be(&node, Kinds::BOOL, "an invariant"),
            _ if stage.acts() => body.discard(&node),
            Stage::Output | Stage::Feature => body.must_not_be_lacking(&node),
            _ => {}
        }
        body.check_option_ids();
        body.check_graph_declaration(&declaration.name.span);
        let mut is_sound = body.pass.broken_at.is_none();
        let found = body.pass.take_diagnostics();
        let Pass { reads, vetoes, foreign, locals, .. } = body.pass;
        is_sound &= !found.iter().any(Diagnostic::is_error);
        node.walk(&mut |node| is_sound &= !(matches!(node.op, Op::Foreign) && node.ty == Type::Never));
        (Checked { index, condition, body: node, locals, reads, vetoes, foreign, is_sound }, found)
    }

    /// Checks a declaration's condition and body.
    pub fn trees(&mut self, declaration: &Declaration) -> (Option<Node>, Node) {
        self.until_stable(|body| {
            declaration.condition.iter().chain([&declaration.body]).for_each(|it| body.note_assignments(it));
            body.pass.in_condition = true;
            let condition = declaration.condition.as_ref().map(|condition| body.returning(condition));
            body.pass.in_condition = false;
            condition.iter().for_each(|condition| body.assume(condition, true));
            (condition, body.returning(&declaration.body))
        })
    }

    pub fn check_uncalled(checker: &'c mut Checker<'a>, function: usize) -> Vec<Diagnostic> {
        let mut body =
            Self { checker, stage: None, locals: Vec::new(), pass: Pass::default(), lowers: false };
        body.until_stable(|body| body.inline_dynamically(function));
        body.pass.take_diagnostics()
    }

    fn until_stable<T>(&mut self, mut check: impl FnMut(&mut Self) -> T) -> T {
        let mut passes = 0;
        loop {
            self.pass = Pass::default();
            let result = check(self);
            if !self.pass.widened {
                return result;
            }
            passes += 1;
            if passes >= MAX_PASSES {
                self.locals.fill(Type::Dynamic);
            }
        }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.pass.diagnostics.push(diagnostic);
    }

    /// Reports an error, and returns a placeholder node.
    pub fn fail(&mut self, code: &'static str, message: String, span: &Span, hint: Option<String>) -> Node {
        self.report(Diagnostic::error(code, message).at(span).with_optional_hint(hint));
        Node::invalid(span)
    }

    /// Attaches a fix to the diagnostic that was reported last.
    pub fn fix(&mut self, attach: impl FnOnce(Diagnostic) -> Diagnostic) {
        let last = self.pass.diagnostics.pop().map(attach);
        self.pass.diagnostics.extend(last);
    }

    /// Marks the declaration as interpreted. `what` names the construct that the compiler doesn't support.
    pub fn foreign(&mut self, what: impl Into<String>, parts: Vec<Node>, span: &Span) -> Node {
        self.pass.foreign.get_or_insert_with(|| (what.into(), span.clone()));
        Node::new(Op::Foreign, parts, Type::Dynamic, span)
    }

    pub fn new_local(&mut self, variable: Option<Variable>, ty: Type) -> usize {
        let local = self.pass.locals;
        self.pass.locals += 1;
        match self.locals.get_mut(local) {
            Some(known) => *known = known.join(&ty).bounded(),
            None => self.locals.push(ty),
        }
        if variable.is_some_and(|variable| self.pass.assigned.contains(&variable)) {
            self.pass.mutable_locals.insert(local);
        }
        self.pass.variables.extend(variable.map(|variable| (variable, local)));
        local
    }

    pub fn widen(&mut self, local: usize, ty: &Type) {
        let joined = self.locals[local].join(ty).bounded();
        self.pass.widened |= joined != self.locals[local];
        self.locals[local] = joined;
    }

    pub fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Node> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn expr(&mut self, expr: &Expr) -> Node {
        self.pass.nodes += 1;
        if self.pass.nodes > MAX_NODES || self.pass.depth >= MAX_DEPTH {
            let is_reported = self.pass.diagnostics.iter().any(|found| found.code() == "limit");
            let message = format!(
                "with its functions written out, this is over {MAX_NODES} expressions or {MAX_DEPTH} deep"
            );
            let hint = Some("split it into features".to_owned());
            return if is_reported {
                Node::invalid(&expr.span)
            } else {
                self.fail("limit", message, &expr.span, hint)
            };
        }
        self.pass.depth += 1;
        let node = self.lowered(expr).unwrap_or_else(|| self.dispatch(expr));
        self.pass.depth -= 1;
        if !matches!(expr.kind, Kind::Variable(_)) {
            self.record(expr, &node);
        }
        node
    }

    fn dispatch(&mut self, expr: &Expr) -> Node {
        let span = &expr.span;
        match &expr.kind {
            Kind::Literal(literal) => self.literal(literal, span),
            Kind::Variable(_) | Kind::Name(_) | Kind::Access { .. } => self.chain(expr),
            _ if let Some((primitive, operands)) = resolve::primitive(self.checker.module, expr) => {
                self.primitive(primitive, expr, &operands)
            }
            Kind::Call { name, arguments, style } => self.call(expr, name, arguments, *style),
            Kind::And(all) => self.junction(all, true, span),
            Kind::Or(all) => self.junction(all, false, span),
            Kind::Coalesce(value, fallback) => self.coalesce(value, fallback, span),
            Kind::If { arms, otherwise } => self.branches(arms, otherwise.as_deref(), span),
            Kind::Block(statements) => self.block(statements, span),
            Kind::Let(variable, value) => self.declare(*variable, value, span),
            Kind::Assign { variable, keys, value } => self.assign(expr, *variable, keys, value),
            Kind::Loop(body) => self.infinite_loop(body, span),
            Kind::For { item, index, source, body } => self.for_loop((*item, *index), source, body, span),
            Kind::Break(value) => self.jump(Op::Break, value, span),
            Kind::Return(value) => self.jump(Op::Return, value, span),
            Kind::Continue => Node::new(Op::Continue, Vec::new(), Type::Never, span),
            Kind::Closure { parameters, body } => {
                let (_, body) = self.closure(parameters, &[], body);
                let node = self.foreign("a closure that isn't an array method's argument", vec![body], span);
                self.opaque(Opaque::Function, node)
            }
            Kind::Try { body, caught, handler } => {
                let body = self.repeatedly(body, |this| this.expr(body));
                self.new_local(*caught, Type::Dynamic);
                let handler = self.repeatedly(handler, |this| this.expr(handler));
                self.foreign("`try`", vec![body, handler], span)
            }
            Kind::Range { .. } => {
                let ends = self.exprs(expr.children());
                let node = self.foreign("a range outside `for`, `in` and `switch`", ends, span);
                self.opaque(Opaque::Range, node)
            }
            Kind::This => self.foreign("`this`", Vec::new(), span),
            _ => {
                self.pass.broken_at.get_or_insert(self.pass.diagnostics.len());
                Node::invalid(span)
            }
        }
    }

    fn literal(&mut self, literal: &Literal, span: &Span) -> Node {
        let mut text =
            |text: &str| (Arc::make_mut(self.checker.constants).text(text), Type::words([text], false));
        let (value, ty) = match literal {
            Literal::Unit => (Value::Unit, Type::Unit),
            Literal::Bool(truth) => (Value::Bool(*truth), Type::Bool),
            Literal::Int(number) => (Value::Int(*number), Type::Int),
            Literal::Float(number) => (Value::Float(*number), Type::Float),
            Literal::Text(word) => text(word),
            Literal::Char(character) => text(&character.to_string()),
        };
        Node::constant(value, ty, span)
    }

    /// Reports an error if `node` can't be one of `needs`, or may be `()`. Returns whether it can be one of `needs`.
    pub fn need(&mut self, node: &Node, needs: Kinds) -> bool {
        let fits = node.ty.present().kinds().overlaps(needs);
        if fits && !matches!(node.ty, Type::Unit | Type::Optional(_)) {
            return true;
        }
        let quoted = node.span.quote();
        let error = match &node.ty {
            Type::Optional(_) if fits && let Some(error) = self.lacking_field(node) => error,
            Type::Unit | Type::Optional(_) if needs.overlaps(Kinds::UNIT) && fits => return true,
            Type::Unit => Diagnostic::error("type", format!("`{quoted}` is `()`, not {needs}")),
            _ if !fits => {
                let is_truth_test = needs == Kinds::BOOL;
                let (hint, form) = if is_truth_test {
                    ("compare it with something", None)
                } else {
                    conversion(&node.ty, needs)
                };
                let error =
                    Diagnostic::error("type", format!("`{quoted}` is {}, not {needs}", node.ty.present()));
                let converted = form.map(|form| form.replace('…', node.span.text()));
                converted
                    .into_iter()
                    .fold(error.with_hint(hint), |error, it| error.with_replacement(&node.span, it))
            }
            Type::Optional(inner) => {
                let fallback = match **inner {
                    Type::Bool => "false",
                    Type::Int => "0",
                    Type::Float | Type::Number => "0.0",
                    Type::Array(_) => "[]",
                    Type::Text | Type::Formatted | Type::Enum(_) => "\"\"",
                    _ => "…",
                };
                let error =
                    Diagnostic::error("optional", format!("`{quoted}` may be `()`")).with_hint(format!(
                        "give it a fallback, as in `({quoted} ?? {fallback})`, or test it with `!= ()` first"
                    ));
                let guarded = format!("({} ?? {fallback})", node.span.text());
                let error = self.similar_option_key(node).into_iter().fold(error, Diagnostic::with_note);
                if fallback == "…" { error } else { error.with_replacement(&node.span, guarded) }
            }
            _ => return true,
        };
        self.report(error.at(&node.span));
        fits && node.ty != Type::Unit
    }

    /// A key that is misspelled in one option's data makes the right key optional, where a fallback would hide the mistake.
    fn similar_option_key(&self, node: &Node) -> Option<String> {
        let (base, name) = self.field_access(node).filter(|(base, _)| base.span.text() == "option")?;
        let Type::Object(option) = &base.ty else { return None };
        let others = option.fields.iter().filter(|(key, ty)| &***key != name && ty.may_be_absent());
        let similar = closest(name, others.map(|(key, _)| &**key))?;
        Some(format!("not every option has `{name}`, and some have `{similar}`, which may be a misspelling"))
    }

    /// Checks `expr`, and adds a run-time check unless its static type is exactly `ty`.
    pub fn exactly(&mut self, expr: &Expr, ty: Type) -> Node {
        let node = self.expr(expr);
        if node.ty == ty {
            return node;
        }
        self.need(&node, ty.kinds());
        let site = Arc::new(Site::new(&expr.span, []));
        Node::new(Op::Apply(Primitive::Expect(ty.kinds()), site), vec![node], ty, &expr.span)
    }

    fn results_must_be(&mut self, node: &Node, needs: Kinds, what: &str) {
        for result in node.results() {
            if result.ty == Type::Unit {
                let hint = "end with the value, and give every `if` an `else` and every `switch` a `_`";
                let message = format!("{what} must give {needs}, but this can end without a value");
                self.fail("type", message, &result.span, Some(hint.to_owned()));
            } else {
                self.need(result, needs);
            }
        }
    }
}

/// Returns a hint on how to convert `found` to one of `needs` and, if there is just one way, the code for it, in
/// which `…` stands for the value.
fn conversion(found: &Type, needs: Kinds) -> (&'static str, Option<&'static str>) {
    const TO_STRING: (&str, Option<&str>) = ("`to_string` makes text of any value", Some("to_string(…)"));
    match found.present() {
        Type::Float | Type::Number if needs.overlaps(Kinds::INT) => {
            ("`to_int` makes an integer of a float", Some("to_int(…)"))
        }
        Type::Text | Type::Formatted | Type::Enum(_) if needs.overlaps(Kinds::NUMBER) => {
            ("remove the quotes, or use `parse_float`", Some("parse_float(…)"))
        }
        Type::Bool if needs.overlaps(Kinds::NUMBER) => {
            ("write `if condition { 1.0 } else { 0.0 }`", Some("(if … { 1.0 } else { 0.0 })"))
        }
        Type::Array(_) | Type::Object(_) if needs.overlaps(Kinds::TEXT) && needs.overlaps(Kinds::BOOL) => {
            TO_STRING
        }
        Type::Object(_) if needs == Kinds::ARRAY => {
            ("name one of its fields, or take its `keys()` or `values()`", None)
        }
        Type::Array(_) if needs.overlaps(Kinds::NUMBER) => {
            ("take an item, or its `len()`, `sum()` or `mean()`", None)
        }
        Type::Object(_) => ("name one of its fields", None),
        _ if needs.overlaps(Kinds::TEXT) => TO_STRING,
        _ => ("check the name, and its type in the schema", None),
    }
}
