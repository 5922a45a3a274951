//! Resolves syntax to operations. This needs no types, so the checker and the interpreter share it.

use super::{Primitive, Site};
use crate::lang::builtins;
use crate::lang::builtins::{Builtin, library};
use crate::lang::ops::Binary;
use crate::lang::ops::each::Each;
use crate::lang::runtime::Effect;
use crate::lang::syntax::natives::Callback;
use crate::lang::syntax::{Expr, Kind, Module, Name, Style};

/// The target of a call.
pub(in crate::lang) enum Callee {
    /// A function of the policy. It shadows a built-in, so that adding a built-in breaks no policy.
    Function(usize),
    Native(Callback),
    Each(Each),
    Builtin(&'static Builtin),
    Effect(Effect),
    /// A function of Rhai's library, a policy's function called as a method, or an unknown name.
    Foreign,
}

pub(in crate::lang) fn callee(module: &Module, name: &Name, arguments: &[Expr], style: Style) -> Callee {
    if let Some(callback) = module.callback(name) {
        return Callee::Native(callback);
    }
    let name = name.text.as_str();
    let own = |arity: usize| module.function(name, arity);
    match style {
        Style::Function if let Some(function) = own(arguments.len()) => return Callee::Function(function),
        Style::Method if own(arguments.len() - 1).is_some() => return Callee::Foreign,
        _ => {}
    }
    if let Some((_, each)) = Each::NAMES.into_iter().find(|(known, _)| *known == name)
        && let [_, Expr { kind: Kind::Closure { parameters, .. }, .. }, initial @ ..] = arguments
    {
        let fits =
            (each.arity()..=each.arity() + 1).contains(&parameters.len()) && initial.len() < each.arity();
        return if fits { Callee::Each(each) } else { Callee::Foreign };
    }
    match Effect::NAMES.into_iter().find(|(known, _)| *known == name) {
        Some((_, effect)) if style == Style::Function => Callee::Effect(effect),
        _ => builtins::find(name, arguments.len()).map_or(Callee::Foreign, Callee::Builtin),
    }
}

/// Whether Rhai's functions of this name are known to leave their first argument as it is.
pub(in crate::lang) fn keeps_receiver(name: &Name) -> bool {
    let name = name.text.as_str();
    let function = library::find(name).or_else(|| library::find_iterator(name));
    name == "range" || function.is_some_and(|function| function.receiver.is_none())
}

/// Returns the primitive and its operands, if the expression just applies a primitive.
pub(in crate::lang) fn primitive<'a>(module: &Module, expr: &'a Expr) -> Option<(Primitive, Vec<&'a Expr>)> {
    let primitive = match &expr.kind {
        Kind::Binary(Binary::In, value, range) if let Kind::Range { from, to, inclusive } = &range.kind => {
            return Some((Primitive::Within { inclusive: *inclusive }, vec![value, from, to]));
        }
        Kind::Access { base, key, .. } if let Kind::Range { from, to, inclusive } = &key.kind => {
            return Some((Primitive::Slice { inclusive: *inclusive }, vec![base, from, to]));
        }
        Kind::Binary(operator, ..) => Primitive::Binary(*operator),
        Kind::Unary(operator, _) => Primitive::Unary(*operator),
        Kind::Access { optional, .. } => Primitive::Access { optional: *optional },
        Kind::Array(_) => Primitive::Array,
        Kind::Map(_) => Primitive::Map,
        Kind::Template(_) => Primitive::Template,
        Kind::Throw(_) => Primitive::Throw,
        Kind::Call { name, arguments, style } => match callee(module, name, arguments, *style) {
            Callee::Builtin(builtin) => Primitive::Call(builtin),
            _ => return None,
        },
        _ => return None,
    };
    Some((primitive, expr.children()))
}

/// Returns an effect's operands. A template passed as a reason is split into its parts, so that its text is
/// built only on demand.
pub(in crate::lang) fn effect_operands(effect: Effect, arguments: &[Expr]) -> Vec<&Expr> {
    match arguments {
        [only @ Expr { kind: Kind::Template(_), .. }] if effect.is_remark() => only.children(),
        _ => arguments.iter().collect(),
    }
}

pub(in crate::lang) fn site(expr: &Expr, operands: &[&Expr]) -> Site {
    Site::new(&expr.span, operands.iter().map(|operand| &operand.span))
}

/// Returns the function name in an expression such as `double` or `Fn("double")`.
pub(in crate::lang) fn function_pointer(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        Kind::Name(name) => Some(name),
        Kind::Call { name, arguments, .. } if name.text == "Fn" && arguments.len() == 1 => {
            arguments[0].text()
        }
        _ => None,
    }
}
