//! The layout of expressions.

use rhai::Token;
use unicode_width::UnicodeWidthStr;

use super::cursor::Cursor;
use super::document::{Doc, Prefer};

/// An array of literals that are no wider than this fills its lines, instead of taking a line for each.
const SHORT_LITERAL: usize = 24;

pub(super) struct Value<'a> {
    pub doc: Doc<'a>,
    /// Whether it reads well when it starts on the line of what precedes it and then breaks, as a block or a map does.
    pub hugs: bool,
}

impl<'a> Value<'a> {
    pub fn plain(doc: Doc<'a>) -> Self {
        Self { doc, hugs: false }
    }

    /// Joins `before` and the value, as the last part of a group.
    pub fn hugged(self, mut before: Vec<Doc<'a>>, prefer: Prefer) -> Doc<'a> {
        before.push(self.doc);
        if self.hugs { Doc::Hug(prefer, before) } else { Doc::Concat(before) }
    }

    /// Groups `first` with the operands or the calls after it. Each of `links` is a line break, the text after that,
    /// and a value.
    fn sequence(first: Doc<'a>, mut links: Vec<(Doc<'a>, Doc<'a>, Self)>) -> Self {
        let Some((line, text, last)) = links.pop() else { return Self::plain(first) };
        let mut rest: Vec<_> =
            links.into_iter().flat_map(|(line, text, value)| [line, text, value.doc]).collect();
        // If the last value fits on a line of its own, the sequence breaks before it and not inside it.
        let hugs = last.hugs && last.doc.is_multiline();
        rest.extend([line, last.hugged(vec![text], Prefer::NextLine)]);
        Self { doc: Doc::group(vec![first, Doc::Indent(rest)]), hugs }
    }
}

fn precedence(token: &Token) -> u8 {
    token.precedence().map_or(0, u8::from)
}

fn is_range(token: &Token) -> bool {
    matches!(token, Token::ExclusiveRange | Token::InclusiveRange)
}

impl<'a> Cursor<'a> {
    pub fn expression(&mut self) -> Value<'a> {
        self.expression_above(0)
    }

