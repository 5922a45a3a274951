/// The session's calls that were allowed or sent to a person.
counter calls by state.session over "1m" when decision.choice != "deny" = 1;
/// The session's writes that nobody was asked about.
counter writes by state.session over "1h"
    when state.call.tool == "write_file" && decision.choice == "allow"
    = 1;
/// The session's denied calls, including those over the rate limit.
counter denials by state.session over "1h" when decision.choice == "deny" = 1;

rule too_fast when counters.calls >= params.limits.calls_per_minute {
    deny("the session has made too many calls in the last minute");
}

rule many_writes
    when state.call.tool == "write_file" && counters.writes >= params.limits.writes_per_hour
{
    veto("allow");
    because("the session has reached its limit of writes");
}

/// An agent that keeps being denied may be stuck or misled, so a person sees whatever it does next.
rule many_denials when counters.denials >= params.limits.denials_per_hour {
    veto("allow");
    because("the session has been denied too often");
}
