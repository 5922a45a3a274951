//! Rules laid out as rows, 64 to a word: each distinct test is made once, without a branch, and only the rows
//! that pass all of theirs are visited. An explanation goes rule by rule instead.

use std::hint::select_unpredictable;

use super::evaluation::Evaluation;
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Change, Declared, Force, Registers, Rule, StaticEffect, Target, Test};

pub(in crate::policy) struct Schedule(Vec<Page>);

#[derive(Default)]
struct Page {
    checks: Vec<Check>,
    rows: Vec<Row>,
    /// A bit for each row that may run.
    live: u64,
}

struct Check {
    test: Test,
    /// The rows that are ruled out if it fails, and those if it passes.
    rules_out: [u64; 2],
}

struct Row {
    actor: usize,
    action: Action,
}

enum Action {
    /// The rule, by its position in its list.
    Call(usize),
    Force(usize, Option<f64>),
    /// Adding, scaling and vetoing are one action, so that the processor has nothing to guess.
    Adjust {
        option: usize,
        factor: f64,
        amount: f64,
        veto: Option<usize>,
        written: Box<StaticEffect>,
    },
}

impl Action {
    fn of(plain: &StaticEffect, actor: usize) -> Self {
        let (factor, amount, veto) = match plain.change {
            Change::Forced(confidence) => return Self::Force(plain.option, confidence),
            Change::Added(amount) => (1.0, amount, None),
            // Adding this zero changes no number, not even the other zero.
            Change::Scaled(factor) => (factor, -0.0, None),
            Change::Vetoed | Change::Scored { .. } => (1.0, -0.0, Some(actor)),
        };
        Self::Adjust { option: plain.option, factor, amount, veto, written: Box::new(plain.clone()) }
    }
}

impl Schedule {
    /// For rules that are numbered as actors from `first`.
    pub fn new(rules: &[Declared<dyn Rule>], first: usize) -> Self {
        let (mut pages, mut page) = (Vec::new(), Page::default());
        for (position, rule) in rules.iter().enumerate() {
            for row in rule.code.outline() {
                if page.rows.len() == u64::BITS as usize {
                    pages.push(std::mem::take(&mut page));
                }
                let actor = first + position;
                let action =
                    row.plain.as_ref().map_or(Action::Call(position), |plain| Action::of(plain, actor));
                page.add(&row.tests, Row { actor, action });
            }
        }
        pages.push(page);
        Self(pages)
    }

    pub fn leave_out(&mut self, actor: usize) {
        for Page { rows, live, .. } in &mut self.0 {
            rows.iter()
                .enumerate()
                .filter(|(_, row)| row.actor == actor)
                .for_each(|(bit, _)| *live &= !(1 << bit));
        }
    }
}

impl Page {
    fn add(&mut self, tests: &[Test], row: Row) {
        let bit = 1 << self.rows.len();
        for wanted in tests {
            let test = Test { inside: true, ..*wanted };
            let position = self.checks.iter().position(|check| check.test == test).unwrap_or_else(|| {
                self.checks.push(Check { test, rules_out: [0; 2] });
                self.checks.len() - 1
            });
            self.checks[position].rules_out[usize::from(!wanted.inside)] |= bit;
        }
        self.live |= bit;
        self.rows.push(row);
    }

    #[inline(always)]
    fn open(&self, registers: &Registers) -> u64 {
        let ruled_out =
            |all, check: &Check| all | check.rules_out[usize::from(check.test.contains(registers))];
        self.live & !self.checks.iter().fold(0, ruled_out)
    }
}

impl Evaluation<'_> {
    /// Runs rules that are numbered as actors from `first`.
    #[inline(always)]
    pub fn apply_all(
        &mut self,
        schedule: &Schedule,
        rules: &[Declared<dyn Rule>],
        first: usize,
    ) -> Result<(), Diagnostic> {
        if self.frame.eval.steps.is_none() {
            return self.follow(schedule, rules);
        }
        (first..).zip(rules).try_for_each(|(actor, rule)| self.apply_to_all(actor, rule))
    }

    #[inline(always)]
    pub fn follow(&mut self, schedule: &Schedule, rules: &[Declared<dyn Rule>]) -> Result<(), Diagnostic> {
        let mut last_actor = usize::MAX;
        for page in &schedule.0 {
            let mut open = page.open(&self.frame.eval.registers);
            while let Some(&Row { actor, ref action }) = page.rows.get(open.trailing_zeros() as usize) {
                open &= open - 1;
                let eval = &mut *self.frame.eval;
                match *action {
                    Action::Adjust { option, factor, amount, veto, ref written } => {
                        let candidate = &mut eval.options[option];
                        let score = candidate.score * factor + amount;
                        if !score.is_finite() {
                            return Err(self.overflow(actor, written));
                        }
                        candidate.score = score;
                        candidate.vetoed_by =
                            select_unpredictable(candidate.vetoed_by.is_some(), candidate.vetoed_by, veto);
                    }
                    Action::Force(option, confidence) => {
                        eval.forces.push(Force { actor, target: Target::Position(option), confidence });
                    }
                    Action::Call(position) => {
                        self.apply_to_all(actor, &rules[position])?;
                        continue;
                    }
                }
                // A rule with several rows has fired once.
                let fired = &mut self.verdict.fired;
                fired.push(actor);
                fired.truncate(fired.len() - usize::from(std::mem::replace(&mut last_actor, actor) == actor));
            }
        }
        Ok(())
    }

    /// The fault that calling the rule would give.
    #[cold]
    fn overflow(
        &mut self,
        actor: usize,
        StaticEffect { option, change, own, span }: &StaticEffect,
    ) -> Diagnostic {
        let error = self.frame.eval.change(*option, *change).err();
        let fault = error
            .map_or_else(|| Diagnostic::error("fault", "a score isn't finite"), Diagnostic::from)
            .at(span);
        self.frame.option = own.unwrap_or_default();
        self.policy.actor(actor).annotate(if own.is_some() { self.for_option(fault) } else { fault })
    }
}
