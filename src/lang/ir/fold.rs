//! Constant folding: evaluates at load the expressions that depend only on params or on a known option.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Locals, Node, Op, Primitive, Site};
use crate::data::schema::Type;
use crate::data::value::{Arena, Constants, Heaps, Tag, Tags, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::Input;

/// Larger results are not folded, so that a script can't make its loaded policy huge.
pub(in crate::lang) const MAX_RESULT_SIZE: usize = 1 << 14;

pub(in crate::lang) struct Folder<'a> {
    constants: &'a mut Arc<Constants>,
    arena: Arena,
    /// The record of the option that the code is specialised for, if any.
    option: Option<Value>,
    locals: Locals,
    /// The locals that are assigned once, directly from an input, each with whether that read was narrowed.
    aliases: HashMap<usize, (Input, bool)>,
    /// Errors in constant arguments, such as an invalid regular expression.
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Folder<'a> {
    pub fn fold(
        node: &Node,
        option: Option<Value>,
        constants: &'a mut Arc<Constants>,
        diagnostics: &'a mut Vec<Diagnostic>,
    ) -> Node {
        let mut folded = node.clone();
        Self::fold_in_place(&mut folded, option, constants, diagnostics);
        folded
    }

    pub fn fold_in_place(
        node: &mut Node,
        option: Option<Value>,
        constants: &'a mut Arc<Constants>,
        diagnostics: &'a mut Vec<Diagnostic>,
    ) {
        let (locals, aliases) = (Locals::of(node), HashMap::default());
        Self { constants, arena: Arena::default(), option, locals, aliases, diagnostics }.node(node);
    }

    fn node(&mut self, node: &mut Node) {
        for position in 0..node.args.len() {
            let reported = self.diagnostics.len();
            self.node(&mut node.args[position]);
            // A guard such as `params.until != "" && time(params.until) > now` makes a bad constant harmless.
            if self.diagnostics.len() > reported && is_unreachable(&node.op, &node.args[..position]) {
                self.diagnostics.truncate(reported);
            }
        }
        if let Some(input) = self.known(node) {
            return node.become_read(input);
        }
        match node.op {
            Op::If => prune_branches(&mut node.args),
            Op::And | Op::Or => prune_clauses(node),
            Op::Coalesce if let Some(value) = node.args[0].as_constant() => {
                node.args.remove(usize::from(!value.is_absent()));
            }
            Op::Block => {
                let last = node.args.pop();
                node.args.retain(|statement| !matches!(statement.op, Op::Read(_)));
                node.args.extend(last);
            }
            Op::Rule { .. } if node.args[0].as_constant() == Some(Value::Bool(false)) => {
                node.args.truncate(1)
            }
            Op::AtOption(_) if node.args[0].as_constant().is_some() => {}
            _ => return,
        }
        if node.args.len() == 1 {
            *node = node.args.remove(0);
        }
    }

    /// Returns the constant or other input that `node` reduces to, if there is one.
    fn known(&mut self, node: &mut Node) -> Option<Input> {
        let value = match (&node.op, node.args.as_slice()) {
            (Op::Read(Input::Constant(value)), _) => *value,
            (Op::Read(Input::Option), _) => self.option?,
            (Op::Local(local), _) => {
                let (input, is_narrowed) = *self.aliases.get(local)?;
                node.is_narrowed |= is_narrowed;
                return Some(input);
            }
            (Op::Set(local), [Node { op: Op::Read(input), is_narrowed, .. }])
                if self.locals.is_immutable(*local) =>
            {
                self.aliases.insert(*local, (*input, *is_narrowed));
                Value::Unit
            }
            (Op::Field(position), [record]) => {
                *self.constants.view().items(record.as_constant()?).get(*position)?
            }
            (Op::Apply(primitive, site), operands) => {
                self.prepare(*primitive, site, operands);
                self.apply(*primitive, &operands.iter().map(Node::as_constant).collect::<Option<Vec<_>>>()?)?
            }
            _ => return None,
        };
        Some(Input::Constant(value))
    }

    /// Returns `None` if the result is too large or the operation fails. An error is then raised at run time,
    /// if the code is reached.
    fn apply(&mut self, primitive: Primitive, operands: &[Value]) -> Option<Value> {
        self.arena.empty();
        let mut heaps = Heaps { constants: self.constants, borrowed: &[], arena: &mut self.arena };
        let value = primitive.apply(&mut heaps, operands).and_then(|value| heaps.keep(value)).ok()?;
        let heap = self.arena.heap();
        (heap.size() <= MAX_RESULT_SIZE).then(|| Arc::make_mut(self.constants).adopt(value, heap))
    }

    fn prepare(&mut self, primitive: Primitive, site: &Site, operands: &[Node]) {
        if let (Primitive::Call(builtin), [.., argument], [.., span]) =
            (primitive, operands, site.operands.as_slice())
            && let (Some(prepare), Some(value @ (Value::Symbol(_) | Value::Text(_)))) =
                (builtin.prepare, argument.as_constant())
        {
            let text = self.constants.view().text(value).to_owned();
            if let Err(error) = prepare(Arc::make_mut(self.constants), &text) {
                self.diagnostics.push(Diagnostic::from(error).at(span));
            }
        }
    }
}

impl Node {
    /// Replaces the node with a read of an input that has its value.
    pub fn become_read(&mut self, input: Input) {
        (self.op, self.args) = (Op::Read(input), Vec::new());
        if let Input::Constant(value) = input {
            (self.ty, self.is_narrowed) = (Self::type_of_values(&[value], &self.ty), false);
        }
    }

    /// Refines `declared`, the type of an expression, by all the values that the expression can have.
    pub fn type_of_values(values: &[Value], declared: &Type) -> Type {
        let all = |tags: Tags| values.iter().all(|value| tags.include(*value));
        match declared.present() {
            _ if all(Tag::Bool.into()) => Type::Bool,
            _ if all(Tag::Int.into()) => Type::Int,
            _ if all(Tag::Float.into()) => Type::Float,
            _ if all(Tags::NUMBER) => Type::Number,
            Type::Dynamic if all(Tags::TEXT) => Type::Text,
            present if all(Tags::PRESENT) => present.clone(),
            _ => declared.clone(),
        }
    }
}

/// Whether constants among the `earlier` operands keep the next one from running.
fn is_unreachable(op: &Op, earlier: &[Node]) -> bool {
    let is = |node: &Node, truth: bool| node.as_constant() == Some(Value::Bool(truth));
    match op {
        Op::And => earlier.iter().any(|it| is(it, false)),
        Op::Or => earlier.iter().any(|it| is(it, true)),
        Op::If => earlier.chunks(2).any(|arm| is(&arm[0], arm.len() == 2)),
        _ => false,
    }
}

fn prune_branches(args: &mut Vec<Node>) {
    let mut arm = 0;
    while arm + 1 < args.len() {
        match args[arm].as_constant() {
            Some(Value::Bool(false)) => drop(args.drain(arm..arm + 2)),
            Some(Value::Bool(true)) => {
                args.remove(arm);
                args.truncate(arm + 1);
            }
            _ => arm += 2,
        }
    }
}

fn prune_clauses(junction: &mut Node) {
    let identity = Value::Bool(matches!(junction.op, Op::And));
    junction.args.retain(|clause| clause.as_constant() != Some(identity));
    if let Some(deciding) = junction.args.iter().position(|clause| clause.as_constant().is_some()) {
        junction.args.truncate(deciding + 1);
    }
    if junction.args.is_empty() {
        junction.args.push(Node::constant(identity, Type::Bool, &junction.span));
    }
}
