//! Desugaring: rewrites some of Rhai's constructs as simpler ones.

use super::parser::{Parsed, Parser};
use super::{Expr, Kind, Name, Style, Variable};
use crate::diagnostic::{Diagnostic, Span};
use crate::lang::builtins;
use crate::lang::ops::Binary;

pub(super) struct Case {
    pub patterns: Vec<Expr>,
    pub guard: Option<Expr>,
    pub body: Expr,
}

pub(super) fn while_loop(condition: Expr, body: Expr) -> Kind {
    let span = condition.span.clone();
    let leave = Expr::new(Kind::Break(Box::new(Expr::unit(&span))), &span);
    Kind::Loop(Box::new(Expr::new(
        Kind::If { arms: vec![(condition, body)], otherwise: Some(Box::new(leave)) },
        &span,
    )))
}

/// Rewrites `switch` as a chain of `if`s, so that a case compares as `==` does: `1.0` matches `1`.
pub(super) fn switch(
    subject: Expr,
    temporary: Variable,
    cases: Vec<Case>,
    otherwise: Option<Box<Expr>>,
) -> Kind {
    let mut statements = Vec::new();
    let subject = evaluate_once(subject, temporary, &mut statements);
    let arm = |Case { patterns, guard, body }| {
        let compare = |pattern: Expr| {
            let operator = if let Kind::Range { .. } = pattern.kind { Binary::In } else { Binary::Equal };
            Expr {
                span: pattern.span.clone(),
                kind: Kind::Binary(operator, subject.clone().into(), pattern.into()),
            }
        };
        let matches = Expr::new(Kind::Or(patterns.into_iter().map(compare).collect()), &subject.span);
        match guard {
            Some(guard) => (Expr::new(Kind::And(vec![matches, guard]), &subject.span), body),
            None => (matches, body),
        }
    };
    let arms = cases.into_iter().map(arm).collect();
    statements.push(Expr::new(Kind::If { arms, otherwise }, &subject.span));
    Kind::Block(statements)
}

/// Binds `value` to `temporary` in `statements`, and returns an expression that can be repeated without
/// evaluating it again.
///
/// A plain path is returned unchanged, so that the checker can still narrow its type.
fn evaluate_once(value: Expr, temporary: Variable, statements: &mut Vec<Expr>) -> Expr {
    let (root, keys) = value.place();
    if matches!(root.kind, Kind::Name(_) | Kind::Variable(_) | Kind::Literal(_))
        && keys.iter().all(|key| matches!(key.kind, Kind::Literal(_)))
    {
        return value;
    }
    let span = value.span.clone();
    statements.push(Expr::new(Kind::Let(temporary, Box::new(value)), &span));
    Expr::new(Kind::Variable(temporary), &span)
}

