//! The built-in handlers, keyed by action id.

mod calling;
mod editing;
mod retrieving;
mod routing;
mod storing;

use std::collections::HashMap;

pub(super) use self::calling::{Rates, unfenced};
use super::task::STOP;
use super::{Effects, Failure, Handler, Task};
use crate::context::Layer;

type HandlerResult = Result<Effects, Failure>;
type Run = fn(&Task<'_>) -> HandlerResult;

const ALL: [(&str, Run); 20] = [
    ("retrieve_episodic", |task| retrieving::from_layer(task, Layer::Episodic)),
    ("retrieve_working", |task| retrieving::from_layer(task, Layer::Working)),
    ("retrieve_semantic", |task| retrieving::from_layer(task, Layer::Semantic)),
    ("retrieve_ltm", |task| retrieving::from_layer(task, Layer::Ltm)),
    ("retrieve_reflective", |task| retrieving::from_layer(task, Layer::Reflective)),
    ("retrieve_hybrid", retrieving::hybrid),
    ("traverse_graph", retrieving::traverse),
    ("expand_context", retrieving::expand),
    ("rerank_context", editing::rerank),
    ("prune_context", editing::prune),
    ("summarize_context", editing::summarize),
    ("consolidate_memories", storing::consolidate),
    ("update_memory", storing::update_memory),
    ("cluster_memories", storing::cluster),
    ("update_graph", storing::update_graph),
    ("call_llm", calling::answer),
    ("call_llm_with_routing", routing::answer),
    ("extract_graph", calling::extract_graph),
    ("generate_reflection", calling::reflect),
    (STOP, |_| Ok(Effects::default())),
];

pub(super) fn all() -> HashMap<String, Box<dyn Handler>> {
    ALL.into_iter().map(|(action, run)| (action.to_owned(), Box::new(run) as _)).collect()
}
