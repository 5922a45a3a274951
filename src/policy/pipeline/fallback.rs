//! `on_error`: after a fault, a named option is chosen, but only if it is certain that nothing vetoes it.

use super::evaluation::Evaluation;
use crate::data::value::Value;
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Counter, DeclarationInfo, Reads, slot};

impl Evaluation<'_> {
    #[cold]
    pub fn fall_back(&mut self, fault: Diagnostic) -> Result<(), Diagnostic> {
        // What a failing store does to a decision is for `journal.on_failure` to say.
        let Some(option) = self.policy.on_error.filter(|_| fault.code() != "store") else {
            return Err(fault);
        };
        self.is_recovering = true;
        let id = self.policy.constants.view().text(self.policy.program.option_table.listed[option].id);
        self.begin();
        let refusal = match (self.run_vetoes(option, id), self.frame.eval.standings[option].vetoed_by()) {
            (Err(_), _) => Some("a rule that could veto it couldn't run".to_owned()),
            (_, Some(rule)) => Some(format!("{} vetoes it", self.policy.actor(rule).title())),
            _ => None,
        };
        if let Some(refusal) = refusal {
            return Err(fault.with_note(format!("`on_error` can't choose `{id}`: {refusal}")));
        }

        // Discard the effects of the rules that were run only to check for vetoes.
        self.begin();
        (self.verdict.choice, self.verdict.fault) = (Some(option), Some(fault));
        self.publish_choice();
        let ranking = [self.frame.slots[slot::CHOICE], Value::Float(f64::INFINITY), Value::Bool(true)];
        self.frame.slots[slot::BEST..=slot::FORCED].copy_from_slice(&ranking);
        for output in &self.policy.program.extensions.outputs {
            let value = self.features_for(&output.info.reads, 0..0).and_then(|()| self.output(output));
            self.verdict.outputs.push(value.unwrap_or_default());
        }
        Ok(())
    }

    /// Runs every rule that could veto the option, with only what those rules need.
    fn run_vetoes(&mut self, option: usize, id: &str) -> Result<(), Diagnostic> {
        let extensions = &self.policy.program.extensions;
        let names_it = |rule: &DeclarationInfo| rule.vetoes.computed || rule.vetoes.named.contains(id);
        // A per-option rule that names its target can veto this option while it runs for another.
        if extensions.rules.iter().any(|rule| rule.info.is_per_option && names_it(&rule.info)) {
            for offer in &extensions.offers {
                self.features_for(&offer.info.reads, 0..0)?;
                self.offer(offer)?;
            }
        }
        for (actor, rule) in (extensions.scorers.len()..).zip(&extensions.rules) {
            let options = match (names_it(&rule.info), rule.info.is_per_option) {
                (true, true) => 0..self.frame.eval.standings.len(),
                (true, false) => 0..1,
                (false, _) if rule.info.vetoes.own => option..option + 1,
                (false, _) => continue,
            };
            self.features_for(&rule.info.reads, options.clone())?;
            self.apply(actor, rule, options)?;
        }
        Ok(())
    }

    /// Evaluates only the features in `reads`. Per-option features are evaluated for `options`.
    pub fn features_for(&mut self, reads: &Reads, options: std::ops::Range<usize>) -> Result<(), Diagnostic> {
        let extensions = &self.policy.program.extensions;
        let is_read = |feature: &DeclarationInfo| {
            let namespace = if feature.keyword == Counter::KEYWORD { "counters" } else { "features" };
            reads.overlaps(&[namespace, &feature.name])
        };
        for (slot, feature) in extensions.features.iter().filter(|(_, it)| is_read(&it.info)) {
            self.feature(*slot, feature)?;
        }
        for (row, feature) in extensions.option_features.iter().filter(|(_, it)| is_read(&it.info)) {
            self.option_feature(*row, feature, options.clone())?;
        }
        Ok(())
    }
}
