//! Everything that a policy was made from, so that it can be named by a hash and made again years later.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Adjustments, Definition, Overlay, Policy};
use crate::diagnostic::Error;
use crate::document::{Document, Files};

#[derive(Deserialize, Serialize)]
pub(crate) struct Recipe {
    path: PathBuf,
    files: BTreeMap<PathBuf, String>,
    profile: Option<String>,
    /// Each in the form of a profile.
    overlays: Vec<Json>,
}

impl Recipe {
    pub fn make(self) -> Result<Policy, Error> {
        let overlay = |json| Overlay::Settings(Document::from_json("the stored settings", json).into());
        let overlays = self.overlays.into_iter().map(overlay).collect();
        let adjustments = Adjustments { profile: self.profile, overlays, interpret: false };
        Definition::among(Files::in_memory(self.files), self.path)?.build(&adjustments)
    }
}

impl Policy {
    /// The policy that `rollback` names, in the same profile. It is read only when asked for.
    pub(crate) fn baseline(&self) -> Result<Option<Self>, Error> {
        let Some(path) = self.0.definition.baseline_path() else { return Ok(None) };
        let written = self.0.definition.root.descendant(&["rollback", "to"]);
        let baseline = Definition::among(self.0.disk.clone(), path);
        let mut baseline = baseline.map_err(|error| error.map(|mistake| written.blame(mistake)))?;
        let profile = self.0.profile.clone().filter(|_| !baseline.profiles().is_empty());
        baseline
            .build(&Adjustments { profile, overlays: Vec::new(), interpret: self.0.adjustments.interpret })
            .map(Some)
    }

    /// With the baseline's files too, which make it part of the hash.
    pub(crate) fn recipe(&self, baseline: Option<&Self>) -> Recipe {
        let files = [self].into_iter().chain(baseline).flat_map(|policy| policy.0.definition.files.kept());
        let overlay = |overlay: &Overlay| match overlay {
            Overlay::Params(params) => json!({"params": params.json()}),
            Overlay::Settings(settings) => settings.json().clone(),
        };
        Recipe {
            path: self.0.definition.path.clone(),
            files: files.map(|(path, source)| (path.clone(), source.text.clone())).collect(),
            profile: self.0.profile.clone(),
            overlays: self.0.adjustments.overlays.iter().map(overlay).collect(),
        }
    }
}
