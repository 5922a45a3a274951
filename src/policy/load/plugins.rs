//! The plugins that a policy names, and those that its program has registered.

use std::sync::Arc;

use super::definition::{Definition, Overrides};
use crate::data::document::{Document, Node};
use crate::diagnostic::{Diagnostic, Error};
use crate::lang::runtime::Native;
use crate::plugin::{Library, Listed};

impl Definition {
    /// Loads and instantiates the plugins and host scorers. A registered plugin that the policy doesn't name comes
    /// after those that it does, with its default settings.
    pub(in crate::policy) fn natives(&mut self, overrides: &Overrides) -> Result<Vec<Arc<Native>>, Error> {
        let file = Arc::clone(&self.file);
        let mut entries: Vec<_> =
            file.plugins.iter().flatten().zip(self.root.child("plugins").items()).collect();
        let registered: Vec<_> =
            overrides.plugins.iter().map(|it| Listed::Library(it.name.clone())).collect();
        for (library, listed) in overrides.plugins.iter().zip(&registered) {
            if entries.iter().all(|(listed, written)| listed.entry(written).0.library != library.name) {
                entries
                    .push((listed, Document::from_json("the loader", library.name.as_str().into()).into()));
            }
        }
        let (mut natives, mut mistakes) = (Vec::new(), Vec::new());
        for (listed, written) in entries {
            match self
                .library(listed, &written, overrides)
                .map_err(Error::from)
                .and_then(|it| it.instantiate(listed, &written))
            {
                Ok(more) => natives.extend(more.into_iter().map(Arc::new)),
                Err(error) => mistakes.extend(error),
            }
        }
        natives.extend(overrides.scorers.iter().map(|scorer| Arc::new(scorer.native())));
        Error::unless_empty(mistakes).map(|()| natives)
    }

    fn library(
        &mut self,
        listed: &Listed,
        written: &Node,
        overrides: &Overrides,
    ) -> Result<Arc<Library>, Diagnostic> {
        let (entry, place) = listed.entry(written);
        if let Some(registered) = overrides.plugins.iter().find(|library| library.name == entry.library) {
            return Ok(Arc::clone(registered));
        }
        let path = self.resolve(&entry.library);
        // A policy that is rebuilt, as for other params, keeps the library that it first loaded.
        if let Some(library) =
            self.libraries.get(&path).and_then(|hash| self.host.libraries.as_ref()?.find(hash))
        {
            return Ok(library);
        }
        // A stored policy names its plugins only by hash: opening a store must never run code.
        let on_disk = self.files.full_path(&path).ok_or_else(|| {
            place
                .error(
                    "plugin",
                    format!("the stored policy needs the plugin `{}`, as it was then", entry.library),
                )
                .with_hint("name a policy file that loads the same library too")
        })?;
        let library = self.host.open_library(&on_disk, entry.sha256.as_deref());
        let library = library.map_err(|error| place.annotate(error))?;
        self.libraries.extend(library.hash.clone().map(|hash| (path, hash)));
        Ok(library)
    }
}
