//! Bundles schema files that refer to each other into one schema. URLs are never fetched.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value as Json};

use super::openapi;
use super::openapi::Nullable;
use crate::data::document::{Files, Node, overlay};
use crate::diagnostic::Diagnostic;

/// The start of the name under `$defs` of each file that a schema refers to.
pub(crate) const FILE_PREFIX: &str = "outweigh-file-";
const MOST_FILES: usize = 256;
/// The validator takes time that grows with the square of this number to compile a chain of references.
const MOST_TARGETS: usize = 20_000;
/// Keywords whose values are data, in which `$ref` is an ordinary key.
const DATA: [&str; 5] = ["const", "enum", "default", "example", "examples"];
/// Keywords whose values are maps from names that the user chose to schemas.
const NAMED: [&str; 6] =
    ["schemas", "properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/// How to read the keywords that aren't JSON Schema's own.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub nullable: Nullable,
    /// Gives the schema that `format: graph` stands for.
    pub graph: fn() -> Json,
}

/// The schema at `node`, with each file that it refers to copied under its `$defs`. `node` may be text
/// that names a part of a file, as a `$ref` does.
pub(crate) fn bundle(
    node: &Node,
    folder: &Path,
    files: &mut Files,
    dialect: Dialect,
) -> Result<Json, Diagnostic> {
    let mut root = match node.json() {
        Json::String(reference) if reference.contains("#/") => serde_json::json!({"$ref": reference}),
        schema => schema.clone(),
    };
    let mut bundler = Bundler {
        files,
        found: Vec::new(),
        has_ids: has_inner_id(&root),
        is_draft_4: root["$schema"].as_str().is_some_and(|draft| draft.contains("draft-04")),
        dialect,
        targets: HashSet::new(),
    };
    bundler.redirect(&mut root, folder, "").map_err(|error| node.annotate(error))?;
    let mut definitions = Map::new();
    while let Some((path, file)) = bundler.found.get(definitions.len()).cloned() {
        let name = definition_name(definitions.len());
        let mut schema = file.json().clone();
        if let Json::Object(keywords) = &mut schema {
            keywords.retain(|keyword, _| keyword != "$id" && keyword != "$schema");
        }
        bundler
            .redirect(&mut schema, path.parent().unwrap_or(folder), &format!("/$defs/{name}"))
            .map_err(|error| file.annotate(error))?;
        definitions.insert(name, schema);
    }
    if !definitions.is_empty()
        && let Some(Json::Object(own)) =
            root.as_object_mut().map(|it| it.entry("$defs").or_insert(Map::new().into()))
    {
        own.extend(definitions);
    }
    Ok(root)
}

/// Returns the built-in schema of a graph, with the user's keywords merged over it.
fn graph_schema(mut schema: Json, own: &Map<String, Json>) -> Map<String, Json> {
    overlay(&mut schema, &own.clone().into());
    // If the user's `enum` of node types lacks the built-in default, the default is dropped and the field is optional.
    if let Some(Json::Object(kind)) = schema.pointer_mut("/properties/nodes/items/properties/type")
        && kind.get("enum").and_then(Json::as_array).is_some_and(|words| !words.contains(&kind["default"]))
    {
        kind.shift_remove("default");
    }
    let Json::Object(mut keywords) = schema else { return own.clone() };
    keywords.retain(|keyword, _| keyword != "$schema" || own.contains_key(keyword));
    keywords
}

fn definition_name(index: usize) -> String {
    format!("{FILE_PREFIX}{index}")
}

/// Makes an anchor's name unique to its file, since two bundled files may use the same name.
fn anchor(name: &str, home: &str) -> String {
    format!("{name}{}", home.trim_start_matches("/$defs/"))
}

fn has_inner_id(schema: &Json) -> bool {
    let holds_id = |inner: &Json| inner.get("$id").is_some_and(Json::is_string) || has_inner_id(inner);
    match schema {
        Json::Object(keywords) => keywords.values().any(holds_id),
        Json::Array(schemas) => schemas.iter().any(holds_id),
        _ => false,
    }
}

struct Bundler<'a> {
    files: &'a mut Files,
    found: Vec<(PathBuf, Node)>,
    /// Whether any subschema has an `$id`. A reference may then name that subschema rather than a file.
    has_ids: bool,
    /// Draft 4 writes exclusive bounds as OpenAPI 3.0 does, so they must not be rewritten.
    is_draft_4: bool,
    dialect: Dialect,
    targets: HashSet<String>,
}

impl Bundler<'_> {
    /// Rewrites each reference in `schema` to point into the bundle. `home` is the JSON pointer of its file there.
    fn redirect(&mut self, schema: &mut Json, folder: &Path, home: &str) -> Result<(), Diagnostic> {
        let keywords = match schema {
            Json::Object(keywords) => keywords,
            Json::Array(schemas) => {
                return schemas.iter_mut().try_for_each(|it| self.redirect(it, folder, home));
            }
            _ => return Ok(()),
        };
        if keywords.get("format").is_some_and(|format| format == "graph") {
            *keywords = graph_schema((self.dialect.graph)(), keywords);
        }
        for (keyword, value) in &mut *keywords {
            match value {
                Json::String(reference) if keyword == "$ref" => {
                    *reference = self.target(reference, folder, home)?;
                    self.count_target(reference)?;
                }
                Json::String(reference) if keyword == "$dynamicRef" => self.count_target(reference)?,
                Json::String(name) if keyword == "$anchor" => *name = anchor(name, home),
                Json::Object(named) if NAMED.contains(&keyword.as_str()) => {
                    named.values_mut().try_for_each(|inner| self.redirect(inner, folder, home))?;
                }
                _ if DATA.contains(&keyword.as_str()) => {}
                _ => self.redirect(value, folder, home)?,
            }
        }
        if self.dialect.nullable == Nullable::AllowsNull {
            openapi::allow_null(keywords);
        }
        if !self.is_draft_4 {
            openapi::numeric_exclusive_bounds(keywords);
        }
        Ok(())
    }

    fn count_target(&mut self, reference: &str) -> Result<(), Diagnostic> {
        self.targets.insert(reference.to_owned());
        if self.targets.len() > MOST_TARGETS {
            let message = format!("the schema's `$ref`s lead to more than {MOST_TARGETS} different places");
            return Err(
                Diagnostic::error("limit", message).with_hint("keep only the definitions that are used")
            );
        }
        Ok(())
    }

    fn target(&mut self, reference: &str, folder: &Path, home: &str) -> Result<String, Diagnostic> {
        let (file, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        if file.contains(':') || self.has_ids {
            return Ok(reference.to_owned());
        }
        let within = |home: &str| match fragment.chars().next() {
            None | Some('/') => format!("#{home}{fragment}"),
            Some(_) => format!("#{}", anchor(fragment, home)),
        };
        if file.is_empty() {
            return Ok(within(home));
        }
        let path = folder.join(&*percent_decode_str(file).decode_utf8_lossy());
        let source = self.files.read(&path)?;
        let known = self.found.iter().position(|(_, node)| Arc::ptr_eq(node.source(), &source));
        let index = known.unwrap_or(self.found.len());
        if index == MOST_FILES {
            return Err(Diagnostic::error("schema", format!("the schema refers to over {MOST_FILES} files")));
        }
        if known.is_none() {
            self.found.push((path.clone(), self.files.document(&path)?));
        }
        Ok(within(&format!("/$defs/{}", definition_name(index))))
    }
}
