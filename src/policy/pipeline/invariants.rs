//! Checks a policy's invariants, and supplies the thresholds that guide the search for states that break them.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::evaluation::Evaluation;
use crate::data::document::Path;
use crate::data::schema::Schema;
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{DeclarationInfo, Declared};
use crate::policy::{Decision, Policy, State};

/// An invariant that didn't hold.
#[derive(Clone, Debug)]
pub(crate) struct BrokenInvariant {
    pub name: String,
    /// The clause that is false, with its values, or the fault that evaluating it raised.
    pub cause: Diagnostic,
}

impl Evaluation<'_> {
    pub fn broken_invariants(&mut self, invariants: &[Declared]) -> Vec<BrokenInvariant> {
        let violation = |invariant @ Declared { info, code }: &Declared| {
            // After `on_error`, only the features that outputs read have been worked out.
            let ready =
                if self.verdict.fault.is_some() { self.features_for(&info.reads, 0..0) } else { Ok(()) };
            let cause = match ready.and_then(|()| invariant.holds(&mut self.frame)) {
                Ok(true) => return None,
                Ok(false) => Diagnostic::error("invariant", format!("the {} doesn't hold", info.title()))
                    .at(&info.span)
                    .with_note(format!("this is false: {}", code.trace(&mut self.frame).unwrap_or_default())),
                Err(fault) => info.annotate(fault),
            };
            Some(BrokenInvariant { name: info.name.clone(), cause })
        };
        invariants.iter().filter_map(violation).collect()
    }
}

impl Policy {
    /// Decides, and gives the invariants that the decision breaks, with those of the inner policies that it asks.
    pub(crate) fn broken_invariants(
        &self,
        state: &State,
        decision: &mut Decision,
    ) -> Result<Vec<BrokenInvariant>, Diagnostic> {
        super::evaluation::decide(&self.0, state, decision, None, None)?;
        // A fault in a counter's amount would fail a real request too.
        self.count(state, decision)?;
        let mut evaluation = Evaluation::new(&self.0, state, decision, None);
        evaluation.publish_choice();
        let mut broken = evaluation.broken_invariants(&self.0.program.extensions.invariants);
        if let Some((inner, state)) = decision.inner_inputs(state)? {
            broken.extend(inner.broken_invariants(&state, &mut Decision::default())?);
        }
        Ok(broken)
    }

    /// Returns the invariants on decisions and the invariants on the graph.
    pub(crate) fn invariants(&self) -> [Vec<&DeclarationInfo>; 2] {
        let extensions = &self.0.program.extensions;
        [&extensions.invariants, &extensions.graph_invariants]
            .map(|all| all.iter().map(|it| &it.info).collect())
    }

    pub(crate) fn state_schema(&self) -> &Schema {
        &self.0.state
    }

    /// Returns the constants that each declaration and its features compare fields with, by field. Declarations without
    /// any are left out.
    pub(crate) fn thresholds(&self) -> Vec<BTreeMap<Path, Vec<Json>>> {
        let (all, view) = (&self.0.program.thresholds, self.0.constants.view());
        let features: Vec<_> = all
            .iter()
            .filter_map(|it| Some((it.feature.as_deref()?, it)))
            .filter(|(_, it)| !it.values.is_empty())
            .collect();
        let by_field = all.iter().map(|declared| {
            let read = features
                .iter()
                .filter(|(name, _)| declared.reads.overlaps(&["features", name]))
                .map(|(_, feature)| *feature);
            let mut by_field = BTreeMap::<Path, Vec<Json>>::new();
            for (path, value) in read.chain([declared]).flat_map(|it| &it.values) {
                let (known, json) = (
                    by_field.entry(path.clone()).or_default(),
                    serde_json::to_value(view.show(*value)).unwrap_or_default(),
                );
                known.extend((!json.is_null() && !known.contains(&json)).then_some(json));
            }
            by_field
        });
        let inner = self.0.inner.values().flat_map(Self::thresholds);
        by_field.filter(|by_field| !by_field.is_empty()).chain(inner).collect()
    }
}
