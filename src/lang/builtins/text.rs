//! Functions of text.

use super::arrays::index_range;
use super::{Builtin, DEFAULTS};
use crate::data::schema::Type;
use crate::data::text::words;
use crate::data::value::{EvalError, Heaps, Kinds, Value};
use crate::diagnostic::abridge;
use crate::lang::ops::collections::{characters, pieces, pieces_with, substring};
use crate::lang::ops::{EvalResult, concatenate};

pub(super) const TEXT: (&str, Kinds) = ("text", Kinds::TEXT);
const PART: (&str, Kinds) = ("part", Kinds::TEXT);
const START: (&str, Kinds) = ("start", Kinds::INT);

pub(super) fn texts(_: &[Type]) -> Type {
    Type::array(Type::Text)
}

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "to_string",
        parameters: &[("value", Kinds::ANY)],
        returns: |_| Type::Text,
        run: |heaps, arguments| concatenate(heaps, arguments, Value::Unit),
        summary: "As `${value}` shows it",
        example: r#"to_string(1.0) == "1.0""#,
        ..DEFAULTS
    },
    Builtin {
        name: "to_lower",
        parameters: &[TEXT],
        returns: |_| Type::Text,
        run: |heaps, arguments| recase(heaps, arguments[0], str::make_ascii_lowercase, str::to_lowercase),
        summary: "In lower case",
        example: r#""ÉA".to_lower() == "éa""#,
        ..DEFAULTS
    },
    Builtin {
        name: "to_upper",
        parameters: &[TEXT],
        returns: |_| Type::Text,
        run: |heaps, arguments| recase(heaps, arguments[0], str::make_ascii_uppercase, str::to_uppercase),
        summary: "In upper case",
        example: r#""ab".to_upper() == "AB""#,
        ..DEFAULTS
    },
    Builtin {
        name: "starts_with",
        parameters: &[TEXT, PART],
        returns: |_| Type::Bool,
        run: |heaps, arguments| {
            Ok(Value::Bool(heaps.view().text(arguments[0]).starts_with(heaps.scan(arguments[1])?)))
        },
        summary: "Whether it starts so",
        example: r#""gpt-4".starts_with("gpt")"#,
        ..DEFAULTS
    },
    Builtin {
        name: "ends_with",
        parameters: &[TEXT, PART],
        returns: |_| Type::Bool,
        run: |heaps, arguments| {
            Ok(Value::Bool(heaps.view().text(arguments[0]).ends_with(heaps.scan(arguments[1])?)))
        },
        summary: "Whether it ends so",
        example: r#""why?".ends_with("?")"#,
        ..DEFAULTS
    },
    Builtin {
        name: "trim",
        parameters: &[TEXT],
        returns: |_| Type::Text,
        run: |heaps, arguments| Ok(substring(heaps, arguments[0], heaps.scan(arguments[0])?.trim())),
        in_place: true,
        summary: "Without white space at its ends",
        example: r#"" a ".trim() == "a""#,
        ..DEFAULTS
    },
    Builtin {
        name: "replace",
        parameters: &[TEXT, PART, ("replacement", Kinds::TEXT)],
        returns: |_| Type::Text,
        run: |heaps, arguments| {
            heaps.compose(|heaps, result| {
                for (position, between) in
                    heaps.scan(arguments[0])?.split(heaps.view().text(arguments[1])).enumerate()
                {
                    heaps.charge(1)?;
                    result.extend([if position == 0 { "" } else { heaps.scan(arguments[2])? }, between]);
                    heaps.text_fits(result.len())?;
                }
                Ok(())
            })
        },
        in_place: true,
        summary: "With every `part` replaced",
        example: r#""a-b".replace("-", " ") == "a b""#,
        ..DEFAULTS
    },
    Builtin {
        name: "sub_string",
        parameters: &[TEXT, START, ("count", Kinds::INT)],
        returns: |_| Type::Text,
        run: |heaps, arguments| {
            let text = heaps.scan(arguments[0])?;
            let wanted = index_range(arguments[1], arguments[2], text.chars().count());
            let byte = |position| text.char_indices().nth(position).map_or(text.len(), |(byte, _)| byte);
            Ok(substring(heaps, arguments[0], &text[byte(wanted.start)..byte(wanted.end)]))
        },
        summary: "Some characters from a start, which counts from the end if negative",
        example: r#""héllo".sub_string(1, 2) == "él""#,
        ..DEFAULTS
    },
    Builtin {
        name: "split",
        parameters: &[TEXT],
        returns: texts,
        run: |heaps, arguments| {
            pieces(heaps, arguments[0], |text, piece| text.split_whitespace().for_each(piece))
        },
        summary: "The parts between white space",
        example: r#"" a  b ".split() == ["a", "b"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "split",
        parameters: &[TEXT, ("separator", Kinds::TEXT)],
        returns: texts,
        run: |heaps, arguments| {
            pieces_with(heaps, arguments[0], |heaps, text, piece| {
                text.split(heaps.scan(arguments[1])?).for_each(piece);
                Ok(())
            })
        },
        summary: "The parts between separators",
        example: r#""a,,b".split(",") == ["a", "", "b"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "words",
        parameters: &[TEXT],
        returns: texts,
        run: |heaps, arguments| pieces(heaps, arguments[0], |text, piece| words(text).for_each(piece)),
        summary: "The runs of letters and digits, with apostrophes inside them",
        example: r#""I don't, no.".words() == ["I", "don't", "no"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "chars",
        parameters: &[TEXT],
        returns: texts,
        run: |heaps, arguments| characters(heaps, arguments[0]),
        summary: "Each character, as text",
        example: r#""ab".chars() == ["a", "b"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "parse_int",
        parameters: &[TEXT],
        returns: |_| Type::Int,
        run: |heaps, arguments| parse(heaps, arguments[0], "an integer").map(Value::Int),
        summary: "The integer that it spells; a fault if none",
        example: r#"parse_int("42") == 42"#,
        ..DEFAULTS
    },
    Builtin {
        name: "parse_float",
        parameters: &[TEXT],
        returns: |_| Type::Float,
        run: |heaps, arguments| parse(heaps, arguments[0], "a number").map(Value::Float),
        summary: "The number that it spells; a fault if none",
        example: r#"parse_float("0.5") == 0.5"#,
        ..DEFAULTS
    },
    Builtin {
        name: "type_of",
        parameters: &[("value", Kinds::ANY)],
        returns: |_| Type::words(TYPE_NAMES.map(|(_, name)| name), true),
        run: |heaps, arguments| {
            let name = TYPE_NAMES.iter().find(|(kind, _)| *kind == arguments[0].kind());
            Ok(heaps.word(name.map_or("()", |(_, name)| name))?)
        },
        summary: "`i64`, `f64`, `bool`, `string`, `array`, `map` or `()`",
        example: r#"type_of(1) == "i64""#,
        ..DEFAULTS
    },
];

const TYPE_NAMES: [(Kinds, &str); 7] = [
    (Kinds::INT, "i64"),
    (Kinds::FLOAT, "f64"),
    (Kinds::BOOL, "bool"),
    (Kinds::TEXT, "string"),
    (Kinds::ARRAY, "array"),
    (Kinds::MAP, "map"),
    (Kinds::UNIT, "()"),
];

/// Changes the case of text. ASCII is converted in place, which saves an allocation.
fn recase(
    heaps: &mut Heaps<'_>,
    text: Value,
    ascii: fn(&mut str),
    unicode: fn(&str) -> String,
) -> EvalResult {
    heaps.compose(|heaps, result| {
        let text = heaps.scan(text)?;
        if text.is_ascii() {
            result.push_str(text);
            ascii(result);
        } else {
            result.push_str(&unicode(text));
        }
        Ok(())
    })
}

fn parse<T: std::str::FromStr>(heaps: &Heaps<'_>, text: Value, what: &str) -> Result<T, EvalError> {
    let text = heaps.scan(text)?;
    text.trim().parse().map_err(|_| EvalError::other(format!("`{}` isn't {what}", abridge(text))))
}
