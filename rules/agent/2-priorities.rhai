// What to do next. Every action starts at 0, and of the rules' forces the first that can be afforded wins.

const RECENT = phrases(params.recent_phrases);

fn is_untried(action) { action !in state.progress.tried }

feature is_too_dear = option.estimate.tokens > state.budget.tokens
    || option.estimate.usd > state.budget.usd
    || option.estimate.latency_ms > state.budget.latency_ms
    || option.estimate.calls > state.budget.calls;

/// Never start what can't be paid for.
rule affordable priority 100 when features.is_too_dear { veto(); }

/// Nothing here gains from a second try, and this is why every run ends.
rule once priority 100 when !is_untried(option.id) { veto(); }

feature must_prune = option.id == "prune_context"
    && features.is_scarce
    && state.context.tokens > params.scarce.prune_to;

rule scarce priority 50 when features.must_prune {
    force();
    because(`only ${state.budget.tokens} tokens are left`);
}

rule scripted priority 45 when option.id == "retrieve_episodic" && params.scripted {
    force();
    because("the script starts here");
}

rule recent priority 40
    when option.id == "retrieve_episodic" && state.identity.query.matches(RECENT)
{
    force();
    because("the query is about recent things");
}

rule sparse priority 30
    when option.id == "retrieve_hybrid"
        && state.context.tokens < params.context.sparse_under
        && !params.scripted
{
    force();
    because(`the context has only ${state.context.tokens} tokens`);
}

feature answerer = if state.progress.has_router { "call_llm_with_routing" } else { "call_llm" };

/// It could answer now, or first spend more on the context.
feature may_gather =
    !params.extras.is_empty() && features.can_call && is_untried(features.answerer);

/// Until something has been learned, it answers at once.
scorer haste { if features.may_gather && option.id == features.answerer { 0.05 } else { 0.0 } }

rule gather priority 25
    when features.may_gather
        && option.id != features.answerer
        && option.id !in params.extras
        && !features.must_prune
{
    veto();
}

rule answer priority 20 when option.id == features.answerer && !features.may_gather {
    force();
    because(`${state.context.tokens} tokens of context are what there is to answer from`);
}

rule chores priority 10 when option.id in params.chores {
    force();
    because("it is one of the chores");
}

rule done when option.id == "stop" {
    force();
    because(
        if state.progress.answer != () {
            "the query is answered"
        } else if !state.progress.has_model {
            "there is no model to answer"
        } else if !features.has_context
            && features.memories > 0
            && features.spare_tokens < params.context.sparse_under
        {
            `nothing was found to answer from, within a budget that leaves ${max(features.spare_tokens, 0)} tokens for a context`
        } else if !features.has_context {
            "nothing was found to answer from"
        } else if is_untried(features.answerer) {
            `the budget doesn't cover an answer of ${min(params.call.max_tokens, params.call.least_tokens)} tokens`
        } else {
            "the model failed"
        },
    );
}

invariant the_step_is_affordable {
    decision.option == ()
        || decision.option.estimate.tokens <= state.budget.tokens
            && decision.option.estimate.usd <= state.budget.usd
            && decision.option.estimate.latency_ms <= state.budget.latency_ms
            && decision.option.estimate.calls <= state.budget.calls
}

invariant nothing_is_tried_twice { decision.choice == () || is_untried(decision.choice) }
