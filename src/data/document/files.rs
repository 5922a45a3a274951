//! The files of a policy. Each is read once and cached, so the policy can be rebuilt without I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::{Document, Node};
use crate::data::world::World;
use crate::diagnostic::{Diagnostic, Source};

const DEEPEST_FOLDER: usize = 16;

/// A cache of files, by their paths relative to one folder.
#[derive(Clone, Default)]
pub(crate) struct Files {
    /// Where to look for a file that isn't cached yet. `None` in a snapshot.
    world: Option<Arc<dyn World>>,
    /// The folder that the paths start from, if they stand for places in a world.
    folder: Option<PathBuf>,
    kept: BTreeMap<PathBuf, Arc<Source>>,
    used: BTreeSet<PathBuf>,
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.kept.keys()).finish()
    }
}

impl Files {
    /// Returns an empty cache for the folder that holds `file`, and the file's path within that folder.
    pub fn for_file(world: Arc<dyn World>, file: &Path) -> (Self, PathBuf) {
        let (folder, name) = match (file.parent(), file.file_name()) {
            (Some(folder), Some(name)) => (folder, Path::new(name)),
            _ => (Path::new(""), file),
        };
        (Self { world: Some(world), ..Self::default() }.placed_in(folder), name.to_owned())
    }

    /// A snapshot that holds just these files.
    pub fn in_memory(files: impl IntoIterator<Item = (PathBuf, String)>) -> Self {
        let source = |(path, text): (PathBuf, String)| {
            (normalize(&path), Source::new(path.display().to_string(), text))
        };
        Self { kept: files.into_iter().map(source).collect(), ..Self::default() }
    }

    /// Sets the folder that [`Self::full_path`] starts from. A snapshot still reads nothing from it.
    pub fn placed_in(self, folder: &Path) -> Self {
        Self { folder: Some(folder.to_owned()), ..self }
    }

    /// The files that have been read.
    pub fn used(&self) -> impl Iterator<Item = (&PathBuf, &Arc<Source>)> {
        self.kept.iter().filter(|(path, _)| self.used.contains(*path))
    }

    /// A file's path in the world. `None` in a snapshot that hasn't been placed.
    pub fn full_path(&self, path: &Path) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(path))
    }

    pub fn kept(&self) -> impl Iterator<Item = (&PathBuf, &Arc<Source>)> {
        self.kept.iter()
    }

    /// Returns a copy that has only the files that have been read, and can't read any more.
    pub fn snapshot(&self) -> Self {
        Self {
            kept: self.used().map(|(path, source)| (path.clone(), Arc::clone(source))).collect(),
            ..Self::default()
        }
    }

    pub fn read(&mut self, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        let key = normalize(path);
        self.used.insert(key.clone());
        if let Some(source) = self.kept.get(&key) {
            return Ok(Arc::clone(source));
        }
        let Some((world, folder)) = self.origin() else {
            return Err(unreadable(path, &io::ErrorKind::NotFound.into()));
        };
        let source = read_source(world, &folder.join(path))?;
        self.kept.insert(key, Arc::clone(&source));
        Ok(source)
    }

    pub fn document(&mut self, path: &Path) -> Result<Node, Diagnostic> {
        Ok(Document::parse(&self.read(path)?)?.into())
    }

    /// Returns `path` if it is a file, or else the sorted paths of the files under it that have one of the extensions.
    pub fn expand(&mut self, path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, Diagnostic> {
        let key = normalize(path);
        let found = match self.origin() {
            Some((world, folder)) => {
                list(world, folder, path, DEEPEST_FOLDER).map_err(|error| unreadable(path, &error))?
            }
            None if self.kept.contains_key(&key) => None,
            None => {
                let is_listed =
                    |part: Component<'_>| matches!(part, Component::Normal(name) if !is_hidden(name));
                let is_inside = |kept: &&PathBuf| {
                    kept.strip_prefix(&key).is_ok_and(|rest| rest.components().all(is_listed))
                };
                Some(self.kept.keys().filter(is_inside).cloned().collect())
            }
        };
        let Some(mut found) = found else { return Ok(vec![path.to_owned()]) };
        found.retain(|file| has_extension(file, extensions));
        found.sort();
        if found.is_empty() {
            let message = format!("`{}` holds no .{} files", path.display(), extensions.join(" or ."));
            return Err(Diagnostic::error("file", message));
        }
        Ok(found)
    }

    fn origin(&self) -> Option<(&dyn World, &Path)> {
        self.world.as_deref().zip(self.folder.as_deref())
    }
}

/// Editors and archives leave hidden files, such as `._a.rhai`, that aren't the user's.
fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|wanted| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted)))
}

/// All the files under a folder, by their paths from `root`. `None` if it isn't a folder.
fn list(world: &dyn World, root: &Path, folder: &Path, depth: usize) -> io::Result<Option<Vec<PathBuf>>> {
    let Some(names) = world.list(&root.join(folder))? else { return Ok(None) };
    let depth = depth
        .checked_sub(1)
        .ok_or_else(|| io::Error::other(format!("its folders nest more than {DEEPEST_FOLDER} deep")))?;
    let mut found = Vec::new();
    for name in names.into_iter().filter(|name| !is_hidden(name)) {
        let path = folder.join(name);
        found.extend(list(world, root, &path, depth)?.unwrap_or_else(|| vec![path]));
    }
    Ok(Some(found))
}

pub(crate) fn read_source(world: &dyn World, path: &Path) -> Result<Arc<Source>, Diagnostic> {
    source_from(&normalize(path), world.read(path))
}

/// Makes a source of the result of reading a file. Line ends become `\n`, and a byte-order mark is dropped.
pub(crate) fn source_from(name: &Path, text: io::Result<String>) -> Result<Arc<Source>, Diagnostic> {
    let mut text = text.map_err(|error| unreadable(name, &error))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n");
    }
    Ok(Source::new(name.display().to_string(), text))
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "there is no such file".to_owned(),
        io::ErrorKind::IsADirectory => "it is a folder".to_owned(),
        io::ErrorKind::InvalidData => "it isn't UTF-8 text".to_owned(),
        _ => error.to_string(),
    };
    Diagnostic::error("file", format!("can't read `{}`: {cause}", path.display()))
}

/// Normalizes a path without I/O: drops each `.`, and each `..` together with the name before it.
pub(crate) fn normalize(path: &Path) -> PathBuf {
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
