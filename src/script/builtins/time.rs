//! The calendar in a named zone. The zones are built in, so every machine gives the same answer.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{Builtin, PLAIN, float};
use crate::diagnostic::abridge;
use crate::types::Type;
use crate::value::{Constants, Kinds, Memory, Trouble, Value, whole};

const MOMENT: &[(&str, Kinds)] = &[("time", Kinds::NUMBER), ("zone", Kinds::TEXT)];

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "hour",
        parameters: MOMENT,
        returns: |_| Type::Int,
        run: |memory, arguments| Ok(Value::Int(local(memory, arguments)?.hour().into())),
        prepare: Some(prepare),
        summary: "The hour, 0 to 23, of a time in Unix seconds",
        example: r#"hour(0, "Asia/Tokyo") == 9"#,
        ..PLAIN
    },
    Builtin {
        name: "weekday",
        parameters: MOMENT,
        returns: |_| Type::Int,
        run: |memory, arguments| {
            Ok(Value::Int(local(memory, arguments)?.weekday().to_monday_one_offset().into()))
        },
        prepare: Some(prepare),
        summary: "The day of the week, from 1 for Monday to 7",
        example: r#"weekday(0, "UTC") == 4"#,
        ..PLAIN
    },
];

fn zone(name: &str) -> Result<TimeZone, Trouble> {
    TimeZone::get(name).map_err(|_| {
        Trouble::other(format!("there is no time zone `{}`; names look like `Europe/Paris`", abridge(name)))
    })
}

fn prepare(constants: &mut Constants, name: &str) -> Result<(), Trouble> {
    constants.zones.insert(name.to_owned(), zone(name)?);
    Ok(())
}

fn local(memory: &Memory<'_>, arguments: &[Value]) -> Result<DateTime, Trouble> {
    let seconds = float(arguments[0]);
    let moment = whole(seconds.floor()).and_then(|seconds| Timestamp::from_second(seconds).ok());
    let moment = moment.ok_or_else(|| Trouble::other(format!("{seconds:?} isn't a time in Unix seconds")))?;
    let name = memory.scan(arguments[1])?;
    Ok(match memory.constants.zones.get(name) {
        Some(prepared) => prepared.to_datetime(moment),
        None => zone(name)?.to_datetime(moment),
    })
}
