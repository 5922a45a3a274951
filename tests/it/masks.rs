//! Masked fields never reach the store.
