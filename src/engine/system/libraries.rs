//! Loading a plugin's file. Each is loaded once for each content, and never unloaded.

#![allow(unsafe_code, reason = "this is the plugin boundary")]

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::diagnostic::Diagnostic;
use crate::plugin::Library;

/// The libraries that this process has loaded, by the hashes of their files.
fn loaded() -> MutexGuard<'static, BTreeMap<String, Arc<Library>>> {
    static LOADED: Mutex<BTreeMap<String, Arc<Library>>> = Mutex::new(BTreeMap::new());
    LOADED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A library that this process has loaded already.
pub(super) fn find(hash: &str) -> Option<Arc<Library>> {
    loaded().get(hash).cloned()
}

/// The file that `named` stands for on this platform.
pub(crate) fn library_file(named: &Path) -> PathBuf {
    let name = named.file_name().unwrap_or_default().to_string_lossy();
    if name.ends_with(DLL_SUFFIX) {
        named.to_owned()
    } else {
        named.with_file_name(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"))
    }
}

fn refusal(path: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("plugin", format!("can't load the plugin `{}`: {cause}", path.display()))
}

#[cfg(not(feature = "plugins"))]
pub(super) fn open(named: &Path, _pinned: Option<&str>) -> Result<Arc<Library>, Diagnostic> {
    Err(refusal(&library_file(named), "this program was built without Outweigh's `plugins` feature"))
}

/// No code in the file runs unless it has the pinned hash.
#[cfg(feature = "plugins")]
pub(super) fn open(named: &Path, pinned: Option<&str>) -> Result<Arc<Library>, Diagnostic> {
    use sha2::{Digest, Sha256};

    let path = library_file(named);
    if !path.is_file() {
        // Cargo writes the hyphens of a crate's name as underscores in its library's name.
        let by_cargo = named.file_name().unwrap_or_default().to_string_lossy().replace('-', "_");
        let hint = match library_file(&named.with_file_name(&by_cargo)).is_file() {
            true => format!("did you mean `{by_cargo}`?"),
            false => {
                format!("build it first; a library is named without its `{DLL_PREFIX}` and `{DLL_SUFFIX}`")
            }
        };
        return Err(refusal(&path, "there is no such file").with_hint(hint));
    }
    let bytes = std::fs::read(&path).map_err(|error| refusal(&path, error))?;
    let hash = crate::diagnostic::hex(&Sha256::digest(&bytes));
    if pinned.is_some_and(|pinned| !pinned.eq_ignore_ascii_case(&hash)) {
        let hint = "if the file was changed on purpose, pin its new hash";
        return Err(
            refusal(&path, format_args!("its SHA-256 is {hash}, not the one that is pinned")).with_hint(hint)
        );
    }
    let mut loaded = loaded();
    if let Some(library) = loaded.get(&hash) {
        return Ok(Arc::clone(library));
    }
    let library = Arc::new(load(&bytes, &hash).map_err(|cause| refusal(&path, cause))?);
    loaded.insert(hash, Arc::clone(&library));
    Ok(library)
}

/// Loads a private copy. The system would give the old code back for a path that it has seen, and a
/// file that is overwritten while it is mapped crashes the process.
#[cfg(feature = "plugins")]
fn load(bytes: &[u8], hash: &str) -> Result<Library, String> {
    if is_cut_short(bytes) {
        return Err("the file is cut short".to_owned());
    }
    let copy = |folder: tempfile::TempDir| {
        let path = folder.path().join(format!("{hash}{DLL_SUFFIX}"));
        std::fs::write(&path, bytes).map(|()| (folder, path))
    };
    let (_folder, path) = tempfile::tempdir()
        .and_then(copy)
        .map_err(|error| format!("it can't be copied to a temporary folder: {error}"))?;
    // SAFETY: a plugin is trusted code. Binding every symbol now turns a missing one into an error, not a later abort.
    #[cfg(unix)]
    let opened = unsafe {
        use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
        Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL).map(libloading::Library::from)
    };
    // SAFETY: a plugin is trusted code.
    #[cfg(not(unix))]
    let opened = unsafe { libloading::Library::new(&path) };
    // Unloading would leave threads with destructors in code that has gone.
    let code = std::mem::ManuallyDrop::new(opened.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        format!("the system refuses it: {}", cause.replace(&format!("{}: ", path.display()), ""))
    })?);
    // SAFETY: the header gives this symbol this type, and says what it must return.
    unsafe {
        let entry = code.get::<unsafe extern "C" fn() -> *const crate::sdk::abi::Plugin>("outweigh_plugin");
        Library::read(
            entry.map_err(|_| "it exports no `outweigh_plugin`, so it isn't a plugin")?(),
            Some(hash.to_owned()),
        )
    }
}

/// Whether a 64-bit ELF file ends before its last table does, as one that is still being written would.
/// The system maps such a file, and then dies reading it.
#[cfg(feature = "plugins")]
fn is_cut_short(bytes: &[u8]) -> bool {
    let field = |at: usize, size: usize| {
        bytes.get(at..at + size).map(|it| it.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    };
    let end = || field(0x28, 8)?.checked_add(field(0x3a, 2)? * field(0x3c, 2)?);
    bytes.starts_with(b"\x7fELF\x02\x01") && end().is_none_or(|end| end > bytes.len() as u64)
}
