//! Choosing the memories that say most about a query in the fewest tokens.
//!
//! ```
//! use outweigh::context::{Memories, Memory, Query};
//!
//! let mut memories = Memories::default();
//! memories.add(Memory::new("a", "The launch moved to March."))?;
//! memories.add(Memory::new("b", "Lunch was late."))?;
//! assert_eq!(memories.select(&Query::new("When is the launch?"))?.selected, ["a"]);
//! # Ok::<(), outweigh::Error>(())
//! ```

mod bottleneck;
mod memory;
mod selection;
mod vectors;
mod words;

use std::collections::HashMap;

pub(crate) use self::memory::tokens_in;
pub use self::memory::{Layer, Memory};
pub(crate) use self::selection::Settings;
pub use self::selection::{Method, Query, Reason, Selection};
use self::vectors::Vectors;
use self::words::Words;
use crate::diagnostic::{Diagnostic, Error, abridge};

/// A set of memories, indexed for repeated queries. Memories can be added at any time.
#[derive(Debug, Default)]
pub struct Memories {
    /// The memories in order of insertion. Their embeddings are moved to `vectors`.
    all: Vec<Memory>,
    /// The fields of each memory that selection reads, packed together so that scanning them is fast.
    summaries: Vec<Summary>,
    positions: HashMap<Box<str>, usize>,
    /// The position of the latest memory in each thread.
    threads: HashMap<Option<String>, usize>,
    vectors: Vectors,
    words: Words,
    tokens: u64,
}

#[derive(Clone, Copy, Debug)]
struct Summary {
    tokens: u32,
    importance: f32,
    layer: Layer,
    /// The position of the previous memory in the thread, or this memory's own if it is the first.
    previous: u32,
}

/// The form in which two memories are compared: a unit embedding, or a set of word stems.
pub(crate) enum Signature<'a> {
    Direction(&'a [f32]),
    /// The distinct stems, sorted.
    Stems(Vec<String>),
}

impl Signature<'_> {
    /// Returns the cosine of two embeddings, or the Jaccard similarity of two sets of stems.
    pub fn similarity(&self, other: &Self) -> f64 {
        match (self, other) {
            (Self::Direction(left), Self::Direction(right)) => vectors::dot(left, right).into(),
            (Self::Stems(left), Self::Stems(right)) => {
                let shared = left.iter().filter(|stem| right.binary_search(stem).is_ok()).count();
                shared as f64 / (left.len() + right.len() - shared).max(1) as f64
            }
            _ => 0.0,
        }
    }
}

impl Memories {
    /// Appends a memory. Its id must be new, and any embedding must have the same dimensions as the others.
    pub fn add(&mut self, memory: Memory) -> Result<(), Error> {
        if self.position(&memory.id).is_some() {
            return Err(Diagnostic::error(
                "duplicate",
                format!("another memory has the id `{}`", abridge(&memory.id)),
            )
            .into());
        }
        self.check(&memory)?;
        self.put(memory);
        Ok(())
    }

    /// The number of memories.
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Whether the set has no memories.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The memory with an id, without its embedding.
    pub fn get(&self, id: &str) -> Option<&Memory> {
        self.all.get(self.position(id)?)
    }

    pub(crate) fn all(&self) -> &[Memory] {
        &self.all
    }

    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    /// The length of the embeddings, if there are any.
    pub(crate) fn dimensions(&self) -> Option<usize> {
        self.vectors.dimensions()
    }

    pub(crate) fn check(&self, memory: &Memory) -> Result<(), Diagnostic> {
        if !(0.0..=1.0).contains(&memory.importance) {
            return Err(Diagnostic::error(
                "schema",
                format!("`importance` lies between 0 and 1, unlike {}", memory.importance),
            ));
        }
        memory.embedding.as_deref().map_or(Ok(()), |embedding| self.vectors.check(embedding))
    }

    /// Adds a memory that has passed [`Self::check`], or replaces the one with its id. Returns its position.
    ///
    /// A replaced memory keeps its position. It also keeps its embedding, unless a new one is given or the
    /// content changes.
    pub(crate) fn put(&mut self, mut memory: Memory) -> usize {
        let position = *self.positions.entry(memory.id.as_str().into()).or_insert(self.all.len());
        let before = self.all.get(position).map(|old| old.content.as_str());
        let (embedding, is_rewritten) = (memory.embedding.take(), before != Some(&memory.content));
        if is_rewritten {
            self.words.set(position, before, &memory.content);
        }
        if is_rewritten || embedding.is_some() {
            self.vectors.set(position, embedding.as_deref());
        }
        let previous = match self.summaries.get(position) {
            Some(old) => old.previous,
            None => self.threads.insert(memory.thread.clone(), position).unwrap_or(position) as u32,
        };
        let summary = Summary {
            tokens: memory.token_count(),
            importance: memory.importance as f32,
            layer: memory.layer,
            previous,
        };
        self.tokens += u64::from(summary.tokens);
        if position == self.all.len() {
            self.summaries.push(summary);
            self.all.push(memory);
        } else {
            self.tokens -= u64::from(std::mem::replace(&mut self.summaries[position], summary).tokens);
            self.all[position] = memory;
        }
        position
    }

    /// Returns a memory's embedding if `by_embedding` is set and the set has embeddings, and otherwise its
    /// stems.
    pub(crate) fn signature(&self, position: usize, by_embedding: bool) -> Signature<'_> {
        match self.vectors.row(position).filter(|_| by_embedding) {
            Some(direction) => Signature::Direction(direction),
            None => Signature::Stems(crate::data::text::distinct_stems(&self.all[position].content)),
        }
    }

    /// Returns up to `reach` memories on each side of this one in its thread, nearest first.
    pub(crate) fn neighbours(&self, position: usize, reach: usize) -> Vec<usize> {
        let is_same_thread = |other: &usize| self.all[*other].thread == self.all[position].thread;
        let before = (0..position).rev().filter(is_same_thread).take(reach).enumerate();
        let mut near: Vec<_> =
            before.chain((position + 1..self.len()).filter(is_same_thread).take(reach).enumerate()).collect();
        near.sort_unstable();
        near.into_iter().map(|(_, other)| other).collect()
    }
}
