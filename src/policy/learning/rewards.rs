//! Turns examples' rewards into the targets and the weights that a model is fitted to.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::example::Example;

/// Rewards are cut off here, so that their squares stay finite.
const LARGEST: f64 = 1e100;
/// This many rewards in the window can be clipped. Any more like them are taken to be real.
const MOST_WILD: usize = 2;
/// An example that weighs less than this is left out.
const LEAST_WEIGHT: f64 = 1e-3;
/// Once later rewards are discounted below this, a decision's credit counts as complete.
const LEAST_CREDIT: f64 = 0.05;

/// The settings that say which examples count, and for how much. This is a stored format.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct FitSettings {
    pub window: usize,
    pub half_life: Option<HalfLife>,
    pub discount: f64,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HalfLife {
    Outcomes(f64),
    Seconds(f64),
}

/// An example, with the reward that it is credited with.
pub(super) struct Target<'a> {
    pub example: &'a Example,
    pub reward: f64,
    pub weight: f64,
}

/// Where the rewards lie. This is a stored format.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct RewardScale {
    pub mean: f64,
    pub deviation: f64,
    /// A reward beyond these counts as if it were at the nearer one.
    pub bounds: (f64, f64),
}

impl RewardScale {
    /// Also returns the share of the variance that is only a guess.
    pub fn of(targets: &[Target<'_>], bounds: (f64, f64)) -> (Self, f64) {
        let total: f64 = targets.iter().map(|it| it.weight).sum();
        let mean = targets.iter().map(|it| it.weight * it.reward).sum::<f64>() / total;
        let squares: f64 = targets.iter().map(|it| it.weight * (it.reward - mean).powi(2)).sum();
        // The first few rewards understate the spread, so a guess from their range is added, or from their size if
        // they are all equal.
        let rewards = targets.iter().map(|it| it.reward);
        let range = rewards.clone().fold(-LARGEST, f64::max) - rewards.fold(LARGEST, f64::min);
        let size = [range, mean.abs()].into_iter().find(|size| *size > 1.0 / LARGEST).unwrap_or(1.0);
        let guess = 0.5 * (size / (1.0 + total / 8.0)).powi(2);
        let deviation = ((squares + guess) / (total + 1.0)).sqrt();
        (Self { mean, deviation, bounds }, guess / (squares + guess))
    }

    /// A reward's distance from the mean, in standard deviations.
    pub fn standardize(self, reward: f64) -> f64 {
        (clip(reward, self.bounds) - self.mean) / self.deviation
    }
}

fn clip(reward: f64, (low, high): (f64, f64)) -> f64 {
    reward.max(low).min(high)
}

/// Twice the distance from the median to one of the furthest rewards. A few wild ones are then clipped, but rare ones
/// that recur, such as sales, are not.
fn bounds(mut rewards: Vec<f64>) -> (f64, f64) {
    rewards.sort_unstable_by(f64::total_cmp);
    let median = rewards.get(rewards.len() / 2).copied().unwrap_or(0.0);
    let mut distances: Vec<f64> =
        rewards.iter().map(|it| (it - median).abs()).filter(|it| *it > 0.0).collect();
    distances.sort_unstable_by(|left, right| right.total_cmp(left));
    let wild = MOST_WILD.min(distances.len() / 2);
    let reach = 2.0 * distances.get(wild).copied().unwrap_or(0.0);
    (median - reach, median + reach)
}

impl FitSettings {
    /// Takes examples in the order of their decisions. Also returns the bounds that single rewards were clipped to.
    pub(super) fn targets(self, examples: &[Example]) -> (Vec<Target<'_>>, (f64, f64)) {
        let finite = |example: &Example| example.reward.map(|reward| clip(reward, (-LARGEST, LARGEST)));
        let bounds = bounds(examples.iter().filter_map(finite).collect());
        let mut rewards: Vec<_> = examples.iter().map(|it| it.reward.map(|it| clip(it, bounds))).collect();
        if self.discount > 0.0 {
            credit_sessions(examples, &mut rewards, self.discount);
        }
        let rewarded = examples.iter().zip(rewards).filter_map(|(example, reward)| Some((example, reward?)));
        let mut targets: Vec<_> =
            rewarded.map(|(example, reward)| Target { example, reward, weight: 1.0 }).collect();

        // The very last times aren't taken for the present, because one may be a mistake that lies far ahead.
        let present = targets.iter().rev().take(3).take(targets.len().div_ceil(2)).next_back();
        let present = present.map_or(0.0, |it| it.example.time);
        for (later, target) in targets.iter_mut().rev().enumerate() {
            let half_lives = match self.half_life {
                None => 0.0,
                Some(HalfLife::Outcomes(count)) => later as f64 / count,
                Some(HalfLife::Seconds(seconds)) => (present - target.example.time).max(0.0) / seconds,
            };
            target.weight = (-half_lives).exp2();
        }
        targets.retain(|target| target.weight >= LEAST_WEIGHT);
        (targets, if self.discount > 0.0 { (-LARGEST, LARGEST) } else { bounds })
    }
}

/// What comes after a decision in its session.
#[derive(Clone, Copy)]
struct Future {
    /// The discounted rewards of the next decision and of those after it. `None` if none has an outcome.
    reward: Option<f64>,
    /// The position of that decision's first example.
    position: usize,
    /// The discount on rewards that the session has yet to earn.
    remaining: f64,
    /// The position of the session's last example.
    last: usize,
}

/// Adds to each reward those of its session's later decisions. A decision whose session may still go on loses its
/// reward, since it would show a cost without what that cost buys.
fn credit_sessions(examples: &[Example], rewards: &mut [Option<f64>], discount: f64) {
    let sum = |left: Option<f64>, right: Option<f64>| left.into_iter().chain(right).reduce(|a, b| a + b);
    let (mut futures, mut pauses, mut open) = (HashMap::<&str, Future>::default(), Vec::new(), Vec::new());
    let mut end = examples.len();
    for attempts in examples.chunk_by(|left, right| left.id == right.id).rev() {
        let positions = end - attempts.len()..end;
        end = positions.start;
        let Some(session) = attempts[0].session.as_deref() else { continue };
        let next = futures.get(session).copied();
        pauses.extend(next.map(|next| next.position - positions.start));
        let later = next.and_then(|next| next.reward).map(|reward| discount * reward);
        let own = rewards[positions.clone()].iter().copied().fold(None, sum);
        rewards[positions.clone()].iter_mut().for_each(|reward| *reward = sum(*reward, later));
        let (remaining, last) = next.map_or((1.0, positions.end - 1), |next| (next.remaining, next.last));
        let remaining = discount * remaining;
        futures
            .insert(session, Future { reward: sum(own, later), position: positions.start, remaining, last });
        open.extend((remaining >= LEAST_CREDIT).then_some((positions, last)));
    }
    // Nothing says that a session has ended, so it counts as ended after a longer pause than nearly all others had.
    pauses.sort_unstable();
    let longest_pause = pauses.get(pauses.len() * 19 / 20).copied().unwrap_or(0);
    for (positions, _) in open.into_iter().filter(|(_, last)| examples.len() - last <= longest_pause) {
        rewards[positions].fill(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example(number: u64, session: &str, reward: Option<f64>) -> Example {
        let session = Some(session.to_owned());
        Example { id: number.to_string(), time: number as f64, session, reward, ..Example::default() }
    }

    #[test]
    fn a_wild_reward_is_clipped_and_rare_ones_that_recur_are_not() {
        let costs = (0..500).map(|it| -0.001 * f64::from(it % 7));
        let (low, high) = bounds(costs.clone().chain([1e12]).collect());
        assert!(low <= -0.006 && high < 0.01, "{low} to {high}");
        assert!(bounds(costs.chain([1.0, 1.0, 1.0]).collect()).1 > 1.0);
    }

    #[test]
    fn a_decision_is_credited_with_later_rewards_once_its_session_has_ended() {
        let steps = [("a", Some(-1.0)), ("b", None), ("a", None), ("b", Some(2.0)), ("a", Some(2.0))];
        let others = [("c", Some(-1.0)), ("d", Some(1.0)), ("c", Some(2.0))];
        let examples: Vec<_> =
            (0..).zip(steps.iter().chain(&others)).map(|(at, it)| example(at, it.0, it.1)).collect();
        let (targets, _) = FitSettings { discount: 0.5, ..FitSettings::default() }.targets(&examples);
        assert_eq!(Vec::from_iter(targets.iter().map(|it| it.reward)), [-0.5, 1.0, 1.0, 2.0, 2.0]);
    }

    #[test]
    fn one_time_far_ahead_makes_nothing_look_old() {
        let examples: Vec<_> = (0..10).chain([1 << 40]).map(|at| example(at, "", Some(1.0))).collect();
        let settings = FitSettings { half_life: Some(HalfLife::Seconds(4.0)), ..FitSettings::default() };
        assert_eq!(settings.targets(&examples).0[0].weight, 0.25);
    }
}
