//! One short line for each declaration that ran and each call of `debug`, for an editor to show beside the source.

use super::explanation::Explanation;
use super::values::ByOption;
use crate::diagnostic::table::{brief, printable};
use crate::diagnostic::{Span, abridge_to};
use crate::lang::runtime::Change;
use crate::policy::pipeline::recording::{DeclarationTrace, Run};

const LONGEST_LINE: usize = 80;
/// No more values than this could fit on a line.
const MOST_OPTIONS: usize = 16;

/// A remark on a place in a rule file.
pub(crate) struct Annotation {
    /// A declaration's name, or a whole call of `debug`.
    pub span: Span,
    /// One short line, without control characters.
    pub text: String,
}

impl Explanation {
    /// In the order in which the declarations ran, followed by those of any inner policy.
    pub(crate) fn annotations(&self) -> Vec<Annotation> {
        let mut all: Vec<Annotation> = Vec::new();
        for declaration in &self.recording.declarations {
            let fault = declaration.runs.iter().find_map(|run| run.result.as_ref().err());
            let text = match (fault, declaration.keyword) {
                (Some(fault), _) => {
                    // The declaration's title would only repeat the source beside the line.
                    let message = fault.message();
                    let titled = message
                        .split_once(" failed: ")
                        .filter(|(title, _)| title.starts_with(declaration.keyword));
                    format!("failed: {}", titled.map_or(message, |(_, cause)| cause))
                }
                (None, "rule" | "review") => self.verdict(declaration),
                (None, _) => format!("= {}", self.one_line(declaration.values())),
            };
            all.push(Annotation { span: declaration.span.clone(), text });
            for (call, values) in declaration.debug_calls() {
                let values = self.one_line(values);
                // Several declarations may call the function that has the call.
                match all.iter_mut().find(|known| known.span == *call) {
                    Some(known) => known.text += &format!("; {values}"),
                    None => all.push(Annotation { span: call.clone(), text: format!("= {values}") }),
                }
            }
        }
        if self.decision.verdict.is_ranked {
            let reviews = self.policy.program.extensions.reviews.iter().map(|review| &review.info);
            let ran = self.recording.declarations.iter().any(|it| it.keyword == "review");
            let text = self.why_reviews_were_skipped();
            all.extend(
                reviews
                    .filter(|_| !ran)
                    .map(|it| Annotation { span: it.span.clone(), text: text.to_owned() }),
            );
        }
        all.iter_mut().for_each(|it| it.text = abridge_to(&printable(&it.text), LONGEST_LINE));
        all.extend(self.then().map(Self::annotations).unwrap_or_default());
        all
    }

    /// The options keep the policy's order if all are shown, so that a line doesn't change with the ranking.
    fn one_line(&self, values: ByOption) -> String {
        let mut options = self
            .options_of(&values, self.decision.order().get(..MOST_OPTIONS).unwrap_or(self.decision.order()));
        if options.len() == self.recording.ids.len() {
            options.sort_unstable();
        }
        let line = self.labelled(values, &options).join(", ");
        if line.is_empty() { "…".to_owned() } else { line }
    }

    /// Says whether a rule or a review fired, for which options, and what it did.
    pub(super) fn verdict(&self, rule: &DeclarationTrace) -> String {
        const MOST_LISTED: usize = 6;
        let fired: Vec<&Run> =
            rule.runs.iter().filter(|run| run.result.as_ref().is_ok_and(|it| *it == true)).collect();
        if fired.is_empty() {
            return "didn't fire".to_owned();
        }
        let listed = |mut parts: Vec<String>, total: usize| {
            parts.extend((total > MOST_LISTED).then(|| format!("and {} more", total - MOST_LISTED)));
            parts.join(", ")
        };
        let changes = || fired.iter().flat_map(|run| &run.changes);
        let effect = |(option, change): &(usize, Change)| {
            let label = self.recorded_label(*option);
            match *change {
                Change::Added(amount) | Change::Scored { value: amount, .. } => {
                    format!("{label} {}{}", if amount < 0.0 { "" } else { "+" }, brief(amount))
                }
                Change::Scaled(factor) => format!("{label} ×{}", brief(factor)),
                Change::Vetoed => format!("veto {label}"),
                Change::Forced(_) => format!("force {label}"),
            }
        };
        if changes().next().is_some() {
            return format!(
                "fired: {}",
                listed(changes().take(MOST_LISTED).map(effect).collect(), changes().count())
            );
        }
        if fired[0].option.is_none() {
            return "fired".to_owned();
        }
        let labels = fired.iter().take(MOST_LISTED).filter_map(|run| Some(self.recorded_label(run.option?)));
        format!("fired for {}", listed(labels.collect(), fired.len()))
    }
}
