//! The measures of a step's quality that come from outside the policy: the caller, a judge and reference answers.

use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::judge::Judge;
use super::reference;
use super::state::{AgentState, Budget};
use crate::diagnostic::table::printable;

/// How good a step was, from 0 to 1, by each source that graded it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Grades {
    /// The score of the function given to [`Agent::feedback`](super::Agent::feedback).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<f64>,
    /// The judge's score for an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<f64>,
    /// An answer's overlap with the closest reference answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<f64>,
    /// What the judge used. It isn't charged to the run, since it is no part of the work that is graded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge_cost: Option<Budget>,
    /// Why the judge gave no score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge_error: Option<String>,
}

impl Grades {
    /// Grades the answer in `state`. The judge costs money, so it isn't asked if the caller has given a score.
    pub(super) fn of_answer(
        state: &AgentState,
        caller: Option<f64>,
        judge: Option<&Judge>,
        references: &[&str],
    ) -> Self {
        let (question, answer) =
            (&state.identity.query, state.progress.answer.as_deref().unwrap_or_default());
        let overlaps = references.iter().map(|it| reference::overlap(question, answer, it));
        let mut grades = Self { caller, reference: overlaps.reduce(f64::max), ..Self::default() };
        if let Some(judge) = judge.filter(|_| caller.is_none() && !answer.trim().is_empty()) {
            let memories = Vec::from_iter(state.context.items.iter().map(|item| &item.content));
            let case = json!({"memories": memories, "question": question, "references": references, "answer": answer});
            let (score, cost) = judge.score(&case);
            grades.judge_cost = Some(cost);
            match score {
                Ok(score) => grades.judge = Some(score),
                Err(error) => grades.judge_error = Some(error.one_line()),
            }
        }
        grades
    }

    /// The grade that counts as the step's quality: the caller's, or else the judge's, or else the references'.
    pub fn quality(&self) -> Option<f64> {
        self.caller.or(self.judge).or(self.reference)
    }
}

impl fmt::Display for Grades {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources = [
            (self.caller, "by the caller"),
            (self.judge, "by the judge"),
            (self.reference, "against the reference"),
        ];
        let given =
            Vec::from_iter(sources.iter().filter_map(|(grade, by)| Some(format!("{:.2} {by}", (*grade)?))));
        if given.is_empty() {
            f.write_str("not graded, so the answer's quality is assumed")?;
        } else {
            write!(f, "graded {}", given.join(", "))?;
        }
        self.judge_error.iter().try_for_each(|error| write!(f, "; the judge failed: {}", printable(error)))
    }
}
