//! Finds a table's separator and header row, and the field that each column holds.

use std::collections::{HashMap, HashSet};
use std::io;

use csv::StringRecord;

use super::rows::{NOT_TEXT, Row, Rows};
use crate::data::document::Path;
use crate::data::document::json::DEEPEST;
use crate::diagnostic::abridge;

/// The last of these wins a tie.
const DELIMITERS: [u8; 4] = *b"|\t;,";
/// The header is looked for among this many rows that aren't blank.
const MOST_TITLE_ROWS: usize = 20;

/// A table's dialect, as inferred from a sample of its start.
pub(super) struct Layout {
    pub delimiter: u8,
    pub has_quoting: bool,
    /// The header and the rows after it that lie within the sample. It is empty if the table is.
    pub rows: Vec<Row>,
}

impl Layout {
    /// `is_whole` says that the sample is the entire file, so that its last row isn't cut short.
    pub fn of(sample: &[u8], is_whole: bool, fields: &Fields<'_>) -> io::Result<Self> {
        // Excel reads and writes a first line such as `sep=;`.
        let declared = match sample.strip_prefix(b"sep=") {
            Some([delimiter, b'\r' | b'\n', ..]) if delimiter.is_ascii() => Some(*delimiter),
            _ => None,
        };
        let read = |delimiter: u8, has_quoting: bool| -> io::Result<Self> {
            let mut reader = Rows::new(sample, delimiter, has_quoting)?;
            let mut rows =
                std::iter::from_fn(|| reader.read().transpose()).collect::<io::Result<Vec<_>>>()?;
            rows.retain(|row| !row.is_blank() && (declared.is_none() || row.line > 1));
            if !is_whole && rows.len() > 1 {
                rows.pop();
            }
            rows.drain(..fields.header_position(&rows));
            Ok(Self { delimiter, has_quoting, rows })
        };
        let delimiters = if declared.is_some() { declared.as_slice() } else { &DELIMITERS };
        let layouts = delimiters.iter().map(|it| read(*it, true)).collect::<io::Result<Vec<_>>>()?;
        let fit = |layout: &Self| {
            layout
                .rows
                .first()
                .map(|header| (fields.count_in(header), header.cells.as_ref().map_or(0, StringRecord::len)))
        };
        match layouts.into_iter().max_by_key(fit) {
            // Tab-separated text with a quote out of place was written without quoting.
            Some(best) if best.delimiter == b'\t' && best.rows.iter().any(Row::has_misplaced_quote) => {
                read(b'\t', false)
            }
            best => best.map_or_else(|| read(b',', true), Ok),
        }
    }
}

/// The fields that a table's records can have. There are none if the reader doesn't know them.
pub(super) struct Fields<'a> {
    all: &'a [Path],
    by_name: HashMap<String, &'a Path>,
    by_loose_name: HashMap<String, Vec<&'a Path>>,
}

/// Normalises a name by dropping letter case, spaces, underscores and hyphens.
fn loose(name: &str) -> String {
    name.to_lowercase().replace(|it: char| it.is_whitespace() || it == '_' || it == '-', "")
}

impl<'a> Fields<'a> {
    pub fn new(all: &'a [Path]) -> Self {
        let mut by_loose_name: HashMap<String, Vec<&Path>> = HashMap::new();
        all.iter().for_each(|path| by_loose_name.entry(loose(&path.join("."))).or_default().push(path));
        Self { all, by_name: all.iter().map(|path| (path.join("."), path)).collect(), by_loose_name }
    }

    /// Returns the path that a column's name means. Case and spacing may differ from the field's.
    fn path(&self, name: &str) -> Result<Path, String> {
        if name.matches('.').count() >= DEEPEST {
            return Err(format!("the column `{}` nests over {DEEPEST} deep", abridge(name)));
        }
        for end in [name.len()].into_iter().chain(name.rmatch_indices('.').map(|(at, _)| at)) {
            let similar = self.by_loose_name.get(&loose(&name[..end])).map_or(&[][..], Vec::as_slice);
            let field = match (self.by_name.get(&name[..end]), similar) {
                (Some(field), _) | (None, [field]) => field,
                (None, []) => continue,
                (None, [first, second, ..]) => {
                    let (name, first, second) = (abridge(name), first.join("."), second.join("."));
                    return Err(format!("the column `{name}` could be `{first}` or `{second}`"));
                }
            };
            return Ok(field
                .iter()
                .cloned()
                .chain(name[end..].split('.').skip(1).map(str::to_owned))
                .collect());
        }
        Ok(name.split('.').map(str::to_owned).collect())
    }

    /// Whether a column is a known field, lies inside one, or contains one.
    pub fn include(&self, column: &[String]) -> bool {
        self.all.iter().any(|field| column.starts_with(field) || field.starts_with(column))
    }

    fn count_in(&self, row: &Row) -> usize {
        row.filled().filter(|name| self.path(name).is_ok_and(|path| self.include(&path))).count()
    }

    /// A later row is the header if it clearly names fields, and the rows above it are narrower, as titles are.
    fn header_position(&self, rows: &[Row]) -> usize {
        let (mut header, mut most_named, mut widest) = (0, 0, 0);
        for (position, row) in rows.iter().enumerate().take(MOST_TITLE_ROWS) {
            let (named, width) = (self.count_in(row), row.filled().count());
            let is_wider = width > widest || width == 1 && widest == 1 && most_named == 0;
            let is_clear = named > 1 || named == width || named == self.all.len();
            if named > most_named && (position == 0 || is_wider && is_clear) {
                (header, most_named) = (position, named);
            }
            widest = widest.max(width);
        }
        header
    }

    /// Returns the path of each column, or `None` for one without a name.
    pub fn columns(&self, header: &Row) -> Result<Vec<Option<Path>>, String> {
        let names: Vec<&str> = match &header.cells {
            Ok(cells) if !cells.as_slice().contains('\0') => cells.iter().map(str::trim).collect(),
            Ok(_) | Err(NOT_TEXT) => return Err("it isn't UTF-8 text".to_owned()),
            Err(cause) => return Err(format!("in its header, at line {}, {cause}", header.line)),
        };
        let exact: HashSet<&str> = names.iter().copied().collect();
        let (mut columns, mut seen) = (Vec::new(), HashMap::new());
        for name in &names {
            // pandas gives this name to an index that it has read from a file without one.
            if name.is_empty() || *name == "Unnamed: 0" && columns.is_empty() {
                columns.push(None);
                continue;
            }
            let mut path = self.path(name)?;
            // If another column has the field's exact name, that column gets the field and this one keeps its
            // own name.
            if path.join(".") != *name && exact.contains(path.join(".").as_str()) {
                path = name.split('.').map(str::to_owned).collect();
            }
            if seen.insert(path.clone(), *name).is_some() {
                return Err(format!("its header has the column `{}` twice", abridge(&path.join("."))));
            }
            columns.push(Some(path));
        }
        for path in columns.iter().flatten() {
            if let Some(holder) = (1..path.len()).find_map(|length| seen.get(&path[..length])) {
                let inner = abridge(&path.join("."));
                return Err(format!("its header has both `{holder}` and `{inner}`, which lies within it"));
            }
        }
        if !self.all.is_empty() && !columns.iter().flatten().any(|column| self.include(column)) {
            let lack = match self.all {
                [only] => format!("has no column `{}`", only.join(".")),
                _ => "names no field of the schema".to_owned(),
            };
            return Err(format!("its first row, `{}`, {lack}", abridge(&names.join(", "))));
        }
        Ok(columns)
    }
}
