//! Functions of numbers.

use super::{Builtin, DEFAULTS, arithmetic_type, float, integer};
use crate::data::schema::Type;
use crate::data::value::{EvalError, Kinds, Value, whole};
use crate::lang::ops::{EvalResult, greater, lesser};

const X: (&str, Kinds) = ("x", Kinds::NUMBER);
const Y: (&str, Kinds) = ("y", Kinds::NUMBER);

/// Defines a built-in that takes one number and returns a float or a boolean.
macro_rules! of_float {
    (@direct Float $function:expr) => { Some(|x, _| $function(x)) };
    (@direct Bool $function:expr) => { None };
    ($name:literal, $result:ident, $function:expr, $summary:literal, $example:literal) => {
        Builtin {
            on_floats: of_float!(@direct $result $function),
            name: $name,
            parameters: &[X],
            returns: |_| Type::$result,
            run: |_, arguments| Ok(Value::$result($function(float(arguments[0])))),
            summary: $summary,
            example: $example,
            ..DEFAULTS
        }
    };
}

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "min",
        parameters: &[X, Y],
        returns: arithmetic_type,
        run: |_, arguments| Ok(min(arguments[0], arguments[1])),
        summary: "The lesser; NaN if either is",
        example: "min(3, 2.5) == 2.5",
        ..DEFAULTS
    },
    Builtin {
        name: "max",
        parameters: &[X, Y],
        returns: arithmetic_type,
        run: |_, arguments| Ok(max(arguments[0], arguments[1])),
        summary: "The greater; NaN if either is",
        example: "max(3, 2) == 3",
        ..DEFAULTS
    },
    Builtin {
        name: "clamp",
        parameters: &[X, ("low", Kinds::NUMBER), ("high", Kinds::NUMBER)],
        returns: arithmetic_type,
        run: |_, arguments| Ok(min(max(arguments[0], arguments[1]), arguments[2])),
        summary: "`min(max(x, low), high)`",
        example: "clamp(1.2, 0.0, 1.0) == 1.0",
        ..DEFAULTS
    },
    Builtin {
        name: "abs",
        parameters: &[X],
        returns: arithmetic_type,
        run: |_, arguments| match arguments[0] {
            Value::Int(number) => number.checked_abs().map(Value::Int).ok_or_else(EvalError::overflow),
            other => Ok(Value::Float(float(other).abs())),
        },
        summary: "The size, without the sign",
        example: "abs(-2) == 2",
        ..DEFAULTS
    },
    Builtin {
        name: "sign",
        parameters: &[X],
        returns: |_| Type::Int,
        run: |_, arguments| {
            let order = arguments[0].compare_numbers(Value::Int(0));
            order.map(|order| Value::Int(order as i64)).ok_or_else(|| EvalError::other("NaN has no sign"))
        },
        summary: "-1, 0 or 1",
        example: "sign(-0.5) == -1",
        ..DEFAULTS
    },
    of_float!("floor", Float, f64::floor, "Rounds down, to a float", "floor(-1.5) == -2.0"),
    of_float!("ceiling", Float, f64::ceil, "Rounds up, to a float", "ceiling(1.2) == 2.0"),
    of_float!(
        "round",
        Float,
        f64::round,
        "Rounds to the nearest, halves away from zero",
        "round(2.5) == 3.0"
    ),
    Builtin {
        name: "round",
        parameters: &[X, ("digits", Kinds::INT)],
        returns: |_| Type::Float,
        run: |_, arguments| {
            let (number, scale) =
                (float(arguments[0]), 10_f64.powi(integer(arguments[1]).clamp(-22, 22) as i32));
            let rounded = (number * scale).round() / scale;
            Ok(Value::Float(if rounded.is_finite() { rounded } else { number }))
        },
        summary: "Rounds to some decimal places",
        example: "round(0.8765, 2) == 0.88",
        ..DEFAULTS
    },
    of_float!("sqrt", Float, f64::sqrt, "The square root", "sqrt(9) == 3.0"),
    of_float!("exp", Float, f64::exp, "e to this power", "exp(0) == 1.0"),
    of_float!("ln", Float, f64::ln, "The natural logarithm", "ln(1) == 0.0"),
    of_float!("log", Float, f64::log10, "The logarithm to base 10", "log(1000) == 3.0"),
    Builtin {
        name: "log",
        parameters: &[X, ("base", Kinds::NUMBER)],
        returns: |_| Type::Float,
        run: |_, arguments| Ok(Value::Float(float(arguments[0]).log(float(arguments[1])))),
        on_floats: Some(f64::log),
        summary: "The logarithm to a base",
        example: "log(4, 2) == 2.0",
        ..DEFAULTS
    },
    of_float!("tanh", Float, f64::tanh, "The hyperbolic tangent", "tanh(0) == 0.0"),
    of_float!("is_nan", Bool, f64::is_nan, "Whether it is NaN", "is_nan(0.0 / 0.0)"),
    of_float!(
        "is_finite",
        Bool,
        f64::is_finite,
        "Whether it is neither infinite nor NaN",
        "!is_finite(1.0 / 0.0)"
    ),
    of_float!("is_infinite", Bool, f64::is_infinite, "Whether it is infinite", "is_infinite(1.0 / 0.0)"),
    of_float!("to_float", Float, f64::from, "As a float", "to_float(1) / 2 == 0.5"),
    Builtin {
        name: "to_int",
        parameters: &[X],
        returns: |_| Type::Int,
        run: |_, arguments| to_int(arguments[0]),
        summary: "Without its fraction, as an integer",
        example: "to_int(7 / 2.0) == 3",
        ..DEFAULTS
    },
];

fn to_int(number: Value) -> EvalResult {
    let Value::Float(number) = number else { return Ok(number) };
    whole(number.trunc())
        .map(Value::Int)
        .ok_or_else(|| EvalError::other(format!("{number:?} doesn't fit an integer")))
}

pub(super) fn min(left: Value, right: Value) -> Value {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Value::Int(left.min(right)),
        _ => Value::Float(lesser(float(left), float(right))),
    }
}

pub(super) fn max(left: Value, right: Value) -> Value {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Value::Int(left.max(right)),
        _ => Value::Float(greater(float(left), float(right))),
    }
}
