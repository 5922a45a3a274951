feature long = state.prompt_chars > params.long_prompt;

scorer skill { if option.id == "large" { 0.8 } else { 0.6 } }
scorer thrift { -option.price / 10.0 }

/// Never spend more than the caller has left.
rule affordable priority 100 when state.budget != () && option.price > state.budget { veto(); }

/// Long prompts need the larger model.
rule long_prompts priority 10 when features.long {
    add("large", 0.4);
    because(`the prompt has ${state.prompt_chars} characters`);
}

confidence { min(ranking.margin / 0.5, 1.0) }

output max_tokens = if decision.choice == "large" { 4096 } else { 1024 };

reward correct { if outcome.correct { 1.0 } else { 0.0 } }
reward price { -decision.option.price / 50.0 }

require positive_length { params.long_prompt > 0 }

invariant within_budget {
    decision.option == () || decision.option.price <= (state.budget ?? 1000.0)
}
