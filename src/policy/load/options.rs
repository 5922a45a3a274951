//! The options that a policy lists, in its own file or in a catalogue: a YAML, JSON or CSV file that it names.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::map::Entry;
use serde_json::{Map, Value as Json};

use super::definition::Definition;
use crate::data::document::table::{InferredTable, MixedColumn};
use crate::data::document::{Document, Node, Part, overlay};
use crate::data::schema::{Schema, Type};
use crate::data::value::{Constants, Value};
use crate::diagnostic::{Diagnostic, Error, Source, Span, abridge};
use crate::policy::ListedOption;
use crate::policy::config::file::{Options, Settings};

const MIXED_HINT: &str = "correct this cell, or leave it empty if the option has no such value";

pub(super) struct Listed {
    pub values: Vec<(String, Value)>,
    /// Each option's data as it is written, which decisions include in their output.
    pub data: Vec<Json>,
    pub ty: Type,
    /// Each file that an option names as its `policy`, with the first place that names it.
    pub named_files: BTreeMap<String, Span>,
    mixed_columns: Vec<MixedColumn>,
}

impl Listed {
    /// `layers` are the policy's own settings, then those of its profile and of each overlay. A map is merged into a
    /// map or a file below it, and anything else replaces what is below it.
    pub fn new(
        definition: &mut Definition,
        layers: &[(&Settings, &Node)],
        constants: &mut Constants,
    ) -> Result<Self, Error> {
        let layers: Vec<(Option<&Options>, Node)> = (layers.iter())
            .filter(|(_, node)| node.json().get("options").is_some())
            .map(|(settings, node)| (settings.options.as_ref(), node.child("options")))
            .collect();
        let first = layers.iter().rposition(|(_, node)| !node.json().is_object()).unwrap_or(0);
        let mut catalogue = Catalogue::default();
        for (position, (options, written)) in layers.iter().enumerate().skip(first) {
            match options {
                Some(Options::File(path)) => {
                    let source = definition.files.read(&definition.resolve(path));
                    catalogue.read(&source.map_err(|error| written.annotate(error))?)?;
                }
                Some(Options::Ids(ids)) if position + 1 == layers.len() => {
                    for (index, id) in ids.iter().enumerate() {
                        let added = catalogue.add(id.clone(), Json::Null);
                        added.map_err(|error| written.child(index).annotate(error))?;
                    }
                }
                Some(Options::WithData(all)) => catalogue.merge(all, written)?,
                Some(Options::Ids(_)) | None => {}
            }
        }

        let written = layers.last().map_or(&definition.root, |(_, node)| node);
        let or_empty = |data: Json| if data.is_null() { Map::new().into() } else { data };
        let (ids, data): (Vec<String>, Vec<Json>) =
            catalogue.options.into_iter().map(|(id, data)| (id, or_empty(data))).unzip();
        let schema = Schema::inferred(&data.iter().collect::<Vec<_>>(), written, constants)?;
        let value = |(id, data): (String, &Json)| match schema.constant(data, constants) {
            Ok(value) => Ok((id, value)),
            Err(violations) => Err(violations
                .iter()
                .map(|it| it.in_node("the option", &written.child(&id)))
                .collect::<Vec<_>>()),
        };
        let values = ids.into_iter().zip(&data).map(value).collect::<Result<_, _>>()?;
        let Catalogue { named_files, mixed_columns, .. } = catalogue;
        Ok(Self { values, data, ty: schema.ty, named_files, mixed_columns })
    }

    pub fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        (self.mixed_columns.iter())
            .map(|it| Diagnostic::warning("type", &it.message).at(&it.row).with_hint(MIXED_HINT))
    }

    /// Returns an error for each cell that made its column text, if a file of rules with a type error names the column.
    pub fn causes_of(&self, mistakes: &[Diagnostic]) -> Vec<Diagnostic> {
        let is_named = |column: &&MixedColumn| {
            let mut places = mistakes.iter().filter(|it| it.code() == "type").filter_map(Diagnostic::span);
            places.any(|place| column.path.iter().all(|name| place.source().text.contains(name)))
        };
        let error =
            |it: &MixedColumn| Diagnostic::error("type", &it.message).at(&it.row).with_hint(MIXED_HINT);
        self.mixed_columns.iter().filter(is_named).map(error).collect()
    }
}

/// The options that have been read so far.
#[derive(Default)]
struct Catalogue {
    /// Each option's data by its id, in order. The data is a map, or null if there is none.
    options: Map<String, Json>,
    named_files: BTreeMap<String, Span>,
    mixed_columns: Vec<MixedColumn>,
}

