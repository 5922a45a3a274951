//! Data, with no knowledge of policies: documents, their schemas, and the values that they are read into.

pub(crate) mod document;
pub(crate) mod period;
pub(crate) mod schema;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod value;
pub(crate) mod world;
