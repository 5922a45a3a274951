// The first force whose level the profile allows wins, so these read as "first match".

feature is_heavy = state.task_type in params.v1.l3.tasks
    && (
        state.memory_count > (L3_MEMORY_THRESHOLD ?? params.v1.l3.memories_over)
            || features.session_length > (L3_SESSION_THRESHOLD ?? params.v1.l3.session_over)
    );

feature is_structured = state.task_type in params.v1.l2.tasks
    || (
        features.memory_entropy > (L2_ENTROPY_THRESHOLD ?? params.v1.l2.entropy_over)
            && state.memory_count > (L2_MEMORY_THRESHOLD ?? params.v1.l2.memories_over)
    );

/// Under a limit, only the cheapest level will do.
rule limit priority 30 when features.short_of_money || features.short_of_time {
    force("L1");
    because("the budget leaves room only for L1");
}

/// Deep work on a large memory, or late in a session, is worth the adaptive level.
rule heavy_work priority 20 when features.is_heavy {
    force("L3");
    because(`${state.task_type} on this much calls for L3, if the profile allows it`);
}

/// Some tasks, and a disordered memory, need information theory.
rule structured_work priority 10 when features.is_structured {
    force("L2");
    because("the task or the memory's entropy calls for L2, if the profile allows it");
}

// A review runs only if no rule's force took effect. Nothing is scored, so the first allowed level leads.
review routine {
    let has_match = features.is_heavy || features.is_structured;
    let wanted =
        if has_match || !permitted(DEFAULT_LEVEL) { SUBSTITUTE_LEVEL } else { DEFAULT_LEVEL };
    let chosen = if permitted(wanted) { wanted } else { decision.choice };
    // Forcing the leader would change nothing, except to turn exploration off.
    if chosen != decision.choice { force(chosen); }
    because(
        if chosen == "L1" {
            `heuristics serve for ${state.task_type}`
        } else {
            `${chosen} serves by default`
        },
    );
}

confidence {
    let settings = params.v1.confidence;
    let sum = if features.short_of_money || features.short_of_time {
        params.limits.confidence
    } else {
        settings.base
    };
    if state.memory_count > settings.memories_over { sum += settings.evidence_bonus; }
    if features.previous_level_success == true { sum += settings.success_bonus; }
    min(sum, 1.0)
}

output strategy = if decision.choice != () { strategy(decision.choice) };

fn strategy(level) {
    let wanted = switch level {
        "L1" if state.task_type == "memory_retrieve" => "relevance_scoring",
        "L1" if state.task_type == "memory_store" => "importance_scoring",
        "L1" => "default",
        "L2" if features.memory_entropy > params.v1.minimize_entropy_over => "entropy_minimization",
        "L2" if state.task_type == "context_select" => "information_bottleneck",
        "L2" => "mutual_information",
        "L3" => "hybrid_default",
    };
    let listed = listed_strategies(level);
    if listed == () || wanted in listed { wanted } else { listed[0] }
}
