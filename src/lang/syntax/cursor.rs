//! Parsing up to an editor's cursor.
//!
//! The declaration at the cursor is usually unfinished. It is parsed as if the text ended there, with every bracket
//! closed. The name or the value that would come next is given an empty name, which the checker looks out for.

use rhai::Token;

use super::parser::Parser;
use super::{Cursor, Name};

impl Parser<'_> {
    /// Notes whether the token that was just read shows the cursor to be in a string literal or in a comment.
    pub(super) fn check_token_at_cursor(&mut self) {
        let Some(cursor) = self.cursor.as_mut().filter(|it| it.span.range().start == self.range.end) else {
            return;
        };
        if matches!(self.token, Token::LexError(_)) && self.source.text[self.range.clone()].starts_with('"') {
            cursor.quote = Some(self.range.start);
            (self.token, self.range) = (Token::EOF, cursor.span.range());
        }
        cursor.is_passed |= self.lexer.ends_in_comment;
    }

    fn reached_cursor(&mut self) -> Option<&mut Cursor> {
        self.cursor.as_mut().filter(|cursor| self.token == Token::EOF && !cursor.is_passed)
    }

    /// Whether the cursor comes next, and the declaration before it is whole.
    pub(super) fn ends_item_before_cursor(&mut self) -> bool {
        !self.is_abandoned && self.reached_cursor().is_some()
    }

    /// Notes that these keywords could come next, if the cursor does.
    pub(super) fn offer_keywords(&mut self, keywords: impl IntoIterator<Item = &'static str>) {
        if let Some(cursor) = self.reached_cursor().filter(|cursor| cursor.quote.is_none()) {
            cursor.keywords.extend(keywords);
        }
    }

    /// Moves past the cursor, if it comes next, and returns the empty name that stands for it.
    pub(super) fn take_cursor(&mut self) -> Option<Name> {
        self.reached_cursor()?;
        let cursor = self.cursor.as_mut()?;
        cursor.is_passed = true;
        cursor.variables = self.scope.iter().map(|bound| (bound.name.clone(), bound.variable)).collect();
        Some(Name { text: String::new(), span: cursor.span.clone() })
    }
}
