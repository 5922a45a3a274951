//! Reads a whole table that has no schema. Each column gets the one type that fits all its cells.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use serde_json::Value as Json;

use super::numbers::DecimalMark;
use super::{CellReader, Table};
use crate::data::document::Path;
use crate::data::document::json::{Strict, check_size};
use crate::diagnostic::{Diagnostic, Source, Span, abridge};

pub(crate) struct InferredTable {
    source: Arc<Source>,
    /// Each record, with the line on which its row starts.
    pub records: Vec<(usize, Json)>,
    pub mixed_columns: Vec<MixedColumn>,
}

/// A column that is text although at least half of its cells have another type, which is often a slip.
pub(crate) struct MixedColumn {
    pub path: Path,
    pub message: String,
    /// The first row whose cell doesn't have the type of the others.
    pub row: Span,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum CellType {
    Number,
    Bool,
    /// An array or a map, written as JSON.
    Json,
    /// Digits that a number would change, such as `007`.
    Code,
    Text,
}

/// The cells of one type in a column.
struct Cells {
    count: usize,
    first_line: usize,
    first: String,
}

type Columns = BTreeMap<Path, BTreeMap<CellType, Cells>>;

impl InferredTable {
    /// Reads the table twice: as text to find the types, and then with them. `key` names a column that the header
    /// must have, and that stays text.
    pub fn parse(source: &Arc<Source>, key: &str) -> Result<Self, Diagnostic> {
        let as_text = Box::new(|_: &[String], cell: &str| CellType::Text.read(cell));
        let (texts, delimiter) = read_all(source, key, as_text)?;
        let mut columns = Columns::new();
        texts
            .iter()
            .for_each(|(line, record)| tally(record, &mut Path::new(), *line, delimiter, &mut columns));
        columns.retain(|path, _| path != &[key]);
        let mixed_columns = columns.iter().filter_map(|(path, cells)| mixed(source, path, cells)).collect();
        let only_type = |(path, cells): (Path, BTreeMap<CellType, Cells>)| {
            Some((path, *cells.keys().next().filter(|_| cells.len() == 1)?))
        };
        let types: foldhash::HashMap<Path, CellType> = columns.into_iter().filter_map(only_type).collect();
        let typed = move |path: &[String], cell: &str| types.get(path).unwrap_or(&CellType::Text).read(cell);
        let (records, _) = read_all(source, key, Box::new(typed))?;
        Ok(Self { source: Arc::clone(source), records, mixed_columns })
    }

    /// Returns the position of the row at this line. It takes time in proportion to the file's size.
    pub fn row(&self, line: usize) -> Span {
        row(&self.source, line)
    }
}

fn row(source: &Source, line: usize) -> Span {
    // Old spreadsheets end lines with `\r` alone, which a position in the whole source wouldn't count.
    let text = source.text.split(['\n', '\r']).nth(line - 1).unwrap_or_default();
    Source::excerpt(&source.name, text, line, Some(1)).span(0..text.len())
}

/// Returns the records with their lines, and the separator.
fn read_all(source: &Source, key: &str, cells: CellReader) -> Result<(Vec<(usize, Json)>, u8), Diagnostic> {
    let error = |line: usize, cause: String| Diagnostic::error("syntax", cause).at(&row(source, line));
    let (mut table, mut records) =
        (Table::new(Box::new(Cursor::new(source.text.clone())), cells), Vec::new());
    table.expected = vec![vec![key.to_owned()]];
    while let Some(row) =
        table.read().map_err(|cause| error(1, format!("this table can't be read: {cause}")))?
    {
        records.push((row.line, row.record.map_err(|cause| error(row.line, cause))?));
    }
    let body = table.body.ok_or_else(|| error(1, "the file is empty".to_owned()))?;
    Ok((records, body.delimiter))
}

/// Counts the cells of a record that was read as text, by column and type.
fn tally(value: &Json, path: &mut Path, line: usize, delimiter: u8, columns: &mut Columns) {
    for (name, inner) in value.as_object().into_iter().flatten() {
        path.push(name.clone());
        tally(inner, path, line, delimiter, columns);
        path.pop();
    }
    if let Some(cell) = value.as_str().map(str::trim) {
        let first = || Cells { count: 0, first_line: line, first: cell.to_owned() };
        let column = columns.entry(path.clone()).or_default();
        column.entry(CellType::of(cell, delimiter)).or_insert_with(first).count += 1;
    }
}

fn mixed(source: &Source, path: &Path, cells: &BTreeMap<CellType, Cells>) -> Option<MixedColumn> {
    let total: usize = cells.values().map(|it| it.count).sum();
    let (usual, _) = cells.iter().find(|(_, it)| 2 * it.count >= total)?;
    let expected = match usual {
        CellType::Number => "a number",
        CellType::Bool => "`true` or `false`",
        CellType::Json => "a JSON array or map",
        CellType::Code | CellType::Text => return None,
    };
    let others = cells.iter().filter(|(ty, _)| *ty != usual && **ty != CellType::Code);
    let stray = others.map(|(_, it)| it).min_by_key(|it| it.first_line)?;
    let (cell, column) = (abridge(&stray.first), abridge(&path.join(".")));
    Some(MixedColumn {
        path: path.clone(),
        message: format!("`{cell}` isn't {expected}, so the whole column `{column}` is text"),
        row: row(source, stray.first_line),
    })
}

impl CellType {
    fn of(cell: &str, delimiter: u8) -> Self {
        let is_digits = cell.bytes().all(|it| it.is_ascii_digit());
        // Between commas, a quoted `1,2` is as likely to be a list. `10.100.200.250` is an address.
        let is_local_number = || {
            DecimalMark::Point.plain(cell).is_some()
                || delimiter != b','
                    && (cell.contains(',') || cell.matches('.').count() < 3)
                    && DecimalMark::Comma.plain(cell).is_some()
        };
        if is_digits && (cell.len() > 1 && cell.starts_with('0') || cell.parse::<i64>().is_err()) {
            Self::Code
        } else if cell.starts_with('+') && !cell.contains(['.', ',']) {
            // This is how a telephone number is written.
            Self::Code
        } else if number(cell).is_some() || cell.parse::<f64>().is_err() && is_local_number() {
            Self::Number
        } else if truth(cell).is_some() {
            Self::Bool
        } else if collection(cell).is_some() {
            Self::Json
        } else {
            Self::Text
        }
    }

    /// Returns `None` for an empty cell, which leaves its field out.
    fn read(self, cell: &str) -> Option<Json> {
        let trimmed = Some(cell.trim()).filter(|it| !it.is_empty())?;
        let value = match self {
            Self::Number => number(trimmed),
            Self::Bool => truth(trimmed).map(Json::from),
            Self::Json => collection(trimmed),
            Self::Code | Self::Text => None,
        };
        Some(value.unwrap_or_else(|| cell.into()))
    }
}

fn number(cell: &str) -> Option<Json> {
    let float = || cell.parse::<f64>().ok().filter(|it| it.is_finite()).map(Json::from);
    cell.parse::<i64>().ok().map(Json::from).or_else(float)
}

fn truth(cell: &str) -> Option<bool> {
    let is_true = cell.eq_ignore_ascii_case("true");
    (is_true || cell.eq_ignore_ascii_case("false")).then_some(is_true)
}

fn collection(cell: &str) -> Option<Json> {
    let cell = Some(cell).filter(|it| it.starts_with(['[', '{']) && check_size(it).is_ok())?;
    serde_json::from_str(cell).ok().map(|Strict(json)| json)
}
