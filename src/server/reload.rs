//! Loading a policy again when its files have changed, and then stayed still.
//!
//! The files that are watched are those that the last attempt to load read, or tried to. So a broken
//! edit is compiled once, and again only when a change could mend it. They are polled, which works the
//! same through editors' renames, swapped links and network disks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, SystemTime};

use super::service::{Load, Loaded, Service};
use crate::data::world::World;
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::system::{System, library_file};
use crate::engine::{Deployment, Role};
use crate::plugin::Library;
use crate::policy::{Host, Libraries};

/// A file must look the same in two polls in a row, so that one that is being written is passed over.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// A file's size, time and identity.
type FileStamp = (u64, Option<SystemTime>, [i64; 3]);
/// `None` stands for a file that is missing.
pub(super) type FileStamps = BTreeMap<PathBuf, Option<FileStamp>>;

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
    fn note(&self, path: &Path) {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        files.entry(path.to_owned()).or_insert_with(|| stamp(path));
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

/// Loads a policy, and returns the files that the result depends on.
pub(super) fn load_recorded(load: &Load) -> (Result<Loaded, Error>, FileStamps) {
    let recorder = Arc::new(Recorder::default());
    let loaded = load(&Host { world: recorder.clone(), libraries: Some(recorder.clone()) });
    (loaded, std::mem::take(&mut recorder.0.lock().unwrap_or_else(PoisonError::into_inner)))
}

pub(super) struct Watch {
    service: Arc<Service>,
    load: Load,
    /// As the last attempt to load found them.
    tried: FileStamps,
    /// As the last poll found them.
    polled: FileStamps,
}

/// Polls until the result is dropped.
pub(super) fn start(mut watches: Vec<Watch>) -> io::Result<impl Sized> {
    let (stop, stopped) = mpsc::channel::<()>();
    let thread = std::thread::Builder::new().name("reload".to_owned()).spawn(move || {
        while stopped.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
            watches.iter_mut().for_each(Watch::poll);
        }
    })?;
    Ok(Polling(Some((stop, thread))))
}

struct Polling(Option<(mpsc::Sender<()>, std::thread::JoinHandle<()>)>);

impl Drop for Polling {
    /// The thread shares the engines, which must be dropped before the process ends to close the store.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Watch {
    pub fn new(service: Arc<Service>, load: Load, tried: FileStamps) -> Self {
        Self { service, load, polled: tried.clone(), tried }
    }

    fn poll(&mut self) {
        let earlier = std::mem::replace(&mut self.polled, restamp(&self.tried));
        if self.polled != earlier || self.polled == self.tried {
            return;
        }
        let (loaded, files) = load_recorded(&self.load);
        // If a file changed while it was being loaded, a later poll tries again.
        if restamp(&files) == files {
            self.tried = files;
            self.report(loaded.and_then(|loaded| self.deploy(loaded)));
        }
    }

    fn deploy(&self, Loaded { deployment: next, examples }: Loaded) -> Result<(), Error> {
        let Service { name: policy, engine, metrics, .. } = &*self.service;
        if next.name() != policy {
            let error = Diagnostic::error("reload", format!("`{policy}` has been renamed `{}`", next.name()));
            return Err(error.with_hint("restart the server to rename it").into());
        }
        let hashes = |it: &Deployment| [Role::Primary, Role::Candidate].map(|role| it.hash(role).to_owned());
        if hashes(&next) != hashes(&engine.deployment()) {
            engine.reload(next)?;
            tracing::info!(policy, hash = engine.deployment().version.hash, "reloaded");
            metrics.count_reload(policy, "loaded");
            metrics.initialize(&engine.deployment());
        }
        self.service.examples.store(Arc::new(examples));
        Ok(())
    }

    fn report(&self, result: Result<(), Error>) {
        let Service { name: policy, problem, metrics, .. } = &*self.service;
        metrics.set_stale(policy, result.is_err());
        if let Err(error) = &result {
            tracing::error!(policy, "the edit doesn't load, so the last good policy serves\n{error}\n");
            metrics.count_reload(policy, "refused");
        }
        problem.store(result.err().map(|error| Arc::new(error.to_string())));
    }
}
