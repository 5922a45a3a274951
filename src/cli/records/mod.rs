//! Files and streams of records: JSON in any layout, YAML or CSV. Each record comes out as JSON text.

mod line;
mod rows;
mod split;

use std::io::{self, IsTerminal, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;

pub(super) use self::rows::Rows;
use super::progress::{Progress, show_records};
use crate::data::document::table::{CellReader, Table};
use crate::data::document::{
    Document, FlatJson, LARGEST_RECORD_MIB, Node, Parsed, Root, descend, json, unreadable,
};
use crate::diagnostic::{Diagnostic, Source};
use crate::engine::system::{decoded, read_source};

const RECORDS_PER_BATCH: usize = 1024;

/// An iterator over batches of records. A batch holds the records that could be read without blocking.
pub(crate) struct Records {
    name: Arc<str>,
    reader: Reader,
    count: usize,
    /// Whether records are parsed as they are read.
    parses: bool,
    is_live: bool,
    /// It follows the bytes that have been read, and is hidden until [`Self::show_progress`] is called.
    bar: ProgressBar,
}

enum Reader {
    Json(split::Splitter),
    Csv(Box<Table>),
    Yaml(std::vec::IntoIter<Node>),
}

/// Records that were read together.
pub(crate) struct Batch {
    name: Arc<str>,
    /// The number of the latest record, in this batch or an earlier one.
    last_number: usize,
    text: String,
    /// The values of the records, if they are parsed as they are read.
    values: Option<FlatJson>,
    entries: Vec<Entry>,
}

struct Entry {
    number: usize,
    text: Result<Range<usize>, String>,
    origin: Origin,
    root: Option<Root>,
}

enum Origin {
    /// The record is verbatim text from the file, starting at this line and column.
    Text(usize, usize),
    /// The record was converted from the CSV row at this line.
    Row(usize),
    Node(Node),
}

impl Records {
    /// The file's extension picks the format. No path, or `-`, means JSON on standard input.
    pub fn open(path: Option<&Path>, cells: CellReader) -> Result<Self, Diagnostic> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            let splitter = split::Splitter::new(Box::new(decoded(std::io::stdin())), true);
            return Ok(Self {
                name: "<stdin>".into(),
                reader: Reader::Json(splitter),
                count: 0,
                parses: false,
                is_live: true,
                bar: ProgressBar::hidden(),
            });
        };
        let (is_live, bar) = (!path.is_file(), ProgressBar::hidden());
        let open = || -> Result<Box<dyn Read + Send>, Diagnostic> {
            let is_json = path.to_string_lossy().starts_with('{');
            let hint = is_json.then_some("this argument names a file; pipe JSON to standard input instead");
            let file = std::fs::File::open(path)
                .map_err(|error| unreadable(path, &error).with_default_hint(hint))?;
            file.metadata().iter().filter(|_| !is_live).for_each(|it| bar.set_length(it.len()));
            Ok(Box::new(decoded(bar.wrap_read(file))))
        };
        let reader = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv" | "tsv") => Reader::Csv(Box::new(Table::new(open()?, cells))),
            Some("yaml" | "yml") => {
                let documents = Document::parse_all(&read_source(path)?)?;
                Reader::Yaml(
                    documents
                        .into_iter()
                        .flat_map(|it| Node::from(it).items())
                        .collect::<Vec<_>>()
                        .into_iter(),
                )
            }
            _ => Reader::Json(split::Splitter::new(open()?, is_live)),
        };
        Ok(Self { name: path.display().to_string().into(), reader, count: 0, parses: false, is_live, bar })
    }

    /// Shows how far reading has got, until the result is dropped. It would be in the way of someone typing records.
    pub(super) fn show_progress(&self, what: &'static str) -> Option<Progress> {
        let is_typed = self.is_live && io::stdin().is_terminal();
        (!is_typed).then(|| Progress::showing(self.bar.clone(), what))
    }

    /// Whether the input is a pipe or a terminal, so that reading may wait without end.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Parses records as they are read, for [`Record::parsed`].
    pub fn parsing(self) -> Self {
        Self { parses: true, ..self }
    }

    /// Names the fields that a table's records can have, by which its header is found and read.
    pub fn expecting(mut self, fields: Vec<crate::data::document::Path>) -> Self {
        if let Reader::Csv(table) = &mut self.reader {
            table.expected = fields;
        }
        self
    }

    /// Names the field that holds a time, so that a table's dates there aren't taken for Unix seconds.
    pub fn with_time_at(mut self, field: crate::data::document::Path) -> Self {
        if let Reader::Csv(table) = &mut self.reader {
            table.time = Some(field);
        }
        self
    }
}

