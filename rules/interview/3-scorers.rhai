// Each gives 0 to 2, and 1 where it has nothing to say.

/// It was just asked.
scorer redundancy {
    if features.likeness > params.redundancy.similarity { params.redundancy.value } else { 1.0 }
}

/// The respondent has just shown that they don't know about this.
scorer knowledge_ceiling {
    let is_recent =
        features.signalled.some(|turn| turn > state.turns.len() - params.knowledge_ceiling.answers);
    if is_recent { params.knowledge_ceiling.value } else { 1.0 }
}

/// A tired respondent wants something new, and a keen one to go deeper.
scorer momentum_alignment {
    let values = params.momentum_alignment;
    switch option.id {
        "explore_breadth" | "introduce_seed" if features.momentum == "low" => values.low_fresh,
        "resolve_schema_tension" if features.momentum == "low" => values.low_tension,
        "deepen_branch" | "upward_linking" if features.momentum == "high" => values.high_deeper,
        _ => 1.0,
    }
}

feature lacks_values = state.graph.nodes.len() >= params.vertical_laddering.least_nodes
    && to_float(state.graph.nodes("value").len()) / state.graph.nodes.len()
        < params.vertical_laddering.value_share;

/// The aim is to reach why things matter.
scorer vertical_laddering {
    let values = params.vertical_laddering;
    switch option.id {
        "upward_linking" if features.lacks_values => values.upward,
        "deepen_branch" if is_abstract(state.graph.node(option.focus[0])) => values.abstract,
        "deepen_branch"
            if state.graph.reach(option.focus[0], values.hops).some(|node| is_abstract(node)) =>
            values.near_abstract,
        _ => 1.0,
    }
}

/// A branch that yields no more edges is better left.
scorer branch_health {
    let values = params.branch_health;
    let is_dead = features.barren_turns >= values.dead_turns;
    switch option.id {
        "introduce_seed" if is_dead => values.seed,
        "deepen_branch" | "resolve_schema_tension" if is_dead => values.dead,
        "deepen_branch" | "resolve_schema_tension" if features.barren_turns >= values.stale_turns =>
            values.stale,
        "explore_breadth" if features.barren_turns >= values.stale_turns => values.explore,
        "connect_isolate" if features.barren_turns >= values.stale_turns => values.isolate,
        _ => 1.0,
    }
}

/// Every topic gets a turn, and one that gives nothing gets few more.
scorer coverage_quality {
    if option.id != "ensure_coverage" { return 1.0; }
    let values = params.coverage_quality;
    let asked = times_asked(option.focus);
    let bore_fruit = features.focus_keys.some(
        |key, position| key == features.key && position + 1 in features.fruitful_turns,
    );
    if asked == 0 {
        values.never_asked
    } else if asked >= values.fruitless_after && !bore_fruit {
        values.fruitless
    } else if !features.signalled.is_empty() {
        values.signalled
    } else {
        1.0
    }
}

fn uses_in_last(turns) { state.turns.last(turns).count(|turn| turn.strategy == option.id) }

/// The same strategy again grows dull.
scorer recency_diversity {
    params.recency_diversity.value ** uses_in_last(params.recency_diversity.turns)
}
