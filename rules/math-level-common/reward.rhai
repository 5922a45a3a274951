reward quality { params.reward.weights.quality * quality(outcome) }

reward cost { -params.reward.weights.cost * (level_cost() + lateness()) }

reward stability {
    let weights = params.reward.stability_weights;
    let instability = weights.memory_drift * outcome.memory_drift
        + weights.structural_drift * outcome.structural_drift
        + weights.level_churn * churn();
    -params.reward.weights.stability * instability
}

reward penalties {
    let penalties = params.reward.penalties;
    let total = 0.0;
    if found_nothing(outcome) { total += penalties.zero_mrr; }
    if outcome.error_occurred { total += penalties.error; }
    if outcome.budget_exceeded { total += penalties.budget_violation; }
    if outcome.mrr < params.reward.collapse_under * outcome.baseline_mrr {
        total += penalties.quality_collapse;
    }
    if outcome.timed_out { total += penalties.timeout; }
    -total
}

// For `report` and `compare`.
measure quality = quality(outcome);
measure cost = level_cost();
measure success = succeeded(outcome);
measure error = outcome.error_occurred;

fn quality(outcome) {
    let weights = params.reward.quality_weights;
    weights.mrr * outcome.mrr
        + weights.hit_rate * outcome.hit_rate_5
        + weights.precision * outcome.precision_5
        + weights.orr * outcome.orr
}

fn level_cost() { params.reward.cost_scale * params.reward.level_costs[decision.choice] }

fn lateness() {
    if state.latency_budget_ms == () { return 0.0; }
    let settings = params.reward.lateness;
    let used = outcome.latency_ms / max(state.latency_budget_ms, 1.0);
    if used > 1.0 {
        settings.overrun + settings.overrun_slope * (used - 1.0)
    } else {
        max(used - settings.free_up_to, 0.0)
    }
}

// The share of the session's last choices, this one included, that were switches.
fn churn() {
    let choices = history.session.last(params.reward.churn_window).map(|earlier| earlier.choice);
    if choices.len() < 2 { 0.0 } else { to_float(choices.switches()) / (choices.len() - 1) }
}

fn found_nothing(outcome) { outcome.mrr == 0 && outcome.expected_results }

// `()` while the outcome isn't known.
fn succeeded(outcome) {
    if outcome == () { return (); }
    outcome.success
        ?? !(
            outcome.error_occurred
                || outcome.budget_exceeded
                || outcome.timed_out
                || found_nothing(outcome)
        )
}

/// The quality weights must add up to 1.
require quality_weights_sum_to_one {
    abs(params.reward.quality_weights.values().sum() - 1.0) < 1e-6
}

/// The stability weights must add up to 1.
require stability_weights_sum_to_one {
    abs(params.reward.stability_weights.values().sum() - 1.0) < 1e-6
}
