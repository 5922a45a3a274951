feature estimate = option.price * state.tokens / 1000.0;

counter spent by state.customer per "month" = outcome?.cents ?? features.estimate;
counter failures by option.id over "1m" when outcome?.failed ?? false = 1;

scorer quality { option.quality }
scorer cost { -features.estimate / 200.0 }

rule too_long when state.tokens > option.context { veto(); }
rule over_budget when counters.spent + features.estimate > params.monthly_cents { veto(); }
rule failing when counters.failures >= 3 { veto(); }
