//! Functions of arrays. Those that take a closure are in `lang::ops::each`.

use std::ops::Range;

use super::{Builtin, DEFAULTS, as_count, float, integer, numbers};
use crate::data::schema::Type;
use crate::data::value::{EvalError, Heaps, Kinds, Value};
use crate::lang::ops::each::sort_by_keys;
use crate::lang::ops::{Binary, EvalResult, collections, concatenate};

const ARRAY: (&str, Kinds) = ("array", Kinds::ARRAY);
const SIZED: (&str, Kinds) = ("collection", Kinds::ARRAY.or(Kinds::MAP).or(Kinds::TEXT));
const ITEM: (&str, Kinds) = ("item", Kinds::ANY);
const COUNT: (&str, Kinds) = ("count", Kinds::INT);
const SORTABLE: Kinds = Kinds::NUMBER.or(Kinds::TEXT);

fn same_array(arguments: &[Type]) -> Type {
    Type::array(arguments[0].item())
}

fn item_or_unit(arguments: &[Type]) -> Type {
    arguments[0].item().optional()
}

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "len",
        parameters: &[SIZED],
        returns: |_| Type::Int,
        run: |heaps, arguments| Ok(Value::count(collections::len(heaps, arguments[0])?)),
        summary: "How many items, keys or characters",
        example: "[4, 5].len() == 2",
        ..DEFAULTS
    },
    Builtin {
        name: "is_empty",
        parameters: &[SIZED],
        returns: |_| Type::Bool,
        run: |heaps, arguments| Ok(Value::Bool(collections::len(heaps, arguments[0])? == 0)),
        summary: "Whether its length is 0",
        example: "[].is_empty()",
        ..DEFAULTS
    },
    Builtin {
        name: "contains",
        parameters: &[SIZED, ITEM],
        returns: |_| Type::Bool,
        run: |heaps, arguments| {
            collections::contains(heaps, (0, arguments[0]), (1, arguments[1])).map(Value::Bool)
        },
        summary: "`item in collection`: an item, a key with a value, or a part of text",
        example: "[1, 2].contains(2.0)",
        ..DEFAULTS
    },
    Builtin {
        name: "index_of",
        parameters: &[("array or text", Kinds::ARRAY.or(Kinds::TEXT)), ITEM],
        returns: |_| Type::Int,
        run: |heaps, arguments| {
            Ok(index_of(heaps, arguments[0], arguments[1])?.map_or(Value::Int(-1), Value::count))
        },
        summary: "Where it first appears, or -1",
        example: r#"["a", "b"].index_of("b") == 1"#,
        ..DEFAULTS
    },
    Builtin {
        name: "get",
        parameters: &[("array or map", Kinds::ARRAY.or(Kinds::MAP)), ("key", Kinds::INT.or(Kinds::TEXT))],
        returns: item_or_unit,
        run: |heaps, arguments| match *arguments {
            [array @ Value::Array(_), Value::Int(index)] => Ok(get(heaps, array, index)),
            _ => collections::access(heaps, arguments[0], arguments[1], true),
        },
        summary: "The value at an index or a key, or `()`",
        example: "[4, 5].get(2) == ()",
        ..DEFAULTS
    },
    Builtin {
        name: "first",
        parameters: &[ARRAY],
        returns: item_or_unit,
        run: |heaps, arguments| Ok(get(heaps, arguments[0], 0)),
        summary: "The first item, or `()`",
        example: "[4, 5].first() == 4",
        ..DEFAULTS
    },
    Builtin {
        name: "last",
        parameters: &[ARRAY],
        returns: item_or_unit,
        run: |heaps, arguments| Ok(get(heaps, arguments[0], -1)),
        summary: "The last item, or `()`",
        example: "[4, 5].last() == 5",
        ..DEFAULTS
    },
    Builtin {
        name: "first",
        parameters: &[ARRAY, COUNT],
        returns: same_array,
        run: |_, arguments| Ok(slice(arguments[0], |_| 0..as_count(arguments[1]))),
        summary: "The first few items, or all if there are fewer",
        example: "[4, 5, 6].first(2) == [4, 5]",
        ..DEFAULTS
    },
    Builtin {
        name: "last",
        parameters: &[ARRAY, COUNT],
        returns: same_array,
        run: |_, arguments| Ok(slice(arguments[0], |len| len.saturating_sub(as_count(arguments[1]))..len)),
        summary: "The last few items, or all if there are fewer",
        example: "[4, 5, 6].last(2) == [5, 6]",
        ..DEFAULTS
    },
    Builtin {
        name: "extract",
        parameters: &[ARRAY, ("start", Kinds::INT), COUNT],
        returns: same_array,
        run: |_, arguments| Ok(slice(arguments[0], |len| index_range(arguments[1], arguments[2], len))),
        summary: "Some items from a start, which counts from the end if negative",
        example: "[4, 5, 6].extract(1, 1) == [5]",
        ..DEFAULTS
    },
    Builtin {
        name: "sum",
        parameters: &[ARRAY],
        items: Kinds::NUMBER,
        returns: |arguments| {
            if let Type::Int | Type::Never = arguments[0].item() { Type::Int } else { Type::Number }
        },
        run: |heaps, arguments| {
            let count = heaps.view().items(arguments[0]).len();
            (0..count).try_fold(Value::Int(0), |sum, at| {
                Binary::Add.apply(heaps, sum, heaps.item(arguments[0], at))
            })
        },
        summary: "The total; 0 of none",
        example: "[1, 2.5].sum() == 3.5",
        ..DEFAULTS
    },
    Builtin {
        name: "mean",
        parameters: &[ARRAY],
        items: Kinds::NUMBER,
        returns: |_| Type::Float.optional(),
        run: |heaps, arguments| Ok(mean(heaps.view().items(arguments[0])).map_or(Value::Unit, Value::Float)),
        summary: "The mean, or `()` of none",
        example: "[1, 2].mean() == 1.5",
        ..DEFAULTS
    },
    Builtin {
        name: "min",
        parameters: &[ARRAY],
        items: Kinds::NUMBER,
        returns: item_or_unit,
        run: |heaps, arguments| Ok(extreme(heaps, arguments[0], numbers::min)),
        summary: "The least number, or `()` of none",
        example: "[3, 1, 2].min() == 1",
        ..DEFAULTS
    },
    Builtin {
        name: "max",
        parameters: &[ARRAY],
        items: Kinds::NUMBER,
        returns: item_or_unit,
        run: |heaps, arguments| Ok(extreme(heaps, arguments[0], numbers::max)),
        summary: "The greatest number, or `()` of none",
        example: "[3, 1, 2].max() == 3",
        ..DEFAULTS
    },
    Builtin {
        name: "join",
        parameters: &[ARRAY, ("separator", Kinds::TEXT)],
        returns: |_| Type::Text,
        run: |heaps, arguments| {
            let parts = heaps.list_of(arguments[0]);
            let text = concatenate(heaps, &parts, arguments[1]);
            heaps.recycle(parts);
            text
        },
        summary: "The items as one text",
        example: r#"["a", "b"].join(", ") == "a, b""#,
        ..DEFAULTS
    },
    Builtin {
        name: "present",
        parameters: &[ARRAY],
        returns: |arguments| Type::array(arguments[0].item().present().clone()),
        run: |heaps, arguments| {
            rearrange(heaps, arguments[0], |items| items.retain(|item| !item.is_absent()))
        },
        summary: "The items that aren't `()`",
        example: "[1, (), 2].present() == [1, 2]",
        ..DEFAULTS
    },
    Builtin {
        name: "unique",
        parameters: &[ARRAY],
        returns: same_array,
        run: |heaps, arguments| {
            let empty = slice(arguments[0], |_| 0..0);
            (0..heaps.walk(arguments[0])?.len()).try_fold(empty, |kept, position| {
                let item = heaps.item(arguments[0], position);
                let is_new = collections::index_of(heaps, kept, item)?.is_none();
                Ok(if is_new { heaps.push(kept, item)? } else { kept })
            })
        },
        summary: "Each item once, in order of first appearance",
        example: "[2, 1, 2].unique() == [2, 1]",
        ..DEFAULTS
    },
    Builtin {
        name: "flatten",
        parameters: &[ARRAY],
        items: Kinds::ARRAY,
        returns: |arguments| Type::array(arguments[0].item().item()),
        run: |heaps, arguments| {
            let mut items = heaps.list();
            for inner in heaps.view().items(arguments[0]) {
                items.extend(heaps.walk(*inner)?);
            }
            Ok(heaps.array(items)?)
        },
        summary: "The items of its arrays, in one",
        example: "[[1], [2, 3]].flatten() == [1, 2, 3]",
        ..DEFAULTS
    },
    Builtin {
        name: "push",
        parameters: &[ARRAY, ITEM],
        returns: |arguments| Type::array(arguments[0].item().join(&arguments[1])),
        run: |heaps, arguments| Ok(heaps.push(arguments[0], arguments[1])?),
        in_place: true,
        summary: "Adds an item to a variable",
        example: "{ let a = [1]; a.push(2); a == [1, 2] }",
        ..DEFAULTS
    },
    Builtin {
        name: "append",
        parameters: &[ARRAY, ("more", Kinds::ARRAY)],
        returns: |arguments| Type::array(arguments[0].item().join(&arguments[1].item())),
        run: |heaps, arguments| collections::add(heaps, arguments[0], arguments[1]),
        in_place: true,
        summary: "With the items of another",
        example: "[1].append([2]) == [1, 2]",
        ..DEFAULTS
    },
    Builtin {
        name: "reverse",
        parameters: &[ARRAY],
        returns: same_array,
        run: |heaps, arguments| rearrange(heaps, arguments[0], |items| items.reverse()),
        in_place: true,
        summary: "In the opposite order",
        example: "[1, 2].reverse() == [2, 1]",
        ..DEFAULTS
    },
    Builtin {
        name: "sort",
        parameters: &[ARRAY],
        items: SORTABLE,
        returns: same_array,
        run: |heaps, arguments| sort_by_keys(heaps, arguments[0], arguments[0]),
        in_place: true,
        summary: "Numbers or text, least first",
        example: "[2, 1.5].sort() == [1.5, 2]",
        ..DEFAULTS
    },
];

