//! Fitting the weights of a policy's reward terms to users' ratings or preferences.
//!
//! Feedback has an arbitrary scale, so only the ratios of weights can be found. One term, the anchor, keeps its
//! weight, and the others are given relative to it.

mod feedback;
mod fit;
mod held_out;
mod intervals;
mod regression;
mod result;
mod terms;

pub(crate) use feedback::{Feedback, FeedbackReader, Pair};
pub(crate) use fit::FitOptions;
pub(crate) use result::FittedWeights;
