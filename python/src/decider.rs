//! The base of `outweigh.Policy`, so that no Python code runs between a dict and its decision.

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::Arc;

use outweigh::RequestContext;
use outweigh::binding::{self, Engine, Warned, Work};
use pyo3::exceptions::{PyUserWarning, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::decision::{Decision, explanation, take_work};
use crate::errors::{check_interrupted, refused, unloadable};
use crate::objects::Object;
use crate::policy::LoadedPolicy;

#[pyclass(frozen, generic, subclass, module = "outweigh._native")]
pub struct Decider(Arc<Engine>);

/// A request's session, time, seed and idempotency key.
#[pyclass(frozen, module = "outweigh._native")]
pub struct Context(RequestContext);

/// The engine's calls that take a lock. Python makes them one at a time, and calls `close` before a fork.
#[pyclass(frozen, module = "outweigh._native")]
pub struct Journal(Arc<Engine>);

/// Unix seconds, from a number of them, a date as text or a `datetime`.
#[derive(Clone, Copy)]
pub struct Time(pub f64);

impl FromPyObject<'_, '_> for Time {
    type Error = PyErr;

    fn extract(time: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(text) = time.extract::<&str>() {
            return binding::parse_time(text).map(Self).map_err(PyValueError::new_err);
        }
        let stamp = |error| time.call_method0(intern!(time.py(), "timestamp")).map_err(|_| error)?.extract();
        let seconds: f64 = time.extract().or_else(stamp)?;
        if seconds.is_finite() {
            Ok(Self(seconds))
        } else {
            Err(PyValueError::new_err("`time` must be finite"))
        }
    }
}

fn context(
    session: Option<String>,
    time: Option<Time>,
    seed: Option<u64>,
    key: Option<String>,
) -> RequestContext {
    binding::context(session, time.map(|time| time.0), seed, key)
}

fn read(engine: &Engine, state: &Bound<'_, PyAny>) -> PyResult<Box<Work>> {
    let mut work = take_work(engine);
    if !work.read_direct(Object::new(state)) {
        let json: String = state.py().import("outweigh._json")?.call_method1("dumps", (state,))?.extract()?;
        work.read_json(&json).map_err(refused)?;
    }
    Ok(work)
}

/// Raises an error, or an interruption that a scorer met and `on_error` answered for, and gives any warnings.
fn finish<T>(py: Python<'_>, result: Warned<T>) -> PyResult<T> {
    let (value, warnings) = result.map_err(refused)?;
    check_interrupted(py)?;
    for warning in warnings {
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(warning)?, 1)?;
    }
    Ok(value)
}

#[pymethods]
impl Decider {
    #[new]
    fn new(loaded: &LoadedPolicy, store: Option<PathBuf>) -> PyResult<Self> {
        Ok(Self(Arc::new(Engine::new(&loaded.policy, store.as_deref()).map_err(unloadable)?)))
    }

    fn _reload(&self, loaded: &LoadedPolicy) -> PyResult<()> {
        self.0.reload(&loaded.policy).map_err(unloadable)
    }

    fn _start_trial(
        &self,
        loaded: &LoadedPolicy,
        candidate: &LoadedPolicy,
        share: Option<f64>,
    ) -> PyResult<()> {
        self.0.start_trial(&loaded.policy, &candidate.policy, share).map_err(unloadable)
    }

    fn _open_journal(&self) -> Journal {
        Journal(Arc::clone(&self.0))
    }

    fn _takes_outcomes(&self) -> bool {
        self.0.takes_outcomes()
    }

    fn _pack(&self, folder: PathBuf) -> String {
        self.0.pack(folder)
    }

    fn _pack_candidate(&self, folder: PathBuf) -> Option<String> {
        self.0.pack_candidate(folder)
    }

