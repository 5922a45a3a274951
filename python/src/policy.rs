//! One version of a policy, and the files that it was loaded from.

use std::path::PathBuf;
use std::sync::Arc;

use outweigh::binding::{self, HostScorer, WatchedFiles};
use outweigh::{Error, Loader, Policy};
use pyo3::prelude::*;
use serde_json::Value as Json;

use crate::errors::{check_interrupted, parse, remember, unloadable};

/// Named Python functions, each of which takes the state and the option as JSON.
type Scorers = Vec<(String, Py<PyAny>)>;

#[pyclass(frozen, module = "outweigh._native")]
pub struct LoadedPolicy {
    pub policy: Policy,
}

/// The files that one attempt to load has read.
#[pyclass(module = "outweigh._native")]
#[derive(Default)]
pub struct Files(WatchedFiles);

#[pymethods]
impl Files {
    #[classattr]
    const POLL_SECONDS: f64 = WatchedFiles::POLL_INTERVAL.as_secs_f64();

    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn are_unchanged(&self, py: Python<'_>) -> bool {
        py.detach(|| self.0.are_unchanged())
    }

    fn poll(&mut self, py: Python<'_>) -> bool {
        py.detach(|| self.0.poll())
    }
}

fn hosted(scorers: Scorers) -> Vec<HostScorer> {
    let hosted = |(name, function): (String, Py<PyAny>)| {
        let score = move |state: &str, option: &str| {
            Python::attach(|py| function.call1(py, (state, option))?.extract::<f64>(py)).map_err(remember)
        };
        HostScorer(name, Arc::new(score))
    };
    scorers.into_iter().map(hosted).collect()
}

impl LoadedPolicy {
    fn new(policy: Result<Policy, Error>) -> PyResult<Self> {
        Ok(Self { policy: policy.map_err(unloadable)? })
    }
}

#[pymethods]
impl LoadedPolicy {
    #[staticmethod]
    fn load(
        py: Python<'_>,
        files: &Files,
        path: PathBuf,
        profile: Option<String>,
        params: Option<&str>,
        params_file: Option<PathBuf>,
        scorers: Scorers,
    ) -> PyResult<Self> {
        let params = params.map(|params| parse::<Json>("the params", params)).transpose()?;
        let loader = profile.into_iter().fold(files.0.loader(&path), Loader::profile);
        let loader =
            params.iter().fold(params_file.into_iter().fold(loader, Loader::params_file), Loader::params);
        Self::new(py.detach(|| binding::load(loader, hosted(scorers))))
    }

    #[staticmethod]
    fn unpack(py: Python<'_>, packed: &str, scorers: Scorers) -> PyResult<Self> {
        Self::new(py.detach(|| binding::unpack(packed, hosted(scorers))))
    }

    fn name(&self) -> &str {
        self.policy.name()
    }

    fn params(&self) -> String {
        binding::params(&self.policy).to_string()
    }

    fn outcome_fields(&self) -> Option<Vec<String>> {
        binding::outcome_fields(&self.policy)
    }

    fn check_model(&self, name: &str, schema: &str) -> PyResult<()> {
        binding::check_model(&self.policy, name, &parse("the model's schema", schema)?).map_err(unloadable)
    }

    fn test(&self, py: Python<'_>, states: Option<usize>, seed: u64) -> PyResult<(bool, String)> {
        let tested = py.detach(|| binding::test(&self.policy, states, seed)).map_err(unloadable)?;
        check_interrupted(py).map(|()| tested)
    }
}
