rule over_budget when option.price > state.budget { veto(); }
rule too_small when option.capacity < state.size { veto(); }
rule closed_tier when option.tier > state.tier + 2 { veto(); }
rule cheap when option.price < 0.5 * state.budget { add(0.2); }
rule near_budget when option.price > 0.9 * state.budget { add(-0.1); }
rule slow when option.latency > state.deadline { add(-0.001 * (option.latency - state.deadline)); }
rule quick when state.urgent && option.latency < 200.0 { add(0.3); }
rule good when option.quality >= state.least_quality { add(option.quality); }
rule poor when option.quality < state.least_quality - 0.2 { add(-0.4); }
rule same_zone when option.zone == state.zone { add(0.25); }
rule far_and_urgent when option.zone != state.zone && state.urgent { add(-0.15); }
rule same_tier when option.tier == state.tier { add(0.1); }
rule lower_tier when option.tier < state.tier { add(-0.05); }
rule roomy when option.capacity > 4 * state.size { add(0.05); }
rule tight when option.capacity < state.size + 50 { add(-0.08); }
rule risky when option.failure_rate > state.risk { add(-2.0 * option.failure_rate); }
rule safe when option.failure_rate < 0.25 * state.risk { add(0.12); }
rule spot when option.spot && !state.urgent { add(0.18); }
rule spot_risk when option.spot && state.risk < 0.03 { scale(0.8); }
rule bargain when option.quality * state.budget > 2.0 * option.price { scale(1.1); }
