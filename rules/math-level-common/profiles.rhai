/// The profile doesn't allow this level, or blacklists it.
rule profile priority 90 when !permitted(option.id) { veto(); }

fn permitted(level) {
    permitted_under(params.deployment, level) && permitted_under(params.profile, level)
}

fn permitted_under(profile, level) {
    let is_blacklisted = switch level {
        "L1" => false,
        "L2" => profile in params.safety.l2_blacklist_profiles,
        "L3" => profile in params.safety.l3_blacklist_profiles,
    };
    level in params.level_selection.allowed_levels[profile]
        && !is_blacklisted
        && is_listed(level, params.allowed_levels)
        && is_listed(level, profile_settings(profile)?.allowed_levels)
}

// A settings file that has no list allows every level.
fn is_listed(wanted, names) { names == () || names.some(|name| level(name) == wanted) }

invariant the_profile_allows_it { decision.choice == () || permitted(decision.choice) }

invariant a_tight_budget_gets_l1 {
    !(features.short_of_money || features.short_of_time)
        || !permitted("L1")
        || decision.choice == "L1"
}
