//! A copy of the first slots as plain floats, so that common tests and arithmetic need no type checks.

use std::ops::{Index, IndexMut};

use crate::data::value::Value;

/// There are 256 registers, so indexing with a `u8` needs no bounds check.
#[derive(Debug)]
pub(crate) struct Registers([f64; 256]);

impl Registers {
    /// Slots below this have the register of the same number. The other registers are for temporaries.
    pub const SHADOWED: usize = 192;

    /// Holds a result that only the next step reads.
    pub const SCRATCH: u8 = 255;
    /// This register is never written, so it always holds 0.
    pub const ZERO: u8 = 254;

    pub fn of_slot(slot: usize) -> Option<u8> {
        (slot < Self::SHADOWED).then_some(slot as u8)
    }

    /// Encodes a number as itself, a boolean as 0 or 1, a symbol as its index, and anything else as NaN.
    #[inline(always)]
    pub fn encode(value: Value) -> f64 {
        match value {
            Value::Float(number) => number,
            Value::Int(number) => number as f64,
            Value::Bool(truth) => f64::from(u8::from(truth)),
            Value::Symbol(symbol) => symbol.index() as f64,
            _ => f64::NAN,
        }
    }

    /// Copies `encoded` into the registers from `first` on, ignoring slots that have no register.
    #[inline]
    pub fn load(&mut self, first: usize, encoded: &[f64]) {
        let count = encoded.len().min(Self::SHADOWED - first);
        self.0[first..first + count].copy_from_slice(&encoded[..count]);
    }
}

impl Default for Registers {
    fn default() -> Self {
        Self([0.0; 256])
    }
}

impl Index<u8> for Registers {
    type Output = f64;

    #[inline(always)]
    fn index(&self, register: u8) -> &f64 {
        &self.0[usize::from(register)]
    }
}

impl IndexMut<u8> for Registers {
    #[inline(always)]
    fn index_mut(&mut self, register: u8) -> &mut f64 {
        &mut self.0[usize::from(register)]
    }
}

/// Tests whether a register is inside or outside a closed range. Comparisons with constants compile to this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Test {
    pub least: f64,
    pub most: f64,
    pub register: u8,
    pub inside: bool,
}

impl Test {
    pub const NEVER: Self = Self { least: 1.0, most: 0.0, register: 0, inside: true };

    pub fn equal(register: u8, number: f64) -> Self {
        Self { least: number, most: number, register, inside: true }
    }

    pub const fn negated(self) -> Self {
        Self { inside: !self.inside, ..self }
    }

    #[inline(always)]
    pub fn passes(&self, registers: &Registers) -> bool {
        self.contains(registers) == self.inside
    }

    #[inline(always)]
    pub fn contains(&self, registers: &Registers) -> bool {
        let number = registers[self.register];
        // `&` avoids a branch, which the processor would often mispredict.
        (self.least <= number) & (number <= self.most)
    }
}
