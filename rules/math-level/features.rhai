// How things have been going: as the caller says, or else as the session's history shows.

feature levels = history.session.map(|earlier| earlier.choice).present();
feature outcomes = history.session.map(|earlier| earlier.outcome).present();
feature mrrs = features.outcomes.last(params.features.history.mrr_window).map(|it| it.mrr);
feature errors =
    features.outcomes.last(params.features.history.error_window).map(|it| it.error_occurred);

feature is_first_turn = state.is_first_turn ?? (features.session_length == 0);
feature recent_mrr = state.recent_mrr ?? features.mrrs.mean() ?? params.features.unknown_mrr;
feature quality_trend = state.quality_trend ?? features.mrrs.trend() ?? 0.0;
feature error_rate_recent = state.error_rate_recent ?? share(features.errors);
feature previous_level = level(state.previous_level) ?? features.levels.last();
feature consecutive_same_level = state.consecutive_same_level ?? features.levels.streak();
feature consecutive_errors = state.consecutive_errors ?? features.errors.streak(true);
feature ops_since_budget_violation = state.ops_since_budget_violation ?? since_violation();

fn share(truths) { to_float(truths.count(|it| it)) / max(truths.len(), 1) }

// `()` if there has been none.
fn since_violation() {
    let violations = history.session.map(|earlier| earlier.outcome?.budget_exceeded == true);
    if true in violations { violations.streak(false) }
}

// Amounts from 0 to 1.

feature memory = min(state.memory_count / params.features.full.memory_count, 1.0);
feature session = min(features.session_length / params.features.full.session_length, 1.0);
feature disorder = min(features.memory_entropy / params.features.full.entropy, 1.0);

// Flags, which are outputs too.

feature quality_declining = features.quality_trend < -params.features.clear_trend;
feature quality_improving = features.quality_trend > params.features.clear_trend;
feature level_stable = features.consecutive_same_level >= params.features.stable_after;
feature needs_reflection = (state.time_since_reflection ?? 0.0) > params.features.reflect_after;
