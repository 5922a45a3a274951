scorer base { params.scores.base[option.id] }

/// A small memory suits L1, and a large one the others.
scorer memory_count {
    let fit = if option.id == "L1" { 1.0 - features.memory } else { features.memory };
    weight("memory_count") * params.scores.memory_count[option.id] * fit
}

/// An orderly memory suits L1, and a disordered one the others.
scorer entropy {
    let fit = if option.id == "L1" { 1.0 - features.disorder } else { features.disorder };
    weight("entropy") * params.scores.entropy[option.id] * fit
}

scorer task_type {
    weight("task_type")
        * params.scores.task_type[option.id]
        * params.scores.affinity[state.task_type][option.id]
}

/// Poor retrieval argues for a higher level.
scorer recent_mrr {
    let gives = params.scores.recent_mrr;
    weight("recent_mrr") * switch option.id {
        "L2" => gives.L2 * (1.0 - features.recent_mrr),
        "L3" if features.recent_mrr < gives.l3_under => gives.L3,
        _ => 0.0,
    }
}

/// So does a long session.
scorer session_length {
    let gives = params.scores.session_length;
    weight("session_length") * switch option.id {
        "L2" => gives.L2 * features.session,
        "L3" if features.session_length > gives.l3_over => gives.L3,
        _ => 0.0,
    }
}

/// What worked last time may work again.
scorer previous_success {
    let worked = option.id == features.previous_level && features.previous_level_success == true;
    if worked { weight("previous_success") * params.scores.previous_success } else { 0.0 }
}

// 1 while a feature's weight is the one that the scores were written for.
fn weight(feature) { params.features.weights[feature] / params.scores.at_weight[feature] }
