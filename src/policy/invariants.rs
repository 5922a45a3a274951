//! Holding a decision to a policy's invariants, and what a search for states that break them needs.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::pipeline::Run;
use super::{Decision, Policy, State};
use crate::diagnostic::Diagnostic;
use crate::document::Path;
use crate::extension::{About, Declared, Rule};
use crate::types::Schema;

/// An invariant that didn't hold.
#[derive(Clone, Debug)]
pub(crate) struct Breach {
    pub name: String,
    /// The clause that is false, with its values, or the fault that it met.
    pub cause: Diagnostic,
}

impl Run<'_> {
    pub fn breaches(&mut self, invariants: &[Declared<dyn Rule>]) -> Vec<Breach> {
        let breach = |Declared { about, code }: &Declared<dyn Rule>| {
            // After `on_error`, only the features that outputs read have been worked out.
            let ready =
                if self.verdict.fault.is_some() { self.features_for(&about.reads, 0..0) } else { Ok(()) };
            let cause = match ready.and_then(|()| code.apply(&mut self.frame)) {
                Ok(true) => return None,
                Ok(false) => Diagnostic::error("invariant", format!("the {} doesn't hold", about.title()))
                    .at(&about.span)
                    .with_note(format!(
                        "this is false: {}",
                        code.account(&mut self.frame).unwrap_or_default()
                    )),
                Err(fault) => about.blame(fault),
            };
            Some(Breach { name: about.name.clone(), cause })
        };
        invariants.iter().filter_map(breach).collect()
    }
}

impl Policy {
    /// Decides, and gives the invariants that the decision breaks.
    pub(crate) fn breaches(&self, state: &State, decision: &mut Decision) -> Result<Vec<Breach>, Diagnostic> {
        super::pipeline::decide(&self.0, state, decision, None)?;
        let mut run = Run::new(&self.0, state, decision, None);
        run.publish_choice();
        Ok(run.breaches(&self.0.program.extensions.invariants))
    }

    /// Those about decisions, then those about the graph.
    pub(crate) fn invariants(&self) -> [Vec<&About>; 2] {
        let extensions = &self.0.program.extensions;
        [&extensions.invariants, &extensions.graph_invariants]
            .map(|all| all.iter().map(|it| &it.about).collect())
    }

    pub(crate) fn state_schema(&self) -> &Schema {
        &self.0.state
    }

    /// For each declaration that compares any, the values that it and its features compare each field with.
    pub(crate) fn thresholds(&self) -> Vec<BTreeMap<Path, Vec<Json>>> {
        let (all, view) = (&self.0.program.thresholds, self.0.constants.view());
        let features: Vec<_> = all
            .iter()
            .filter_map(|it| Some((it.feature.as_deref()?, it)))
            .filter(|(_, it)| !it.values.is_empty())
            .collect();
        let aims = all.iter().map(|declared| {
            let read = features
                .iter()
                .filter(|(name, _)| declared.reads.touch(&["features", name]))
                .map(|(_, feature)| *feature);
            let mut aims = BTreeMap::<Path, Vec<Json>>::new();
            for (path, value) in read.chain([declared]).flat_map(|it| &it.values) {
                let (known, json) = (
                    aims.entry(path.clone()).or_default(),
                    serde_json::to_value(view.show(*value)).unwrap_or_default(),
                );
                known.extend((!json.is_null() && !known.contains(&json)).then_some(json));
            }
            aims
        });
        aims.filter(|aims| !aims.is_empty()).collect()
    }
}
