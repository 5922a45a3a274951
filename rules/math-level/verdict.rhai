/// Grows with the lead, with the memories to judge by, and with how the last operation went.
confidence {
    let settings = params.confidence;
    let margin = min(ranking.margin / settings.full_margin, 1.0);
    let evidence = min(state.memory_count / settings.full_evidence, 1.0);
    let record = switch features.previous_level_success {
        true => settings.record.success,
        false => settings.record.failure,
        () => settings.record.unknown,
    };
    let sum = settings.weights.margin * margin
        + settings.weights.evidence * evidence
        + settings.weights.record * record;
    clamp(sum, settings.least, settings.most)
}

// With the hard limits' own reasons, this gives every decision one.
review leader priority 10 { because(`${ranking.best} scored highest for ${state.task_type}`); }

/// A dearer level must be a clear choice.
review low_confidence priority 5
    when decision.choice != "L1"
        && decision.confidence < params.level_selection.confidence_thresholds.l2_min
{
    fall_back(
        `${decision.choice} leads, but with a confidence of only ${round(decision.confidence, 4)}`,
    );
}

fn fall_back(reason) {
    let fallback = if permitted(DEFAULT_LEVEL) {
        DEFAULT_LEVEL
    } else if permitted(SUBSTITUTE_LEVEL) {
        SUBSTITUTE_LEVEL
    } else {
        "L1"
    };
    force(fallback, params.confidence.after_fallback);
    // Error recovery may have vetoed that level, and then this second force takes effect.
    if fallback != "L1" { force("L1", params.confidence.after_fallback); }
    because(reason);
}

output strategy = if decision.choice != () { strategy(decision.choice) };
output strategy_params = if decision.choice != () {
    let name = strategy(decision.choice);
    (params.strategy_params ?? #{})[name] ?? params.strategies[decision.choice].params[name] ?? #{}
};

fn strategy(level) {
    let offered = params.strategies[level];
    let wanted = switch level {
        "L1" if state.task_type in ["memory_store", "memory_consolidate"] => "importance_scoring",
        "L2" if features.memory_entropy > params.minimize_entropy_over => "entropy_minimization",
        "L2" if state.task_type == "context_select" => "information_bottleneck",
        "L2" => "mutual_information",
        _ => offered.default,
    };
    let listed = listed_strategies(level);
    if listed == () {
        if wanted in offered.available { wanted } else { offered.default }
    } else {
        [wanted, offered.default].find(|name| name in listed) ?? listed[0]
    }
}

output quality_declining = features.quality_declining;
output quality_improving = features.quality_improving;
output level_stable = features.level_stable;
output needs_reflection = features.needs_reflection;

invariant no_l3_while_errors_are_high {
    decision.choice != "L3" || features.error_rate_recent <= ERROR_THRESHOLD
}

invariant a_dearer_level_is_a_clear_choice {
    decision.choice == ()
        || decision.choice == "L1"
        || !permitted("L1")
        || (decision.confidence ?? 0.0) >= params.level_selection.confidence_thresholds.l2_min
}
