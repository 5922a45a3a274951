//! From a policy's files to a [`Policy`](super::Policy) that can decide.

mod build;
pub(super) mod bundle;
pub(super) mod bundle_file;
mod dead_code;
pub(super) mod definition;
pub(super) mod draft;
pub(super) mod host;
pub(super) mod host_scorer;
mod learner;
pub(super) mod loader;
mod nesting;
mod options;
pub(super) mod params;
mod parts;
mod plugins;
mod rebuild;
mod rule_files;
