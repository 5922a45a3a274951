//! Seeded random numbers for exploration. A stored decision is replayed from its seed, so the sequence must never
//! change, which libraries don't guarantee.

use std::f64::consts::TAU;

/// SplitMix64.
pub(crate) struct Random(u64);

impl Random {
    /// Each stream of a seed is unrelated to the others.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(Self(Self(seed).next() ^ stream).next())
    }

    /// The stream for an inner decision, given that of the decision that asks for it.
    pub fn inner_stream(outer: u64) -> u64 {
        Self(outer).next()
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    /// Returns a number in `[0, 1)`.
    pub fn uniform(&mut self) -> f64 {
        (self.next() >> 11) as f64 / crate::data::value::EXACT_INTEGERS
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (TAU * self.uniform()).cos()
    }
}
