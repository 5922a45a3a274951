//! The operating system as a policy's world, and the ways to load a policy that use it.

mod files;
mod libraries;
mod sources;
mod watch;

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) use self::files::{LARGEST_FILE_MIB, decoded, read_large, read_text};
pub(crate) use self::libraries::library_file;
pub(crate) use self::sources::Sources;
pub use self::watch::WatchedFiles;
use crate::data::document;
use crate::data::world::World;
use crate::diagnostic::{Diagnostic, Error, Source};
use crate::plugin::Library;
use crate::policy::{Host, Libraries, Loader, Policy};

pub(crate) struct System;

pub(crate) fn host() -> Host {
    Host { world: Arc::new(System), libraries: Some(Arc::new(System)) }
}

/// The present, in Unix seconds.
pub(crate) fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0.0, |since| since.as_secs_f64())
}

pub(crate) fn read_source(path: &Path) -> Result<Arc<Source>, Diagnostic> {
    document::read_source(&System, path)
}

impl World for System {
    fn read(&self, path: &Path) -> io::Result<String> {
        files::read(path)
    }

    fn list(&self, path: &Path) -> io::Result<Option<Vec<OsString>>> {
        path.is_dir()
            .then(|| std::fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect())
            .transpose()
    }

    fn now(&self) -> f64 {
        now()
    }

    fn random_seed(&self) -> u64 {
        // A forked child inherits its parent's `RandomState`, so the process id sets them apart.
        RandomState::new().hash_one(std::process::id())
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        // The work only makes things faster, so it can be left undone if there is no thread for it.
        let _ = std::thread::Builder::new().name("outweigh-compiler".to_owned()).spawn(work);
    }
}

impl Libraries for System {
    fn open(&self, path: &Path, pinned: Option<&str>) -> Result<Arc<Library>, Diagnostic> {
        libraries::open(path, pinned)
    }

    fn find(&self, hash: &str) -> Option<Arc<Library>> {
        libraries::find(hash)
    }
}

impl Loader {
    /// For the policy file at `path`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_host(path.as_ref(), host())
    }

    /// For the policy file at `path` among `sources`, which are paths with their text. No file is read.
    ///
    /// ```
    /// let sources = [
    ///     ("policy.yaml", "{format: 2, name: demo, state: {}, options: [a, b], rules: [rules.rhai]}"),
    ///     ("rules.rhai", r#"rule never_a { veto("a"); }"#),
    /// ];
    /// let policy = outweigh::Loader::from_sources("policy.yaml", sources).load()?;
    /// assert_eq!(policy.decide(&serde_json::json!({}))?.choice(), Some("b"));
    /// # Ok::<(), outweigh::Error>(())
    /// ```
    pub fn from_sources(
        path: impl AsRef<Path>,
        sources: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<String>)>,
    ) -> Self {
        let sources = sources.into_iter().map(|(path, text)| (path.into(), text.into()));
        Self::with_world(path, Sources::new(sources, System))
    }
}

impl Policy {
    /// Loads the policy file at `path`, in its default profile. [`Loader`] offers more.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Loader::new(path).load()
    }
}
