//! A world whose files are held in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::data::document::normalize;
use crate::data::world::World;

pub(crate) struct Sources<W> {
    files: BTreeMap<PathBuf, String>,
    /// It supplies the clock and the randomness.
    outer: W,
}

impl<W> Sources<W> {
    pub fn new(files: impl Iterator<Item = (PathBuf, String)>, outer: W) -> Self {
        Self { files: files.map(|(path, text)| (normalize(&path), text)).collect(), outer }
    }
}

impl<W: World> World for Sources<W> {
    fn read(&self, path: &Path) -> io::Result<String> {
        self.files.get(&normalize(path)).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list(&self, path: &Path) -> io::Result<Option<Vec<OsString>>> {
        let folder = normalize(path);
        let names = self.files.keys().filter_map(|file| file.strip_prefix(&folder).ok()?.iter().next());
        let names: BTreeSet<OsString> = names.map(ToOwned::to_owned).collect();
        Ok((!names.is_empty()).then(|| names.into_iter().collect()))
    }

    fn now(&self) -> f64 {
        self.outer.now()
    }

    fn random_seed(&self) -> u64 {
        self.outer.random_seed()
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        self.outer.spawn(work);
    }
}
