//! A report's tables, and its form for a terminal.

use super::cells::{Rows, three_decimals};
use super::graph::GraphReport;
use super::{Counts, Figures, Report, sorted_groups};
use crate::diagnostic::count;
use crate::diagnostic::table::{plain_table, printable};

impl Report {
    pub(super) fn headline(&self) -> String {
        let Self { records, outcomes, rolled_back, by_candidate, .. } = self;
        let latest = if self.latest_only { "The latest " } else { "" };
        let trial =
            if *by_candidate > 0 { format!(", {by_candidate} by a candidate") } else { String::new() };
        let records = count(*records as usize, "decision");
        format!("{latest}{records}, {outcomes} with an outcome, {rolled_back} by the baseline{trial}")
    }

    /// The mean of each figure, overall and for each option.
    pub(super) fn means(&self) -> Rows {
        let columns: Vec<&Figures> = [&self.overall].into_iter().chain(self.options.values()).collect();
        let row = |name: &str, cell: &dyn Fn(&Figures) -> String| {
            [name.to_owned()].into_iter().chain(columns.iter().map(|it| cell(it))).collect()
        };
        let mut rows: Rows = vec![
            ["", "all"]
                .into_iter()
                .chain(self.options.keys().map(String::as_str))
                .map(str::to_owned)
                .collect(),
            row("decisions", &|it| it.count.to_string()),
            row("share", &|it| {
                three_decimals((self.records > 0).then(|| it.count as f64 / self.records as f64))
            }),
            row("confidence", &|it| three_decimals(it.confidence.mean())),
            row("churn", &|it| three_decimals(it.churn.mean())),
            row("reward", &|it| three_decimals(it.reward.mean())),
        ];
        for (position, group) in ["terms", "measures", "outcome"].into_iter().enumerate() {
            let means = |it: &Figures| [&it.terms, &it.measures, &it.outcome][position].clone();
            for name in means(&self.overall).keys() {
                rows.push(row(&format!("{group}.{name}"), &|it| {
                    three_decimals(means(it).get(name).and_then(|it| it.mean()))
                }));
            }
        }
        rows
    }

    pub(super) fn counts<'a>(
        &self,
        corner: &str,
        groups: impl IntoIterator<Item = (&'a String, &'a Counts)>,
    ) -> Rows {
        let row = |(name, counts): (&String, &Counts)| {
            [name.clone()]
                .into_iter()
                .chain(self.options.keys().map(|it| counts.get(it).unwrap_or(&0).to_string()))
                .collect()
        };
        let heading = [corner.to_owned()].into_iter().chain(self.options.keys().cloned()).collect();
        [heading].into_iter().chain(groups.into_iter().map(row)).collect()
    }

    /// The pointers of the state's fields that the log has values for.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.by.keys().map(String::as_str)
    }

    /// Renders the report for a terminal, with a table of the choices by each of these fields.
    pub fn text(&self, fields: &[String]) -> String {
        let by_field = fields.iter().filter_map(|it| {
            Some((format!("Choices by {it}"), self.counts("", sorted_groups(self.by.get(it)?)), 1))
        });
        let sections = [
            ("Means".to_owned(), self.means(), 1),
            (self.attempts.title(), self.attempts.rows(), 1),
            ("Targets".to_owned(), self.targets.iter().map(|target| target.cells()).collect(), usize::MAX),
            ("Alerts".to_owned(), self.alerts.rows(), usize::MAX),
            (
                "The graph's alerts".to_owned(),
                self.graph.iter().flat_map(GraphReport::alert_rows).collect(),
                usize::MAX,
            ),
            ("What follows what".to_owned(), self.counts("after", &self.transitions), 1),
        ];
        let mut text = printable(&format!("{}: {}", self.name.as_deref().unwrap_or("log"), self.headline()));
        for (title, rows, left) in
            sections.into_iter().chain(by_field).filter(|(_, rows, _)| !rows.is_empty())
        {
            text += &format!("\n\n{}\n{}", printable(&title), plain_table(&rows, left));
        }
        if !self.learning.is_empty() {
            text += &format!("\n\n{}", self.learning);
        }
        text
    }
}
