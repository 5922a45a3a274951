//! All that a policy needs from outside. The core does no I/O itself, so that it can check text that
//! isn't saved, and run where there is no file system.

use std::ffi::OsString;
use std::io;
use std::path::Path;

/// The files, the clock and the randomness that a policy uses.
///
/// [`Loader::new`](crate::Loader::new) uses the operating system's. Give your own to
/// [`Loader::with_world`](crate::Loader::with_world) to read policies from elsewhere, to simulate time,
/// or to run on WebAssembly.
pub trait World: Send + Sync {
    /// The text of a file.
    fn read(&self, path: &Path) -> io::Result<String>;

    /// The names of the files and folders in a folder, or `None` if `path` isn't a folder.
    fn list(&self, path: &Path) -> io::Result<Option<Vec<OsString>>>;

    /// The present, in Unix seconds. It is the time of each decision that isn't given one.
    fn now(&self) -> f64;

    /// A random number. It is the seed of each exploring decision that isn't given one.
    fn random_seed(&self) -> u64;

    /// Runs slow work, such as compiling a policy to native code, preferably on another thread. By default it runs at once.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        work();
    }
}
