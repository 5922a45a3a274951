//! Finds where in a half-written document the cursor is.
//!
//! The text is cut at the cursor and given a marker there, and its brackets are closed. Then it parses.

use super::walk;
use crate::data::document::{Document, Node, Part, Path};
use crate::diagnostic::{Source, Span};

const MARKER: &str = "outweigh_cursor";

/// The key or the value that is being typed.
pub(in crate::lsp) struct Place {
    /// `*` is an item of a list. If a key is being typed, that is the last step.
    pub path: Path,
    pub part: Part,
    /// What has been typed of it, without an opening quote.
    pub typed: Span,
    /// The keys of the same map that come before it.
    pub earlier_keys: Vec<String>,
}

impl Place {
    pub fn at(cursor: &Span) -> Option<Self> {
        let before = &cursor.source().text[..cursor.range().start];
        let kept = before.trim_end_matches(|it: char| !it.is_whitespace() && !"[]{},:\"'".contains(it));
        let typed = cursor.source().span(kept.len()..before.len());
        if typed.text().starts_with('#') {
            return None;
        }
        // If there is a mistake higher up, the last entry of the top level may still parse alone.
        let starts_entry = |at: &usize| !kept[*at..].starts_with([' ', '\t', '\n', '#', ']', '}']);
        let last_entry = kept.rmatch_indices('\n').map(|(at, _)| at + 1).find(starts_entry);
        [Some(0), last_entry].into_iter().flatten().find_map(|start| Self::in_text(&kept[start..], &typed))
    }

    fn in_text(text: &str, typed: &Span) -> Option<Self> {
        let closers = closers(text);
        let starts_line = text.rsplit('\n').next().is_some_and(|line| line.trim().is_empty());
        let colon = if starts_line && closers.is_empty() { ":" } else { "" };
        let source = Source::new("cursor.yaml", format!("{text}{MARKER}{colon}{closers}"));
        let root = Node::from(Document::parse_all(&source).ok()?.pop()?);
        let mut place = None;
        walk(&root, root.json(), &mut Vec::new(), &mut |node, path, part, text| {
            if text == MARKER {
                let holder = root.descendant(&node.path()[..node.path().len().saturating_sub(1)]);
                let earlier_keys =
                    holder.json().as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
                let path = path.iter().map(|step| (*step).to_owned()).collect();
                place = Some(Self { path, part, typed: typed.clone(), earlier_keys });
            }
        });
        place
    }
}

/// The quote and the brackets that the text leaves open, innermost first.
fn closers(text: &str) -> String {
    let mut open = Vec::new();
    for line in text.lines() {
        open.pop_if(|it| matches!(it, '"' | '\''));
        // A quote or a bracket is ordinary text unless it starts a value.
        let (mut starts_value, mut previous) = (true, ' ');
        for character in line.chars() {
            match (open.last(), character) {
                (Some('"'), '"') if previous == '\\' => {}
                (Some(closer), _) if *closer == character => drop(open.pop()),
                (Some('"' | '\''), _) => {}
                (_, '#') if previous == ' ' => break,
                (_, '"' | '\'') if starts_value => open.push(character),
                (_, '[') if starts_value => open.push(']'),
                (_, '{') if starts_value => open.push('}'),
                _ => {}
            }
            let separates =
                matches!(character, ':' | '-') || !open.is_empty() && matches!(character, '[' | '{' | ',');
            (starts_value, previous) = (separates || starts_value && character == ' ', character);
        }
    }
    open.into_iter().rev().collect()
}
