// Each action whose precondition holds, with its parameters and its estimate.

require budgets_are_positive {
    params.budget.tokens > 0
        && params.budget.usd > 0.0
        && params.budget.latency_ms > 0.0
        && params.budget.calls > 0
}

/// A call can't be charged without them: add the model to `params.rates`, or give `--rates`.
require the_model_has_rates { params.model in params.rates }

require clusters_have_members { params.reflect.cluster_size > 0 }

require the_judge_can_reply { params.judge.prompt != "" && params.judge.max_tokens > 0 }

fn estimate(tokens, latency_ms) { #{tokens: tokens, latency_ms: latency_ms, usd: 0.0, calls: 1} }

feature has_context = !state.context.items.is_empty();
feature has_graph = state.graph.nodes > 0;
feature memories = state.memory.values().map(|layer| layer.count).sum();
feature can_call = state.progress.has_model && features.has_context;

fn retrieval() {
    let each = params.estimates.retrieve;
    let k = params.retrieve.k;
    #{
        k: k,
        threshold: params.retrieve.threshold,
        estimate: estimate(each.tokens_each * k, each.ms_each * k),
    }
}

fn semantic_estimate(k) {
    let each = params.estimates.semantic;
    estimate(each.tokens_each * k, each.ms_each * k + each.ms_a_depth * params.retrieve.depth)
}

offer retrieve_episodic when state.memory.episodic.count > 0 {
    retrieval() + #{window_days: params.retrieve.window_days}
}

offer retrieve_working when state.memory.working.count > 0 {
    retrieval() + #{active_only: params.retrieve.active_only}
}

offer retrieve_semantic when state.memory.semantic.count > 0 {
    #{
        k: params.retrieve.semantic_k,
        threshold: params.retrieve.threshold,
        depth: if params.retrieve.use_graph && features.has_graph { params.retrieve.depth },
        filters: params.retrieve.filters,
        estimate: semantic_estimate(params.retrieve.semantic_k),
    }
}

offer retrieve_ltm when state.memory.ltm.count > 0 {
    retrieval() + #{least_stability: params.retrieve.least_stability}
}

offer retrieve_reflective when state.memory.reflective.count > 0 {
    retrieval() + #{level: params.retrieve.level}
}

feature beta = {
    let beta = params.beta;
    let complexity = state.identity.query.content_words().len() / beta.complex_words;
    let left = to_float(state.budget.tokens) / params.budget.tokens;
    let for_query = if complexity > beta.complex.over {
        beta.complex.factor
    } else if complexity < beta.simple.under {
        beta.simple.factor
    } else {
        1.0
    };
    let for_budget = if left < beta.tight.under {
        beta.tight.factor
    } else if left > beta.ample.over {
        beta.ample.factor
    } else {
        1.0
    };
    beta.by_preference[params.preference] * for_query * for_budget
};

/// The tokens that are set aside for an answer. A large `max_tokens` must leave some for the context.
feature answer_tokens =
    min(params.call.max_tokens, max(params.call.least_tokens, to_int(state.budget.tokens / 2.0)));

/// What a retrieval can spend. With a model, whatever it adds is paid for again in the answer.
feature spare_tokens = if state.progress.has_model {
    to_int(
        (
            state.budget.tokens
                - features.answer_tokens
                - params.estimates.call.prompt_tokens
                - state.context.tokens
        )
            / 2.5,
    )
} else {
    state.budget.tokens - 1
};

/// It asks for less when less can be paid for.
offer retrieve_hybrid when features.memories > 0 {
    let usual = semantic_estimate(params.retrieve.semantic_k);
    #{
        method: params.method,
        beta: features.beta,
        depth: params.retrieve.depth,
        graph_weight: if params.retrieve.use_graph { params.retrieve.graph_weight } else { 0.0 },
        context_tokens: params.context.tokens,
        selection: params.selection,
        estimate: estimate(
            max(min(max(usual.tokens, params.context.tokens), features.spare_tokens), 1),
            usual.latency_ms,
        ),
    }
}

fn edit() { #{estimate: estimate(0, params.estimates.edit_ms)} }

fn around(depth) {
    edit() + #{
        depth: depth,
        most_tokens: max(min(params.expand.most_tokens, features.spare_tokens), 0),
    }
}

offer traverse_graph when features.has_graph { around(params.retrieve.depth) }
offer expand_context when features.has_context { around(params.expand.depth) }
offer rerank_context when features.has_context { edit() }

