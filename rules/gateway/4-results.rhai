// What an attempt was worth, and what must hold of every decision.

reward answered {
    if outcome.failed { 0.0 } else { params.models[decision.choice]?.quality ?? 0.0 }
}
/// A dollar is worth the same 5 points as in the policy's `weights`.
reward spending {
    -5 * (outcome.cost ?? if outcome.failed { 0.0 } else { worst_cost(decision.option) })
}

invariant only_served_models_are_chosen {
    decision.choice == () || decision.choice in params.models
}

invariant the_model_can_take_the_request {
    decision.choice == ()
        || (!state.images || decision.option?.supports_vision == true)
            && (!state.tools || decision.option?.supports_function_calling == true)
            && state.input_tokens <= (decision.option?.max_input_tokens ?? ASSUMED_TOKENS)
}

invariant the_budget_holds {
    decision.option == () || counters.spent + worst_cost(decision.option) <= features.budget + 1e-9
}

invariant the_rate_limit_holds { decision.choice == () || counters.tenant_calls < features.rpm }
