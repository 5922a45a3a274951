//! One record of a log.

use std::cell::OnceCell;

use serde_json::Value as Json;

use crate::data::document::{JsonRef, Node};

/// Its `line` is cheap to read. Its document, which errors need for their positions, is parsed only on demand.
pub(crate) struct LogRecord<'a> {
    pub line: JsonRef<'a>,
    parse: &'a dyn Fn() -> Node,
    node: OnceCell<Node>,
}

impl<'a> LogRecord<'a> {
    pub fn new(line: JsonRef<'a>, parse: &'a dyn Fn() -> Node) -> Self {
        Self { line, parse, node: OnceCell::new() }
    }

    pub fn node(&self) -> &Node {
        self.node.get_or_init(self.parse)
    }

    pub fn json(&self) -> &Json {
        self.node().json()
    }
}
