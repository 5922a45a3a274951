// The state, with a value for each field that the caller left out.

feature session_length = state.session_length ?? 0;
feature memory_entropy = state.memory_entropy ?? 0.0;
feature previous_level_success =
    state.previous_level_success ?? succeeded(history.session.last()?.outcome);

feature short_of_money =
    state.cost_budget != () && state.cost_budget < params.limits.min_cost_budget;
feature short_of_time =
    state.latency_budget_ms != () && state.latency_budget_ms < params.limits.min_latency_budget_ms;
