// Reads the keys of a version 1 settings file. Each is optional, and wins over the shipped param that it stands for.

// Logs and settings files also spell the levels out.
fn level(name) {
    switch name {
        "L1" | "deterministic_heuristic" => "L1",
        "L2" | "information_theoretic" => "L2",
        "L3" | "adaptive_hybrid" => "L3",
    }
}

// The section under `profiles` for one profile, or `()`.
fn profile_settings(profile) {
    switch profile {
        "research" => params.profiles?.research,
        "production" => params.profiles?.production,
        "cheap" => params.profiles?.cheap,
    }
}

// `--profile` and the settings file each name a profile. The overrides of the stricter one apply.
const PROFILE = profile_settings(
    if params.deployment == "research" || params.profile == "cheap" {
        params.profile
    } else {
        params.deployment
    },
);

const L2_MEMORY_THRESHOLD =
    PROFILE?.thresholds?.l2_memory_threshold ?? params.thresholds?.l2_memory_threshold;
const L2_ENTROPY_THRESHOLD =
    PROFILE?.thresholds?.l2_entropy_threshold ?? params.thresholds?.l2_entropy_threshold;
const L3_MEMORY_THRESHOLD =
    PROFILE?.thresholds?.l3_memory_threshold ?? params.thresholds?.l3_memory_threshold;
const L3_SESSION_THRESHOLD =
    PROFILE?.thresholds?.l3_session_threshold ?? params.thresholds?.l3_session_threshold;

// The profile's default level takes the place of a level that isn't allowed.
const SUBSTITUTE_LEVEL = level(PROFILE?.default_level ?? params.default_level) ?? "L1";
const DEFAULT_LEVEL = level(params.default_level) ?? "L1";

// The strategies that the settings file lists for a level, or `()`.
fn listed_strategies(level) {
    switch level {
        "L1" => params.strategies?.deterministic_heuristic,
        "L2" => params.strategies?.information_theoretic,
        "L3" => params.strategies?.adaptive_hybrid,
    }
}
