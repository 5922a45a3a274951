//! Each fast path against the plain way of getting the same result.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use super::{Key, Keys, Series, Sum};
use crate::data::period::{CachedPeriod, Period, Unit};
use crate::data::value::{Arena, Heaps};

fn units_by_text(amount: f64) -> i128 {
    if amount.fract() == 0.0 {
        return amount.clamp(-Sum::LARGEST_AMOUNT, Sum::LARGEST_AMOUNT) as i128 * 10_i128.pow(12);
    }
    let text = amount.abs().min(Sum::LARGEST_AMOUNT).to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let tenths: i128 = format!("{whole}{fraction:0<13.13}").parse().unwrap();
    (tenths + 5) / 10 * if amount < 0.0 { -1 } else { 1 }
}

#[test]
fn an_amount_is_its_shortest_decimal_rounded_to_twelve_places() {
    let mut random = Rng::with_seed(1);
    let mut amounts = vec![0.0, 5e-13, 1e18, 2e18, f64::MAX, f64::MIN_POSITIVE, f64::INFINITY, f64::NAN];
    for _ in 0..50_000 {
        let digits = random.u64(..) >> random.u32(..64);
        amounts.push(format!("{digits}e-{}", random.u32(..20)).parse().unwrap());
        // Halfway between two units.
        amounts.push(format!("{digits}5e-13").parse().unwrap());
        amounts.push(random.f64() * 10_f64.powi(random.i32(-15..20)));
        amounts.push(f64::from_bits(random.u64(..)));
    }
    for amount in amounts.into_iter().flat_map(|it| [it, -it, it.next_up(), it.next_down()]) {
        assert_eq!(Sum::of(amount).to_string(), units_by_text(amount).to_string(), "{amount:e}");
    }
}

#[test]
fn a_sum_reads_as_the_nearest_float() {
    let mut random = Rng::with_seed(2);
    let mut sums = vec![0, 1 << 53, i128::MAX, i128::MIN];
    for _ in 0..50_000 {
        sums.push(random.i128(..) >> random.u32(..128));
        // Halfway between two floats.
        sums.push(((random.i128(1 << 53..1 << 54) | 1) * 5_i128.pow(12)) << random.u32(..45));
    }
    for units in
        sums.into_iter().flat_map(|it| [it, it.wrapping_neg(), it.wrapping_add(1), it.wrapping_sub(1)])
    {
        let nearest: f64 = format!("{units}e-12").parse().unwrap();
        assert_eq!(units.to_string().parse::<Sum>().unwrap().value().to_bits(), nearest.to_bits(), "{units}");
    }
}

#[test]
fn a_running_total_is_the_sum_of_the_buckets_in_the_window() {
    let mut random = Rng::with_seed(3);
    for period in
        [Period::Sliding(1000), Period::Sliding(1234), Period::Calendar(Unit::Minute, TimeZone::UTC)]
    {
        let length = if let Period::Sliding(length) = period { length } else { 60_000_000 };
        let (mut series, mut plain, mut time) = (Series::default(), BTreeMap::<i64, Sum>::new(), -3 * length);
        for _ in 0..20_000 {
            time += if random.u8(..) < 8 {
                random.i64(-2 * length..2 * length)
            } else {
                random.i64(0..length / 30)
            };
            match random.u8(..100) {
                0 => {
                    let kept = time - random.i64(0..3 * length);
                    series.retain(|bucket| bucket.start >= kept);
                    plain.retain(|start, _| *start >= kept);
                }
                1..50 => {
                    let shift = if random.bool() { 0 } else { random.i64(-2 * length..length) };
                    let (bucket, amount) = (period.bucket(time + shift), Sum::of(random.f64() * 1e4 - 2e3));
                    let sum = plain.entry(bucket.start).or_default();
                    *sum = sum.plus(amount);
                    assert_eq!(series.add(bucket, amount), *sum);
                }
                _ => {
                    let starts = period.starts(time, random.u8(..) < 20);
                    let total = Sum::total(plain.range(starts.clone()).map(|(_, sum)| *sum));
                    assert_eq!(series.value(&starts).to_bits(), total.value().to_bits());
                }
            }
        }
    }
}

#[test]
fn a_cached_period_follows_the_calendar_where_clocks_change() {
    let mut random = Rng::with_seed(4);
    // These have moved their clocks by half an hour, back over midnight, at midnight, and by a whole day.
    for name in ["Australia/Lord_Howe", "America/St_Johns", "America/Sao_Paulo", "Pacific/Apia"] {
        let zone = TimeZone::get(name).unwrap();
        let changes = zone.following(Timestamp::MIN).take(200).map(|it| it.timestamp().as_microsecond());
        let moments: Vec<i64> =
            changes.chain([Timestamp::MIN, Timestamp::MAX].map(|it| it.as_microsecond())).collect();
        for (_, unit) in Unit::NAMES {
            let period = Period::Calendar(unit, zone.clone());
            let mut cached = CachedPeriod::new(&period);
            for moment in moments.iter().flat_map(|moment| [moment; 20]) {
                let step = random.choice([1, 400_000, 20_000_000, 900_000_000, 30_000_000_000]).unwrap();
                let time = moment + step * random.i64(-5..=5);
                assert_eq!(cached.starts(time), period.starts(time, false), "{name} {unit:?} {time}");
                assert_eq!(cached.bucket(time), period.bucket(time));
            }
        }
    }
}

#[test]
fn a_key_keeps_its_json_through_its_bytes() {
    let scalars = [
        json!(""),
        json!("1"),
        json!("ÿ\"\0"),
        json!(1),
        json!(-1),
        json!(i64::MIN),
        json!(true),
        json!(false),
    ];
    let mut all = vec![json!(null), json!([])];
    for first in &scalars {
        all.extend([first.clone(), json!([first])]);
        all.extend(scalars.iter().map(|second| json!([first, second])));
    }
    let (constants, mut arena, mut keys) = (Arc::default(), Arena::default(), Keys::default());
    let mut heaps = Heaps { constants: &constants, borrowed: &[], arena: &mut arena };
    for json in &all {
        let value = heaps.json(json).unwrap();
        keys.push(heaps.view(), value);
    }
    assert_eq!(keys.iter().count(), all.len());
    for (position, (bytes, key)) in keys.iter().zip(all.into_iter().map(Key)).enumerate() {
        assert_eq!(Key::from_bytes(bytes), key);
        assert_eq!(key.to_bytes().as_deref(), Some(bytes));
        assert_eq!(keys.get(position), Some(bytes));
    }
}
