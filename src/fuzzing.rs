//! Entry points for the targets in `fuzz/`, to parsers that have no public interface.

use std::path::Path;

use crate::diagnostic::{Error, Source};
use crate::graph::Graph;
use crate::graph::formats::Format;

/// Formats a rule file.
pub fn format(rules: &str) -> Result<String, Error> {
    crate::lang::format(&Source::new("rules.rhai", rules))
}

/// Imports a file into an empty graph and exports that graph. `from` and `to` are the files' extensions.
pub fn convert_graph(text: &str, from: &str, to: &str) -> Result<Vec<u8>, Error> {
    let format = |extension| Format::of_file(&Path::new("graph").with_extension(extension));
    let file = format(from).unwrap_or(Format::Json).read(&Source::new("graph", text))?;
    let (mut graph, mut exported) = (Graph::default(), Vec::new());
    graph.import(file.document, file.taken_ids).map_err(|error| file.places.annotate(error))?;
    let written = format(to).unwrap_or(Format::Json).write(&graph.export(&graph.whole()), &mut exported);
    written.map(|()| exported).map_err(crate::binding::bad_request)
}
