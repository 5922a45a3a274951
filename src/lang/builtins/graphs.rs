//! Functions of graphs. A graph is a field of the state, or the global `graph` that actions change.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::{Builtin, DEFAULTS, as_count};
use crate::data::schema::Type;
use crate::data::value::{EvalError, Heaps, Kinds, Value};
use crate::diagnostic::abridge;
use crate::graph::{EdgeIndex, Graph, NodeIndex, Way};
use crate::lang::ops::EvalResult;

const GRAPH: (&str, Kinds) = ("graph", Kinds::MAP);
/// A node's id, or the node itself.
const NODE: (&str, Kinds) = ("node", Kinds::TEXT.or(Kinds::MAP));
const HOPS: (&str, Kinds) = ("hops", Kinds::INT);
/// Visiting this many nodes or edges is charged as one operation.
const PARTS_PER_OPERATION: usize = 4;

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "nodes",
        parameters: &[GRAPH],
        returns: nodes,
        run: |heaps, arguments| listed(heaps, arguments, |graph| graph.whole().0),
        summary: "Every node, the oldest first, as in all these lists",
        example: "g.nodes().len() == 4",
        ..DEFAULTS
    },
    Builtin {
        name: "nodes",
        parameters: &[GRAPH, ("type", Kinds::TEXT)],
        returns: nodes,
        run: |heaps, arguments| {
            let wanted = heaps.scan(arguments[1])?.to_owned();
            listed(heaps, arguments, |graph| {
                graph.nodes().filter(|(_, it)| *it.kind == wanted).map(|(at, _)| at).collect()
            })
        },
        summary: "The nodes of a type",
        example: r#"g.nodes("drink").map(|it| it.id) == ["a", "d"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "isolated",
        parameters: &[GRAPH],
        returns: nodes,
        run: |heaps, arguments| {
            let graph = Graph::for_value(heaps, arguments[0])?;
            node_list(heaps, arguments[0], &graph, graph.orphans())
        },
        summary: "The nodes without edges",
        example: r#"g.isolated()[0].id == "d""#,
        ..DEFAULTS
    },
    Builtin {
        name: "node",
        parameters: &[GRAPH, ("id", Kinds::TEXT)],
        returns: |arguments| part(&arguments[0], "nodes").looked_up(),
        run: |heaps, arguments| found(heaps, arguments, Graph::find_by_id),
        summary: "The node with an id; missing if there is none",
        example: r#"g.node("a").label == "Coffee""#,
        ..DEFAULTS
    },
    Builtin {
        name: "labelled",
        parameters: &[GRAPH, ("label", Kinds::TEXT)],
        returns: |arguments| part(&arguments[0], "nodes").looked_up(),
        run: |heaps, arguments| found(heaps, arguments, Graph::find_by_label),
        summary: "The node with a label, in any letter case; missing if there is none",
        example: r#"g.labelled("coffee").id == "a" && g.labelled("milk") == ()"#,
        ..DEFAULTS
    },
    Builtin {
        name: "edges",
        parameters: &[GRAPH],
        returns: |arguments| Type::array(part(&arguments[0], "edges")),
        run: |heaps, arguments| {
            let graph = Graph::for_value(heaps, arguments[0])?;
            edge_list(heaps, arguments[0], &graph, graph.edges().map(|(index, _)| index))
        },
        summary: "Every edge that isn't gone, with its decayed weight",
        example: "g.edges().len() == 2",
        ..DEFAULTS
    },
    Builtin {
        name: "edges",
        parameters: &[GRAPH, NODE],
        returns: |arguments| Type::array(part(&arguments[0], "edges")),
        run: |heaps, arguments| {
            let (graph, node) = graph_and_node(heaps, arguments)?;
            edge_list(heaps, arguments[0], &graph, graph.edges_of(node))
        },
        summary: "A node's edges, in and out",
        example: r#"g.edges("a")[0].target == "b""#,
        ..DEFAULTS
    },
    Builtin {
        name: "neighbours",
        parameters: &[GRAPH, NODE],
        returns: nodes,
        run: |heaps, arguments| reached(heaps, arguments, 1, Way::Both),
        summary: "The nodes at the other ends of a node's edges",
        example: r#"g.neighbours("b").len() == 2"#,
        ..DEFAULTS
    },
    Builtin {
        name: "successors",
        parameters: &[GRAPH, NODE],
        returns: nodes,
        run: |heaps, arguments| reached(heaps, arguments, 1, Way::Out),
        summary: "The nodes that its edges lead to",
        example: r#"g.successors("b")[0].id == "c""#,
        ..DEFAULTS
    },
    Builtin {
        name: "predecessors",
        parameters: &[GRAPH, NODE],
        returns: nodes,
        run: |heaps, arguments| reached(heaps, arguments, 1, Way::In),
        summary: "The nodes whose edges lead to it",
        example: r#"g.predecessors("b")[0].id == "a""#,
        ..DEFAULTS
    },
    Builtin {
        name: "reach",
        parameters: &[GRAPH, NODE, HOPS],
        returns: nodes,
        run: |heaps, arguments| reached(heaps, arguments, as_count(arguments[2]), Way::Out),
        summary: "The nodes within some outgoing hops; itself only by a cycle",
        example: r#"g.reach("a", 2).map(|it| it.id) == ["b", "c"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "around",
        parameters: &[GRAPH, NODE, HOPS],
        returns: nodes,
        run: |heaps, arguments| reached(heaps, arguments, as_count(arguments[2]), Way::Both),
        summary: "The other nodes within some hops, either way",
        example: r#"g.around("c", 2).map(|it| it.id) == ["a", "b"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "degree",
        parameters: &[GRAPH, NODE],
        returns: |_| Type::Int,
        run: |heaps, arguments| {
            graph_and_node(heaps, arguments).map(|(graph, node)| Value::count(graph.degree(node)))
        },
        summary: "How many edges go in and out",
        example: r#"g.degree("b") == 2"#,
        ..DEFAULTS
    },
    Builtin {
        name: "in_degree",
        parameters: &[GRAPH, NODE],
        returns: |_| Type::Int,
        run: |heaps, arguments| degree(heaps, arguments, Way::In),
        summary: "How many go in",
        example: r#"g.in_degree("a") == 0"#,
        ..DEFAULTS
    },
    Builtin {
        name: "out_degree",
        parameters: &[GRAPH, NODE],
        returns: |_| Type::Int,
        run: |heaps, arguments| degree(heaps, arguments, Way::Out),
        summary: "How many go out",
        example: r#"g.out_degree("a") == 1"#,
        ..DEFAULTS
    },
    Builtin {
        name: "node_count",
        parameters: &[GRAPH],
        returns: |_| Type::Int,
        run: |heaps, arguments| Ok(Value::count(Graph::for_value(heaps, arguments[0])?.node_count())),
        summary: "How many nodes there are, at no cost",
        example: "g.node_count() == 4",
        ..DEFAULTS
    },
    Builtin {
        name: "edge_count",
        parameters: &[GRAPH],
        returns: |_| Type::Int,
        run: |heaps, arguments| Ok(Value::count(Graph::for_value(heaps, arguments[0])?.edge_count())),
        summary: "How many edges there are, at no cost",
        example: "g.edge_count() == 2",
        ..DEFAULTS
    },
    Builtin {
        name: "walk",
        parameters: &[GRAPH, ("query", Kinds::TEXT)],
        returns: |_| {
            Type::array(Type::record([
                ("id", Type::Text),
                ("path", Type::array(Type::Text)),
                ("score", Type::Float),
            ]))
        },
        run: |heaps, arguments| {
            let graph = charge_traversal(heaps, arguments[0])?;
            let walk = graph.walk(heaps.scan(arguments[1])?, graph.settings.walk);
            heaps.json(&json!(walk.memories))
        },
        summary: "The memories that [the walk](graph.md#the-walk) finds: `id`, `score` and `path`",
        example: r#"g.walk("why coffee?")[0].path == ["Coffee", "Energy"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "stats",
        parameters: &[GRAPH],
        returns: |_| {
            Type::record(
                COUNTS.map(|name| (name, Type::Int)).into_iter().chain(MEANS.map(|name| (name, Type::Float))),
            )
        },
        run: |heaps, arguments| {
            let all = json!(charge_traversal(heaps, arguments[0])?.counts());
            heaps.json(&COUNTS.into_iter().chain(MEANS).map(|name| (name, all[name].clone())).collect())
        },
        summary: "The [statistics](graph.md#statistics) that take one pass: all but the next three",
        example: "g.stats().components == 2",
        ..DEFAULTS
    },
    Builtin {
        name: "clustering",
        parameters: &[GRAPH],
        returns: |_| Type::Float,
        run: |heaps, arguments| Ok(Value::Float(charge_traversal(heaps, arguments[0])?.clustering())),
        summary: "The mean clustering coefficient",
        example: "g.clustering() == 0.0",
        ..DEFAULTS
    },
    Builtin {
        name: "spectral_gap",
        parameters: &[GRAPH],
        returns: |_| Type::Float.optional(),
        run: |heaps, arguments| {
            const OPERATIONS_TO_SOLVE: usize = 100_000;
            heaps.charge(OPERATIONS_TO_SOLVE)?;
            let (gap, converged) = charge_traversal(heaps, arguments[0])?.spectral_gap();
            Ok(if converged { Value::Float(gap) } else { Value::Unit })
        },
        summary: "The spectral gap; `()` if the solver didn't converge",
        example: "g.spectral_gap() == 0.0",
        ..DEFAULTS
    },
    Builtin {
        name: "central",
        parameters: &[GRAPH, ("count", Kinds::INT)],
        returns: nodes,
        run: |heaps, arguments| {
            listed(heaps, arguments, |graph| {
                graph.by_page_rank().into_iter().take(as_count(arguments[1])).map(|it| it.0).collect()
            })
        },
        summary: "The nodes with the highest PageRank, the highest first",
        example: r#"g.central(1)[0].id == "c""#,
        ..DEFAULTS
    },
];

