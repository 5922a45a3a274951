//! Source text, and positions in it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A file, or a part of one, under the name that messages give it.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    /// The line of the file on which `text` starts, counted from 1. A source may be a single record of a file.
    pub first_line: usize,
    /// The column at which `text` starts. `None` if `text` was derived from that line rather than copied from it.
    pub first_column: Option<usize>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Self::excerpt(name, text, 1, Some(1))
    }

    pub fn excerpt(
        name: impl Into<String>,
        text: impl Into<String>,
        line: usize,
        column: Option<usize>,
    ) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), first_line: line, first_column: column })
    }

    /// The range is clipped to whole characters of the text, so any offsets will do.
    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        let start = self.text.floor_char_boundary(range.start);
        let end = self.text.ceil_char_boundary(range.end).max(start);
        Span { source: Arc::clone(self), start, end }
    }

    /// The byte at a line and a byte column of `text`, both counted from 1.
    pub fn span_at(self: &Arc<Self>, line: usize, column: usize) -> Span {
        let before: usize = self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let start = before + column.saturating_sub(1);
        self.span(start..start + 1)
    }
}

/// A range of a source. Its ends always lie on character boundaries.
#[derive(Clone)]
pub(crate) struct Span {
    source: Arc<Source>,
    start: usize,
    end: usize,
}

impl Span {
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range()]
    }

    /// The span of `part`, which must be a slice of this span's text.
    pub fn part(&self, part: &str) -> Self {
        let start = part.as_ptr().addr().saturating_sub(self.source.text.as_ptr().addr());
        self.source.span(start..start + part.len())
    }

    /// The span without the quotes around its text, if it has any.
    pub fn unquoted(&self) -> Self {
        self.part(self.text().trim_matches(['"', '\'', '`']))
    }

    /// The text on one line, short enough for a message.
    pub fn quote(&self) -> String {
        super::abridge(&self.text().split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub fn line(&self) -> usize {
        self.source.first_line + self.source.text[..self.start].matches('\n').count()
    }

    pub fn column(&self) -> usize {
        let before = &self.source.text[..self.start];
        match before.rsplit_once('\n') {
            Some((_, line)) => 1 + line.chars().count(),
            None => self.source.first_column.map_or(1, |first| first + before.chars().count()),
        }
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.range() == other.range() && self.source.name == other.source.name
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.source.name, self.line(), self.column())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
