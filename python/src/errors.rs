//! Errors as the exceptions of `outweigh/_errors.py`.

use std::cell::RefCell;

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

thread_local! {
    /// What a Python function last raised inside the engine, which knows only its message.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Keeps the exception, to be the cause of the error that it leads to.
pub fn remember(raised: PyErr) -> String {
    let message = raised.to_string();
    if !is_interrupted() {
        RAISED.set(Some(raised));
    }
    message
}

fn is_interruption(py: Python<'_>, raised: &PyErr) -> bool {
    !raised.is_instance_of::<PyException>(py)
}

/// Whether a Python function has met an interruption, after which no more should be called.
pub fn is_interrupted() -> bool {
    RAISED
        .with_borrow(|raised| raised.as_ref().is_some_and(|it| Python::attach(|py| is_interruption(py, it))))
}

/// Raises any interruption that a Python function met, such as Ctrl-C.
pub fn check_interrupted(py: Python<'_>) -> PyResult<()> {
    RAISED.take().filter(|raised| is_interruption(py, raised)).map_or(Ok(()), Err)
}

fn made<'py>(py: Python<'py>, maker: &str, arguments: impl PyCallArgs<'py>) -> PyErr {
    let made = py.import("outweigh._errors").and_then(|module| module.call_method1(maker, arguments));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

fn exception(maker: &str, error: &outweigh::Error) -> PyErr {
    let (message, diagnostics) = (error.to_string(), outweigh::binding::diagnostics(error));
    Python::attach(|py| {
        let is_cause =
            |raised: &PyErr| error.diagnostics().iter().any(|it| it.message().contains(&raised.to_string()));
        let cause = match RAISED.take() {
            Some(raised) if is_interruption(py, &raised) => return raised,
            raised => raised.filter(is_cause),
        };
        let exception = made(py, maker, (message, diagnostics));
        exception.set_cause(py, cause);
        exception
    })
}

pub fn unloadable(error: outweigh::Error) -> PyErr {
    exception("unloadable", &error)
}

pub fn refused(error: outweigh::Error) -> PyErr {
    exception("refused", &error)
}

pub fn parse<'a, T: serde::Deserialize<'a>>(what: &str, json: &'a str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| {
        let (cause, place) =
            (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
        let message = format!("{what} can't be read: {}", cause.trim_end_matches(&place));
        Python::attach(|py| made(py, "unreadable", (message,)))
    })
}
