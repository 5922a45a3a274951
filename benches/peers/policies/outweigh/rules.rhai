feature mem = min(state.memory_count / 1000.0, 1.0);
feature ses = min(state.session_length / 50.0, 1.0);
feature ent = state.memory_entropy / 4.0;
feature ok = state.previous_level_success == true;

scorer fit {
    let affinity = params.affinity[state.task_type][option.id];
    switch option.id {
        "L1" => 0.3 + 0.2 * (1.0 - features.mem) + 0.2 * (1.0 - features.ent) + 0.3 * affinity,
        "L2" => 0.25 * features.ent + 0.2 * features.mem + 0.25 * affinity
            + 0.15 * (1.0 - state.recent_mrr) + 0.05 * features.ses,
        "L3" => -0.2 + 0.2 * features.mem + 0.15 * features.ent + 0.25 * affinity
            + (if state.recent_mrr < 0.3 { 0.2 } else { 0.0 })
            + (if state.session_length > 20 { 0.15 } else { 0.0 }),
    }
}

rule repeat when features.ok { add(state.previous_level, 0.1); }
rule small_memory when state.memory_count < 30 { scale("L2", 0.5); scale("L3", 0.3); }
rule medium_memory when state.memory_count < 200 { scale("L3", 0.5); }

rule first_turn when state.is_first_turn { add("L1", 0.3); }
rule crisis when state.recent_mrr < 0.2 && state.memory_count > 50 { add("L1", -0.3); add("L2", 0.2); add("L3", 0.1); }
rule high_entropy when state.memory_entropy > 1.0 && state.memory_count > 30 { add("L2", 0.25); }
rule deep when state.task_type == "reflection_deep" { add("L1", -0.2); add("L2", 0.15); add("L3", 0.2); }
rule stay when features.ok && state.recent_mrr > 0.7 && state.consecutive_same_level >= 3 {
    add(state.previous_level, 0.2);
}
rule consolidate when state.task_type == "memory_consolidate" { add("L2", 0.2); }

rule not_research when state.profile != "research" { veto("L3"); }
// A force, not a veto of L2: the reference takes its margin over L2 here too.
rule cheap when state.profile == "cheap" { force("L1"); }
rule errors when state.error_rate_recent > 0.1 { scale("L2", 0.3); veto("L3"); }
rule violation when state.recent_budget_violation { scale("L2", 0.5); veto("L3"); }
rule stability when state.consecutive_same_level >= 5 { add(state.previous_level, 0.1); }

confidence {
    let record = switch state.previous_level_success { true => 0.9, false => 0.6, () => 0.7 };
    let sum = 0.5 * min(ranking.margin / 0.5, 1.0) + 0.3 * min(state.memory_count / 100.0, 1.0) + 0.2 * record;
    min(max(sum, 0.3), 0.99)
}

review unsure when decision.confidence < 0.6 && decision.choice != "L1" { force("L1", 0.7); }
