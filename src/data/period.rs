//! The stretches of time that a counter sums over, and the buckets that its amounts are kept in.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

const MICROS: i64 = 1_000_000;
/// A sliding window has this many buckets, so an amount leaves it at most 1% late.
const BUCKETS: i64 = 100;
/// A bucket is kept at least this long after it has left its window, for requests whose times are out of order.
const LEAST_GRACE: i64 = 3600 * MICROS;

/// Unix microseconds.
pub(crate) type Micros = i64;

#[inline]
pub(crate) fn micros(seconds: f64) -> Micros {
    (seconds * MICROS as f64).round() as Micros
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Period {
    /// A window of this length that ends at the present.
    Sliding(Micros),
    /// The calendar's unit that the present is in.
    Calendar(Unit, TimeZone),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Minute,
    Hour,
    Day,
    Week,
    Month,
}

/// The place of the amounts of one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bucket {
    pub start: Micros,
    /// When the bucket may be deleted.
    pub expires: Micros,
}

impl Bucket {
    /// `leaves` is when it leaves a window of that length.
    fn new(start: Micros, leaves: Micros, length: Micros) -> Self {
        Self { start, expires: leaves.saturating_add(length.max(LEAST_GRACE)) }
    }

    fn of_unit(unit: Range<Micros>) -> Self {
        Self::new(unit.start, unit.end, unit.end - unit.start)
    }
}

impl Unit {
    pub const NAMES: [(&str, Self); 5] = [
        ("minute", Self::Minute),
        ("hour", Self::Hour),
        ("day", Self::Day),
        ("week", Self::Week),
        ("month", Self::Month),
    ];

    /// The unit that a time is in. `None` at the very ends of the calendar.
    fn around(self, zone: &TimeZone, time: Micros) -> Option<Range<Micros>> {
        let instant = Timestamp::from_microsecond(time).ok()?;
        // Minutes and hours go by the offset, so the hour that summer time repeats counts as two.
        let of_length = |length: Micros| {
            let start =
                time - (time + i64::from(zone.to_offset(instant).seconds()) * MICROS).rem_euclid(length);
            Some(start..start + length)
        };
        let date = zone.to_datetime(instant).date();
        let (first, length) = match self {
            Self::Minute => return of_length(60 * MICROS),
            Self::Hour => return of_length(3600 * MICROS),
            Self::Day => (date, 1.day()),
            Self::Week => (date.checked_sub(date.weekday().to_monday_zero_offset().days()).ok()?, 7.days()),
            Self::Month => (date.first_of_month(), 1.month()),
        };
        let start = |day: Date| Some(zone.to_timestamp(day.into()).ok()?.as_microsecond());
        Some(start(first)?..start(first.checked_add(length).ok()?)?)
    }
}

impl Period {
    /// The shortest and the longest sliding window, in seconds.
    pub const SLIDING_SECONDS: std::ops::RangeInclusive<f64> = 0.001..=100.0 * 366.0 * 86_400.0;

    #[inline]
    pub fn bucket(&self, time: Micros) -> Bucket {
        match self {
            Self::Sliding(length) => {
                let start = time - time.rem_euclid(length / BUCKETS);
                Bucket::new(start, start.saturating_add(length / BUCKETS + length), *length)
            }
            Self::Calendar(..) => Bucket::of_unit(self.starts(time, false)),
        }
    }

    /// The starts of the buckets that count at a time.
    ///
    /// With `looks_ahead`, a sliding window also counts the buckets of the next such length. That is for
    /// a time that was read from a clock, since another machine's clock may be a little ahead of it.
    #[inline]
    pub fn starts(&self, time: Micros, looks_ahead: bool) -> Range<Micros> {
        match self {
            Self::Sliding(length) => {
                let end = time.saturating_add(1 + if looks_ahead { *length } else { 0 });
                time.saturating_sub(length + length / BUCKETS - 1)..end
            }
            Self::Calendar(unit, zone) => unit.around(zone, time).unwrap_or(time..time.saturating_add(1)),
        }
    }
}

/// A period that remembers its latest unit of the calendar, which is slow to work out.
pub(crate) struct CachedPeriod {
    period: Period,
    unit: Range<Micros>,
    /// The times that are known to have that unit.
    known: Range<Micros>,
}

impl CachedPeriod {
    pub fn new(period: &Period) -> Self {
        Self { period: period.clone(), unit: 0..0, known: 0..0 }
    }

    pub fn set(&mut self, period: &Period) {
        if self.period != *period {
            *self = Self::new(period);
        }
    }

    #[inline]
    pub fn bucket(&mut self, time: Micros) -> Bucket {
        match self.period {
            Period::Sliding(_) => self.period.bucket(time),
            Period::Calendar(..) => Bucket::of_unit(self.starts(time)),
        }
    }

    /// The starts of the buckets that count at a time, without looking ahead.
    #[inline]
    pub fn starts(&mut self, time: Micros) -> Range<Micros> {
        match self.period {
            Period::Sliding(_) => self.period.starts(time, false),
            Period::Calendar(..) if self.known.contains(&time) => self.unit.clone(),
            Period::Calendar(..) => self.find_unit(time),
        }
    }

    #[cold]
    fn find_unit(&mut self, time: Micros) -> Range<Micros> {
        self.unit = self.period.starts(time, false);
        // Units can overlap where the zone's offset changes. Until then, a unit that has ended doesn't come back.
        let end = self.next_change(time).unwrap_or(Micros::MAX).min(self.unit.end);
        let lasts = self.period.starts(end.saturating_sub(1), false) == self.unit;
        self.known = time..if lasts { end } else { time };
        self.unit.clone()
    }

    /// When the zone's offset next changes.
    fn next_change(&self, time: Micros) -> Option<Micros> {
        let Period::Calendar(_, zone) = &self.period else { return None };
        Some(zone.following(Timestamp::from_microsecond(time).ok()?).next()?.timestamp().as_microsecond())
    }
}
