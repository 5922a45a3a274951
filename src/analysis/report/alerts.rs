//! The latest alerts of a log, and the places at which its policy rolled back or resumed.

use maud::{Markup, html};
use serde::Serialize;
use serde_json::Value as Json;

use super::cells::Rows;
use crate::data::document::JsonRef;
use crate::diagnostic::count;

const MOST_EVENTS: usize = 1000;

#[derive(Default, Serialize)]
pub(super) struct Alerts {
    /// In the order in which they came.
    #[serde(rename = "alerts")]
    events: Vec<Json>,
    /// How many earlier ones there were.
    #[serde(rename = "alerts_left_out")]
    left_out: usize,
    /// For each switch, the number of records before it, and whether it was to the baseline.
    #[serde(skip)]
    switches: Vec<(u64, bool)>,
    /// Whether the baseline made the last decision so far.
    #[serde(skip)]
    is_rolled_back: bool,
    #[serde(skip)]
    last_sequence: Option<u64>,
}

impl Alerts {
    /// Takes the line with this number, from 1.
    ///
    /// An outcome may come long after its decision, so the line that holds a rollback's event isn't where the switch
    /// was. That is where the lines start to come from the other policy.
    pub fn take(&mut self, line: JsonRef<'_>, record: u64) {
        let is_rolled_back = line.at("rolled_back").is_true();
        if record > 1 && is_rolled_back != self.is_rolled_back && self.switches.len() < MOST_EVENTS {
            self.switches.push((record - 1, is_rolled_back));
        }
        (self.is_rolled_back, self.last_sequence) = (is_rolled_back, line.at("sequence").as_u64());
        for alert in line.at("alerts").items().filter(|alert| alert.is_object()) {
            let mut event = alert.to_json();
            (event["record"], event["order"]) = (record.into(), line.at("outcome_sequence").to_json());
            if let Some(id) = line.at("id").as_str() {
                event["id"] = id.into();
            }
            self.events.push(event);
        }
        if self.events.len() >= 2 * MOST_EVENTS {
            self.keep_latest();
        }
    }

    /// A log is in the order of decisions, and alerts came in the order of outcomes.
    fn keep_latest(&mut self) {
        self.events.sort_by_key(|event| event["order"].as_u64());
        self.left_out += self.events.drain(..self.events.len().saturating_sub(MOST_EVENTS)).count();
    }

    /// Ends a log of this many records. A switch that no decision has followed yet is placed at the end.
    pub fn finish(&mut self, records: u64) {
        self.keep_latest();
        let last = self.events.iter().rfind(|it| it["event"] == "rollback" || it["event"] == "resume");
        // `outweigh resume` leaves no event, so later decisions may differ from the last event.
        let last =
            last.filter(|it| it["order"].as_u64().is_none_or(|order| Some(order) > self.last_sequence));
        if last.is_some_and(|it| (it["event"] == "rollback") != self.is_rolled_back) {
            self.switches.push((records, !self.is_rolled_back));
        }
    }

    /// Each switch's name, after the number of records before it.
    pub fn switches(&self) -> impl Iterator<Item = (u64, &str)> {
        self.switches
            .iter()
            .map(|(records, is_back)| (*records, if *is_back { "rollback" } else { "resume" }))
    }

    fn earlier(&self) -> Option<String> {
        (self.left_out > 0).then(|| format!("{} left out", count(self.left_out, "earlier alert")))
    }

    /// The oldest first, so that the newest are nearest to a terminal's prompt.
    pub fn rows(&self) -> Rows {
        self.earlier().map(|text| vec![text]).into_iter().chain(self.events.iter().map(cells)).collect()
    }

    /// The newest first. The workbench makes a link of each `data-decision`.
    pub fn table(&self) -> Markup {
        html! {
            @if self.events.is_empty() { p { "None." } } @else {
                table.alerts {
                    @for event in self.events.iter().rev() {
                        @let (cells, id) = (cells(event), event["id"].as_str());
                        tr {
                            td data-decision=[id] { (id.unwrap_or(&cells[0])) }
                            @for cell in &cells[1..] { td { (cell) } }
                        }
                    }
                }
            }
            @if let Some(text) = self.earlier() { p { (text) "." } }
        }
    }
}

fn cells(event: &Json) -> Vec<String> {
    let text = |key: &str| crate::policy::history::label(&event[key]).unwrap_or_default();
    let details = Vec::from_iter(["reason", "advice"].map(text).into_iter().filter(|it| !it.is_empty()));
    let session = event["session"].as_str().map(|session| format!(" ({session})")).unwrap_or_default();
    let record = format!("record {}", event["record"]);
    vec![record, text("event"), [text("name"), session].concat(), text("severity"), details.join("; ")]
}
