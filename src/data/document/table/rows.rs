//! Splits a table into rows of cells, each with its line number.
//!
//! The `csv` crate accepts any input and guesses where quotes are misplaced, which can join two rows. So the
//! bytes of each row are kept and checked.

use std::collections::VecDeque;
use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord};
use regex::bytes::Regex;

use crate::data::document::LARGEST_RECORD_MIB;

pub(super) struct Row {
    pub line: usize,
    /// The cells, or why they can't be read.
    pub cells: Result<StringRecord, &'static str>,
}

pub(super) const NOT_TEXT: &str = "the row isn't UTF-8 text";
const UNCLOSED: &str = "a quote in this row is never closed";
const STRAY_QUOTE: &str =
    "a cell goes on after its closing quote; a quote inside a quoted cell is written twice";
const JOINED: &str = "a quote in this row is closed in a later line that looks like a row of its own; \
                      save the file with quotes around each cell that has a quote";

/// Keeps the bytes that have been read but don't belong to a finished row yet.
struct Recorder<R> {
    input: R,
    bytes: VecDeque<u8>,
}

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.len() > LARGEST_RECORD_MIB << 20 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let length = self.input.read(buffer)?;
        self.bytes.extend(&buffer[..length]);
        Ok(length)
    }
}

pub(super) struct Rows<R> {
    reader: Reader<Recorder<R>>,
    delimiter: u8,
    /// Matches a row whose quotes are all in their places. It is `None` if quotes are ordinary characters.
    well_quoted: Option<Regex>,
    line: usize,
    follows_return: bool,
}

impl<R: Read> Rows<R> {
    pub fn new(input: R, delimiter: u8, has_quoting: bool) -> io::Result<Self> {
        let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"\x{delimiter:02x}\r\n][^\x{delimiter:02x}\r\n]*)?"#);
        let row = format!(r"(?-u)^[\r\n]*{cell}(?:\x{delimiter:02x}{cell})*[\r\n]*$");
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).quoting(has_quoting).has_headers(false).flexible(true);
        Ok(Self {
            reader: builder.from_reader(Recorder { input, bytes: VecDeque::new() }),
            delimiter,
            well_quoted: has_quoting.then(|| Regex::new(&row)).transpose().map_err(io::Error::other)?,
            line: 1,
            follows_return: false,
        })
    }

    pub fn read(&mut self) -> io::Result<Option<Row>> {
        let (mut cells, start) = (ByteRecord::new(), self.reader.position().byte());
        match self.reader.read_byte_record(&mut cells) {
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(_) if self.reader.get_ref().bytes.len() > LARGEST_RECORD_MIB << 20 => {
                let line = self.line;
                let cause =
                    format!("the row at line {line} is larger than the limit of {LARGEST_RECORD_MIB} MiB");
                return Err(io::Error::other(cause));
            }
            Err(error) => return Err(error.into()),
        }
        let (length, recorded) =
            ((self.reader.position().byte() - start) as usize, &mut self.reader.get_mut().bytes);
        let bytes: Vec<u8> = recorded.drain(..length.min(recorded.len())).collect();
        let (empty_lines, own) =
            bytes.split_at(bytes.iter().take_while(|it| matches!(it, b'\r' | b'\n')).count());
        self.count_lines(empty_lines);
        let line = self.line;
        self.count_lines(own);
        let cells = self
            .check_quotes(own, &cells)
            .and_then(|()| StringRecord::from_byte_record(cells).or(Err(NOT_TEXT)));
        Ok(Some(Row { line, cells }))
    }

    fn count_lines(&mut self, bytes: &[u8]) {
        let ends = (0..bytes.len()).filter(|at| {
            bytes[*at] == b'\r'
                || bytes[*at] == b'\n'
                    && !at.checked_sub(1).map_or(self.follows_return, |before| bytes[before] == b'\r')
        });
        self.line += ends.count();
        self.follows_return = bytes.last().map_or(self.follows_return, |last| *last == b'\r');
    }

    fn check_quotes(&self, bytes: &[u8], cells: &ByteRecord) -> Result<(), &'static str> {
        let Some(well_quoted) = self.well_quoted.as_ref().filter(|_| bytes.contains(&b'"')) else {
            return Ok(());
        };
        if !well_quoted.is_match(bytes) {
            let is_paired = occurrences(b'"', bytes).is_multiple_of(2);
            return Err(if is_paired { STRAY_QUOTE } else { UNCLOSED });
        }
        // Many programs write tab-separated text without quoting, where two inch marks can pair up by chance.
        let lines = || bytes.split(|it| matches!(it, b'\r' | b'\n')).filter(|line| !line.is_empty());
        let is_whole_row = |line: &[u8]| occurrences(b'\t', line) + 1 == cells.len();
        let is_joined =
            self.delimiter == b'\t' && cells.len() > 1 && lines().count() > 1 && lines().all(is_whole_row);
        let has_escaped_quote = || bytes.windows(2).any(|pair| pair == b"\"\"");
        if is_joined && !has_escaped_quote() { Err(JOINED) } else { Ok(()) }
    }
}

fn occurrences(byte: u8, bytes: &[u8]) -> usize {
    bytes.iter().filter(|it| **it == byte).count()
}

impl Row {
    pub fn has_misplaced_quote(&self) -> bool {
        matches!(self.cells, Err(UNCLOSED | STRAY_QUOTE))
    }

    /// Returns the cells that aren't blank, without the space around them.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().flatten().map(str::trim).filter(|cell| !cell.is_empty())
    }

    pub fn is_blank(&self) -> bool {
        self.cells.is_ok() && self.filled().next().is_none()
    }
}
