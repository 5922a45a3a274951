counter spent by state.tenant per "month" in "Europe/Berlin" = outcome?.cost ?? option.price;
counter calls by [state.user, option.id] over "1h" = 1;

rule budget when counters.spent + option.price > 0.25 { veto(); }
reward rated { outcome.rating ?? 0 }

output spent = counters.spent;
output arm = bucket(state.tenant, "trial");
