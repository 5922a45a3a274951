//! What the program that loads a policy supplies: its world, and a way to load plugins.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::data::world::World;
use crate::diagnostic::Diagnostic;
use crate::plugin::Library;

/// Loads plugins from library files.
pub(crate) trait Libraries: Send + Sync {
    /// Opens a library. If `pinned` is given, none of the file's code may run unless the file has that hash.
    fn open(&self, path: &Path, pinned: Option<&str>) -> Result<Arc<Library>, Diagnostic>;

    /// The library with this hash, if the process has already loaded it.
    fn find(&self, hash: &str) -> Option<Arc<Library>>;
}

#[derive(Clone)]
pub(crate) struct Host {
    pub world: Arc<dyn World>,
    /// `None` where no native code may be loaded.
    pub libraries: Option<Arc<dyn Libraries>>,
}

impl Host {
    pub fn open_library(&self, path: &Path, pinned: Option<&str>) -> Result<Arc<Library>, Diagnostic> {
        let Some(libraries) = &self.libraries else {
            let (cause, hint) = if cfg!(target_family = "wasm") {
                ("WebAssembly can't run native code", "write it as rules, or decide through `outweigh serve`")
            } else {
                ("this policy has no file system", "register it with `Loader::plugin`")
            };
            let message = format!("can't load the plugin `{}`: {cause}", path.display());
            return Err(Diagnostic::error("plugin", message).with_hint(hint));
        };
        libraries.open(path, pinned)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Host")
    }
}
