//! Queries, the reference method `ranked`, and the statistics of a selection.

use serde::{Deserialize, Serialize};

use super::{Memories, Signature, Summary, vectors};
use crate::diagnostic::{Diagnostic, Error};

/// The size of the first batch of candidates to sort. The budget usually fills early, so a full sort is
/// wasteful.
const FIRST_SORT_BATCH: usize = 256;

/// How to select.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Selects memories that match unusually well, together with their neighbours, and skips near-duplicates.
    #[default]
    Bottleneck,
    /// Selects by relevance minus beta times cost, until the budget is full.
    Ranked,
}

/// What to select memories for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Query {
    /// The query's text.
    pub text: String,
    /// The query's embedding. If it or the memories' embeddings are absent, words are matched instead.
    pub embedding: Option<Vec<f32>>,
    /// The most tokens to select.
    pub budget: u64,
    /// How strongly to prefer a small context over a relevant one. It must not be negative.
    pub beta: f64,
    /// The selection method. The default is `Bottleneck`.
    pub method: Method,
    pub(crate) settings: Settings,
    /// Score boosts, such as from a graph walk: a memory's position, and an amount in standard deviations.
    pub(crate) boosts: Vec<(usize, f32)>,
    /// The positions of memories that are in the context already.
    pub(crate) held: Vec<usize>,
}

impl Query {
    /// Creates a query with a budget of 4,000 tokens and a beta of 1.
    pub fn new(text: impl Into<String>) -> Self {
        let (method, settings, boosts, held) = Default::default();
        Self { text: text.into(), embedding: None, budget: 4000, beta: 1.0, method, settings, boosts, held }
    }
}

/// The methods' constants.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub similarity_weight: f64,
    pub importance_weight: f64,
    pub least_relevance: f64,
    /// The cost factors of episodic, working, semantic, ltm and reflective memories, in that order.
    pub layer_costs: [f64; 5],
    pub diversity_weight: f64,
    pub word_weight: f32,
    /// The short and the long smoothing scale, as distances within a thread.
    pub scales: [f32; 2],
    pub floor_per_beta: f64,
    pub duplicate_cosine: f64,
    pub duplicate_overlap: f64,
    pub healthy_relevance: f64,
    pub healthy_retention: f64,
    pub healthy_relevance_per_token: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            similarity_weight: 0.8,
            importance_weight: 0.04,
            least_relevance: 0.3,
            layer_costs: [1.0, 0.9, 0.7, 0.6, 0.5],
            diversity_weight: 0.3,
            word_weight: 1.0,
            scales: [1.5, 10.0],
            floor_per_beta: 0.75,
            duplicate_cosine: 0.97,
            duplicate_overlap: 0.85,
            healthy_relevance: 0.7,
            healthy_retention: 0.3,
            healthy_relevance_per_token: 0.001,
        }
    }
}

/// The selected memories, with statistics that approximate the quantities of the information bottleneck.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Selection {
    /// The ids of the selected memories, best first.
    pub selected: Vec<String>,
    /// The total tokens of the selected memories.
    pub tokens: u64,
    /// I(Z;Y): 0.7 × their mean relevance + 0.3 × the mean over their pairs of 1 − similarity.
    pub relevance: f64,
    /// I(Z;X): their share of all the memories' tokens.
    pub retention: f64,
    /// 1 − `retention`.
    pub compression: f64,
    /// `relevance` ÷ `tokens`.
    pub relevance_per_token: f64,
    /// Whether relevance is over 0.7, retention under 0.3, and relevance per token over 0.001.
    pub healthy: bool,
    /// Whether embeddings were compared, rather than words alone.
    pub by_embedding: bool,
    /// The sum of the selected memories' scores before beta applies. A method weighs this against beta × `size`.
    pub benefit: f64,
    /// What beta multiplies: the least score at a beta of 1 for each memory under `Bottleneck`, and the sum of
    /// their costs under `Ranked`.
    pub size: f64,
    /// Why each memory was selected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub why: Vec<Reason>,
}

