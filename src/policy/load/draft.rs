//! A policy that is being edited. Its rules may have any mistakes, and may change without the rest being read again.

use std::sync::Arc;

use serde_json::Value as Json;

use super::definition::{Definition, Overrides};
use super::parts::{Mistakes, Parts};
use crate::data::document::Layers;
use crate::data::schema::{Type, Unions};
use crate::diagnostic::{Error, Source, Span};
use crate::lang::editor::{self, Index};
use crate::lang::runtime::Native;
use crate::policy::config::file::PolicyFile;

/// One profile of a policy, loaded up to its rules.
pub(crate) struct Draft {
    file: Arc<PolicyFile>,
    parts: Parts,
    natives: Vec<Arc<Native>>,
}

impl Definition {
    /// Plugins that can't be loaded are left out.
    pub fn draft(&mut self, profile: Option<String>) -> Result<Draft, Error> {
        let (overrides, mut mistakes) = (Overrides { profile, ..Overrides::default() }, Mistakes::default());
        let parts = self.parts(&overrides, Unions::Typed, &mut mistakes)?.ok_or(mistakes.0)?;
        Ok(Draft {
            file: Arc::clone(&self.file),
            parts,
            natives: self.natives(&overrides).unwrap_or_default(),
        })
    }
}

impl Draft {
    pub fn profile(&self) -> Option<&str> {
        self.parts.profile.as_deref()
    }

    /// The rule files, as they were when it was loaded.
    pub fn sources(&self) -> &[Arc<Source>] {
        &self.parts.sources
    }

    pub fn params(&self) -> &Layers {
        &self.parts.params.layers
    }

    /// The id and the data of each listed option.
    pub fn options(&self) -> impl Iterator<Item = (&str, &Json)> {
        let options = &self.parts.options;
        options.values.iter().map(|(id, _)| id.as_str()).zip(&options.data)
    }

    /// The type of a global name whose fields the policy's files define.
    pub fn type_of(&self, global: &str) -> Option<&Type> {
        match global {
            "state" => Some(&self.parts.state.ty),
            "params" => Some(&self.parts.params.schema.ty),
            "option" => Some(&self.parts.options.ty),
            "outcome" => self.parts.outcome.as_ref().map(|schema| &schema.ty),
            "observation" => self.parts.observation.as_ref().map(|schema| &schema.ty),
            _ => None,
        }
    }

    /// Indexes `sources` in place of its own rule files. See [`editor::index`].
    pub fn index(&self, sources: &[Arc<Source>], cursor: Option<Span>) -> Index {
        let environment =
            self.parts.environment(&self.file, &self.file.journal_config.views(), &self.natives);
        editor::index(sources, &environment, &self.parts.constants, cursor)
    }
}
