//! The service around a policy: sessions, seeds, idempotency, trials, outcomes and rollback, over a store.
//!
//! An adapter hands a `Request` to the `Engine` in `service`, and `decide` takes it from there.

mod api;
mod counters;
mod decide;
mod deployment;
#[cfg(feature = "graph")]
pub(crate) mod graph;
mod history;
mod idempotency;
mod journal;
mod learners;
mod masking;
pub(crate) mod replay;
mod request;
mod response;
mod service;
mod status;
pub(crate) mod store;
pub(crate) mod system;

pub use self::api::{DecisionRecord, Journal};
pub use self::counters::CounterValue;
pub(crate) use self::deployment::{Deployment, Policies, Role, Shadow};
pub(crate) use self::history::{History, HistoryKey, Reader, Views, WindowId, session_key};
pub use self::journal::{AttemptRecord, OutcomeRecord};
pub(crate) use self::journal::{Correction, CounterQuery, OutcomeReport, Planned, assess_attempts};
#[cfg(feature = "cli")]
pub(crate) use self::learners::StoredLearner;
pub use self::request::RequestContext;
pub(crate) use self::request::{Request, StateInput, Workspace};
pub(crate) use self::response::ResponseJson;
pub(crate) use self::service::{Batch, Completed, Engine};
pub(crate) use self::status::{Status, last_sequence};
pub(crate) use self::store::{Database, is_store_failure};
