// Over the policy's last outcomes, all sessions together. Each alert waits for a full window.

const RECENT = params.monitoring.alerts.recent;
const ENOUGH = params.safety.rollback.min_observations;

alert quality_degradation
    when is_low(
        qualities(window().last(RECENT)),
        RECENT,
        params.monitoring.alerts.low_quality_threshold,
    )
{
    severity("high");
    because(`the mean quality of the last ${RECENT} outcomes is low`);
    advise("try L2 until it recovers");
}

alert high_error_rate when {
    let errors = window().map(|it| it.outcome?.error_occurred == true);
    errors.len() >= params.monitoring.alerts.least_for_error_rate
        && share(errors) > params.monitoring.alerts.high_error_rate_threshold
} {
    severity("critical");
    because("too many operations fail");
    advise("hold L1, and find the cause");
}

alert confidence_collapse when {
    let confidences = window().last(RECENT).map(|it| it.confidence).present();
    is_low(confidences, RECENT, params.monitoring.alerts.low_confidence_threshold)
} {
    severity("medium");
    because(`the mean confidence of the last ${RECENT} decisions is low`);
    advise("check the inputs and thresholds");
}

alert level_oscillation when {
    let limit = params.monitoring.alerts.oscillation;
    features.levels.len() >= limit.choices
        && features.levels.last(limit.choices).switches() >= limit.switches
} {
    severity("medium");
    because("this session keeps switching levels");
    advise("raise the stability bonus or the margin");
}

// Rollback to version 1. A switch either way empties the window, so old outcomes can't trigger it again.

alert l2_underperforms when may_roll_back() && {
    let l1 = qualities_at("L1");
    let floor = (1.0 - params.safety.rollback.quality_drop_threshold) * (l1.mean() ?? 0.0);
    l1.len() >= ENOUGH && is_low(qualities_at("L2"), ENOUGH, floor)
} {
    roll_back("L2's quality has fallen well below L1's");
}

alert l3_underperforms
    when may_roll_back()
        && is_low(qualities_at("L3"), ENOUGH, params.safety.rollback.least_l3_quality)
{
    roll_back("L3's quality is poor");
}

alert reward_collapse
    when may_roll_back()
        && is_low(
            window().map(|it| it.reward).present(),
            ENOUGH,
            params.safety.rollback.least_reward,
        )
{
    roll_back("the mean reward has collapsed");
}

alert recovered when rolled_back && {
    let latest = qualities(window().last(ENOUGH));
    latest.len() >= ENOUGH && (latest.mean() ?? 0.0) > params.safety.rollback.resume_over
} {
    severity("low");
    because("quality under version 1 is good again");
    resume();
}

fn may_roll_back() { params.safety.rollback.enabled && !rolled_back }

fn roll_back(reason) {
    severity("critical");
    because(reason);
    advise("version 1 decides until quality recovers");
    rollback();
}

fn window() { history.all.filter(|it| it.outcome != ()).last(params.monitoring.window) }

fn qualities(decisions) { decisions.map(|it| it.outcome).present().map(|it| quality(it)) }

fn qualities_at(level) { qualities(window().filter(|it| it.choice == level)) }

// Whether there are enough numbers, and their mean is under the floor.
fn is_low(numbers, enough, floor) { numbers.len() >= enough && (numbers.mean() ?? floor) < floor }
