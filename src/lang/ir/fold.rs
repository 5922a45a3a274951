//! Constant folding: evaluates at load the expressions that depend only on params or on a known option.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Node, Op, Primitive, Site};
use crate::data::schema::Type;
use crate::data::value::{Arena, Constants, Heaps, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::Input;

/// Larger results are not folded, so that a script can't make its loaded policy huge.
const MAX_RESULT_SIZE: usize = 1 << 14;

pub(in crate::lang) struct Folder<'a> {
    constants: &'a mut Arc<Constants>,
    arena: Arena,
    /// The record of the option that the code is specialised for, if any.
    option: Option<Value>,
    /// How often each local is assigned to.
    writes: HashMap<usize, usize>,
    /// The locals that are assigned once, directly from an input.
    aliases: HashMap<usize, Input>,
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
        let writes = node.writes();
        Self { constants, arena: Arena::default(), option, writes, aliases: HashMap::new(), diagnostics }
            .node(node)
    }

    fn node(&mut self, node: &Node) -> Node {
        let mut args = Vec::with_capacity(node.args.len());
        for arg in &node.args {
            let reported = self.diagnostics.len();
            let folded = self.node(arg);
            // A guard such as `params.until != "" && time(params.until) > now` makes a bad constant harmless.
            if self.diagnostics.len() > reported && is_unreachable(&node.op, &args) {
                self.diagnostics.truncate(reported);
            }
            args.push(folded);
        }
        let mut folded = Node::new(node.op.clone(), args, node.ty.clone(), &node.span);
        if let Some(input) = self.known(&folded) {
            let ty = match input {
                Input::Constant(Value::Int(_)) => Type::Int,
                Input::Constant(Value::Float(_)) => Type::Float,
                _ => folded.ty,
            };
            return Node::new(Op::Read(input), Vec::new(), ty, &node.span);
        }
        match folded.op {
            Op::If => prune_branches(&mut folded.args),
            Op::And | Op::Or => prune_clauses(&mut folded),
            Op::Coalesce if let Some(value) = folded.args[0].as_constant() => {
                folded.args.remove(usize::from(!value.is_absent()));
            }
            Op::Block => {
                let last = folded.args.pop();
                folded.args.retain(|statement| !matches!(statement.op, Op::Read(_)));
                folded.args.extend(last);
            }
            _ => return folded,
        }
        if folded.args.len() == 1 { folded.args.remove(0) } else { folded }
    }

    /// Returns the constant or other input that `node` reduces to, if there is one.
    fn known(&mut self, node: &Node) -> Option<Input> {
        let value = match (&node.op, node.args.as_slice()) {
            (Op::Read(Input::Option), _) => self.option?,
            (Op::Local(local), _) => return self.aliases.get(local).copied(),
            (Op::Set(local), [Node { op: Op::Read(input), .. }]) if self.writes.get(local) == Some(&1) => {
                self.aliases.insert(*local, *input);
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