const COUNTS: [&str; 5] = ["nodes", "edges", "components", "largest_component", "orphans"];
const MEANS: [&str; 5] = ["total_weight", "mean_degree", "density", "degree_entropy", "mean_centrality"];

/// Returns the item type of a graph's `nodes` or `edges`: the one in its schema, or else the engine's default.
pub(in crate::lang) fn part(graph: &Type, list: &str) -> Type {
    let Type::Object(graph) = graph.present() else { return Type::Dynamic };
    let (text, float) = (|name| (name, Type::Text), |name| (name, Type::Float));
    let shared = [
        ("created_at", Type::Float.optional()),
        ("updated_at", Type::Float.optional()),
        ("properties", Type::Dynamic),
    ];
    let own = match graph.fields.get(list) {
        Some(written) => return written.item(),
        None if graph.rest.is_some() => return Type::Dynamic,
        None if list == "nodes" => {
            let lists = ["memories", "aliases"].map(|name| (name, Type::array(Type::Text)));
            ["id", "label", "type"]
                .map(text)
                .into_iter()
                .chain([float("importance")])
                .chain(lists)
                .collect::<Vec<_>>()
        }
        None => {
            let numbers = [float("weight"), float("confidence"), ("evidence_count", Type::Int)];
            ["source", "target", "relation"].map(text).into_iter().chain(numbers).collect()
        }
    };
    Type::record(own.into_iter().chain(shared))
}

