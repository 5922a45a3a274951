//! Native plugins: the host's side of `plugins/include/outweigh.h`.

#![allow(unsafe_code, reason = "this is the plugin boundary")]

mod host;
mod instance;
mod library;

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

pub(crate) use self::library::Library;
use crate::data::document::{Document, Node, Part};
use crate::data::schema::{Schema, report};
use crate::data::value::Constants;
use crate::diagnostic::{Diagnostic, Error, Source, suggest};
use crate::lang::runtime::Native;

/// A plugin that a policy uses: its `library` alone, or with more.
#[derive(JsonSchema)]
#[schemars(untagged, rename = "Plugin")]
#[expect(dead_code, reason = "it is here for its schema")]
pub(crate) enum Listed {
    Library(String),
    Entry(Entry),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct Entry {
    /// Its path, without the platform's prefix or suffix; or the name of one that the program has registered.
    pub library: String,
    /// It is refused unless its file has this hash.
    #[schemars(pattern("^[0-9a-fA-F]{64}$"))]
    pub sha256: Option<String>,
    /// As the plugin's own schema has them.
    #[serde(default)]
    #[expect(dead_code, reason = "they are read with their positions instead")]
    settings: Map<String, Json>,
    /// The Rhai declarations and functions whose places it takes.
    #[serde(default)]
    replaces: Vec<String>,
    /// For its rules and actions, in place of their own.
    #[serde(default)]
    priorities: BTreeMap<String, i64>,
}

impl Entry {
    /// The entry must have passed the policy's schema.
    pub fn read(written: &Node) -> Self {
        let alone =
            || Self { library: written.json().as_str().unwrap_or_default().to_owned(), ..Self::default() };
        Self::deserialize(written.json()).unwrap_or_else(|_| alone())
    }
}

impl Library {
    /// Makes its extensions for a policy, which names it at `written`.
    pub fn extensions(self: &Arc<Self>, written: &Node) -> Result<Vec<Native>, Error> {
        let (entry, settings) = (Entry::read(written), written.child("settings"));
        let place = if written.json().is_object() { written.child("library") } else { written.clone() };
        let within =
            |mistake: Diagnostic| place.annotate(mistake).within(format_args!("the plugin `{}`", self.name));
        let mut constants = Constants::default();
        let schema = self.settings(&mut constants).map_err(|error| error.map(within))?;
        let json = if settings.json().is_null() { Map::new().into() } else { settings.json().clone() };
        let value = schema
            .constant(&json, &mut constants)
            .map_err(|found| report(found, "`settings`", &settings).map(within))?;

        let names = || self.definitions.iter().map(|definition| definition.name.as_str());
        let replaces =
            entry.replaces.iter().enumerate().map(|(at, name)| (name, written.child("replaces").child(at)));
        let priorities =
            entry.priorities.keys().map(|name| (name, written.descendant(&["priorities", name])));
        if let Some((name, place)) =
            replaces.chain(priorities).find(|(name, _)| names().all(|known| known != *name))
        {
            let mistake =
                place.error("unknown-name", format!("the plugin `{}` defines no `{name}`", self.name));
            return Err(mistake.with_optional_hint(suggest(name, names())).into());
        }
        let native = |(position, definition): (usize, &library::Definition)| {
            let (inputs, code) = instance::open(self, position, (constants.view(), value), json.to_string())
                .map_err(|cause| {
                    within(Diagnostic::error(
                        "plugin",
                        format!("`{}` didn't start: {cause}", definition.name),
                    ))
                })?;
            let replaces = entry.replaces.iter().position(|name| *name == definition.name);
            Ok(Native {
                keyword: definition.keyword,
                name: definition.name.clone(),
                description: definition.description.clone(),
                priority: entry
                    .priorities
                    .get(&definition.name)
                    .copied()
                    .unwrap_or(definition.raw.priority.into()),
                has_condition: definition.acts() && definition.raw.when.is_some(),
                vetoes: definition.vetoes(),
                inputs,
                gives: definition.gives,
                plugin: self.name.clone(),
                entry: place.span(Part::Value),
                replaces: replaces
                    .map(|position| written.child("replaces").child(position).span(Part::Value)),
                code: Box::new(code),
            })
        };
        Ok(self.definitions.iter().enumerate().map(native).collect::<Result<_, Diagnostic>>()?)
    }

    fn settings(&self, constants: &mut Constants) -> Result<Schema, Error> {
        let text =
            self.settings_schema.as_deref().unwrap_or(r#"{"type": "object", "additionalProperties": false}"#);
        let written = Node::from(Document::parse_json(&Source::new("its schema of settings", text))?);
        Schema::new(written.json().clone(), &written, constants)
    }
}