feature is_scarce = state.budget.tokens < params.scarce.under_tokens;

offer prune_context when features.has_context {
    edit()
        + params.prune
        + #{target: if features.is_scarce { params.scarce.prune_to } else { params.prune.target }}
}

fn storing() { #{estimate: estimate(0, params.estimates.store_ms)} }

offer consolidate_memories when state.memory[params.consolidate.layer].count > 0 {
    storing() + params.consolidate
}
offer cluster_memories when features.memories > 1 { storing() + params.cluster }

/// The question and its answer, for next time.
offer update_memory when state.progress.answer != () {
    storing() + params.note + #{content: `${state.identity.query} ${state.progress.answer}`}
}

offer update_graph when features.has_graph {
    let ms = params.estimates.graph_ms;
    params.graph + #{estimate: estimate(0, ms[params.graph.operation] ?? ms.usual)}
}

fn asking(prompt, max_tokens) {
    #{
        model: params.model,
        rates: params.rates,
        max_tokens: max_tokens,
        temperature: params.call.temperature,
        system_prompt: prompt,
    }
}

/// How many tokens, up to `wanted`, can be bought at this price with some of `left` to spare.
fn affordable_tokens(wanted, left, price) {
    if price > 0.0 { to_int(clamp(left / price - 1.0, 0.0, to_float(wanted))) } else { wanted }
}

/// A call that writes as many of the wanted tokens as the budget covers, priced at the dearest of some rates.
fn model_call(prompt, wanted, rates) {
    let each = params.estimates.call;
    let read =
        state.context.tokens + each.prompt_tokens + each.tokens_an_item * state.context.items.len();
    let by_tokens = affordable_tokens(wanted, to_float(state.budget.tokens - read), 1.0);
    let by_time = affordable_tokens(wanted, state.budget.latency_ms - each.ms, each.ms_a_token);
    let by_price = rates.map(
        |rate| affordable_tokens(
            wanted,
            state.budget.usd * 1000000.0 - read * rate.input,
            rate.output,
        ),
    );
    let covered = min(min(by_tokens, by_time), by_price.min() ?? wanted);
    let max_tokens = max(covered, min(wanted, params.call.least_tokens));
    let usd =
        (rates.map(|rate| read * rate.input + max_tokens * rate.output).max() ?? 0.0) / 1000000.0;
    asking(prompt, max_tokens) + #{
        estimate: estimate(read + max_tokens, each.ms + each.ms_a_token * max_tokens) + #{usd: usd},
    }
}

const OWN_RATES = [params.rates.get(params.model)].present();

offer call_llm when features.can_call {
    model_call(params.prompts.answer, params.call.max_tokens, OWN_RATES)
}

/// The router is offered `subject`, and any other field that is added here. See "Routers" in docs/agent.md.
offer call_llm_with_routing when features.can_call && state.progress.has_router {
    model_call(params.prompts.answer, params.call.max_tokens, params.rates.values())
        + #{subject: params.subject, routing: params.routing}
}

offer summarize_context
    when features.has_context && (state.progress.has_model || !params.summarize.by_model)
{
    let most =
        clamp(to_int(params.summarize.ratio * state.context.tokens), 1, params.call.max_tokens);
    if params.summarize.by_model {
        model_call(params.prompts.summarize, most, OWN_RATES) + params.summarize
    } else {
        edit() + params.summarize
    }
}

offer extract_graph when features.can_call {
    model_call(params.prompts.extract, params.call.max_tokens, OWN_RATES)
}

offer generate_reflection
    when state.progress.has_model
        && state.memory.episodic.count + state.memory.semantic.count
            >= 2 * params.reflect.cluster_size
{
    let each = params.estimates.reflection;
    let clusters = max(to_int(to_float(params.reflect.most) / params.reflect.cluster_size), 1);
    let tokens = each.tokens_each * clusters;
    let rate =
        max(each.usd_a_million, OWN_RATES.map(|rate| max(rate.input, rate.output)).max() ?? 0.0);
    asking(params.prompts.reflect, params.reflect.max_tokens) + params.reflect + #{
        estimate: #{
            tokens: tokens,
            usd: tokens * rate / 1000000.0,
            latency_ms: each.ms + each.ms_each * clusters,
            calls: clusters,
        },
    }
}

offer stop { #{estimate: estimate(0, 0.0)} }
