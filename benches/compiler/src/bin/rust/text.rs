//! policies/text, by hand.
use crate::decision::{Decision, Policy, read_options};
use regex::Regex;
use serde::Deserialize;

const GENERAL: usize = 0;
const BILLING: usize = 1;
const TECHNICAL: usize = 2;
const SALES: usize = 4;

#[derive(Deserialize)]
pub struct State {
    subject: String,
    body: String,
    sender: String,
    page: String,
    tags: String,
}

#[derive(Deserialize)]
struct Team {
    id: String,
    section: String,
    keywords: Vec<String>,
}

pub struct Triage {
    teams: [Team; 5],
    amount: Regex,
    error_code: Regex,
}

impl Policy for Triage {
    type State = State;

    fn load(_: &str) -> (Self, Vec<String>) {
        let (teams, ids) = read_options("policies/text");
        let amount = Regex::new(r"\$[0-9]+\.[0-9]{2}").unwrap();
        (Self { teams, amount, error_code: Regex::new("ERR-[0-9]{3,}").unwrap() }, ids)
    }

    fn decide(&mut self, s: &State, decision: &mut Decision) {
        let (subject, body) = (s.subject.to_lowercase(), s.body.to_lowercase());
        let domain = s.sender.split_once('@').map_or("", |(_, domain)| domain).to_lowercase();
        let tags: Vec<&str> = s.tags.split(',').collect();

        let mut scores = self.teams.each_ref().map(|team| {
            let hits =
                |text: &str| team.keywords.iter().filter(|word| text.contains(word.as_str())).count() as f64;
            let page = if s.page.starts_with(&team.section) { 0.4 } else { 0.0 };
            let tagged = if tags.contains(&team.id.as_str()) { 0.6 } else { 0.0 };
            0.5 * hits(&subject) + 0.2 * hits(&body) + page + tagged
        });
        if self.error_code.is_match(&s.body) {
            scores[TECHNICAL] += 0.7;
        }
        scores[BILLING] += 0.25 * self.amount.find_iter(&s.body).count().min(3) as f64;
        if subject.starts_with("re:") || subject.starts_with("fwd:") {
            scores[GENERAL] += 0.15;
        }
        if s.body.split_whitespace().count() < 15 {
            scores[GENERAL] += 0.3;
        }
        if subject.contains("urgent") || tags.contains(&"vip") {
            scores[GENERAL] *= 0.5;
        }
        let is_personal =
            matches!(domain.as_str(), "mail.example" | "post.example") || domain.ends_with(".edu");
        decision.choose(
            scores.into_iter().enumerate().map(|(team, score)| (score, team == SALES && is_personal)),
        );
    }
}