/// Why a memory was selected.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// The memory's id.
    pub id: String,
    /// The memory's token count.
    pub tokens: u32,
    /// The memory's similarity to the query, from 0 to 1.
    pub similarity: f64,
    /// A weighted sum of the memory's similarity and importance.
    pub relevance: f64,
    /// The score by which the method ranked the memory.
    pub score: f64,
    /// The main cause of the score, in words.
    pub because: &'static str,
}

/// How each memory matches a query.
pub(crate) struct Matches<'a> {
    memories: &'a Memories,
    settings: &'a Settings,
    pub(super) cosines: Option<Vec<f32>>,
    /// BM25 scores relative to the best. Empty if there are cosines and word scores weren't requested.
    pub(super) words: Vec<f32>,
    has_direction: bool,
}

impl Matches<'_> {
    pub fn has_cosines(&self) -> bool {
        self.cosines.is_some()
    }

    #[inline]
    pub fn similarity(&self, position: usize) -> f64 {
        match &self.cosines {
            Some(cosines) if self.has_direction && self.memories.vectors.is_set[position] => {
                (f64::from(cosines[position]).clamp(-1.0, 1.0) + 1.0) / 2.0
            }
            Some(_) => 0.0,
            None => self.words[position].into(),
        }
    }

    #[inline]
    pub fn relevance(&self, position: usize) -> f64 {
        let importance = f64::from(self.memories.summaries[position].importance);
        self.settings.similarity_weight * self.similarity(position)
            + self.settings.importance_weight * importance
    }
}

/// A memory's score and position.
pub(super) type Candidate = (f64, u32);

impl Memories {
    /// Chooses a context for a query. It fails only if the query's embedding or beta can't be used.
    pub fn select(&self, query: &Query) -> Result<Selection, Error> {
        if !(query.beta >= 0.0 && query.beta.is_finite()) {
            return Err(Diagnostic::error(
                "schema",
                format!("beta is a number from 0 up, unlike {}", query.beta),
            )
            .into());
        }
        let matches = self.matches(query, query.method == Method::Bottleneck)?;
        let chosen = match query.method {
            Method::Bottleneck => self.bottleneck(query, &matches),
            Method::Ranked => self.ranked(query, &matches),
        };
        let reason = |&((score, position), because): &(Candidate, _)| {
            let position = position as usize;
            let (similarity, relevance) = (matches.similarity(position), matches.relevance(position));
            Reason {
                id: self.all[position].id.clone(),
                tokens: self.summaries[position].tokens,
                similarity,
                relevance,
                score,
                because,
            }
        };
        let why: Vec<Reason> = chosen.iter().map(reason).collect();
        let positions: Vec<usize> = chosen.iter().map(|((_, position), _)| *position as usize).collect();
        let (settings, tokens) = (&query.settings, why.iter().map(|it| u64::from(it.tokens)).sum::<u64>());
        let mean_relevance = why.iter().map(|it| it.relevance).sum::<f64>() / why.len().max(1) as f64;
        let diversity = self.diversity(&positions, matches.has_cosines());
        let relevance =
            (1.0 - settings.diversity_weight) * mean_relevance + settings.diversity_weight * diversity;
        let (retention, relevance_per_token) =
            (tokens as f64 / self.tokens.max(1) as f64, relevance / tokens.max(1) as f64);
        let parts = |(reason, position): (&Reason, &usize)| match query.method {
            Method::Bottleneck => (reason.score, settings.floor_per_beta),
            Method::Ranked => {
                let Summary { layer, tokens, .. } = self.summaries[*position];
                (
                    reason.relevance,
                    settings.layer_costs[layer as usize] * f64::from(tokens) / self.tokens as f64,
                )
            }
        };
        let (benefit, size) =
            why.iter().zip(&positions).map(parts).fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        Ok(Selection {
            selected: why.iter().map(|reason| reason.id.clone()).collect(),
            tokens,
            relevance,
            retention,
            compression: 1.0 - retention,
            relevance_per_token,
            healthy: relevance > settings.healthy_relevance
                && retention < settings.healthy_retention
                && relevance_per_token > settings.healthy_relevance_per_token,
            by_embedding: matches.has_cosines(),
            benefit,
            size,
            why,
        })
    }

