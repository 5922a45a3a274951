//! The operators of bytecode. Each takes operands of one representation.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::lang) enum UnaryOp {
    Not,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceiling,
    /// Converts an integer, or a value that must be a number.
    ToFloat,
    /// Drops a float's fraction, and faults if the rest doesn't fit an integer.
    ToInt,
    /// The length of a value that must be an array or a map.
    Len,
    /// The number of a symbol, or -1 for a value that isn't text. It faults on other text.
    SymbolNumber,
    IsTrue,
    IsFalse,
}

/// Operators without a suffix take floats or booleans. Integer arithmetic faults on overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::lang) enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Equal,
    Less,
    LessOrEqual,
    AddInt,
    SubtractInt,
    MultiplyInt,
    RemainderInt,
    MinInt,
    MaxInt,
    EqualInt,
    LessInt,
    LessOrEqualInt,
    /// The left less the right, but at most 2⁶² and at least -1.
    DistanceInt,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    pub const LONGEST_DISTANCE: i64 = 1 << 62;
}
