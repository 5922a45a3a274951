//! The order of options: eligible ones first, each kind by score, and then as they were listed.
//!
//! A decision only finds the leader. The rest are sorted when someone asks for them.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use crate::lang::runtime::{Frame, Standing, Target};

/// Among this many options, which one leads is hard to predict. Past them, a new leader is rare.
const FEW_OPTIONS: usize = 8;

pub(super) struct Lead {
    pub leader: Option<usize>,
    /// The leader's score less that of the best other eligible option, or infinity if there is none.
    pub margin: f64,
    /// Whether every option's score is finite.
    pub is_finite: bool,
}

/// Returns a number that is greater for a greater score, and least for a vetoed option. -0.0 ties with 0.0.
#[inline(always)]
fn strength(standing: Standing) -> i64 {
    select_unpredictable(standing.is_eligible(), ordered(standing.score), i64::MIN)
}

#[inline(always)]
fn ordered(score: f64) -> i64 {
    let bits = (score + 0.0).to_bits().cast_signed();
    bits ^ (bits >> 63 & i64::MAX)
}

/// Finds the eligible option with the best score.
#[inline(always)]
pub(super) fn best(standings: &[Standing]) -> Lead {
    const NONE: (i64, usize) = (i64::MIN, usize::MAX);
    let (mut first, mut second, mut is_finite) = (NONE, NONE, true);
    for (position, standing) in standings.iter().enumerate() {
        is_finite &= standing.score.is_finite();
        let own = (strength(*standing), position);
        if position < FEW_OPTIONS || own.0 > second.0 {
            let pick = |wins: bool, winner: (i64, usize), other: (i64, usize)| {
                (select_unpredictable(wins, winner.0, other.0), select_unpredictable(wins, winner.1, other.1))
            };
            second = pick(own.0 > first.0, first, pick(own.0 > second.0, own, second));
            first = pick(own.0 > first.0, own, first);
        }
    }
    Lead { is_finite, ..lead(standings, first.1, second.1) }
}

/// Finds the first eligible option.
#[inline(never)]
pub(super) fn first(standings: &[Standing]) -> Lead {
    let leader = standings.iter().position(|standing| standing.is_eligible()).unwrap_or(usize::MAX);
    let others = (0..standings.len()).filter(|other| *other != leader && standings[*other].is_eligible());
    let runner_up = others.min_by_key(|other| sort_key(standings, *other)).unwrap_or(usize::MAX);
    Lead { is_finite: standings.iter().all(|it| it.score.is_finite()), ..lead(standings, leader, runner_up) }
}

/// A position past the end stands for no option.
#[inline(always)]
fn lead(standings: &[Standing], leader: usize, runner_up: usize) -> Lead {
    let both = standings.get(leader).zip(standings.get(runner_up));
    let margin = both.map_or(f64::INFINITY, |(first, second)| first.score - second.score);
    Lead { leader: (leader < standings.len()).then_some(leader), margin, is_finite: true }
}

/// Returns the best eligible option among those that a force names.
#[inline(always)]
pub(super) fn best_target(frame: &Frame<'_>, target: Target) -> Option<usize> {
    let standings = &frame.eval.standings;
    let is_eligible = |option: &usize| standings.get(*option).is_some_and(|standing| standing.is_eligible());
    match target {
        Target::Position(option) => Some(option).filter(is_eligible),
        Target::Id(_) => (0..standings.len())
            .filter(|option| is_eligible(option) && frame.reaches(target, *option))
            .min_by_key(|option| sort_key(standings, *option)),
    }
}

fn sort_key(standings: &[Standing], option: usize) -> impl Ord + use<> {
    (!standings[option].is_eligible(), Reverse(ordered(standings[option].score)), option)
}

/// Returns the positions of the choice and then of the best other options, up to `count` in all.
pub(super) fn order(standings: &[Standing], choice: Option<usize>, count: usize) -> Vec<usize> {
    let key = |option: &usize| (Some(*option) != choice, sort_key(standings, *option));
    let mut order: Vec<usize> = (0..standings.len()).collect();
    if count < order.len() {
        order.select_nth_unstable_by_key(count, key);
        order.truncate(count);
    }
    order.sort_unstable_by_key(key);
    order
}
