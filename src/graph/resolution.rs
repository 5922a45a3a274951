//! Entity resolution: finds and merges similar nodes without comparing every pair.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use unicode_normalization::UnicodeNormalization;

use super::labels::{MAX_COMPARED_LENGTH, folded, similarity};
use super::{Event, Graph, Node, NodeIndex};
use crate::data::text as prose;

/// The lowest threshold allowed. Below it, two labels can be similar without sharing a trigram.
const MIN_SIMILARITY: f64 = 0.8;
const GRAM: usize = 3;
/// In shorter words, one letter more or less too often makes another word, as with `Paul` and `Paula`.
const SHORTEST_MISTYPED: usize = 6;
/// Locality-sensitive hashing: embeddings with a cosine of 0.9 share a key in some band 999 times in 1,000.
const BANDS: usize = 40;
const PLANES_PER_BAND: usize = 12;

/// An inverted index over the nodes in the first `slots` slots. Removed nodes stay in it, and lookups skip
/// them.
#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    postings: HashMap<u64, Vec<NodeIndex>>,
    slots: usize,
    /// The random hyperplanes: for each dimension, one sign bit for each plane.
    signs: Vec<[u64; (BANDS * PLANES_PER_BAND).div_ceil(64)]>,
}

/// A node's index keys: hashes of its label's trigrams and of its embedding's bands.
struct Keys {
    grams: Vec<u64>,
    bands: Vec<u64>,
}

impl Index {
    /// Clears the index if it covers this node. Call it when the node's keys have changed.
    pub fn invalidate(&mut self, node: NodeIndex) {
        if node.index() < self.slots {
            *self = Self::default();
        }
    }

    fn keys(&mut self, node: &Node) -> Keys {
        let padding = ['\0'; GRAM - 1];
        let padded: Vec<char> = padding.into_iter().chain(folded(&node.label)).chain(padding).collect();
        let mut with_digits = FixedState::default().build_hasher();
        digits(&node.label).for_each(|digit| digit.hash(&mut with_digits));
        let seed = FixedState::with_seed(with_digits.finish());
        let grams = padded
            .windows(GRAM)
            .filter(|_| padded.len() <= MAX_COMPARED_LENGTH)
            .map(|gram| seed.hash_one(gram));
        Keys { grams: grams.collect(), bands: self.bands(&node.embedding) }
    }

    /// Hashes which side of each random hyperplane an embedding lies on, one hash a band. Similar embeddings
    /// are likely to share a hash.
    fn bands(&mut self, embedding: &[f64]) -> Vec<u64> {
        if embedding.is_empty() {
            return Vec::new();
        }
        for dimension in self.signs.len()..embedding.len() {
            let mut random = fastrand::Rng::with_seed(dimension as u64);
            self.signs.push(std::array::from_fn(|_| random.u64(..)));
        }
        let is_above = |plane: usize| {
            let signed = |(value, signs): (&f64, &[u64; _])| {
                if signs[plane / 64] >> (plane % 64) & 1 == 1 { *value } else { -value }
            };
            embedding.iter().zip(&self.signs).map(signed).sum::<f64>() > 0.0
        };
        let sides = |band: usize| {
            (0..PLANES_PER_BAND)
                .fold(0_u32, |sides, at| sides << 1 | u32::from(is_above(band * PLANES_PER_BAND + at)))
        };
        (0..BANDS).map(|band| FixedState::default().hash_one((embedding.len(), band, sides(band)))).collect()
    }

    fn candidates(&self, mut keys: Keys, least: f64) -> Vec<NodeIndex> {
        let found = |key: &u64| self.postings.get(key).map_or(&[][..], Vec::as_slice);
        // An edit changes at most three trigrams, so a similar label shares one of any `3 * edits + 1` of
        // them. The rarest give the fewest candidates.
        let edits = (keys.grams.len() as f64 * (1.0 - least) / least) as usize;
        keys.grams.sort_by_key(|gram| found(gram).len());
        keys.grams.truncate(GRAM * edits + 1);
        let mut candidates: Vec<NodeIndex> =
            keys.grams.iter().chain(&keys.bands).flat_map(found).copied().collect();
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}

fn digits(label: &str) -> impl Iterator<Item = char> {
    label.chars().filter(|character| character.is_numeric())
}

/// Compares two nodes by embedding if both have one, and otherwise by label. Labels with different digits
/// score 0.
fn node_similarity(left: &Node, right: &Node, least: f64) -> f64 {
    if !left.embedding.is_empty() && left.embedding.len() == right.embedding.len() {
        let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(x, y)| x * y).sum::<f64>();
        let (left, right) = (&left.embedding, &right.embedding);
        return dot(left, right) / (dot(left, left) * dot(right, right)).sqrt();
    }
    let labels = [left, right].map(|node| folded(&node.label).collect::<Vec<_>>());
    let lengths = labels.each_ref().map(|label| label.len() as f64);
    let could_be = lengths[0].min(lengths[1]) > least * lengths[0].max(lengths[1]);
    if !could_be || !digits(&left.label).eq(digits(&right.label)) {
        return 0.0;
    }
    let similarity = similarity(&labels[0], &labels[1]);
    if similarity > least && has_same_words(&labels, least) { similarity } else { 0.0 }
}

