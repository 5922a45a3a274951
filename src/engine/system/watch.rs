//! Noticing that the files of a policy have changed, and then stayed still.
//!
//! The files that are watched are those that one attempt to load read, or tried to. So a broken edit is compiled once,
//! and again only when a change could mend it. They are polled, which works the same through editors' renames, swapped
//! links and network disks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use super::{System, library_file};
use crate::data::world::World;
use crate::diagnostic::Diagnostic;
use crate::plugin::Library;
use crate::policy::{Host, Libraries, Loader};

/// The files that one attempt to load depends on.
#[derive(Default)]
pub struct WatchedFiles {
    recorder: Arc<Recorder>,
    /// As the last poll found them.
    polled: FileStamps,
}

impl WatchedFiles {
    /// How long to wait between calls of [`Self::poll`].
    pub const POLL_INTERVAL: Duration = Duration::from_millis(400);

    /// The operating system. Each file that is read through it is watched.
    pub(crate) fn host(&self) -> Host {
        Host { world: self.recorder.clone(), libraries: Some(self.recorder.clone()) }
    }

    /// A loader whose files are watched.
    pub fn loader(&self, path: &Path) -> Loader {
        Loader::with_host(path, self.host())
    }

    /// Whether every file is as it was when it was read.
    pub fn are_unchanged(&self) -> bool {
        let read = self.recorder.stamps();
        restamp(&read) == *read
    }

    /// Whether a file has changed. It must look the same in two polls in a row, so that one that is being written is
    /// passed over.
    pub fn poll(&mut self) -> bool {
        let read = self.recorder.stamps();
        let earlier = std::mem::replace(&mut self.polled, restamp(&read));
        self.polled == earlier && self.polled != *read
    }
}

/// A file's size, time and identity.
type FileStamp = (u64, Option<SystemTime>, [i64; 3]);
/// `None` stands for a file that is missing.
type FileStamps = BTreeMap<PathBuf, Option<FileStamp>>;

fn stamp(path: &Path) -> Option<FileStamp> {
    let file = std::fs::metadata(path).ok()?;
    // Some build systems give every file the same time, so the inode and its change time count too.
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        [file.ino().cast_signed(), file.ctime(), file.ctime_nsec()]
    };
    #[cfg(not(unix))]
    let identity = [0; 3];
    Some((file.len(), file.modified().ok(), identity))
}

fn restamp(files: &FileStamps) -> FileStamps {
    files.keys().map(|path| (path.clone(), stamp(path))).collect()
}

/// The operating system, with a note of how each file looked just before it was first read.
#[derive(Default)]
struct Recorder(Mutex<FileStamps>);

impl Recorder {
    fn stamps(&self) -> MutexGuard<'_, FileStamps> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, path: &Path) {
        self.stamps().entry(path.to_owned()).or_insert_with(|| stamp(path));
    }
}

impl World for Recorder {
    fn read(&self, path: &Path) -> io::Result<String> {
        self.note(path);
        System.read(path)
    }

    fn list(&self, path: &Path) -> io::Result<Option<Vec<OsString>>> {
        // A file that only lies in a folder of rules, such as the store, must not be watched.
        if path.is_dir() {
            self.note(path);
        }
        System.list(path)
    }

    fn now(&self) -> f64 {
        System.now()
    }

    fn random_seed(&self) -> u64 {
        System.random_seed()
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        System.spawn(work);
    }
}

impl Libraries for Recorder {
    fn open(&self, path: &Path, pinned: Option<&str>) -> Result<Arc<Library>, Diagnostic> {
        self.note(&library_file(path));
        System.open(path, pinned)
    }

    fn find(&self, hash: &str) -> Option<Arc<Library>> {
        System.find(hash)
    }
}
