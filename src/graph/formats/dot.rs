//! Reads and writes Graphviz's DOT. Subgraphs, ports and HTML labels aren't supported.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::{
    EDGE_FIELDS, Element, ElementGraph, Fields, GRAPH_FIELDS, MAX_ELEMENTS, NODE_FIELDS, ParseError,
    check_size,
};

/// Graphviz 2 can't scan 16 KiB of a string at once, so longer ones are continued on the next line.
const LONGEST_LINE: usize = 4096;
/// Defaults, and the attributes of a chain of edges, are copied to each element, so a small file could fill any memory.
const MOST_COPIED_MIB: usize = 512;

fn quoted(text: Option<&str>) -> String {
    let (mut quoted, mut line_start) = (String::from('"'), 0);
    for character in text.unwrap_or_default().chars() {
        if quoted.len() - line_start >= LONGEST_LINE {
            quoted.push_str("\\\n");
            line_start = quoted.len();
        }
        match character {
            '\\' | '"' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

fn unquoted(token: &str) -> String {
    let Some(inner) = token.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return token.to_owned();
    };
    let (mut text, mut characters) = (String::new(), inner.chars());
    while let Some(character) = characters.next() {
        match if character == '\\' { characters.next() } else { None } {
            None => text.push(character),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('\n') => {}
            Some(plain @ ('"' | '\\')) => text.push(plain),
            Some(other) => text.extend(['\\', other]),
        }
    }
    text
}

pub(super) fn write(
    head: &Element,
    nodes: impl Iterator<Item = Element>,
    edges: impl Iterator<Item = Element>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let list = |flat: &Element, fields: Fields| {
        flat.data(fields)
            .map(|(key, text)| format!("{key}={}", quoted(Some(text))))
            .collect::<Vec<_>>()
            .join(", ")
    };
    writeln!(output, "digraph {{\n  graph [{}];", list(head, GRAPH_FIELDS))?;
    for node in nodes {
        writeln!(output, "  {} [{}];", quoted(node.get("id")), list(&node, NODE_FIELDS))?;
    }
    for edge in edges {
        let [source, target, label] = ["source", "target", "relation"].map(|key| quoted(edge.get(key)));
        writeln!(output, "  {source} -> {target} [label={label}, {}];", list(&edge, EDGE_FIELDS))?;
    }
    writeln!(output, "}}")
}

/// Matches a comment (group 1), a name (group 2), or punctuation.
static TOKEN: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(r#"(?s)(//[^\n]*|/\*.*?\*/|(?m:^)#[^\n]*)|("(?:[^"\\]|\\.)*"|-?[\w.]+)|->|--|\S"#)
});

struct Token<'a> {
    text: &'a str,
    is_name: bool,
    range: Range<usize>,
}

struct Parser<'a, I: Iterator<Item = Token<'a>>> {
    tokens: std::iter::Peekable<I>,
    end: usize,
    graph: ElementGraph,
    positions: HashMap<String, usize>,
    /// The default attributes set so far by `node [...]` and by `edge [...]`.
    defaults: [Vec<(String, String)>; 2],
    copied_bytes: usize,
}

fn bytes_of(attributes: &[(String, String)]) -> usize {
    attributes.iter().map(|(key, text)| size_of::<(String, String)>() + key.len() + text.len()).sum()
}

pub(super) fn read(text: &str) -> Result<ElementGraph, ParseError> {
    let pattern = TOKEN.as_ref().map_err(|error| (error.to_string(), 0..0))?;
    // Counting the edges first is much cheaper than building them, and one statement can have any number.
    let arrows = pattern.find_iter(text).filter(|found| matches!(found.as_str(), "->" | "--"));
    check_size(arrows.take(MAX_ELEMENTS + 1).count(), 0..0)?;
    let tokens = pattern.captures_iter(text).filter(|found| found.get(1).is_none()).map(|found| {
        let whole = found.get_match();
        Token { text: whole.as_str(), is_name: found.get(2).is_some(), range: whole.range() }
    });
    let (graph, positions, defaults) = Default::default();
    let mut parser =
        Parser { tokens: tokens.peekable(), end: text.len(), graph, positions, defaults, copied_bytes: 0 };
    parser.eat("strict");
    parser.graph.is_undirected = parser.eat("graph");
    if !parser.graph.is_undirected {
        parser.expect("digraph")?;
    }
    parser.tokens.next_if(|token| token.is_name);
    parser.expect("{")?;
    while !parser.eat("}") {
        parser.statement()?;
        parser.eat(";");
        check_size(parser.graph.nodes.len() + parser.graph.edges.len(), 0..0)?;
    }
    if parser.tokens.peek().is_some() { Err(parser.unexpected("the end")) } else { Ok(parser.graph) }
}

