//! The order of options: eligible ones first, each kind by score, and then as they were listed.

use std::cmp::Reverse;

use crate::lang::runtime::ScoredOption;

/// Fills an empty `order` with the options' positions.
#[inline(always)]
pub(in crate::policy) fn order(options: &[ScoredOption], order: &mut Vec<usize>) {
    match options.len() {
        ..=4 => sort_by_counting::<4>(options, order),
        5..=8 => sort_by_counting::<8>(options, order),
        _ => sort(options, order),
    }
}

/// Returns a sort key that is greater for a better option, and never 0. Scores are finite, and -0.0 ties with 0.0.
#[inline(always)]
fn sort_key(option: &ScoredOption) -> u128 {
    let bits = (option.score + 0.0).to_bits();
    let flipped = (bits.cast_signed() >> 63).cast_unsigned() | 1 << 63;
    u128::from(option.vetoed_by.is_none()) << 64 | u128::from(bits ^ flipped)
}

/// Sorts by counting the options ahead of each one, which avoids a sort's unpredictable branches.
#[inline]
fn sort_by_counting<const N: usize>(options: &[ScoredOption], order: &mut Vec<usize>) {
    let (keys, mut ranks, mut sorted): ([u128; N], _, _) =
        (std::array::from_fn(|position| options.get(position).map_or(0, sort_key)), [0; N], [0; N]);
    for later in 0..N {
        for earlier in 0..later {
            let overtakes = usize::from(keys[later] > keys[earlier]);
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
    order.sort_unstable_by_key(|position| (Reverse(sort_key(&options[*position])), *position));
}