impl Parser<'_> {
    /// Returns the variable at the root of `place`, if it is mutable.
    fn mutable_root(&self, place: &Expr) -> Option<Variable> {
        let Kind::Variable(variable) = place.place().0.kind else { return None };
        self.scope.iter().any(|bound| bound.variable == variable && !bound.is_constant).then_some(variable)
    }

    pub fn assign(&self, place: Expr, value: Expr, span: &Span) -> Parsed {
        let (root, keys) = place.place();
        let variable = match (&root.kind, self.mutable_root(&place)) {
            (_, Some(variable)) => variable,
            (Kind::This, _) => Variable::THIS,
            _ => return Err(read_only(root)),
        };
        Ok(Expr::new(
            Kind::Assign { variable, keys: keys.into_iter().cloned().collect(), value: value.into() },
            span,
        ))
    }

    /// Builds `place = change(place)`, evaluating each key only once.
    pub fn update(
        &mut self,
        place: Expr,
        span: &Span,
        gives_value: bool,
        change: impl FnOnce(Expr) -> Expr,
    ) -> Parsed {
        let mut statements = Vec::new();
        let place = self.with_keys_once(place, &mut statements);
        statements.push(self.assign(place.clone(), change(place.clone()), span)?);
        statements.extend(gives_value.then_some(place));
        Ok(Expr::new(Kind::Block(statements), span))
    }

    fn with_keys_once(&mut self, place: Expr, statements: &mut Vec<Expr>) -> Expr {
        let Kind::Access { base, key, optional } = place.kind else { return place };
        let base = Box::new(self.with_keys_once(*base, statements));
        let key = Box::new(evaluate_once(*key, self.fresh_variable(), statements));
        Expr { kind: Kind::Access { base, key, optional }, span: place.span }
    }

    /// Builds a call. As in Rhai, methods such as `push` and `sort` change the variable that they are called on.
    pub fn call(&mut self, name: Name, mut arguments: Vec<Expr>, style: Style, span: &Span) -> Parsed {
        let is_push = name.text == "push";
        let changes_receiver = (style == Style::Method || is_push)
            && builtins::find(&name.text, arguments.len()).is_some_and(|builtin| builtin.in_place)
            && arguments.first().is_some_and(|receiver| {
                self.mutable_root(receiver).is_some() || matches!(receiver.place().0.kind, Kind::This)
            });
        if !changes_receiver {
            return Ok(Expr::new(Kind::Call { name, arguments, style }, span));
        }
        let receiver = arguments.remove(0);
        self.update(receiver, span, !is_push, |current| {
            arguments.insert(0, current);
            Expr::new(Kind::Call { name, arguments, style: Style::InPlace }, span)
        })
    }

    /// Makes `sort(a)` change `a`, as in Rhai, in a statement whose value is dropped.
    ///
    /// Where the value is used, as in `let b = sort(a)`, it is a changed copy, and `a` stays as it is.
    pub fn change_in_place(&self, statement: &mut Expr) {
        let span = statement.span.clone();
        match &mut statement.kind {
            Kind::Block(statements) => {
                statements.last_mut().into_iter().for_each(|it| self.change_in_place(it))
            }
            Kind::If { arms, otherwise } => {
                let bodies = arms.iter_mut().map(|(_, body)| body).chain(otherwise.as_deref_mut());
                bodies.for_each(|body| self.change_in_place(body));
            }
            Kind::Call { name, arguments, style: style @ Style::Function }
                if builtins::find(&name.text, arguments.len()).is_some_and(|builtin| builtin.in_place)
                    && !self.own_functions.contains(&name.text.as_str())
                    && matches!(arguments[0].kind, Kind::Variable(_)) =>
            {
                let Some(variable) = self.mutable_root(&arguments[0]) else { return };
                *style = Style::InPlace;
                let value = Box::new(std::mem::replace(statement, Expr::unit(&span)));
                statement.kind = Kind::Assign { variable, keys: Vec::new(), value };
            }
            _ => {}
        }
    }

    /// Builds `text?[from..to]`, which is `()` if the text is `()`.
    pub fn optional_slice(&mut self, text: Expr, range: Expr, span: &Span) -> Expr {
        let mut statements = Vec::new();
        let text = evaluate_once(text, self.fresh_variable(), &mut statements);
        let slice = Kind::Access { base: text.clone().into(), key: range.into(), optional: false };
        if_present(statements, text, Expr::new(slice, span))
    }

    /// Builds `receiver?.name(…)`, which is `()` if the receiver is `()`.
    pub fn optional_call(
        &mut self,
        name: Name,
        receiver: Expr,
        mut arguments: Vec<Expr>,
        span: &Span,
    ) -> Parsed {
        let mut statements = Vec::new();
        let receiver = evaluate_once(receiver, self.fresh_variable(), &mut statements);
        arguments.insert(0, receiver.clone());
        Ok(if_present(statements, receiver, self.call(name, arguments, Style::Method, span)?))
    }
}

/// Builds `{ statements; if subject != () { result } }`.
fn if_present(mut statements: Vec<Expr>, subject: Expr, result: Expr) -> Expr {
    let span = result.span.clone();
    let is_present = Kind::Binary(Binary::NotEqual, subject.into(), Expr::unit(&span).into());
    let arms = vec![(Expr::new(is_present, &span), result)];
    statements.push(Expr::new(Kind::If { arms, otherwise: None }, &span));
    Expr::new(Kind::Block(statements), &span)
}

fn read_only(root: &Expr) -> Diagnostic {
    Diagnostic::error("read-only", format!("`{}` can't be changed", root.span.quote()))
        .at(&root.span)
        .with_hint("only a variable made with `let` can; to compare, use `==`")
}
