//! Exploration. Each kind gives every eligible option a probability, and the choice is then drawn from those.

use super::evaluation::Evaluation;
use super::random::Random;
use super::state::Draw;
use crate::lang::runtime::Input;
use crate::policy::config::explore::Explore;

const THOMPSON_DRAWS: usize = 200;

/// An option's tries and rewards in history.
#[derive(Clone, Copy, Default)]
struct Record {
    tries: f64,
    rewards: f64,
    sum: f64,
}

/// Returns a weight of 1 for the highest value, shared equally among ties, and 0 for the others.
fn highest(values: &[f64]) -> impl Iterator<Item = f64> {
    let best = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let ties = values.iter().filter(|value| **value == best).count() as f64;
    values.iter().map(move |value| f64::from(*value == best) / ties)
}

impl Evaluation<'_> {
    #[cold]
    pub fn explore(&mut self, Draw { seed, stream }: Draw) {
        let (options, mut random) = (&self.frame.eval.standings, Random::new(seed, stream));
        let (learned, neutral) = (self.verdict.estimates.weights(options), Explore::default());
        let Some(explore) = self.policy.explore.as_ref().or(learned.is_some().then_some(&neutral)) else {
            return;
        };
        let eligible: Vec<usize> = (0..options.len()).filter(|it| options[*it].is_eligible()).collect();
        let draw = random.uniform();
        let weights: Vec<f64> = if let Some(temperature) = explore.softmax {
            let best = eligible.iter().map(|it| options[*it].score).fold(f64::NEG_INFINITY, f64::max);
            eligible.iter().map(|it| ((options[*it].score - best) / temperature).exp()).collect()
        } else if let Some(weight) = explore.ucb {
            highest(&upper_bounds(&self.records(&eligible), weight)).collect()
        } else if let Some(deviation) = explore.thompson {
            wins(&self.records(&eligible), deviation, &mut random)
        } else if let Some(learned) = learned {
            learned.into_iter().map(|(_, weight)| weight).collect()
        } else {
            eligible.iter().map(|it| f64::from(Some(*it) == self.verdict.choice)).collect()
        };
        // Rewards near the largest float can leave no positive total. The draw is then uniform.
        let total = Some(weights.iter().sum::<f64>()).filter(|total| *total > 0.0);
        let epsilon = total.map_or(1.0, |_| explore.epsilon.unwrap_or(0.0));
        let share = |weight: f64| {
            total.map_or(0.0, |total| (1.0 - epsilon) * weight / total) + epsilon / eligible.len() as f64
        };

        let (verdict, mut below) = (&mut *self.verdict, 0.0);
        verdict.probabilities.resize(options.len(), 0.0);
        for (option, probability) in
            eligible.iter().zip(weights.into_iter().map(share)).filter(|(_, it)| *it > 0.0)
        {
            verdict.probabilities[*option] = probability;
            if below <= draw {
                verdict.choice = Some(*option);
            }
            below += probability;
        }
    }

    /// Returns each eligible option's record, from exploration's view of history, which is the last view.
    fn records(&self, eligible: &[usize]) -> Vec<Record> {
        let (view, mut by_id) = (self.frame.heaps.view(), foldhash::HashMap::<&str, Record>::default());
        for entry in view.items(self.frame.read(Input::History(self.policy.views.len() - 1))) {
            // In the order of `HISTORY_FIELDS`.
            let [choice, _, _, _, reward, ..] = view.items(*entry) else { continue };
            let record = by_id.entry(view.text(*choice)).or_default();
            record.tries += 1.0;
            record.rewards += f64::from(reward.number().is_some());
            record.sum += reward.number().unwrap_or(0.0);
        }
        eligible
            .iter()
            .map(|it| by_id.get(view.text(self.frame.eval.id(*it))).copied().unwrap_or_default())
            .collect()
    }
}

/// The mean reward of all the options together.
fn pooled(records: &[Record]) -> f64 {
    records.iter().map(|it| it.sum).sum::<f64>() / records.iter().map(|it| it.rewards).sum::<f64>().max(1.0)
}

/// Returns the UCB bounds. A try counts before its outcome arrives, or a batch of decisions would all try the same
/// option.
fn upper_bounds(records: &[Record], weight: f64) -> Vec<f64> {
    let (all, usual) = (records.iter().map(|it| it.tries).sum::<f64>(), pooled(records));
    let mean = |it: &Record| if it.rewards > 0.0 { it.sum / it.rewards } else { usual };
    records
        .iter()
        .map(|it| {
            if it.tries > 0.0 {
                mean(it) + weight * (2.0 * all.ln() / it.tries).sqrt()
            } else {
                f64::INFINITY
            }
        })
        .collect()
}

/// Thompson sampling: counts how often each option has the highest draw from its normal posterior. The prior is one
/// reward at the pooled mean.
fn wins(records: &[Record], deviation: f64, random: &mut Random) -> Vec<f64> {
    let (usual, mut wins) = (pooled(records), vec![0.0; records.len()]);
    for _ in 0..THOMPSON_DRAWS {
        let believed = |it: &Record| {
            (it.sum + usual) / (it.rewards + 1.0) + deviation * random.normal() / (it.rewards + 1.0).sqrt()
        };
        let draws: Vec<f64> = records.iter().map(believed).collect();
        wins.iter_mut().zip(highest(&draws)).for_each(|(wins, won)| *wins += won);
    }
    wins
}
