//! The formatter of rule files.
//!
//! The syntax tree has lost comments, parentheses and the forms that the parser desugars. So the parser only
//! decides whether a file is valid, and the formatter reads the tokens again. `statements` and `expressions` turn
//! them into a `document`, which says where lines may break, and `printer` chooses among those places.

mod cursor;
mod document;
mod expressions;
mod printer;
mod statements;
#[cfg(all(test, feature = "cli"))]
mod tests;
mod tokens;

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use rhai::Token;

use self::cursor::Cursor;
use self::tokens::Tokens;
use super::syntax::{self, Expr, Kind, Module};
use crate::diagnostic::{Diagnostic, Error, Source};

/// A comment that has moved past a comma or an operator can change the layout once more, so passes are repeated
/// until one changes nothing.
const MAX_PASSES: usize = 4;

/// Returns the file's text in the standard style, or its syntax errors. A byte-order mark is kept, and all lines
/// end as the first one does.
pub(crate) fn format(source: &Arc<Source>) -> Result<String, Error> {
    let (mark, text) =
        source.text.strip_prefix('\u{feff}').map_or(("", &*source.text), |it| ("\u{feff}", it));
    let is_crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let original = Source::new(&source.name, text.replace("\r\n", "\n"));
    let formatted = super::with_stack(|| format_checked(&original))?;
    Ok(format!("{mark}{}", formatted.replace('\n', if is_crlf { "\r\n" } else { "\n" })))
}

fn format_checked(original: &Arc<Source>) -> Result<String, Error> {
    let meaning = Meaning::of(original)?;
    let mut current = Arc::clone(original);
    for _ in 0..MAX_PASSES {
        let next = printer::print(&Cursor::new(&Tokens::new(&current.text)).file());
        if next == current.text {
            return Ok(next);
        }
        current = Source::new(&original.name, next);
        if !Meaning::of(&current).is_ok_and(|it| it == meaning) {
            break;
        }
    }
    let message = format!("`{}` can't be formatted without a risk of changing its meaning", original.name);
    let note = if original.text.contains('\r') {
        "some of its lines end with a carriage return alone; save it with LF or CRLF line ends"
    } else {
        "this is a bug in the formatter"
    };
    Err(Diagnostic::error("format", message).with_note(note).into())
}

/// Everything about a file that formatting must leave as it is.
#[derive(PartialEq)]
struct Meaning {
    /// The tokens' text, without commas and semicolons. Where those matter, they show in `trees`.
    code: String,
    comments: Vec<String>,
    descriptions: Vec<String>,
    /// The kind of each node of the syntax trees and its number of children, in pre-order.
    trees: Vec<(Discriminant<Kind>, usize)>,
}

impl Meaning {
    fn of(source: &Arc<Source>) -> Result<Self, Error> {
        let (mut module, mut found) = (Module::default(), Vec::new());
        syntax::parse(std::slice::from_ref(source), &mut module, &mut found);
        // A rule file has no `format` of its own, so whatever the earliest one accepts is formatted.
        let errors = found.into_iter().map(|it| it.under_format(1)).filter(Diagnostic::is_error);
        Error::unless_empty(errors.collect())?;

        let mut trees = Vec::new();
        let declared = module.declarations.iter().flat_map(|it| it.condition.iter().chain([&it.body]));
        for root in declared.chain(module.functions.iter().map(|it| &it.body)) {
            root.walk(&mut |node| {
                if !is_sign_of_literal(node) {
                    trees.push((discriminant(&node.kind), node.children().len()));
                }
            });
        }
        let Tokens { code, comments } = Tokens::new(&source.text);
        let code = code.iter().filter(|it| !matches!(it.token, Token::Comma | Token::SemiColon));
        Ok(Self {
            code: code.map(|it| it.text).collect(),
            comments: comments.iter().map(|it| it.text.to_owned()).collect(),
            descriptions: module.declarations.into_iter().map(|it| it.description).collect(),
            trees,
        })
    }
}

/// The lexer reads `-1` as one token or as two, depending on what precedes it. Both have the same value.
fn is_sign_of_literal(node: &Expr) -> bool {
    matches!(&node.kind, Kind::Unary(_, operand) if matches!(operand.kind, Kind::Literal(_)))
}
