scorer cheap { -option.cost }

rule long_tickets when features.long {
    let bonus = features.plan.bonus;
    add("agent", 1.0 + bonus);
}

rule waiting when state.channel.kind == "phone" && state.channel.waited > 60.0 { veto("bot"); }
rule best_customers when features.valuable { force("expert"); }
rule busy when option.id == "expert" && counters.tickets > 10.0 { veto(); }

reward solved { if outcome.solved { 1.0 } else { 0.0 } }
