//! Times and durations from text, and calendar functions in a named time zone.
//!
//! The zones are built in, so every machine gives the same answer.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::{Builtin, DEFAULTS, float};
use crate::data::schema::Type;
use crate::data::time::parse_duration;
use crate::data::value::{Constants, EvalError, Heaps, Kinds, Value, whole};
use crate::diagnostic::abridge;

const MOMENT: &[(&str, Kinds)] = &[("time", Kinds::NUMBER), ("zone", Kinds::TEXT)];

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "time",
        parameters: &[("text", Kinds::TEXT)],
        returns: |_| Type::Float,
        run: |heaps, arguments| unix_seconds(heaps.scan(arguments[0])?).map(Value::Float),
        prepare: Some(|_, text| unix_seconds(text).map(drop)),
        summary: "Unix seconds, from an RFC 3339 time with its offset, or from a date, which starts at midnight UTC",
        example: r#"time("1970-01-01T02:00:00+01:00") == 3600.0"#,
        ..DEFAULTS
    },
    Builtin {
        name: "duration",
        parameters: &[("text", Kinds::TEXT)],
        returns: |_| Type::Float,
        run: |heaps, arguments| {
            parse_duration(heaps.scan(arguments[0])?).map(Value::Float).map_err(EvalError::other)
        },
        prepare: Some(|_, text| parse_duration(text).map(drop).map_err(EvalError::other)),
        summary: "Seconds, from text such as `250ms`, `90s`, `5m`, `1d`, `2w` or `PT5M`. A day is 24 hours; months and years are refused",
        example: r#"duration("1h 30m") == 5400.0"#,
        ..DEFAULTS
    },
    Builtin {
        name: "hour",
        parameters: MOMENT,
        returns: |_| Type::Int,
        run: |heaps, arguments| Ok(Value::Int(local(heaps, arguments)?.hour().into())),
        prepare: Some(prepare),
        summary: "The hour, 0 to 23, of a time in Unix seconds",
        example: r#"hour(0, "Asia/Tokyo") == 9"#,
        ..DEFAULTS
    },
    Builtin {
        name: "weekday",
        parameters: MOMENT,
        returns: |_| Type::Int,
        run: |heaps, arguments| {
            Ok(Value::Int(local(heaps, arguments)?.weekday().to_monday_one_offset().into()))
        },
        prepare: Some(prepare),
        summary: "The day of the week, from 1 for Monday to 7",
        example: r#"weekday(0, "UTC") == 4"#,
        ..DEFAULTS
    },
];

/// A time of day without an offset is refused, because its zone would be a guess.
fn unix_seconds(text: &str) -> Result<f64, EvalError> {
    let midnight = || {
        let date = text.parse::<Date>().ok().filter(|_| text.len() == "2030-01-31".len())?;
        TimeZone::UTC.to_timestamp(date.into()).ok()
    };
    let timestamp = text.parse::<Timestamp>().ok().or_else(midnight);
    timestamp.map(|it| it.as_duration().as_secs_f64()).ok_or_else(|| {
        let examples = "`2030-01-31T09:00:00Z`, `2030-01-31T10:00:00+01:00` or `2030-01-31`";
        EvalError::other(format!("`{}` isn't a time such as {examples}", abridge(text)))
    })
}

fn zone(name: &str) -> Result<TimeZone, EvalError> {
    TimeZone::get(name).map_err(|_| {
        EvalError::other(format!("there is no time zone `{}`; names look like `Europe/Paris`", abridge(name)))
    })
}

fn prepare(constants: &mut Constants, name: &str) -> Result<(), EvalError> {
    constants.zones.insert(name.to_owned(), zone(name)?);
    Ok(())
}

fn local(heaps: &Heaps<'_>, arguments: &[Value]) -> Result<DateTime, EvalError> {
    let seconds = float(arguments[0]);
    let timestamp = whole(seconds.floor()).and_then(|seconds| Timestamp::from_second(seconds).ok());
    let timestamp =
        timestamp.ok_or_else(|| EvalError::other(format!("{seconds:?} isn't a time in Unix seconds")))?;
    let name = heaps.scan(arguments[1])?;
    Ok(match heaps.constants.zones.get(name) {
        Some(prepared) => prepared.to_datetime(timestamp),
        None => zone(name)?.to_datetime(timestamp),
    })
}
