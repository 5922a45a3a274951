//! Rows of a table as records. The header names the fields, and `a.b` names a nested one.

use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord};
use serde_json::{Map, Value as Json};

use super::{Batch, CellReader, LARGEST_RECORD_MIB, Origin, RECORDS_PER_BATCH};
use crate::document::{self, Path};

type Input = io::Take<io::Chain<io::Cursor<Vec<u8>>, Box<dyn Read + Send>>>;

pub(super) struct Rows {
    reader: Reader<Input>,
    columns: Option<Vec<Path>>,
    cells: CellReader,
}

impl Rows {
    pub fn new(mut input: Box<dyn Read + Send>, cells: CellReader) -> io::Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(1 << 16).read_to_end(&mut start)?;
        // Spreadsheets separate with `;` where `,` is the decimal mark. The header shows which is in use.
        let header = start.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
        let delimiter =
            b"|\t;,".iter().max_by_key(|delimiter| header.iter().filter(|byte| byte == delimiter).count());
        let mut builder = ReaderBuilder::new();
        builder.delimiter(*delimiter.unwrap_or(&b',')).has_headers(false).flexible(true);
        Ok(Self {
            reader: builder.from_reader(io::Cursor::new(start).chain(input).take(0)),
            columns: None,
            cells,
        })
    }

    pub fn fill(&mut self, batch: &mut Batch) -> io::Result<()> {
        let mut row = ByteRecord::new();
        while batch.entries.len() < RECORDS_PER_BATCH && batch.text.len() < 1 << 20 {
            self.reader.get_mut().set_limit((LARGEST_RECORD_MIB as u64) << 20);
            let has_row = self.reader.read_byte_record(&mut row)?;
            let line = row.position().map_or(0, |position| position.line() as usize);
            if self.reader.get_ref().limit() == 0 {
                let cause =
                    format!("the row at line {line} is larger than the limit of {LARGEST_RECORD_MIB} MiB");
                return Err(io::Error::other(cause));
            }
            match (StringRecord::from_byte_record(row.clone()), &self.columns) {
                _ if !has_row => break,
                _ if row.iter().all(|cell| cell.trim_ascii().is_empty()) => {}
                (Ok(header), None) => self.columns = Some(columns(&header)?),
                (Err(_), None) => return Err(io::ErrorKind::InvalidData.into()),
                (Err(_), _) => batch.refuse("the row isn't UTF-8 text", line),
                (Ok(row), Some(columns)) => match self.record(columns, &row) {
                    Ok(record) => batch.push(&record.to_string(), Origin::Row(line)),
                    Err(cause) => batch.refuse(cause, line),
                },
            }
        }
        Ok(())
    }

    fn record(&self, columns: &[Path], row: &StringRecord) -> Result<Json, String> {
        let is_named = |position: usize| columns.get(position).is_some_and(|column| column != &[""]);
        let has_stray =
            row.iter().enumerate().any(|(position, cell)| !is_named(position) && !cell.trim().is_empty());
        if has_stray || (row.len()..columns.len()).any(is_named) {
            let named = (0..columns.len()).filter(|position| is_named(*position)).count();
            return Err(format!("the row has {} cells, and the header names {named}", row.len()));
        }
        let mut record = Json::Object(Map::new());
        for (column, cell) in columns.iter().zip(row).filter(|(column, _)| *column != &[""]) {
            if let Some(value) = (self.cells)(column, cell) {
                document::overlay(&mut record, &document::nest(column, value));
            }
        }
        Ok(record)
    }
}

fn columns(header: &StringRecord) -> io::Result<Vec<Path>> {
    let names: Vec<&str> = header.iter().map(str::trim).collect();
    let mut seen = std::collections::HashSet::new();
    if let Some(repeated) = names.iter().find(|name| !name.is_empty() && !seen.insert(**name)) {
        return Err(io::Error::other(format!("its header has the column `{repeated}` twice")));
    }
    Ok(names.iter().map(|name| name.split('.').map(str::to_owned).collect()).collect())
}
