//! The layout of declarations, blocks and statements.

use rhai::Token;

use super::cursor::Cursor;
use super::document::{Doc, Prefer};
use super::expressions::Value;

impl<'a> Cursor<'a> {
    pub fn file(&mut self) -> Doc<'a> {
        let mut parts = Vec::new();
        loop {
            while self.eat(&Token::SemiColon) {}
            parts.push(self.between(Doc::HardLine));
            if *self.next() == Token::EOF {
                parts.extend(self.inline_comments().flat_map(|it| [it, Doc::Space]));
                return Doc::Concat(parts);
            }
            parts.push(self.declaration());
        }
    }

    fn declaration(&mut self) -> Doc<'a> {
        let mut header = Vec::new();
        if *self.next() == Token::Private {
            header.push(self.word());
        }
        let keyword = self.ahead(0).text;
        header.push(self.token());
        if keyword != "confidence" {
            header.extend([Doc::Space, self.token()]);
        }
        if keyword == "fn" {
            header.extend([self.arguments().doc, Doc::Space]);
            return Doc::group(vec![Doc::Concat(header), self.block()]);
        }
        while matches!(self.ahead(0).text, "priority" | "by" | "over" | "per") {
            header.extend([Doc::Space, self.word(), self.expression().doc]);
        }
        let has_condition = self.ahead(0).text == "when";
        if has_condition {
            let mut clause = vec![self.comments(), Doc::Line];
            let (when, condition) = (self.word(), self.expression());
            clause.push(condition.hugged(vec![when], Prefer::NextLine));
            if *self.next() == Token::Equals {
                self.advance();
                clause.extend([
                    self.comments(),
                    Doc::Line,
                    Doc::Text("="),
                    Doc::Space,
                    self.expression().doc,
                ]);
                header.extend([Doc::Indent(clause), Doc::Text(";")]);
                return Doc::group(header);
            }
            header.push(Doc::Indent(clause));
        }
        if *self.next() == Token::Equals {
            header.extend([self.assigned(Self::expression), Doc::Text(";")]);
            return Doc::Concat(header);
        }
        header.extend([self.comments(), if has_condition { Doc::Line } else { Doc::Space }]);
        Doc::group(vec![Doc::group(header), self.block()])
    }

    /// Takes an operator such as `=` or `=>`, and the value after it.
    fn assigned(&mut self, value: fn(&mut Self) -> Value<'a>) -> Doc<'a> {
        let (operator, comments) = (Doc::Text(self.advance()), self.comments());
        let Value { doc, hugs } = value(self);
        let value = Doc::Hug(if hugs { Prefer::SameLine } else { Prefer::NextLine }, vec![doc]);
        Doc::group(vec![Doc::Space, operator, Doc::Indent(vec![comments, Doc::Line, value])])
    }

    /// The result isn't a group, so that the blocks of one `if` can break together.
    fn block(&mut self) -> Doc<'a> {
        self.bracketed(|| Doc::Line, Self::statements)
    }

    fn statements(&mut self) -> Vec<Doc<'a>> {
        let mut parts = Vec::new();
        loop {
            while self.eat(&Token::SemiColon) {}
            if self.is_at_end() {
                return parts;
            }
            parts.push(if parts.is_empty() { self.comments() } else { self.between(Doc::HardLine) });
            parts.push(self.statement().doc);
            if self.eat(&Token::SemiColon) {
                parts.push(Doc::Text(";"));
            }
        }
    }

    pub fn statement(&mut self) -> Value<'a> {
        let mut parts = match self.next() {
            _ if self.starts_block_form() => return self.block_form(),
            Token::Let | Token::Const => vec![self.word(), self.token()],
            Token::Continue => return Value::plain(self.token()),
            Token::Break | Token::Return | Token::Throw => {
                let mut parts = vec![self.token()];
                if !self.is_at_end() && !matches!(self.next(), Token::SemiColon | Token::Comma) {
                    parts.extend([Doc::Space, self.expression().doc]);
                }
                return Value::plain(Doc::Concat(parts));
            }
            _ => match self.expression() {
                target if self.starts_assignment() => vec![target.doc],
                value => return value,
            },
        };
        if self.starts_assignment() {
            parts.push(self.assigned(Self::expression));
        }
        Value::plain(Doc::Concat(parts))
    }

    fn starts_assignment(&self) -> bool {
        *self.next() == Token::Equals || self.next().is_op_assignment()
    }

    pub fn starts_block_form(&self) -> bool {
        use Token::{For, If, LeftBrace, Loop, Switch, Try, While};
        matches!(self.next(), If | Switch | While | Loop | For | Try | LeftBrace)
    }

    /// Takes a block, `if`, `switch`, `try` or loop.
    pub fn block_form(&mut self) -> Value<'a> {
        let mut parts = match self.next() {
            Token::LeftBrace => return Value { doc: Doc::group(vec![self.block()]), hugs: true },
            Token::If => return Value::plain(self.if_chain()),
            Token::Switch => vec![self.word(), self.subject(), self.bracketed(|| Doc::HardLine, Self::cases)],
            Token::While => vec![self.word(), self.subject(), self.block()],
            Token::For => {
                let keyword = self.word();
                let names = if *self.next() == Token::LeftParen {
                    self.names(&Token::RightParen)
                } else {
                    self.token()
                };
                vec![keyword, names, Doc::Space, self.word(), self.subject(), self.block()]
            }
            Token::Try => {
                let mut parts = vec![self.word(), self.block(), self.comments(), Doc::Space, self.word()];
                if *self.next() == Token::LeftParen {
                    parts.extend([self.names(&Token::RightParen), Doc::Space]);
                }
                parts.push(self.block());
                parts
            }
            Token::Do => vec![self.word(), self.block(), Doc::Space, self.word(), self.expression().doc],
            _ => vec![self.word(), self.block()],
        };
        parts.push(Doc::ForceBreak);
        Value { doc: Doc::group(parts), hugs: true }
    }

    /// Takes the expression before a block. If it needs several lines, the `{` gets its own, which sets the two apart.
    fn subject(&mut self) -> Doc<'a> {
        Doc::group(vec![self.expression().hugged(Vec::new(), Prefer::SameLine), self.comments(), Doc::Line])
    }

    /// An `if` stays on one line only if it has a single block, or two that give values.
    fn if_chain(&mut self) -> Doc<'a> {
        let mut parts = vec![self.word(), self.subject()];
        let mut has_statement = self.add_branch(&mut parts);
        while *self.next() == Token::Else {
            parts.extend([self.comments(), Doc::Space, self.word()]);
            let is_last = *self.next() != Token::If;
            if !is_last {
                parts.extend([self.word(), self.subject()]);
            }
            has_statement |= self.add_branch(&mut parts);
            if has_statement || !is_last {
                parts.push(Doc::ForceBreak);
            }
            if is_last {
                break;
            }
        }
        Doc::group(parts)
    }

    /// Takes a block, and returns whether a semicolon ends it.
    fn add_branch(&mut self, parts: &mut Vec<Doc<'a>>) -> bool {
        let mut has_semicolon = false;
        parts.push(self.bracketed(
            || Doc::Line,
            |cursor| {
                let statements = cursor.statements();
                has_semicolon = cursor.previous().token == Token::SemiColon;
                statements
            },
        ));
        has_semicolon
    }

    fn cases(&mut self) -> Vec<Doc<'a>> {
        let mut parts = Vec::new();
        while !self.is_at_end() {
            if !parts.is_empty() {
                parts.push(self.between(Doc::HardLine));
            }
            let mut pattern = vec![self.expression().doc];
            if *self.next() == Token::If {
                pattern.push(Doc::Indent(vec![
                    self.comments(),
                    Doc::Line,
                    self.word(),
                    self.expression().doc,
                ]));
            }
            parts.extend([Doc::group(pattern), self.assigned(Self::statement), Doc::Text(",")]);
            self.eat(&Token::Comma);
        }
        parts
    }
}
