// Hard limits. Scores are still worked out, but L1 is chosen.

rule cost_limit priority 100 when features.short_of_money { hold_l1("too little money is left"); }

rule latency_limit priority 100 when features.short_of_time { hold_l1("too little time is left"); }

rule error_limit priority 100
    when features.consecutive_errors >= params.safety.consecutive_error_limit
{
    hold_l1("too many operations in a row have failed");
}

rule budget_cooldown priority 100
    when features.ops_since_budget_violation != ()
        && features.ops_since_budget_violation < params.safety.budget_violation_cooldown
{
    hold_l1("a budget was exceeded a short while ago");
}

fn hold_l1(reason) {
    force("L1", params.limits.confidence);
    because(reason);
}

// The higher levels need enough memories to work on.

const L2_MIN_MEMORIES = L2_MEMORY_THRESHOLD ?? params.level_selection.memory_thresholds.l2_min;
const L3_MIN_MEMORIES = L3_MEMORY_THRESHOLD ?? params.level_selection.memory_thresholds.l3_min;

rule small_memory priority 80 when state.memory_count < L2_MIN_MEMORIES {
    scale("L2", params.rules.small_memory.L2);
    scale("L3", params.rules.small_memory.L3);
}

rule medium_memory priority 70 when state.memory_count < L3_MIN_MEMORIES {
    scale("L3", params.rules.medium_memory.L3);
}

// Preferences.

/// A first answer should come quickly.
rule first_turn_fast priority 10 when features.is_first_turn {
    add("L1", params.rules.first_turn.L1);
}

rule quality_crisis_upgrade priority 8
    when features.recent_mrr < params.rules.quality_crisis.mrr_under
        && state.memory_count > params.rules.quality_crisis.memories_over
{
    add_to_each(params.rules.quality_crisis.gives);
    because(`retrieval is failing: the recent MRR is ${round(features.recent_mrr, 3)}`);
}

rule high_entropy_needs_l2 priority 7
    when features.memory_entropy > params.rules.high_entropy.entropy_over
        && state.memory_count > params.rules.high_entropy.memories_over
{
    add("L2", params.rules.high_entropy.L2);
    because(`the memory is disordered: its entropy is ${round(features.memory_entropy, 3)}`);
}

rule deep_reflection_needs_sophistication priority 6 when state.task_type == "reflection_deep" {
    add_to_each(params.rules.deep_reflection);
}

/// Don't change a level that keeps working.
rule stable_success_stay priority 5
    when features.previous_level != ()
        && features.previous_level_success == true
        && features.recent_mrr > params.rules.stable_success.mrr_over
        && features.consecutive_same_level >= params.rules.stable_success.in_a_row
{
    add(features.previous_level, params.rules.stable_success.bonus);
}

rule consolidation_prefer_l2 priority 5 when state.task_type == "memory_consolidate" {
    add("L2", params.rules.consolidation.L2);
}

fn add_to_each(amounts) {
    add("L1", amounts.L1);
    add("L2", amounts.L2);
    add("L3", amounts.L3);
}

// Safety comes last, so that it scales everything above, and the triggers too.

const ERROR_THRESHOLD = params.safety.error_rate_threshold ?? params.safety.error_threshold;

rule error_recovery priority -10 when features.error_rate_recent > ERROR_THRESHOLD {
    scale("L2", params.rules.error_recovery.L2);
    veto("L3");
    because(`recovering from errors: the recent rate is ${round(features.error_rate_recent, 3)}`);
}

/// A level that has held for a while gets a little extra, against churn.
rule stability priority -20 when features.level_stable {
    add(features.previous_level ?? "L1", params.safety.stability_bonus);
}
