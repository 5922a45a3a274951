//! One decision by the compiled pipeline, which leaves ranking, offers and counters to the evaluation.

use super::Step;
use super::evaluation::{Evaluation, exportable};
use crate::data::value::Value;
use crate::diagnostic::Diagnostic;
use crate::lang::Pipeline;
use crate::lang::runtime::{Driver, Frame, Task, slot};

impl Evaluation<'_> {
    #[inline(always)]
    pub(super) fn compiled(&mut self, pipeline: &Pipeline) -> Step {
        let Some(registers) = self.registers.take() else { return self.all() };
        self.frame.eval.calls.record();
        self.begin();
        let policy = self.policy;
        let result = pipeline.run(registers, self, &*policy.definition.host.world);
        match result.and_then(|()| self.take_outputs().ok_or(None)) {
            Ok(()) => self.frame.eval.calls.stop(),
            Err(fault) => return self.again(fault),
        }
        Ok(())
    }

    #[inline(always)]
    fn take_outputs(&mut self) -> Option<()> {
        self.verdict
            .outputs
            .extend(self.frame.slots.get(self.policy.program.first_output..)?.iter().copied());
        for value in &mut self.verdict.outputs {
            if !self.policy.constants.is_exportable(value) {
                *value = exportable(&mut self.frame.heaps, *value).ok()?;
            }
        }
        if self.frame.eval.offered.is_empty() { Some(()) } else { self.keep_offered().ok() }
    }

    /// Makes the decision again, declaration by declaration, which finds the first fault and words it. There may be none,
    /// since compiled code also gives up on rare cases, such as a tie between huge numbers.
    #[cold]
    fn again(&mut self, fault: Option<Diagnostic>) -> Step {
        tracing::trace!(policy = self.policy.name, "a decision is made again, declaration by declaration");
        self.frame.eval.calls.replay();
        let result = match fault {
            // A store that has just failed would only keep the request waiting a second time.
            Some(fault) if fault.code() == "store" => Err(fault),
            _ => {
                self.verdict.counters.clear();
                self.all()
            }
        };
        self.frame.eval.calls.stop();
        result
    }

    #[inline(never)]
    fn perform_with_declaration(&mut self, task: Task, argument: Value) -> Step {
        let extensions = &self.policy.program.extensions;
        match task {
            Task::ReadCounter(position) => {
                let (slot, counter) = &extensions.features[position];
                self.feature(*slot, counter)
            }
            Task::ReadOptionCounter(position) => {
                let (row, counter) = &extensions.option_features[position];
                self.option_feature(*row, counter, 0..self.frame.eval.standings.len())
            }
            Task::Offer(position) => self.add_offered(&extensions.offers[position], argument),
            Task::AddLearned => self.add_learned(),
            Task::Rank | Task::Conclude => Ok(()),
        }
    }
}

impl<'a> Driver<'a> for Evaluation<'a> {
    #[inline(always)]
    fn frame(&mut self) -> &mut Frame<'a> {
        &mut self.frame
    }

    #[inline(always)]
    fn perform(&mut self, task: Task, argument: Value) -> Step {
        let is_valid = match task {
            Task::Rank => self.rank(),
            Task::Conclude => {
                let confidence = self.frame.slots[slot::CONFIDENCE].number();
                self.verdict.confidence = confidence;
                self.conclude();
                confidence.is_none_or(|confidence| (0.0..=1.0).contains(&confidence))
            }
            _ => return self.perform_with_declaration(task, argument),
        };
        if is_valid { Ok(()) } else { Err(out_of_range()) }
    }
}

#[cold]
fn out_of_range() -> Diagnostic {
    Diagnostic::error("fault", "a score or the confidence is out of range")
}
