//! The list of the library's functions, with their types.

use super::{Direct, Function, Outcome, direct, types};
use crate::data::schema::Type;
use crate::data::value::Value::{self, Array, Bool, Float, Int};

type Typing = fn(&[Type]) -> Type;

const BY_RHAI: Direct = |_, _| None;
const BOOL: Typing = |_| Type::Bool;
const INT: Typing = |_| Type::Int;
const FLOAT: Typing = |_| Type::Float;
const TEXT: Typing = |_| Type::Text;
const TEXTS: Typing = |_| Type::array(Type::Text);
const UNIT: Typing = |_| Type::Unit;

const fn pure(name: &'static str, ty: Typing, direct: Direct) -> Function {
    Function { name, result: Outcome { ty, direct }, receiver: None }
}

/// A function that changes its receiver, and gives `()`.
const fn changing(name: &'static str, ty: Typing, direct: Direct) -> Function {
    taking(name, (UNIT, BY_RHAI), (ty, direct))
}

/// A function that changes its receiver, and gives what it took out.
const fn taking(name: &'static str, result: (Typing, Direct), receiver: (Typing, Direct)) -> Function {
    Function {
        name,
        result: Outcome { ty: result.0, direct: result.1 },
        receiver: Some(Outcome { ty: receiver.0, direct: receiver.1 }),
    }
}

/// Defines a function that computes its result directly if the operands match a pattern.
macro_rules! scalar {
    ($name:literal, $ty:expr, $($operands:pat => $result:expr),+) => {
        pure($name, $ty, |_, operands| match *operands {
            $($operands => Some(Ok($result)),)+
            _ => None,
        })
    };
}

/// Defines a function from a float to a float.
macro_rules! of_float {
    ($name:literal, $function:path) => {
        scalar!($name, FLOAT, [Float(x)] => Float($function(x)))
    };
}

pub(super) const ON_DATA: &[Function] = &[
    // Arrays, maps and text.
    taking("pop", (types::popped, direct::last), (types::reduced, direct::without_last)),
    taking("shift", (types::popped, direct::first), (types::reduced, direct::without_first)),
    taking("remove", (types::removed, direct::removed), (types::reduced, direct::without)),
    taking("drain", (types::items, BY_RHAI), (types::reduced, BY_RHAI)),
    taking("retain", (types::items, BY_RHAI), (types::reduced, BY_RHAI)),
    changing("insert", types::with_last, direct::insert),
    changing("set", types::with_last, direct::set),
    changing("pad", types::with_last, direct::pad),
    changing("clear", types::reduced, direct::clear),
    changing("truncate", types::reduced, direct::truncate),
    changing("chop", types::reduced, direct::chop),
    changing("dedup", types::reduced, direct::dedup),
    changing("sort_desc", types::reduced, BY_RHAI),
    changing("splice", types::merged, BY_RHAI),
    changing("mixin", types::merged, direct::mixin),
    changing("fill_with", types::merged, direct::fill_with),
    changing("crop", TEXT, BY_RHAI),
    changing("make_lower", TEXT, BY_RHAI),
    changing("make_upper", TEXT, BY_RHAI),
    pure("extract", types::items, direct::extract),
    pure("order", types::items, BY_RHAI),
    pure("order_desc", types::items, BY_RHAI),
    pure("index_of", INT, BY_RHAI),
    pure("sub_string", TEXT, direct::sub_string),
    pure("bytes", INT, direct::bytes),
    pure("split", TEXTS, BY_RHAI),
    pure("split_rev", TEXTS, BY_RHAI),
    pure("to_chars", TEXTS, direct::to_chars),
    // Conversions.
    pure("to_debug", TEXT, BY_RHAI),
    pure("to_json", TEXT, BY_RHAI),
    pure("to_hex", TEXT, BY_RHAI),
    pure("to_octal", TEXT, BY_RHAI),
    pure("to_binary", TEXT, BY_RHAI),
    pure("parse_int", INT, BY_RHAI),
    pure("parse_json", |_| Type::Dynamic, BY_RHAI),
    // Numbers.
    of_float!("sin", f64::sin),
    of_float!("cos", f64::cos),
    of_float!("tan", f64::tan),
    of_float!("sinh", f64::sinh),
    of_float!("cosh", f64::cosh),
    of_float!("asin", f64::asin),
    of_float!("acos", f64::acos),
    of_float!("asinh", f64::asinh),
    of_float!("acosh", f64::acosh),
    of_float!("atanh", f64::atanh),
    of_float!("int", f64::trunc),
    of_float!("fraction", f64::fract),
    of_float!("to_degrees", f64::to_degrees),
    of_float!("to_radians", f64::to_radians),
    scalar!("atan", FLOAT, [Float(x)] => Float(x.atan()), [Float(x), Float(y)] => Float(x.atan2(y))),
    scalar!("hypot", FLOAT, [Float(x), Float(y)] => Float(x.hypot(y))),
    scalar!("PI", FLOAT, [] => Float(std::f64::consts::PI)),
    scalar!("E", FLOAT, [] => Float(std::f64::consts::E)),
    scalar!("is_even", BOOL, [Int(x)] => Bool(x % 2 == 0)),
    scalar!("is_odd", BOOL, [Int(x)] => Bool(x % 2 != 0)),
    scalar!("is_zero", BOOL, [Int(x)] => Bool(x == 0), [Float(x)] => Bool(x == 0.0)),
    pure("get_bit", BOOL, BY_RHAI),
    pure("get_bits", INT, BY_RHAI),
    changing("set_bit", INT, BY_RHAI),
    changing("set_bits", INT, BY_RHAI),
];

pub(super) const ITERATORS: &[Function] =
    &[pure("chars", TEXTS, BY_RHAI), pure("bits", |_| Type::array(Type::Bool), BY_RHAI)];

/// Defines the check of a method that takes an array and a function, and perhaps one more argument.
macro_rules! of_array {
    ($name:literal $(, $more:pat)?) => {
        scalar!($name, UNIT, [Array(_)] $(| [Array(_), $more])? => Value::Unit)
    };
}

pub(super) const CHECKS: &[Function] = &[
    of_array!("all"),
    of_array!("dedup"),
    of_array!("drain"),
    of_array!("filter"),
    of_array!("find", Int(_)),
    of_array!("find_map", Int(_)),
    of_array!("for_each"),
    of_array!("index_of", Int(_)),
    of_array!("map"),
    of_array!("order"),
    of_array!("order_by"),
    of_array!("reduce", _),
    of_array!("reduce_rev", _),
    of_array!("retain"),
    of_array!("some"),
    of_array!("sort"),
    of_array!("sort_by"),
    of_array!("zip", Array(_)),
    pure("range", UNIT, direct::check_range),
];
