//! Learning from outcomes: a model of how each option's reward departs from the policy's own scores.
//!
//! The model is a sum of small tables, such as one with a cell for each option and task. Each table is shrunk
//! towards zero by as much as the evidence for it is weak, so an input that doesn't matter costs little.
//!
//! | Module | Job |
//! |---|---|
//! | `example` | Defines what is learned from: one option that ran, with its inputs and its reward. |
//! | `rewards` | Clips wild rewards, credits a session's later ones, and weighs old ones less. |
//! | `column` | Turns an input's values into levels: categories, or ranges of a number. |
//! | `term` | Defines one table of the model. |
//! | `smoothing` | Estimates one table's cells, as separate values, a curve or a step. |
//! | `fit` | Fits all the tables to a window of examples. |
//! | `model` | Predicts, takes in one more example, and says when it should be fitted again. |
//! | `beliefs` | Defines what a decision read from the model, as the journal keeps it, and how it explores. |
//! | `file` | Reads and writes a model as a file. |
//! | `summary` | Describes what a model believes, for people. |

mod beliefs;
mod column;
mod example;
mod file;
mod fit;
mod model;
mod rewards;
mod smoothing;
#[cfg(feature = "cli")]
mod summary;
mod term;

use std::sync::Arc;

pub(crate) use self::beliefs::{Belief, Beliefs, Evidence, Exploration, beliefs_of};
pub(super) use self::column::Datum;
pub(crate) use self::example::{Example, Inputs, Scores, digest, latest_examples};
pub(crate) use self::file::ModelFile;
pub(crate) use self::model::Model;
pub(crate) use self::rewards::{FitSettings, HalfLife};
#[cfg(feature = "cli")]
pub(crate) use self::summary::Summary;

/// What a decision takes its `learned` step from.
#[derive(Clone, Debug)]
pub(crate) enum Learned {
    Model {
        model: Arc<Model>,
        explores: bool,
    },
    /// What a past decision read, so that it can be made again.
    Recorded(Arc<Beliefs>),
}

impl Learned {
    /// Leaves every score as it is, and doesn't explore.
    #[cfg(feature = "cli")]
    pub fn nothing() -> Self {
        Self::Recorded(Arc::default())
    }
}
