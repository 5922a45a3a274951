//! Parses times, which the engine holds as Unix seconds.

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use crate::diagnostic::abridge;

pub(crate) const SECONDS_A_DAY: f64 = 86_400.0;

pub(crate) fn parse_time(text: &str) -> Result<f64, String> {
    read_time(None, text)
}

/// Returns the day of a time in UTC, such as `2030-01-31`.
pub(crate) fn date(time: f64) -> String {
    Timestamp::from_second(time.floor() as i64)
        .map_or_else(|_| time.to_string(), |stamp| TimeZone::UTC.to_datetime(stamp).date().to_string())
}

/// Returns Unix seconds: `number` if given, or else `text` parsed as seconds, a date, or a date and time. Text without
/// an offset is in UTC.
pub(crate) fn read_time(number: Option<f64>, text: &str) -> Result<f64, String> {
    let (seconds, text) = (|stamp: Timestamp| stamp.as_duration().as_secs_f64(), text.trim());
    // Text that reads both ways, such as `20300131`, is a date.
    match number.or_else(|| text.parse().ok().filter(|_| text.parse::<DateTime>().is_err())) {
        Some(number) if (seconds(Timestamp::MIN)..=seconds(Timestamp::MAX)).contains(&number) => Ok(number),
        Some(number) => Err(format!("{number} Unix seconds is beyond the year 9999; is it in milliseconds?")),
        None => iso_8601(text).or_else(|| other_spelling(text)).map(seconds).ok_or_else(|| {
            let is_ambiguous = ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"]
                .iter()
                .any(|format| BrokenDownTime::parse_prefix(format, text).is_ok());
            format!(
                "`{}` isn't a time such as `2030-01-31` or `2030-01-31T09:00:00Z`{}",
                abridge(text),
                if is_ambiguous {
                    "; put the year first, since the order of day and month varies"
                } else {
                    ""
                }
            )
        }),
    }
}

fn iso_8601(text: &str) -> Option<Timestamp> {
    let civil = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    if text.len() <= "2030-01-31".len() {
        return civil();
    }
    // Reading it as a civil time would ignore a zone such as `[Europe/Paris]`.
    let zoned = || text.parse::<ZonedDateTime>().ok().map(|zoned| zoned.timestamp());
    text.parse().ok().or_else(|| if text.ends_with(']') { zoned() } else { civil() })
}

/// Parses the unambiguous formats that spreadsheets, databases and mail use.
fn other_spelling(text: &str) -> Option<Timestamp> {
    const DATES: [&str; 10] = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y年%m月%d日",
        "%d.%m.%Y",
        "%d %B %Y",
        "%d %b %Y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%b %d, %Y",
    ];
    const CLOCKS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];
    const ZONES: [&str; 5] = ["", " UTC", " GMT", " %z", " %:z"];
    let read = |format: String| {
        // A year of two digits could be in any century, or be the day.
        let parts = BrokenDownTime::parse(format, text).ok().filter(|it| it.year() >= Some(1000))?;
        parts.offset().unwrap_or(Offset::UTC).to_timestamp(parts.to_datetime().ok()?).ok()
    };
    let mut dates = DATES.iter().filter(|date| BrokenDownTime::parse_prefix(date, text).is_ok());
    dates
        .find_map(|date| {
            CLOCKS.iter().find_map(|clock| ZONES.iter().find_map(|zone| read(format!("{date}{clock}{zone}"))))
        })
        .or_else(|| jiff::fmt::rfc2822::parse(text).ok().map(|zoned| zoned.timestamp()))
}

pub(crate) fn optional_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match Json::deserialize(deserializer)? {
        Json::Null => Ok(None),
        Json::String(text) => read_time(None, &text).map(Some).map_err(D::Error::custom),
        other => read_time(other.as_f64(), &other.to_string()).map(Some).map_err(D::Error::custom),
    }
}

/// Seconds, from text such as `90s`, `5m`, `1h 30m`, `1d` or `PT5M`. A day is 24 hours.
pub(crate) fn parse_duration(text: &str) -> Result<f64, String> {
    let seconds =
        |span: jiff::Span| span.total(jiff::SpanTotal::from(jiff::Unit::Second).days_are_24_hours()).ok();
    text.trim().parse().ok().and_then(seconds).ok_or_else(|| {
        format!("`{}` isn't a duration such as `90s`, `5m`, `1h 30m`, `1d` or `2w`", abridge(text))
    })
}
