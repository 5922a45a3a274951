//! The file that `outweigh bundle` writes: the sources of a policy in all its profiles, with its tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::host::{Host, Libraries};
use crate::data::document::Files;
use crate::data::document::json::to_text;
use crate::diagnostic::{Diagnostic, Source, hex};
use crate::plugin::Library;

/// The newest version of the format, which is the one that is written.
const VERSION: u64 = 1;
/// The key that holds the version. No policy file may have it, so it also tells the two apart.
pub(super) const VERSION_KEY: &str = "outweigh_bundle";

/// Every path in it is relative to the policy file's folder, and has `/` between its parts.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BundleFile {
    outweigh_bundle: u64,
    policy: String,
    files: BTreeMap<String, String>,
    /// The SHA-256 of each plugin's library. Libraries aren't carried, because each is built for one kind of machine.
    plugins: BTreeMap<String, String>,
    sha256: String,
}

fn portable(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn starts_with_version(text: &str) -> bool {
    let opened = text.trim_start().strip_prefix('{');
    opened.is_some_and(|rest| rest.trim_start().starts_with(&format!("\"{VERSION_KEY}\"")))
}

impl BundleFile {
    /// An empty bundle for the policy file at `path`.
    pub fn new(path: &Path) -> Self {
        let (files, plugins, sha256) = Default::default();
        Self { outweigh_bundle: VERSION, policy: portable(path), files, plugins, sha256 }
    }

    /// Adds the files that have been read, and the hashes of the libraries that have been loaded.
    pub fn add(&mut self, files: &Files, libraries: &BTreeMap<PathBuf, String>) {
        self.files.extend(files.used().map(|(path, it)| (portable(path), it.text.clone())));
        self.plugins.extend(libraries.iter().map(|(path, hash)| (portable(path), hash.clone())));
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    pub fn plugins(&self) -> impl Iterator<Item = &Path> {
        self.plugins.keys().map(Path::new)
    }

    pub fn into_text(mut self) -> String {
        self.sha256 = self.checksum();
        format!("{:#}\n", serde_json::json!(self))
    }

    /// It covers the content and not the text, so a bundle still loads after a tool has reformatted its JSON.
    fn checksum(&self) -> String {
        hex(&Sha256::digest(to_text(&(&self.policy, &self.files, &self.plugins))))
    }

    /// Whether the text is a bundle, or what is left of one.
    pub fn resembles(text: &str) -> bool {
        text.trim_start().starts_with('{') && text.contains(&format!("\"{VERSION_KEY}\""))
    }

    /// Returns `None` if the source isn't a bundle, and an error if it is one that can't be used.
    pub(super) fn read(source: &Arc<Source>) -> Result<Option<Self>, Diagnostic> {
        if !Self::resembles(&source.text) {
            return Ok(None);
        }
        let refusal = |cause: String| {
            Diagnostic::error("bundle", format!("the bundle `{}` {cause}", source.name))
                .with_hint("copy it again, or make it again with `outweigh bundle`")
        };
        let json = match serde_json::from_str::<Json>(&source.text) {
            Ok(json) if json.get(VERSION_KEY).is_some() => json,
            Err(error) if starts_with_version(&source.text) => {
                let cause = if error.is_eof() { "is cut short" } else { "is damaged" };
                return Err(refusal(format!("{cause}: {error}")));
            }
            _ => return Ok(None),
        };
        match json[VERSION_KEY].as_u64() {
            Some(1..=VERSION) => {}
            Some(later @ 1..) => {
                let cause = format!("has version {later}, and this Outweigh reads versions up to {VERSION}");
                return Err(refusal(cause).with_hint("upgrade Outweigh"));
            }
            _ => return Err(refusal(format!("is damaged: `{VERSION_KEY}` isn't a version"))),
        }
        let bundle = Self::deserialize(json).map_err(|error| refusal(format!("is damaged: {error}")))?;
        if bundle.sha256 != bundle.checksum() {
            return Err(refusal("was changed after it was made: its `sha256` doesn't match".to_owned())
                .with_hint("edit the policy's own files, and run `outweigh bundle` again"));
        }
        Ok(Some(bundle))
    }

    /// Returns what the policy is loaded from: its host, its files and its path. `folder` is where the bundle lies, and
    /// so where the paths of its plugins start.
    pub(super) fn unpack(self, host: &Host, folder: &Path) -> (Host, Files, PathBuf) {
        let hashes = self.plugins.into_iter().map(|(path, hash)| (folder.join(path), hash)).collect();
        let libraries = host.libraries.clone().map(|inner| Arc::new(Pinned { inner, hashes }) as _);
        let files = Files::in_memory(self.files.into_iter().map(|(path, text)| (path.into(), text)));
        (Host { libraries, ..host.clone() }, files.placed_in(folder), self.policy.into())
    }
}

/// Opens only the libraries that a bundle was tested with.
struct Pinned {
    inner: Arc<dyn Libraries>,
    hashes: BTreeMap<PathBuf, String>,
}

impl Libraries for Pinned {
    fn open(&self, path: &Path, _: Option<&str>) -> Result<Arc<Library>, Diagnostic> {
        let hash = self.hashes.get(path).ok_or_else(|| {
            Diagnostic::error(
                "plugin",
                format!("the bundle wasn't made with the plugin `{}`", path.display()),
            )
        })?;
        self.inner.open(path, Some(hash)).map_err(|error| {
            error
                .with_hint("a bundle holds only a plugin's hash: put the library that it was made with there")
        })
    }

    fn find(&self, hash: &str) -> Option<Arc<Library>> {
        self.inner.find(hash)
    }
}