fn get(heaps: &Heaps<'_>, array: Value, index: i64) -> Value {
    let items = heaps.view().items(array);
    collections::position(index, items.len()).map_or(Value::Unit, |position| items[position])
}

fn slice(array: Value, range: impl FnOnce(usize) -> Range<usize>) -> Value {
    if let Value::Array(run) = array { Value::Array(run.slice(range(run.len()))) } else { array }
}

/// Returns the range of `count` positions from `start`, which counts back from `len` if negative.
pub(super) fn index_range(start: Value, count: Value, len: usize) -> Range<usize> {
    let back = usize::try_from(integer(start).unsigned_abs()).unwrap_or(len);
    let start = if integer(start) < 0 { len.saturating_sub(back) } else { as_count(start) };
    start..start.saturating_add(as_count(count))
}

pub(super) fn mean(numbers: &[Value]) -> Option<f64> {
    (!numbers.is_empty())
        .then(|| numbers.iter().map(|number| float(*number)).sum::<f64>() / numbers.len() as f64)
}

fn extreme(heaps: &Heaps<'_>, array: Value, pick: fn(Value, Value) -> Value) -> Value {
    heaps.view().items(array).iter().copied().reduce(pick).unwrap_or_default()
}

fn rearrange(heaps: &mut Heaps<'_>, array: Value, change: impl FnOnce(&mut Vec<Value>)) -> EvalResult {
    let mut items = heaps.list();
    items.extend(heaps.walk(array)?);
    change(&mut items);
    Ok(heaps.array(items)?)
}

fn index_of(heaps: &Heaps<'_>, container: Value, item: Value) -> Result<Option<usize>, EvalError> {
    if let Value::Array(_) = container {
        return Ok(collections::index_of(heaps, container, item)?);
    }
    EvalError::unless(1, Kinds::TEXT, item)?;
    let text = heaps.scan(container)?;
    Ok(text.find(heaps.view().text(item)).map(|byte| text[..byte].chars().count()))
}

/// What `sorted_by` does once it has its keys. Rules can't name it.
pub(in crate::lang) const SORT_BY_KEYS: Builtin = Builtin {
    name: "@sort_by_keys",
    parameters: &[ARRAY, ("keys", Kinds::ARRAY)],
    run: |heaps, arguments| sort_by_keys(heaps, arguments[0], arguments[1]),
    ..DEFAULTS
};
