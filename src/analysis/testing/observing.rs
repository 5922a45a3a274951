//! Test cases for a policy's actions, which give observations and expect part of the resulting graph.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::data::document::Node;
use crate::diagnostic::Error;
use crate::graph::Graph;
use crate::policy::{BrokenInvariant, Observer, Policy};

/// Applies observations to an empty graph. Returns the JSON to compare `expect` with, and the names of the actions and
/// alerts that fired.
pub(super) fn observe(
    policy: &Policy,
    observations: &[Node],
    broken_invariants: &mut Vec<BrokenInvariant>,
) -> Result<(Json, Vec<String>), Error> {
    let (mut observer, mut graph) =
        (Observer::new(policy), Arc::new(Graph::new(policy.graph_settings().clone())));
    let (mut last, mut fired, mut alerts) = (Vec::new(), Vec::new(), Vec::new());
    for observation in observations {
        let applied = observer.apply(&mut graph, None, || Ok(observation.clone()))?;
        fired.extend(applied.actions.iter().map(|it| it.action.clone()));
        alerts.extend(applied.alerts);
        last = applied.actions;
        if broken_invariants.is_empty() {
            *broken_invariants = observer.broken_invariants(&graph);
        }
    }
    alerts.extend(observer.alerts(&mut graph)?);
    fired.extend(alerts.iter().map(|alert| alert.name.clone()));

    let (mut actual, whole) = (json!(graph.statistics()), graph.whole());
    let export = graph.export(&whole);
    actual["graph"] =
        json!({"nodes": export.nodes().collect::<Vec<_>>(), "edges": export.edges().collect::<Vec<_>>()});
    actual["fired"] = last.iter().map(|it| it.action.as_str()).collect();
    actual["changes"] = last.iter().flat_map(|it| &it.changes).map(ToString::to_string).collect();
    (actual["alerts"], actual["error"]) = (json!(alerts), Json::Null);
    Ok((actual, fired))
}
