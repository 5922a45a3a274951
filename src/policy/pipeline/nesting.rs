//! Asks the policy that the chosen option names.

use super::Step;
use super::decision::Decision;
use super::evaluation::{self, Evaluation};
use super::state::State;
use crate::diagnostic::Diagnostic;
use crate::policy::Policy;

impl Evaluation<'_> {
    /// Ends a decision of a policy that has inner ones. `result` is that of its own declarations.
    #[inline(never)]
    pub(super) fn finish_nesting(&mut self, result: Step) -> Step {
        let result = match result.map(|()| self.ask_inner()) {
            Ok(Ok(())) => Ok(()),
            // `on_error` answers for faults and never for an invalid state, and its own option would fail again.
            Ok(Err(fault)) if fault.code() == "schema" || self.verdict.choice == self.policy.on_error => {
                Err(fault)
            }
            Ok(Err(fault)) | Err(fault) => self.fall_back(fault).and_then(|()| self.ask_inner()),
        };
        result.inspect_err(|_| self.begin())
    }

    fn ask_inner(&mut self) -> Step {
        let asked = |option: usize| self.policy.listed.get(option).zip(self.policy.inner.get(&option));
        let Some((option, inner)) = self.verdict.choice.and_then(asked) else { return Ok(()) };
        let decision = self.verdict.inner.get_or_insert_default();
        (self.state.for_inner(&option.id, inner))
            .and_then(|state| evaluation::decide(&inner.0, &state, decision, None, None))
            .map_err(|fault| inner.named_in(fault))?;
        self.verdict.has_inner = true;
        Ok(())
    }
}

impl Policy {
    /// Adds the name of this inner policy's file to an error.
    pub(in crate::policy) fn named_in(&self, error: Diagnostic) -> Diagnostic {
        error.within(format_args!("in `{}`", self.file_name()))
    }
}

impl Decision {
    /// The policy that made its inner decision, and the state that it had. `state` is that of this decision.
    pub(in crate::policy) fn inner_inputs(&self, state: &State) -> Step<Option<(Policy, State)>> {
        let Some((id, inner)) = self.choice().zip(self.then().and_then(Self::policy)) else {
            return Ok(None);
        };
        let state = state.for_inner(id, &inner)?;
        Ok(Some((inner, state)))
    }
}
