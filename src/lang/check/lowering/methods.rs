//! Rhai's array methods that take a function, as loops.

use super::arguments::Argument;
use super::build::{Builder, Counter};
use super::functions::Inlined;
use super::library::Outcome;
use crate::data::schema::Type;
use crate::data::value::Kinds;
use crate::lang::builtins::library::{self, Helper, Part};
use crate::lang::check::body::Body;
use crate::lang::check::lowered_locals::{Callable, Known, Temporary};
use crate::lang::ir::{Locals, Node};
use crate::lang::ops::Binary;

/// The methods that a map has too.
const MAP_METHODS: [&str; 4] = ["drain", "filter", "map", "retain"];

/// One call of an array method, whose arguments have been evaluated and checked.
pub(super) struct Method<'m> {
    pub ir: &'m Builder,
    pub array: Temporary,
    pub callable: &'m Callable,
    /// Counts through the array.
    pub index: Counter,
}

impl Method<'_> {
    pub fn item(&self) -> Node {
        self.ir.item(&self.array, self.index.value.get())
    }

    pub fn for_all(&self, body: Node) -> Node {
        self.ir.count(&self.index, self.ir.int(0), self.ir.len(&self.array), body)
    }

    /// The outcome of a method that only reads the array. The interpreter assigns the plain copy to the receiver.
    fn giving(&self, result: &Temporary) -> Outcome {
        Outcome { result: result.get(), receiver: Some(self.array.get()) }
    }

    fn leaving(&self, receiver: &Temporary) -> Outcome {
        Outcome { result: self.ir.unit(), receiver: Some(receiver.get()) }
    }
}

/// Gives a value the type of an array, after a check has shown that it is one.
fn checked_array(ir: &Builder, value: &Node) -> Node {
    ir.checked_as(value.clone(), Type::array(value.ty.item()))
}

impl Body<'_, '_> {
    pub(super) fn array_method(
        &mut self,
        ir: &Builder,
        name: &str,
        arguments: &[Argument],
        steps: &mut Vec<Node>,
    ) -> Option<Outcome> {
        use Argument::Value;
        let (receiver, callable, extra) = match arguments {
            [Value(array), Value(other), Argument::Known(Known::Function(it))] if name == "zip" => {
                (array, it, Some(other))
            }
            _ if name == "zip" => return None,
            [Value(array), Argument::Known(Known::Function(it))] => (array, it, None),
            [Value(array), Argument::Known(Known::Function(it)), Value(extra)] => (array, it, Some(extra)),
            _ => return None,
        };
        let ty = receiver.ty.present();
        if *ty != Type::Never && ty.kinds().overlaps(Kinds::MAP) && MAP_METHODS.contains(&name) {
            let is_map = matches!(receiver.ty, Type::Object(_)) && extra.is_none();
            return is_map.then(|| self.map_method(ir, name, (receiver, callable), steps))?;
        }
        // An initial value can be anything, so only another kind of argument needs a check.
        if !matches!(receiver.ty, Type::Array(_)) || extra.is_some() && !name.starts_with("reduce") {
            steps.push(self.apply_library(ir, library::find_check(name)?, Part::Result, arguments)?);
        }
        let array = self.keep(checked_array(ir, receiver), steps);
        let method = Method { ir, array, callable, index: self.counter(&ir.span) };
        match (name, extra) {
            ("map", None) => self.map(&method, steps),
            ("for_each", None) => self.for_each(&method, steps),
            ("filter" | "retain" | "drain", None) => self.partition(&method, name, steps),
            ("some" | "all", None) | ("find" | "find_map" | "index_of", _) => {
                self.search(&method, name, extra, steps)
            }
            ("reduce" | "reduce_rev", _) => self.reduce(&method, name == "reduce_rev", extra, steps),
            ("zip", Some(other)) => self.zip(&method, other, steps),
            ("dedup", None) => self.dedup(&method, steps),
            ("sort" | "sort_by", None) => Some(method.leaving(&self.sorted(&method, steps)?)),
            ("order" | "order_by", None) => Some(method.giving(&self.sorted(&method, steps)?)),
            _ => None,
        }
    }

    /// Calls the function with exactly these arguments.
    pub(super) fn call_with(&mut self, method: &Method<'_>, arguments: Vec<Node>) -> Option<Node> {
        let arguments = arguments.into_iter().map(Argument::Value).collect();
        Some(self.invoke(method.ir, method.callable, None, arguments)?.into_node(method.ir))
    }

    /// Calls the function for an item, after the `leading` arguments. As in Rhai, the item is `this` if the
    /// function has no parameter for it, and the index is passed if it has one more.
    pub(super) fn visit(&mut self, method: &Method<'_>, mut leading: Vec<Node>, index: Node) -> Option<Node> {
        let item = method.ir.item(&method.array, index.clone());
        if self.takes(method.callable, leading.len()) {
            let arguments = leading.into_iter().map(Argument::Value).collect();
            let inlined = self.invoke(method.ir, method.callable, Some(item), arguments)?;
            // Only `for_each` is lowered so that a change to `this` reaches the array.
            let this = inlined.this?;
            let changes_item = Locals::of(&inlined.body).written().any(|local| local == this);
            return (!changes_item).then(|| inlined.into_node(method.ir));
        }
        leading.push(item);
        leading.extend((!self.takes(method.callable, leading.len())).then_some(index));
        self.call_with(method, leading)
    }

    pub(super) fn collection(&mut self, ir: &Builder, item: &Type, steps: &mut Vec<Node>) -> Temporary {
        self.keep_as(Type::array(item.clone()), ir.empty_array(), steps)
    }

