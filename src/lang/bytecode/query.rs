//! Questions about text and collections whose answer is one integer.
//!
//! They are the commonest operations that need a call. They create nothing, and their answer comes back in a register,
//! so they cost a fraction of what other calls do. The types of their operands have been checked.

use crate::data::value::{Heaps, Limit, Value};
use crate::lang::ops::collections;

/// What a query answers at the limit of operations.
pub(in crate::lang) const FAILED: i64 = -2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::lang) enum Query {
    /// The number of the symbol that has a value's text, or -1.
    Intern,
    /// The position of a key in a value that may be a map, or -1.
    Find,
    /// The number of characters in a text.
    Characters,
    Equals,
    /// Whether an array has an item.
    HasItem,
    /// Whether a text has another within it.
    Contains,
    StartsWith,
    EndsWith,
}

/// A query of one operand ignores the second. A truth is answered as 0 or 1.
pub(in crate::lang) type Answer = extern "C" fn(&Heaps<'_>, &Value, &Value) -> i64;

impl Query {
    pub fn function(self) -> Answer {
        macro_rules! answer {
            (|$heaps:ident, $left:pat_param, $right:pat_param| $body:expr) => {{
                extern "C" fn answer($heaps: &Heaps<'_>, $left: &Value, $right: &Value) -> i64 {
                    let attempt = || -> Result<i64, Limit> { Ok($body) };
                    attempt().unwrap_or(FAILED)
                }
                answer
            }};
        }
        match self {
            Self::Intern => answer!(|heaps, text, _| match text {
                Value::Symbol(symbol) => symbol.index() as i64,
                Value::Text(_) =>
                    position(heaps.constants.symbol(heaps.scan(*text)?).map(|symbol| symbol.index())),
                _ => -1,
            }),
            Self::Find => answer!(|heaps, map, key| position(heaps.view().find(map, key))),
            Self::Characters => answer!(|heaps, text, _| {
                let text = heaps.scan(*text)?;
                (if text.is_ascii() { text.len() } else { text.chars().count() }) as i64
            }),
            Self::Equals => answer!(|heaps, left, right| heaps.equal(*left, *right)?.into()),
            Self::HasItem => {
                answer!(|heaps, array, item| collections::index_of(heaps, *array, *item)?.is_some().into())
            }
            Self::Contains => {
                answer!(|heaps, text, part| heaps.scan(*text)?.contains(heaps.view().text(*part)).into())
            }
            Self::StartsWith => {
                answer!(|heaps, text, part| heaps.view().text(*text).starts_with(heaps.scan(*part)?).into())
            }
            Self::EndsWith => {
                answer!(|heaps, text, part| heaps.view().text(*text).ends_with(heaps.scan(*part)?).into())
            }
        }
    }
}

fn position(found: Option<usize>) -> i64 {
    found.map_or(-1, |position| position as i64)
}
