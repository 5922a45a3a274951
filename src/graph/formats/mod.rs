//! Graphs in files: JSON, GraphML and DOT.
//!
//! GraphML and DOT have only flat attributes, so lists and maps are written as JSON text. A character that
//! XML forbids is written as a readable escape, and the original text is kept in the attribute `exact`.

mod dot;
mod graphml;

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::{Export, GraphError, GraphJson, TakenIds};
use crate::data::document::{Part, json};
use crate::diagnostic::{Diagnostic, Source, abridge};

const EXACT: &str = "exact";
/// The limit on a file's nodes and edges together. A few bytes of a file can take a kilobyte of memory to
/// import.
const MAX_ELEMENTS: usize = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Format {
    Json,
    Graphml,
    Dot,
}

#[derive(Clone, Copy, PartialEq)]
enum FieldType {
    Text,
    Float,
    Integer,
    Time,
    Json,
}

type Fields = &'static [(&'static str, FieldType)];
const GRAPH_FIELDS: Fields = &[("time", FieldType::Time), ("last_id", FieldType::Integer)];
const NODE_FIELDS: Fields = &[
    ("label", FieldType::Text),
    ("type", FieldType::Text),
    ("importance", FieldType::Float),
    ("properties", FieldType::Json),
    ("memories", FieldType::Json),
    ("aliases", FieldType::Json),
    ("embedding", FieldType::Json),
    ("created_at", FieldType::Time),
    ("updated_at", FieldType::Time),
    (EXACT, FieldType::Json),
];
const EDGE_FIELDS: Fields = &[
    ("relation", FieldType::Text),
    ("weight", FieldType::Float),
    ("confidence", FieldType::Float),
    ("evidence_count", FieldType::Integer),
    ("properties", FieldType::Json),
    ("created_at", FieldType::Time),
    ("updated_at", FieldType::Time),
    (EXACT, FieldType::Json),
];

/// A node, an edge or the graph itself, as text attributes. These include `id`, `source` and `target`.
#[derive(Default)]
struct Element {
    attributes: Vec<(String, String)>,
    /// Properties whose types the file declares.
    properties: Vec<(String, Json)>,
    /// The element's byte range in the file.
    range: Range<usize>,
}

#[derive(Default)]
struct ElementGraph {
    head: Element,
    nodes: Vec<Element>,
    edges: Vec<Element>,
    is_undirected: bool,
}

/// An error message, with its byte range in the file.
type ParseError = (String, Range<usize>);

fn check_size(parts: usize, range: Range<usize>) -> Result<(), ParseError> {
    if parts > MAX_ELEMENTS {
        return Err((format!("the file has more nodes and edges than the limit of {MAX_ELEMENTS}"), range));
    }
    Ok(())
}

/// Counts the nodes and edges of a JSON file without keeping them. A file that isn't a graph counts as empty, and is
/// left for the real parser to explain.
fn count_in_json(text: &str) -> usize {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Lists {
        nodes: Vec<IgnoredAny>,
        edges: Vec<IgnoredAny>,
    }
    let lists: Lists = serde_json::from_str(text).unwrap_or_default();
    lists.nodes.len() + lists.edges.len()
}

/// Reads a finite number in any spelling that XML Schema or DOT allows, such as `.5`, `+2` or `1E-3`.
fn number(text: &str) -> Option<Json> {
    let text = text.trim();
    let integer = text.parse::<i64>().map(Json::from).or_else(|_| text.parse::<u64>().map(Json::from));
    integer.ok().or_else(|| text.parse::<f64>().ok().filter(|it| it.is_finite()).map(Json::from))
}

