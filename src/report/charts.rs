//! Charts as inline SVG. Their colours come from the page's style, so they suit dark mode.

use super::text::short;

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 170.0;
const LEFT: f64 = 46.0;
const COLOURS: usize = 8;

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escape(text))
}

fn bar([x, y, width, height]: [f64; 4], series: usize, tip: &str) -> String {
    let (class, tip) = (series % COLOURS, escape(tip));
    format!(
        r#"<rect class="c{class}" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}"><title>{tip}</title></rect>"#
    )
}

fn svg(height: f64, body: &str) -> String {
    format!(r#"<svg viewBox="0 -14 {} {}" role="img">{body}</svg>"#, WIDTH + 10.0, height + 36.0)
}

pub(super) fn legend<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let key = |(series, name): (usize, &String)| {
        format!(r#"<span><i class="c{}"></i>{}</span>"#, series % COLOURS, escape(name))
    };
    format!(r#"<p class="legend">{}</p>"#, names.into_iter().enumerate().map(key).collect::<String>())
}

/// A chart with a vertical scale, and a horizontal one from 0 to 1 whose ends are named.
pub(super) struct Plot {
    range: (f64, f64),
    body: String,
}

impl Plot {
    pub fn new((low, high): (f64, f64), ends: &[String; 2]) -> Self {
        let mut plot = Self { range: (low, if high > low { high } else { low + 1.0 }), body: String::new() };
        for value in [plot.range.0, plot.range.0.midpoint(plot.range.1), plot.range.1] {
            let (_, y) = plot.place(0.0, value);
            plot.body += &format!(r#"<path class="grid" d="M{LEFT} {y:.1}H{WIDTH}"/>"#);
            plot.body += &label(
                LEFT - 6.0,
                y + 4.0,
                "end",
                &format!("{value:.*}", if high - low >= 100.0 { 0 } else { 2 }),
            );
        }
        plot.body.extend([
            label(LEFT, HEIGHT + 16.0, "start", &ends[0]),
            label(WIDTH, HEIGHT + 16.0, "end", &ends[1]),
        ]);
        plot
    }

    fn place(&self, x: f64, y: f64) -> (f64, f64) {
        (LEFT + x * (WIDTH - LEFT), HEIGHT * (self.range.1 - y) / (self.range.1 - self.range.0))
    }

    /// Shares that add up to 1, piled between two horizontal positions.
    pub fn stack(&mut self, (from, to): (f64, f64), shares: &[(&String, f64)]) {
        let mut below = 0.0;
        for (series, (name, share)) in shares.iter().enumerate().filter(|(_, (_, share))| *share > 0.0) {
            let ((left, top), (right, bottom)) = (self.place(from, below + share), self.place(to, below));
            self.body += &bar(
                [left, top, right - left, bottom - top],
                series,
                &format!("{name}: {:.0}%", 100.0 * share),
            );
            below += share;
        }
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = (f64, f64)>, class: &str) {
        let points: Vec<_> = points.into_iter().map(|(x, y)| self.place(x, y)).collect();
        let path: Vec<String> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.body += &format!(r#"<polyline class="{class}" points="{}"/>"#, path.join(" "));
        if class == "line" {
            self.body.extend(
                points
                    .iter()
                    .map(|(x, y)| format!(r#"<circle class="c0" cx="{x:.1}" cy="{y:.1}" r="2.2"/>"#)),
            );
        }
    }

    pub fn mark(&mut self, x: f64, text: &str) {
        let (x, _) = self.place(x, 0.0);
        self.body.extend([
            format!(r#"<path class="mark" d="M{x:.1} 0V{HEIGHT}"/>"#),
            label(x, -4.0, "middle", text),
        ]);
    }

    pub fn finish(self) -> String {
        svg(HEIGHT, &self.body)
    }
}

/// For each row, a bar for each series, to either side of zero.
pub(super) fn grouped_bars(rows: &[(String, Vec<Option<f64>>)]) -> String {
    const NAMES: f64 = 130.0;
    let values = || rows.iter().flat_map(|(_, values)| values).flatten().copied();
    let (low, high) = (values().fold(0.0, f64::min), values().fold(f64::MIN_POSITIVE, f64::max));
    let x = |value: f64| NAMES + (WIDTH - NAMES - 50.0) * (value - low) / (high - low);
    let (mut body, mut y) = (String::new(), 0.0);
    for (name, values) in rows {
        body += &label(NAMES - 8.0, y + 6.0 * values.len() as f64 + 3.0, "end", name);
        for (series, value) in values.iter().enumerate() {
            if let Some(value) = *value {
                let (left, right) = (x(value.min(0.0)), x(value.max(0.0)));
                body.extend([
                    bar([left, y, right - left, 10.0], series, name),
                    label(right + 4.0, y + 9.0, "start", &short(Some(value))),
                ]);
            }
            y += 12.0;
        }
        y += 8.0;
    }
    svg(y - 16.0, &body)
}

/// For each row, the shares of the series in one bar.
pub(super) fn share_bars(rows: &[(String, Vec<(&String, f64)>)]) -> String {
    const NAMES: f64 = 190.0;
    let mut body = String::new();
    for (row, (name, shares)) in rows.iter().enumerate() {
        let (y, mut x) = (20.0 * row as f64, NAMES);
        body += &label(NAMES - 8.0, y + 12.0, "end", name);
        for (series, (option, share)) in shares.iter().enumerate() {
            body += &bar(
                [x, y, share * (WIDTH - NAMES), 16.0],
                series,
                &format!("{option}: {:.0}%", 100.0 * share),
            );
            x += share * (WIDTH - NAMES);
        }
    }
    svg(20.0 * rows.len() as f64 - 16.0, &body)
}
