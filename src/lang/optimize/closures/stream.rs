//! Writes the loop that takes a stream's items through its adapters to its consumer.

use std::sync::Arc;

use super::{Adapter, Closure, Consumer, Expander, Stream, expect, int};
use crate::data::schema::Type;
use crate::data::value::{Kinds, Value};
use crate::diagnostic::Span;
use crate::lang::ir::{Node, Op, Site};
use crate::lang::ops::Binary;
use crate::lang::ops::each::Each;

pub(super) fn consume(expander: &mut Expander, stream: Stream, consumer: Consumer, ty: Type) -> Node {
    let Stream { source, adapters, cost, site } = stream;
    let (span, array_type) = (&site.span, Type::array(source.ty.item()));
    let (keep, unchecked) = expander.variable(source);
    let (check, array) = expander.variable(expect(Kinds::ARRAY, unchecked, array_type.clone(), (&site, 0)));
    let (item, index) = (expander.new_local(), expander.new_local());
    let mut writer = LoopWriter {
        expander,
        span,
        ahead: vec![keep, check],
        levels: vec![(None, Vec::new())],
        len: Node::call("len", vec![array.clone()], Type::Int),
        item: Node::local(item, array_type.item(), span),
        index: Some(Node::local(index, Type::Int, span)),
    };
    // Every item goes through the closures of the adapters even once the answer is known, because one may fault.
    let may_stop = adapters.iter().all(|adapter| matches!(adapter, Adapter::Present));
    adapters.into_iter().for_each(|adapter| writer.adapt(adapter));
    let result = writer.consume(consumer, ty, may_stop, &site);

    let nest = |inner: Vec<Node>, (condition, mut statements): (Option<Node>, Vec<Node>)| {
        statements.extend(inner);
        match condition {
            Some(condition) => vec![Node::when(condition, statements)],
            None => statements,
        }
    };
    let LoopWriter { mut ahead, levels, .. } = writer;
    let body = Node::block(levels.into_iter().rev().fold(Vec::new(), nest), span);
    let mut each = Node::statement(Op::For { item, index }, vec![array, body], span);
    expander.charge(&mut each, cost.max(1), Arc::clone(&site));
    ahead.extend([each, result]);
    Node::block(ahead, span)
}

struct LoopWriter<'a> {
    expander: &'a mut Expander,
    span: &'a Span,
    /// The statements before the loop.
    ahead: Vec<Node>,
    /// The loop's statements, in groups that each run under one more condition than the last.
    levels: Vec<(Option<Node>, Vec<Node>)>,
    /// The length of the source.
    len: Node,
    item: Node,
    /// The item's index among those that get this far. After a filter it is `None` until something needs it.
    index: Option<Node>,
}

