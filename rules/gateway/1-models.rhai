// Which models can take the request, and which of those is best.

/// The limit of a model for which the catalogue gives none.
const ASSUMED_TOKENS = 4096;

/// The most that the request can cost on a model, in dollars.
fn worst_cost(model) {
    state.input_tokens * (model.input_cost_per_token ?? 0.0)
        + state.max_tokens * (model.output_cost_per_token ?? 0.0)
}

/// The model's entry in the params, if it is served.
feature served = params.models[option.id];

feature estimate = worst_cost(option);

/// The last model in this session that isn't known to have failed.
feature previous =
    history.session.filter(|it| it.choice != () && it.outcome?.failed != true).last()?.choice;

scorer quality { features.served?.quality ?? 0.0 }
scorer cost { -features.estimate }
/// Staying with one model keeps the provider's prompt cache warm, and the conversation's style even.
scorer sticky { if option.id == features.previous { 1.0 } else { 0.0 } }

rule not_served when features.served == () { veto(); }

/// A model without a price would be free as far as the budget could tell.
rule no_price when option.input_cost_per_token == () || option.output_cost_per_token == () {
    veto();
}

/// The salt is the model's id, so each rollout has its own group of users.
rule rollout
    when 100 * bucket(state.user ?? state.tenant, option.id) >= (features.served?.rollout ?? 100.0)
{
    veto();
}

rule no_vision when state.images && option.supports_vision != true { veto(); }
rule no_tools when state.tools && option.supports_function_calling != true { veto(); }

// Only served models are measured, since another row of a large catalogue may have text in place of a number.
rule prompt_too_long
    when features.served != () && state.input_tokens > (option.max_input_tokens ?? ASSUMED_TOKENS)
{
    veto();
}
rule answer_too_long
    when features.served != () && state.max_tokens > (option.max_output_tokens ?? ASSUMED_TOKENS)
{
    veto();
}
