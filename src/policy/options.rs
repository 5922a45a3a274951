//! The ids that a policy's options can have.

use super::Policy;
use crate::diagnostic::{Diagnostic, abridge, suggest};

impl Policy {
    /// Whether an offer computes its ids at run time, so that an option can have any id.
    pub(crate) fn computes_option_ids(&self) -> bool {
        self.0.program.option_table.open
    }

    /// Refuses an id that no option can have.
    pub(crate) fn check_id(&self, id: &str) -> Result<(), Diagnostic> {
        if self.0.program.option_table.open || self.knows_option(id) {
            return Ok(());
        }
        Err(Diagnostic::error("unknown-option", format!("there is no option `{}`", abridge(id)))
            .with_optional_hint(suggest(id, self.option_ids())))
    }

    /// Whether the id is that of a listed option, or one that an offer is known to give.
    pub(crate) fn knows_option(&self, id: &str) -> bool {
        let option_table = &self.0.program.option_table;
        self.0
            .constants
            .symbol(id)
            .is_some_and(|id| option_table.positions.contains_key(&id) || option_table.offered.contains(&id))
    }

    /// Whether rewards can be worked out for an option, which needs its data.
    pub(crate) fn can_assess(&self, id: &str) -> bool {
        self.0.layout.has_offers || self.knows_option(id)
    }

    pub(crate) fn has_options(&self) -> bool {
        self.0.program.option_table.open || !self.option_ids().is_empty()
    }

    /// Returns the ids of the listed options, then those that offers are known to give.
    pub(crate) fn option_ids(&self) -> Vec<&str> {
        let (option_table, view) = (&self.0.program.option_table, self.0.constants.view());
        let offered = option_table.offered.iter().filter(|id| !option_table.positions.contains_key(id));
        let mut offered: Vec<&str> =
            offered.map(|id| view.text(crate::data::value::Value::Symbol(*id))).collect();
        offered.sort_unstable();
        option_table.listed.iter().map(|option| view.text(option.id)).chain(offered).collect()
    }
}
