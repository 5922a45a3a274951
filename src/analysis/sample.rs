//! One logged decision, in the form that off-policy evaluation uses.

use crate::policy::State;

pub(super) struct Sample {
    /// The record's number in the log.
    pub number: usize,
    pub state: State,
    pub session: Option<usize>,
    /// The choice's number in `Traffic::choices`.
    pub choice: usize,
    pub probability: f64,
    pub reward: f64,
    /// The probability of each option, by its number in `Traffic::options`. Only a learner's log has these.
    pub chances: Vec<(usize, f64)>,
}
