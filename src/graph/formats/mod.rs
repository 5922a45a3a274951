//! Graphs in files: JSON, GraphML and DOT.
//!
//! The last two hold only flat attributes, and not every character. Lists and maps are written as
//! JSON text; text that can't be held is written with escapes to be read, and again under `exact`.

mod dot;
mod graphml;

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use super::{Export, Flaw, GraphJson};
use crate::diagnostic::{Diagnostic, Source};
use crate::document::{Part, json};

const EXACT: &str = "exact";

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Format {
    Json,
    Graphml,
    Dot,
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Text,
    Float,
    Integer,
    Json,
}

type Fields = &'static [(&'static str, Holds)];
const GRAPH_FIELDS: Fields = &[("time", Holds::Float), ("last_id", Holds::Integer)];
const NODE_FIELDS: Fields = &[
    ("label", Holds::Text),
    ("type", Holds::Text),
    ("importance", Holds::Float),
    ("properties", Holds::Json),
    ("memories", Holds::Json),
    ("aliases", Holds::Json),
    ("embedding", Holds::Json),
    ("created_at", Holds::Float),
    ("updated_at", Holds::Float),
    (EXACT, Holds::Json),
];
const EDGE_FIELDS: Fields = &[
    ("relation", Holds::Text),
    ("weight", Holds::Float),
    ("confidence", Holds::Float),
    ("evidence_count", Holds::Integer),
    ("properties", Holds::Json),
    ("created_at", Holds::Float),
    ("updated_at", Holds::Float),
    (EXACT, Holds::Json),
];

/// A node, an edge or the graph itself, as text by key. `id`, `source` and `target` are among the keys.
#[derive(Default)]
struct Flat {
    attributes: Vec<(String, String)>,
    /// Where it is written.
    place: Range<usize>,
}

#[derive(Default)]
struct FlatGraph {
    head: Flat,
    nodes: Vec<Flat>,
    edges: Vec<Flat>,
}

/// A cause, and where it is written.
type Mistake = (String, Range<usize>);

