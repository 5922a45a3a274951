//! The top level of a rule file.

use std::sync::Arc;

use rhai::Token;

use super::parser::{Parsed, Parser, syntax_error};
use super::recovery::MAX_ERRORS;
use super::{Declaration, Expr, Function, Kind, Module, Name, Stage};
use crate::diagnostic::{Diagnostic, Source, suggest};

/// Adds the files' declarations to `module`. After a syntax error, parsing resumes at the next statement, or else
/// at the next declaration.
pub(in crate::lang) fn parse(sources: &[Arc<Source>], module: &mut Module, found: &mut Vec<Diagnostic>) {
    let own_functions: Vec<&str> = sources.iter().flat_map(|source| function_names(&source.text)).collect();
    let mut errors = 0;
    for source in sources {
        let cursor = module.cursor.take_if(|cursor| Arc::ptr_eq(cursor.span.source(), source));
        let mut parser = Parser::new(source, &own_functions, cursor);
        parser.errors = errors;
        parser.items(module);
        errors = parser.errors;
        found.append(&mut parser.found);
        module.variables.append(&mut parser.declared);
    }
}

/// The words that can start a declaration.
fn keywords() -> impl Iterator<Item = &'static str> {
    Stage::ALL.into_iter().filter(|it| *it != Stage::CounterPart).map(Stage::keyword).chain(["fn"])
}

/// Returns each word that follows `fn`. A call can precede its function, so the names are collected before parsing.
fn function_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty());
    words.clone().zip(words.skip(1)).filter(|(first, _)| *first == "fn").map(|(_, name)| name)
}

/// Finds the next line after `offset` that starts with a declaration keyword and is indented no further.
fn next_declaration(text: &str, offset: usize) -> Option<usize> {
    let indent = text[..offset].len() - text[..offset].trim_end_matches([' ', '\t']).len();
    let mut line_starts = text[offset..].match_indices('\n').map(|(at, _)| offset + at + 1);
    line_starts.find(|start| {
        let line = text[*start..].trim_start_matches([' ', '\t']);
        let word = line.split([' ', '\n']).next().unwrap_or_default();
        text.len() - start - line.len() <= indent && (word == "fn" || Stage::named(word).is_some())
    })
}

/// The `///` lines just above `offset`.
fn description(text: &str, offset: usize) -> String {
    let expression_above = text[..offset].trim_end_matches([' ', '\t']).lines().rev();
    let mut lines: Vec<&str> =
        expression_above.map_while(|line| line.trim().strip_prefix("///")).map(str::trim).collect();
    lines.reverse();
    lines.join(" ")
}

