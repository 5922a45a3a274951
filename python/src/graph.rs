//! The knowledge graph. Python holds a lock around it, and closes it before a fork.

use std::path::PathBuf;
use std::sync::Mutex;

use outweigh::binding::to_text;
use outweigh::{KnowledgeGraph, Scope};
use pyo3::prelude::*;

use crate::errors::refused;
use crate::locked;
use crate::policy::LoadedPolicy;

#[pyclass(frozen, module = "outweigh._native")]
pub struct Graph(Mutex<KnowledgeGraph>);

#[pymethods]
impl Graph {
    #[new]
    fn new(
        py: Python<'_>,
        loaded: &LoadedPolicy,
        store: Option<PathBuf>,
        tenant: &str,
        project: &str,
    ) -> PyResult<Self> {
        let opened = py.detach(|| match store {
            Some(store) => KnowledgeGraph::open(&loaded.policy, store, &Scope::new(tenant, project)),
            None => Ok(KnowledgeGraph::in_memory(&loaded.policy)),
        });
        Ok(Self(Mutex::new(opened.map_err(refused)?)))
    }

    fn apply(&self, py: Python<'_>, observation: &str) -> PyResult<String> {
        Ok(to_text(&py.detach(|| locked(&self.0).apply_json(observation)).map_err(refused)?))
    }

    fn statistics(&self, py: Python<'_>) -> String {
        py.detach(|| to_text(&locked(&self.0).statistics()))
    }

    fn walk(&self, py: Python<'_>, query: &str) -> String {
        py.detach(|| to_text(&locked(&self.0).walk(query)))
    }

    fn convergence(&self, py: Python<'_>) -> String {
        py.detach(|| to_text(&locked(&self.0).convergence()))
    }
}
