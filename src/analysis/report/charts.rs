//! Charts as inline SVG. Their colours come from the page's style sheet, so they follow dark mode.

use maud::{Markup, html};

use super::cells::three_decimals;
use crate::diagnostic::abridge_to;

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 170.0;
const LEFT_MARGIN: f64 = 46.0;
/// How many series the style sheet has colours for.
pub(super) const COLOURS: usize = 12;
/// The room that a character of a label needs, at the largest size of text that a chart gets.
const CHARACTER_WIDTH: f64 = 7.0;

/// Each series' name with its share of the whole, in the order of the legend.
pub(super) type Shares<'a> = Vec<(&'a str, f64)>;

pub(super) fn coordinate(value: f64) -> String {
    format!("{value:.1}")
}

fn colour_class(series: usize) -> String {
    format!("c{}", series)
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> Markup {
    html! { text x=(coordinate(x)) y=(coordinate(y)) text-anchor=(anchor) { (text) } }
}

/// The label of a row, cut to end at `right` without leaving the chart. Its tooltip has all of it.
fn row_label(right: f64, y: f64, text: &str) -> Markup {
    let shown = abridge_to(text, (right / CHARACTER_WIDTH) as usize);
    html! { g { title { (text) } (label(right, y, "end", &shown)) } }
}

/// A figure in few enough characters for the margin.
fn tick(value: f64, span: f64) -> String {
    match value.abs() {
        1e5.. => format!("{value:.1e}"),
        size if span >= 100.0 || size >= 100.0 => format!("{value:.0}"),
        size if span < 0.01 && size > 0.0 && size < 0.01 => format!("{value:.1e}"),
        size if span < 0.1 && size < 10.0 => format!("{value:.3}"),
        _ => format!("{value:.2}"),
    }
}

fn bar(bounds: [f64; 4], series: usize, tooltip: &str) -> Markup {
    let [x, y, width, height] = bounds.map(coordinate);
    html! { rect class=(colour_class(series)) x=(x) y=(y) width=(width) height=(height) { title { (tooltip) } } }
}

fn svg(height: f64, content: Markup) -> Markup {
    html! { svg viewBox=(format!("0 -14 {} {}", WIDTH + 10.0, height + 36.0)) role="img" { (content) } }
}

/// Yields each series with the sum of the shares before it, its own share, and its tooltip.
fn stacked<'a>(shares: &'a Shares<'_>) -> impl Iterator<Item = (usize, f64, f64, String)> + 'a {
    shares.iter().enumerate().scan(0.0, |sum, (series, (name, share))| {
        let start = std::mem::replace(sum, *sum + share);
        Some((series, start, *share, format!("{name}: {:.0}%", 100.0 * share)))
    })
}

pub(super) fn legend<'a>(names: impl IntoIterator<Item = &'a str>) -> Markup {
    html! {
        p.legend {
            @for (series, name) in names.into_iter().enumerate() {
                span { i class=(colour_class(series)) {} (name) }
            }
        }
    }
}

/// The axes of a chart. The horizontal axis runs from 0 to 1, and the vertical one from `low` to `high`.
#[derive(Clone, Copy)]
pub(super) struct Plot {
    low: f64,
    high: f64,
}

impl Plot {
    pub fn new((low, high): (f64, f64)) -> Self {
        Self { low, high: if high > low { high } else { low + 1.0 } }
    }

    fn to_pixels(self, (x, y): (f64, f64)) -> (f64, f64) {
        (LEFT_MARGIN + x * (WIDTH - LEFT_MARGIN), HEIGHT * (self.high - y) / (self.high - self.low))
    }

    /// Draws shares that add up to 1 as a stacked bar between two horizontal positions.
    pub fn stacked_bar(self, (from, to): (f64, f64), shares: &Shares<'_>) -> Markup {
        html! {
            @for (series, start, share, tooltip) in stacked(shares) {
                @if share > 0.0 {
                    @let (left, top) = self.to_pixels((from, start + share));
                    @let (right, bottom) = self.to_pixels((to, start));
                    (bar([left, top, right - left, bottom - top], series, &tooltip))
                }
            }
        }
    }

    pub fn line(self, points: impl IntoIterator<Item = (f64, f64)>, class: &str) -> Markup {
        let pixels = points.into_iter().map(|point| self.to_pixels(point));
        let points: Vec<String> = pixels.map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        html! { polyline class=(class) points=(points.join(" ")) {} }
    }