impl Parser<'_> {
    fn items(&mut self, module: &mut Module) {
        while self.errors < MAX_ERRORS && (self.token != Token::EOF || self.cursor.is_some()) {
            let start = self.range.start;
            if self.token == Token::EOF {
                self.offer_keywords(keywords());
            } else if let Err(error) = self.item(module) {
                self.abandon(error);
            } else if !self.is_cut_off() || self.ends_item_before_cursor() {
                continue;
            }
            let next = next_declaration(&self.source.text, start);
            if let Some(cursor) =
                self.cursor.take_if(|it| next.is_none_or(|next| next > it.span.range().start))
            {
                module.cursor = Some(cursor);
            }
            let Some(next) = next else { break };
            self.restart(next);
        }
    }

    fn item(&mut self, module: &mut Module) -> Parsed<()> {
        if self.eat(&Token::SemiColon) {
            return Ok(());
        }
        let start = self.range.start;
        self.eat(&Token::Private);
        if self.eat(&Token::Fn) {
            return self.nested(|parser| parser.function(start, module));
        }
        let Some(stage) = self.word().and_then(Stage::named) else { return Err(self.not_a_declaration()) };
        let keyword = self.name("a declaration")?;
        let start = keyword.span.range().start;
        let (description, source) = (description(&self.source.text, start), keyword.span.clone());
        let name = if stage == Stage::Confidence { keyword } else { self.declared_name(stage)? };
        // The declaration is kept even if the rest doesn't parse, so that its uses aren't reported as unknown names.
        let body = Expr::new(Kind::Invalid, &name.span);
        let mut declaration =
            Declaration { stage, name, description, source, priority: 0, condition: None, body };
        if stage == Stage::Counter {
            return self.counter(declaration, module);
        }
        let parsed = self.rest_of(&mut declaration);
        if self.is_cut_off() && !self.ends_item_before_cursor() {
            // The placeholder keeps an unfinished feature from being given the type of its first half.
            let parts = vec![declaration.body, self.finish(self.end, Kind::Invalid)];
            declaration.body = self.finish(start, Kind::Block(parts));
        }
        declaration.source = self.since(start);
        module.declarations.push(declaration);
        parsed
    }

    fn declared_name(&mut self, stage: Stage) -> Parsed<Name> {
        let expected = format!("the {}'s name", stage.keyword());
        match self.word() {
            Some("when") => Err(self.unexpected(&expected)),
            _ => self.name(&expected),
        }
    }

    fn rest_of(&mut self, declaration: &mut Declaration) -> Parsed<()> {
        let stage = declaration.stage;
        if matches!(stage, Stage::Const | Stage::Feature | Stage::Output | Stage::Measure) {
            self.expect(&Token::Equals)?;
            declaration.body = self.expression()?;
            return self.end_of_value();
        }
        if stage.acts() && self.eat_word("priority") {
            declaration.priority = self.priority()?;
        }
        let optional = match stage {
            _ if stage.acts() => " [priority N] [when CONDITION]",
            Stage::Offer => " [when CONDITION]",
            _ => "",
        };
        let name = if stage == Stage::Confidence { "" } else { " NAME" };
        let form = format!("the form is `{}{name}{optional} {{ … }}`", stage.keyword());
        if !optional.is_empty() && self.eat_word("when") {
            declaration.condition = Some(self.condition(Some(&form))?);
        }
        if self.token != Token::LeftBrace && !self.is_cut_off() {
            return Err(self.unexpected("`{`").with_default_hint(Some(&form)));
        }
        declaration.body = self.block()?;
        Ok(())
    }

    /// Expects the `;` after a declaration's value, which a final `}` or the end of the file makes optional.
    pub(super) fn end_of_value(&mut self) -> Parsed<()> {
        let ends_file = self.token == Token::EOF && !self.is_cut_off();
        let ends_itself = ends_file || self.follows_brace() && self.is_on_new_line();
        if ends_itself { Ok(()) } else { self.expect(&Token::SemiColon) }
    }

    fn priority(&mut self) -> Parsed<i64> {
        let sign = if self.eat(&Token::Minus) || self.eat(&Token::UnaryMinus) { -1 } else { 1 };
        let Token::IntegerConstant(priority) = self.token else {
            return Err(self.unexpected("a whole number"));
        };
        self.advance();
        Ok(priority.saturating_mul(sign))
    }

    fn function(&mut self, start: usize, module: &mut Module) -> Parsed<()> {
        let name = self.identifier("the function's name")?;
        if self.token == Token::Period {
            return Err(syntax_error("a function can't be limited to one type", &name.span)
                .with_hint("leave out the type, and test `type_of(this)` if need be"));
        }
        let parameters = if self.eat(&Token::Unit) {
            Vec::new()
        } else {
            self.expect(&Token::LeftParen)?;
            self.list(&Token::RightParen, Self::parameter)?
        };
        let parsed = self.block();
        let body = parsed.clone().unwrap_or_else(|_| Expr::new(Kind::Invalid, &name.span));
        let (description, source) = (description(&self.source.text, start), self.since(start));
        module.functions.push(Function { name, description, source, parameters, body });
        parsed.map(drop)
    }

    fn not_a_declaration(&self) -> Diagnostic {
        let hint = match self.word() {
            Some("import" | "export") => {
                return syntax_error("rule files can't import or export", &self.here())
                    .with_hint("list the file under `rules`: all of a policy's files share their functions");
            }
            Some("let") => Some("at the top level, use `const` or `feature`".to_owned()),
            word => suggest(word.unwrap_or_default(), keywords()),
        };
        self.unexpected("a declaration").with_optional_hint(hint)
    }
}
