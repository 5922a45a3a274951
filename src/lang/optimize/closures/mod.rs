//! Expands the array methods that take a closure to plain loops, and counts each loop's operations.
//!
//! In the pipeline, a chain such as `a.filter(f).map(g).sum()` becomes one loop, with no array in between.

mod stream;

use std::sync::Arc;

use crate::data::schema::Type;
use crate::data::value::{Kinds, Value};
use crate::diagnostic::Span;
use crate::lang::builtins;
use crate::lang::ir::{Locals, Node, Op, Primitive, Site, Uses};
use crate::lang::ops::Binary;
use crate::lang::ops::each::Each;
use crate::lang::stack;

/// Fusing changes the order of the closures' calls, and so which of two faults comes first.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fusion {
    On,
    Off,
}

pub(super) fn expand(tree: &mut Node, fusion: Fusion) {
    let locals = Locals::of(tree);
    Expander { next_local: locals.end(), locals, fusion }.node(tree);
}

struct Closure {
    parameters: Vec<usize>,
    /// It faults if its result is of a kind that the method doesn't take.
    body: Node,
}

/// What happens to each item on its way to the consumer.
enum Adapter {
    Map(Closure),
    Filter(Closure),
    Present,
}

/// What makes one result of the items.
enum Consumer {
    Collect,
    Len,
    Last,
    Sum,
    Mean,
    /// `min` or `max`, with the value that every item wins against.
    Extreme(&'static str, Value),
    /// `some`, `all`, `find` or `index_of`.
    Search(Each, Closure),
    Reduce(Closure, Node),
}

/// The items of an array, after some adapters.
struct Stream {
    source: Node,
    adapters: Vec<Adapter>,
    /// The operations that one item counts for.
    cost: usize,
    /// Where a source that isn't an array is reported.
    site: Arc<Site>,
}

struct Expander {
    locals: Locals,
    next_local: usize,
    fusion: Fusion,
}

impl Expander {
    fn node(&mut self, node: &mut Node) {
        stack::maybe_grow(128 << 10, 1 << 20, || {
            if let Op::Loop | Op::For { .. } | Op::Count { .. } = node.op {
                self.count_rounds(node);
            } else if let Some(expanded) = self.method(node) {
                *node = expanded;
            } else {
                node.args.iter_mut().for_each(|arg| self.node(arg));
            }
        });
    }

    fn count_rounds(&mut self, node: &mut Node) {
        let (cost, site) = (node.args.last().map_or(0, Node::size), Arc::new(Site::new(&node.span, [])));
        node.args.iter_mut().for_each(|arg| self.node(arg));
        self.charge(node, cost, site);
    }

    /// Makes a loop count its operations. In the pipeline, one whose length is known pays for all its rounds at once.
    fn charge(&mut self, node: &mut Node, cost: usize, site: Arc<Site>) {
        let span = &node.span.clone();
        let charge = |times: Node| Node::statement(Op::Charge(cost, site), vec![times], span);
        if let (Op::For { .. }, Fusion::On) = (&node.op, self.fusion) {
            let (keep, array) = self.variable(node.args[0].take());
            node.args[0] = Node::block(
                vec![keep, charge(Node::call("len", vec![array.clone()], Type::Int)), array],
                span,
            );
        } else if matches!(node.op, Op::Count { .. })
            && self.fusion == Fusion::On
            && !node.args[2].any(&|it| matches!(it.op, Op::Break | Op::Return))
        {
            let [(keep_from, from), (keep_to, to)] = [0, 1].map(|end| self.variable(node.args[end].take()));
            let rounds = Node::binary(Binary::Subtract, to.clone(), from.clone(), Type::Int);
            let rounds = Node::call("max", vec![rounds, int(1, span)], Type::Int);
            (node.args[0], node.args[1]) =
                (Node::block(vec![keep_from, keep_to, charge(rounds), from], span), to);
        } else if let Some(body) = node.args.last_mut() {
            *body = Node::block(vec![charge(int(1, span)), body.take()], span);
        }
    }

    /// Returns the statement that keeps a value in a new local, and the node that reads it.
    fn variable(&mut self, value: Node) -> (Node, Node) {
        let (local, ty) = (self.new_local(), value.ty.clone());
        let read = Node::local(local, ty, &value.span);
        (Node::set(local, value), read)
    }

    fn new_local(&mut self) -> usize {
        self.next_local += 1;
        self.next_local - 1
    }

    /// Whether a method's arguments change nothing outside themselves, so that the order of their calls can't be told.
    fn is_pure(&self, method: &Node) -> bool {
        let is_own = |(local, uses): (usize, Uses)| {
            let all = self.locals.uses(local);
            uses.sets + uses.stores == 0 || (uses.sets, uses.stores) == (all.sets, all.stores)
        };
        method.args[1..]
            .iter()
            .all(|it| !it.has_effects() && !it.may_jump_out() && Locals::of(it).iter().all(is_own))
    }

    fn is_adapter(&self, node: &Node) -> bool {
        self.fusion == Fusion::On
            && match node.op {
                Op::Each { each: Each::Map | Each::Filter, .. } => self.is_pure(node),
                _ => array_builtin(node) == Some("present"),
            }
    }

