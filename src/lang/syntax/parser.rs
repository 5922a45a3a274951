//! The parser's state: one token of lookahead, and the variables in scope.

use std::ops::Range;
use std::sync::Arc;

use rhai::Token;

use super::lexer::Lexer;
use super::{Cursor, Expr, Kind, Name, Variable};
use crate::diagnostic::{Diagnostic, Source, Span};

/// Every later pass recurses over the tree, so its depth is bounded here.
const MAX_DEPTH: usize = 200;

pub(super) type Parsed<T = Expr> = Result<T, Diagnostic>;

pub(super) struct Parser<'a> {
    pub source: &'a Arc<Source>,
    pub lexer: Lexer<'a>,
    pub token: Token,
    pub range: Range<usize>,
    /// The end offset of the last consumed token.
    pub end: usize,
    pub scope: Vec<Binding>,
    pub in_loop: bool,
    pub depth: usize,
    /// The errors that parsing went on after, and warnings about code that parses but is misleading.
    pub found: Vec<Diagnostic>,
    /// The number of syntax errors so far, in this file and those before it.
    pub errors: usize,
    /// The last `.` that ended a line without the next line being indented further. Its field is probably missing.
    pub dangling_dot: Option<Span>,
    /// Set until the declaration at the cursor has been parsed.
    pub cursor: Option<Cursor>,
    /// Whether the rest of the declaration has been given up on.
    pub is_abandoned: bool,
    pub declared: Vec<(Variable, Span)>,
    /// The names of the policy's functions, which shadow built-ins.
    pub own_functions: &'a [&'a str],
    variables: usize,
}

