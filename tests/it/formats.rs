//! Checks that are warnings under `format: 1` and errors under `format: 2`.
