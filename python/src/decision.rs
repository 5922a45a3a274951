//! `outweigh.Decision`.

use std::sync::Mutex;

use outweigh::binding::{Engine, Work, to_text};
use outweigh::{Error, Explanation};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};

use crate::errors::{check_interrupted, refused};

const MOST_SPARE: usize = 16;
/// The memory of decisions that have been dropped, which saves a new one from allocating.
#[expect(clippy::vec_box, reason = "each is large, and moves in and out")]
static SPARE: Mutex<Vec<Box<Work>>> = Mutex::new(Vec::new());

/// Memory to read a state into.
pub fn take_work(engine: &Engine) -> Box<Work> {
    engine.work(SPARE.try_lock().ok().and_then(|mut spare| spare.pop()))
}

/// What a policy chose, and why.
#[pyclass(frozen, generic, module = "outweigh")]
pub struct Decision {
    /// `None` for one that came through a store or a pickle, and for an inner one.
    work: Option<Box<Work>>,
    data: PyOnceLock<Py<PyDict>>,
    explainer: Option<Py<PyAny>>,
}

impl From<Box<Work>> for Decision {
    fn from(work: Box<Work>) -> Self {
        Self { work: Some(work), data: PyOnceLock::new(), explainer: None }
    }
}

impl Drop for Decision {
    fn drop(&mut self) {
        if let Ok(mut spare) = SPARE.try_lock()
            && spare.len() < MOST_SPARE
        {
            spare.extend(self.work.take());
        }
    }
}

pub fn explanation(py: Python<'_>, explained: Result<Explanation, Error>) -> PyResult<Bound<'_, PyAny>> {
    let explanation = explained.map_err(refused)?;
    // The search for flips passes over a scorer that fails.
    check_interrupted(py)?;
    py.import("outweigh._explanation")?
        .call_method1("Explanation", (explanation.to_string(), to_text(&explanation)))
}

impl Decision {
    fn data<'py>(&self, py: Python<'py>) -> PyResult<&Bound<'py, PyDict>> {
        let parse = || {
            let json = to_text(&self.work.as_ref().map(|work| work.decision()));
            PyResult::Ok(py.import("json")?.call_method1("loads", (json,))?.cast_into::<PyDict>()?.unbind())
        };
        Ok(self.data.get_or_try_init(py, parse)?.bind(py))
    }

    fn get(&self, py: Python<'_>, key: &str) -> PyResult<Py<PyAny>> {
        self.data(py)?.get_item(key)?.into_py_any(py)
    }
}

#[pymethods]
impl Decision {
    #[new]
    #[pyo3(signature = (data, explainer = None))]
    fn new(py: Python<'_>, data: Py<PyDict>, explainer: Option<Py<PyAny>>) -> Self {
        let decision = Self { work: None, data: PyOnceLock::new(), explainer };
        decision.data.get_or_init(py, || data);
        decision
    }

    /// The chosen option's id, or None if no option was eligible.
    #[getter]
    fn choice(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.work
            .as_ref()
            .map_or_else(|| self.get(py, "choice"), |work| work.decision().choice().into_py_any(py))
    }

    /// From 0 to 1, or None if the policy gives none.
    #[getter]
    fn confidence(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.work
            .as_ref()
            .map_or_else(|| self.get(py, "confidence"), |work| work.decision().confidence().into_py_any(py))
    }

    /// What to record its outcome under, or None without a store.
    #[getter]
    fn id(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "id")
    }

    /// The chosen option's data.
    #[getter]
    fn option(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "option")
    }

    /// How likely this choice was: 1 unless the policy explores.
    #[getter]
    fn probability(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "probability")
    }

    /// The order to fall back in: the choice, the other eligible options by score, then vetoed ones.
    #[getter]
    fn ranking(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "ranking")
    }

    /// The rules and reviews whose conditions held.
    #[getter]
    fn fired(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "fired")
    }

    /// Each `because`, with its rule.
    #[getter]
    fn reasons(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "reasons")
    }

    /// Each `output`, by its name.
    #[getter]
    fn outputs(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "outputs")
    }

    /// The fault, if `on_error` made the choice.
    #[getter]
    fn error(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "error")
    }

    /// "control" or "candidate" while a candidate has a share of the sessions, and otherwise None.
    #[getter]
    fn arm(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "arm")
    }

    /// What a candidate in shadow would have decided, or None if there is none.
    #[getter]
    fn shadow(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.get(py, "shadow")
    }

    /// The decision of the policy that the chosen option asks, or None if it asks none.
    #[getter]
    fn then(&self, py: Python<'_>) -> PyResult<Option<Self>> {
        let Some(inner) = self.data(py)?.get_item("then")? else { return Ok(None) };
        Ok(Some(Self::new(py, inner.cast_into::<PyDict>()?.unbind(), None)))
    }

    /// As `outweigh decide` prints it.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.data(py)?.copy()
    }

    /// How it came about, what would flip it, and what stands in the way of the option `why_not`.
    #[pyo3(signature = (why_not = None))]
    fn explain<'py>(&self, py: Python<'py>, why_not: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
        match (&self.work, &self.explainer) {
            (Some(work), _) => explanation(py, py.detach(|| work.explain(why_not))),
            (None, Some(explainer)) => explainer.bind(py).call1((why_not,)),
            (None, None) => Err(PyRuntimeError::new_err(
                "a pickled or inner decision has no state; explain the outermost one, where it is made",
            )),
        }
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyDict>,))> {
        Ok((py.get_type::<Self>(), (self.to_dict(py)?,)))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let [choice, confidence] =
            [self.choice(py)?, self.confidence(py)?].map(|it| it.into_bound(py).repr());
        Ok(format!("Decision(choice={}, confidence={})", choice?, confidence?))
    }
}
