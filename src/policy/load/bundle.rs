//! All the inputs of a policy, so that it can be identified by a hash and rebuilt later.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::host::Host;
use crate::data::document::{Document, Files};
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::{Definition, HostScorer, Overlay, Overrides, Policy};

const REGISTERED: &str = "registered ";

#[derive(Deserialize, Serialize)]
pub(crate) struct Bundle {
    path: PathBuf,
    files: BTreeMap<PathBuf, String>,
    profile: Option<String>,
    /// The overlays, each in the form of a profile.
    overlays: Vec<Json>,
    /// Each plugin's hash by its path, or a registered plugin's version by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    plugins: BTreeMap<PathBuf, String>,
}

impl Bundle {
    /// Loads the bundle's libraries, if their hashes still match. This runs native code, so never call it on a bundle
    /// from a store.
    pub fn open_plugins(&self, host: &Host, folder: &Path) -> Result<(), Diagnostic> {
        let mut libraries = self.plugins.iter().filter(|(_, mark)| !mark.starts_with(REGISTERED));
        libraries.try_for_each(|(path, hash)| host.open_library(&folder.join(path), Some(hash)).map(drop))
    }

    pub fn build(mut self, host: Host, scorers: Vec<HostScorer>) -> Result<Policy, Error> {
        self.plugins.retain(|name, _| scorers.iter().all(|scorer| Path::new(&scorer.0) != name));
        let overlay = |json| Overlay::Settings(Document::from_json("the stored settings", json).into());
        let overlays = self.overlays.into_iter().map(overlay).collect();
        let overrides = Overrides { profile: self.profile, overlays, scorers, ..Overrides::default() };
        let definition = Definition::from_files(host, Files::in_memory(self.files), self.path)?;
        if let Some((name, _)) = self.plugins.iter().find(|(_, mark)| mark.starts_with(REGISTERED)) {
            let message = format!(
                "the stored policy needs the plugin `{}`, which its program registered",
                name.display()
            );
            return Err(Diagnostic::error("plugin", message).into());
        }
        Definition { libraries: self.plugins, ..definition }.build(&overrides)
    }
}

impl Policy {
    /// Loads the policy that `rollback` names, in the same profile.
    pub(crate) fn baseline(&self) -> Result<Option<Self>, Error> {
        let Some(path) = self.0.definition.baseline_path() else { return Ok(None) };
        let written = self.0.definition.root.descendant(&["rollback", "to"]);
        let baseline =
            Definition::from_files(self.0.definition.host.clone(), self.0.live_files.clone(), path);
        let mut baseline = baseline.map_err(|error| error.map(|mistake| written.annotate(mistake)))?;
        baseline.libraries.clone_from(&self.0.definition.libraries);
        let profile = self.0.profile.clone().filter(|_| !baseline.profiles().is_empty());
        let baseline = baseline.build(&Overrides {
            profile,
            overlays: Vec::new(),
            disabled: None,
            is_baseline: true,
            ..self.0.overrides.clone()
        })?;
        self.check_shared_counters(&baseline)?;
        Ok(Some(baseline))
    }

    /// Returns the policy's inputs. The baseline's files are included, so that they affect the hash.
    pub(crate) fn bundle(&self, baseline: Option<&Self>) -> Bundle {
        let files = [self].into_iter().chain(baseline).flat_map(|policy| policy.0.definition.files.kept());
        let overlay = |overlay: &Overlay| match overlay {
            Overlay::Params(params) => json!({"params": params.json()}),
            Overlay::Settings(settings) => settings.json().clone(),
        };
        let loaded =
            [self].into_iter().chain(baseline).flat_map(|policy| policy.0.definition.libraries.clone());
        let registered = self
            .0
            .overrides
            .plugins
            .iter()
            .map(|it| (PathBuf::from(&it.name), format!("{REGISTERED}{}", it.version)));
        let scorers =
            self.0.overrides.scorers.iter().map(|it| (PathBuf::from(&it.0), format!("{REGISTERED}scorer")));
        Bundle {
            plugins: loaded.chain(registered).chain(scorers).collect(),
            path: self.0.definition.path.clone(),
            files: files.map(|(path, source)| (path.clone(), source.text.clone())).collect(),
            profile: self.0.profile.clone(),
            overlays: self.0.overrides.overlays.iter().map(overlay).collect(),
        }
    }
}
