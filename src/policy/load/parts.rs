//! The first half of loading: everything that a profile's rules are checked against.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::definition::{Definition, Overlaid, Overrides};
use super::options::Listed;
use super::params::Params;
use super::rule_files::rule_entries;
use crate::data::document::{Layers, Node, Part};
use crate::data::schema::{Schema, Type, Unions};
use crate::data::value::Constants;
use crate::diagnostic::{Diagnostic, Error, Source};
use crate::graph;
use crate::lang::runtime::Native;
use crate::lang::{Backend, Environment};
use crate::policy::config::file::{PolicyFile, Settings};
use crate::policy::config::journal::HistoryView;

/// Collects the errors of independent steps, so that one run reports them all.
#[derive(Default)]
pub(super) struct Mistakes(pub Vec<Diagnostic>);

impl Mistakes {
    pub fn keep<T>(&mut self, step: Result<T, impl Into<Error>>) -> Option<T> {
        step.map_err(|error| self.0.extend(error.into())).ok()
    }
}

/// A profile's settings, schemas, params and options, and the text of its rules.
pub(super) struct Parts {
    pub profile: Option<String>,
    /// The settings as they are written, for their positions.
    pub layers: Layers,
    pub settings: Settings,
    /// Where each schema is written, by its key in the policy file.
    pub origins: BTreeMap<&'static str, Node>,
    pub state: Schema,
    pub outcome: Option<Schema>,
    pub observation: Option<Schema>,
    pub params: Params,
    pub options: Listed,
    pub sources: Vec<Arc<Source>>,
    pub constants: Constants,
}

impl Definition {
    /// Returns `None` if `mistakes` has gained one that keeps the rules from being checked.
    pub(super) fn parts(
        &mut self,
        overrides: &Overrides,
        unions: Unions,
        mistakes: &mut Mistakes,
    ) -> Result<Option<Parts>, Error> {
        let profile = self.profile(overrides.profile.as_deref())?;
        let base = self.base_params()?;
        let Overlaid { settings: layers, params, overlays } =
            self.overlaid(&base, profile.as_deref(), &overrides.overlays)?;
        let mut settings = Settings::deserialize(&layers.json)
            .map_err(|error| self.root.error("schema", error.to_string()))?;
        let (file, root) = (Arc::clone(&self.file), self.root.clone());
        let each_layer: Vec<(&Settings, &Node)> = [(&file.settings, &root)]
            .into_iter()
            .chain(overlays.iter().map(|(it, node)| (it, node)))
            .collect();
        let rule_entries = rule_entries(&each_layer);

        let (mut constants, mut origins) = (Constants::default(), BTreeMap::new());
        let mut record_schema = |key: &'static str, value| -> Result<Option<Schema>, Error> {
            let Some((json, origin)) = self.schema(key, value)? else { return Ok(None) };
            Schema::with_unions(json, unions, origins.entry(key).or_insert(origin), &mut constants).map(Some)
        };
        // The state's symbols are interned first, so that a prepared state is valid for this policy under any params.
        let state = mistakes.keep(record_schema("state", file.state.as_ref()));
        let outcome = mistakes.keep(record_schema("outcome", file.outcome.as_ref())).flatten();
        let observation = mistakes.keep(record_schema("observation", file.observation.as_ref()));
        constants.graph_settings =
            mistakes.keep(graph_settings(settings.graph.take(), &each_layer)).map(|it| Arc::new(it) as _);
        let params = mistakes.keep(Params::new(self, base.json, params, &mut constants));
        let options = mistakes.keep(Listed::new(self, &each_layer, &mut constants));
        let sources = mistakes.keep(self.sources(&rule_entries, &["rhai"]));
        let (Some(Some(state)), Some(observation), Some(params), Some(options), Some(sources)) =
            (state, observation, params, options, sources)
        else {
            return Ok(None);
        };
        Ok(Some(Parts {
            profile,
            layers,
            settings,
            origins,
            state,
            outcome,
            observation,
            params,
            options,
            sources,
            constants,
        }))
    }
}

impl Parts {
    /// What the rules are checked against, if the journal masks nothing.
    pub fn environment<'a>(
        &'a self,
        file: &PolicyFile,
        views: &[HistoryView],
        natives: &'a [Arc<Native>],
    ) -> Environment<'a> {
        Environment {
            observation: self.observation.as_ref().map(|schema| schema.ty.clone()),
            views: views.iter().map(|view| (view.name.clone(), view.bound)).collect(),
            past_state: self.state.ty.clone(),
            outcome: self.outcome.as_ref().map_or(Type::Dynamic, |schema| schema.ty.clone()),
            natives,
            format: file.format,
            has_baseline: file.journal_config.rollback.is_some(),
            state: &self.state.ty,
            params: self.params.value,
            params_type: self.params.schema.ty.clone(),
            listed: &self.options.values,
            option_data: self.options.ty.clone(),
            has_fallback: self.settings.on_error.is_some(),
            backend: Backend::Bytecode,
        }
    }
}

/// Completes the merged `graph` key. Of `mean_life_days` and `half_life_days`, the one in the topmost layer applies.
fn graph_settings(
    merged: Option<graph::Settings>,
    layers: &[(&Settings, &Node)],
) -> Result<graph::Settings, Diagnostic> {
    let mut settings = merged.unwrap_or_default();
    for (layer, written) in layers.iter().rev() {
        match layer.graph.as_ref().map(|graph| (graph.mean_life_days, graph.half_life_days)) {
            Some((Some(_), Some(_))) => {
                let mistake =
                    Diagnostic::error("schema", "give `mean_life_days` or `half_life_days`, not both");
                return Err(mistake.at(&written.descendant(&["graph", "half_life_days"]).span(Part::Key)));
            }
            Some((Some(_), None)) => settings.half_life_days = None,
            Some((None, Some(_))) => {}
            _ => continue,
        }
        break;
    }
    Ok(settings)
}
