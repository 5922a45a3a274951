//! Loading a policy with a profile, other params, or on another back end.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::host::Host;
use crate::data::document::{Document, read_source};
use crate::data::world::World;
use crate::diagnostic::{Diagnostic, Error};
use crate::lang::Backend;
use crate::plugin::Library;
use crate::policy::{Definition, Overlay, Overrides, Policy, to_json};

/// Says how to load a policy. The profile applies first, then params in the order given.
#[derive(Debug)]
#[must_use]
pub struct Loader {
    path: PathBuf,
    host: Host,
    overrides: Overrides,
    mistakes: Vec<Diagnostic>,
}

impl Loader {
    /// For the policy file at `path` in a world of your own. Plugins can be registered, but not loaded
    /// from library files.
    pub fn with_world(path: impl AsRef<Path>, world: impl World + 'static) -> Self {
        Self::with_host(path.as_ref(), Host { world: Arc::new(world), libraries: None })
    }

    pub(crate) fn with_host(path: &Path, host: Host) -> Self {
        Self { path: path.to_owned(), host, overrides: Overrides::default(), mistakes: Vec::new() }
    }

    /// Applies one of the policy's `profiles`, in place of its `default_profile`.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.overrides.profile = Some(name.into());
        self
    }

    /// Lays a map of params over the policy's own.
    pub fn params(self, params: &(impl Serialize + ?Sized)) -> Self {
        self.lay(to_json(params).map(|json| Document::from_json("params", json)))
    }

    /// Lays the params in a YAML or JSON file over the policy's own.
    pub fn params_file(self, path: impl AsRef<Path>) -> Self {
        let source = read_source(&*self.host.world, path.as_ref());
        self.lay(source.and_then(|source| Document::parse(&source)))
    }

    /// Registers a plugin that is part of this program. An entry under `plugins` with its name gives it settings.
    pub fn plugin(mut self, plugin: crate::sdk::Plugin) -> Self {
        match Library::registered(plugin) {
            Ok(library) => self.overrides.plugins.push(library),
            Err(cause) => {
                self.mistakes.push(Diagnostic::error("plugin", format!("can't register the plugin: {cause}")))
            }
        }
        self
    }

    pub(crate) fn scorers(mut self, scorers: Vec<crate::policy::HostScorer>) -> Self {
        self.overrides.scorers = scorers;
        self
    }

    /// Picks what runs the rules. The default, [`Backend::Auto`], suits nearly every use.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.overrides.backend = backend;
        self
    }

    /// Picks [`Backend::Rhai`] if `interpret` is true, and otherwise [`Backend::Auto`].
    pub fn interpret(self, interpret: bool) -> Self {
        self.backend(if interpret { Backend::Rhai } else { Backend::Auto })
    }

    /// Reads, checks and compiles the policy.
    pub fn load(self) -> Result<Policy, Error> {
        Error::unless_empty(self.mistakes)?;
        Definition::open(&self.host, &self.path)?.build(&self.overrides)
    }

    /// Loads the policy in every profile, unless one was asked for, and returns the warnings and notes.
    pub(crate) fn check(self) -> Result<Vec<Diagnostic>, Error> {
        Error::unless_empty(self.mistakes)?;
        Ok(Definition::open(&self.host, &self.path)?.check(&self.overrides)?.1)
    }

    fn lay(mut self, params: Result<Document, Diagnostic>) -> Self {
        match params {
            Ok(params) => self.overrides.overlays.push(Overlay::Params(params.into())),
            Err(mistake) => self.mistakes.push(mistake),
        }
        self
    }
}
