//! Removes the calls of `debug` from the syntax trees.
//!
//! The checker and the back ends see only each call's argument, so a call changes neither types nor speed. An
//! explanation gets the values by interpreting a second copy of the trees, which still has the calls.

use super::builtins::DEBUG;
use super::ir::resolve::{self, Callee};
use super::syntax::{Expr, Kind, Module, Variable};

/// Takes the value of a call that is a statement, so that the checker doesn't report the value as unused.
const UNUSED: Variable = Variable(usize::MAX);

/// Removes the calls from `module`. If it had any, returns the copy with them that `parse_again` makes.
pub(super) fn remove_calls(module: &mut Module, parse_again: impl FnOnce() -> Module) -> Option<Module> {
    let declarations = module.declarations.iter().flat_map(|it| it.condition.iter().chain([&it.body]));
    let mut has_calls = false;
    for root in declarations.chain(module.functions.iter().map(|function| &function.body)) {
        root.walk(&mut |expr| has_calls |= is_call(module, expr));
    }
    let original = has_calls.then(parse_again)?;
    for declaration in &mut module.declarations {
        declaration.condition.iter_mut().for_each(|condition| remove(&original, condition, Usage::Value));
        let usage = if declaration.stage.acts() { Usage::Discarded } else { Usage::Value };
        remove(&original, &mut declaration.body, usage);
    }
    module.functions.iter_mut().for_each(|function| remove(&original, &mut function.body, Usage::Value));
    Some(original)
}

fn is_call(module: &Module, expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Call { name, arguments, style }
        if name.text == DEBUG && matches!(resolve::callee(module, name, arguments, *style), Callee::Builtin(_)))
}

/// What is done with an expression's value.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Value,
    Discarded,
    /// It is the first argument of a call, which may change a variable that is given there.
    Receiver,
    /// One of its fields or items is read.
    Indexed,
}

fn remove(module: &Module, expr: &mut Expr, usage: Usage) {
    if is_call(module, expr)
        && let Kind::Call { arguments, .. } = &mut expr.kind
        && let Some(mut argument) = arguments.pop()
    {
        remove(module, &mut argument, Usage::Value);
        let span = expr.span.clone();
        *expr = match (usage, &argument.place().0.kind) {
            (Usage::Discarded, _) => {
                Expr::new(Kind::Block(vec![Expr::new(Kind::Let(UNUSED, argument.into()), &span)]), &span)
            }
            // A block keeps the result a copy: `debug(list).pop()` leaves `list` as it is.
            (Usage::Receiver | Usage::Indexed, Kind::Variable(_) | Kind::This) => {
                Expr::new(Kind::Block(vec![argument]), &span)
            }
            // The same keeps `debug(features).long` an error, since `features` alone has no value to show.
            (Usage::Indexed, _) if matches!(argument.kind, Kind::Name(_)) => {
                Expr::new(Kind::Block(vec![argument]), &span)
            }
            _ => argument,
        };
        return;
    }
    let of_result = if usage == Usage::Discarded { usage } else { Usage::Value };
    for (child, usage) in children(expr, of_result) {
        remove(module, child, usage);
    }
}

/// Returns each child with its usage. `of_result` is that of the children that supply the expression's own value.
fn children(expr: &mut Expr, of_result: Usage) -> Vec<(&mut Expr, Usage)> {
    use Usage::{Discarded, Indexed, Receiver, Value};
    match &mut expr.kind {
        Kind::Literal(_)
        | Kind::Variable(_)
        | Kind::Name(_)
        | Kind::This
        | Kind::Continue
        | Kind::Invalid => Vec::new(),
        Kind::Template(all) | Kind::Array(all) | Kind::Map(all) | Kind::And(all) | Kind::Or(all) => {
            all.iter_mut().map(|it| (it, Value)).collect()
        }
        Kind::Block(all) => {
            all.iter_mut().rev().zip([of_result].into_iter().chain(std::iter::repeat(Discarded))).collect()
        }
        Kind::Call { arguments, .. } => {
            arguments.iter_mut().zip([Receiver].into_iter().chain(std::iter::repeat(Value))).collect()
        }
        Kind::Unary(_, only)
        | Kind::Closure { body: only, .. }
        | Kind::Let(_, only)
        | Kind::Break(only)
        | Kind::Return(only)
        | Kind::Throw(only) => vec![(only, Value)],
        Kind::Loop(body) => vec![(body, Discarded)],
        Kind::For { source, body, .. } => vec![(source, Value), (body, Discarded)],
        Kind::Access { base, key, .. } => vec![(base, Indexed), (key, Value)],
        Kind::Binary(_, first, second)
        | Kind::Coalesce(first, second)
        | Kind::Range { from: first, to: second, .. } => vec![(first, Value), (second, Value)],
        Kind::Try { body, handler, .. } => vec![(body, of_result), (handler, of_result)],
        Kind::If { arms, otherwise } => (arms.iter_mut())
            .flat_map(|(condition, body)| [(condition, Value), (body, of_result)])
            .chain(otherwise.as_deref_mut().map(|it| (it, of_result)))
            .collect(),
        Kind::Assign { keys, value, .. } => {
            keys.iter_mut().chain([&mut **value]).map(|it| (it, Value)).collect()
        }
    }
}
