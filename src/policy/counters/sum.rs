//! Sums that are exact in decimal.

use std::fmt::{self, Write};
use std::str::FromStr;

const DECIMALS: u32 = 12;
const UNITS: i128 = 10_i128.pow(DECIMALS);

/// A number in units of 10⁻¹². With floats, a hundred amounts of 0.01 would overshoot a budget of 1, and
/// taking an estimate back would leave a residue.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sum(i128);

impl Sum {
    /// No amount may be larger than this, so that no real number of them can overflow a sum.
    pub const LARGEST_AMOUNT: f64 = 1e18;

    /// The shortest decimal that reads as the float, which is the number that its author meant, rounded half up.
    #[inline]
    pub fn of(amount: f64) -> Self {
        let size = amount.abs().min(Self::LARGEST_AMOUNT);
        let whole = size as i64;
        let units = if whole as f64 == size { i128::from(whole) * UNITS } else { units_of_fraction(size) };
        Self(if amount < 0.0 { -units } else { units })
    }

    /// The nearest float.
    #[inline]
    pub fn value(self) -> f64 {
        let size = self.0.unsigned_abs();
        if size < 1 << f64::MANTISSA_DIGITS {
            return self.0 as i64 as f64 / UNITS as f64;
        }
        // 10¹² is 5¹² × 2¹², and only the first factor needs a division. The quotient has 62 or 63 bits, and its
        // lowest is set if anything was dropped, so that it rounds to a float as the exact quotient would.
        const DIVISOR: u128 = 5_u128.pow(DECIMALS);
        const SPARE_BITS: u32 = 38;
        let zeros = size.leading_zeros();
        let quotient = (size << zeros >> SPARE_BITS) / DIVISOR;
        let is_inexact = (quotient * DIVISOR) << SPARE_BITS != size << zeros;
        let power_of_two = f64::from_bits(u64::from(1023 + SPARE_BITS - zeros - DECIMALS) << 52);
        let value = (quotient as i64 | i64::from(is_inexact)) as f64 * power_of_two;
        if self.0 < 0 { -value } else { value }
    }

    #[inline]
    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn total(sums: impl Iterator<Item = Self>) -> Self {
        sums.fold(Self::default(), Self::plus)
    }
}

/// The units in a positive amount that isn't whole.
fn units_of_fraction(size: f64) -> i128 {
    // The decimal's units are within `scaled * EPSILON` of `scaled`, so both round alike unless that is near a half.
    let scaled = size * UNITS as f64;
    let nearest = (scaled + 0.5) as i64;
    if (scaled - nearest as f64).abs() < 0.5 - 2.0 * f64::EPSILON * scaled {
        return nearest.into();
    }
    let mut digits = Digits::default();
    // Writing to `Digits` never fails.
    let _ = write!(digits, "{size}");
    let tenths = digits.number * 10_i128.pow(DECIMALS + 1 - digits.decimals.unwrap_or(0));
    (tenths + 5) / 10
}

/// Reads a decimal as it is written, up to one place more than a sum has.
#[derive(Default)]
struct Digits {
    number: i128,
    /// How many of its digits follow the point. `None` before the point.
    decimals: Option<u32>,
}

impl Write for Digits {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte == b'.' {
                self.decimals = Some(0);
            } else if self.decimals.is_none_or(|decimals| decimals <= DECIMALS) {
                self.number = self.number * 10 + i128::from(byte - b'0');
                self.decimals = self.decimals.map(|decimals| decimals + 1);
            }
        }
        Ok(())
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