    pub(crate) fn matches<'a>(
        &'a self,
        query: &'a Query,
        with_words: bool,
    ) -> Result<Matches<'a>, Diagnostic> {
        query.embedding.iter().try_for_each(|embedding| self.vectors.check(embedding))?;
        let direction = query.embedding.as_deref().filter(|_| self.dimensions().is_some()).map(vectors::unit);
        let mut words =
            if with_words || direction.is_none() { self.words.scores(&query.text) } else { Vec::new() };
        let best = words.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        words.iter_mut().for_each(|score| *score /= best);
        let has_direction = direction.iter().flatten().any(|value| *value != 0.0);
        Ok(Matches {
            memories: self,
            settings: &query.settings,
            cosines: direction.map(|it| self.vectors.cosines(&it)),
            words,
            has_direction,
        })
    }

    fn ranked(&self, query: &Query, matches: &Matches<'_>) -> Vec<(Candidate, &'static str)> {
        let costs = query.settings.layer_costs.map(|cost| query.beta * cost / self.tokens as f64);
        let candidate = |(position, summary): (usize, &Summary)| {
            let relevance =
                Some(matches.relevance(position)).filter(|it| *it >= query.settings.least_relevance)?;
            Some((relevance - costs[summary.layer as usize] * f64::from(summary.tokens), position as u32))
        };
        let mut candidates = Vec::with_capacity(self.len());
        candidates.extend(self.summaries.iter().enumerate().filter_map(candidate));
        let chosen = self.fill(candidates, query, |_| true);
        chosen.into_iter().map(|candidate| (candidate, "its relevance, less its cost")).collect()
    }

    /// Fills the budget greedily, best first, with the candidates that fit and that `admits` accepts. Ties go
    /// to the older memory.
    pub(super) fn fill(
        &self,
        mut waiting: Vec<Candidate>,
        query: &Query,
        mut admits: impl FnMut(usize) -> bool,
    ) -> Vec<Candidate> {
        let by_rank =
            |left: &Candidate, right: &Candidate| right.0.total_cmp(&left.0).then(left.1.cmp(&right.1));
        let tokens = |candidate: &Candidate| u64::from(self.summaries[candidate.1 as usize].tokens);
        let (mut chosen, mut left, mut at_once) = (Vec::new(), query.budget, FIRST_SORT_BATCH);
        while !waiting.is_empty() {
            let best = at_once.min(waiting.len());
            waiting.select_nth_unstable_by(best - 1, by_rank);
            waiting[..best].sort_unstable_by(by_rank);
            for candidate in waiting.drain(..best) {
                let position = candidate.1 as usize;
                if tokens(&candidate) <= left && !query.held.contains(&position) && admits(position) {
                    left -= tokens(&candidate);
                    chosen.push(candidate);
                }
            }
            waiting.retain(|candidate| tokens(candidate) <= left);
            at_once *= 2;
        }
        chosen
    }

    /// The mean, over all pairs, of 1 − similarity.
    fn diversity(&self, positions: &[usize], by_embedding: bool) -> f64 {
        let pairs = |count: usize| (count * count.saturating_sub(1)) as f64 / 2.0;
        let similarities = if let Some(dimensions) = self.dimensions().filter(|_| by_embedding) {
            // For n unit vectors, the cosines of all pairs add up to (|sum|² - n) / 2, which takes linear
            // time.
            let (mut sum, mut count) = (vec![0.0; dimensions], 0);
            for row in
                positions.iter().filter(|it| self.vectors.is_set[**it]).filter_map(|it| self.vectors.row(*it))
            {
                sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += f64::from(*value));
                count += 1;
            }
            ((sum.iter().map(|value| value * value).sum::<f64>() - count as f64) / 2.0 + pairs(count)) / 2.0
        } else {
            let signatures: Vec<Signature<'_>> =
                positions.iter().map(|it| self.signature(*it, false)).collect();
            let with_earlier = |(at, one): (usize, &Signature<'_>)| {
                signatures[..at].iter().map(|other| one.similarity(other)).sum::<f64>()
            };
            signatures.iter().enumerate().map(with_earlier).sum()
        };
        if positions.len() < 2 { 0.0 } else { (1.0 - similarities / pairs(positions.len())).clamp(0.0, 1.0) }
    }
}