impl<'a, I: Iterator<Item = Token<'a>>> Parser<'a, I> {
    fn eat(&mut self, wanted: &str) -> bool {
        self.tokens.next_if(|token| token.text.eq_ignore_ascii_case(wanted)).is_some()
    }

    fn unexpected(&mut self, wanted: &str) -> ParseError {
        let range = self.tokens.peek().map_or(self.end..self.end, |token| token.range.clone());
        let is_beyond =
            self.tokens.peek().is_some_and(|token| ["subgraph", "{", ":", "<"].contains(&token.text));
        (
            format!(
                "expected {wanted}{}",
                if is_beyond { "; subgraphs, ports and HTML can't be read" } else { "" }
            ),
            range,
        )
    }

    fn expect(&mut self, wanted: &str) -> Result<(), ParseError> {
        if self.eat(wanted) { Ok(()) } else { Err(self.unexpected(&format!("`{wanted}`"))) }
    }

    fn name(&mut self) -> Result<(String, Range<usize>), ParseError> {
        let token =
            self.tokens.next_if(|token| token.is_name && !token.text.eq_ignore_ascii_case("subgraph"));
        let token = token.ok_or_else(|| self.unexpected("a name"))?;
        let mut name = unquoted(token.text);
        while self.eat("+") {
            let more = self.tokens.next_if(|token| token.is_name && token.text.starts_with('"'));
            name += &unquoted(more.ok_or_else(|| self.unexpected("a quoted string"))?.text);
        }
        Ok((name, token.range))
    }

    fn attributes(&mut self) -> Result<Vec<(String, String)>, ParseError> {
        let mut attributes = Vec::new();
        while self.eat("[") {
            while !self.eat("]") {
                let (key, _) = self.name()?;
                self.expect("=")?;
                attributes.push((key, self.name()?.0));
                let _ = self.eat(",") || self.eat(";");
            }
        }
        Ok(attributes)
    }

    fn count_copies(&mut self, bytes: usize, copies: usize, range: &Range<usize>) -> Result<(), ParseError> {
        self.copied_bytes = self.copied_bytes.saturating_add(bytes.saturating_mul(copies));
        if self.copied_bytes > MOST_COPIED_MIB << 20 {
            let cause = format!(
                "the attributes that nodes and edges share come to more than the limit of {MOST_COPIED_MIB} MiB"
            );
            return Err((cause, range.clone()));
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<(), ParseError> {
        if let Some(keyword) = ["node", "edge", "graph"].iter().position(|keyword| self.eat(keyword)) {
            let attributes = self.attributes()?;
            self.defaults.get_mut(keyword).unwrap_or(&mut self.graph.head.attributes).extend(attributes);
            return Ok(());
        }
        let mut chain = vec![self.name()?];
        if self.eat("=") {
            let (value, _) = self.name()?;
            self.graph.head.attributes.push((chain.remove(0).0, value));
            return Ok(());
        }
        while self.eat("->") || self.eat("--") {
            chain.push(self.name()?);
        }
        let attributes = self.attributes()?;
        if let edges @ 1.. = chain.len() - 1 {
            self.count_copies(bytes_of(&self.defaults[1]), edges, &chain[0].1)?;
            self.count_copies(bytes_of(&attributes), edges - 1, &chain[0].1)?;
        }
        for (id, range) in &chain {
            let position = *self.positions.entry(id.clone()).or_insert(self.graph.nodes.len());
            if position == self.graph.nodes.len() {
                self.count_copies(bytes_of(&self.defaults[0]), 1, range)?;
                self.graph.nodes.push(Element {
                    attributes: self.defaults[0].clone(),
                    range: range.clone(),
                    ..Element::default()
                });
            }
            let own = attributes.iter().filter(|_| chain.len() == 1).cloned();
            let known = &mut self.graph.nodes[position].attributes;
            known.retain(|(key, _)| key != "id");
            known.extend(own.chain([("id".to_owned(), id.clone())]));
            // Graphviz writes the label `\N` to mean the node's id.
            known
                .iter_mut()
                .filter(|(key, text)| key == "label" && text == "\\N")
                .for_each(|(_, text)| text.clone_from(id));
        }
        for pair in chain.windows(2) {
            let ends = [("source".to_owned(), pair[0].0.clone()), ("target".to_owned(), pair[1].0.clone())];
            let attributes = self.defaults[1].iter().chain(&attributes).cloned().chain(ends).collect();
            self.graph.edges.push(Element {
                attributes,
                range: pair[0].1.start..pair[1].1.end,
                ..Element::default()
            });
        }
        Ok(())
    }
}