/// What XML 1.0 has no way to hold.
fn is_unwritable(character: char) -> bool {
    character < ' ' && !matches!(character, '\t' | '\n' | '\r')
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

fn spelled(text: &str) -> String {
    let spell =
        |it: char| if is_unwritable(it) { format!("\\u{:04x}", u32::from(it)) } else { it.to_string() };
    if text.contains(is_unwritable) { text.chars().map(spell).collect() } else { text.to_owned() }
}

impl Flat {
    fn of(part: impl Serialize) -> Self {
        let (mut attributes, mut exact) = (Vec::new(), Map::new());
        let Ok(Json::Object(fields)) = serde_json::to_value(part) else { return Self::default() };
        for (key, value) in fields {
            match &value {
                Json::Array(items) if items.is_empty() => {}
                Json::Object(entries) if entries.is_empty() => {}
                Json::String(text) => {
                    attributes.push((key.clone(), spelled(text)));
                    exact.extend(text.contains(is_unwritable).then_some((key, value)));
                }
                _ => attributes.push((key, spelled(&value.to_string()))),
            }
        }
        attributes
            .extend((!exact.is_empty()).then(|| (EXACT.to_owned(), spelled(&Json::from(exact).to_string()))));
        Self { attributes, place: 0..0 }
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().rfind(|(known, _)| known == key).map(|(_, text)| text.as_str())
    }

    /// The attributes among `fields`.
    fn data(&self, fields: Fields) -> impl Iterator<Item = (&'static str, &str)> {
        fields.iter().filter_map(|(key, _)| Some((*key, self.get(key)?)))
    }

    /// Attributes that are no fields become properties. `stand_in` fills a text field that is missing.
    fn read<T: DeserializeOwned>(
        &self,
        fields: Fields,
        names: &[&str],
        stand_in: (&str, &str),
    ) -> Result<T, Mistake> {
        let mut json: Json = names
            .iter()
            .map(|name| (*name, self.get(name)))
            .chain([(stand_in.0, Some(stand_in.1))])
            .collect();
        for (key, text) in self.data(fields) {
            let is_text = fields.contains(&(key, Holds::Text));
            json[key] = serde_json::from_str(text).ok().filter(|_| !is_text).unwrap_or_else(|| text.into());
        }
        let is_other = |key: &str| !names.contains(&key) && fields.iter().all(|(field, _)| *field != key);
        for (key, text) in self
            .attributes
            .iter()
            .filter(|(key, text)| {
                is_other(key) && (key != "label" || Some(&**text) != json["relation"].as_str())
            })
            .collect::<Vec<_>>()
        {
            if json["properties"].is_object() || json["properties"].is_null() {
                json["properties"][key] = text.as_str().into();
            }
        }
        let exact = json.as_object_mut().and_then(|all| all.shift_remove(EXACT));
        exact
            .iter()
            .filter(|exact| exact.is_object())
            .for_each(|exact| crate::document::overlay(&mut json, exact));
        serde_json::from_value(json).map_err(|error| (error.to_string(), self.place.clone()))
    }
}

impl FlatGraph {
    fn read(&self) -> Result<GraphJson, Mistake> {
        let head = |(key, text): (&'static str, &str)| {
            (key, serde_json::from_str(text).unwrap_or_else(|_| Json::from(text)))
        };
        let head = serde_json::from_value(self.head.data(GRAPH_FIELDS).map(head).collect());
        let node =
            |flat: &Flat| flat.read(NODE_FIELDS, &["id"], ("label", flat.get("id").unwrap_or_default()));
        let edge = |flat: &Flat| {
            flat.read(
                EDGE_FIELDS,
                &["source", "target"],
                ("relation", flat.get("label").unwrap_or("related_to")),
            )
        };
        Ok(GraphJson {
            nodes: self.nodes.iter().map(node).collect::<Result<_, _>>()?,
            edges: self.edges.iter().map(edge).collect::<Result<_, _>>()?,
            ..head.map_err(|error| (error.to_string(), self.head.place.clone()))?
        })
    }
}

/// Finds the place in a file of what is wrong with the graph that was read from it.
pub(crate) struct Places {
    source: Arc<Source>,
    /// Of each node and each edge, unless it is JSON.
    lists: Option<[Vec<Range<usize>>; 2]>,
}

impl Places {
    pub fn blame(&self, flaw: Flaw) -> Diagnostic {
        let place = match (&self.lists, flaw.path.as_slice()) {
            (Some(lists), [list, position, ..]) => {
                let places = &lists[usize::from(list == "edges")];
                position.parse().ok().and_then(|at: usize| places.get(at)).cloned().unwrap_or_default()
            }
            _ => json::locate(&self.source.text, &flaw.path, Part::Value),
        };
        Diagnostic::error("graph", flaw.message).at(&self.source.span(place))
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

    pub fn read(self, source: &Arc<Source>) -> Result<(GraphJson, Places), Diagnostic> {
        let placed = |(cause, place): Mistake| Diagnostic::error("graph", cause).at(&source.span(place));
        let flat = match self {
            Self::Graphml => graphml::read(&source.text),
            Self::Dot => dot::read(&source.text),
            Self::Json => {
                let document = serde_json::from_str(&source.text).map_err(|error| {
                    Diagnostic::error("graph", json::cause(&error))
                        .at(&source.span_at(error.line(), error.column()))
                })?;
                return Ok((document, Places { source: Arc::clone(source), lists: None }));
            }
        };
        let flat = flat.map_err(placed)?;
        let lists = [&flat.nodes, &flat.edges].map(|list| list.iter().map(|it| it.place.clone()).collect());
        Ok((flat.read().map_err(placed)?, Places { source: Arc::clone(source), lists: Some(lists) }))
    }

    pub fn write(self, export: &Export<'_>, output: &mut dyn Write) -> io::Result<()> {
        let (head, nodes, edges) =
            (Flat::of(export.head()), export.nodes().map(Flat::of), export.edges().map(Flat::of));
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

/// An item a line, so that two exports can be compared.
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
