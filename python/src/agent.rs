//! Context selection, and the agent with handlers that are Python functions.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use outweigh::Scope;
use outweigh::agent::{self, AgentState, Effects, Endpoint, Failure, Item, Task};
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

/// What a Python `feedback` function has raised during the present run.
type Raised = Arc<Mutex<Option<PyErr>>>;

/// Asks a Python function for a step's score. If it raises, the score is NaN, which ends the run.
fn score(function: &Py<PyAny>, raised: &Raised, action: &str, state: &AgentState) -> Option<f64> {
    if is_interrupted() {
        return None;
    }
    let scored =
        Python::attach(|py| function.call1(py, (action, to_text(state)))?.extract::<Option<f64>>(py));
    scored.unwrap_or_else(|exception| {
        *locked(raised) = Some(exception);
        Some(f64::NAN)
    })
}

#[pyclass(frozen, module = "outweigh._native")]
pub struct Agent {
    agent: Mutex<agent::Agent>,
    raised: Raised,
}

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
        judge: Option<(String, String, String)>,
        feedback: Option<Py<PyAny>>,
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
        if let Some((url, variable, model)) = judge {
            let endpoint = Endpoint::new(&url).map_err(refused)?.key_from(&variable);
            agent = agent.judge(endpoint, &model).map_err(unloadable)?;
        }
        let raised = Raised::default();
        if let Some(function) = feedback {
            let raised = Arc::clone(&raised);
            agent = agent.feedback(move |action, state| score(&function, &raised, action, state));
        }
        Ok(Self { agent: Mutex::new(agent), raised })
    }

    fn run(
        &self,
        py: Python<'_>,
        text: &str,
        embedding: Option<&[u8]>,
        references: Vec<String>,
    ) -> PyResult<String> {
        let references = Vec::from_iter(references.iter().map(String::as_str));
        let (episode, raised) = py.detach(|| {
            let mut agent = locked(&self.agent);
            (agent.run_against(&query(text, embedding), &references, |_, _| {}), locked(&self.raised).take())
        });
        check_interrupted(py)?;
        raised.map_or(Ok(()), Err)?;
        Ok(to_text(&episode.map_err(refused)?))
    }
}