/// Whether XML 1.0 forbids the character, even as a reference.
fn is_unwritable(character: char) -> bool {
    character < ' ' && !matches!(character, '\t' | '\n' | '\r')
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// Replaces each character that XML forbids with a `\uXXXX` escape.
fn escape_unwritable(text: &str) -> String {
    let spell =
        |it: char| if is_unwritable(it) { format!("\\u{:04x}", u32::from(it)) } else { it.to_string() };
    if text.contains(is_unwritable) { text.chars().map(spell).collect() } else { text.to_owned() }
}

impl Element {
    fn of(part: impl Serialize) -> Self {
        let (mut attributes, mut exact) = (Vec::new(), Map::new());
        let Ok(Json::Object(fields)) = serde_json::to_value(part) else { return Self::default() };
        for (key, value) in fields {
            match &value {
                Json::Array(items) if items.is_empty() => {}
                Json::Object(entries) if entries.is_empty() => {}
                Json::String(text) => {
                    attributes.push((key.clone(), escape_unwritable(text)));
                    exact.extend(text.contains(is_unwritable).then_some((key, value)));
                }
                _ => attributes.push((key, escape_unwritable(&value.to_string()))),
            }
        }
        attributes.extend(
            (!exact.is_empty())
                .then(|| (EXACT.to_owned(), escape_unwritable(&Json::from(exact).to_string()))),
        );
        Self { attributes, ..Self::default() }
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().rfind(|(known, _)| known == key).map(|(_, text)| text.as_str())
    }

    /// The attributes among `fields`.
    fn data(&self, fields: Fields) -> impl Iterator<Item = (&'static str, &str)> {
        fields.iter().filter_map(|(key, _)| Some((*key, self.get(key)?)))
    }

    /// Returns the values of the attributes among `fields`. A blank number or list counts as missing.
    fn values(&self, fields: Fields) -> Result<Map<String, Json>, ParseError> {
        let mut values = Map::new();
        for (key, field_type) in fields {
            let Some(text) =
                self.get(key).filter(|it| *field_type == FieldType::Text || !it.trim().is_empty())
            else {
                continue;
            };
            let value = match field_type {
                FieldType::Text => Some(text.into()),
                FieldType::Time => number(text).or_else(|| Some(text.into())),
                FieldType::Float => number(text),
                // A table with gaps turns its integers into floats, such as `3.0`.
                FieldType::Integer => {
                    number(text.trim().strip_suffix(".0").unwrap_or(text)).filter(|it| !it.is_f64())
                }
                FieldType::Json => serde_json::from_str(text).ok(),
            };
            let wanted = match field_type {
                FieldType::Json => "JSON",
                FieldType::Integer => "an integer",
                _ => "a number",
            };
            let error = || (format!("`{key}` must be {wanted}, not `{}`", abridge(text)), self.range.clone());
            values.insert((*key).to_owned(), value.ok_or_else(error)?);
        }
        Ok(values)
    }

    /// Deserializes the element. Unknown attributes become properties. `fallback` is a text field's name and
    /// default.
    fn read<T: DeserializeOwned>(
        &self,
        fields: Fields,
        names: &[&str],
        fallback: (&str, &str),
    ) -> Result<T, ParseError> {
        let mut json: Json = names
            .iter()
            .map(|name| (*name, self.get(name)))
            .chain([(fallback.0, Some(fallback.1))])
            .collect();
        self.values(fields)?.into_iter().for_each(|(key, value)| json[key] = value);
        let relation = json["relation"].clone();
        let is_other = |(key, text): &&(String, String)| {
            let is_field = names.contains(&key.as_str()) || fields.iter().any(|(field, _)| field == key);
            !is_field && (key != "label" || relation != *text)
        };
        let others =
            self.attributes.iter().filter(is_other).map(|(key, text)| (key.clone(), text.as_str().into()));
        for (key, value) in others.chain(self.properties.iter().cloned()) {
            if json["properties"].is_object() || json["properties"].is_null() {
                json["properties"][key] = value;
            }
        }
        let exact = json.as_object_mut().and_then(|all| all.shift_remove(EXACT));
        exact
            .iter()
            .filter(|exact| exact.is_object())
            .for_each(|exact| crate::data::document::overlay(&mut json, exact));
        serde_json::from_value(json).map_err(|error| (error.to_string(), self.range.clone()))
    }
}

impl ElementGraph {
    fn read(&self) -> Result<GraphJson, ParseError> {
        let head = serde_json::from_value(self.head.values(GRAPH_FIELDS)?.into());
        let node =
            |flat: &Element| flat.read(NODE_FIELDS, &["id"], ("label", flat.get("id").unwrap_or_default()));
        let edge = |flat: &Element| {
            flat.read(
                EDGE_FIELDS,
                &["source", "target"],
                ("relation", flat.get("label").filter(|it| !it.trim().is_empty()).unwrap_or("related_to")),
            )
        };
        Ok(GraphJson {
            nodes: self.nodes.iter().map(node).collect::<Result<_, _>>()?,
            edges: self.edges.iter().map(edge).collect::<Result<_, _>>()?,
            ..head.map_err(|error| (error.to_string(), self.head.range.clone()))?
        })
    }
}

/// A graph as it was read from a file.
pub(crate) struct GraphFile {
    pub document: GraphJson,
    pub places: Places,
    pub taken_ids: TakenIds,
    pub is_undirected: bool,
}

/// Maps a `GraphError` to its position in the file that the graph was read from.
pub(crate) struct Places {
    source: Arc<Source>,
    /// The byte ranges of the nodes and of the edges. It is `None` for JSON, where a value is located by its
    /// path.
    lists: Option<[Vec<Range<usize>>; 2]>,
}

impl Places {
    pub fn annotate(&self, error: GraphError) -> Diagnostic {
        let range = match (&self.lists, error.path.as_slice()) {
            (Some(lists), [list, position, ..]) => {
                let places = &lists[usize::from(list == "edges")];
                position.parse().ok().and_then(|at: usize| places.get(at)).cloned().unwrap_or_default()
            }
            (Some(_), _) => 0..0,
            _ => json::locate(&self.source.text, &error.path, Part::Value),
        };
        Diagnostic::error("graph", error.message).at(&self.source.span(range))
    }
}

impl Format {
    pub fn of_file(path: &std::path::Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "json" => Some(Self::Json),
            "graphml" | "xml" => Some(Self::Graphml),
            "dot" | "gv" => Some(Self::Dot),
            _ => None,
        }
    }

    pub fn read(self, source: &Arc<Source>) -> Result<GraphFile, Diagnostic> {
        let placed = |(cause, range): ParseError| Diagnostic::error("graph", cause).at(&source.span(range));
        let flat = match self {
            Self::Graphml => graphml::read(&source.text),
            Self::Dot => dot::read(&source.text),
            Self::Json => {
                check_size(count_in_json(&source.text), 0..0).map_err(placed)?;
                let document: GraphJson = serde_json::from_str(&source.text).map_err(|error| {
                    Diagnostic::error("graph", json::cause(&error))
                        .at(&source.span_at(error.line(), error.column()))
                })?;
                let places = Places { source: Arc::clone(source), lists: None };
                return Ok(GraphFile { document, places, taken_ids: TakenIds::Refuse, is_undirected: false });
            }
        };
        let flat = flat.map_err(placed)?;
        let lists = [&flat.nodes, &flat.edges].map(|list| list.iter().map(|it| it.range.clone()).collect());
        let (document, places) =
            (flat.read().map_err(placed)?, Places { source: Arc::clone(source), lists: Some(lists) });
        // Only Outweigh's exports have `last_id`. Other programs restart their node ids in each file.
        let taken_ids = if document.last_id.is_some() { TakenIds::Refuse } else { TakenIds::Renumber };
        Ok(GraphFile { document, places, taken_ids, is_undirected: flat.is_undirected })
    }

    pub fn write(self, export: &Export<'_>, output: &mut dyn Write) -> io::Result<()> {
        let (head, nodes, edges) =
            (Element::of(export.head()), export.nodes().map(Element::of), export.edges().map(Element::of));
        match self {
            Self::Graphml => graphml::write(&head, nodes, edges, output),
            Self::Dot => dot::write(&head, nodes, edges, output),
            Self::Json => {
                write!(output, "{{")?;
                export.head().iter().try_for_each(|(key, value)| write!(output, "\"{key}\":{value},"))?;
                write_list("nodes", export.nodes(), output)?;
                write!(output, ",")?;
                write_list("edges", export.edges(), output)?;
                writeln!(output, "}}")
            }
        }
    }
}

/// Writes one item per line, so that exports can be diffed.
fn write_list(
    key: &str,
    items: impl Iterator<Item = impl Serialize>,
    output: &mut dyn Write,
) -> io::Result<()> {
    write!(output, "\"{key}\":[")?;
    for (position, item) in items.enumerate() {
        output.write_all(if position == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *output, &item)?;
    }
    write!(output, "\n]")
}
