//! Actions that reorder, cut or shorten the context.

use serde::Deserialize;

use super::{HandlerResult, calling};
use crate::agent::state::total;
use crate::agent::{Effects, Item, Task};
use crate::context::tokens_in;
use crate::data::text as prose;

fn with_context(items: Vec<Item>) -> HandlerResult {
    Ok(Effects { context: Some(items), ..Effects::default() })
}

pub(super) fn rerank(task: &Task<'_>) -> HandlerResult {
    let mut items = task.items().to_vec();
    items.sort_by(|left, right| right.relevance.total_cmp(&left.relevance));
    with_context(items)
}

#[derive(Deserialize)]
struct Prune {
    by: PruneBy,
    target: u64,
    least_kept: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum PruneBy {
    Importance,
    Recency,
    Relevance,
}

/// Drops the lowest-ranked items until the context fits the target. The rest keep their order.
pub(super) fn prune(task: &Task<'_>) -> HandlerResult {
    let (Prune { by, target, least_kept }, mut items) = (task.parameters()?, task.items().to_vec());
    let score = |item: &Item| match by {
        PruneBy::Importance => item.importance,
        PruneBy::Recency => task.source(item).map_or(f64::INFINITY, |position| position as f64),
        PruneBy::Relevance => item.relevance,
    };
    while items.len() > least_kept && total(&items) > target {
        let least = (0..items.len())
            .rev()
            .min_by(|left, right| score(&items[*left]).total_cmp(&score(&items[*right])));
        items.remove(least.unwrap_or(0));
    }
    with_context(items)
}

#[derive(Deserialize)]
struct Summarize {
    ratio: f64,
    by_model: bool,
}

/// Shortens the context, with the model or by keeping its best sentences.
pub(super) fn summarize(task: &Task<'_>) -> HandlerResult {
    let Summarize { ratio, by_model } = task.parameters()?;
    let (items, mut left) = (task.items(), (ratio * task.state.context.tokens as f64) as u64);
    if by_model {
        let summary = calling::ask(task, &task.parameters()?, calling::user_message(task))?;
        let relevance = items.iter().map(|item| item.relevance).fold(0.0, f64::max);
        return if summary.trim().is_empty() {
            Err("the model's summary is empty".into())
        } else {
            with_context(vec![Item::new(summary, relevance)])
        };
    }
    // Sentences are ranked by the stems that they share with the query, then by their item's relevance.
    let wanted = prose::distinct_stems(&task.query.text);
    let score = |item: &Item, sentence: &str| {
        prose::distinct_stems(sentence).iter().filter(|it| wanted.contains(it)).count() as f64
            + item.relevance
    };
    let sentences = items
        .iter()
        .enumerate()
        .flat_map(|(at, item)| prose::sentences(&item.content).map(move |it| (at, it, score(item, it))));
    let mut sentences: Vec<_> = sentences.enumerate().collect();
    sentences.sort_by(|(_, left), (_, right)| right.2.total_cmp(&left.2));
    let best = sentences.first().map(|(order, _)| *order);
    sentences.retain(|(order, (_, sentence, _))| {
        let after = left.checked_sub(u64::from(tokens_in(sentence)) + 1);
        left = after.unwrap_or(left);
        after.is_some() || Some(*order) == best
    });
    sentences.sort_by_key(|(order, _)| *order);
    let shortened = |kept: &[(usize, (usize, &str, f64))]| {
        let (item, content) = (
            &items[kept[0].1.0],
            kept.iter().map(|(_, (_, sentence, _))| *sentence).collect::<Vec<_>>().join(" "),
        );
        Item { tokens: tokens_in(&content).min(item.tokens), content, ..item.clone() }
    };
    with_context(sentences.chunk_by(|left, right| left.1.0 == right.1.0).map(shortened).collect())
}
