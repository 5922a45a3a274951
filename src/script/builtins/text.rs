//! Functions of text.

use super::arrays::stretch;
use super::{Builtin, PLAIN};
use crate::diagnostic::abridge;
use crate::prose::words;
use crate::script::collections::{characters, pieces, pieces_with, substring};
use crate::script::primitive::{Outcome, concatenate};
use crate::types::Type;
use crate::value::{Kinds, Memory, Trouble, Value};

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
        run: |memory, arguments| concatenate(memory, arguments, Value::Unit),
        summary: "As `${value}` shows it",
        example: r#"to_string(1.0) == "1.0""#,
        ..PLAIN
    },
    Builtin {
        name: "to_lower",
        parameters: &[TEXT],
        returns: |_| Type::Text,
        run: |memory, arguments| recase(memory, arguments[0], str::make_ascii_lowercase, str::to_lowercase),
        summary: "In lower case",
        example: r#""ÉA".to_lower() == "éa""#,
        ..PLAIN
    },
    Builtin {
        name: "to_upper",
        parameters: &[TEXT],
        returns: |_| Type::Text,
        run: |memory, arguments| recase(memory, arguments[0], str::make_ascii_uppercase, str::to_uppercase),
        summary: "In upper case",
        example: r#""ab".to_upper() == "AB""#,
        ..PLAIN
    },
    Builtin {
        name: "starts_with",
        parameters: &[TEXT, PART],
        returns: |_| Type::Bool,
        run: |memory, arguments| {
            Ok(Value::Bool(memory.view().text(arguments[0]).starts_with(memory.scan(arguments[1])?)))
        },
        summary: "Whether it starts so",
        example: r#""gpt-4".starts_with("gpt")"#,
        ..PLAIN
    },
    Builtin {
        name: "ends_with",
        parameters: &[TEXT, PART],
        returns: |_| Type::Bool,
        run: |memory, arguments| {
            Ok(Value::Bool(memory.view().text(arguments[0]).ends_with(memory.scan(arguments[1])?)))
        },
        summary: "Whether it ends so",
        example: r#""why?".ends_with("?")"#,
        ..PLAIN
    },
    Builtin {
        name: "trim",
        parameters: &[TEXT],
        returns: |_| Type::Text,
        run: |memory, arguments| Ok(substring(memory, arguments[0], memory.scan(arguments[0])?.trim())),
        in_place: true,
        summary: "Without white space at its ends",
        example: r#"" a ".trim() == "a""#,
        ..PLAIN
    },
    Builtin {
        name: "replace",
        parameters: &[TEXT, PART, ("replacement", Kinds::TEXT)],
        returns: |_| Type::Text,
        run: |memory, arguments| {
            memory.compose(|memory, result| {
                for (position, between) in
                    memory.scan(arguments[0])?.split(memory.view().text(arguments[1])).enumerate()
                {
                    memory.charge(1)?;
                    result.extend([if position == 0 { "" } else { memory.scan(arguments[2])? }, between]);
                    memory.text_fits(result.len())?;
                }
                Ok(())
            })
        },
        in_place: true,
        summary: "With every `part` replaced",
        example: r#""a-b".replace("-", " ") == "a b""#,
        ..PLAIN
    },
    Builtin {
        name: "sub_string",
        parameters: &[TEXT, START, ("count", Kinds::INT)],
        returns: |_| Type::Text,
        run: |memory, arguments| {
            let text = memory.scan(arguments[0])?;
            let wanted = stretch(arguments[1], arguments[2], text.chars().count());
            let byte = |position| text.char_indices().nth(position).map_or(text.len(), |(byte, _)| byte);
            Ok(substring(memory, arguments[0], &text[byte(wanted.start)..byte(wanted.end)]))
        },
        summary: "Some characters from a start, which counts from the end if negative",
        example: r#""héllo".sub_string(1, 2) == "él""#,
        ..PLAIN
    },
    Builtin {
        name: "split",
        parameters: &[TEXT],
        returns: texts,
        run: |memory, arguments| {
            pieces(memory, arguments[0], |text, piece| text.split_whitespace().for_each(piece))
        },
        summary: "The parts between white space",
        example: r#"" a  b ".split() == ["a", "b"]"#,
        ..PLAIN
    },
    Builtin {
        name: "split",
        parameters: &[TEXT, ("separator", Kinds::TEXT)],
        returns: texts,
        run: |memory, arguments| {
            pieces_with(memory, arguments[0], |memory, text, piece| {
                text.split(memory.scan(arguments[1])?).for_each(piece);
                Ok(())
            })
        },
        summary: "The parts between separators",
        example: r#""a,,b".split(",") == ["a", "", "b"]"#,
        ..PLAIN
    },
    Builtin {
        name: "words",
        parameters: &[TEXT],
        returns: texts,
        run: |memory, arguments| pieces(memory, arguments[0], |text, piece| words(text).for_each(piece)),
        summary: "The runs of letters and digits, with apostrophes inside them",
        example: r#""I don't, no.".words() == ["I", "don't", "no"]"#,
        ..PLAIN
    },
    Builtin {
        name: "chars",
        parameters: &[TEXT],
        returns: texts,
        run: |memory, arguments| characters(memory, arguments[0]),
        summary: "Each character, as text",
        example: r#""ab".chars() == ["a", "b"]"#,
        ..PLAIN
    },
    Builtin {
        name: "parse_int",
        parameters: &[TEXT],
        returns: |_| Type::Int,
        run: |memory, arguments| parse(memory, arguments[0], "an integer").map(Value::Int),
        summary: "The integer that it spells; a fault if none",
        example: r#"parse_int("42") == 42"#,
        ..PLAIN
    },
    Builtin {
        name: "parse_float",
        parameters: &[TEXT],
        returns: |_| Type::Float,
        run: |memory, arguments| parse(memory, arguments[0], "a number").map(Value::Float),
        summary: "The number that it spells; a fault if none",
        example: r#"parse_float("0.5") == 0.5"#,
        ..PLAIN
    },
    Builtin {
        name: "type_of",
        parameters: &[("value", Kinds::ANY)],
        returns: |_| Type::words(TYPE_NAMES.map(|(_, name)| name), true),
        run: |memory, arguments| {
            let name = TYPE_NAMES.iter().find(|(kind, _)| *kind == arguments[0].kind());
            Ok(memory.word(name.map_or("()", |(_, name)| name))?)
        },
        summary: "`i64`, `f64`, `bool`, `string`, `array`, `map` or `()`",
        example: r#"type_of(1) == "i64""#,
        ..PLAIN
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

/// ASCII changes case where it lies, which spares an allocation.
fn recase(memory: &mut Memory<'_>, text: Value, ascii: fn(&mut str), unicode: fn(&str) -> String) -> Outcome {
    memory.compose(|memory, result| {
        let text = memory.scan(text)?;
        if text.is_ascii() {
            result.push_str(text);
            ascii(result);
        } else {
            result.push_str(&unicode(text));
        }
        Ok(())
    })
}

fn parse<T: std::str::FromStr>(memory: &Memory<'_>, text: Value, what: &str) -> Result<T, Trouble> {
    let text = memory.scan(text)?;
    text.trim().parse().map_err(|_| Trouble::other(format!("`{}` isn't {what}", abridge(text))))
}
