//! The order of options: eligible ones first, each kind by score, and then as they were listed.

use std::cmp::Reverse;

use crate::lang::runtime::ScoredOption;

/// Fills an empty `order` with the options' positions.
#[inline(always)]
pub(in crate::policy) fn order(options: &[ScoredOption], order: &mut Vec<usize>) {
    match options.len() {
        ..=4 => count::<4>(options, order),
        5..=8 => count::<8>(options, order),
        _ => sort(options, order),
    }
}

/// A number that is greater for a better option, and never 0. Scores are finite, and the two zeros tie.
#[inline(always)]
fn merit(option: &ScoredOption) -> u128 {
    let bits = (option.score + 0.0).to_bits();
    let flipped = (bits.cast_signed() >> 63).cast_unsigned() | 1 << 63;
    u128::from(option.vetoed_by.is_none()) << 64 | u128::from(bits ^ flipped)
}

/// Counts the options ahead of each, since the processor can't guess a sort's branches.
#[inline]
fn count<const N: usize>(options: &[ScoredOption], order: &mut Vec<usize>) {
    let (merits, mut ranks, mut sorted): ([u128; N], _, _) =
        (std::array::from_fn(|position| options.get(position).map_or(0, merit)), [0; N], [0; N]);
    for later in 0..N {
        for earlier in 0..later {
            let overtakes = usize::from(merits[later] > merits[earlier]);
            ranks[earlier] += overtakes;
            ranks[later] += 1 - overtakes;
        }
    }
    (0..N).for_each(|position| sorted[ranks[position] % N] = position);
    order.extend(sorted);
    order.truncate(options.len());
}

fn sort(options: &[ScoredOption], order: &mut Vec<usize>) {
    order.extend(0..options.len());
    order.sort_unstable_by_key(|position| (Reverse(merit(&options[*position])), *position));
}
