//! Refuses times that lie far from the rest of a graph's.
//!
//! A graph's time never moves back, and edges that have decayed are deleted. One mistyped year would
//! therefore delete every edge, and every later observation would be too old to add one.

use super::{Graph, GraphError, GraphJson, Settings};
use crate::data::time::{SECONDS_A_DAY, date};

/// This is under a year, so that a year that is wrong by one is caught even in an observation that is weeks late.
const DEFAULT_MAX_GAP_DAYS: f64 = 300.0;

impl Settings {
    fn gap_limit_days(&self) -> f64 {
        self.max_gap_days.unwrap_or_else(|| self.mean_life_days().max(DEFAULT_MAX_GAP_DAYS))
    }

    /// Fails if `time` is too far from `reference`, which `what` names in the message.
    pub fn check_gap(&self, time: f64, reference: f64, what: &str) -> Result<(), String> {
        let days = (time - reference).abs() / SECONDS_A_DAY;
        if days <= self.gap_limit_days() {
            return Ok(());
        }
        Err(format!(
            "{} is {days:.0} days {} {what}, {}; correct the one that is mistyped, or set \
             `graph.max_gap_days` to {:.0} or more if both are right",
            date(time),
            if time > reference { "after" } else { "before" },
            date(reference),
            days.ceil(),
        ))
    }
}

impl Graph {
    /// Fails if an observation's time is too far from the graph's.
    pub fn check_time(&self, time: f64) -> Result<(), String> {
        self.ledger
            .time
            .map_or(Ok(()), |latest| self.settings.check_gap(time, latest, "the graph's latest time"))
    }

    /// Fails if importing the document would move the graph's time too far on, or if its own times lie too far apart.
    pub(super) fn check_times_of(&self, document: &GraphJson) -> Result<(), GraphError> {
        let is_later = |time: &f64| self.ledger.time.is_some_and(|latest| *time > latest);
        if let Some(time) = document.time {
            let checked = if is_later(&time) { self.check_time(time) } else { Ok(()) };
            return checked.map_err(|message| GraphError { path: vec!["time".to_owned()], message });
        }
        let of_edges = document.edges.iter().enumerate().filter_map(|(position, edge)| {
            let key = if edge.updated_at.is_some() { "updated_at" } else { "created_at" };
            Some((edge.updated_at.or(edge.created_at)?, ("edges", position, key)))
        });
        let mut times: Vec<_> = of_edges.collect();
        // Nodes don't decay, so a node's time matters only if it moves the graph's time on.
        let earliest = times.iter().map(|it| it.0).chain(self.ledger.time).fold(f64::INFINITY, f64::min);
        times.extend(document.nodes.iter().enumerate().filter_map(|(position, node)| {
            Some((node.updated_at.filter(|time| *time > earliest)?, ("nodes", position, "updated_at")))
        }));
        times.sort_by(|left, right| left.0.total_cmp(&right.0));

        let error = |(list, position, key)| move |message| GraphError::at(list, position, key, message);
        if let Some((time, place)) = times.iter().find(|it| is_later(&it.0)) {
            self.check_time(*time).map_err(error(*place))?;
        }
        times.windows(2).enumerate().try_for_each(|(position, pair)| {
            // The mistake is more likely to be on the side of the gap that has fewer times.
            let is_early = 2 * (position + 1) < times.len();
            let ((time, place), (nearest, _)) =
                if is_early { (pair[0], pair[1]) } else { (pair[1], pair[0]) };
            self.settings
                .check_gap(time, nearest, "the nearest of the file's other times")
                .map_err(error(place))
        })
    }
}
