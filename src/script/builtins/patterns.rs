//! Regular expressions, which match in time linear in the text.

use std::borrow::Cow;

use regex::{Regex, RegexBuilder};

use super::prose::Separated;
use super::text::{TEXT, texts};
use super::{Builtin, PLAIN};
use crate::script::collections::pieces_with;
use crate::types::Type;
use crate::value::{Constants, Kinds, Memory, Trouble, Value};

const PATTERN: (&str, Kinds) = ("pattern", Kinds::TEXT);
const LARGEST_PATTERN_BYTES: usize = 2 << 20;
/// What it costs to compile a pattern that wasn't known at load.
const OPERATIONS_TO_COMPILE: usize = 50_000;

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "matches",
        parameters: &[TEXT, PATTERN],
        returns: |_| Type::Bool,
        run: |memory, arguments| {
            let (pattern, text) = (pattern(memory, arguments[1])?, memory.scan(arguments[0])?);
            let separated = Separated::for_phrases(&pattern, text);
            Ok(Value::Bool(pattern.is_match(separated.as_ref().map_or(text, |it| &it.text))))
        },
        prepare: Some(prepare),
        summary: "Whether the pattern matches anywhere",
        example: r#""Error 42".matches("(?i)^error \\d+$")"#,
        ..PLAIN
    },
    Builtin {
        name: "find_all",
        parameters: &[TEXT, PATTERN],
        returns: texts,
        run: |memory, arguments| {
            pieces_with(memory, arguments[0], |memory, text, piece| {
                let pattern = pattern(memory, arguments[1])?;
                match Separated::for_phrases(&pattern, text) {
                    Some(it) => {
                        pattern.find_iter(&it.text).for_each(|found| piece(&text[it.original(found.range())]))
                    }
                    None => pattern.find_iter(text).for_each(|found| piece(found.as_str())),
                }
                Ok(())
            })
        },
        prepare: Some(prepare),
        summary: "Every match, none overlapping",
        example: r#""1 and 23".find_all("[0-9]+") == ["1", "23"]"#,
        ..PLAIN
    },
];

fn compile(pattern: &str) -> Result<Regex, Trouble> {
    RegexBuilder::new(pattern).size_limit(LARGEST_PATTERN_BYTES).build().map_err(|error| {
        // The crate draws the pattern above a last line that gives the cause.
        let drawing = error.to_string();
        let cause = drawing.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Trouble::other(format!("this isn't a regular expression: {cause}"))
    })
}

fn prepare(constants: &mut Constants, pattern: &str) -> Result<(), Trouble> {
    if !constants.patterns.contains_key(pattern) {
        constants.patterns.insert(pattern.to_owned(), compile(pattern)?);
    }
    Ok(())
}

fn pattern<'a>(memory: &'a Memory<'_>, pattern: Value) -> Result<Cow<'a, Regex>, Trouble> {
    let pattern = memory.scan(pattern)?;
    if let Some(prepared) = memory.constants.patterns.get(pattern) {
        return Ok(Cow::Borrowed(prepared));
    }
    memory.charge(OPERATIONS_TO_COMPILE)?;
    compile(pattern).map(Cow::Owned)
}
