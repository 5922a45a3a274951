//! Renders a report as one HTML page, with no script and no outside request.
//!
//! Names and labels come from users' data. The templates escape them, and only the style sheet is left unescaped.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::{COLOURS, Plot, Shares, grouped_bars, legend, share_bars};
use super::markup::{numeric_table, section, table, wide_section};
use super::{Bucket, Counts, Report, STYLE, sorted_groups};
use crate::diagnostic::{abridge_to, count};

/// The series of the options that have no colour of their own.
const OTHERS: &str = "all others";

impl Report {
    /// Renders the whole page. `fields` is as for [`Self::sections`].
    pub fn html(&self, fields: &[String]) -> String {
        let name = self.name.as_deref().unwrap_or("Log");
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width";
                    title { (name) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header { h1 { (name) } p { (self.page_headline()) } }
                    main { (self.sections(fields)) }
                }
            }
        };
        page.into_string() + "\n"
    }

    /// Counts the decisions, or the observations if the report has only a graph.
    pub fn page_headline(&self) -> String {
        match &self.graph {
            Some(graph) if !self.has_decisions() => count(graph.observations(), "observation"),
            _ => self.headline(),
        }
    }

    /// Renders the sections, with a chart of the choices by each of `fields`.
    ///
    /// If `fields` is empty, every field of the state that has a few distinct values gets a chart.
    pub fn sections(&self, fields: &[String]) -> Markup {
        html! {
            @if self.has_decisions() { (self.decision_sections(fields)) }
            @if let Some(graph) = &self.graph { (graph.sections()) }
        }
    }

    fn decision_sections(&self, fields: &[String]) -> Markup {
        let series = self.series();
        let names = || series.iter().copied().chain((series.len() < self.options.len()).then_some(OTHERS));
        let with_legend = |chart: Markup| html! { (legend(names())) (chart) };
        let row = |(name, counts): (&String, &Counts)| {
            (format!("{} ({})", abridge_to(name, 18), counts.values().sum::<u64>()), shares(&series, counts))
        };
        // These tables have a column for each option.
        let by_option = if self.options.len() > 4 { wide_section } else { section };
        html! {
            (section("Choices over time", with_legend(self.choices_over_time(&series))))
            (section("Mean reward over time", self.mean_over_time(|bucket| bucket.reward.mean())))
            (self.learning.sections())
            (wide_section("Alerts and rollbacks", self.alerts.table()))
            @if !self.attempts.is_unreported() {
                (wide_section(&self.attempts.title(), numeric_table(&self.attempts.rows())))
            }
            (section("Reward and its terms, by option", self.terms_by_option(&series)))
            @if self.calibration.iter().any(|bin| bin.count > 0) {
                (section("Success against confidence", self.success_by_confidence()))
            }
            (section("Churn over time", self.mean_over_time(|bucket| bucket.churn.mean())))
            (by_option("What follows what", numeric_table(&self.counts("after", &self.transitions))))
            @if !self.targets.is_empty() {
                (section("Targets", table(&self.targets.iter().map(|target| target.cells()).collect())))
            }
            (by_option("Means", numeric_table(&self.means())))
            @for (field, groups) in &self.by {
                @if fields.contains(field) || fields.is_empty() && (2..=16).contains(&groups.len()) {
                    @let rows = Vec::from_iter(sorted_groups(groups).into_iter().map(row));
                    (section(&format!("Choices by {field}"), with_legend(share_bars(&rows))))
                }
            }
        }
    }

    /// The options that get a colour, by name: all of them, or else the most frequent.
    fn series(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.options.keys().map(String::as_str));
        if names.len() > COLOURS {
            names.sort_by_key(|name| std::cmp::Reverse(self.options[*name].count));
            names.truncate(COLOURS - 1);
            names.sort_unstable();
        }
        names
    }

    /// Returns where a bucket starts and ends, as fractions of the log's length.
    fn extent(&self, bucket: &Bucket) -> (f64, f64) {
        let fraction = |records: u64| records as f64 / self.records as f64;
        (fraction(bucket.first_record - 1), fraction(bucket.first_record - 1 + bucket.count))
    }

    /// Renders a chart whose horizontal axis is the log, with a marker at each rollback and resumption.
    fn timeline_chart(&self, plot: Plot, content: Markup) -> Markup {
        let axis_label = |record: u64, time: f64| {
            let time = jiff::Timestamp::from_second(time as i64).ok().filter(|_| time != 0.0);
            let time = time.map(|time| time.strftime(", %F %R UTC").to_string());
            format!("record {record}{}", time.unwrap_or_default())
        };
        let first_time = self.timeline.first().map_or(0.0, |first| first.time);
        let switches =
            self.alerts.switches().map(|(records, name)| (records as f64 / self.records as f64, name));
        let content = html! { (content) (plot.markers(switches)) };
        plot.render([&axis_label(1, first_time), &axis_label(self.records, self.last_time)], content)
    }

    fn choices_over_time(&self, series: &[&str]) -> Markup {
        let plot = Plot::new((0.0, 1.0));
        let bars = html! {
            @for bucket in &self.timeline { (plot.stacked_bar(self.extent(bucket), &shares(series, &bucket.choices))) }
        };
        self.timeline_chart(plot, bars)
    }

    fn mean_over_time(&self, mean: impl Fn(&Bucket) -> Option<f64>) -> Markup {
        let point = |bucket: &Bucket| {
            let (start, end) = self.extent(bucket);
            Some((start.midpoint(end), mean(bucket)?))
        };
        let points: Vec<(f64, f64)> = self.timeline.iter().filter_map(point).collect();
        let range = points.iter().fold((0.0_f64, 0.0_f64), |(low, high), (_, y)| (low.min(*y), high.max(*y)));
        let plot = Plot::new(range);
        self.timeline_chart(plot, plot.line_with_dots(&points))
    }

    fn terms_by_option(&self, series: &[&str]) -> Markup {
        let options = || series.iter().map(|name| &self.options[*name]);
        let mut rows = vec![("reward", options().map(|it| it.reward.mean()).collect())];
        for name in self.overall.terms.keys() {
            rows.push((name, options().map(|it| it.terms.get(name)?.mean()).collect()));
        }
        html! { (legend(series.iter().copied())) (grouped_bars(&rows)) }
    }

    fn success_by_confidence(&self) -> Markup {
        let plot = Plot::new((0.0, 1.0));
        let points: Vec<(f64, f64)> =
            self.calibration.iter().filter_map(|bin| bin.confidence.mean().zip(bin.success.mean())).collect();
        let lines = html! { (plot.line([(0.0, 0.0), (1.0, 1.0)], "guide")) (plot.line_with_dots(&points)) };
        plot.render(["confidence 0", "confidence 1"], lines)
    }
}

/// The share of each series in some counts, and that of all other options if they have any.
fn shares<'a>(series: &[&'a str], counts: &Counts) -> Shares<'a> {
    let total = counts.values().sum::<u64>();
    let named = series.iter().map(|name| (*name, counts.get(*name).copied().unwrap_or(0)));
    let rest = total - named.clone().map(|(_, count)| count).sum::<u64>();
    let all = named.chain((rest > 0).then_some((OTHERS, rest)));
    all.map(|(name, count)| (name, count as f64 / total as f64)).collect()
}
