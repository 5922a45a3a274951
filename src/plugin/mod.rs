//! Native plugins: the host's side of `plugins/include/outweigh.h`.

#![allow(unsafe_code, reason = "this is the plugin boundary")]

mod host;
mod instance;
mod library;

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Number, Value as Json};

pub(crate) use self::library::Library;
use crate::data::document::{Document, Node, Part};
use crate::data::schema::{Schema, report};
use crate::data::value::Constants;
use crate::diagnostic::{Diagnostic, Error, Source, suggest};
use crate::lang::runtime::Native;

/// A plugin that a policy uses: its `library` alone, or with more.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Plugin")]
pub(crate) enum Listed {
    Library(String),
    Entry(Entry),
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct Entry {
    /// Its path, without the platform's prefix or suffix; or the name of one that the program has registered.
    pub library: String,
    /// It is refused unless its file has this hash.
    #[schemars(pattern("^[0-9a-fA-F]{64}$"))]
    pub sha256: Option<String>,
    /// As the plugin's own schema has them.
    #[serde(default = "empty_map")]
    #[schemars(with = "Map<String, Json>")]
    settings: Json,
    /// The Rhai declarations and functions whose places it takes.
    #[serde(default)]
    replaces: Vec<String>,
    /// For its rules and actions, in place of their own.
    #[serde(default, deserialize_with = "integers")]
    priorities: BTreeMap<String, i64>,
}

fn empty_map() -> Json {
    Map::new().into()
}

/// JSON Schema counts `2.0` as an integer, which serde doesn't. Values beyond 64 bits saturate.
fn integers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, i64>, D::Error> {
    let integer = |number: Number| number.as_i64().unwrap_or(number.as_f64().unwrap_or_default() as i64);
    let numbers = BTreeMap::<String, Number>::deserialize(deserializer)?;
    Ok(numbers.into_iter().map(|(name, number)| (name, integer(number))).collect())
}

impl Listed {
    /// Returns the long form, and the position of the library's name. `written` is the position of `self`.
    pub fn entry(&self, written: &Node) -> (Entry, Node) {
        match self {
            Self::Library(library) => {
                (Entry { library: library.clone(), ..Entry::default() }, written.clone())
            }
            Self::Entry(entry) => (entry.clone(), written.child("library")),
        }
    }
}

impl Library {
    /// Like [`Self::instantiate`], for an entry that is in no policy file and so hasn't been deserialized.
    #[cfg(feature = "cli")]
    pub fn extensions(self: &Arc<Self>, written: &Node) -> Result<Vec<Native>, Error> {
        self.instantiate(&written.read()?, written)
    }

    /// Instantiates the plugin's definitions with a policy's settings. `written` is the position of `listed`.
    pub fn instantiate(self: &Arc<Self>, listed: &Listed, written: &Node) -> Result<Vec<Native>, Error> {
        let (entry, place) = listed.entry(written);
        let within =
            |mistake: Diagnostic| place.annotate(mistake).within(format_args!("the plugin `{}`", self.name));
        let mut constants = Constants::default();
        let schema = self.settings(&mut constants).map_err(|error| error.map(within))?;
        let json = if entry.settings.is_null() { empty_map() } else { entry.settings };
        let value = schema
            .constant(&json, &mut constants)
            .map_err(|found| report(found, "`settings`", &written.child("settings")).map(within))?;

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
