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

/// A set of memories, prepared once for many queries. It can grow.
#[derive(Debug, Default)]
pub struct Memories {
    /// In order of time, and without their embeddings.
    all: Vec<Memory>,
    /// What a query needs of each, packed so that a pass over them is quick.
    briefs: Vec<Brief>,
    positions: HashMap<Box<str>, usize>,
    /// The latest of each thread.
    threads: HashMap<Option<String>, usize>,
    vectors: Vectors,
    words: Words,
    tokens: u64,
}

#[derive(Clone, Copy, Debug)]
struct Brief {
    tokens: u32,
    importance: f32,
    layer: Layer,
    /// The one before it in its thread, or itself if it is the first.
    previous: u32,
}

/// What two memories are compared by.
pub(crate) enum Signature<'a> {
    Direction(&'a [f32]),
    /// Sorted.
    Stems(Vec<String>),
}

impl Signature<'_> {
    /// The cosine of two embeddings, or the share of two texts' stems that both have.
    pub fn likeness(&self, other: &Self) -> f64 {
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
    /// Adds the latest memory. Its id must be new, and its embedding as long as the others'.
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

    /// How many there are.
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Whether there are none.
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

    /// Adds a memory that has been checked, or replaces the one with its id, and gives its position.
    ///
    /// One that is replaced keeps its place in time, and its embedding unless it has another or its content changes.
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
        let previous = match self.briefs.get(position) {
            Some(old) => old.previous,
            None => self.threads.insert(memory.thread.clone(), position).unwrap_or(position) as u32,
        };
        let brief = Brief {
            tokens: memory.token_count(),
            importance: memory.importance as f32,
            layer: memory.layer,
            previous,
        };
        self.tokens += u64::from(brief.tokens);
        if position == self.all.len() {
            self.briefs.push(brief);
            self.all.push(memory);
        } else {
            self.tokens -= u64::from(std::mem::replace(&mut self.briefs[position], brief).tokens);
            self.all[position] = memory;
        }
        position
    }

    /// By its embedding if `by_embedding` and the set has them, and otherwise by its words.
    pub(crate) fn signature(&self, position: usize, by_embedding: bool) -> Signature<'_> {
        match self.vectors.row(position).filter(|_| by_embedding) {
            Some(direction) => Signature::Direction(direction),
            None => Signature::Stems(crate::data::text::distinct_stems(&self.all[position].content)),
        }
    }

    /// The others of its thread that are within some places of a memory, the nearest first.
    pub(crate) fn neighbours(&self, position: usize, reach: usize) -> Vec<usize> {
        let is_same_thread = |other: &usize| self.all[*other].thread == self.all[position].thread;
        let before = (0..position).rev().filter(is_same_thread).take(reach).enumerate();
        let mut near: Vec<_> =
            before.chain((position + 1..self.len()).filter(is_same_thread).take(reach).enumerate()).collect();
        near.sort_unstable();
        near.into_iter().map(|(_, other)| other).collect()
    }
}
