// Further thresholds, which act only with `level_selection.triggers: true`.
// At priority 0 they run after the preferences, and before error recovery.

const TRIGGERS = params.level_selection.triggers;
const L3_MIN_SESSION = L3_SESSION_THRESHOLD ?? params.level_selection.session_thresholds.l3_min;
const L2_ENTROPY_TRIGGER =
    L2_ENTROPY_THRESHOLD ?? params.level_selection.entropy_thresholds.l2_trigger;

rule short_session
    when TRIGGERS && features.session_length < params.level_selection.session_thresholds.l2_min
{
    scale("L2", params.rules.small_memory.L2);
    scale("L3", params.rules.small_memory.L3);
}

rule medium_session when TRIGGERS && features.session_length < L3_MIN_SESSION {
    scale("L3", params.rules.medium_memory.L3);
}

rule entropy_suits_l2 when TRIGGERS && features.memory_entropy > L2_ENTROPY_TRIGGER {
    add("L2", params.rules.trigger_bonus);
}

rule entropy_suits_l3
    when TRIGGERS && features.memory_entropy > params.level_selection.entropy_thresholds.l3_trigger
{
    add("L3", params.rules.trigger_bonus);
}

rule quality_upgrade
    when TRIGGERS
        && (
            features.recent_mrr < params.level_selection.quality_thresholds.mrr_upgrade
                || features.quality_declining
        )
{
    add("L2", params.rules.trigger_bonus);
}

rule quality_downgrade
    when TRIGGERS
        && features.recent_mrr > params.level_selection.quality_thresholds.mrr_downgrade
        && !features.quality_declining
{
    add("L1", params.rules.trigger_bonus);
}

/// Each recent switch makes another one dearer.
rule churn when TRIGGERS && option.id != features.previous_level && recent_switches() > 0 {
    add(-params.safety.churn_penalty * recent_switches());
}

fn recent_switches() {
    let levels = state.level_history?.map(|name| level(name)) ?? features.levels;
    levels.last(params.features.history.level_window).switches()
}

/// A sparse graph gains most from being restructured.
rule sparse_graph when TRIGGERS && state.task_type == "graph_update" {
    add("L2", params.features.weights.graph_density * (1.0 - (state.graph_density ?? 0.0)));
}

review narrow_lead
    when TRIGGERS
        && decision.choice != "L1"
        && ranking.margin < params.level_selection.min_score_advantage
{
    fall_back(`${decision.choice} leads by only ${round(ranking.margin, 4)}`);
}

review unsure_of_l3
    when TRIGGERS
        && decision.choice == "L3"
        && decision.confidence < params.level_selection.confidence_thresholds.l3_min
{
    fall_back(`L3 leads, but with a confidence of only ${round(decision.confidence, 4)}`);
}