impl Catalogue {
    /// The error has no position, because finding one for every option would take quadratic time.
    fn add(&mut self, id: String, data: Json) -> Result<(), Diagnostic> {
        match self.options.entry(id) {
            Entry::Vacant(entry) => drop(entry.insert(data)),
            Entry::Occupied(entry) => {
                let message = format!("the option `{}` is listed twice", abridge(entry.key()));
                return Err(Diagnostic::error("duplicate", message));
            }
        }
        Ok(())
    }

    fn note_named_file(&mut self, data: &Json, place: impl FnOnce() -> Span) {
        if let Some(file) = ListedOption::named_file(data) {
            self.named_files.entry(file.to_owned()).or_insert_with(place);
        }
    }

    fn merge(&mut self, options: &Map<String, Json>, written: &Node) -> Result<(), Diagnostic> {
        for (id, data) in options {
            if data.get("id").is_some() {
                return Err(misplaced_id(&written.child(id)));
            }
            self.note_named_file(data, || written.child(id).child("policy").span(Part::Value));
            overlay(self.options.entry(id).or_insert(Json::Null), data);
        }
        Ok(())
    }

    fn read(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let name = source.name.to_lowercase();
        if name.ends_with(".csv") || name.ends_with(".tsv") {
            return self.read_table(source);
        }
        let root = Node::from(Document::parse(source)?);
        match root.json() {
            Json::Object(all) => all.keys().try_for_each(|id| self.read_entry(id, &root.child(id))),
            Json::Array(_) => {
                root.items().iter().try_for_each(|it| self.read_item(it, name.ends_with(".json")))
            }
            _ => Err(root
                .error("schema", "this file must hold a map of ids to data, or a list of options")
                .with_hint("a table's name must end in `.csv` or `.tsv`")),
        }
    }

    fn read_table(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let mut table = InferredTable::parse(source, "id")?;
        for (line, mut data) in std::mem::take(&mut table.records) {
            self.note_named_file(&data, || table.row(line));
            let added = match take_id(&mut data) {
                Some(Json::String(id)) => self.add(id.trim().to_owned(), data),
                _ => Err(Diagnostic::error("schema", "this row has no `id`")),
            };
            added.map_err(|error| error.at(&table.row(line)))?;
        }
        self.mixed_columns = table.mixed_columns;
        Ok(())
    }

    /// Reads an entry of a map of ids to data. Published catalogues often repeat the key as an `id`.
    fn read_entry(&mut self, id: &str, written: &Node) -> Result<(), Diagnostic> {
        let mut data = written.json().clone();
        if !data.is_object() && !data.is_null() {
            return Err(written
                .error("schema", format!("the data of the option `{}` must be a map", abridge(id)))
                .with_hint("the file holds only the options: a map of ids to data, or a list"));
        }
        if take_id(&mut data).is_some_and(|own| own != id) {
            return Err(misplaced_id(written));
        }
        self.note_named_file(&data, || written.child("policy").span(Part::Value));
        self.add(id.to_owned(), data)
    }

    /// Reads an item of a list, which is an id or a map with an `id`.
    fn read_item(&mut self, item: &Node, is_json: bool) -> Result<(), Diagnostic> {
        let (written, mut data) = if item.json().is_object() {
            (item.child("id"), item.json().clone())
        } else {
            (item.clone(), Json::Null)
        };
        take_id(&mut data);
        let id = match written.json() {
            Json::String(id) if !id.is_empty() => id.clone(),
            Json::String(_) | Json::Null => return Err(written.error("schema", "this option has no `id`")),
            // YAML reads `007` as 7, which would be another id than the one that is written.
            Json::Number(id)
                if id.is_i64() && (is_json || written.span(Part::Value).text() == id.to_string()) =>
            {
                id.to_string()
            }
            _ => {
                return Err(written
                    .error("schema", "an option's id must be text")
                    .with_hint("put it in quotes"));
            }
        };
        self.note_named_file(&data, || item.child("policy").span(Part::Value));
        self.add(id, data).map_err(|error| written.annotate(error))
    }
}

fn take_id(data: &mut Json) -> Option<Json> {
    data.as_object_mut()?.shift_remove("id")
}

fn misplaced_id(data: &Node) -> Diagnostic {
    Diagnostic::error("duplicate", "an option's key is its `id`")
        .at(&data.child("id").span(Part::Key))
        .with_hint("rename this field")
}
