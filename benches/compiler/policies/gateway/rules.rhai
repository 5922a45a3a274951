feature tenant = params.tenants[state.tenant] ?? params.default_tenant;
feature prompt_tokens = {
    let tokens = 0.0;
    for message in state.messages {
        tokens += 4.0 + message.content.len() / 4.0;
    }
    tokens
};
feature question = (state.messages.filter(|it| it.role == "user").last()?.content ?? "").to_lower();
feature task = if mentions(params.keywords.code) {
    "code"
} else if mentions(params.keywords.maths) {
    "maths"
} else if features.question.starts_with("summarise") {
    "summary"
} else {
    "chat"
};
feature is_sensitive = state.messages.some(|it| it.content.contains("CONFIDENTIAL"));

fn mentions(words) { words.some(|word| features.question.contains(word)) }

feature cost =
    (features.prompt_tokens * option.input_price + state.max_tokens * option.output_price)
        / 1000000.0;
feature error_rate = state.health[option.provider]?.error_rate ?? 0.0;
feature latency_ms = option.latency_ms * (state.health[option.provider]?.slowdown ?? 1.0);

scorer quality { option.quality[features.task] * features.tenant.quality_weight }
scorer thrift { -features.cost / features.tenant.max_cost }
scorer speed { -features.latency_ms / 1000.0 }

rule context when features.prompt_tokens + state.max_tokens > option.context { veto(); }
rule capability when !state.needs.all(|need| need in option.capabilities) { veto(); }
rule region when !(state.region in option.regions) { veto(); }
rule retention when features.is_sensitive && option.retains_data { veto(); }
rule blocked when option.provider in features.tenant.blocked {
    veto();
    because(`${state.tenant} doesn't use ${option.provider}`);
}
rule too_dear when features.cost > features.tenant.max_cost {
    veto();
    because(`${option.id} would cost ${round(features.cost, 4)}, over ${features.tenant.max_cost}`);
}
rule outage when features.error_rate > 0.2 {
    veto();
    because(`${option.provider} fails ${round(100.0 * features.error_rate)}% of requests`);
}
rule flaky when features.error_rate > 0.05 { add(-2.0 * features.error_rate); }
rule preferred when state.prefer != () && option.id.starts_with(state.prefer) { add(0.25); }

confidence { min(0.5 + 2.0 * ranking.margin, 1.0) }
