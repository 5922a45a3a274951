//! Functions of a series, oldest first, such as a field of each entry in `history`.

use super::arrays::mean;
use super::{Builtin, PLAIN};
use crate::script::primitive::Outcome;
use crate::types::Type;
use crate::value::{Kinds, Memory, Value};

const SERIES: (&str, Kinds) = ("series", Kinds::ARRAY);

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "trend",
        parameters: &[SERIES],
        items: Kinds::NUMBER,
        returns: |_| Type::Float.optional(),
        run: |memory, arguments| {
            let numbers = memory.view().items(arguments[0]);
            let (older, newer) = numbers.split_at(numbers.len() / 2);
            Ok(mean(newer).zip(mean(older)).map_or(Value::Unit, |(newer, older)| Value::Float(newer - older)))
        },
        summary: "The newer half's mean less the older half's, or `()` of under two. A middle item is newer",
        example: "[1, 2, 4].trend() == 2.0",
        ..PLAIN
    },
    Builtin {
        name: "streak",
        parameters: &[SERIES],
        returns: |_| Type::Int,
        run: |memory, arguments| {
            streak(
                memory,
                arguments[0],
                memory.view().items(arguments[0]).last().copied().unwrap_or_default(),
            )
        },
        summary: "How many items at the end equal the last",
        example: "[1, 2, 2].streak() == 2",
        ..PLAIN
    },
    Builtin {
        name: "streak",
        parameters: &[SERIES, ("item", Kinds::ANY)],
        returns: |_| Type::Int,
        run: |memory, arguments| streak(memory, arguments[0], arguments[1]),
        summary: "How many items at the end equal this one",
        example: "[true, false].streak(true) == 0",
        ..PLAIN
    },
    Builtin {
        name: "switches",
        parameters: &[SERIES],
        returns: |_| Type::Int,
        run: |memory, arguments| {
            let differs =
                |pair: &[Value]| memory.equal(pair[0], pair[1]).map(|is_equal| usize::from(!is_equal));
            Ok(Value::count(memory.walk(arguments[0])?.windows(2).map(differs).sum::<Result<_, _>>()?))
        },
        summary: "How many items differ from the one before",
        example: r#"["a", "b", "b", "a"].switches() == 2"#,
        ..PLAIN
    },
];

fn streak(memory: &Memory<'_>, series: Value, item: Value) -> Outcome {
    let mut length = 0;
    for earlier in memory.walk(series)?.iter().rev() {
        if !memory.equal(*earlier, item)? {
            break;
        }
        length += 1;
    }
    Ok(Value::Int(length))
}
