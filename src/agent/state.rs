//! The state that the agent's policy decides on. `schemas/agent.state.schema.json` is generated from these
//! types.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::{Layer, Memories, Memory, tokens_in};
use crate::data::time::SECONDS_A_DAY;
use crate::graph::Graph;

/// The upper bounds of the age histogram's buckets, in seconds. The last bucket has no bound.
const AGE_BOUNDS: [f64; 4] = [SECONDS_A_DAY / 24.0, SECONDS_A_DAY, 7.0 * SECONDS_A_DAY, 30.0 * SECONDS_A_DAY];

/// The state of an agent while it works on a query.
#[derive(Clone, Debug, Default, JsonSchema, Serialize)]
#[schemars(title = "Outweigh agent state")]
#[non_exhaustive]
pub struct AgentState {
    /// The run's owner, session and query.
    pub identity: Identity,
    /// The context gathered so far.
    pub context: Context,
    pub(crate) memory: Layers,
    /// The remaining budget.
    pub budget: Budget,
    pub(crate) graph: GraphFigures,
    pub(crate) progress: Progress,
}

/// The owner, session and query of a run.
#[derive(Clone, Debug, Default, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct Identity {
    /// The tenant that owns the memories and the graph.
    pub tenant: String,
    /// The project that the memories and the graph belong to.
    pub project: String,
    /// The session under which the steps are journalled.
    pub session: String,
    /// The current time, in Unix seconds.
    pub time: f64,
    /// The text of the query.
    pub query: String,
    /// The id of the last action that ran.
    pub last_action: Option<String>,
}

/// The working context.
#[derive(Clone, Debug, Default, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct Context {
    /// The items, in the order in which a model is shown them.
    pub items: Vec<Item>,
    /// The total tokens of the items.
    pub tokens: u64,
}

/// A piece of the working context. Its embedding is that of its memory.
#[derive(Clone, Debug, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// The item's text.
    pub content: String,
    /// The item's importance, from 0 to 1.
    pub importance: f64,
    /// The item's relevance to the query, from 0 to 1.
    pub relevance: f64,
    /// The id of the memory that the item came from, if any.
    pub memory: Option<String>,
    /// The number of tokens in the text.
    pub tokens: u32,
}

impl Item {
    /// Creates an item from text that belongs to no memory.
    pub fn new(content: impl Into<String>, relevance: f64) -> Self {
        let content = content.into();
        Self { tokens: tokens_in(&content), content, importance: 0.5, relevance, memory: None }
    }

    /// Creates an item with a memory's content and importance.
    pub fn of(memory: &Memory, relevance: f64) -> Self {
        let (content, tokens) = (memory.content.clone(), memory.token_count());
        Self { content, importance: memory.importance, relevance, memory: Some(memory.id.clone()), tokens }
    }
}

pub(super) fn total(items: &[Item]) -> u64 {
    items.iter().map(|item| u64::from(item.tokens)).sum()
}

/// An amount of resources: a remaining budget, or an action's estimated or actual cost.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Budget {
    /// Tokens added to the context, plus those that a model reads and writes.
    pub tokens: u64,
    /// US dollars.
    pub usd: f64,
    /// Milliseconds.
    pub latency_ms: f64,
    /// An action counts as its number of model calls, and at least 1.
    pub calls: u64,
}

impl Budget {
    /// Whether any resource has reached 0.
    pub fn is_exhausted(&self) -> bool {
        self.tokens == 0 || self.usd <= 0.0 || self.latency_ms <= 0.0 || self.calls == 0
    }

    /// Whether this budget covers the cost in every resource.
    pub fn affords(&self, cost: &Self) -> bool {
        cost.tokens <= self.tokens
            && cost.usd <= self.usd
            && cost.latency_ms <= self.latency_ms
            && cost.calls <= self.calls
    }

    pub(super) fn less(self, cost: &Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(cost.tokens),
            usd: (self.usd - cost.usd).max(0.0),
            latency_ms: (self.latency_ms - cost.latency_ms).max(0.0),
            calls: self.calls.saturating_sub(cost.calls),
        }
    }
}

#[derive(Clone, Debug, Default, JsonSchema, Serialize)]
pub(crate) struct Layers {
    episodic: LayerFigures,
    working: LayerFigures,
    semantic: LayerFigures,
    ltm: LayerFigures,
    reflective: LayerFigures,
}

/// Statistics of one layer of memories. Those after `coverage` mostly come from metadata, and each is
/// meaningful for only some layers.
#[derive(Clone, Debug, Default, JsonSchema, Serialize)]
struct LayerFigures {
    count: usize,
    mean_importance: f64,
    /// The mean age of the memories that have a time.
    mean_age_seconds: f64,
    /// How many are under an hour, a day, a week and 30 days old, and older.
    ages: [usize; 5],
    /// The share of the layer's memories that are in the context.
    coverage: f64,
    active: usize,
    mean_accesses: f64,
    /// The total tokens of the active memories.
    buffer_tokens: u64,
    clusters: usize,
    consolidations_in_last_day: usize,
    last_consolidation: Option<f64>,
    mean_stability: f64,
    /// The share of the layer's memories that have never been retrieved.
    novelty: f64,
    /// The time of the newest memory, such as the last reflection.
    newest: Option<f64>,
    /// The number of reflections above level 1.
    deeper: usize,
}

