//! Functions of a series, oldest first, such as a field of each entry in `history`.

use super::arrays::mean;
use super::{Builtin, DEFAULTS};
use crate::data::schema::Type;
use crate::data::value::{Heaps, Kinds, Value};
use crate::lang::ops::EvalResult;

const SERIES: (&str, Kinds) = ("series", Kinds::ARRAY);

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "trend",
        parameters: &[SERIES],
        items: Kinds::NUMBER,
        returns: |_| Type::Float.optional(),
        run: |heaps, arguments| {
            let numbers = heaps.view().items(arguments[0]);
            let (older, newer) = numbers.split_at(numbers.len() / 2);
            Ok(mean(newer).zip(mean(older)).map_or(Value::Unit, |(newer, older)| Value::Float(newer - older)))
        },
        summary: "The newer half's mean less the older half's, or `()` of under two. A middle item is newer",
        example: "[1, 2, 4].trend() == 2.0",
        ..DEFAULTS
    },
    Builtin {
        name: "streak",
        parameters: &[SERIES],
        returns: |_| Type::Int,
        run: |heaps, arguments| {
            streak(heaps, arguments[0], heaps.view().items(arguments[0]).last().copied().unwrap_or_default())
        },
        summary: "How many items at the end equal the last",
        example: "[1, 2, 2].streak() == 2",
        ..DEFAULTS
    },
    Builtin {
        name: "streak",
        parameters: &[SERIES, ("item", Kinds::ANY)],
        returns: |_| Type::Int,
        run: |heaps, arguments| streak(heaps, arguments[0], arguments[1]),
        summary: "How many items at the end equal this one",
        example: "[true, false].streak(true) == 0",
        ..DEFAULTS
    },
    Builtin {
        name: "switches",
        parameters: &[SERIES],
        returns: |_| Type::Int,
        run: |heaps, arguments| {
            let differs =
                |pair: &[Value]| heaps.equal(pair[0], pair[1]).map(|is_equal| usize::from(!is_equal));
            Ok(Value::count(heaps.walk(arguments[0])?.windows(2).map(differs).sum::<Result<_, _>>()?))
        },
        summary: "How many items differ from the one before",
        example: r#"["a", "b", "b", "a"].switches() == 2"#,
        ..DEFAULTS
    },
];

fn streak(heaps: &Heaps<'_>, series: Value, item: Value) -> EvalResult {
    let mut length = 0;
    for earlier in heaps.walk(series)?.iter().rev() {
        if !heaps.equal(*earlier, item)? {
            break;
        }
        length += 1;
    }
    Ok(Value::Int(length))
}
