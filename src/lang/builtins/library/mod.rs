//! The functions of Rhai's library that compiled code can call: those whose arguments and result are plain data.
//!
//! The usual cases are computed directly on our values. Any other case, and so every error, is left to Rhai's own
//! function. The interpreter always calls Rhai's, so it is an independent check on this module.

mod by_rhai;
mod direct;
mod helpers;
mod table;
mod types;

pub(in crate::lang) use self::helpers::Helper;
pub(in crate::lang) use self::types::{is_plain, may_be_union, plain_type};
use crate::data::schema::Type;
use crate::data::value::{Heaps, Value};
use crate::lang::ops::EvalResult;

/// No function of the library takes more arguments than this.
pub(in crate::lang) const MAX_ARGUMENTS: usize = 4;

/// Computes an outcome from plain operands. Returns `None` to leave the call to Rhai.
type Direct = fn(&mut Heaps<'_>, &[Value]) -> Option<EvalResult>;

/// One of the two things that a call produces: its result, or its changed receiver.
#[derive(Clone, Copy, Debug)]
pub(in crate::lang) struct Outcome {
    /// Takes the types of the arguments. The first is assumed to be present.
    pub ty: fn(&[Type]) -> Type,
    direct: Direct,
}

/// All of Rhai's functions of one name.
#[derive(Debug)]
pub(in crate::lang) struct Function {
    pub name: &'static str,
    pub result: Outcome,
    /// `None` if the function never changes its first argument.
    pub receiver: Option<Outcome>,
}

/// Finds a function that takes and gives plain data.
pub(in crate::lang) fn find(name: &str) -> Option<&'static Function> {
    table::ON_DATA.iter().find(|function| function.name == name)
}

/// Finds a function that gives something to iterate over.
pub(in crate::lang) fn find_iterator(name: &str) -> Option<&'static Function> {
    table::ITERATORS.iter().find(|function| function.name == name)
}

/// Finds a function that compiled code replaces with a loop. Its result is `()` if the other arguments suit it.
pub(in crate::lang) fn find_check(name: &str) -> Option<&'static Function> {
    table::CHECKS.iter().find(|function| function.name == name)
}

/// How an argument is passed to Rhai, which has more types than we have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::lang) enum Form {
    #[default]
    Value,
    /// The operand is text of one character.
    Character,
    /// There are two operands, which are the ends.
    Range { inclusive: bool },
    /// There is no operand. The function is never called, and only has to appear in Rhai's error.
    Function,
}

/// Which value of a call is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::lang) enum Part {
    Result,
    Receiver,
    /// The items of the result, as an array.
    Items,
}

/// A call of a library function, as a pure operation on operands that are plain already.
#[derive(Clone, Copy, Debug)]
pub(in crate::lang) struct Call {
    pub function: &'static Function,
    pub part: Part,
    /// The form of each argument. The entries after the last argument are `Form::Value`.
    pub forms: [Form; MAX_ARGUMENTS],
}

impl Call {
    pub fn outcome(self) -> Outcome {
        self.function.receiver.filter(|_| self.part == Part::Receiver).unwrap_or(self.function.result)
    }

    pub fn apply(self, heaps: &mut Heaps<'_>, operands: &[Value]) -> EvalResult {
        let are_values = self.forms.iter().all(|form| matches!(form, Form::Value | Form::Function));
        let direct = if are_values { (self.outcome().direct)(heaps, operands) } else { None };
        direct.unwrap_or_else(|| by_rhai::call(self, heaps, operands))
    }
}
