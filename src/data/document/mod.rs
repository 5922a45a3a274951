//! YAML, JSON and tables, read into values that can be traced back to their lines.

mod embedded;
mod files;
mod flat;
pub(crate) mod json;
mod json_ref;
pub(crate) mod scanner;
pub(crate) mod table;
#[cfg(test)]
pub(crate) mod tests;
mod yaml;

use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub(crate) use self::embedded::Embedded;
pub(crate) use self::files::{Files, normalize, read_source, source_from, unreadable};
pub(crate) use self::flat::{FlatJson, Parsed, Root};
pub(crate) use self::json_ref::JsonRef;

use crate::diagnostic::{Diagnostic, Source, Span};

/// The size limit of one record in a table or a stream.
pub(crate) const LARGEST_RECORD_MIB: usize = 32;

/// The keys and indexes that lead to a value.
pub(crate) type Path = Vec<String>;

/// Which part of `key: value` a message is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    Key,
    Value,
}

#[derive(Debug)]
pub(crate) struct Document {
    pub source: Arc<Source>,
    pub json: Json,
    syntax: Syntax,
}

/// A document's syntax, with a cache of positions that is filled only when a message needs one.
#[derive(Debug)]
enum Syntax {
    Json(json::Index),
    Yaml { index: usize, outlines: Arc<OnceLock<Vec<yaml::Outline>>> },
}

impl Document {
    /// Parses a source that must hold exactly one document.
    pub fn parse(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        let mut documents = Self::parse_all(source)?;
        match documents.get(1) {
            None => Ok(documents.remove(0)),
            Some(second) => Err(Diagnostic::error("syntax", "a second document starts here")
                .at(&second.span(&Path::new(), Part::Value))
                .with_hint("this file holds one document: remove the `---`")),
        }
    }

    /// JSON if the name ends in `.json`; otherwise YAML, which holds one document or more.
    pub fn parse_all(source: &Arc<Source>) -> Result<Vec<Self>, Diagnostic> {
        if source.name.to_lowercase().ends_with(".json") {
            return Ok(vec![Self::parse_json(source)?]);
        }
        let outlines = Arc::default();
        let document = |(index, json)| Self {
            source: Arc::clone(source),
            json,
            syntax: Syntax::Yaml { index, outlines: Arc::clone(&outlines) },
        };
        match yaml::parse(source)? {
            none if none.is_empty() => {
                Err(Diagnostic::error("syntax", "the file is empty").at(&source.span(0..0)))
            }
            all => Ok(all.into_iter().enumerate().map(document).collect()),
        }
    }

    pub fn parse_json(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        Ok(Self {
            source: Arc::clone(source),
            json: json::parse(source)?,
            syntax: Syntax::Json(json::Index::default()),
        })
    }

    /// A document for values that came from no file. Messages quote their JSON.
    pub fn from_json(name: &str, json: Json) -> Self {
        let text = json.to_string();
        Self::from_parsed(name, json, text)
    }

    pub fn from_parsed(name: &str, json: Json, text: String) -> Self {
        Self { source: Source::new(name, text), json, syntax: Syntax::Json(json::Index::default()) }
    }

    /// Returns the position of the value at `path`, or of its nearest ancestor if there is no such value.
    pub fn span(&self, path: &[impl AsRef<str>], part: Part) -> Span {
        let range = match &self.syntax {
            Syntax::Json(index) => index.locate(&self.source.text, path, part),
            Syntax::Yaml { index, outlines } => {
                let outline = outlines.get_or_init(|| yaml::outline(&self.source.text)).get(*index);
                outline.map_or(0..0, |outline| outline.locate(path, part))
            }
        };
        self.source.span(range)
    }
}

/// A value inside a document.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    document: Arc<Document>,
    path: Path,
}

impl From<Document> for Node {
    fn from(document: Document) -> Self {
        Self { document: Arc::new(document), path: Path::new() }
    }
}

impl Node {
    /// Null if there is nothing at this path.
    pub fn json(&self) -> &Json {
        descend(&self.document.json, &self.path).unwrap_or(&Json::Null)
    }

    /// Deserializes the value. Validate it against the schema of `T` first, which gives better errors.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        T::deserialize(self.json()).map_err(|error| self.error("schema", error.to_string()))
    }

    pub fn path(&self) -> &[String] {
        &self.path
    }

    /// The whole document that this value is in.
    pub fn root(&self) -> Self {
        Self { document: Arc::clone(&self.document), path: Path::new() }
    }

    pub fn child(&self, key: impl ToString) -> Self {
        self.descendant(&[key.to_string()])
    }

    pub fn descendant(&self, path: &[impl AsRef<str>]) -> Self {
        let path = self.path.iter().map(String::as_str).chain(path.iter().map(AsRef::as_ref));
        Self { document: Arc::clone(&self.document), path: path.map(str::to_owned).collect() }
    }

    /// Returns a list's items. Null has none, and any other value is its own only item.
    pub fn items(&self) -> Vec<Self> {
        match self.json() {
            Json::Array(items) => (0..items.len()).map(|index| self.child(index)).collect(),
            Json::Null => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// Returns an error at this value's position.
    pub fn error(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, message).at(&self.span(Part::Value))
    }

    /// Gives this value's position to an error that has none, such as that of a missing file.
    pub fn annotate(&self, error: Diagnostic) -> Diagnostic {
        if error.span().is_some() { error } else { error.at(&self.span(Part::Value)) }
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.document.source
    }

    pub fn span(&self, part: Part) -> Span {
        self.document.span(&self.path, part)
    }
}

/// Values merged by [`overlay`], with the nodes that they came from for finding positions.
#[derive(Clone, Debug)]
pub(crate) struct Layers {
    pub json: Json,
    nodes: Vec<Node>,
}

impl Layers {
    pub fn new(base: Node) -> Self {
        Self { json: base.json().clone(), nodes: vec![base] }
    }

    pub fn lay(&mut self, node: Node) {
        overlay(&mut self.json, node.json());
        self.nodes.push(node);
    }

    /// The value at `path` in the topmost layer that has one.
    pub fn at(&self, path: &[impl AsRef<str>]) -> Node {
        let topmost = self.nodes.iter().rfind(|node| descend(node.json(), path).is_some());
        topmost.unwrap_or(&self.nodes[self.nodes.len() - 1]).descendant(path)
    }
}

pub(crate) fn descend<'a>(json: &'a Json, path: &[impl AsRef<str>]) -> Option<&'a Json> {
    path.iter().try_fold(json, |json, step| match json {
        Json::Array(items) => items.get(step.as_ref().parse::<usize>().ok()?),
        _ => json.get(step.as_ref()),
    })
}

/// The steps of a JSON pointer such as `/a/b`.
pub(crate) fn pointer_path(pointer: &str) -> Path {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}

/// Merges `over` into `base`: maps merge key by key, and any other value replaces.
pub(crate) fn overlay(base: &mut Json, over: &Json) {
    match (base, over) {
        (Json::Object(base), Json::Object(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Json::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// Wraps a value in nested maps with these keys: `{a: {b: value}}`.
pub(crate) fn nest(path: &[impl AsRef<str>], value: Json) -> Json {
    path.iter().rev().fold(value, |inner, key| Json::from_iter([(key.as_ref(), inner)]))
}
