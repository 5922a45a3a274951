//! Rows of a table as records. The header names the fields, and `a.b` names a nested one.

mod header;
mod inferred;
mod numbers;
mod rows;
mod totals;

use std::io::{self, Read};
use std::ops::Range;

use csv::StringRecord;
use serde_json::{Map, Value as Json};

use self::header::{Fields, Layout};
pub(crate) use self::inferred::{InferredTable, MixedColumn};
use self::numbers::DecimalMark;
use self::rows::{Row, Rows};
use self::totals::Totals;
use crate::data::document::{self, Path};
use crate::diagnostic::{abridge, count};

/// The separator, the header and the decimal mark are worked out from this much of the file.
const SAMPLE_BYTES: u64 = 1 << 16;
/// A spreadsheet counts days from 1900, and these are the years 1954 to 2119. As seconds they are all 1 January 1970.
const SPREADSHEET_DAYS: Range<f64> = 20_000.0..80_000.0;

type Input = Box<dyn Read + Send>;

/// Turns a cell into the value that its column, a path into the record, should hold.
pub(crate) type CellReader = Box<dyn Fn(&[String], &str) -> Option<Json> + Send>;

/// A row after the header.
pub(crate) struct TableRow {
    pub line: usize,
    /// How many rows were skipped just before this one, because they are blank or repeat the header.
    pub skipped: usize,
    /// The record, or why the row can't be read as one.
    pub record: Result<Json, String>,
}

pub(crate) struct Table {
    /// The fields that a record can have, which help to find the header.
    pub expected: Vec<Path>,
    /// The field that holds a time.
    pub time: Option<Path>,
    cells: CellReader,
    /// The file, until its header has been read.
    input: Option<Input>,
    body: Option<Body>,
}

/// The rows after the header.
struct Body {
    rows: Rows<Input>,
    /// The next row that isn't blank, and how many blank ones come before it. Reading ahead shows which is the last.
    next: Option<(Row, usize)>,
    delimiter: u8,
    header: StringRecord,
    columns: Vec<Option<Column>>,
    /// Whether the header has a space after each separator. If so, the same space is stripped from cells.
    is_spaced: bool,
    totals: Totals,
}

struct Column {
    path: Path,
    column_type: ColumnType,
    /// The decimal mark, unless the file leaves it in doubt.
    mark: Option<DecimalMark>,
    /// Whether no cell in the sample shows the decimal mark. A point is then assumed, but an ambiguous cell
    /// such as `1,250` is refused.
    is_mark_assumed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum ColumnType {
    Numbers,
    /// The column has no type, so a cell is a number only if it looks like one.
    Anything,
    /// Dates such as `20300131`, which must not be taken for numbers.
    CompactDates,
    SpreadsheetDays,
    Other,
}

impl Table {
    pub fn new(input: Input, cells: CellReader) -> Self {
        Self { expected: Vec::new(), time: None, cells, input: Some(input), body: None }
    }

    /// Returns the next row, or `None` at the end of the table.
    pub fn read(&mut self) -> io::Result<Option<TableRow>> {
        if let Some(input) = self.input.take() {
            self.body = self.read_header(input)?;
        }
        let Some(body) = &mut self.body else { return Ok(None) };
        let mut skipped = 0;
        while let Some((row, blanks)) = body.next.take() {
            body.next = next_filled(&mut body.rows)?;
            skipped += blanks;
            match row.cells {
                // Joining files leaves the header of each among the rows.
                Ok(cells) if cells.len() > 1 && cells == body.header => skipped += 1,
                cells => {
                    let record = cells.map_err(str::to_owned).and_then(|it| body.record(&it, &self.cells));
                    return Ok(Some(TableRow { line: row.line, skipped, record }));
                }
            }
        }
        Ok(None)
    }