impl LoopWriter<'_> {
    fn push(&mut self, statement: Node) {
        self.levels
            .last_mut()
            .into_iter()
            .zip([statement])
            .for_each(|((_, all), statement)| all.push(statement));
    }

    /// Returns the node that reads a new variable of the loop's body.
    fn keep(&mut self, value: Node) -> Node {
        let (keep, read) = self.expander.variable(value);
        self.push(keep);
        read
    }

    /// Lets only the items for which the condition holds go further.
    fn filter(&mut self, condition: Node) {
        self.levels.push((Some(condition), Vec::new()));
        self.index = None;
    }

    /// Returns a new variable that is set before the loop, and the node that reads it.
    fn accumulator(&mut self, initial: Node, ty: Type) -> (usize, Node) {
        let local = self.expander.new_local();
        self.ahead.push(Node::set(local, initial));
        (local, Node::local(local, ty, self.span))
    }

    /// Combines the items with a variable, and returns the node that reads it.
    fn fold(&mut self, initial: Node, combine: impl FnOnce(Node, Node, Type) -> Node) -> Node {
        let ty = initial.ty.clone();
        let (local, total) = self.accumulator(initial, ty.clone());
        self.push(Node::set(local, combine(total.clone(), self.item.clone(), ty)));
        total
    }

    /// Returns the node that gives, after the loop, the number of items that got this far.
    fn count(&mut self) -> Node {
        let one = int(1, self.span);
        match self.levels.len() {
            1 => self.len.clone(),
            _ => self.fold(int(0, self.span), |count, _, ty| Node::binary(Binary::Add, count, one, ty)),
        }
    }

    fn index(&mut self) -> Node {
        self.index.clone().unwrap_or_else(|| {
            let count = self.count();
            let index = self.keep(Node::binary(Binary::Subtract, count, int(1, self.span), Type::Int));
            self.index.insert(index).clone()
        })
    }

    /// Gives a closure its arguments, and returns its body. `first` comes ahead of the item.
    fn call(&mut self, closure: Closure, first: Option<Node>) -> Node {
        let mut arguments: Vec<Node> = first.into_iter().chain([self.item.clone()]).collect();
        arguments.extend((closure.parameters.len() > arguments.len()).then(|| self.index()));
        closure
            .parameters
            .iter()
            .zip(arguments)
            .for_each(|(local, value)| self.push(Node::set(*local, value)));
        closure.body
    }

    fn adapt(&mut self, adapter: Adapter) {
        match adapter {
            Adapter::Map(closure) => {
                let result = self.call(closure, None);
                self.item = self.keep(result);
            }
            Adapter::Filter(closure) => {
                let passes = self.call(closure, None);
                self.filter(passes);
                // The checker has left out the variants of a union that can't pass.
                self.item.is_narrowed |= self.item.ty.variants().is_some();
            }
            Adapter::Present => {
                self.filter(Node::binary(
                    Binary::NotEqual,
                    self.item.clone(),
                    Node::unit(self.span),
                    Type::Bool,
                ));
                (self.item.ty, self.item.is_narrowed) = (self.item.ty.present().clone(), true);
            }
        }
    }

    /// Returns the node that gives the result after the loop.
    fn consume(&mut self, consumer: Consumer, ty: Type, may_stop: bool, site: &Arc<Site>) -> Node {
        let span = self.span;
        let add = |total, item, ty| Node::binary(Binary::Add, total, item, ty);
        let constant = |value| Node::constant(value, Node::type_of_values(&[value], &Type::Dynamic), span);
        let unless_empty = |count: Node, result: Node, otherwise: Node| {
            Node::branch(Node::binary(Binary::Greater, count, int(0, span), Type::Bool), result, otherwise)
        };
        match consumer {
            Consumer::Collect => self.collect(ty, site),
            Consumer::Len => self.count(),
            Consumer::Last => self.fold(Node { ty, ..Node::unit(span) }, |_, item, _| item),
            Consumer::Sum if ty == Type::Int => self.fold(int(0, span), add),
            Consumer::Sum => {
                let total = self.fold(constant(Value::Float(0.0)), add);
                unless_empty(self.count(), total, int(0, span))
            }
            Consumer::Mean => {
                let (total, count) = (self.fold(constant(Value::Float(-0.0)), add), self.count());
                unless_empty(
                    count.clone(),
                    Node::binary(Binary::Divide, total, count, Type::Float),
                    Node::unit(span),
                )
            }
            Consumer::Extreme(name, worst) => {
                let best =
                    self.fold(constant(worst), |best, item, ty| Node::call(name, vec![best, item], ty));
                unless_empty(self.count(), best, Node::unit(span))
            }
            Consumer::Search(each, closure) => self.search(each, closure, ty, may_stop),
            Consumer::Reduce(closure, initial) => {
                let (local, total) = self.accumulator(initial, ty);
                // The initial value is evaluated before the source is checked for being an array.
                self.ahead[1..].rotate_right(1);
                let next = self.call(closure, Some(total.clone()));
                self.push(Node::set(local, next));
                total
            }
        }
    }

    fn collect(&mut self, ty: Type, site: &Arc<Site>) -> Node {
        let span = self.span;
        let allocate = Node::new(Op::Allocate(Arc::clone(site)), vec![self.len.clone()], ty.clone(), span);
        let (_, array) = self.accumulator(allocate, ty.clone());
        if self.levels.len() == 1 {
            let index = self.index();
            self.push(Node::statement(Op::Put, vec![array.clone(), index, self.item.clone()], span));
            return array;
        }
        let (local, count) = self.accumulator(int(0, span), Type::Int);
        self.push(Node::statement(Op::Put, vec![array.clone(), count.clone(), self.item.clone()], span));
        self.push(Node::set(local, Node::binary(Binary::Add, count.clone(), int(1, span), Type::Int)));
        Node::new(Op::Shrink, vec![array, count], ty, span)
    }

    fn search(&mut self, each: Each, closure: Closure, ty: Type, may_stop: bool) -> Node {
        let span = self.span;
        let (found, is_found) = self.accumulator(Node::truth(false, span), Type::Bool);
        let answer = match each {
            Each::Find => Some((Node::unit(span), self.item.clone())),
            Each::IndexOf => Some((int(-1, span), self.index())),
            _ => None,
        };
        let passes = self.call(closure, None);
        let mut settles = if each == Each::All { passes.not() } else { passes };
        if !may_stop {
            settles = Node::new(Op::And, vec![is_found.clone().not(), settles], Type::Bool, span);
        }
        self.filter(settles);
        self.push(Node::set(found, Node::truth(true, span)));
        let answer = answer.map(|(otherwise, value)| {
            let (local, answer) = self.accumulator(otherwise, ty);
            self.push(Node::set(local, value));
            answer
        });
        if may_stop {
            self.push(Node::new(Op::Break, vec![Node::unit(span)], Type::Never, span));
        }
        answer.unwrap_or(if each == Each::All { is_found.not() } else { is_found })
    }
}
