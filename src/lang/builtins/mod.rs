//! The functions that rules can call. Each is defined once, for the checker, both back ends and the manual.

mod arrays;
mod debugging;
mod graphs;
mod hashing;
pub(super) mod library;
mod maps;
mod natural_language;
mod numbers;
mod patterns;
#[cfg(test)]
mod reference;
mod series;
mod text;
mod time;
mod vectors;

pub(super) use self::arrays::SORT_BY_KEYS;
pub(super) use self::debugging::DEBUG;
pub(super) use self::graphs::part as graph_part;
use super::ops::EvalResult;
use crate::data::schema::Type;
use crate::data::value::{Constants, EvalError, Heaps, Kinds, Value};

const GROUPS: [(&str, &[Builtin]); 12] = [
    ("Numbers", numbers::ALL),
    ("Arrays", arrays::ALL),
    ("Series", series::ALL),
    ("Vectors", vectors::ALL),
    ("Maps", maps::ALL),
    ("Text", text::ALL),
    ("Regular expressions", patterns::ALL),
    ("Prose", natural_language::ALL),
    ("Time", time::ALL),
    ("Splits", hashing::ALL),
    ("Graphs", graphs::ALL),
    ("Debugging", debugging::ALL),
];

pub(super) fn all() -> impl Iterator<Item = &'static Builtin> {
    GROUPS.into_iter().flat_map(|(_, group)| group)
}

pub(super) fn find(name: &str, arity: usize) -> Option<&'static Builtin> {
    all().find(|builtin| builtin.name == name && builtin.parameters.len() == arity)
}

/// Validates a constant argument at load, and caches its compiled form.
type Prepare = fn(&mut Constants, &str) -> Result<(), EvalError>;

pub(super) type Run = fn(&mut Heaps<'_>, &[Value]) -> EvalResult;

#[derive(Debug)]
pub(super) struct Builtin {
    pub name: &'static str,
    pub parameters: &'static [(&'static str, Kinds)],
    /// What the items of the first argument must be, if it is an array.
    pub items: Kinds,
    pub returns: fn(&[Type]) -> Type,
    /// The implementation. `call` checks the arguments' kinds first.
    run: Run,
    /// Whether calling it as a method of a variable assigns the result to that variable.
    pub in_place: bool,
    /// An equivalent function of floats, which compiled code calls directly. One of one argument ignores the second.
    pub on_floats: Option<fn(f64, f64) -> f64>,
    /// Runs at load on the last argument, if that is constant text.
    pub prepare: Option<Prepare>,
    pub summary: &'static str,
    /// An example for the manual, which must evaluate to `true`.
    pub example: &'static str,
}

/// The default values of the fields that a definition omits.
const DEFAULTS: Builtin = Builtin {
    name: "",
    parameters: &[],
    items: Kinds::ANY,
    returns: |_| Type::Dynamic,
    run: |_, _| Ok(Value::Unit),
    in_place: false,
    on_floats: None,
    prepare: None,
    summary: "",
    example: "",
};

impl Builtin {
    pub fn call(&self, heaps: &mut Heaps<'_>, arguments: &[Value]) -> EvalResult {
        if arguments.len() != self.parameters.len() {
            return Err(EvalError::other(format!("the call doesn't fit {}", self.signature())));
        }
        for (position, ((_, needs), argument)) in self.parameters.iter().zip(arguments).enumerate() {
            EvalError::unless(position, *needs, *argument)?;
        }
        if self.items != Kinds::ANY
            && let Some(stray) =
                heaps.walk(arguments[0])?.iter().find(|item| !item.kind().overlaps(self.items))
        {
            return Err(EvalError::other(format!(
                "each item must be {}, but one is {}",
                self.items,
                stray.kind()
            )));
        }
        (self.run)(heaps, arguments)
    }

    /// The implementation without the checks of `call`, if arguments of these types always pass them.
    pub fn unchecked<'a>(&self, types: impl Iterator<Item = &'a Type>) -> Option<Run> {
        let mut pairs = types.zip(self.parameters);
        (self.items == Kinds::ANY && pairs.all(|(ty, (_, needs))| ty.guarantees(*needs))).then_some(self.run)
    }

    /// Returns the signature for messages, such as "`name(a, b)`".
    pub fn signature(&self) -> String {
        let parameters: Vec<&str> = self.parameters.iter().map(|(name, _)| *name).collect();
        format!("`{}({})`", self.name, parameters.join(", "))
    }
}

fn float(value: Value) -> f64 {
    value.number().unwrap_or_default()
}

fn integer(value: Value) -> i64 {
    if let Value::Int(number) = value { number } else { 0 }
}

/// Converts an integer to a count, treating a negative one as 0.
fn as_count(value: Value) -> usize {
    usize::try_from(integer(value)).unwrap_or(0)
}

/// The result type of arithmetic: a float if any operand is a float, and an integer if all are integers.
pub(super) fn arithmetic_type(operands: &[Type]) -> Type {
    if operands.iter().any(|ty| *ty.present() == Type::Float) {
        Type::Float
    } else if operands.iter().any(|ty| *ty.present() == Type::Never) {
        Type::Never
    } else if operands.iter().all(|ty| *ty.present() == Type::Int) {
        Type::Int
    } else {
        Type::Number
    }
}