impl Layers {
    pub(super) fn of(memories: &Memories, context: &Context, now: f64) -> Self {
        let held = context.items.iter().filter_map(|item| memories.get(item.memory.as_deref()?));
        let figures = |layer: Layer| {
            let all: Vec<&Memory> = memories.all().iter().filter(|memory| memory.layer == layer).collect();
            let share = |part: f64| part / all.len().max(1) as f64 + 0.0;
            let metadata_number =
                |key: &'static str| all.iter().filter_map(move |memory| memory.metadata_number(key));
            let ages: Vec<f64> =
                all.iter().filter_map(|memory| Some((now - memory.time?).max(0.0))).collect();
            let active = || all.iter().filter(|memory| memory.is_active());
            let clusters: HashSet<&str> =
                all.iter().filter_map(|memory| memory.metadata.get("cluster")?.as_str()).collect();
            LayerFigures {
                count: all.len(),
                mean_importance: share(all.iter().map(|memory| memory.importance).sum()),
                mean_age_seconds: ages.iter().sum::<f64>() / ages.len().max(1) as f64 + 0.0,
                ages: std::array::from_fn(|bar| {
                    ages.iter().filter(|age| AGE_BOUNDS.partition_point(|end| end <= age) == bar).count()
                }),
                coverage: share(held.clone().filter(|memory| memory.layer == layer).count() as f64),
                active: active().count(),
                mean_accesses: share(metadata_number("accesses").map(|count| count.clamp(0.0, 1e15)).sum()),
                buffer_tokens: active().map(|memory| u64::from(memory.token_count())).sum(),
                clusters: clusters.len(),
                consolidations_in_last_day: metadata_number("consolidated_at")
                    .filter(|time| now - time < SECONDS_A_DAY)
                    .count(),
                last_consolidation: metadata_number("consolidated_at").reduce(f64::max),
                mean_stability: share(all.iter().map(|memory| stability(memory)).sum()),
                novelty: share((all.len() - metadata_number("accesses").count()) as f64),
                newest: all.iter().filter_map(|memory| memory.time).reduce(f64::max),
                deeper: metadata_number("level").filter(|level| *level > 1.0).count(),
            }
        };
        let [episodic, working, semantic, ltm, reflective] =
            [Layer::Episodic, Layer::Working, Layer::Semantic, Layer::Ltm, Layer::Reflective].map(figures);
        Self { episodic, working, semantic, ltm, reflective }
    }
}

pub(super) fn stability(memory: &Memory) -> f64 {
    memory.metadata_number("stability").map_or(1.0, |stability| stability.clamp(0.0, 1.0))
}

#[derive(Clone, Debug, Default, JsonSchema, Serialize)]
pub(crate) struct GraphFigures {
    pub nodes: usize,
    pub edges: usize,
    mean_centrality: f64,
    components: usize,
}

impl GraphFigures {
    pub(super) fn of(graph: &Graph) -> Self {
        let counts = graph.counts();
        Self {
            nodes: counts.nodes,
            edges: counts.edges,
            mean_centrality: counts.mean_centrality,
            components: counts.components,
        }
    }
}

#[derive(Clone, Debug, Default, JsonSchema, Serialize)]
pub(crate) struct Progress {
    /// The actions that have run, whether or not they failed, in order.
    pub tried: Vec<String>,
    pub answer: Option<String>,
    pub has_model: bool,
    pub has_router: bool,
}

/// How much two states differ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Tokens spent.
    pub tokens: i64,
    /// US dollars spent.
    pub usd: f64,
    /// Tokens added to the context.
    pub context_tokens: i64,
    /// Nodes added to the graph.
    pub nodes: i64,
    /// Seconds elapsed.
    pub seconds: f64,
}

impl AgentState {
    /// Whether no budget is exhausted and the context's token count matches its items.
    pub fn is_valid(&self) -> bool {
        !self.budget.is_exhausted() && self.context.tokens == total(&self.context.items)
    }

    /// Returns what has changed since an earlier state.
    pub fn since(&self, earlier: &Self) -> Difference {
        let gain = |now: u64, then: u64| now.wrapping_sub(then).cast_signed();
        Difference {
            tokens: gain(earlier.budget.tokens, self.budget.tokens),
            usd: earlier.budget.usd - self.budget.usd,
            context_tokens: gain(self.context.tokens, earlier.context.tokens),
            nodes: gain(self.graph.nodes as u64, earlier.graph.nodes as u64),
            seconds: self.identity.time - earlier.identity.time,
        }
    }
}
