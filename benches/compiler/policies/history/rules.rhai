counter requests by state.tenant over "1m" = 1;
/// In millionths of a dollar.
counter spent by option.id per "day" = state.tokens * option.price;

feature previous = history.session.last()?.choice;
feature switches = history.session.map(|it| it.choice).switches();
feature failures_in_a_row = history.session.map(|it| it.outcome?.ok).present().streak(false);
feature recent_reward = history.session.last(5).map(|it| it.reward).present().mean() ?? 0.5;

feature outcomes =
    history.session.filter(|it| it.choice == option.id).map(|it| it.outcome).present();

scorer fit { 1.0 - abs(option.skill - state.difficulty) }
scorer success {
    0.5 * (features.outcomes.count(|it| it.ok) + 1.0) / (features.outcomes.len() + 2.0)
}
scorer speed { -(features.outcomes.map(|it| it.latency_ms).mean() ?? option.latency_ms) / 10000.0 }
scorer pace { -0.2 * counters.spent / option.daily_budget }

rule stay when option.id == features.previous && features.recent_reward > 0.5 {
    add(0.05 + 0.01 * features.switches);
}
rule escalate when features.failures_in_a_row >= 2 { add(0.3 * option.skill); }
rule rate_limit when counters.requests >= 40 && option.price > 3 { veto(); }
rule budget when counters.spent + state.tokens * option.price > option.daily_budget { veto(); }
