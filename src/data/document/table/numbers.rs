//! Numbers as spreadsheets write them, with a decimal point or a decimal comma and with grouped thousands.

use crate::data::text::usual_width;

/// Thousands may be grouped by any of these, whichever the decimal mark is.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// A decimal separator.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// Rewrites a number that has this decimal mark as JSON spells it, such as `1250.5` for `1.250,5`.
    pub fn plain(self, cell: &str) -> Option<String> {
        let (mark, grouper) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        let cell = usual_width(cell);
        // Accountants write a negative number in brackets, or with the sign after it.
        let negative = (cell.strip_prefix(['-', '−']).or_else(|| cell.strip_suffix('-')))
            .or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
        let (sign, rest) = negative.map_or(("", cell.strip_prefix('+').unwrap_or(&cell)), |it| ("-", it));
        let (rest, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
        let (whole, fraction) = rest.split_once(mark).map_or((rest, None), |(whole, it)| (whole, Some(it)));
        let groups: Vec<&str> = whole.split(|it| it == grouper || SPACERS.contains(&it)).collect();
        let is_grouped_well = match groups.as_slice() {
            // India groups by two above the thousands.
            [first, middle @ .., last] => {
                let has_middle_of = |length| middle.iter().all(|it| it.len() == length);
                first.len() <= 3
                    && !first.starts_with('0')
                    && last.len() == 3
                    && (has_middle_of(3) || has_middle_of(2))
            }
            _ => true,
        };
        if !is_grouped_well || !groups.iter().copied().chain(fraction).all(is_digits) {
            return None;
        }
        let point = if fraction.is_some() { "." } else { "" };
        let plain = [sign, &groups.concat(), point, fraction.unwrap_or_default(), exponent].concat();
        plain.parse::<f64>().is_ok().then_some(plain)
    }

    /// Returns each decimal mark that at least one cell requires in order to be a number.
    pub fn shown_by<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Vec<Self> {
        let needs = |(mark, other): &(Self, Self)| {
            cells.clone().map(str::trim).any(|cell| mark.plain(cell).is_some() && other.plain(cell).is_none())
        };
        [(Self::Point, Self::Comma), (Self::Comma, Self::Point)]
            .into_iter()
            .filter(needs)
            .map(|it| it.0)
            .collect()
    }
}

/// Rewrites a cell as JSON spells its number, or returns `None` if the cell needs no rewriting or is no number.
///
/// `1.250` and `1,250` each have two meanings. They are read with `mark`, and are refused if that isn't known.
pub(super) fn plain(cell: &str, mark: Option<DecimalMark>) -> Result<Option<String>, String> {
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    if unsigned.bytes().all(|it| it.is_ascii_digit() || it == b'.' && mark == Some(DecimalMark::Point)) {
        return Ok(None);
    }
    match (DecimalMark::Point.plain(cell), DecimalMark::Comma.plain(cell), mark) {
        (Some(point), Some(comma), None) if point != comma => Err(format!("could mean {point} or {comma}")),
        (_, Some(plain), Some(DecimalMark::Comma)) | (Some(plain), ..) | (_, Some(plain), _) => {
            Ok(Some(plain))
        }
        (None, None, _) => Ok(None),
    }
}
