//! Effects: where each is allowed, and whether the options that it names exist.

use std::sync::Arc;

use super::body::Body;
use crate::data::schema::Type;
use crate::data::value::Kinds;
use crate::diagnostic::suggest;
use crate::lang::ir::resolve::{effect_operands, site};
use crate::lang::ir::{Node, Op};
use crate::lang::runtime::Effect;
use crate::lang::syntax::{Expr, Name, Stage};

/// The valid ways to call an effect, for hints.
fn forms(effect: Effect) -> Option<&'static str> {
    Some(match effect {
        Effect::Add => "`add(id, amount)`, or per option `add(amount)`",
        Effect::Scale => "`scale(id, factor)`, or per option `scale(factor)`",
        Effect::Veto => "`veto(id)`, or per option `veto()`",
        Effect::Force => "`force(id)` or `force(id, confidence)`, or per option without the id",
        Effect::Because => "`because(text)`",
        Effect::Severity => "`severity(text)`",
        Effect::Advise => "`advise(text)`",
        Effect::Rollback => "`rollback()`",
        Effect::Resume => "`resume()`",
        Effect::Edit(_) => return None,
    })
}

impl Body<'_, '_> {
    pub fn effect(&mut self, effect: Effect, call: &Expr, name: &Name, arguments: &[Expr]) -> Node {
        let operands = effect_operands(effect, arguments);
        let nodes = self.exprs(operands.iter().copied());
        if let Some((place, hint)) = self.why_not_allowed(effect) {
            let message = format!("`{}` can't be used in {place}", name.text);
            self.fail("effect", message, &name.span, Some(hint.to_owned()));
        }
        if let Some(first) = nodes.first().filter(|_| self.checker.recorder.is_some())
            && matches!(effect, Effect::Add | Effect::Scale | Effect::Veto | Effect::Force)
            && let Some(options) = self.checker.options()
        {
            self.record_expectation(&options.id(), &first.span);
        }
        match (effect, nodes.as_slice()) {
            (Effect::Edit(edit), arguments) => self.edit(edit, call, name, arguments),
            (Effect::Rollback | Effect::Resume, []) if self.checker.env.has_baseline => {
                self.pass.changes_rollback = true
            }
            (Effect::Rollback | Effect::Resume, []) => {
                let hint = "name one in the policy file: `rollback: {to: FILE}`".to_owned();
                self.fail("effect", "this policy has no baseline".to_owned(), &call.span, Some(hint));
            }
            (Effect::Because | Effect::Severity | Effect::Advise, parts) if arguments.len() == 1 => {
                drop(self.type_if_valid(parts, Kinds::PRESENT, Type::Unit))
            }
            (Effect::Add | Effect::Scale | Effect::Force, [id, number]) => {
                self.option_id(effect, id);
                self.need(number, Kinds::NUMBER);
            }
            (Effect::Veto, [id]) => self.option_id(effect, id),
            (Effect::Force, [id]) if !id.ty.present().is_number() => self.option_id(effect, id),
            (Effect::Add | Effect::Scale | Effect::Force, [number]) if !number.ty.is_text() => {
                self.need(number, Kinds::NUMBER);
                self.pass.without_id.push(call.span.clone());
            }
            (Effect::Veto | Effect::Force, []) => {
                self.pass.vetoes.own |= effect == Effect::Veto;
                self.pass.without_id.push(call.span.clone());
            }
            _ => {
                let message = format!("`{}` doesn't take these arguments", name.text);
                self.fail("effect", message, &call.span, forms(effect).map(|forms| format!("write {forms}")));
            }
        }
        Node::new(Op::Effect(effect, Arc::new(site(call, &operands))), nodes, Type::Unit, &call.span)
    }

    /// If the effect can't be used here, returns a name for this place, and a hint.
    pub fn why_not_allowed(&self, effect: Effect) -> Option<(String, &'static str)> {
        Some(match self.stage {
            _ if self.pass.in_condition => ("a condition".to_owned(), "move it into the body"),
            None => return None,
            Some(Stage::Action) if matches!(effect, Effect::Edit(_) | Effect::Because) => return None,
            Some(Stage::Action) => {
                ("an action".to_owned(), "an action changes the graph, and can give a `because`")
            }
            Some(stage) if let Effect::Edit(_) = effect => {
                (format!("this `{}`", stage.keyword()), "only an action changes the graph")
            }
            Some(Stage::Alert) if effect.is_remark() => return None,
            Some(Stage::Alert) => ("an alert".to_owned(), "the decision has been made by then"),
            Some(stage) if effect.is_remark() && effect != Effect::Because => {
                (format!("this `{}`", stage.keyword()), "only an alert can")
            }
            Some(Stage::Rule) => return None,
            Some(Stage::Review) if matches!(effect, Effect::Force | Effect::Because) => return None,
            Some(Stage::Review) => (
                "a review".to_owned(),
                "scores are final by then: a review can `force`, and give a `because`",
            ),
            Some(stage) => (
                format!("this `{}`", stage.keyword()),
                "only rules, reviews, alerts and actions have effects",
            ),
        })
    }

    fn option_id(&mut self, effect: Effect, id: &Node) {
        self.need(id, Kinds::TEXT);
        let Type::Enum(given) = id.ty.present() else {
            self.pass.vetoes.computed |= effect == Effect::Veto;
            return;
        };
        if effect == Effect::Veto {
            self.pass.vetoes.named.extend(given.words.iter().map(|word| word.to_string()));
        }
        let Some(Type::Enum(known)) = self.checker.options().map(|options| options.id()) else { return };
        // A declared enum may include values that aren't ids, which the rule may have ruled out earlier.
        let is_error = !given.declared || given.words.is_disjoint(&known.words);
        if let Some(word) = given.words.difference(&known.words).next().filter(|_| is_error) {
            let hint = suggest(word, known.words.iter().map(|word| &**word));
            self.fail("unknown-option", format!("there is no option `{word}`"), &id.span, hint);
        }
    }

    /// Reports effects that omit the option id in a declaration that doesn't run per option.
    pub fn check_option_ids(&mut self) {
        if self.pass.reads.overlaps(&["option"])
            || self.pass.broken_at.is_some()
            || !self.stage.is_some_and(Stage::acts)
        {
            return;
        }
        for span in std::mem::take(&mut self.pass.without_id) {
            let hint =
                "give the option's id first, or `option.id` for every option; only a rule that reads `option` runs per option".to_owned();
            self.fail("effect", format!("`{}` doesn't say which option", span.quote()), &span, Some(hint));
            if let Some((effect, rest)) = span.text().split_once('(') {
                let comma = if rest.trim() == ")" { "" } else { ", " };
                self.fix(|error| error.with_replacement(&span, format!("{effect}(option.id{comma}{rest}")));
            }
        }
    }
}
