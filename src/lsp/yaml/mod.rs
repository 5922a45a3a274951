//! What the keys and values of a policy's YAML and JSON files stand for.

mod cursor;
mod formats;
mod meaning;

use serde_json::Value as Json;

pub(super) use self::cursor::Place;
pub(super) use self::formats::own_schemas;
pub(super) use self::meaning::{Meaning, meaning, steps_of, symbol_at};
use super::discovery::Role;
use crate::data::document::{Node, Part};
use crate::lang::symbols::{ANY_KEY, Occurrence, Symbol};

/// Calls `visit` with each key and each text in a document, and with its path, in which [`ANY_KEY`] stands for an
/// item of a list.
pub(super) fn walk<'a>(
    node: &Node,
    json: &'a Json,
    path: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&Node, &[&str], Part, &str),
) {
    match json {
        Json::String(text) => visit(node, path, Part::Value, text),
        Json::Array(items) => {
            path.push(ANY_KEY);
            items.iter().enumerate().for_each(|(at, item)| walk(&node.child(at), item, path, visit));
            path.pop();
        }
        Json::Object(entries) => {
            for (key, value) in entries {
                let child = node.child(key);
                path.push(key);
                visit(&child, path, Part::Key, key);
                walk(&child, value, path, visit);
                path.pop();
            }
        }
        _ => {}
    }
}

/// The places in a document that name a symbol.
pub(super) fn occurrences(role: Role, root: &Node) -> Vec<Occurrence> {
    let mut found = Vec::new();
    walk(root, root.json(), &mut Vec::new(), &mut |node, path, part, text| {
        let Some(meaning) = meaning(role, path, part) else { return };
        // Text with escapes is spelt otherwise in the file, so its parts have no positions.
        let Some(span) = Some(node.span(part).unquoted()).filter(|span| span.text() == text) else { return };
        let mut add =
            |span, symbol, is_definition| found.push(Occurrence { span, symbol, ty: None, is_definition });
        match meaning {
            Meaning::Field { path, is_definition } if part == Part::Key => {
                add(span, Symbol::Field(path), is_definition)
            }
            Meaning::Declaration(keyword) => add(span, Symbol::declaration(keyword, text), false),
            Meaning::Option { is_definition } => add(span, Symbol::Option(text.to_owned()), is_definition),
            Meaning::Path { root } => {
                let (mut path, steps) = steps_of(root, span.text());
                for step in steps {
                    path.push(step.to_owned());
                    add(span.part(step), symbol_at(&path), false);
                }
            }
            Meaning::Field { .. } | Meaning::Profile | Meaning::File => {}
        }
    });
    found
}
