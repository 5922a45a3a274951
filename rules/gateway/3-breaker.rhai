// A circuit breaker for each model. The three short windows are its cool-down, so change them together.

counter failures by option.id over "30s" when outcome?.failed == true = 1;
counter successes by option.id over "30s" when outcome?.failed == false = 1;
/// Calls whose outcomes haven't come. They expire, so a probe that is never reported can't block the next for ever.
counter pending by option.id over "30s" when outcome == () = 1;
/// This outlasts the cool-down, so that a model has to pass its probes before it gets its traffic back.
counter past_failures by option.id over "5m" when outcome?.failed == true = 1;

feature failing = counters.failures >= params.breaker.failures
    && counters.failures >= params.breaker.failure_rate * (counters.failures + counters.successes);
feature unproven =
    counters.past_failures >= params.breaker.failures && counters.successes < params.breaker.probes;

feature open = features.failing || (features.unproven && counters.failures > 0);
feature half_open = features.unproven && !features.open;

rule breaker_open when features.open { veto(); }
/// A half-open model takes one request at a time.
rule probe_pending when features.half_open && counters.pending > 0 { veto(); }