impl Iterator for Records {
    type Item = Result<Batch, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batch = Batch {
            name: Arc::clone(&self.name),
            last_number: self.count,
            text: String::new(),
            values: self.parses.then(FlatJson::default),
            entries: Vec::new(),
        };
        let filled = match &mut self.reader {
            Reader::Json(splitter) => splitter.fill(&mut batch),
            Reader::Csv(table) => batch.fill_from(table),
            Reader::Yaml(nodes) => {
                nodes
                    .take(RECORDS_PER_BATCH)
                    .for_each(|node| batch.push(&node.json().to_string(), Origin::Node(node)));
                Ok(())
            }
        };
        self.count = batch.last_number;
        show_records(&self.bar, self.count);
        match filled {
            Err(error) => Some(Err(unreadable(Path::new(&*self.name), &error))),
            Ok(()) => (!batch.entries.is_empty()).then_some(Ok(batch)),
        }
    }
}

impl Batch {
    fn fill_from(&mut self, table: &mut Table) -> io::Result<()> {
        while self.entries.len() < RECORDS_PER_BATCH
            && self.text.len() < 1 << 20
            && let Some(row) = table.read()?
        {
            self.last_number += row.skipped;
            match row.record {
                Ok(record) => self.push(&record.to_string(), Origin::Row(row.line)),
                Err(cause) => self.refuse(cause, row.line),
            }
        }
        Ok(())
    }

    /// Makes room for records with this much text in all.
    fn reserve(&mut self, bytes: usize) {
        self.text.reserve(bytes);
        self.values.iter_mut().for_each(|values| values.reserve(bytes));
    }

    fn parse(&mut self, text: &str) -> Option<Root> {
        self.values.as_mut()?.parse(text)
    }

    fn push(&mut self, text: &str, origin: Origin) {
        let root = self.parse(text);
        self.push_parsed(text, origin, root);
    }

    /// `root` is what [`Self::parse`] returned for the text.
    fn push_parsed(&mut self, text: &str, origin: Origin, root: Option<Root>) {
        let checked = if root.is_some() { Ok(()) } else { json::check_size(text) };
        let range = checked.map(|()| self.text.len()..self.text.len() + text.len());
        self.text.extend(range.is_ok().then_some(text));
        self.add(range, origin, root);
    }

    fn refuse(&mut self, cause: impl Into<String>, line: usize) {
        self.add(Err(cause.into()), Origin::Row(line), None);
    }

    fn add(&mut self, text: Result<Range<usize>, String>, origin: Origin, root: Option<Root>) {
        self.last_number += 1;
        self.entries.push(Entry { number: self.last_number, text, origin, root });
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.entries.iter().map(|entry| Record { number: entry.number, batch: self, entry })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// The record's number, from 1. A CSV row of empty cells uses up a number, though it yields no record.
    pub number: usize,
    batch: &'a Batch,
    entry: &'a Entry,
}

impl<'a> Record<'a> {
    /// Returns the JSON text at `path` within the record, without validating it. If there is none,
    /// [`Self::node`] returns the error.
    pub fn text(&self, path: &[String]) -> Option<&'a str> {
        let whole = &self.batch.text[self.entry.text.clone().ok()?];
        path.iter().try_fold(whole, |text, step| json::child(text, step))
    }

    /// Returns `None` unless [`Records::parsing`] was asked for, and for a record that is unusual or malformed.
    pub fn parsed(&self) -> Option<Parsed<'a>> {
        Some(self.batch.values.as_ref()?.parsed(self.entry.root?, self.text(&[])?))
    }

    /// Parses the record, and returns the value at `path` with its position in the file.
    pub fn node(&self, path: &[String]) -> Result<Node, Diagnostic> {
        let (line, column) = match &self.entry.origin {
            Origin::Node(node) => return within(node, path),
            Origin::Text(line, column) => (*line, Some(*column)),
            Origin::Row(line) => (*line, None),
        };
        let source = |text: &str| Source::excerpt(&*self.batch.name, text, line, column);
        match &self.entry.text {
            Ok(range) => {
                within(&Document::parse_json(&source(&self.batch.text[range.clone()]))?.into(), path)
            }
            Err(cause) => Err(Diagnostic::error("syntax", cause).at(&source("").span(0..0))),
        }
    }
}

fn within(record: &Node, path: &[String]) -> Result<Node, Diagnostic> {
    match descend(record.json(), path) {
        Some(_) => Ok(record.descendant(path)),
        None => Err(record.error("schema", format!("the record has nothing at `/{}`", path.join("/")))),
    }
}
