//! Sums that are exact in decimal.

use std::fmt;
use std::str::FromStr;

const UNITS: i128 = 1_000_000_000_000;

/// A number in units of 10⁻¹². With floats, a hundred amounts of 0.01 would overshoot a budget of 1, and
/// taking an estimate back would leave a residue.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sum(i128);

impl Sum {
    /// No amount may be larger than this, so that no real number of them can overflow a sum.
    pub const LARGEST_AMOUNT: f64 = 1e18;

    pub fn of(amount: f64) -> Self {
        if amount.fract() == 0.0 {
            return Self(amount.clamp(-Self::LARGEST_AMOUNT, Self::LARGEST_AMOUNT) as i128 * UNITS);
        }
        // The shortest decimal that reads as the float is the number that its author meant.
        let text = amount.abs().min(Self::LARGEST_AMOUNT).to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let tenths: i128 = format!("{whole}{fraction:0<13.13}").parse().unwrap_or(0);
        Self((tenths + 5) / 10 * if amount < 0.0 { -1 } else { 1 })
    }

    /// The nearest float.
    pub fn value(self) -> f64 {
        if self.0.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
            return self.0 as f64 / UNITS as f64;
        }
        format!("{}e-12", self.0).parse().unwrap_or(f64::INFINITY)
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn total(sums: impl Iterator<Item = Self>) -> Self {
        sums.fold(Self::default(), Self::plus)
    }
}

/// The number of units, which is how a store keeps a sum.
impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Sum {
    type Err = std::num::ParseIntError;

    fn from_str(units: &str) -> Result<Self, Self::Err> {
        units.parse().map(Self)
    }
}
