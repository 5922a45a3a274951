//! Actions that call a model.
//!
//! Instructions go in the system message, and come only from the policy. Memories go in the user message
//! as JSON strings, so their text can't alter the structure of the message.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{HandlerResult, storing};
use crate::agent::model::Chat;
use crate::agent::{Effects, Failure, Task};
use crate::context::{Layer, Memory, tokens_in};
use crate::diagnostic::{Error, abridge, abridge_to, list};
use crate::graph::{Change, Name, NodeDetails};

const MAX_EDGES: usize = 200;
const LONGEST_LABEL: usize = 200;
/// A reflection isn't asked for with fewer tokens than this, unless its own `max_tokens` is lower.
const SHORTEST_REFLECTION: u64 = 100;

/// The parameters of a model call, from the option's data.
#[derive(Deserialize)]
pub(super) struct Call {
    pub model: String,
    /// The rates of each model, by name.
    pub rates: BTreeMap<String, Rates>,
    pub max_tokens: u64,
    temperature: f64,
    pub system_prompt: String,
}

/// A model's prices, in dollars for a million tokens.
#[derive(Deserialize)]
pub(in crate::agent) struct Rates {
    pub input: f64,
    pub output: f64,
}

impl Rates {
    pub fn usd(&self, input_tokens: u64, output_tokens: u64) -> f64 {
        (input_tokens as f64 * self.input + output_tokens as f64 * self.output) / 1e6
    }
}

/// Builds the user message from the query and the context.
pub(super) fn user_message(task: &Task<'_>) -> Json {
    let memories: Json =
        task.items().iter().map(|item| json!({"id": item.memory, "text": item.content})).collect();
    json!({"memories": memories, "question": task.query.text})
}

/// Calls the model, charges the task for it, and returns the text of the reply.
pub(super) fn ask(task: &Task<'_>, call: &Call, data: Json) -> Result<String, Failure> {
    let endpoint = task.model.ok_or("no model is configured")?;
    let unpriced = || {
        format!(
            "the model `{}` has no rates; there are rates for {}",
            abridge(&call.model),
            list(call.rates.keys(), "and")
        )
    };
    let rates = call.rates.get(&call.model).ok_or_else(unpriced)?;
    let chat = Chat {
        model: &call.model,
        system: &call.system_prompt,
        user: &data.to_string(),
        max_tokens: call.max_tokens,
        temperature: call.temperature,
    };
    let reply = endpoint.chat(&chat, task.deadline).map_err(Error::from)?;
    let usd = rates.usd(reply.input_tokens, reply.output_tokens);
    task.charge(reply.input_tokens + reply.output_tokens, usd);
    Ok(reply.text.map_err(Error::from)?)
}

/// Models often wrap JSON in a Markdown fence, even when asked not to.
pub(in crate::agent) fn unfenced(reply: &str) -> &str {
    reply.trim().trim_start_matches("```json").trim_matches('`')
}

pub(super) fn answer(task: &Task<'_>) -> HandlerResult {
    Ok(Effects { answer: Some(ask(task, &task.parameters()?, user_message(task))?), ..Effects::default() })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Extracted {
    edges: Vec<ExtractedEdge>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExtractedEdge {
    source: Arc<str>,
    relation: Arc<str>,
    target: Arc<str>,
    memory: Option<Arc<str>>,
}

/// Adds the edges that the model finds in the context. If any edge is invalid, none is added.
pub(super) fn extract_graph(task: &Task<'_>) -> HandlerResult {
    let reply = ask(task, &task.parameters()?, user_message(task))?;
    let refused =
        |cause: &dyn std::fmt::Display| Failure::from(format!("the model's graph can't be used: {cause}"));
    let Extracted { edges } = serde_json::from_str(unfenced(&reply))
        .map_err(|error| refused(&abridge_to(&error.to_string(), LONGEST_LABEL)))?;
    if edges.len() > MAX_EDGES {
        return Err(refused(&format_args!("it has over {MAX_EDGES} edges")));
    }
    let mut changes = Vec::new();
    for ExtractedEdge { source, relation, target, memory } in edges {
        let is_odd = |text: &&Arc<str>| {
            text.trim().is_empty() || text.chars().count() > LONGEST_LABEL || text.contains(char::is_control)
        };
        if let Some(odd) = [&source, &relation, &target].into_iter().find(is_odd) {
            return Err(refused(&format_args!(
                "{:?} is blank, has over {LONGEST_LABEL} characters or holds a control character",
                abridge(odd)
            )));
        }
        if let Some(id) =
            memory.as_deref().filter(|id| task.items().iter().all(|item| item.memory.as_deref() != Some(id)))
        {
            return Err(refused(&format_args!(
                "it cites the memory {:?}, which it wasn't shown",
                abridge(id)
            )));
        }
        let details = Some(Box::new(NodeDetails {
            memories: Some(memory.into_iter().collect()),
            ..NodeDetails::default()
        }));
        changes.extend([&source, &target].map(|label| Change::AddNode(Arc::clone(label), details.clone())));
        changes.push(Change::AddEdge(Name::Label(source), relation, Name::Label(target), None));
    }
    Ok(Effects { changes, ..Effects::default() })
}

#[derive(Deserialize)]
struct Reflect {
    most: usize,
    cluster_size: usize,
    level: u64,
}

/// Has the model write a reflection on each cluster of memories. A cluster is the oldest remaining memory
/// with those most similar to it, and is skipped if it no longer fits in the estimate.
pub(super) fn reflect(task: &Task<'_>) -> HandlerResult {
    let (Reflect { most, cluster_size, level }, mut call) = (task.parameters()?, task.parameters::<Call>()?);
    let (wanted_tokens, mut has_skipped) = (call.max_tokens, false);
    let mut waiting =
        storing::newest(task, most, |memory| matches!(memory.layer, Layer::Episodic | Layer::Semantic));
    let (size, stem, mut memories) = (cluster_size.max(1), storing::fresh_id(task, "reflection"), Vec::new());
    while waiting.len() >= size {
        let (first, signature) = waiting.remove(0);
        waiting.sort_by_cached_key(|(_, other)| (-1e9 * signature.similarity(other)) as i64);
        let cluster: Vec<&Memory> =
            [first].into_iter().chain(waiting.drain(..size - 1).map(|(memory, _)| memory)).collect();
        let data = json!({"memories": cluster.iter().map(|it| json!({"id": it.id, "text": it.content})).collect::<Json>()});
        let read = u64::from(tokens_in(&data.to_string())) + u64::from(tokens_in(&call.system_prompt));
        let left = task.estimate.less(&task.charged.get());
        call.max_tokens = wanted_tokens.min(left.tokens.saturating_sub(read));
        if left.calls == 0 || call.max_tokens < wanted_tokens.min(SHORTEST_REFLECTION) {
            has_skipped = true;
            continue;
        }
        let text = ask(task, &call, data)?;
        let mut memory = Memory::new(format!("{stem}-{}", memories.len() + 1), text.trim());
        (memory.layer, memory.time, memory.thread) =
            (Layer::Reflective, Some(task.state.identity.time), Some(memory.id.clone()));
        memory.metadata.extend([
            ("level".to_owned(), json!(level)),
            ("sources".to_owned(), cluster.iter().map(|it| it.id.as_str()).collect()),
        ]);
        memories.extend((!memory.content.is_empty()).then_some(memory));
    }
    if has_skipped && task.charged.get().calls == 0 {
        return Err(
            format!("no cluster of memories fits the estimate of {} tokens", task.estimate.tokens).into()
        );
    }
    Ok(Effects { memories, ..Effects::default() })
}
