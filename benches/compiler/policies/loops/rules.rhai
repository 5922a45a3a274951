feature settled = state.payments.filter(|it| !it.declined).map(|it| it.amount);
feature usual = features.settled.mean() ?? 0.0;
feature spread =
    sqrt(features.settled.map(|it| (it - features.usual) * (it - features.usual)).mean() ?? 0.0);
feature surprise = (state.amount - features.usual) / (features.spread + 1.0);

feature spent_today =
    state.payments.filter(|it| it.minutes_ago < 1440 && !it.declined).map(|it| it.amount).sum();
feature recent_declines = state.payments.count(|it| it.declined && it.minutes_ago < 720);
feature knows_country = state.payments.some(|it| it.country == state.country && !it.declined);

/// How often the card changed country within two hours.
feature hops = {
    let hops = 0;
    for i in 1..state.payments.len() {
        let earlier = state.payments[i - 1];
        let later = state.payments[i];
        if earlier.country != later.country && earlier.minutes_ago - later.minutes_ago < 120 {
            hops += 1;
        }
    }
    hops
};

feature device_risk = {
    let smoothed = 0.0;
    for risk in state.device_risks {
        smoothed = 0.8 * smoothed + 0.2 * risk;
    }
    smoothed
};

scorer base {
    switch option.id {
        "approve" => 1.0 - features.device_risk,
        "challenge" => 0.3 + features.device_risk,
        "review" => 0.1 * clamp(features.surprise, 0.0, 8.0),
        "decline" => 0.25 * features.recent_declines,
    }
}

rule new_country when !features.knows_country {
    add("challenge", 0.3);
    add("approve", -0.2);
}
rule travel when features.hops >= 2 { add("review", 0.15 * features.hops); }
rule daily_limit when features.spent_today + state.amount > 1500.0 { veto("approve"); }
rule card_testing when state.payments.count(|it| it.amount < 2.0) >= 4 { add("decline", 0.5); }
rule clean_device when state.device_risks.all(|risk| risk < 0.4) { veto("decline"); }

confidence { min(0.5 + ranking.margin, 1.0) }
