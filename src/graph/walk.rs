//! Retrieves memories by a best-first walk that starts from the nodes that a query mentions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::labels::{MAX_COMPARED_LENGTH, folded, similarity};
use super::{Graph, NodeIndex, WalkSettings, Way};
use crate::data::text as prose;
use crate::data::text::Script;

/// A term is up to this many words in a row, or the whole query.
const LONGEST_TERM: usize = 6;
const MAX_WORDS: usize = 200;

/// What a walk found. It is empty if the query names no node.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Walk {
    /// The memories that were reached, best first.
    pub memories: Vec<ReachedMemory>,
    /// The nodes, in the order in which they were visited.
    pub nodes: Vec<ReachedMemory>,
}

/// A memory or a node that a walk reached.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReachedMemory {
    /// The id of the memory or the node.
    pub id: Arc<str>,
    /// The walk's score. A memory's score is the sum of the scores of the nodes that hold it.
    pub score: f64,
    /// The labels on the path from a starting node to this node, or to the best node that holds this memory.
    pub path: Vec<Arc<str>>,
}

/// A normalised run of words. `mask` is a bit set of its characters, which gives a cheap lower bound on edit
/// distance.
struct Term {
    characters: Vec<char>,
    mask: u64,
}

impl Term {
    fn new(words: &[&str]) -> Self {
        let mut characters = Vec::new();
        for (position, word) in words.iter().enumerate() {
            let is_spaced = position > 0 && !is_unspaced(words[position - 1]) && !is_unspaced(word);
            characters.extend(is_spaced.then_some(' ').into_iter().chain(folded(word)));
        }
        Self { mask: characters.iter().fold(0, |mask, it| mask | 1 << (u32::from(*it) % 64)), characters }
    }

    fn is_like(&self, other: &Self, least: f64) -> bool {
        let (length, other_length) = (self.characters.len(), other.characters.len());
        let unshared = (self.mask & !other.mask).count_ones().max((other.mask & !self.mask).count_ones());
        let (fewest_edits, longest) =
            (length.abs_diff(other_length).max(unshared as usize), length.max(other_length));
        (1..=MAX_COMPARED_LENGTH).contains(&longest)
            && (longest - fewest_edits) as f64 / longest as f64 > least
            && self.signs().eq(other.signs())
            && similarity(&self.characters, &other.characters) > least
    }

    /// `C++ developer` and `C# developer` are spelled nearly alike, but name different things.
    fn signs(&self) -> impl Iterator<Item = &char> {
        self.characters.iter().filter(|it| matches!(it, '+' | '#'))
    }
}

fn is_unspaced(word: &str) -> bool {
    Script::starting(word) == Script::Unspaced
}

/// An apostrophe splits a word here, so that `Ada's` names `Ada`.
fn words(text: &str) -> Vec<&str> {
    prose::words(text)
        .flat_map(|word| word.split(prose::APOSTROPHES))
        .filter(|word| !word.is_empty())
        .collect()
}

/// Returns the words with a space before and after each, so that a search in it finds only whole words.
fn padded(words: &[&str]) -> String {
    format!(" {} ", folded(&words.join(" ")).collect::<String>())
}

impl Graph {
    /// Returns the nodes that the query mentions: those with a label or alias that is similar to one of its
    /// terms.
    fn mentioned_in(&self, query: &str, least: f64) -> Vec<NodeIndex> {
        let query: String = prose::composed(&prose::usual_width(query)).collect();
        let all = words(&query);
        let (whole_query, all) = (padded(&all), &all[..all.len().min(MAX_WORDS)]);
        let mut terms = Vec::new();
        for run in (1..=LONGEST_TERM).flat_map(|length| all.windows(length)).chain([all]) {
            let Some((last, earlier)) = run.split_last() else { continue };
            let endings = prose::without_particle(last).chain([*last]);
            terms.extend(endings.map(|last| Term::new(&[earlier, &[last]].concat())));
        }
        let is_named = |name: &str| {
            let name = prose::usual_width(name);
            let words = &words(&name)[..];
            let term = Term::new(&words[..words.len().min(MAX_WORDS)]);
            // Most words of a script without spaces are one character, so its labels outgrow the longest term.
            let is_quoted =
                || words.iter().any(|word| is_unspaced(word)) && whole_query.contains(&padded(words));
            terms.iter().any(|other| other.is_like(&term, least)) || is_quoted()
        };
        self.nodes().filter(|(_, node)| node.names().any(is_named)).map(|(index, _)| index).collect()
    }

    pub fn walk(&self, query: &str, settings: WalkSettings) -> Walk {
        let way = if settings.both_ways { Way::Both } else { Way::Out };
        // Non-negative scores sort like their bits. Ties go to the shallower node, then to the older.
        let step = |score: f64, depth: u8, index, from: Option<usize>| {
            (score.to_bits(), Reverse((depth, index, from)))
        };
        let starts = self.mentioned_in(query, settings.likeness).into_iter();
        let mut waiting: BinaryHeap<_> = starts.map(|index| step(1.0, 0, index, None)).collect();
        let (mut walk, mut visited, mut positions) =
            (Walk::default(), foldhash::HashSet::default(), HashMap::default());
        while walk.nodes.len() < settings.nodes
            && let Some((score, Reverse((depth, index, from)))) = waiting.pop()
        {
            let (score, Some(node)) =
                (f64::from_bits(score), self.node(index).filter(|_| visited.insert(index)))
            else {
                continue;
            };
            let mut path = from.map(|from| walk.nodes[from].path.clone()).unwrap_or_default();
            path.push(Arc::clone(&node.label));
            for memory in &node.memories {
                let position = *positions.entry(memory).or_insert(walk.memories.len());
                if position == walk.memories.len() {
                    walk.memories.push(ReachedMemory {
                        id: Arc::clone(memory),
                        score: 0.0,
                        path: path.clone(),
                    });
                }
                walk.memories[position].score += score;
            }
            let damped = score * settings.damping.powi(i32::from(depth));
            for (_, edge, other) in self.links(index, way).filter(|_| depth < settings.depth) {
                waiting.push(step(damped * self.weight(edge), depth + 1, other, Some(walk.nodes.len())));
            }
            walk.nodes.push(ReachedMemory { id: Arc::clone(&node.id), score, path });
        }
        walk.memories.sort_by(|left, right| right.score.total_cmp(&left.score));
        walk.memories.truncate(settings.memories);
        walk
    }
}
