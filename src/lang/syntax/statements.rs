//! Blocks, statements and control flow.

use rhai::Token;

use super::parser::{Parsed, Parser, syntax_error};
use super::sugar::{self, Case};
use super::{Expr, Kind, Literal, Stage};
use crate::lang::ops::{Binary, Unary};

const MAX_BRANCHES: usize = 1000;

impl Parser<'_> {
    pub fn block(&mut self) -> Parsed {
        let start = self.range.start;
        let statements = self.statements()?;
        self.advance();
        Ok(self.finish(start, Kind::Block(statements)))
    }

    /// Parses from a `{` up to its `}`, which is left as the next token.
    pub fn statements(&mut self) -> Parsed<Vec<Expr>> {
        let opening = self.here();
        self.expect(&Token::LeftBrace)?;
        self.nested(|parser| {
            let mut statements = Vec::new();
            while parser.token != Token::RightBrace {
                if parser.eat(&Token::SemiColon) {
                    continue;
                }
                if parser.token == Token::EOF {
                    statements
                        .extend(parser.take_cursor().map(|it| Expr::new(Kind::Name(it.text), &it.span)));
                    parser.abandon(syntax_error("this `{` is never closed", &opening));
                    // The placeholder keeps the block from being taken to end without a value.
                    statements.push(parser.finish(parser.end, Kind::Invalid));
                    break;
                }
                if parser.starts_declaration() {
                    let error = syntax_error("a declaration can't be inside another", &parser.here());
                    parser.abandon(error.with_hint("is a `}` missing above?"));
                    continue;
                }
                statements.last_mut().into_iter().for_each(|earlier| parser.change_in_place(earlier));
                let start = parser.range.start;
                let statement = parser.statement_and_semicolon();
                statements.push(statement.or_else(|error| parser.recover_statement(start, error))?);
            }
            Ok(statements)
        })
    }

    fn statement_and_semicolon(&mut self) -> Parsed {
        let needs_no_semicolon = self.starts_block_form();
        let statement = self.statement()?;
        if self.is_cut_off() && !needs_no_semicolon && !self.is_on_new_line() {
            self.take_cursor();
        }
        // Before a declaration, it is the `}` that is missing.
        let is_last = matches!(self.token, Token::RightBrace | Token::EOF)
            || self.is_on_new_line() && self.starts_declaration();
        if !needs_no_semicolon && !is_last {
            match self.expect(&Token::SemiColon) {
                // Only the `;` is missing, so the statement is whole.
                Err(error) if self.is_on_new_line() && self.dangling_dot.is_none() => self.report(error),
                expected => expected?,
            }
        }
        Ok(statement)
    }

    pub fn follows_brace(&self) -> bool {
        self.source.text[..self.end].ends_with('}')
    }

    pub fn starts_block_form(&self) -> bool {
        use Token::{For, If, LeftBrace, Loop, Switch, Try, While};
        matches!(self.token, If | Switch | While | Loop | For | Try | LeftBrace)
    }

    pub fn statement(&mut self) -> Parsed {
        let start = self.range.start;
        if self.starts_block_form() {
            let statement = self.block_form()?;
            // Rhai would read `if a { 1 } else { 2 } - 3` as two statements, and give -3.
            let stands_alone = self.source.text[self.range.end..].starts_with(' ');
            if super::expressions::is_operator(&self.token) && stands_alone && !self.is_on_new_line() {
                return Err(syntax_error(
                    format!("`{}` can't continue a statement", self.token),
                    &self.here(),
                )
                .with_hint("put parentheses around the `if`, `switch` or block before it"));
            }
            return Ok(statement);
        }
        let kind = match self.token {
            Token::Let | Token::Const => {
                let is_constant = self.advance() == Token::Const;
                let name = self.identifier("a variable's name")?;
                let value =
                    if self.eat(&Token::Equals) { self.expression()? } else { Expr::unit(&name.span) };
                Kind::Let(self.declare(name, is_constant), Box::new(value))
            }
            Token::Break | Token::Continue if !self.in_loop => {
                return Err(syntax_error(format!("`{}` is outside a loop", self.token), &self.here()));
            }
            Token::Continue => {
                self.advance();
                Kind::Continue
            }
            Token::Break => Kind::Break(self.jump_value()?),
            Token::Return => Kind::Return(self.jump_value()?),
            Token::Throw => Kind::Throw(self.jump_value()?),
            _ => return self.expression_or_assignment(),
        };
        Ok(self.finish(start, kind))
    }

    /// Whether what comes next can only be a declaration. A `const` could be a statement too.
    pub fn starts_declaration(&self) -> bool {
        let Some(stage) = self.word().and_then(Stage::named) else { return self.token == Token::Fn };
        let after = self.source.text[self.range.end..].trim_start_matches(' ');
        let next_word =
            after.split(|character: char| !character.is_alphanumeric()).next().unwrap_or_default();
        stage != Stage::Const && (after.starts_with('{') || !matches!(next_word, "" | "in"))
    }

    fn jump_value(&mut self) -> Parsed<Box<Expr>> {
        let keyword = self.here();
        self.advance();
        let is_bare = matches!(self.token, Token::SemiColon | Token::RightBrace | Token::Comma);
        Ok(Box::new(if is_bare { Expr::unit(&keyword) } else { self.expression()? }))
    }

    fn expression_or_assignment(&mut self) -> Parsed {
        let start = self.range.start;
        let target = self.expression()?;
        let operator = match self.token.get_base_op_from_assignment() {
            Some(token) => super::expressions::binary(&token),
            None if self.token == Token::Equals => None,
            None => return Ok(target),
        };
        self.advance();
        let value = self.expression()?;
        let span = self.since(start);
        match operator {
            None => self.assign(target, value, &span),
            Some(operator) => self.update(target, &span, false, |current| {
                Expr::new(Kind::Binary(operator, Box::new(current), Box::new(value)), &span)
            }),
        }
    }

    /// Parses a block, `if`, `switch`, `try` or loop. Each of these is also an expression.
    pub fn block_form(&mut self) -> Parsed {
        if self.token == Token::LeftBrace {
            return self.block();
        }
        let start = self.range.start;
        let kind = self.nested(|parser| match parser.advance() {
            Token::If => parser.if_chain(),
            Token::Switch => parser.switch(),
            Token::For => parser.for_loop(),
            Token::Try => parser.try_catch(),
            Token::While => Ok(sugar::while_loop(parser.condition(None)?, parser.loop_body()?)),
            Token::Do => parser.do_loop(),
            _ => Ok(Kind::Loop(Box::new(parser.loop_body()?))),
        })?;
        Ok(self.finish(start, kind))
    }

    fn loop_body(&mut self) -> Parsed {
        self.nested(|parser| {
            parser.in_loop = true;
            let mut body = parser.block()?;
            parser.change_in_place(&mut body);
            Ok(body)
        })
    }

    fn check_branch_count(&self, taken: usize) -> Parsed<()> {
        if taken < MAX_BRANCHES {
            return Ok(());
        }
        Err(syntax_error(format!("there are more than {MAX_BRANCHES} branches"), &self.here())
            .with_hint("look the value up in a map in `params`"))
    }

    fn if_chain(&mut self) -> Parsed<Kind> {
        let mut arms = Vec::new();
        loop {
            self.check_branch_count(arms.len())?;
            arms.push((self.condition(None)?, self.block()?));
            if !self.eat(&Token::Else) {
                return Ok(Kind::If { arms, otherwise: None });
            }
            if !self.eat(&Token::If) {
                return Ok(Kind::If { arms, otherwise: Some(Box::new(self.block()?)) });
            }
        }
    }

    fn switch(&mut self) -> Parsed<Kind> {
        let subject = self.expression()?;
        self.expect(&Token::LeftBrace)?;
        let (mut cases, mut otherwise) = (Vec::new(), None);
        while !self.eat(&Token::RightBrace) {
            self.check_branch_count(cases.len())?;
            if otherwise.is_some() {
                return Err(syntax_error("no case can follow `_`", &self.here()));
            }
            let patterns = if self.eat(&Token::Underscore) { Vec::new() } else { self.patterns()? };
            let guard =
                if !patterns.is_empty() && self.eat(&Token::If) { Some(self.expression()?) } else { None };
            self.expect(&Token::DoubleArrow)?;
            let body = self.nested(Self::statement)?;
            let body = Expr { span: body.span.clone(), kind: Kind::Block(vec![body]) };
            let is_last = self.is_cut_off();
            if !is_last && !self.follows_brace() && !matches!(self.token, Token::RightBrace | Token::Comma) {
                return Err(self.unexpected("`,` or `}`"));
            }
            self.eat(&Token::Comma);
            if patterns.is_empty() {
                otherwise = Some(Box::new(body));
            } else {
                cases.push(Case { patterns, guard, body });
            }
            if is_last {
                break;
            }
        }
        Ok(sugar::switch(subject, self.fresh_variable(), cases, otherwise))
    }

    fn patterns(&mut self) -> Parsed<Vec<Expr>> {
        let mut patterns = vec![self.pattern()?];
        while self.eat(&Token::Pipe) {
            patterns.push(self.pattern()?);
        }
        Ok(patterns)
    }

    fn pattern(&mut self) -> Parsed {
        let pattern = self.operand_of(&Token::Pipe)?;
        let mut is_literal = true;
        pattern.walk(&mut |part| {
            use Kind::{Array, Literal, Map, Range, Unary};
            is_literal &= matches!(part.kind, Literal(_) | Array(_) | Map(_) | Range { .. } | Unary(..));
        });
        if !is_literal && !self.is_cut_off() {
            return Err(syntax_error("a case must be a literal or a range", &pattern.span)
                .with_hint("compare with other values in an `if`"));
        }
        Ok(pattern)
    }

    fn for_loop(&mut self) -> Parsed<Kind> {
        let is_pair = self.eat(&Token::LeftParen);
        let item = self.identifier("a variable's name")?;
        let mut index = None;
        if is_pair {
            self.expect(&Token::Comma)?;
            index = Some(self.identifier("a name for the index")?);
            self.expect(&Token::RightParen)?;
        }
        self.expect(&Token::In)?;
        let source = Box::new(self.expression()?);
        let (item, index) = (self.declare(item, false), index.map(|index| self.declare(index, false)));
        Ok(Kind::For { item, index, source, body: Box::new(self.loop_body()?) })
    }

    fn do_loop(&mut self) -> Parsed<Kind> {
        let body = self.loop_body()?;
        let is_until = self.eat(&Token::Until);
        if !is_until {
            self.expect(&Token::While)?;
        }
        let mut condition = self.expression()?;
        let span = condition.span.clone();
        if is_until {
            condition = Expr::new(Kind::Unary(Unary::Not, Box::new(condition)), &span);
        }
        let expr = |kind| Expr::new(kind, &span);
        let truth = |truth| Box::new(expr(Kind::Literal(Literal::Bool(truth))));
        let variable = self.fresh_variable();
        let is_first =
            expr(Kind::Binary(Binary::Equal, Box::new(expr(Kind::Variable(variable))), truth(true)));
        let not_first = expr(Kind::Assign { variable, keys: Vec::new(), value: truth(false) });
        let repeat = sugar::while_loop(
            expr(Kind::Or(vec![is_first, condition])),
            expr(Kind::Block(vec![not_first, body])),
        );
        Ok(Kind::Block(vec![expr(Kind::Let(variable, truth(true))), expr(repeat)]))
    }

    fn try_catch(&mut self) -> Parsed<Kind> {
        let body = Box::new(self.block()?);
        self.expect(&Token::Catch)?;
        let mut caught = None;
        if self.eat(&Token::LeftParen) {
            caught = Some(self.parameter()?);
            self.expect(&Token::RightParen)?;
        }
        Ok(Kind::Try { body, caught, handler: Box::new(self.block()?) })
    }
}
