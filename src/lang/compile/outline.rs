//! A rule as rows of tests and effects, as far as it is that plain, so that the pipeline need not call it.

use super::assemble::Assembler;
use crate::data::schema::Type;
use crate::data::value::Value;
use crate::lang::ir::{Node, Op, Primitive};
use crate::lang::ops::Unary;
use crate::lang::runtime::{Change, Effect, Registers, Row, StaticEffect, Test};

/// An effect on whichever option a field names takes a row for each word that the field may hold.
const MOST_WORDS: usize = 8;

impl Assembler<'_> {
    /// `own` is the option that a per-option rule has been folded for.
    pub fn outline(&self, condition: &Node, body: &Node, own: Option<usize>) -> Vec<Row> {
        let mut tests = Vec::new();
        let is_all_tests = self.leading_tests(condition, &mut tests).is_some();
        if tests.contains(&Test::NEVER) {
            return Vec::new();
        }
        let mut effects = Vec::new();
        if !is_all_tests || self.plain_effects(body, own, &mut effects).is_none() || effects.is_empty() {
            return vec![Row { tests, plain: None }];
        }
        let row = |(only_if, plain)| Row {
            tests: tests.iter().copied().chain(only_if).collect(),
            plain: Some(plain),
        };
        effects.into_iter().map(row).collect()
    }

    /// The clauses before the first that isn't a test. What comes later may fault, so it can't be tried early.
    fn leading_tests(&self, condition: &Node, tests: &mut Vec<Test>) -> Option<()> {
        match (&condition.op, condition.args.as_slice()) {
            (Op::And, clauses) => return clauses.iter().try_for_each(|it| self.leading_tests(it, tests)),
            (Op::Apply(Primitive::Unary(Unary::Not), _), [inner]) if inner.ty == Type::Bool => {
                tests.push(self.test(inner)?.negated());
            }
            _ if let Some(Value::Bool(truth)) = condition.as_constant() => {
                tests.extend((!truth).then_some(Test::NEVER))
            }
            _ => tests.push(self.test(condition)?),
        }
        Some(())
    }

    fn plain_effects(
        &self,
        node: &Node,
        own: Option<usize>,
        all: &mut Vec<(Option<Test>, StaticEffect)>,
    ) -> Option<()> {
        let (effect, site) = match &node.op {
            Op::Read(_) => return Some(()),
            Op::Block => return node.args.iter().try_for_each(|it| self.plain_effects(it, own, all)),
            Op::Effect(effect, site) => (effect, site),
            _ => return None,
        };
        let number = node.args.last().and_then(|last| last.as_constant()?.number());
        let (change, id) =
            match (effect, number, &node.args[..node.args.len() - usize::from(number.is_some())]) {
                (Effect::Add, Some(amount), id) => (Change::Added(amount), id),
                (Effect::Scale, Some(factor @ 0.0..), id) => (Change::Scaled(factor), id),
                (Effect::Veto, None, id) => (Change::Vetoed, id),
                (Effect::Force, None | Some(0.0..=1.0), id) => (Change::Forced(number), id),
                _ => return None,
            };
        let plain = |option| StaticEffect { option, change, own, span: site.span.clone() };
        match id {
            [] => all.push((None, plain(own?))),
            [id] if let Some(id) = id.as_constant() => all.push((None, plain(self.position(id)?))),
            [id @ Node { ty: Type::Enum(words), .. }] if words.words.len() <= MOST_WORDS => {
                for word in &words.words {
                    let word = Value::Symbol(self.compiler.constants.symbol(word)?);
                    let test = Test::equal(self.register(id)?, Registers::encode(word));
                    all.push((Some(test), plain(self.position(word)?)));
                }
            }
            _ => return None,
        }
        Some(())
    }
}