    fn map(&mut self, method: &Method<'_>, steps: &mut Vec<Node>) -> Option<Outcome> {
        let result = self.visit(method, Vec::new(), method.index.value.get())?;
        let results = self.collection(method.ir, &result.ty, steps);
        steps.push(method.for_all(method.ir.push(&results, result)));
        Some(method.giving(&results))
    }

    fn for_each(&mut self, method: &Method<'_>, steps: &mut Vec<Node>) -> Option<Outcome> {
        let ir = method.ir;
        let index = (!self.takes(method.callable, 0)).then(|| Argument::Value(method.index.value.get()));
        let Inlined { steps: mut round, body, this } =
            self.invoke(ir, method.callable, Some(method.item()), Vec::from_iter(index))?;
        let item = self.read(this?, &ir.span);
        let items = self.collection(ir, &item.ty, steps);
        round.extend([body, ir.push(&items, item)]);
        steps.push(method.for_all(ir.statements(round)));
        Some(method.leaving(&items))
    }

    fn partition(&mut self, method: &Method<'_>, name: &str, steps: &mut Vec<Node>) -> Option<Outcome> {
        let ir = method.ir;
        let passes = ir.is_true(self.visit(method, Vec::new(), method.index.value.get())?);
        let passed = self.collection(ir, &method.item().ty, steps);
        let failed = (name != "filter").then(|| self.collection(ir, &method.item().ty, steps));
        let otherwise = failed.as_ref().map_or_else(|| ir.unit(), |failed| ir.push(failed, method.item()));
        steps.push(method.for_all(ir.choose(passes, ir.push(&passed, method.item()), otherwise)));
        Some(match failed {
            None => method.giving(&passed),
            Some(failed) if name == "retain" => {
                Outcome { result: failed.get(), receiver: Some(passed.get()) }
            }
            Some(failed) => Outcome { result: passed.get(), receiver: Some(failed.get()) },
        })
    }

    /// Lowers a method that stops at the first item which settles its result.
    fn search(
        &mut self,
        method: &Method<'_>,
        name: &str,
        start: Option<&Node>,
        steps: &mut Vec<Node>,
    ) -> Option<Outcome> {
        let (ir, index, mut round) = (method.ir, &method.index, Vec::new());
        let result = self.visit(method, Vec::new(), index.value.get())?;
        let result = self.keep(result, &mut round);
        let holds = ir.is_true(result.get());
        let (settles, found, otherwise) = match name {
            "some" => (holds, ir.bool(true), ir.bool(false)),
            "all" => (ir.compare(holds, Binary::Equal, ir.bool(false)), ir.bool(false), ir.bool(true)),
            "find" => (holds, method.item(), ir.unit()),
            "index_of" => (holds, index.value.get(), ir.int(-1)),
            _ => (ir.helper(Helper::IsNotUnit, [result.get()], Type::Bool), result.get(), ir.unit()),
        };
        let answer = self.keep_as(found.ty.clone(), otherwise, steps);
        round.push(ir.choose(settles, ir.block(vec![answer.set(found)], ir.leave()), ir.unit()));
        let start = start.map_or_else(
            || ir.int(0),
            |start| ir.helper(Helper::Offset, [method.array.get(), start.clone()], Type::Int),
        );
        steps.push(ir.count(index, start, ir.len(&method.array), ir.statements(round)));
        Some(method.giving(&answer))
    }

    fn reduce(
        &mut self,
        method: &Method<'_>,
        is_reversed: bool,
        initial: Option<&Node>,
        steps: &mut Vec<Node>,
    ) -> Option<Outcome> {
        let (ir, mut index) = (method.ir, method.index.value.get());
        if is_reversed {
            index = ir.subtract(ir.len(&method.array), ir.add(index, ir.int(1)));
        }
        let initial = initial.map_or_else(|| ir.unit(), Node::clone);
        // An earlier pass may have widened the local, so its type is looked up.
        let local = self.keep(initial, steps).local;
        let total = Temporary::new(local, self.locals[local].clone(), &ir.span);
        let next = self.visit(method, vec![total.get()], index)?;
        self.widen(total.local, &next.ty);
        steps.push(method.for_all(total.set(next)));
        Some(method.giving(&total))
    }

    fn zip(&mut self, method: &Method<'_>, other: &Node, steps: &mut Vec<Node>) -> Option<Outcome> {
        let (ir, index) = (method.ir, &method.index);
        let other = self.keep(checked_array(ir, other), steps);
        let mut arguments = vec![method.item(), ir.item(&other, index.value.get())];
        arguments.extend((!self.takes(method.callable, 2)).then(|| index.value.get()));
        let result = self.call_with(method, arguments)?;
        let results = self.collection(ir, &result.ty, steps);
        let len = ir.builtin("min", [ir.len(&method.array), ir.len(&other)], Type::Int);
        steps.push(ir.count(index, ir.int(0), len, ir.push(&results, result)));
        Some(method.giving(&results))
    }

    fn dedup(&mut self, method: &Method<'_>, steps: &mut Vec<Node>) -> Option<Outcome> {
        let ir = method.ir;
        let kept = self.collection(ir, &method.item().ty, steps);
        let are_same = ir.is_true(self.call_with(method, vec![ir.item(&kept, ir.int(-1)), method.item()])?);
        let is_first = ir.compare(method.index.value.get(), Binary::Equal, ir.int(0));
        let repeats = ir.choose(is_first, ir.bool(false), are_same);
        steps.push(method.for_all(ir.choose(repeats, ir.unit(), ir.push(&kept, method.item()))));
        Some(method.leaving(&kept))
    }
}
