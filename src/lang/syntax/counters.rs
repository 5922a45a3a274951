//! `counter NAME [by KEY] (over DURATION | per UNIT [in ZONE]) [when CONDITION] = AMOUNT;`
//!
//! A counter's expressions run at different times, so each becomes a declaration of its own.

use rhai::Token;

use super::parser::{Parsed, Parser};
use super::{Declaration, Expr, Kind, Module, Name, Stage};
use crate::data::period::Unit;
use crate::diagnostic::Diagnostic;
use crate::lang::ops::Binary;

const FORM: &str =
    "the form is `counter NAME [by KEY] (over DURATION | per UNIT [in ZONE]) [when CONDITION] = AMOUNT;`";

/// The declarations that one counter was made into, by their indexes in the module.
#[derive(Debug)]
pub(in crate::lang) struct CounterSyntax {
    /// The `Stage::Counter` declaration, which has the counter's name and its whole key.
    pub key: usize,
    /// Each item of a key that is written as an array, or else the whole key. Empty without `by`.
    pub key_parts: Vec<usize>,
    pub key_is_list: bool,
    pub period: PeriodSyntax,
    /// In `outcome?.cost ?? estimate`, the left side. It is apart from the right side so that it can run
    /// when the right side can't, because that reads a field that the journal has masked.
    pub reported: Option<usize>,
    pub amount: usize,
}

/// Each index is of a `const` declaration.
#[derive(Debug)]
pub(in crate::lang) enum PeriodSyntax {
    Over(usize),
    Per { unit: usize, zone: Option<usize> },
}

fn mentions_outcome(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| found |= matches!(&part.kind, Kind::Name(name) if name == "outcome"));
    found
}

/// Splits `A ?? B ?? C` after the last operand that mentions `outcome`, unless that is the last of all.
fn split_amount(amount: Expr) -> (Option<Expr>, Expr) {
    match amount.kind {
        Kind::Coalesce(left, right) if mentions_outcome(&left) && !mentions_outcome(&right) => {
            match split_amount(*left) {
                (None, reported) => (Some(reported), *right),
                (reported, rest) => (reported, Expr::new(Kind::Coalesce(rest.into(), right), &amount.span)),
            }
        }
        _ => (None, amount),
    }
}

impl Parser<'_> {
    /// Parses what follows the counter's name. `header` is kept even after a syntax error, so that the
    /// counter's uses aren't reported too.
    pub(super) fn counter(&mut self, header: Declaration, module: &mut Module) -> Parsed<()> {
        let key = module.declarations.len();
        module.declarations.push(header);
        let parsed = self.counter_clauses(key, module);
        parsed.map_err(|error| error.with_default_hint(Some(FORM)))
    }

    fn counter_clauses(&mut self, index: usize, module: &mut Module) -> Parsed<()> {
        let key = self.eat_word("by").then(|| self.expression()).transpose()?;
        let is_sliding = self.eat_word("over");
        if !is_sliding && !self.eat_word("per") && !self.is_cut_off() {
            return Err(self.unexpected("`over` or `per`").with_hint(FORM));
        }
        if self.is_cut_off() {
            self.take_cursor();
        }
        let period = self.expression()?;
        let is_unquoted = match &period.kind {
            Kind::Binary(Binary::In, ..) if is_sliding => {
                let error =
                    Diagnostic::error("counter", "a sliding window has no time zone").at(&period.span);
                return Err(error.with_hint("a calendar's window is written as in `per \"day\" in \"UTC\"`"));
            }
            Kind::Name(name) => Unit::NAMES.iter().any(|(unit, _)| unit == name),
            _ => is_sliding && matches!(&self.token, Token::Identifier(word) if word.as_str() != "when"),
        };
        if is_unquoted {
            let error =
                Diagnostic::error("syntax", "a counter's window is written in quotes").at(&period.span);
            return Err(error.with_hint("write it as in `over \"5m\"` or `per \"day\"`"));
        }
        let condition = self.eat_word("when").then(|| self.expression()).transpose()?;
        self.expect(&Token::Equals)?;
        let (reported, amount) = split_amount(self.expression()?);
        self.end_of_value()?;

        let header = &mut module.declarations[index];
        header.source = self.since(header.source.range().start);
        header.body = key.clone().unwrap_or_else(|| Expr::unit(&header.name.span));
        let (name, source) = (header.name.clone(), header.source.clone());
        let mut add = |stage: Stage, condition: Option<Expr>, body: Expr| {
            let position = module.declarations.len();
            // No identifier holds a space, so these constants can't be named by rules.
            let text =
                if stage == Stage::Const { format!("{} {position}", name.text) } else { name.text.clone() };
            let (name, source, description) = (Name { text, ..name.clone() }, source.clone(), String::new());
            module.declarations.push(Declaration {
                stage,
                name,
                description,
                source,
                priority: 0,
                condition,
                body,
            });
            position
        };
        let period = match period.kind {
            _ if is_sliding => PeriodSyntax::Over(add(Stage::Const, None, period)),
            Kind::Binary(Binary::In, unit, zone) => PeriodSyntax::Per {
                unit: add(Stage::Const, None, *unit),
                zone: Some(add(Stage::Const, None, *zone)),
            },
            _ => PeriodSyntax::Per { unit: add(Stage::Const, None, period), zone: None },
        };
        let (key_is_list, parts) = match key {
            Some(Expr { kind: Kind::Array(items), .. }) => (true, items),
            whole => (false, whole.into_iter().collect()),
        };
        let key_parts = parts.into_iter().map(|part| add(Stage::CounterPart, None, part)).collect();
        let reported = reported.map(|reported| add(Stage::CounterPart, condition.clone(), reported));
        let amount = add(Stage::CounterPart, condition, amount);
        module.counters.push(CounterSyntax { key: index, key_parts, key_is_list, period, reported, amount });
        Ok(())
    }
}
