//! GraphML, including what yEd, Gephi, NetworkX and igraph write.

use std::io::{self, Write};

use foldhash::HashMap;
use roxmltree::{Document, Node};
use serde_json::Value as Json;

use super::{
    EDGE_FIELDS, Element, ElementGraph, FieldType, Fields, GRAPH_FIELDS, NODE_FIELDS, ParseError, check_size,
    number,
};

/// Escapes text for XML. Tabs and line breaks are escaped too, since an XML parser would normalise them.
fn escaped(text: &str) -> String {
    let escape =
        |it: char| if "<>&\"\t\n\r".contains(it) { format!("&#{};", u32::from(it)) } else { it.to_string() };
    text.chars().map(escape).collect()
}

pub(super) fn write(
    head: &Element,
    nodes: impl Iterator<Item = Element>,
    edges: impl Iterator<Item = Element>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let data = |flat: &Element, owner: &str, fields: Fields| -> String {
        flat.data(fields)
            .map(|(key, text)| format!(r#"<data key="{owner}.{key}">{}</data>"#, escaped(text)))
            .collect()
    };
    let name =
        |flat: &Element, key: &str| format!(r#"{key}="{}""#, escaped(flat.get(key).unwrap_or_default()));
    writeln!(output, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(output, r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#)?;
    for (owner, fields) in [("graph", GRAPH_FIELDS), ("node", NODE_FIELDS), ("edge", EDGE_FIELDS)] {
        for (key, field_type) in fields {
            let ty = match field_type {
                FieldType::Float | FieldType::Time => "double",
                FieldType::Integer => "long",
                FieldType::Text | FieldType::Json => "string",
            };
            writeln!(
                output,
                r#"<key id="{owner}.{key}" for="{owner}" attr.name="{key}" attr.type="{ty}"/>"#
            )?;
        }
    }
    writeln!(output, r#"<graph edgedefault="directed">{}"#, data(head, "graph", GRAPH_FIELDS))?;
    for node in nodes {
        writeln!(output, "<node {}>{}</node>", name(&node, "id"), data(&node, "node", NODE_FIELDS))?;
    }
    for edge in edges {
        let ends = format!("{} {}", name(&edge, "source"), name(&edge, "target"));
        writeln!(output, "<edge {ends}>{}</edge>", data(&edge, "edge", EDGE_FIELDS))?;
    }
    writeln!(output, "</graph>\n</graphml>")
}

fn children<'a>(parent: Node<'a, 'a>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(move |child| child.tag_name().name() == tag)
}

/// Joins an element's text nodes, which comments may have split.
fn text_of(element: Node<'_, '_>) -> String {
    element.children().filter(Node::is_text).filter_map(|part| part.text()).collect()
}

/// A `key` element, which declares an attribute.
struct Key<'a> {
    name: &'a str,
    /// The tag of the elements that can have it, or `all`.
    owner: &'a str,
    ty: &'a str,
    default: Option<String>,
    /// yEd keeps shapes and colours under such a key.
    is_drawing: bool,
}

impl<'a> Key<'a> {
    fn of(element: Node<'a, 'a>) -> Self {
        Self {
            name: element.attribute("attr.name").or(element.attribute("id")).unwrap_or_default(),
            owner: element.attribute("for").unwrap_or("all"),
            ty: element.attribute("attr.type").unwrap_or("string"),
            default: children(element, "default").next().and_then(plain_text).filter(|it| !it.is_empty()),
            is_drawing: element.has_attribute("yfiles.type"),
        }
    }

    fn applies_to(&self, element: Node<'_, '_>) -> bool {
        self.owner == "all" || self.owner == element.tag_name().name()
    }

    /// Text that JSON can't hold as the declared type, such as `NaN`, stays text.
    fn value(&self, text: &str) -> Json {
        let typed = match (self.ty, text.trim().to_ascii_lowercase().as_str()) {
            ("boolean", "true" | "1") => Some(true.into()),
            ("boolean", "false" | "0") => Some(false.into()),
            ("int" | "integer" | "long", text) => number(text),
            ("float" | "double", text) => number(text).and_then(|it| it.as_f64()).map(Json::from),
            _ => None,
        };
        typed.unwrap_or_else(|| text.into())
    }
}

/// Returns the text of an element that holds no other elements.
fn plain_text(element: Node<'_, '_>) -> Option<String> {
    element.first_element_child().is_none().then(|| text_of(element))
}

/// Returns the first label that yEd has drawn on a node or an edge.
fn drawn_label(element: Node<'_, '_>) -> Option<String> {
    let label = |part: Node<'_, '_>| match part.tag_name().name() {
        "NodeLabel" | "EdgeLabel" | "Label.Text" => Some(text_of(part).trim().to_owned()),
        "Label" => part.attribute("Text").map(str::to_owned),
        _ => None,
    };
    children(element, "data").flat_map(|data| data.descendants()).filter_map(label).find(|it| !it.is_empty())
}

struct Keys<'a> {
    all: Vec<Key<'a>>,
    positions: HashMap<&'a str, usize>,
}

impl Keys<'_> {
    /// Reads an element. `own` names the XML attributes that identify it.
    fn flat(&self, element: Node<'_, '_>, fields: Fields, own: &[&str]) -> Element {
        let mut flat = Element { range: element.range(), ..Element::default() };
        let mut add = |key: &Key<'_>, text: String| {
            // Gephi writes `Weight`, `Label` and `Edge Label`. They stand for a field unless that is declared too.
            let is_declared =
                |name: &str| self.all.iter().any(|it| it.name == name && it.applies_to(element));
            let name = key.name.strip_prefix("Edge ").unwrap_or(key.name);
            let field =
                fields.iter().map(|(field, _)| *field).chain(["label"]).find(|field| {
                    *field == key.name || field.eq_ignore_ascii_case(name) && !is_declared(field)
                });
            match field {
                Some(field) => flat.attributes.push((field.to_owned(), text)),
                None if key.is_drawing || key.ty != "string" && text.trim().is_empty() => {}
                None => flat.properties.push((key.name.to_owned(), key.value(&text))),
            }
        };
        for key in self.all.iter().filter(|key| key.applies_to(element)) {
            key.default.iter().for_each(|text| add(key, text.clone()));
        }
        let mut has_own_label = false;
        for data in children(element, "data") {
            let Some((id, text)) = data.attribute("key").zip(plain_text(data)) else { continue };
            let undeclared = Key { name: id, owner: "all", ty: "string", default: None, is_drawing: false };
            let key = self.positions.get(id).map_or(&undeclared, |position| &self.all[*position]);
            has_own_label |= key.name == "label";
            add(key, text);
        }
        let drawn = drawn_label(element).filter(|_| !has_own_label);
        flat.attributes.extend(drawn.map(|label| ("label".to_owned(), label)));
        let own = own.iter().filter_map(|key| Some(((*key).to_owned(), element.attribute(*key)?.to_owned())));
        flat.attributes.extend(own);
        flat
    }

    fn node(&self, element: Node<'_, '_>) -> Element {
        let mut flat = self.flat(element, NODE_FIELDS, &["id"]);
        // igraph and Cytoscape number their nodes, and keep what each is called under `name`.
        let name = flat.properties.iter().rfind(|(key, _)| key == "name").and_then(|(_, name)| name.as_str());
        if let Some(name) = name.filter(|name| flat.get("label").is_none() && !name.trim().is_empty()) {
            flat.attributes.push(("label".to_owned(), name.to_owned()));
        }
        let group =
            element.parent().and_then(|graph| graph.parent()).filter(|it| it.tag_name().name() == "node");
        if let Some(id) = group.and_then(|group| group.attribute("id")) {
            flat.properties.insert(0, ("group".to_owned(), id.into()));
        }
        flat
    }
}

/// Counts the start tags of nodes and edges that have no namespace prefix.
fn count_start_tags(text: &str) -> usize {
    let is_element = |tag: &&str| {
        let rest = tag.strip_prefix("node").or_else(|| tag.strip_prefix("edge"));
        rest.is_some_and(|rest| rest.starts_with([' ', '\t', '\n', '/', '>']))
    };
    text.split('<').filter(is_element).count()
}

pub(super) fn read(text: &str) -> Result<ElementGraph, ParseError> {
    // The parser builds the whole tree, which takes many times the memory of the text.
    check_size(count_start_tags(text), 0..0)?;
    // The parser refuses a DTD, which rules out entity expansion and external entities.
    let document = Document::parse(text).map_err(|error| {
        let start: usize = text.split_inclusive('\n').take(error.pos().row as usize - 1).map(str::len).sum();
        (format!("this isn't XML that can be read: {error}"), start..start + 1)
    })?;
    let root = document.root_element();
    let graph = children(root, "graph").next().filter(|_| root.tag_name().name() == "graphml");
    let graph = graph
        .ok_or_else(|| ("this isn't GraphML: it has no `graph` in a `graphml`".to_owned(), root.range()))?;
    // A group's members lie in a graph inside its node, so this looks at every depth.
    let parts = |tag: &'static str| {
        let is_in_graph =
            |part: &Node<'_, '_>| part.parent().is_some_and(|it| it.tag_name().name() == "graph");
        graph.descendants().filter(move |part| part.tag_name().name() == tag).filter(is_in_graph)
    };
    if let Some(extra) = children(root, "graph").nth(1).or_else(|| parts("hyperedge").next()) {
        return Err(("only one graph can be read, without hyperedges".to_owned(), extra.range()));
    }
    check_size(parts("node").count() + parts("edge").count(), 0..0)?;
    let ids = children(root, "key")
        .enumerate()
        .filter_map(|(position, key)| Some((key.attribute("id")?, position)));
    let keys = Keys { all: children(root, "key").map(Key::of).collect(), positions: ids.collect() };
    let is_undirected = |edge: Node<'_, '_>| match edge.attribute("directed") {
        Some(directed) => directed == "false",
        None => graph.attribute("edgedefault") == Some("undirected"),
    };
    Ok(ElementGraph {
        head: keys.flat(graph, GRAPH_FIELDS, &[]),
        nodes: parts("node").map(|node| keys.node(node)).collect(),
        edges: parts("edge").map(|edge| keys.flat(edge, EDGE_FIELDS, &["source", "target"])).collect(),
        is_undirected: parts("edge").any(is_undirected),
    })
}