    /// Returns `None` if the file is blank.
    fn read_header(&self, mut input: Input) -> io::Result<Option<Body>> {
        let (mut sample, fields) = (Vec::new(), Fields::new(&self.expected));
        let is_whole = (input.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)? as u64) < SAMPLE_BYTES;
        let layout = Layout::of(&sample, is_whole, &fields)?;
        let input: Input = Box::new(io::Cursor::new(sample).chain(input));
        let mut rows = Rows::new(input, layout.delimiter, layout.has_quoting)?;
        // The header is read again, since it may be longer than the sample.
        let header = loop {
            match next_filled(&mut rows)? {
                Some((row, _)) if layout.rows.first().is_some_and(|header| row.line < header.line) => {}
                Some((row, _)) => break row,
                None => return Ok(None),
            }
        };
        let columns = self.columns(fields.columns(&header).map_err(io::Error::other)?, &layout, &fields);
        let header = header.cells.map_err(io::Error::other)?;
        let is_spaced = header.len() > 1 && header.iter().skip(1).all(|name| name.starts_with(' '));
        Ok(Some(Body {
            next: next_filled(&mut rows)?,
            rows,
            delimiter: layout.delimiter,
            header,
            columns,
            is_spaced,
            totals: Totals::default(),
        }))
    }

    fn columns(&self, paths: Vec<Option<Path>>, layout: &Layout, fields: &Fields<'_>) -> Vec<Option<Column>> {
        let sample = |position: usize| {
            let cells =
                layout.rows.iter().skip(1).filter_map(move |row| row.cells.as_ref().ok()?.get(position));
            cells.map(str::trim).filter(|cell| !cell.is_empty())
        };
        let column_type = |position: usize, path: &Path| {
            let first =
                sample(position).next().filter(|_| self.time.as_ref() == Some(path)).unwrap_or_default();
            let day = first.replace(',', ".").parse::<f64>();
            let takes =
                |cell: &str, kind: fn(&Json) -> bool| (self.cells)(path, cell).is_some_and(|it| kind(&it));
            // Between commas, a quoted `1,2` is as likely to be a list, but `1,200.5` is a number.
            let may_have_commas = layout.delimiter != b','
                || sample(position)
                    .any(|it| it.contains(',') && it.contains('.') && DecimalMark::Point.plain(it).is_some());
            if day.is_ok_and(|day| SPREADSHEET_DAYS.contains(&day)) {
                ColumnType::SpreadsheetDays
            } else if is_compact_date(first) {
                ColumnType::CompactDates
            } else if !takes("2.5", Json::is_number) {
                ColumnType::Other
            } else if !takes("[]", Json::is_array) {
                ColumnType::Numbers
            } else if may_have_commas && (self.expected.is_empty() || fields.include(path)) {
                ColumnType::Anything
            } else {
                ColumnType::Other
            }
        };
        let column = |(position, path): (usize, Option<Path>)| {
            path.map(|path| Column {
                column_type: column_type(position, &path),
                path,
                mark: None,
                is_mark_assumed: false,
            })
        };
        let mut columns: Vec<Option<Column>> = paths.into_iter().enumerate().map(column).collect();
        let marks =
            |(position, column): (usize, &Option<Column>)| match column.as_ref().map(|it| it.column_type) {
                Some(ColumnType::Numbers | ColumnType::Anything) => DecimalMark::shown_by(sample(position)),
                _ => Vec::new(),
            };
        let shown: Vec<Vec<DecimalMark>> = columns.iter().enumerate().map(marks).collect();
        let in_file =
            [DecimalMark::Point, DecimalMark::Comma].map(|mark| shown.iter().flatten().any(|it| *it == mark));
        for (column, own) in columns.iter_mut().zip(&shown).filter_map(|(it, own)| Some((it.as_mut()?, own)))
        {
            column.mark = match (own.as_slice(), in_file) {
                ([mark], _) => Some(*mark),
                // Spreadsheets separate with `;` where the decimal mark is a comma, but other programs do so too.
                ([], [false, false]) if layout.delimiter != b';' => Some(DecimalMark::Point),
                ([], [true, false]) => Some(DecimalMark::Point),
                ([], [false, true]) if layout.delimiter != b',' => Some(DecimalMark::Comma),
                _ => None,
            };
            column.is_mark_assumed = in_file == [false, false];
        }
        columns
    }
}

/// Without a type, text such as `10.100.200.250` or `+49 555 123` is more likely an address than a number.
fn may_be_untyped_number(cell: &str) -> bool {
    !cell.starts_with(['+', '(']) && (cell.contains(',') || cell.matches('.').count() == 1)
}

fn is_compact_date(cell: &str) -> bool {
    cell.len() == 8
        && (cell.starts_with("19") || cell.starts_with("20"))
        && cell.parse::<jiff::civil::Date>().is_ok()
}