    /// Decides for a dict, a dataclass or a pydantic model.
    ///
    /// `session` names the history that rules see. `time` is `now`, in Unix seconds, as text or as a
    /// `datetime`. `seed` makes exploration repeatable. A repeated `idempotency_key` gets its first decision.
    #[pyo3(signature = (state, *, session = None, time = None, seed = None, idempotency_key = None))]
    fn decide<'py>(
        this: &Bound<'py, Self>,
        state: &Bound<'py, PyAny>,
        session: Option<String>,
        time: Option<Time>,
        seed: Option<u64>,
        idempotency_key: Option<String>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, engine, context) = (this.py(), &this.get().0, context(session, time, seed, idempotency_key));
        if !engine.is_stateless(&context) {
            return this.call_method1("_decide_locked", (state, Context(context), 0));
        }
        let mut work = read(engine, state)?;
        finish(py, engine.decide_prepared(&mut work, &context, 0))?;
        Ok(Bound::new(py, Decision::from(work))?.into_any())
    }

    /// Decides for each state, in order, and lets other threads run meanwhile.
    ///
    /// The first state that fails raises, with its position as the exception's `index`.
    #[pyo3(signature = (states, *, session = None, time = None, seed = None, idempotency_key = None))]
    fn decide_many<'py>(
        this: &Bound<'py, Self>,
        states: &Bound<'py, PyAny>,
        session: Option<String>,
        time: Option<Time>,
        seed: Option<u64>,
        idempotency_key: Option<String>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, engine, context) = (this.py(), &this.get().0, context(session, time, seed, idempotency_key));
        let with_index =
            |index: usize| move |error: PyErr| error.value(py).setattr("index", index).err().unwrap_or(error);
        let states = states.try_iter()?.enumerate();
        if !engine.is_stateless(&context) {
            let context = Bound::new(py, Context(context))?;
            let decide = |state, index| this.call_method1("_decide_locked", (state, &context, index));
            return states.map(|(index, state)| decide(state?, index).map_err(with_index(index))).collect();
        }
        let all = states.map(|(index, state)| read(engine, &state?).map_err(with_index(index)));
        let (mut all, mut warnings) = (all.collect::<PyResult<Vec<_>>>()?, Vec::new());
        let decided = py.detach(|| {
            all.iter_mut().enumerate().try_for_each(|(index, work)| {
                warnings
                    .extend(engine.decide_prepared(work, &context, index).map_err(|error| (index, error))?.1);
                Ok(())
            })
        });
        decided.map_err(|(index, error)| with_index(index)(refused(error)))?;
        finish(py, Ok(((), warnings)))?;
        all.into_iter().map(|work| Ok(Bound::new(py, Decision::from(work))?.into_any())).collect()
    }
}

#[pymethods]
impl Journal {
    /// Closes the connection to the store. The next call that needs one opens it again.
    fn close(&self) {
        self.0.disconnect();
    }

    /// Returns the response as JSON, and a decision that can explain it if it wasn't stored.
    fn decide(
        &self,
        py: Python<'_>,
        state: &str,
        context: &Context,
        position: usize,
    ) -> PyResult<(String, Decision)> {
        let mut work = take_work(&self.0);
        let json = finish(py, py.detach(|| self.0.decide(&mut work, state, &context.0, position)))?;
        Ok((json, work.into()))
    }

    fn record(&self, py: Python<'_>, report: &str) -> PyResult<String> {
        py.detach(|| self.0.record(report)).map_err(refused)
    }

    fn counters(&self, py: Python<'_>, name: Option<String>, time: Option<Time>) -> PyResult<String> {
        py.detach(|| self.0.counters(name, time.map(|time| time.0))).map_err(refused)
    }

    fn set_counter(&self, py: Python<'_>, correction: &str) -> PyResult<f64> {
        py.detach(|| self.0.set_counter(correction)).map_err(refused)
    }

    fn explain<'py>(
        &self,
        py: Python<'py>,
        id: &str,
        state: &str,
        why_not: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        explanation(py, py.detach(|| self.0.explain(id, state, why_not)))
    }
}