    /// Returns the loop for a node that is such a method, which is left empty.
    fn method(&mut self, node: &mut Node) -> Option<Node> {
        let (span, ty) = (&node.span.clone(), node.ty.clone());
        let Op::Each { each, ref site, .. } = node.op else {
            let (name, item) =
                (array_builtin(node).filter(|_| self.fusion == Fusion::On)?, node.args[0].ty.item());
            let consumer = match (name, item) {
                ("present", _) => return Some(self.collect(node.take(), ty)),
                ("len", _) if self.is_adapter(&node.args[0]) => Consumer::Len,
                ("last", _) if self.is_adapter(&node.args[0]) => Consumer::Last,
                ("sum", Type::Int | Type::Float) => Consumer::Sum,
                ("mean", Type::Int | Type::Float | Type::Number) => Consumer::Mean,
                ("min", Type::Int) => Consumer::Extreme(name, Value::Int(i64::MAX)),
                ("max", Type::Int) => Consumer::Extreme(name, Value::Int(i64::MIN)),
                ("min", Type::Float) => Consumer::Extreme(name, Value::Float(f64::INFINITY)),
                ("max", Type::Float) => Consumer::Extreme(name, Value::Float(f64::NEG_INFINITY)),
                _ => return None,
            };
            let stream = self.stream(node.args[0].take(), true, Arc::new(Site::new(span, [])));
            return Some(stream::consume(self, stream, consumer, ty));
        };
        if let Each::Map | Each::Filter = each {
            return Some(self.collect(node.take(), ty));
        }
        let (site, fuses) = (Arc::clone(site), self.fusion == Fusion::On && self.is_pure(node));
        let (mut source, mut initial) = (node.args[0].take(), node.args[1].take());
        if each == Each::SortedBy {
            self.node(&mut source);
            let (keep, array) = self.variable(source);
            node.args[0] = array.clone();
            let keys = self.collect(node.take(), Type::array(Type::Dynamic));
            let sort = Op::Apply(Primitive::Call(&builtins::SORT_BY_KEYS), site);
            return Some(Node::block(vec![keep, Node::new(sort, vec![array, keys], ty, span)], span));
        }
        let mut stream = self.stream(source, fuses, site);
        stream.cost += node.args[2].size();
        let closure = self.closure(node)?;
        let consumer = match each {
            Each::Count => {
                stream.adapters.push(Adapter::Filter(closure));
                Consumer::Len
            }
            Each::Reduce => {
                self.node(&mut initial);
                Consumer::Reduce(closure, initial)
            }
            _ => Consumer::Search(each, closure),
        };
        Some(stream::consume(self, stream, consumer, ty))
    }

    fn collect(&mut self, mut adapter: Node, ty: Type) -> Node {
        let fuses = self.is_adapter(&adapter);
        let stream = self.adapted(&mut adapter, fuses);
        stream::consume(self, stream, Consumer::Collect, ty)
    }

    /// Returns the stream of an array's items. If it `fuses`, the methods that made the array become its adapters.
    fn stream(&mut self, mut array: Node, fuses: bool, site: Arc<Site>) -> Stream {
        if fuses && self.is_adapter(&array) {
            return self.adapted(&mut array, true);
        }
        self.node(&mut array);
        Stream { source: array, adapters: Vec::new(), cost: 0, site }
    }

    /// Returns the stream of the results of `map`, `filter`, `present`, or the keys of `sorted_by`.
    fn adapted(&mut self, method: &mut Node, fuses: bool) -> Stream {
        let (Op::Each { site, .. } | Op::Apply(_, site)) = &method.op else {
            return self.stream(method.take(), false, Arc::new(Site::new(&method.span, [])));
        };
        let site = Arc::clone(site);
        let mut stream = self.stream(method.args[0].take(), fuses, site);
        stream.cost += method.args.get(2).map_or(1, Node::size);
        let is_filter = matches!(method.op, Op::Each { each: Each::Filter, .. });
        let adapter = if is_filter { Adapter::Filter } else { Adapter::Map };
        stream.adapters.push(self.closure(method).map_or(Adapter::Present, adapter));
        stream
    }

    fn closure(&mut self, method: &mut Node) -> Option<Closure> {
        let Op::Each { each, parameters, site } = &method.op else { return None };
        let mut body = method.args[2].take();
        self.node(&mut body);
        let ty = match &body.ty {
            _ if each.needs() == Kinds::BOOL => Type::Bool,
            Type::Lookup(present) => Type::clone(present),
            ty => ty.clone(),
        };
        Some(Closure { parameters: parameters.clone(), body: expect(each.needs(), body, ty, (site, 1)) })
    }
}

/// The name of the built-in that the node calls with one array.
fn array_builtin(node: &Node) -> Option<&'static str> {
    match (&node.op, node.args.as_slice()) {
        (_, [array, ..]) if !matches!(array.ty, Type::Array(_)) => None,
        (Op::Apply(Primitive::Call(builtin), _), [_]) => Some(builtin.name),
        // The only property of an array that is an integer.
        (Op::Apply(Primitive::Access { .. }, _), [_, key]) if key.ty.is_text() && node.ty == Type::Int => {
            Some("len")
        }
        _ => None,
    }
}

fn int(number: i64, span: &Span) -> Node {
    Node::constant(Value::Int(number), Type::Int, span)
}

/// Checks the kind of a value, and blames a method's operand at this position if it is wrong.
fn expect(kinds: Kinds, value: Node, ty: Type, (site, position): (&Site, usize)) -> Node {
    let (site, span) = (Site::new(&site.span, site.operands.get(position)), value.span.clone());
    Node::new(Op::Apply(Primitive::Expect(kinds), Arc::new(site)), vec![value], ty, &span)
}
