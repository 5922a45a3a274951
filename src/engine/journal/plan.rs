//! What a batch says of its requests before it makes them.

use crate::data::document::Node;
use crate::engine::request::Request;

/// A request that a batch is going to make.
pub(crate) enum Planned<'a> {
    Decision(Request<'a>),
    /// The report of an outcome.
    Outcome(&'a Node),
}

/// Lists all of a batch's requests, unless one of them needs an exclusive transaction.
pub(crate) type Plan<'a> = &'a dyn Fn() -> Option<Vec<Planned<'a>>>;