    /// Operators of equal precedence make one group, so they break together, and before any that bind more tightly.
    fn expression_above(&mut self, min_precedence: u8) -> Value<'a> {
        let mut left = self.unary();
        while precedence(self.next()) > min_precedence {
            if is_range(self.next()) {
                left = self.range(left.doc);
                continue;
            }
            let (level, mut links) = (precedence(self.next()), Vec::new());
            while precedence(self.next()) == level {
                let operator = Doc::Concat(vec![Doc::Text(self.advance()), Doc::Space]);
                links.push((
                    Doc::Concat(vec![self.comments(), Doc::Line]),
                    operator,
                    self.expression_above(level),
                ));
            }
            left = Value::sequence(left.doc, links);
        }
        left
    }

    fn range(&mut self, start: Doc<'a>) -> Value<'a> {
        // The dots must not run into those of `1.` or of another range.
        let space = |is_needed| if is_needed { Doc::Space } else { Doc::EMPTY };
        let level = precedence(self.next());
        let mut parts = vec![start, space(self.previous().text.ends_with('.')), self.token()];
        if !self.is_at_end() && !matches!(self.next(), Token::Comma | Token::DoubleArrow | Token::SemiColon) {
            parts.extend([space(is_range(self.next())), self.expression_above(level).doc]);
        }
        Value::plain(Doc::Concat(parts))
    }

    fn unary(&mut self) -> Value<'a> {
        use Token::{Bang, Minus, Plus, UnaryMinus, UnaryPlus};
        if !matches!(self.next(), Minus | UnaryMinus | Plus | UnaryPlus | Bang) {
            return self.chain();
        }
        let (sign, operand) = (self.ahead(0).text, self.ahead(1));
        // `--` and `++` are tokens of their own, and `- 1.abs()` is negative where `-1.abs()` is not.
        let is_number = operand.text.starts_with(|it: char| it.is_ascii_digit());
        let would_join = sign != "!" && operand.text.starts_with(sign)
            || sign == "-" && is_number && operand.follows_space && self.starts_link(2);
        let operator = if would_join { self.word() } else { self.token() };
        let operand = self.unary();
        Value { doc: Doc::Concat(vec![operator, operand.doc]), ..operand }
    }

    fn starts_link(&self, distance: usize) -> bool {
        use Token::{Elvis, LeftBracket, Period, QuestionBracket};
        matches!(self.ahead(distance).token, Period | Elvis | LeftBracket | QuestionBracket)
    }

    fn starts_arguments(&self, distance: usize) -> bool {
        matches!(self.ahead(distance).token, Token::Unit | Token::LeftParen)
    }

    /// Takes a primary expression and any fields, indexes and method calls after it. A chain with several methods breaks
    /// before each method, and one with a single method breaks in its arguments.
    fn chain(&mut self) -> Value<'a> {
        let primary = self.primary();
        let head = self.with_fields(primary);
        let mut calls = Vec::new();
        while self.starts_link(0) {
            let (comments, name) = (self.comments(), Doc::Concat(vec![self.token(), self.token()]));
            let arguments = self.arguments();
            calls.push((comments, name, self.with_fields(arguments)));
        }
        if calls.is_empty() {
            return head;
        }
        let is_single = calls.len() == 1;
        if let Some((_, name, arguments)) =
            calls.pop_if(|(comments, ..)| is_single && !comments.is_multiline())
        {
            return Value { doc: Doc::Concat(vec![head.doc, name, arguments.doc]), ..arguments };
        }
        let links = calls
            .into_iter()
            .map(|(comments, name, it)| (Doc::Concat(vec![comments, Doc::SoftLine]), name, it));
        Value::sequence(head.doc, links.collect())
    }

    /// Adds the fields and indexes before the next method call.
    fn with_fields(&mut self, base: Value<'a>) -> Value<'a> {
        let mut parts = Vec::new();
        loop {
            match self.next() {
                Token::Period | Token::Elvis if !self.starts_arguments(2) => {
                    parts.extend([self.token(), self.token()])
                }
                Token::LeftBracket | Token::QuestionBracket => {
                    parts.extend([self.token(), self.expression().doc, self.token()]);
                }
                _ if parts.is_empty() => return base,
                _ => return Value::plain(Doc::Concat(vec![base.doc, Doc::Concat(parts)])),
            }
        }
    }

    fn primary(&mut self) -> Value<'a> {
        match self.next() {
            Token::Pipe | Token::Or => self.closure(),
            Token::Break | Token::Continue | Token::Return | Token::Throw => self.statement(),
            token if self.starts_block_form() || *token == Token::Do => self.block_form(),
            token if is_range(token) => Value::plain(Doc::EMPTY),
            Token::MapStart => self.collection(|| Doc::Line, Self::entry),
            Token::LeftBracket if self.starts_short_literals() => {
                self.collection(|| Doc::group(vec![Doc::Line]), Self::expression)
            }
            Token::LeftBracket => self.collection(|| Doc::Line, Self::expression),
            Token::LeftParen => self.parenthesized(),
            Token::Identifier(_) if self.ahead(1).token == Token::DoubleColon => {
                Value::plain(Doc::Concat(vec![self.token(), self.token(), self.token()]))
            }
            Token::Identifier(_) | Token::Reserved(_) if self.starts_arguments(1) => {
                let (name, arguments) = (self.token(), self.arguments());
                Value { doc: Doc::Concat(vec![name, arguments.doc]), ..arguments }
            }
            _ => Value { hugs: self.ahead(0).text.contains('\n'), doc: self.token() },
        }
    }

    fn parenthesized(&mut self) -> Value<'a> {
        let contents = |cursor: &mut Self| {
            let inner =
                (!cursor.is_at_end()).then(|| cursor.expression().hugged(Vec::new(), Prefer::SameLine));
            inner.into_iter().collect()
        };
        Value::plain(Doc::group(vec![self.bracketed(|| Doc::SoftLine, contents)]))
    }

    fn closure(&mut self) -> Value<'a> {
        let parameters = if *self.next() == Token::Pipe { self.names(&Token::Pipe) } else { self.token() };
        let (comments, body) = (Doc::Indent(vec![self.comments()]), self.statement());
        Value { doc: Doc::Concat(vec![parameters, comments, Doc::Space, body.doc]), ..body }
    }

    /// Takes the variables of a closure, a `for` or a `catch`, with the tokens around them. They stay on one line.
    pub fn names(&mut self, close: &Token) -> Doc<'a> {
        let mut parts = vec![self.token()];
        while self.next() != close && *self.next() != Token::EOF {
            parts.push(self.token());
            if self.eat(&Token::Comma) && self.next() != close {
                parts.extend([Doc::Text(","), Doc::Space]);
            }
        }
        parts.push(Doc::Text(self.advance()));
        Doc::Concat(parts)
    }

    fn entry(&mut self) -> Value<'a> {
        let key = Doc::Concat(vec![self.token(), self.word(), Doc::Indent(vec![self.comments()])]);
        Value::plain(Doc::Concat(vec![key, self.expression().doc]))
    }

    /// Whether the array that starts here holds only short literals, and no comment that belongs to one of them.
    fn starts_short_literals(&self) -> bool {
        use Token::{CharConstant, Comma, FloatConstant, IntegerConstant, StringConstant};
        let is_short = |distance: &usize| {
            let code = self.ahead(*distance);
            matches!(
                code.token,
                CharConstant(_) | Comma | FloatConstant(_) | IntegerConstant(_) | StringConstant(_)
            ) && code.text.width() <= SHORT_LITERAL
        };
        let end = 1 + (1..).take_while(is_short).count();
        self.ahead(end).token == Token::RightBracket && !self.has_comment_within(end)
    }

    /// Takes an array or a map. `line` makes the break between two items.
    fn collection(&mut self, line: fn() -> Doc<'a>, item: fn(&mut Self) -> Value<'a>) -> Value<'a> {
        let doc = self.bracketed(|| Doc::SoftLine, |cursor| cursor.items(line, |cursor| item(cursor).doc));
        Value { doc: Doc::group(vec![doc]), hugs: true }
    }

    pub fn arguments(&mut self) -> Value<'a> {
        if *self.next() == Token::Unit {
            return Value::plain(self.token());
        }
        let (mut hugs, mut has_brackets) = (false, false);
        let argument = |cursor: &mut Self| {
            let mut value = cursor.expression();
            let is_last =
                cursor.ahead(usize::from(*cursor.next() == Token::Comma)).token == Token::RightParen;
            // Of two arrays or maps, neither is set apart from the other.
            hugs = value.hugs && is_last && (!has_brackets || value.doc.is_multiline());
            has_brackets |= std::mem::replace(&mut value.hugs, hugs);
            value.hugged(Vec::new(), Prefer::SameLine)
        };
        let doc = self.bracketed(|| Doc::SoftLine, |cursor| cursor.items(|| Doc::Line, argument));
        Value { doc: Doc::group(vec![doc]), hugs }
    }

    /// Takes comma-separated items, up to a closing bracket.
    fn items(&mut self, line: fn() -> Doc<'a>, mut item: impl FnMut(&mut Self) -> Doc<'a>) -> Vec<Doc<'a>> {
        let mut parts = Vec::new();
        while !self.is_at_end() {
            parts.push(item(self));
            self.eat(&Token::Comma);
            if self.is_at_end() {
                parts.push(Doc::TrailingComma);
            } else {
                parts.extend([Doc::Text(","), self.between(line())]);
            }
        }
        parts
    }
}