    pub fn line_with_dots(self, points: &[(f64, f64)]) -> Markup {
        html! {
            (self.line(points.iter().copied(), "line"))
            @for (x, y) in points.iter().map(|point| self.to_pixels(*point)) {
                circle.c0 cx=(coordinate(x)) cy=(coordinate(y)) r="2.2" {}
            }
        }
    }

    /// Draws vertical lines, given from left to right. One whose label would cover the last has only a tooltip.
    pub fn markers<'a>(self, all: impl Iterator<Item = (f64, &'a str)>) -> Markup {
        let placed = all.scan(0.0, |taken, (x, text)| {
            let (x, half) = (self.to_pixels((x, 0.0)).0, CHARACTER_WIDTH * text.len() as f64 / 2.0);
            let middle = Some(x.min(WIDTH - half)).filter(|middle| middle - half > *taken);
            *taken = middle.map_or(*taken, |middle| middle + half);
            Some((x, text, middle))
        });
        html! {
            @for (x, text, middle) in placed {
                path.mark d=(format!("M{x:.1} 0V{HEIGHT}")) { title { (text) } }
                @if let Some(middle) = middle { (label(middle, -4.0, "middle", text)) }
            }
        }
    }

    /// Draws the grid and the labels of the horizontal axis's two ends, with `content` on top.
    pub fn render(self, [left, right]: [&str; 2], content: Markup) -> Markup {
        let chart = html! {
            @for value in [self.low, self.low.midpoint(self.high), self.high] {
                @let (_, y) = self.to_pixels((0.0, value));
                path.grid d=(format!("M{LEFT_MARGIN} {y:.1}H{WIDTH}")) {}
                (label(LEFT_MARGIN - 6.0, y + 4.0, "end", &tick(value, self.high - self.low)))
            }
            (label(LEFT_MARGIN, HEIGHT + 16.0, "start", left))
            (label(WIDTH, HEIGHT + 16.0, "end", right))
            (content)
        };
        svg(HEIGHT, chart)
    }
}

/// Draws a group of horizontal bars for each row, with one bar for each series. Values may be negative.
pub(super) fn grouped_bars(rows: &[(&str, Vec<Option<f64>>)]) -> Markup {
    const LABEL_WIDTH: f64 = 130.0;
    let values = || rows.iter().flat_map(|(_, values)| values).flatten().copied();
    let (low, high) = (values().fold(0.0, f64::min), values().fold(f64::MIN_POSITIVE, f64::max));
    let x = |value: f64| LABEL_WIDTH + (WIDTH - LABEL_WIDTH - 75.0) * (value - low) / (high - low);
    let group_height = 15.0 * rows.first().map_or(0, |(_, values)| values.len()) as f64 + 8.0;
    let chart = html! {
        @for (row, (name, values)) in rows.iter().enumerate() {
            @let top = group_height * row as f64;
            (row_label(LABEL_WIDTH - 8.0, top + group_height / 2.0 - 1.0, name))
            @for (series, value) in values.iter().enumerate() {
                @if let Some(value) = *value {
                    @let (left, right, y) = (x(value.min(0.0)), x(value.max(0.0)), top + 15.0 * series as f64);
                    (bar([left, y, right - left, 12.0], series, name))
                    (label(right + 4.0, y + 10.0, "start", &three_decimals(Some(value))))
                }
            }
        }
    };
    svg(group_height * rows.len() as f64 - 16.0, chart)
}

/// Draws one horizontal stacked bar for each row.
pub(super) fn share_bars(rows: &[(String, Shares<'_>)]) -> Markup {
    const LABEL_WIDTH: f64 = 190.0;
    const BAR_WIDTH: f64 = WIDTH - LABEL_WIDTH;
    let chart = html! {
        @for (row, (name, shares)) in rows.iter().enumerate() {
            @let y = 20.0 * row as f64;
            (row_label(LABEL_WIDTH - 8.0, y + 12.0, name))
            @for (series, start, share, tooltip) in stacked(shares) {
                (bar([LABEL_WIDTH + start * BAR_WIDTH, y, share * BAR_WIDTH, 16.0], series, &tooltip))
            }
        }
    };
    svg(20.0 * rows.len() as f64 - 16.0, chart)
}