fn nodes(arguments: &[Type]) -> Type {
    Type::array(part(&arguments[0], "nodes"))
}

/// Returns the graph, and charges the operations for one traversal of it.
fn charge_traversal(heaps: &Heaps<'_>, map: Value) -> Result<Arc<Graph>, EvalError> {
    let graph = Graph::for_value(heaps, map)?;
    heaps.charge((graph.node_count() + graph.edge_count()) / PARTS_PER_OPERATION)?;
    Ok(graph)
}

/// Returns the graph and the node that the first two arguments name.
fn graph_and_node(heaps: &Heaps<'_>, arguments: &[Value]) -> Result<(Arc<Graph>, NodeIndex), EvalError> {
    let graph = Graph::for_value(heaps, arguments[0])?;
    let id = heaps.scan(heaps.view().field(arguments[1], "id").unwrap_or(arguments[1]))?;
    let node = graph
        .find_by_id(id)
        .ok_or_else(|| EvalError::other(format!("no node has the id `{}`", abridge(id))))?;
    Ok((graph, node))
}

fn degree(heaps: &Heaps<'_>, arguments: &[Value], way: Way) -> EvalResult {
    let (graph, node) = graph_and_node(heaps, arguments)?;
    heaps.charge(graph.degree(node) / PARTS_PER_OPERATION)?;
    Ok(Value::count(graph.links(node, way).count()))
}

