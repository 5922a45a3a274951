//! Graphs as values in rules. A graph is an ordinary map, and the heap that holds it keeps a `Graph` as its
//! index.

use std::sync::{Arc, LazyLock};

use super::{EdgeJson, Graph, GraphError, GraphJson, Node, Settings};
use crate::data::value::{Constants, EvalError, Heaps, Value, View};

impl Settings {
    /// The settings of the policy that has these constants.
    pub fn of(constants: &Constants) -> &Self {
        static DEFAULT: LazyLock<Settings> = LazyLock::new(Settings::default);
        constants.graph_settings.as_ref().and_then(|it| it.downcast_ref()).unwrap_or(&DEFAULT)
    }
}

impl Graph {
    /// Returns the `Graph` that indexes a map. For a map without one, such as a map from history, it is built
    /// on each call.
    pub fn for_value(heaps: &Heaps<'_>, map: Value) -> Result<Arc<Self>, EvalError> {
        let attached = heaps.borrowed.iter().find_map(|heap| heap.attachment(map));
        if let Some(graph) = attached.and_then(|index| Arc::clone(index).downcast().ok()) {
            return Ok(graph);
        }
        heaps.visit_scalars(map, &mut |_| Ok(()))?;
        let unusable = |error: GraphError| {
            EvalError::other(format!("the graph's `{}`: {}", error.path.join("."), error.message))
        };
        Self::from_value(heaps.view(), map).map(Arc::new).map_err(unusable)
    }

    /// Builds a graph from the fields of a map that queries need. The other fields of nodes and edges aren't
    /// copied.
    pub fn from_value(view: View<'_>, map: Value) -> Result<Self, GraphError> {
        let whole = |key: &str, message: String| GraphError { path: vec![key.to_owned()], message };
        let list = |key: &str| {
            view.field(map, key)
                .map(|it| view.items(it))
                .ok_or_else(|| whole(key, "it is missing".to_owned()))
        };
        let time = view.field(map, "time").map(|time| view.time(time)).transpose();
        let mut document =
            GraphJson { time: time.map_err(|message| whole("time", message))?, ..GraphJson::default() };
        let unnamed = Arc::<str>::default();
        for (position, written) in list("nodes")?.iter().enumerate() {
            let mut node = Node::new(Arc::clone(&unnamed), Arc::clone(&unnamed));
            for (key, value) in view.entries(*written).filter(|(_, value)| !value.is_absent()) {
                let texts = || view.items(value).iter().map(|item| view.text(*item).into());
                match key {
                    "id" => node.id = view.text(value).into(),
                    "label" => node.label = view.text(value).into(),
                    "type" => node.kind = view.text(value).into(),
                    "memories" => node.memories.extend(texts()),
                    "aliases" => node.aliases.extend(texts()),
                    "updated_at" => {
                        node.updated_at = Some(
                            view.time(value).map_err(|why| GraphError::at("nodes", position, key, why))?,
                        )
                    }
                    _ => {}
                }
            }
            document.nodes.push(node);
        }
        for (position, written) in list("edges")?.iter().enumerate() {
            let mut edge = EdgeJson::new(Arc::clone(&unnamed), Arc::clone(&unnamed), Arc::clone(&unnamed));
            for (key, value) in view.entries(*written).filter(|(_, value)| !value.is_absent()) {
                let time =
                    || view.time(value).map(Some).map_err(|why| GraphError::at("edges", position, key, why));
                match key {
                    "source" => edge.source = view.text(value).into(),
                    "target" => edge.target = view.text(value).into(),
                    "relation" => edge.relation = view.text(value).into(),
                    "weight" => edge.weight = value.number().map_or(edge.weight, |it| it.clamp(0.0, 1.0)),
                    "created_at" => edge.created_at = time()?,
                    "updated_at" => edge.updated_at = time()?,
                    _ => {}
                }
            }
            document.edges.push(edge);
        }
        Self::of(document, Settings::of(view.constants).clone())
    }
}
