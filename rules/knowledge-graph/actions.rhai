require share_is_a_share { params.least_connected >= 0.0 && params.least_connected <= 1.0 }

/// Lower than this, labels that name different things would merge.
require likeness_is_high { params.likeness >= 0.8 && params.likeness <= 1.0 }

/// Each observation is evidence for its relation.
action relate priority 30 {
    add_node(observation.source);
    add_node(observation.target);
    add_edge(observation.source, observation.relation, observation.target);
}

/// Either end leads back to the memory.
action remember priority 20 when observation.memory != () {
    add_node(observation.source, #{memories: [observation.memory]});
    add_node(observation.target, #{memories: [observation.memory]});
}

/// Labels that are nearly the same name one thing.
action resolve priority 10 when params.merge { merge_alike(params.likeness); }

/// Nothing is known any more of a node without edges.
action sweep when params.sweep_orphans { sweep_orphans(); }

fn largest_share(stats) { to_float(stats.largest_component) / max(stats.nodes, 1) }

alert split
    when params.least_connected > 0.0
        && graph.node_count() > 0
        && largest_share(graph.stats()) < params.least_connected
{
    let stats = graph.stats();
    severity("warning");
    because(
        `the graph is in ${stats.components} pieces, and the largest has ${stats.largest_component} of its ${stats.nodes} nodes`,
    );
    advise("look for one thing under two names, or give edges a longer life");
}

invariant weights_are_shares { graph.edges().all(|edge| edge.weight > 0.0 && edge.weight <= 1.0) }

invariant no_orphan_outlives_a_sweep { !params.sweep_orphans || graph.isolated().is_empty() }
