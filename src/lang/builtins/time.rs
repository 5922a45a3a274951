//! Calendar functions in a named time zone. The zones are built in, so every machine gives the same answer.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{Builtin, DEFAULTS, float};
use crate::data::schema::Type;
use crate::data::value::{Constants, EvalError, Heaps, Kinds, Value, whole};
use crate::diagnostic::abridge;

const MOMENT: &[(&str, Kinds)] = &[("time", Kinds::NUMBER), ("zone", Kinds::TEXT)];

pub(super) const ALL: &[Builtin] = &[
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
