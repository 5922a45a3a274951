//! Converts between byte offsets and the protocol's positions, which are lines and UTF-16 units.

use std::ops::Range;

use lsp_types::Position;

use crate::diagnostic::Span;

/// Where each line of a text starts. A line ends at `\n`, `\r\n` or `\r`.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    pub fn new(text: &str) -> Self {
        let ends = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
        Self([0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect())
    }

    /// A position past the end of its line is at that end, and one inside a character is after that character.
    pub fn offset(&self, text: &str, position: Position) -> usize {
        let Some(&start) = self.0.get(position.line as usize) else { return text.len() };
        let mut units = 0;
        let is_before = |it: &char| {
            let start = units;
            units += it.len_utf16();
            start < position.character as usize && !matches!(it, '\n' | '\r')
        };
        start + text[start..].chars().take_while(is_before).map(char::len_utf8).sum::<usize>()
    }

    pub fn range(&self, text: &str, bytes: Range<usize>) -> lsp_types::Range {
        let position = |offset: usize| {
            let line = self.0.partition_point(|start| *start <= offset) - 1;
            Position::new(line as u32, text[self.0[line]..offset].encode_utf16().count() as u32)
        };
        lsp_types::Range::new(position(bytes.start), position(bytes.end))
    }
}

/// Whether the ranges overlap or touch.
pub(super) fn meet(first: lsp_types::Range, second: lsp_types::Range) -> bool {
    first.start <= second.end && second.start <= first.end
}

pub(super) fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether rules can write this as a name.
pub(super) fn is_identifier(text: &str) -> bool {
    let mut characters = text.trim_start_matches('_').chars();
    characters.next().is_some_and(|it| it.is_ascii_alphabetic())
        && characters.all(|it| it.is_ascii() && is_in_word(it))
}

/// The letters, digits and underscores around a cursor.
pub(super) fn word_at(cursor: &Span) -> Span {
    let (before, after) = cursor.source().text.split_at(cursor.range().start);
    let rest = after.trim_start_matches(is_in_word).len();
    cursor.source().span(before.trim_end_matches(is_in_word).len()..before.len() + after.len() - rest)
}
