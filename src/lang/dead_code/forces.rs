//! Finds forces that never take effect. The first force of an eligible option wins, so a force is beaten by an earlier
//! one that runs whenever it does, if nothing can veto the earlier one's option then.

use std::sync::Arc;

use super::Verdict;
use super::conditions::Conditions;
use super::logic::Formula;
use crate::diagnostic::{Diagnostic, Span};
use crate::lang::ir::{Checked, Node, Op};
use crate::lang::runtime::Effect;
use crate::lang::syntax::{Declaration, Stage};

/// Each force is compared with every earlier one, so a policy with very many is examined only in part.
const MAX_STEPS: usize = 100_000;

/// A call of `force` or `veto`.
struct Call<'a> {
    rule: &'a Declaration,
    span: &'a Span,
    /// The option's id, if it is known.
    id: Option<Arc<str>>,
    /// This is true whenever the call runs.
    condition: Formula,
    /// Whether the call also runs whenever `condition` is true.
    is_exact: bool,
}

/// The forces and the vetoes of a policy, in the order in which they run.
#[derive(Default)]
pub(super) struct Effects<'a> {
    forces: Vec<Call<'a>>,
    vetoes: Vec<Call<'a>>,
}

impl<'a> Effects<'a> {
    pub fn add(
        &mut self,
        rule: &'a Declaration,
        checked: &'a Checked,
        condition: Formula,
        conditions: &mut Conditions<'_>,
    ) {
        let first_veto = self.vetoes.len();
        self.visit(rule, &checked.body, (condition, !checked.is_per_option()), conditions);
        if checked.is_per_option() {
            // The condition may hold for another option than the one that a force's condition is about.
            self.vetoes[first_veto..].iter_mut().for_each(|veto| veto.condition = Formula::TRUE);
        }
        // Plugins and interpreted code can have effects that the tree doesn't show.
        let is_opaque = checked.foreign.is_some() || checked.body.any(&|it| matches!(it.op, Op::Native(..)));
        if is_opaque && rule.stage == Stage::Rule {
            let span = &checked.body.span;
            self.vetoes.push(Call { rule, span, id: None, condition: Formula::TRUE, is_exact: false });
        }
    }

    fn visit(
        &mut self,
        rule: &'a Declaration,
        node: &'a Node,
        (mut condition, mut is_exact): (Formula, bool),
        conditions: &mut Conditions<'_>,
    ) {
        if !node.has_effects() {
            return conditions.bind(node);
        }
        match node.op {
            Op::Effect(effect @ (Effect::Force | Effect::Veto), _) => {
                let id = node.args.first().and_then(|it| conditions.text(it));
                let calls = if effect == Effect::Force { &mut self.forces } else { &mut self.vetoes };
                calls.push(Call { rule, span: &node.span, id, condition, is_exact });
            }
            Op::If => {
                for arm in node.args.chunks(2) {
                    let (mut taken, body) = (condition, &arm[arm.len() - 1]);
                    if let [test, _] = arm {
                        self.visit(rule, test, (condition, false), conditions);
                        is_exact &= !test.may_jump_out();
                        let test = conditions.formula(test);
                        taken = conditions.logic.all([condition, test]);
                        condition = conditions.logic.all([condition, test.not()]);
                    }
                    self.visit(rule, body, (taken, is_exact), conditions);
                }
            }
            _ => {
                is_exact &= matches!(node.op, Op::Block | Op::Body);
                for part in &node.args {
                    self.visit(rule, part, (condition, is_exact), conditions);
                    is_exact &= !part.may_jump_out();
                }
            }
        }
    }

    /// A function's force is visited at each of its calls, and gets a verdict for each.
    pub fn beaten_forces(&self, conditions: &mut Conditions<'_>) -> Vec<Verdict> {
        let last_step = conditions.logic.steps() + MAX_STEPS;
        // The earlier forces that are sure to run under some condition, each with the condition under which it wins.
        let (mut winners, mut verdicts) = (Vec::<(&Call<'_>, Formula)>::new(), Vec::new());
        for force in &self.forces {
            let logic = &conditions.logic;
            if !logic.is_possible(&[force.condition]) {
                continue;
            }
            let mut rivals =
                winners.iter().filter(|(it, _)| it.id != force.id).take_while(|_| logic.steps() < last_step);
            let winner = rivals.find(|(_, wins)| !logic.is_possible(&[wins.not(), force.condition]));
            verdicts.push((force.span.clone(), winner.map(|(winner, _)| beaten(force, winner))));
            if force.is_exact && force.id.as_ref().is_some_and(|id| conditions.is_listed_option(id)) {
                let vetoes = self.vetoes.iter().filter(|it| it.id.is_none() || it.id == force.id);
                let wins = conditions.logic.all(vetoes.map(|it| it.condition.not()).chain([force.condition]));
                winners.push((force, wins));
            }
        }
        verdicts
    }
}

fn beaten(force: &Call<'_>, winner: &Call<'_>) -> Diagnostic {
    let (keyword, name) = (winner.rule.stage.keyword(), &winner.rule.name.text);
    let hint = if std::ptr::eq(force.rule, winner.rule) {
        "a second force counts only if the first one's option is vetoed".to_owned()
    } else if force.rule.stage == winner.rule.stage {
        format!(
            "give `{}` a higher priority than `{name}`, or narrow the condition of `{name}`",
            force.rule.name.text
        )
    } else {
        format!("reviews don't run once a rule has forced, so narrow the condition of `{name}`")
    };
    let message = format!(
        "`{}` never takes effect, because {keyword} `{name}` always forces first",
        force.span.quote()
    );
    Diagnostic::warning("beaten-force", message)
        .at(force.span)
        .with_note(format!("`{}` is at {}", winner.span.quote(), winner.span))
        .with_hint(hint)
}
