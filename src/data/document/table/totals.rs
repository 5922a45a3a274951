//! Recognises the row of totals that a spreadsheet puts under its records.

const TOTALS: &str = "total totals totale totales totaal totalt gesamt gesamtergebnis insgesamt summe razem итого всего \
                      合計 合计 総計 总计 總計 합계 총계";
const SUBTOTALS: &str = "subtotal sub-total zwischensumme sous-total 小計 小计";
/// These are ordinary values too, so they count only beside a number that is its column's sum.
const SUMS: &str = "sum summa suma somme soma all overall";

/// The running sum of each column.
#[derive(Default)]
pub(super) struct Totals {
    sums: Vec<Sum>,
    rows: usize,
}

#[derive(Clone, Default)]
struct Sum {
    value: f64,
    filled: usize,
}

/// A cell without the space around it, and the number that it spells.
pub(super) type Cell<'a> = (&'a str, Option<f64>);

impl Totals {
    /// Returns whether the row holds totals. If it doesn't, it is added to the sums.
    pub fn recognises(&mut self, cells: &[Cell<'_>], is_last: bool) -> bool {
        self.sums.resize(self.sums.len().max(cells.len()), Sum::default());
        if self.rows > 0 && self.is_totals(cells, is_last) {
            return true;
        }
        self.rows += 1;
        for (sum, (text, number)) in self.sums.iter_mut().zip(cells) {
            sum.value += number.unwrap_or(0.0);
            sum.filled += usize::from(!text.is_empty());
        }
        false
    }

    fn is_totals(&self, cells: &[Cell<'_>], is_last: bool) -> bool {
        let numbers =
            || cells.iter().zip(&self.sums).filter_map(|((_, number), sum)| Some(((*number)?, sum)));
        // A spreadsheet adds the exact numbers, and then rounds each for display.
        let is_sum =
            |(number, sum): (f64, &Sum)| number != 0.0 && (number - sum.value).abs() <= 1e-3 * number.abs();
        let mut labels = cells.iter().filter(|(text, number)| !text.is_empty() && number.is_none());
        let Some((label, _)) = labels.next() else {
            let lacks_label =
                || cells.iter().zip(&self.sums).any(|(it, sum)| it.0.is_empty() && sum.filled == self.rows);
            return is_last && self.rows > 1 && lacks_label() && numbers().all(is_sum);
        };
        if labels.next().is_some() && !is_last {
            return false;
        }
        let label = label.trim_end_matches([':', '：']).to_lowercase();
        let label = label.strip_prefix("grand ").unwrap_or(&label);
        let is_among = |words: &str, word: &str| words.split_whitespace().any(|it| it == word);
        let has_only_numbers =
            cells.iter().filter(|(text, _)| !text.is_empty()).count() == numbers().count() + 1;
        let is_plain_total = has_only_numbers
            && cells.len() > 1
            && (is_among(SUBTOTALS, label) || is_last && is_among(TOTALS, label));
        let is_summed = self.rows > 1 && numbers().any(is_sum);
        let first_word = label.split_whitespace().next().unwrap_or_default();
        is_plain_total || is_summed && (is_among(TOTALS, first_word) || is_last && is_among(SUMS, first_word))
    }
}
