//! Reading text files, within the limits on their size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::data::document::source_from;
use crate::diagnostic::{Diagnostic, Source};

pub(crate) const LARGEST_FILE_MIB: u64 = 64;
const LARGEST_DATA_MIB: u64 = 512;

/// UTF-8 bytes, whichever byte-order mark the input starts with.
pub(crate) fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// Reads one of a policy's files.
pub(super) fn read(path: &Path) -> io::Result<String> {
    read_text(File::open(path)?)
}

/// Reads text that may be as large as one of a policy's files.
pub(crate) fn read_text(input: impl Read) -> io::Result<String> {
    read_within(input, LARGEST_FILE_MIB)
}

/// Reads a file of data, or standard input if there is no path or it is `-`.
pub(crate) fn read_large(path: Option<&Path>) -> Result<Arc<Source>, Diagnostic> {
    match path.filter(|path| *path != Path::new("-")) {
        Some(path) if path.metadata().is_ok_and(|it| it.len() > LARGEST_DATA_MIB << 20) => {
            source_from(path, Err(too_large(LARGEST_DATA_MIB)))
        }
        Some(path) => {
            source_from(path, File::open(path).and_then(|file| read_within(file, LARGEST_DATA_MIB)))
        }
        None => source_from(Path::new("<stdin>"), read_within(io::stdin(), LARGEST_DATA_MIB)),
    }
}

fn too_large(limit_mib: u64) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {limit_mib} MiB"))
}

fn read_within(input: impl Read, limit_mib: u64) -> io::Result<String> {
    let (mut text, limit) = (String::new(), limit_mib << 20);
    let length = decoded(input).take(limit + 1).read_to_string(&mut text)?;
    if length as u64 > limit { Err(too_large(limit_mib)) } else { Ok(text) }
}