/// Whether two labels have the same words, apart from accents, spacing, punctuation and typing mistakes.
///
/// Without this, the words that two labels share would hide that one says `Iran` and the other `Iraq`.
fn has_same_words(labels: &[Vec<char>; 2], least: f64) -> bool {
    let is_accent = |it: &char| ('\u{300}'..='\u{36f}').contains(it);
    let texts = labels.each_ref().map(|label| -> String {
        label
            .iter()
            .copied()
            .nfkd()
            .filter(|it| !is_accent(it) && !prose::APOSTROPHES.contains(it))
            .nfc()
            .collect()
    });
    let [left, right] = texts
        .each_ref()
        .map(|text| prose::words(text).map(|word| word.chars().collect()).collect::<Vec<Vec<_>>>());
    let is_same =
        |(left, right): (&Vec<char>, &Vec<char>)| similarity(left, right) > least || is_mistyped(left, right);
    left.concat() == right.concat() || left.len() == right.len() && left.iter().zip(&right).all(is_same)
}

/// Whether two words differ by a plural `s`, by one letter left out of the middle, or by two letters swapped.
fn is_mistyped(left: &[char], right: &[char]) -> bool {
    let (short, long) = if left.len() <= right.len() { (left, right) } else { (right, left) };
    let shared = short.iter().zip(long).take_while(|(left, right)| left == right).count();
    let is_slip = match (&short[shared..], &long[shared..]) {
        ([], rest) => rest.is_empty() || rest == ['s'],
        ([a, b, rest @ ..], [c, d, others @ ..]) if (a, b) == (d, c) && rest == others => true,
        (rest, others) => shared > 0 && others.get(1..) == Some(rest),
    };
    left == right || is_slip && long.len() >= SHORTEST_MISTYPED
}

fn check(least: f64) -> Result<(), String> {
    let message = || format!("a likeness to merge at lies between {MIN_SIMILARITY} and 1, unlike {least}");
    (MIN_SIMILARITY..=1.0).contains(&least).then_some(()).ok_or_else(message)
}

impl Graph {
    /// Returns the most similar older node, if its similarity exceeds `least`. Call it for nodes in ascending
    /// order, since it extends the index as it goes.
    fn most_similar_older(&self, index: &mut Index, at: NodeIndex, least: f64) -> Option<(NodeIndex, f64)> {
        for older in (index.slots..at.index()).map(NodeIndex::new) {
            let Some(keys) = self.node(older).map(|node| index.keys(node)) else { continue };
            keys.grams
                .into_iter()
                .chain(keys.bands)
                .for_each(|key| index.postings.entry(key).or_default().push(older));
        }
        index.slots = index.slots.max(at.index());
        let (node, keys) = self.node(at).map(|node| (node, index.keys(node)))?;
        let scored = index.candidates(keys, least).into_iter().filter(|other| *other < at);
        let scored =
            scored.filter_map(|other| Some((other, node_similarity(self.node(other)?, node, least))));
        scored
            .filter(|(_, similarity)| *similarity > least)
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
    }

    /// Returns `(older node, node, similarity)` for each node whose most similar older node exceeds `least`.
    pub fn alike_pairs(&self, least: f64) -> Result<Vec<(NodeIndex, NodeIndex, f64)>, String> {
        check(least)?;
        let mut index = Index::default();
        let pair = |(at, _)| {
            self.most_similar_older(&mut index, at, least).map(|(older, similarity)| (older, at, similarity))
        };
        Ok(self.nodes().filter_map(pair).collect())
    }

    /// Merges each node added since the last call into its most similar older node, if that exceeds `least`.
    pub(super) fn merge_alike(&mut self, least: f64, events: &mut Vec<Event>) -> Result<(), String> {
        check(least)?;
        let mut index = std::mem::take(&mut self.similarity_index);
        let first_new =
            self.slots.raw_nodes().partition_point(|slot| slot.weight.number <= self.ledger.resolved);
        for at in (first_new..self.slots.node_count()).map(NodeIndex::new) {
            events.extend(
                self.most_similar_older(&mut index, at, least).and_then(|(older, _)| self.merge(older, at)),
            );
        }
        (self.similarity_index, self.ledger.resolved) = (index, self.ledger.last_number);
        Ok(())
    }
}
