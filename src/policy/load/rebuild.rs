//! Builds variants of a loaded policy from its sources.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::definition::{Definition, Overlay, Overrides};
use crate::data::document::Document;
use crate::diagnostic::{Diagnostic, Error};
use crate::lang::Backend;
use crate::policy::{ListedOption, Policy, to_json};

impl Policy {
    /// The same policy with `params` laid over its own. No file is read.
    pub fn with_params(&self, params: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        let params = Overlay::Params(Document::from_json("params", to_json(params)?).into());
        self.rebuilt(|overrides| overrides.overlays.push(params))
    }

    fn rebuilt(&self, change: impl FnOnce(&mut Overrides)) -> Result<Self, Error> {
        let mut overrides = self.0.overrides.clone();
        change(&mut overrides);
        let mut policy = self.0.definition.clone().build(&overrides)?;
        if let Some(loaded) = Arc::get_mut(&mut policy.0) {
            loaded.memory_counters = Arc::clone(&self.0.memory_counters);
            loaded.live_files = self.0.live_files.clone();
        }
        Ok(policy)
    }

    /// Returns the policy as tuning needs it. Each trial is a new policy, which runs too briefly to repay native code.
    pub(crate) fn without_exploration(&self) -> Result<Self, Error> {
        let settings = Document::from_json("tuning", serde_json::json!({"explore": null, "learn": null}));
        self.rebuilt(|overrides| {
            overrides.overlays.push(Overlay::Settings(settings.into()));
            if overrides.backend == Backend::Auto {
                overrides.backend = Backend::Bytecode;
            }
        })
    }

    /// Returns the same policy with one scorer, rule or review disabled.
    pub(crate) fn without(&self, actor: usize) -> Result<Self, Error> {
        self.rebuilt(|overrides| overrides.disabled = Some(actor))
    }

    /// Whether history that was converted for `other` is valid for this policy too. It points into the constants, whose
    /// positions depend on the params.
    pub(crate) fn reads_history_as(&self, other: &Self) -> bool {
        let places = |policy: &Self| {
            let layout = policy.layout();
            let options: Vec<_> =
                layout.option_table.listed.iter().map(|option| (option.id, option.record)).collect();
            (layout.keys, layout.option_table.keys, options)
        };
        !self.reads(crate::policy::Phase::Decision).overlaps(&["history"]) || places(self) == places(other)
    }

    /// Returns the policy's definition, able to read more files from its folder, and its overrides.
    pub(crate) fn definition(&self) -> (Definition, &Overrides) {
        (Definition { files: self.0.live_files.clone(), ..self.0.definition.clone() }, &self.0.overrides)
    }

    /// Fails if a file that had text in the `earlier` version is now empty, as it is while being rewritten. An empty
    /// file of rules would load, and would drop their vetoes.
    pub(crate) fn check_not_truncated(&self, earlier: &Self) -> Result<(), Diagnostic> {
        let had_text =
            |path: &PathBuf| earlier.0.live_files.kept().any(|(old, it)| old == path && !it.text.is_empty());
        match self.0.live_files.used().find(|(path, source)| source.text.is_empty() && had_text(path)) {
            None => self.check_inner_kept(earlier),
            Some((_, source)) => {
                Err(Diagnostic::error("file", format!("`{}` has become empty", source.name))
                    .with_hint("if it isn't being written, leave a comment in it"))
            }
        }
    }

    /// Fails if an option that asked a policy in the `earlier` version now names a file that is no policy.
    /// Format 1 would take the name as data, and decisions would lose their `then`.
    fn check_inner_kept(&self, earlier: &Self) -> Result<(), Diagnostic> {
        for (id, before) in earlier.inner_policies() {
            let option = self.0.listed.iter().find(|option| option.id == id);
            match (self.inner(id), option.and_then(|option| ListedOption::named_file(&option.data))) {
                (Some(inner), _) => inner.check_inner_kept(before)?,
                (None, Some(file)) => {
                    let message =
                        format!("`{file}`, which the option `{id}` asks, is missing or is no policy");
                    return Err(Diagnostic::error("file", message));
                }
                (None, None) => {}
            }
        }
        Ok(())
    }
}
