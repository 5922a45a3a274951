//! Operations on values: operators, indexing, and the array methods that take a closure.
//!
//! The built-ins and both back ends share these, so an operation behaves the same wherever it runs.

pub(super) mod collections;
pub(super) mod each;
mod operators;

pub(super) use self::operators::{Binary, Unary, concatenate, expect_all, greater, lesser};
use crate::data::value::{EvalError, Value};

pub(super) type EvalResult = Result<Value, EvalError>;
