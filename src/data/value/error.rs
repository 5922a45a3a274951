//! Why an operation on values failed. The caller adds the position in the source.

use std::fmt;

use super::{Kinds, Value};
use crate::diagnostic::Diagnostic;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum EvalError {
    /// The operand at this position is missing, or of the wrong kind.
    Operand {
        position: usize,
        needs: Kinds,
        found: Kinds,
    },
    Limit(Limit),
    Other(String),
}

impl EvalError {
    pub fn operand(position: usize, needs: Kinds, found: Value) -> Self {
        Self::Operand { position, needs, found: found.kind() }
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::Other(message.into())
    }

    pub fn overflow() -> Self {
        Self::other("the result is too large for an integer")
    }

    /// Fails unless `found`, the operand at `position`, has one of the kinds in `needs`.
    pub fn unless(position: usize, needs: Kinds, found: Value) -> Result<(), Self> {
        if found.kind().overlaps(needs) { Ok(()) } else { Err(Self::operand(position, needs, found)) }
    }

    pub fn code(&self) -> &'static str {
        if let Self::Limit(_) = self { "limit" } else { "fault" }
    }

    /// Returns the message. `operand` gives the name of the operand at a position.
    pub fn describe(&self, operand: impl FnOnce(usize) -> String) -> String {
        match self {
            Self::Operand { position, found: Kinds::NONE, .. } => {
                format!("{} is missing", operand(*position))
            }
            Self::Operand { position, needs, found } => {
                format!("{} is {found}, not {needs}", operand(*position))
            }
            Self::Limit(limit) => limit.to_string(),
            Self::Other(message) => message.clone(),
        }
    }
}

/// For an error that has no position in the source.
impl From<EvalError> for Diagnostic {
    fn from(error: EvalError) -> Self {
        Self::error(error.code(), error.describe(|_| "its result".to_owned()))
    }
}

impl From<Limit> for EvalError {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

/// A resource limit on one decision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    Operations,
    Cells,
    Text,
    Nesting,
    Calls,
    Closures,
}

impl Limit {
    pub const OPERATIONS: usize = 5_000_000;
    pub const CELLS: usize = 2_000_000;
    pub const TEXT_BYTES: usize = 32 << 20;
    pub const NESTING: usize = 128;
    pub const CALLS: usize = 48;
    pub const CLOSURES: usize = 1000;
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operations => write!(f, "it reached the limit of {} operations", Self::OPERATIONS),
            Self::Cells => write!(f, "it reached the size limit of {} array and map items", Self::CELLS),
            Self::Text => write!(f, "it reached the size limit of {} MiB of text", Self::TEXT_BYTES >> 20),
            Self::Nesting => write!(f, "it reached the depth limit of {} nested values", Self::NESTING),
            Self::Closures => {
                write!(f, "it reached the limit of {} closures that are kept as values", Self::CLOSURES)
            }
            Self::Calls => write!(f, "it reached the depth limit of {} nested calls", Self::CALLS),
        }
    }
}
