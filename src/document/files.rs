//! The files of a policy. Each is read once and kept, so the policy can be built again without a disk.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Document, Node};
use crate::diagnostic::{Diagnostic, Source};

const LARGEST_FILE_MIB: u64 = 64;
const LARGEST_DATA_MIB: u64 = 512;
const DEEPEST_FOLDER: usize = 16;

/// Files by their path from one folder.
#[derive(Clone, Debug, Default)]
pub(crate) struct Files {
    /// Where to look for a file that isn't kept yet, if anywhere.
    folder: Option<PathBuf>,
    kept: BTreeMap<PathBuf, Arc<Source>>,
    used: BTreeSet<PathBuf>,
    /// The folders that have been expanded.
    listed: BTreeSet<PathBuf>,
}

impl Files {
    /// The files around `file`, and its path among them.
    pub fn around(file: &Path) -> (Self, PathBuf) {
        let (folder, name) = match (file.parent(), file.file_name()) {
            (Some(folder), Some(name)) => (folder, Path::new(name)),
            _ => (Path::new(""), file),
        };
        (Self { folder: Some(folder.to_owned()), ..Self::default() }, name.to_owned())
    }

    pub fn in_memory(files: impl IntoIterator<Item = (PathBuf, String)>) -> Self {
        let source =
            |(path, text): (PathBuf, String)| (tidy(&path), Source::new(path.display().to_string(), text));
        Self { kept: files.into_iter().map(source).collect(), ..Self::default() }
    }

    /// The files that have been read.
    pub fn used(&self) -> impl Iterator<Item = (&PathBuf, &Arc<Source>)> {
        self.kept.iter().filter(|(path, _)| self.used.contains(*path))
    }

    /// Where a file would be, unless these are cut off from the disk.
    pub fn on_disk(&self, path: &Path) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(path))
    }

    /// The files that have been read, and the rule files that are now in the folders that have been expanded.
    pub fn paths_on_disk(&self) -> Vec<PathBuf> {
        let Some(folder) = &self.folder else { return Vec::new() };
        let mut found = Vec::new();
        // A folder that has gone shows in its files' absence.
        self.listed.iter().for_each(|path| drop(list(folder, path, DEEPEST_FOLDER, &mut found)));
        found.retain(|path| has_extension(path, &["rhai"]));
        self.used.iter().chain(&found).map(|path| folder.join(path)).collect()
    }

    pub fn kept(&self) -> impl Iterator<Item = (&PathBuf, &Arc<Source>)> {
        self.kept.iter()
    }

    /// The files that have been read, cut off from the disk.
    pub fn snapshot(&self) -> Self {
        Self {
            kept: self.used().map(|(path, source)| (path.clone(), Arc::clone(source))).collect(),
            ..Self::default()
        }
    }

    pub fn read(&mut self, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        let key = tidy(path);
        self.used.insert(key.clone());
        if let Some(source) = self.kept.get(&key) {
            return Ok(Arc::clone(source));
        }
        let Some(folder) = &self.folder else {
            return Err(unreadable(path, &io::ErrorKind::NotFound.into()));
        };
        let source = read_source(&folder.join(path))?;
        self.kept.insert(key, Arc::clone(&source));
        Ok(source)
    }

    pub fn document(&mut self, path: &Path) -> Result<Node, Diagnostic> {
        Ok(Document::parse(&self.read(path)?)?.into())
    }

    /// A file itself, or the files under a folder that have one of the extensions, in order of their paths.
    pub fn expand(&mut self, path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, Diagnostic> {
        let key = tidy(path);
        let mut found = Vec::new();
        match &self.folder {
            Some(folder) if folder.join(path).is_dir() => {
                self.listed.insert(key);
                list(folder, path, DEEPEST_FOLDER, &mut found).map_err(|error| unreadable(path, &error))?;
            }
            None if !self.kept.contains_key(&key) => {
                let is_inside =
                    |kept: &&PathBuf| kept.strip_prefix(&key).is_ok_and(|rest| !rest.starts_with(".."));
                found.extend(self.kept.keys().filter(is_inside).cloned());
            }
            _ => return Ok(vec![path.to_owned()]),
        }
        found.retain(|file| has_extension(file, extensions));
        found.sort();
        if found.is_empty() {
            let message = format!("`{}` holds no .{} files", path.display(), extensions.join(" or ."));
            return Err(Diagnostic::error("file", message));
        }
        Ok(found)
    }
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|wanted| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted)))
}

fn list(root: &Path, folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> io::Result<()> {
    let depth = depth.checked_sub(1).ok_or_else(|| io::Error::other("its folders nest too deeply"))?;
    for entry in std::fs::read_dir(root.join(folder))? {
        let name = entry?.file_name();
        let path = folder.join(&name);
        // Editors and archives leave hidden files, such as `._a.rhai`, that aren't the user's.
        if name.as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if root.join(&path).is_dir() {
            list(root, &path, depth, found)?;
        } else {
            found.push(path);
        }
    }
    Ok(())
}

/// UTF-8 bytes, whichever byte-order mark the input starts with.
pub(super) fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

pub(crate) fn read_source(path: &Path) -> Result<Arc<Source>, Diagnostic> {
    read_within(std::fs::File::open(path), &tidy(path), LARGEST_FILE_MIB)
}

/// A file of data, or standard input if there is no path or it is `-`.
pub(crate) fn read_large(path: Option<&Path>) -> Result<Arc<Source>, Diagnostic> {
    match path.filter(|path| *path != Path::new("-")) {
        Some(path) if path.metadata().is_ok_and(|it| it.len() > LARGEST_DATA_MIB << 20) => {
            Err(unreadable(path, &too_large(LARGEST_DATA_MIB)))
        }
        Some(path) => read_within(std::fs::File::open(path), path, LARGEST_DATA_MIB),
        None => read_within(Ok(io::stdin()), Path::new("<stdin>"), LARGEST_DATA_MIB),
    }
}

fn too_large(limit_mib: u64) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {limit_mib} MiB"))
}

fn read_within(input: io::Result<impl Read>, name: &Path, limit_mib: u64) -> Result<Arc<Source>, Diagnostic> {
    let read = || {
        let (mut text, limit) = (String::new(), limit_mib << 20);
        if decoded(input?).take(limit + 1).read_to_string(&mut text)? as u64 > limit {
            return Err(too_large(limit_mib));
        }
        Ok(if text.contains('\r') { text.replace("\r\n", "\n") } else { text })
    };
    read().map(|text| Source::new(name.display().to_string(), text)).map_err(|error| unreadable(name, &error))
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "there is no such file".to_owned(),
        io::ErrorKind::IsADirectory => "it is a folder".to_owned(),
        io::ErrorKind::InvalidData => "it isn't UTF-8 text".to_owned(),
        _ => error.to_string(),
    };
    Diagnostic::error("file", format!("can't read `{}`: {cause}", path.display()))
}

/// The path without `.`, and without `..` where it undoes a step.
fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
            other => tidied.push(other),
        }
    }
    tidied
}
