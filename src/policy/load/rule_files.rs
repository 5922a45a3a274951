//! Finding a policy's rule files without loading it.

use std::sync::Arc;

use super::definition::{Definition, Overlaid};
use crate::data::document::Node;
use crate::diagnostic::{Error, Source};
use crate::policy::config::file::Settings;

/// The entries under `rules` in each layer of settings, with their positions.
pub(super) fn rule_entries<'a>(layers: &[(&'a Settings, &Node)]) -> Vec<(&'a String, Node)> {
    layers
        .iter()
        .flat_map(|(layer, node)| layer.rules.iter().flatten().zip(node.child("rules").items()))
        .collect()
}

impl Definition {
    /// The rule files of the policy and of all its profiles.
    pub fn rule_files(&mut self) -> Result<Vec<Arc<Source>>, Error> {
        let (file, root, base) = (Arc::clone(&self.file), self.root.clone(), self.base_params()?);
        let mut profiles = Vec::new();
        for (name, _) in file.profiles.iter() {
            let Overlaid { overlays, .. } = self.overlaid(&base, Some(name), &[])?;
            profiles.extend(overlays);
        }
        let layers =
            [(&file.settings, &root)].into_iter().chain(profiles.iter().map(|(it, node)| (it, node)));
        self.sources(&rule_entries(&layers.collect::<Vec<_>>()), &["rhai"])
    }
}
