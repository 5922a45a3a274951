//! Cuts a stream into JSON values: one a line, one after another, or the items of an array.
//!
//! A malformed record is passed on unchanged, so that its parser reports the error. Splitting resumes at the
//! next line that starts with `{` and is indented no further.

use std::io::{self, Read};

use serde::de::IgnoredAny;

use super::line::{braced_line, closes_early};
use super::{Batch, LARGEST_RECORD_MIB, Origin};

const CHUNK: usize = 256 << 10;

pub(super) struct Splitter {
    input: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// The number of bytes of the buffer that have been consumed.
    taken: usize,
    line: usize,
    column: usize,
    is_ended: bool,
    in_array: bool,
    /// Whether the input is a pipe or a terminal, whose writer may wait for each answer before sending more.
    is_live: bool,
    /// Whether the previous record took up exactly one line.
    is_by_line: bool,
    /// Set while skipping a malformed record: the greatest indent at which the next record can start.
    skipping: Option<usize>,
}

enum Scan {
    Whole(usize),
    Broken,
    NeedsMore,
}

impl Splitter {
    pub fn new(input: Box<dyn Read + Send>, is_live: bool) -> Self {
        let (line, column, buffer) = (1, 1, Vec::new());
        Self {
            input,
            buffer,
            taken: 0,
            line,
            column,
            is_ended: false,
            in_array: false,
            is_live,
            is_by_line: false,
            skipping: None,
        }
    }

    /// Adds the records that have arrived to the batch. It blocks only if there are none.
    pub fn fill(&mut self, batch: &mut Batch) -> io::Result<()> {
        loop {
            batch.reserve(self.pending().len().min(2 * CHUNK));
            while self.next_record(batch) {}
            if self.is_ended && std::mem::take(&mut self.in_array) {
                batch.refuse("the file ends before its array is closed", self.line);
            }
            if self.is_ended || !batch.entries.is_empty() {
                return Ok(());
            }
            self.read_more()?;
        }
    }

    fn pending(&self) -> &[u8] {
        &self.buffer[self.taken..]
    }

