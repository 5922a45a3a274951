/// They have said twice that they don't know.
rule no_badgering priority 100
    when params.vetoes.enabled && features.admissions >= params.vetoes.admissions
{
    veto();
    because(
        `${features.admissions} answers admit to not knowing about ${option.labels.join(" and ")}`,
    );
}

/// Never ask what was just asked.
rule no_repeats priority 100
    when params.vetoes.enabled && features.likeness > params.redundancy.similarity
{
    veto();
    because(`one of the last ${params.redundancy.turns} turns asked this: ${features.question}`);
}

feature uses = uses_in_last(params.vetoes.strategy_turns);

/// No one strategy may take over the interview.
rule no_monotony priority 100
    when params.vetoes.enabled && features.uses >= params.vetoes.strategy_uses
{
    veto();
}

feature has_gap = state.elements.some(|element| element.gap);
feature has_run_dry = !features.has_gap && features.barren_turns >= params.seed.barren_turns;

/// A fresh start is for when the respondent is tired, or the topics are used up.
rule seed_waits when !features.fatigued && !features.has_run_dry {
    scale("introduce_seed", params.seed.scale);
}

output focus_labels = decision.option?.labels ?? [];

output question_template = if decision.option != () {
    question_for(decision.option.id, decision.option.labels, state.turns.len())
};

output fatigued = features.fatigued;

invariant only_vetoes_end_an_interview { decision.choice != () || params.vetoes.enabled }

invariant a_spent_focus_is_left_alone {
    decision.option == ()
        || decision.choice in ["ensure_coverage", "introduce_seed"]
        || is_fresh(decision.option.focus)
}

invariant no_strategy_takes_over {
    let recent = state.turns.last(params.vetoes.strategy_turns);
    !params.vetoes.enabled
        || recent.count(|turn| turn.strategy == decision.choice) < params.vetoes.strategy_uses
}
