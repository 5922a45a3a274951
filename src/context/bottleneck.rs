//! The default selection method. A memory's score is a sum of three z-scores: of its own match to the query,
//! of the match smoothed over its nearest neighbours, and of the match smoothed over a long window.
//!
//! An answer spans a turn or two in a chat but dozens in a meeting, so no single scale suits both. β sets a
//! minimum score and doesn't affect the order, so raising it can only shorten the context.

use super::selection::{Candidate, Matches, Query};
use super::{Memories, Signature};

/// A scale gets half weight when the set is this many times its length, since smoothing says little about a
/// small set.
const WINDOWS_FOR_HALF_WEIGHT: f32 = 5.0;
/// Duplicates score about the same, so a memory is compared with only this many of the latest that were
/// selected.
const DUPLICATE_WINDOW: usize = 256;

/// Rescales the values to a mean of 0 and a standard deviation of `weight`. Constant values become 0.
fn standardise(values: &mut [f32], weight: f32) {
    let (count, view) = (values.len() as f32, ndarray::ArrayView1::from(&*values));
    let mean = view.sum() / count;
    values.iter_mut().for_each(|value| *value -= mean);
    let deviation = (super::vectors::dot(values, values) / count).sqrt();
    let factor = if deviation > 1e-6 { weight / deviation } else { 0.0 };
    values.iter_mut().for_each(|value| *value *= factor);
}

impl Memories {
    pub(super) fn bottleneck(&self, query: &Query, matches: &Matches<'_>) -> Vec<(Candidate, &'static str)> {
        let (settings, count) = (&query.settings, self.len() as f32);
        let has_evidence = matches.has_cosines()
            || !query.boosts.is_empty()
            || matches.words.iter().any(|score| *score > 0.0);
        if self.is_empty() || !has_evidence {
            return Vec::new();
        }
        let (mut words, mut own) =
            (matches.words.clone(), matches.cosines.clone().unwrap_or_else(|| vec![0.0; self.len()]));
        standardise(&mut words, if matches.has_cosines() { settings.word_weight } else { 1.0 });
        standardise(&mut own, 1.0);
        own.iter_mut().zip(&words).for_each(|(own, words)| *own += words);
        query.boosts.iter().for_each(|(position, boost)| own[*position] += boost);
        standardise(&mut own, 1.0);
        let [near, wide] = settings.scales.map(|scale| {
            let mut smooth = self.smooth(&own, (-1.0 / scale.max(0.01)).exp());
            standardise(&mut smooth, count / (count + WINDOWS_FOR_HALF_WEIGHT * scale.abs()));
            smooth
        });
        let importance = settings.importance_weight as f32;
        let mut scores: Vec<f32> = (0..self.len())
            .map(|at| own[at] + near[at] + wide[at] + importance * self.summaries[at].importance)
            .collect();
        standardise(&mut scores, 1.0);

        // The best match is ranked first and exempt from the minimum score, so that its neighbours can't
        // crowd it out.
        let best = (0..self.len()).fold(0, |best, at| if own[at] > own[best] { at } else { best });
        let min_score = query.beta * settings.floor_per_beta;
        let candidates = scores
            .iter()
            .map(|score| f64::from(*score))
            .zip(0..)
            .filter(|it| it.0 >= min_score && it.1 as usize != best);
        let candidates = candidates.chain([(f64::INFINITY, best as u32)]).collect();

        let limit =
            if matches.has_cosines() { settings.duplicate_cosine } else { settings.duplicate_overlap };
        let mut taken: Vec<(usize, Signature<'_>)> =
            query.held.iter().map(|it| (*it, self.signature(*it, matches.has_cosines()))).collect();
        let is_new = |position: usize| {
            let signature = self.signature(position, matches.has_cosines());
            let repeats = |(other, earlier): &(usize, Signature<'_>)| {
                // Similar vectors have similar cosines with the query, which rules out most pairs without
                // comparing them.
                let could = matches
                    .cosines
                    .as_ref()
                    .is_none_or(|it| f64::from(it[position] - it[*other]).powi(2) <= 2.0 * (1.0 - limit));
                self.all[position].content == self.all[*other].content && !matches.has_cosines()
                    || could && signature.similarity(earlier) > limit
            };
            let is_new = !taken.iter().rev().take(DUPLICATE_WINDOW).any(repeats);
            taken.extend(is_new.then_some((position, signature)));
            is_new
        };
        let explained = |(_, position): Candidate| {
            let at = position as usize;
            let because = match own[at].max(near[at]).max(wide[at]) {
                _ if at == best => "it is the best match",
                _ if query.boosts.iter().any(|(boosted, boost)| *boosted == at && *boost >= own[at]) => {
                    "the graph leads to it"
                }
                most if most == own[at] && (!matches.has_cosines() || words[at] > own[at]) => {
                    "it shares words with the query"
                }
                most if most == own[at] => "it is close to the query in meaning",
                most if most == near[at] => "it and the memories beside it match",
                _ => "it lies in a stretch that matches",
            };
            ((f64::from(scores[at]), position), because)
        };
        self.fill(candidates, query, is_new).into_iter().map(explained).collect()
    }

    /// Smooths the values: adds to each the others in its thread, multiplied by `decay` for each step of
    /// distance.
    fn smooth(&self, values: &[f32], decay: f32) -> Vec<f32> {
        let (mut before, mut after) = (values.to_vec(), values.to_vec());
        // The two directions share a loop so that the processor can overlap their dependency chains.
        for (forward, backward) in (0..values.len()).zip((0..values.len()).rev()) {
            let [earlier, earliest] = [forward, backward].map(|at| self.summaries[at].previous as usize);
            if earlier != forward {
                before[forward] += decay * before[earlier];
            }
            if earliest != backward {
                after[earliest] += decay * after[backward];
            }
        }
        before.iter_mut().zip(after.iter().zip(values)).for_each(|(sum, (after, own))| *sum += after - own);
        before
    }
}