pub(super) struct Binding {
    pub name: String,
    pub variable: Variable,
    pub is_constant: bool,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a Arc<Source>, own_functions: &'a [&'a str], cursor: Option<Cursor>) -> Self {
        let mut parser = Self {
            source,
            lexer: Lexer::new("", 0),
            token: Token::EOF,
            range: 0..0,
            end: 0,
            scope: Vec::new(),
            in_loop: false,
            depth: 0,
            found: Vec::new(),
            errors: 0,
            dangling_dot: None,
            cursor,
            is_abandoned: false,
            declared: Vec::new(),
            own_functions,
            variables: 0,
        };
        parser.restart(0);
        parser
    }

    /// Goes on at `offset`, which is the start of a line or of a token.
    pub fn restart(&mut self, offset: usize) {
        let end = self.cursor.as_ref().map_or(self.source.text.len(), |cursor| cursor.span.range().start);
        self.lexer = Lexer::new(&self.source.text[..end], offset.min(end));
        (self.range, self.is_abandoned, self.dangling_dot) = (offset.min(end)..offset.min(end), false, None);
        self.advance();
    }

    /// Makes the text seem to end here.
    pub fn cut_off(&mut self) {
        self.lexer = Lexer::new(&self.source.text[..self.end], self.end);
        (self.token, self.range, self.is_abandoned) = (Token::EOF, self.end..self.end, true);
    }

    /// Whether the text has ended early, at the cursor or after an error. Whatever is missing is then assumed.
    pub fn is_cut_off(&self) -> bool {
        self.token == Token::EOF && (self.is_abandoned || self.cursor.is_some())
    }

    pub fn advance(&mut self) -> Token {
        self.end = self.range.end;
        let (next, range) = self.lexer.next();
        self.range = range;
        let token = std::mem::replace(&mut self.token, next);
        self.check_token_at_cursor();
        token
    }

    pub fn eat(&mut self, token: &Token) -> bool {
        let is_next = self.token == *token;
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn expect(&mut self, token: &Token) -> Parsed<()> {
        if self.is_cut_off() {
            self.take_cursor();
            return Ok(());
        }
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    /// Returns the next token's text, if it is an identifier or a keyword. Keywords are valid field names, as
    /// in `state.default`.
    pub fn word(&self) -> Option<&'a str> {
        let text = &self.source.text[self.range.clone()];
        let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
        (is_word && !matches!(self.token, Token::LexError(_))).then_some(text)
    }

    pub fn eat_word(&mut self, word: &'static str) -> bool {
        self.offer_keywords([word]);
        let is_next = self.word() == Some(word);
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn name(&mut self, what: &str) -> Parsed<Name> {
        if let Some(name) = self.take_cursor() {
            return Ok(name);
        }
        let text = self.word().ok_or_else(|| self.unexpected(what))?.to_owned();
        let span = self.here();
        // A keyword used as a name ends an operand, so a `-` after it subtracts.
        self.lexer.end_operand();
        self.advance();
        Ok(Name { text, span })
    }

    pub fn identifier(&mut self, what: &str) -> Parsed<Name> {
        match (&self.token, self.word()) {
            // Rhai reserves `debug`, but here it is a built-in, which a policy's own name may hide.
            (Token::Identifier(_) | Token::Underscore, _) | (_, None | Some("debug")) => self.name(what),
            (_, Some(word)) => Err(syntax_error(format!("Rhai reserves the word `{word}`"), &self.here())
                .with_hint("choose another name")),
        }
    }

    pub fn here(&self) -> Span {
        self.source.span(self.range.clone())
    }

    /// Returns the span from `start` to the end of the last consumed token.
    pub fn since(&self, start: usize) -> Span {
        self.source.span(start..self.end)
    }

    pub fn finish(&self, start: usize, kind: Kind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    pub fn is_on_new_line(&self) -> bool {
        self.source.text[self.end..self.range.start].contains('\n')
    }

    pub fn unexpected(&self, expected: &str) -> Diagnostic {
        let here = self.here();
        let last = self.source.span(self.end.saturating_sub(1)..self.end);
        let follows = |dot: &&Span| self.source.text[dot.range().end..self.end].matches('\n').count() == 1;
        match &self.token {
            _ if let Some(dot) = self.dangling_dot.as_ref().filter(follows) => {
                syntax_error("expected a field or a method after this", dot)
            }
            Token::LexError(error) => {
                let is_escape = matches!(**error, rhai::LexError::MalformedEscapeSequence(_));
                let hint = is_escape.then_some("write a backslash twice, as in the pattern `\"\\\\d+\"`");
                syntax_error(lowercase_first(&error.to_string()), &here).with_default_hint(hint)
            }
            Token::EOF => syntax_error(format!("expected {expected}, but the file ends"), &last),
            _ if expected == "`;`" && self.is_on_new_line() => {
                syntax_error("expected `;` after this", &last).with_fix("add `;`", &self.since(self.end), ";")
            }
            _ => {
                let error = syntax_error(format!("expected {expected}, found `{}`", here.quote()), &here);
                if here.text() == "not" && self.source.text[self.range.end..].starts_with(" in ") {
                    let both = self.source.span(self.range.start..self.range.end + " in".len());
                    return error.with_hint("Rhai writes `not in` as `!in`").with_replacement(&both, "!in");
                }
                let Some((hint, meant)) = foreign_operator(here.text()) else { return error };
                meant.into_iter().fold(error.with_hint(hint), |error, it| error.with_replacement(&here, it))
            }
        }
    }

    /// Parses comma-separated items up to `close`. A trailing comma is allowed.
    pub fn list<T>(&mut self, close: &Token, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if self.is_cut_off() {
                self.take_cursor();
                break;
            }
            if !self.eat(&Token::Comma) && self.token != *close {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Increments the nesting depth, which the enclosing [`Self::nested`] restores.
    pub fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Diagnostic::error("limit", format!("expressions nest more than {MAX_DEPTH} deep"))
                .at(&self.here())
                .with_hint("move part of it into a variable, a feature or a function"));
        }
        Ok(())
    }

    /// Runs `parse` one level deeper, in a new variable scope.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let (depth, variables, in_loop) = (self.depth, self.scope.len(), self.in_loop);
        let parsed = self.deepen().and_then(|()| parse(self));
        self.scope.truncate(variables);
        (self.depth, self.in_loop) = (depth, in_loop);
        parsed
    }

    pub fn fresh_variable(&mut self) -> Variable {
        self.variables += 1;
        Variable(self.variables)
    }

    pub fn declare(&mut self, name: Name, is_constant: bool) -> Variable {
        let variable = self.fresh_variable();
        self.declared.push((variable, name.span));
        self.scope.push(Binding { name: name.text, variable, is_constant });
        variable
    }

    pub fn parameter(&mut self) -> Parsed<Variable> {
        let name = self.identifier("a variable's name")?;
        Ok(self.declare(name, false))
    }
}

pub(super) fn syntax_error(message: impl Into<String>, span: &Span) -> Diagnostic {
    Diagnostic::error("syntax", message).at(span)
}

/// For an operator of another language, returns a hint and, if there is one, what Rhai has in its place.
fn foreign_operator(text: &str) -> Option<(&'static str, Option<&'static str>)> {
    const COMPARE: &str = "compare with `==` or `!=`";
    const LOGIC: &str = "Rhai writes these as `&&`, `||` and `!`";
    const STEP: &str = "write `+= 1` or `-= 1`";
    Some(match text {
        "=" => ("`==` compares; `=` assigns", Some("==")),
        "===" => (COMPARE, Some("==")),
        "!==" => (COMPARE, Some("!=")),
        "and" => (LOGIC, Some("&&")),
        "or" => (LOGIC, Some("||")),
        "not" => (LOGIC, Some("!")),
        "?" => ("write `if condition { a } else { b }`", None),
        "#" => ("a comment starts with `//`, and a map with `#{`", Some("//")),
        "++" => (STEP, Some(" += 1")),
        "--" => (STEP, Some(" -= 1")),
        _ => return None,
    })
}

fn lowercase_first(message: &str) -> String {
    let mut characters = message.chars();
    characters.next().into_iter().flat_map(char::to_lowercase).chain(characters).collect()
}
