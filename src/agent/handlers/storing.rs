//! Actions that change the memories or the graph, without a model.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::HandlerResult;
use crate::agent::{Effects, Failure, Task};
use crate::context::{Layer, Memory, Signature};
use crate::data::time::SECONDS_A_DAY;
use crate::graph::{Change, Name};

fn stored(memories: Vec<Memory>) -> HandlerResult {
    Ok(Effects { memories, ..Effects::default() })
}

fn with_metadata(mut memory: Memory, notes: impl IntoIterator<Item = (&'static str, Json)>) -> Memory {
    memory.metadata.extend(notes.into_iter().map(|(key, value)| (key.to_owned(), value)));
    memory
}

/// Returns an id that no memory has yet.
pub(super) fn fresh_id(task: &Task<'_>, kind: &str) -> String {
    let stem = format!("{kind}-{:.6}", task.state.identity.time);
    (1..).map(|number| format!("{stem}-{number}")).find(|id| task.memories.get(id).is_none()).unwrap_or(stem)
}

/// Returns the `most` newest memories that pass the filter, oldest first, each with its signature.
pub(super) fn newest<'a>(
    task: &Task<'a>,
    most: usize,
    passes: impl Fn(&Memory) -> bool,
) -> Vec<(&'a Memory, Signature<'a>)> {
    let latest = task.memories.all().iter().enumerate().rev().filter(|(_, memory)| passes(memory)).take(most);
    let mut found: Vec<_> =
        latest.map(|(position, memory)| (memory, task.memories.signature(position, true))).collect();
    found.reverse();
    found
}

/// Clusters greedily: a memory joins the first group whose first member has at least `threshold` similarity
/// to it.
fn groups<'a>(memories: Vec<(&'a Memory, Signature<'a>)>, threshold: f64) -> Vec<Vec<&'a Memory>> {
    let mut groups: Vec<(Signature<'_>, Vec<&Memory>)> = Vec::new();
    for (memory, signature) in memories {
        match groups.iter_mut().find(|(first, _)| first.similarity(&signature) >= threshold) {
            Some((_, members)) => members.push(memory),
            None => groups.push((signature, vec![memory])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

fn next_layer(layer: Layer) -> Result<Layer, Failure> {
    match layer {
        Layer::Episodic => Ok(Layer::Working),
        Layer::Working => Ok(Layer::Semantic),
        Layer::Semantic => Ok(Layer::Ltm),
        Layer::Ltm | Layer::Reflective => {
            Err("only episodic, working and semantic memories are consolidated".into())
        }
    }
}

#[derive(Deserialize)]
struct Consolidate {
    layer: Layer,
    most: usize,
    least_importance: f64,
    threshold: f64,
    least_age_days: f64,
}

/// Promotes the most important memory of each group of similar ones by a layer. The others stay in their
/// layer, and record its id in `consolidated_into`.
pub(super) fn consolidate(task: &Task<'_>) -> HandlerResult {
    let (wanted, now) = (task.parameters::<Consolidate>()?, task.state.identity.time);
    let is_ready = |memory: &Memory| {
        memory.layer == wanted.layer
            && memory.importance >= wanted.least_importance
            && memory.time.is_none_or(|time| now - time >= wanted.least_age_days * SECONDS_A_DAY)
            && !memory.metadata.contains_key("consolidated_into")
    };
    let (layer, mut changed) = (next_layer(wanted.layer)?, Vec::new());
    for mut group in groups(newest(task, wanted.most, is_ready), wanted.threshold) {
        group.sort_by(|left, right| right.importance.total_cmp(&left.importance));
        changed.push(with_metadata(Memory { layer, ..group[0].clone() }, [("consolidated_at", json!(now))]));
        changed.extend(
            group[1..].iter().map(|other| {
                with_metadata(Memory::clone(other), [("consolidated_into", json!(group[0].id))])
            }),
        );
    }
    stored(changed)
}

#[derive(Deserialize)]
struct Update {
    /// The id of the memory to change. Without it, a new memory is stored.
    memory: Option<String>,
    content: Option<String>,
    layer: Option<Layer>,
    importance: Option<f64>,
    /// Whether to promote the memory by a layer as well.
    consolidate: Option<bool>,
}

pub(super) fn update_memory(task: &Task<'_>) -> HandlerResult {
    let (update, now) = (task.parameters::<Update>()?, task.state.identity.time);
    let id = update.memory.unwrap_or_else(|| fresh_id(task, "note"));
    let mut memory = match (task.memories.get(&id), update.content) {
        (Some(known), None) => known.clone(),
        (Some(known), Some(content)) => Memory { content, tokens: None, ..known.clone() },
        (None, Some(content)) => {
            Memory { time: Some(now), thread: Some("notes".to_owned()), ..Memory::new(id, content) }
        }
        (None, None) => {
            return Err(format!("there is no memory `{id}`, and no `content` for a new one").into());
        }
    };
    (memory.layer, memory.importance) =
        (update.layer.unwrap_or(memory.layer), update.importance.unwrap_or(memory.importance));
    if update.consolidate == Some(true) {
        memory = with_metadata(
            Memory { layer: next_layer(memory.layer)?, ..memory },
            [("consolidated_at", json!(now))],
        );
    }
    stored(vec![memory])
}

#[derive(Deserialize)]
struct Cluster {
    most: usize,
    threshold: f64,
}

/// Labels similar memories with a `cluster`, which is the id of the cluster's first member.
pub(super) fn cluster(task: &Task<'_>) -> HandlerResult {
    let Cluster { most, threshold } = task.parameters()?;
    let clusters =
        groups(newest(task, most, |_| true), threshold).into_iter().filter(|group| group.len() > 1);
    let named = |group: Vec<&Memory>| -> Vec<Memory> {
        group.iter().map(|it| with_metadata(Memory::clone(it), [("cluster", json!(group[0].id))])).collect()
    };
    stored(clusters.flat_map(named).collect())
}

/// A graph operation in an option's data. It refers to nodes by label.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", tag = "operation")]
enum Operation {
    AddNode { label: Arc<str> },
    AddEdge { source: Arc<str>, relation: Arc<str>, target: Arc<str> },
    RemoveNode { label: Arc<str> },
    RemoveEdge { source: Arc<str>, relation: Arc<str>, target: Arc<str> },
    MergeNodes { kept: Arc<str>, merged: Arc<str> },
    MergeAlike { likeness: f64 },
    SweepOrphans,
}

pub(super) fn update_graph(task: &Task<'_>) -> HandlerResult {
    let change = match task.parameters()? {
        Operation::AddNode { label } => Change::AddNode(label, None),
        Operation::AddEdge { source, relation, target } => {
            Change::AddEdge(Name::Label(source), relation, Name::Label(target), None)
        }
        Operation::RemoveNode { label } => Change::RemoveNode(Name::Label(label)),
        Operation::RemoveEdge { source, relation, target } => {
            Change::RemoveEdge(Name::Label(source), relation, Name::Label(target))
        }
        Operation::MergeNodes { kept, merged } => Change::Merge(Name::Label(kept), Name::Label(merged)),
        Operation::MergeAlike { likeness } => Change::MergeAlike(likeness),
        Operation::SweepOrphans => Change::SweepOrphans,
    };
    Ok(Effects { changes: vec![change], ..Effects::default() })
}
