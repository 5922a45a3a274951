//! Going on after a syntax error, so that the rest of the declaration is checked too.

use rhai::Token;

use super::parser::{Parsed, Parser};
use super::{Expr, Kind};
use crate::diagnostic::Diagnostic;

/// Parsing stops after this many syntax errors.
pub(super) const MAX_ERRORS: usize = 100;

/// The width of the indentation of the line that holds `offset`.
pub(super) fn indentation(text: &str, offset: usize) -> usize {
    let line = &text[text[..offset].rfind('\n').map_or(0, |at| at + 1)..];
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

impl Parser<'_> {
    /// Records a syntax error, unless it only follows from the text having been cut off.
    pub(super) fn report(&mut self, error: Diagnostic) {
        if !self.is_cut_off() {
            self.errors += 1;
            self.found.push(error);
        }
    }

    /// Records the error and gives up on the declaration. What has been parsed of it is kept.
    pub(super) fn abandon(&mut self, error: Diagnostic) {
        self.report(error);
        self.cut_off();
    }

    /// Records the error in the statement at `start`, skips that statement, and returns a placeholder for it.
    pub(super) fn recover_statement(&mut self, start: usize, error: Diagnostic) -> Parsed {
        let Some(failed_at) = self.rewind(start, error)? else { return Ok(self.invalid(start)) };
        let declares = self.eat(&Token::Let) || self.eat(&Token::Const);
        let name = declares.then(|| self.identifier("a name").ok()).flatten();
        self.skip(start, failed_at, &Token::SemiColon);
        let value = self.invalid(start);
        // The variable is declared all the same, so that its uses aren't reported as unknown names.
        Ok(match name {
            Some(name) => {
                let variable = self.declare(name, false);
                self.finish(start, Kind::Let(variable, Box::new(value)))
            }
            None => value,
        })
    }

    /// Parses the expression that comes before a block. After an error in it, parsing goes on at the block.
    pub(super) fn condition(&mut self, hint: Option<&str>) -> Parsed {
        let start = self.range.start;
        let error = match self.expression() {
            Ok(condition) if self.token == Token::LeftBrace || self.is_cut_off() => return Ok(condition),
            Ok(_) => self.unexpected("`{`").with_default_hint(hint),
            Err(error) => error,
        };
        let Some(failed_at) = self.rewind(start, error.clone())? else { return Ok(self.invalid(start)) };
        self.skip(start, failed_at, &Token::LeftBrace);
        if self.token == Token::LeftBrace || self.is_cut_off() {
            return Ok(self.invalid(start));
        }
        // There is no block, so the caller has to recover, and reports the error then.
        self.errors -= 1;
        self.found.pop();
        Err(error)
    }

    fn invalid(&self, start: usize) -> Expr {
        self.finish(start, Kind::Invalid)
    }

    /// Records the error and goes back to `start`. Returns the error's offset, or `None` if there is nothing left
    /// to parse.
    fn rewind(&mut self, start: usize, error: Diagnostic) -> Parsed<Option<usize>> {
        if error.code() == "limit" || self.errors + 1 >= MAX_ERRORS {
            return Err(error);
        }
        if self.is_cut_off() {
            return Ok(None);
        }
        let failed_at = error.span().map_or(start, |span| span.range().start);
        self.report(error);
        self.restart(start);
        Ok(Some(failed_at))
    }

    /// Skips the broken code at `start`, up to `end` or the `}` around it. Its brackets may not match, so a line that
    /// isn't indented further ends it too.
    fn skip(&mut self, start: usize, failed_at: usize, end: &Token) {
        let indent = indentation(&self.source.text, start);
        // For each open brace, whether it belongs to the `${…}` of a template.
        let (mut braces, mut in_template) = (Vec::new(), false);
        while !(self.range.is_empty() || self.is_on_new_line() && self.starts_declaration()) {
            let is_past_error = self.range.start >= failed_at && self.range.start > start;
            let own_indent = self.is_on_new_line().then(|| indentation(&self.source.text, self.range.start));
            let is_outside = match self.token {
                Token::RightBrace => braces.is_empty() || own_indent.is_some_and(|it| it < indent),
                _ if self.token == *end && braces.is_empty() && !in_template => true,
                Token::RightParen | Token::RightBracket | Token::Else | Token::LeftBrace => false,
                _ => own_indent.is_some_and(|it| it <= indent),
            };
            if is_past_error && is_outside {
                return;
            }
            match self.token {
                Token::LeftBrace | Token::MapStart => braces.push(in_template),
                Token::RightBrace if braces.pop() == Some(true) => self.lexer.resume_template(),
                Token::LexError(_) => self.lexer.leave_text(),
                _ => {}
            }
            in_template = matches!(self.advance(), Token::InterpolatedString(_));
        }
        self.cut_off();
    }
}
