//! Actions that add memories to the context.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::HandlerResult;
use crate::agent::state::stability;
use crate::agent::{Effects, Item, Task};
use crate::context::{Layer, Memory, Method, Query, Settings};
use crate::data::time::SECONDS_A_DAY;
use crate::diagnostic::Error;
use crate::graph::WalkSettings;

/// Walks the graph from the query. Returns the position of each memory reached, with its score relative to
/// the best.
fn walk_graph(task: &Task<'_>, depth: u8) -> Vec<(usize, f64)> {
    let walk = task.graph.walk(&task.query.text, WalkSettings { depth, ..task.graph.settings.walk });
    let best = walk.memories.first().map_or(1.0, |best| best.score.max(f64::MIN_POSITIVE));
    walk.memories
        .iter()
        .filter_map(|found| Some((task.memories.position(&found.id)?, found.score / best)))
        .collect()
}

/// Retrieves up to `most` memories that aren't in the context yet, within `tokens` and the remaining budget.
fn take(
    task: &Task<'_>,
    positions: impl IntoIterator<Item = usize>,
    (most, tokens): (usize, u64),
    relevance: impl Fn(usize) -> f64,
) -> HandlerResult {
    let (mut held, mut left, mut found) = (task.held(), tokens.min(task.state.budget.tokens), Vec::new());
    for position in positions {
        let memory = &task.memories.all()[position];
        if found.len() < most && u64::from(memory.token_count()) <= left && !held.contains(&position) {
            left -= u64::from(memory.token_count());
            held.push(position);
            found.push(Item::of(memory, relevance(position).clamp(0.0, 1.0)));
        }
    }
    Ok(Effects { found, ..Effects::default() })
}

#[derive(Deserialize)]
struct FromLayer {
    k: usize,
    /// The minimum similarity. It applies only when embeddings are compared.
    threshold: f64,
    window_days: Option<f64>,
    /// The depth of the graph walk. Without it, the graph isn't used.
    depth: Option<u8>,
    filters: Option<Map<String, Json>>,
    active_only: Option<bool>,
    least_stability: Option<f64>,
    level: Option<f64>,
}

impl FromLayer {
    fn admits(&self, memory: &Memory, now: f64) -> bool {
        self.window_days.zip(memory.time).is_none_or(|(days, time)| now - time <= days * SECONDS_A_DAY)
            && self.filters.iter().flatten().all(|(key, wanted)| memory.metadata.get(key) == Some(wanted))
            && (self.active_only != Some(true) || memory.is_active())
            && self.least_stability.is_none_or(|least| stability(memory) >= least)
            && self.level.is_none_or(|level| memory.metadata_number("level").unwrap_or(1.0) == level)
    }
}

/// Retrieves the best matches from one layer.
pub(super) fn from_layer(task: &Task<'_>, layer: Layer) -> HandlerResult {
    let wanted: FromLayer = task.parameters()?;
    let matches = task.memories.matches(task.query, false).map_err(Error::from)?;
    let by_graph: HashMap<usize, f64> =
        wanted.depth.into_iter().flat_map(|depth| walk_graph(task, depth)).collect();
    let least = if matches.has_cosines() { wanted.threshold } else { f64::MIN_POSITIVE };
    let candidate = |(position, memory): (usize, &Memory)| {
        let boost = by_graph.get(&position).copied();
        let is_near = boost.is_some() || matches.similarity(position) >= least;
        (memory.layer == layer && is_near && wanted.admits(memory, task.state.identity.time))
            .then(|| (matches.relevance(position) + boost.unwrap_or(0.0), position))
    };
    let mut candidates: Vec<_> = task.memories.all().iter().enumerate().filter_map(candidate).collect();
    candidates.sort_by(|left, right| right.0.total_cmp(&left.0));
    let positions = candidates.into_iter().map(|(_, position)| position);
    take(task, positions, (wanted.k, task.estimate.tokens), |position| matches.relevance(position))
}

#[derive(Deserialize)]
struct Hybrid {
    method: Method,
    beta: f64,
    depth: u8,
    /// The boost for the graph walk's best memory, in standard deviations.
    graph_weight: f32,
    /// The most tokens that the context may hold afterwards.
    context_tokens: u64,
    selection: Settings,
}

/// Runs context selection over all layers, boosting the memories that the graph walk reaches.
pub(super) fn hybrid(task: &Task<'_>) -> HandlerResult {
    let Hybrid { method, beta, depth, graph_weight, context_tokens, selection: settings } =
        task.parameters()?;
    let boosts =
        walk_graph(task, depth).into_iter().map(|(position, score)| (position, graph_weight * score as f32));
    let budget = context_tokens.saturating_sub(task.state.context.tokens).min(task.estimate.tokens);
    let boosts = boosts.filter(|_| graph_weight > 0.0).collect();
    let selection = task.memories.select(&Query {
        budget,
        beta,
        method,
        settings,
        boosts,
        held: task.held(),
        ..task.query.clone()
    })?;
    let found = selection
        .why
        .iter()
        .filter_map(|it| Some(Item::of(task.memories.get(&it.id)?, it.relevance.clamp(0.0, 1.0))));
    Ok(Effects { found: found.collect(), selection: Some(selection), ..Effects::default() })
}

#[derive(Deserialize)]
struct Around {
    depth: u8,
    most_tokens: u64,
}

/// Retrieves the memories that a graph walk from the query reaches.
pub(super) fn traverse(task: &Task<'_>) -> HandlerResult {
    let (Around { depth, most_tokens }, matches) =
        (task.parameters()?, task.memories.matches(task.query, false).map_err(Error::from)?);
    let positions = walk_graph(task, depth).into_iter().map(|(position, _)| position);
    take(task, positions, (usize::MAX, most_tokens), |position| matches.relevance(position))
}

/// Retrieves the neighbours of the context's memories: first those in their threads, then those in the graph.
pub(super) fn expand(task: &Task<'_>) -> HandlerResult {
    let (Around { depth, most_tokens }, matches) =
        (task.parameters()?, task.memories.matches(task.query, false).map_err(Error::from)?);
    let in_threads =
        task.held().into_iter().flat_map(|position| task.memories.neighbours(position, depth.into()));
    let ids: Vec<&str> = task.items().iter().filter_map(|item| item.memory.as_deref()).collect();
    let holders = task.graph.nodes().filter(|(_, node)| ids.iter().any(|id| node.memories.contains(*id)));
    let (near, _) =
        task.graph.subgraph(&holders.map(|(index, _)| index).collect::<Vec<_>>(), depth.into(), 0.0);
    let in_graph =
        near.into_iter().filter_map(|index| task.graph.node(index)).flat_map(|node| &node.memories);
    let positions = in_threads.chain(in_graph.filter_map(|id| task.memories.position(id)));
    take(task, positions, (usize::MAX, most_tokens), |position| matches.relevance(position))
}
