//! Writing the files that commands produce.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use super::output::CliResult;
use crate::diagnostic::Diagnostic;

const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

/// Writes a file, creating its folder if necessary.
pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) -> CliResult {
    write_with(path, |file| file.write_all(content.as_ref()))
}

/// Like [`write`], for content that is too large to hold in memory.
pub(super) fn write_with(path: &Path, fill: impl Fn(&mut dyn Write) -> io::Result<()>) -> CliResult {
    let in_place = || fill(&mut File::create(path)?);
    let written = if path.is_file() {
        check_replaceable(path).and_then(|()| match replace(path, &fill) {
            // A file may be writable although its folder isn't, or be mounted into a container on its own.
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) => {
                in_place()
            }
            replaced => replaced,
        })
    } else {
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| in_place())
    };
    let failure = |error| Diagnostic::error("file", format!("can't write `{}`: {error}", path.display()));
    Ok(written.map_err(failure)?)
}

fn check_replaceable(path: &Path) -> io::Result<()> {
    if path.metadata()?.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut start = Vec::new();
    File::open(path)?.take(SQLITE_HEADER.len() as u64).read_to_end(&mut start)?;
    if start == SQLITE_HEADER { Err(io::Error::other("it is a database")) } else { Ok(()) }
}

/// Writes a file beside the old one and renames it, so a full disk or a reloading server never meets half a file.
fn replace(path: &Path, fill: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let target = fs::canonicalize(path)?;
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    fill(file.as_file_mut())?;
    file.as_file().set_permissions(target.metadata()?.permissions())?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
