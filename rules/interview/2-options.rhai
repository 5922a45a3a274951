// The strategies, each with the foci that it is offered for. The order breaks ties.

fn on(focus) { #{focus: focus, labels: labels_of(focus)} }

fn on_each(nodes) { nodes.map(|node| #{focus: [node.id], labels: [node.label]}) }

fn fresh(nodes) { nodes.filter(|node| is_fresh([node.id])) }

fn newest_first(nodes) { nodes.sorted_by(|node| -node.properties.turn) }

/// A topic that isn't covered yet.
offer ensure_coverage {
    let open = state.elements.filter(
        |element| element.gap && times_asked([element.id]) < params.spent_after.element,
    );
    open.sorted_by(|element| times_asked([element.id])).map(|element| on([element.id]))
}

/// Something that could mean several things.
offer resolve_ambiguity {
    on_each(newest_first(fresh(state.graph.nodes.filter(|node| node.properties.ambiguous))))
}

/// Something that is tied to nothing.
offer connect_isolate when features.momentum != "low" { on_each(fresh(state.graph.isolated())) }

/// A link that runs down the ladder from attributes to values.
offer resolve_schema_tension {
    let graph = state.graph;
    let links = graph.edges().filter(|edge| edge.relation == "leads_to");
    let tense = links.filter(
        |edge| graph.node(edge.target).type == "attribute"
            || graph.node(edge.source).type == "value",
    );
    tense.map(|edge| on([edge.source, edge.target])).filter(|pair| is_fresh(pair.focus))
}

/// What was said last.
offer deepen_branch when features.momentum != "low" {
    on_each(fresh([features.tip].present().filter(|node| node.type != "value")))
}

/// The end of a chain that has reached no value.
offer upward_linking {
    let graph = state.graph;
    let ends = graph.nodes.filter(
        |node| node.type != "value" && graph.out_degree(node) == 0 && graph.degree(node) > 0,
    );
    on_each(newest_first(fresh(ends)).first(params.most_offered))
}

/// Something central that was never asked about.
offer explore_breadth when features.momentum == "low" || features.tip == () {
    let asked = state.turns.map(|turn| turn.focus).flatten();
    let unasked = state.graph.nodes.filter(|node| node.id !in asked);
    on_each(unasked.sorted_by(|node| -state.graph.degree(node)).first(params.most_offered))
}

/// A fresh start.
offer introduce_seed { on([]) }