    /// Reads until a record may be complete. Parsing after every read would take quadratic time on a large
    /// record.
    fn read_more(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.taken);
        self.taken = 0;
        let before = self.buffer.len();
        loop {
            let filled = self.buffer.len();
            self.buffer.resize(filled + CHUNK, 0);
            let read = self.input.read(&mut self.buffer[filled..]);
            self.buffer.truncate(filled + *read.as_ref().unwrap_or(&0));
            self.is_ended = !matches!(read, Ok(1..));
            let may_be_complete = self.buffer.len() >= 2 * before
                || self.is_live && matches!(self.buffer.last(), Some(b'}' | b'\n'));
            if read? == 0 || before < CHUNK || may_be_complete || self.buffer.len() > LARGEST_RECORD_MIB << 20
            {
                return Ok(());
            }
        }
    }

    fn take(&mut self, length: usize) {
        let taken = &self.buffer[self.taken..self.taken + length];
        match memchr::memrchr(b'\n', taken) {
            Some(last) => {
                (self.line, self.column) =
                    (self.line + memchr::memchr_iter(b'\n', taken).count(), length - last)
            }
            None => self.column += length,
        }
        self.taken += length;
    }

    /// Adds the next record to the batch. Returns false if more input is needed.
    fn next_record(&mut self, batch: &mut Batch) -> bool {
        if !self.skip_broken() {
            return false;
        }
        while let Some(&byte) = self.pending().first() {
            match byte {
                b'[' | b']' if self.in_array == (byte == b']') => self.in_array = !self.in_array,
                b',' if self.in_array => {}
                _ if byte.is_ascii_whitespace() => {}
                _ => break,
            }
            self.take(1);
        }
        if self.pending().is_empty() {
            return false;
        }
        if self.next_line(batch) {
            while self.next_line(batch) {}
            return true;
        }
        let (line, column) = (self.line, self.column);
        let length = match self.cut() {
            Scan::Whole(length) if length <= LARGEST_RECORD_MIB << 20 => length,
            Scan::NeedsMore if self.pending().len() <= LARGEST_RECORD_MIB << 20 => return false,
            Scan::Broken => self.broken_length(),
            _ => {
                batch
                    .refuse(format!("the record is larger than the limit of {LARGEST_RECORD_MIB} MiB"), line);
                self.skipping = Some(column - 1);
                return true;
            }
        };
        match std::str::from_utf8(&self.pending()[..length]) {
            Ok(text) => batch.push(text.trim_end(), Origin::Text(line, column)),
            Err(_) => batch.refuse("the record isn't UTF-8 text", line),
        }
        self.take(length);
        self.is_by_line = column == 1 && line == self.line && !self.in_array;
        true
    }

    /// Adds the next line to the batch if it is plainly one record, which saves parsing it to find its end.
    fn next_line(&mut self, batch: &mut Batch) -> bool {
        if self.column != 1 || self.in_array {
            return false;
        }
        let Some((text, length)) = braced_line(self.pending()) else { return false };
        let root = batch.parse(text);
        if root.is_none() && (length > LARGEST_RECORD_MIB << 20 || closes_early(text.as_bytes())) {
            return false;
        }
        batch.push_parsed(text, Origin::Text(self.line, 1), root);
        (self.taken, self.line, self.is_by_line) = (self.taken + length, self.line + 1, true);
        true
    }

    fn cut(&self) -> Scan {
        let pending = self.pending();
        let mut values = serde_json::Deserializer::from_slice(pending).into_iter::<IgnoredAny>();
        let is_one_line = || memchr::memchr(b'\n', pending) == Some(pending.len() - 1);
        match values.next() {
            // A number at the end of the buffer may have more digits to come.
            Some(Ok(_))
                if !self.is_ended && values.byte_offset() == pending.len() && !pending.ends_with(b"}") =>
            {
                Scan::NeedsMore
            }
            Some(Ok(_)) if pending[0] == b'{' || self.in_array => Scan::Whole(values.byte_offset()),
            _ if self.is_ended => Scan::Broken,
            Some(Err(error)) if error.is_eof() => {
                let is_abandoned =
                    self.is_live && self.is_by_line && is_one_line() && pending.trim_ascii() != b"{";
                if is_abandoned { Scan::Broken } else { Scan::NeedsMore }
            }
            _ if memchr::memchr(b'\n', pending).is_none() => Scan::NeedsMore,
            _ => Scan::Broken,
        }
    }

    /// Returns the length of the malformed record in the buffer. Any part that arrives later will be skipped.
    fn broken_length(&mut self) -> usize {
        let pending = self.pending();
        let line_end = memchr::memchr(b'\n', pending).unwrap_or(pending.len());
        let goes_on =
            pending[0] == b'{' && pending.get(line_end + 1).is_some_and(|next| b" \t\"}".contains(next));
        if !goes_on && pending[..line_end].trim_ascii() != b"{" {
            // In an array on one line, the start of the next item can't be found, so the rest of the line is
            // dropped.
            self.in_array &= !pending[..line_end].trim_ascii_end().ends_with(b"]");
            return line_end;
        }
        let (length, is_whole) =
            self.resumption(self.column - 1).map_or((pending.len(), false), |at| (at, true));
        self.skipping = Some(self.column - 1).filter(|_| !is_whole);
        length
    }

    /// Finds the line break before the next line that can start a record, or that closes the array.
    fn resumption(&self, indent: usize) -> Option<usize> {
        let pending = self.pending();
        memchr::memchr_iter(b'\n', pending).find(|at| {
            let line = &pending[at + 1..];
            let spaces = line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            spaces <= indent && line.get(spaces) == Some(&b'{')
                || self.in_array && spaces < indent && line.get(spaces) == Some(&b']')
        })
    }

    /// Skips the rest of a malformed record. Returns false if its end hasn't arrived yet.
    fn skip_broken(&mut self) -> bool {
        let Some(indent) = self.skipping else { return true };
        let found = self.resumption(indent);
        // A trailing blank line is kept, because it may be the indent of the next record.
        let unfinished =
            memchr::memrchr(b'\n', self.pending()).filter(|at| self.pending()[*at..].trim_ascii().is_empty());
        self.take(found.or(unfinished).unwrap_or(self.pending().len()));
        self.skipping = self.skipping.filter(|_| found.is_none());
        found.is_some()
    }
}