fn found(
    heaps: &mut Heaps<'_>,
    arguments: &[Value],
    find: fn(&Graph, &str) -> Option<NodeIndex>,
) -> EvalResult {
    let graph = Graph::for_value(heaps, arguments[0])?;
    find(&graph, heaps.scan(arguments[1])?)
        .map_or(Ok(Value::Missing), |index| node(heaps, arguments[0], &graph, index))
}

fn listed(
    heaps: &mut Heaps<'_>,
    arguments: &[Value],
    pick: impl FnOnce(&Graph) -> Vec<NodeIndex>,
) -> EvalResult {
    let graph = charge_traversal(heaps, arguments[0])?;
    node_list(heaps, arguments[0], &graph, pick(&graph))
}

fn reached(heaps: &mut Heaps<'_>, arguments: &[Value], hops: usize, way: Way) -> EvalResult {
    let (graph, start) = graph_and_node(heaps, arguments)?;
    let mut nodes: BTreeSet<NodeIndex> = graph.reach(&[start], hops, way, 0.0);
    if way == Way::Both {
        nodes.remove(&start);
    }
    let inner = nodes.iter().filter(|_| hops > 1).chain([&start]);
    heaps.charge(inner.map(|node| graph.degree(*node)).sum::<usize>() / PARTS_PER_OPERATION)?;
    node_list(heaps, arguments[0], &graph, nodes)
}

fn node_list(
    heaps: &mut Heaps<'_>,
    map: Value,
    graph: &Graph,
    nodes: impl IntoIterator<Item = NodeIndex>,
) -> EvalResult {
    let mut list = heaps.list();
    for index in nodes {
        list.push(node(heaps, map, graph, index)?);
    }
    Ok(heaps.array(list)?)
}

/// Returns a node from the map's `nodes`. The stored graph's map has no `nodes`, so its nodes are built here.
fn node(heaps: &mut Heaps<'_>, map: Value, graph: &Graph, index: NodeIndex) -> EvalResult {
    heaps.charge(1)?;
    match (heaps.view().field(map, "nodes"), graph.node(index)) {
        (None, Some(node)) => heaps.json(&json!({
            "id": node.id, "label": node.label, "type": node.kind, "importance": node.importance,
            "properties": node.properties, "memories": node.memories, "aliases": node.aliases,
            "created_at": node.created_at, "updated_at": node.updated_at,
        })),
        (written, _) => Ok(heaps.item(written.unwrap_or_default(), index.index())),
    }
}

fn edge_list(
    heaps: &mut Heaps<'_>,
    map: Value,
    graph: &Graph,
    edges: impl IntoIterator<Item = EdgeIndex>,
) -> EvalResult {
    let (mut list, written) = (heaps.list(), heaps.view().field(map, "edges"));
    for index in edges {
        heaps.charge(1)?;
        let Some(edges) = written else {
            let mut edge = json!({"created_at": null, "updated_at": null});
            crate::data::document::overlay(&mut edge, &json!(graph.edge_json(index)));
            list.push(heaps.json(&edge)?);
            continue;
        };
        let (edge, weight) = (heaps.item(edges, index.index()), graph.edge(index).map(|it| graph.weight(it)));
        let position =
            heaps.view().entries(edge).position(|(key, it)| key == "weight" && it.number() != weight);
        list.push(match position.zip(weight) {
            None => edge,
            Some((position, weight)) => {
                let mut fields = heaps.list_of(edge);
                fields[position] = Value::Float(weight);
                heaps.map(heaps.view().keys(edge), fields)?
            }
        });
    }
    Ok(heaps.array(list)?)
}
