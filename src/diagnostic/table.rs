//! Text in columns, for a terminal.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{rounded, to_digits};

#[derive(Clone, Default)]
pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    /// Control characters are escaped, so that a user's text can't move the cursor.
    pub fn new(text: impl AsRef<str>, style: Style) -> Self {
        Self { text: printable(text.as_ref()), style }
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(text, Style::new())
    }

    pub fn width(&self) -> usize {
        self.text.width()
    }

    pub fn paint(&self, styled: bool) -> String {
        let style = if styled { self.style } else { Style::new() };
        format!("{style}{}{style:#}", self.text)
    }
}

pub(crate) fn printable(text: &str) -> String {
    text.chars()
        .map(|it| if it.is_control() { it.escape_default().to_string() } else { it.to_string() })
        .collect()
}

/// Renders rows as indented lines. The first `left` columns are aligned left, and the others right.
pub(crate) fn table(rows: &[Vec<Cell>], left: usize, styled: bool) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(Cell::width).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns).map(width).collect();
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let (padding, cell) =
                (" ".repeat(widths[column] - cell.width()), cell.paint(styled && cell.width() > 0));
            line += &if column < left { format!("  {cell}{padding}") } else { format!("  {padding}{cell}") };
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// Formats a number to six significant digits.
pub(crate) fn brief(number: f64) -> String {
    let rounded = rounded(number);
    if rounded != 0.0 && !(1e-5..1e15).contains(&rounded.abs()) {
        format!("{rounded:e}")
    } else {
        (rounded + 0.0).to_string()
    }
}

/// Formats an estimate to three significant digits.
pub(crate) fn short(number: f64) -> String {
    brief(to_digits(number, 3))
}

/// Like [`table`], for unstyled text and without the final line break.
pub(crate) fn plain_table(rows: &[Vec<String>], left: usize) -> String {
    let rows: Vec<Vec<Cell>> = rows.iter().map(|row| row.iter().map(Cell::plain).collect()).collect();
    table(&rows, left, false).trim_end().to_owned()
}
