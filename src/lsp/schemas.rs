//! Follows a path of keys through a JSON Schema as it is written, across the files that it refers to.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::discovery::resolve;
use crate::data::document::{Document, Node, pointer_path, read_source};
use crate::data::world::World;
use crate::lang::symbols::ANY_KEY;

pub(super) struct Schemas {
    world: Arc<dyn World>,
    files: RefCell<HashMap<PathBuf, Option<Node>>>,
}

impl Schemas {
    pub fn new(world: Arc<dyn World>) -> Self {
        Self { world, files: RefCell::default() }
    }

    /// The schemas of the value under `keys`. `root` may be the name of a file.
    pub fn at(&self, root: &Node, keys: &[impl AsRef<str>]) -> Vec<Node> {
        let step = |schemas: Vec<Node>, key: &str| {
            let holders = schemas.into_iter().flat_map(|schema| self.alternatives(schema));
            let mut found: Vec<Node> = holders.flat_map(|holder| under(&holder, key)).collect();
            let mut seen = HashSet::new();
            found.retain(|it| !it.json().is_null() && seen.insert(std::ptr::from_ref(it.json())));
            found
        };
        keys.iter().map(AsRef::as_ref).fold(vec![root.clone()], step)
    }

    /// The schema, and each one that it refers to or combines.
    pub fn alternatives(&self, schema: Node) -> Vec<Node> {
        let (mut found, mut seen, mut next) = (vec![schema], HashSet::new(), 0);
        while let Some(schema) = found.get(next).cloned() {
            next += 1;
            let combined = ["allOf", "anyOf", "oneOf", "then", "else"].map(|key| schema.child(key).items());
            let more = self.target(&schema).into_iter().chain(combined.into_iter().flatten());
            found.extend(more.filter(|it| seen.insert(std::ptr::from_ref(it.json()))));
        }
        found
    }

    /// The first value that any of the schemas, or of their alternatives, has under a keyword.
    pub fn keyword(&self, schemas: &[Node], keyword: &str) -> Option<Json> {
        let mut all = schemas.iter().flat_map(|schema| self.alternatives(schema.clone()));
        all.find_map(|schema| schema.json().get(keyword).cloned())
    }

    fn target(&self, schema: &Node) -> Option<Node> {
        let reference = schema.json().as_str().or(schema.json()["$ref"].as_str())?;
        let reference = percent_decode_str(reference).decode_utf8_lossy();
        let (file, pointer) = reference.split_once('#').unwrap_or((&reference, ""));
        let root = if file.is_empty() {
            own_root(schema)
        } else {
            self.file(resolve(Path::new(&schema.source().name), file))?
        };
        Some(root.descendant(&pointer_path(pointer)))
    }

    fn file(&self, path: PathBuf) -> Option<Node> {
        let read =
            |path: &PathBuf| Some(Document::parse(&read_source(&*self.world, path).ok()?).ok()?.into());
        self.files.borrow_mut().entry(path).or_insert_with_key(read).clone()
    }
}

/// The schemas that `holder` itself gives the value under a key.
fn under(holder: &Node, key: &str) -> Vec<Node> {
    let (properties, others) = (holder.child("properties"), holder.child("additionalProperties"));
    match properties.json().as_object() {
        Some(named) if named.contains_key(key) => vec![properties.child(key)],
        named if key == ANY_KEY => {
            let named = named.into_iter().flat_map(|it| it.keys()).map(|name| properties.child(name));
            [holder.child("items"), others].into_iter().chain(named).collect()
        }
        _ => vec![others],
    }
}

/// What `#` stands for. A schema that is written in a policy file starts at its key there.
fn own_root(schema: &Node) -> Node {
    let root = schema.root();
    let key = schema.path().first().filter(|_| root.json()["format"].is_number());
    key.map_or(root.clone(), |key| root.child(key))
}
