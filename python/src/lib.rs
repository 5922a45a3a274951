//! The native half of the Python package. Only a plain decision is made without JSON: the rest passes as text,
//! and `outweigh/*.py` gives it its Python form.

mod agent;
mod decider;
mod decision;
mod errors;
mod graph;
mod objects;
mod policy;

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::agent::{Agent, Memories};
    #[pymodule_export]
    use crate::decider::{Context, Decider, Journal};
    #[pymodule_export]
    use crate::decision::Decision;
    #[pymodule_export]
    use crate::graph::Graph;
    #[pymodule_export]
    use crate::policy::{Files, LoadedPolicy};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| outweigh::cli::run(arguments))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
