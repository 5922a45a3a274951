//! Context selection, and the agent with handlers that are Python functions.

use std::path::PathBuf;
use std::sync::Mutex;

use outweigh::Scope;
use outweigh::agent::{self, Effects, Endpoint, Failure, Item, Task};
use outweigh::binding::to_text;
use outweigh::context::{self, Memory, Method, Query};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::errors::{check_interrupted, is_interrupted, parse, refused, remember, unloadable};
use crate::locked;
use crate::policy::LoadedPolicy;

/// From the bytes of a NumPy array of `float32`.
fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|float| f32::from_ne_bytes(*float)).collect()
}

fn query(text: &str, embedding: Option<&[u8]>) -> Query {
    let mut query = Query::new(text);
    query.embedding = embedding.map(floats);
    query
}

#[pyclass(module = "outweigh._native")]
#[derive(Default)]
pub struct Memories(context::Memories);

#[pymethods]
impl Memories {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add(&mut self, memory: &str, embedding: Option<&[u8]>) -> PyResult<()> {
        let mut memory: Memory = parse("a memory", memory)?;
        memory.embedding = embedding.map(floats).or(memory.embedding);
        self.0.add(memory).map_err(refused)
    }

    fn select(
        &self,
        py: Python<'_>,
        text: &str,
        embedding: Option<&[u8]>,
        settings: &str,
    ) -> PyResult<String> {
        let mut query = query(text, embedding);
        (query.budget, query.beta, query.method) =
            parse::<(u64, f64, Method)>("the budget, beta or method", settings)?;
        py.detach(|| self.0.select(&query).map(|selection| to_text(&selection))).map_err(refused)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }
}

/// What a Python handler gives back.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Handled {
    answer: Option<String>,
    found: Vec<Found>,
    memories: Vec<Memory>,
    scores: Vec<f64>,
    tokens: u64,
    usd: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Found {
    content: String,
    relevance: f64,
}

fn handle(function: &Py<PyAny>, task: &Task<'_>) -> Result<Effects, Failure> {
    if is_interrupted() {
        return Err("it was interrupted".into());
    }
    let given = json!({"query": task.query.text, "state": task.state, "option": task.option}).to_string();
    let handled =
        Python::attach(|py| function.call1(py, (given,))?.extract::<String>(py)).map_err(remember)?;
    let Handled { answer, found, memories, scores, tokens, usd } = serde_json::from_str(&handled)?;
    if tokens > 0 || usd > 0.0 {
        task.charge(tokens, usd);
    }
    let mut effects = Effects::default();
    effects.found = found.into_iter().map(|it| Item::new(it.content, it.relevance)).collect();
    (effects.answer, effects.memories, effects.scores) = (answer, memories, scores);
    Ok(effects)
}

#[pyclass(frozen, module = "outweigh._native")]
pub struct Agent(Mutex<agent::Agent>);

#[pymethods]
impl Agent {
    /// The memories are moved into the agent, which leaves `memories` empty.
    #[new]
    fn new(
        loaded: &LoadedPolicy,
        memories: &mut Memories,
        store: Option<(PathBuf, String, String)>,
        handlers: Vec<(String, Py<PyAny>)>,
        model: Option<(String, String)>,
    ) -> PyResult<Self> {
        let agent = match store {
            Some((store, tenant, project)) => {
                agent::Agent::open(&loaded.policy, store, &Scope::new(tenant, project)).map_err(refused)
            }
            None => agent::Agent::new(&loaded.policy, std::mem::take(&mut memories.0)).map_err(unloadable),
        };
        let model = model.map(|(url, variable)| Endpoint::new(&url).map(|it| it.key_from(&variable)));
        let mut agent = model.transpose().map_err(refused)?.into_iter().fold(agent?, agent::Agent::model);
        for (action, function) in handlers {
            agent = agent.handler(&action, move |task: &Task<'_>| handle(&function, task));
        }
        Ok(Self(Mutex::new(agent)))
    }

    fn run(&self, py: Python<'_>, text: &str, embedding: Option<&[u8]>) -> PyResult<String> {
        let episode = py.detach(|| locked(&self.0).run(&query(text, embedding), |_, _| {}));
        check_interrupted(py)?;
        Ok(to_text(&episode.map_err(refused)?))
    }
}
