//! The part of an explanation that a failing test shows: the ranking, and the rules that made the difference.

use serde_json::Value as Json;

use super::explanation::Explanation;
use super::render::sections_text;
use super::values::MOST_LINES;
use crate::diagnostic::table::{Cell, brief};
use crate::diagnostic::{abridge, abridge_to};
use crate::lang::runtime::{DeclarationInfo, Step};

const FIRST_OPTIONS: usize = 5;
const LONGEST_LINE: usize = 160;

impl Explanation {
    /// Says how the decision came about, with terminal styles. `expected` is the `expect` of a case that failed.
    pub(crate) fn diagnosis(&self, expected: &Json) -> String {
        let decision = &self.decision;
        let wanted = expected["choice"].as_str().filter(|id| decision.choice() != Some(id));
        let (title, mut sections) = (format!("Why not {}", abridge(wanted.unwrap_or_default())), Vec::new());
        let options = self.first_and_named(expected);
        if decision.verdict.is_ranked {
            // Options beyond the choice and those that the case names can't explain the failure.
            let is_in_question =
                |option: usize| decision.verdict.choice == Some(option) || self.is_named(option, expected);
            let could_matter = |rule: &DeclarationInfo, option: Option<usize>| {
                option.is_none_or(is_in_question) && self.could_have_mattered(rule, expected)
            };
            let obstacles = wanted.into_iter().flat_map(|id| self.obstacles(id));
            sections = vec![
                ("Ranking", self.ranking_rows(&options)),
                (&title, obstacles.map(|line| vec![Cell::plain(line)]).collect()),
                ("Fired", self.conditions(true, &|_, _| true)),
                ("Did not fire", self.conditions(false, &could_matter)),
            ];
        }
        sections.extend([
            ("Features", self.feature_rows(&options)),
            ("Debug", self.debug_rows(&options)),
            ("Counters", self.counters(&options)),
        ]);
        let is_decided = decision.verdict.is_ranked || decision.error().is_some();
        let headline = if is_decided { self.headline(true) } else { String::new() };
        let inner = self.inner_text(true, |inner| inner.diagnosis(&expected["then"]));
        [headline, sections_text(&sections, true), inner].concat().trim_start().to_owned()
    }

    fn is_named(&self, option: usize, expected: &Json) -> bool {
        let id = self.decision.id(option);
        expected["choice"] == id || names(&expected["scores"], id) || names(&expected["vetoed"], id)
    }

    /// The first options in the ranking, whatever the policy's `top` is, and any others that the case names.
    fn first_and_named(&self, expected: &Json) -> Vec<usize> {
        let order = self.decision.order().iter().enumerate();
        let shown = order.filter(|(rank, option)| *rank < FIRST_OPTIONS || self.is_named(**option, expected));
        shown.take(MOST_LINES).map(|(_, option)| *option).collect()
    }

    /// Each of these options with its rank, its score and the steps that led to that.
    fn ranking_rows(&self, options: &[usize]) -> Vec<Vec<Cell>> {
        let row = |(rank, option): (usize, &usize)| {
            let steps = self.steps.iter().filter(|step| step.option == *option && !self.is_neutral(step));
            let step = |step: &Step| format!("{} {}", self.decision.name(step.actor), self.step(step));
            let steps = abridge_to(&steps.map(step).collect::<Vec<_>>().join(", "), LONGEST_LINE);
            let standing = self.decision.eval.standings[*option];
            let score =
                format!("{}{}", brief(standing.score), if standing.is_eligible() { "" } else { ", vetoed" });
            [(rank + 1).to_string(), self.label(*option), score, steps].map(Cell::plain).into()
        };
        let order = self.decision.order();
        let shown = order.iter().enumerate().filter(|(_, option)| options.contains(option));
        let mut rows: Vec<Vec<Cell>> = shown.map(row).collect();
        if let more @ 1.. = order.len() - rows.len() {
            rows.push(vec![Cell::plain("…"), Cell::plain(format!("{more} more"))]);
        }
        rows
    }

    /// Whether the case expected this rule to fire, or the rule could act on an option that the case is wrong about.
    fn could_have_mattered(&self, rule: &DeclarationInfo, expected: &Json) -> bool {
        let vetoed = expected["vetoed"].as_object().into_iter().flat_map(|by_id| by_id.values());
        if names(&expected["fired"], &rule.name) || vetoed.into_iter().any(|name| *name == *rule.name) {
            return true;
        }
        let choice = Json::from(self.decision.choice());
        let choices =
            expected.get("choice").filter(|wanted| **wanted != choice).map(|wanted| [wanted, &choice]);
        let scores = expected["scores"].as_object().into_iter().flat_map(|by_id| by_id.keys());
        let mut ids =
            choices.into_iter().flatten().filter_map(Json::as_str).chain(scores.map(String::as_str));
        // Only vetoes are known statically. Any other effect names its option in the source, or runs for each option.
        ids.any(|id| rule.is_per_option || rule.source.text().contains(&Json::from(id).to_string()))
            || rule.vetoes.any() && expected.get("vetoed").is_some()
            || choices.is_some() && !rule.is_per_option && !self.names_an_option(rule)
    }

    /// Whether a rule has an option's id written out. One that doesn't may act on any option, as through a function.
    fn names_an_option(&self, rule: &DeclarationInfo) -> bool {
        rule.source
            .text()
            .split('"')
            .skip(1)
            .step_by(2)
            .any(|text| self.recording.ids.iter().any(|id| id == text))
    }
}

/// Whether a list has this item, or a map this key.
fn names(list_or_map: &Json, name: &str) -> bool {
    list_or_map.get(name).is_some()
        || list_or_map.as_array().is_some_and(|items| items.iter().any(|it| it == name))
}
