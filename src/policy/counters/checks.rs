//! What a deployment requires of a policy's counters.

use crate::data::document::Path;
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Counter, DeclarationInfo};
use crate::policy::{Policy, reads_any};

impl Policy {
    /// Refuses a baseline or a candidate that would share a counter with this policy, but keep its sums otherwise.
    pub(crate) fn check_shared_counters(&self, other: &Self) -> Result<(), Diagnostic> {
        for (own, theirs) in other.counters().iter().filter_map(|it| Some((self.counter(&it.info.name)?, it)))
        {
            let part = if own.period != theirs.period {
                "window"
            } else if own.key_parts.len() != theirs.key_parts.len()
                || own.info.is_per_option != theirs.info.is_per_option
            {
                "kind of key"
            } else {
                continue;
            };
            let message = format!("the {} has another {part} in `{}`", theirs.info.title(), own.info.span);
            let hint = "a policy shares counters with its baseline and its candidate by name, so rename one";
            return Err(Diagnostic::error("counter", message).at(&theirs.info.span).with_hint(hint));
        }
        Ok(())
    }

    /// Refuses a counter whose amount for an outcome couldn't be worked out without the masked fields.
    pub(crate) fn check_counters(&self, masks: &[Path]) -> Result<(), Diagnostic> {
        let is_masked = |info: &DeclarationInfo| reads_any(&info.reads, masks);
        let has_masked_offer = self.0.program.extensions.offers.iter().any(|offer| is_masked(&offer.info));
        for counter in self.counters() {
            let Counter { key_parts, reported, amount, info, .. } = counter;
            let hint = if key_parts.iter().any(|part| is_masked(&part.info) && part.info.is_per_option) {
                "write its key as an array, with the masked field and the option in separate items"
            } else if reported
                .iter()
                .chain([amount])
                .any(|it| is_masked(&it.info) && it.info.reads.overlaps(&["outcome"]))
            {
                "an amount may read one only after its last `??`, as in `outcome?.cost ?? features.estimate`"
            } else if has_masked_offer && counter.reads_option() {
                "it reads `option`, and an offer reads the masked field"
            } else {
                continue;
            };
            let message = format!("{} needs a masked field when an outcome comes", info.title());
            return Err(Diagnostic::error("masked", message).at(&info.span).with_hint(hint));
        }
        Ok(())
    }
}
