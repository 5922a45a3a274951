// Budgets and rate limits. A tenant's limits have priority, so that `vetoed_by` names them in a refusal.

/// Dollars that each tenant has spent: the estimate at first, and the real cost once it is reported.
counter spent by state.tenant per "month" =
    outcome?.cost ?? if outcome?.failed == true { 0.0 } else { features.estimate };
counter tenant_calls by state.tenant over "1m" = 1;
counter model_calls by option.id over "1m" = 1;

feature budget = params.tenants[state.tenant]?.budget ?? params.defaults.budget;
feature rpm = params.tenants[state.tenant]?.rpm ?? params.defaults.rpm;

/// Naming `option` makes the rule run for every model, so the request is refused.
rule tenant_rate priority 2 when counters.tenant_calls >= features.rpm { veto(option.id); }

rule model_rate when features.served?.rpm != () && counters.model_calls >= features.served.rpm {
    veto();
}

/// Each model is checked at its own price, so a cheap one still answers when a costly one no longer fits.
/// The rounding lets a request spend the last cent, which the error in a sum of floats could prevent.
rule over_budget priority 1 when round(counters.spent + features.estimate, 9) > features.budget {
    veto();
}