/// Returns the next row that isn't blank, and the number of blank rows before it.
fn next_filled(rows: &mut Rows<Input>) -> io::Result<Option<(Row, usize)>> {
    let mut blanks = 0;
    while let Some(row) = rows.read()? {
        if !row.is_blank() {
            return Ok(Some((row, blanks)));
        }
        // A line of spaces is an empty line, which isn't counted, and not a row of empty cells.
        blanks += usize::from(row.cells.is_ok_and(|cells| cells.len() > 1 || cells.as_slice().is_empty()));
    }
    Ok(None)
}

impl Column {
    /// Rewrites a number in a local format into JSON's. Returns `None` if the cell needs no rewriting.
    fn plain_number(&self, cell: &str) -> Result<Option<String>, String> {
        let message = |cause: &str| {
            format!("`{}` in the column `{}` {cause}", abridge(cell), abridge(&self.path.join(".")))
        };
        match self.column_type {
            ColumnType::SpreadsheetDays if DecimalMark::Point.plain(&cell.replace(',', ".")).is_some() => {
                Err(message(
                    "looks like a spreadsheet's day number, and as Unix seconds would be in 1970; \
                 save the column as dates such as `2030-01-31`",
                ))
            }
            ColumnType::Anything if !may_be_untyped_number(cell) => Ok(None),
            ColumnType::Numbers | ColumnType::Anything => {
                let mark = self.mark.filter(|_| !(self.is_mark_assumed && cell.contains(',')));
                numbers::plain(cell, mark).map_err(|cause| {
                    message(&format!("{cause}; save it without a thousands separator, or with more or fewer than three decimals"))
                })
            }
            _ => Ok(None),
        }
    }
}

impl Body {
    fn record(&mut self, row: &StringRecord, read_cell: &CellReader) -> Result<Json, String> {
        let column = |position: usize| self.columns.get(position).and_then(Option::as_ref);
        let plain: Vec<Result<Option<String>, String>> = row
            .iter()
            .enumerate()
            .map(|(at, cell)| column(at).map_or(Ok(None), |it| it.plain_number(cell.trim())))
            .collect();
        let numbers = row.iter().map(str::trim).zip(&plain).map(|(cell, plain)| {
            let text = plain.as_ref().ok().and_then(Option::as_deref).unwrap_or(cell);
            (cell, text.parse::<f64>().ok().filter(|it| it.is_finite()))
        });
        if self.totals.recognises(&numbers.collect::<Vec<_>>(), self.next.is_none()) {
            return Err(
                "this row looks like the totals of those above it, so it isn't read as a record".to_owned()
            );
        }

        // Columns without names at the start are the index that pandas and R write.
        let first_named = self.columns.iter().position(Option::is_some).unwrap_or(0);
        let stray = (first_named..row.len()).find(|at| column(*at).is_none() && !row[*at].trim().is_empty());
        if let Some(position) = stray.filter(|position| *position < self.columns.len()) {
            return Err(format!(
                "the row has a value in column {}, which has no name in the header",
                position + 1
            ));
        }
        if stray.is_some() || (row.len()..self.columns.len()).any(|position| column(position).is_some()) {
            let named = self.columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
            return Err(format!("the row has {}, and the header names {named}", count(row.len(), "cell")));
        }

        let mut record = Json::Object(Map::new());
        for ((column, cell), plain) in self.columns.iter().zip(row).zip(plain) {
            let Some(column) = column else { continue };
            let value = match plain? {
                Some(number) => read_cell(&column.path, &number),
                None if column.column_type == ColumnType::CompactDates && is_compact_date(cell.trim()) => {
                    Some(cell.trim().into())
                }
                None => match cell.strip_prefix(' ').filter(|_| self.is_spaced) {
                    // The reader takes a quote after a space for an ordinary character.
                    Some(cell)
                        if let Some(inner) = cell.strip_prefix('"').and_then(|it| it.strip_suffix('"')) =>
                    {
                        read_cell(&column.path, &inner.replace("\"\"", "\""))
                    }
                    unspaced => read_cell(&column.path, unspaced.unwrap_or(cell)),
                },
            };
            if let Some(value) = value {
                document::overlay(&mut record, &document::nest(&column.path, value));
            }
        }
        Ok(record)
    }
}
