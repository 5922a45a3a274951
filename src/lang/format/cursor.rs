//! The formatter's position among a file's tokens and comments.
//!
//! Taking a token also takes every comment before it, so none can be lost. A construct takes the comments between
//! its parts earlier than that, which keeps them outside the parts' groups.

use rhai::Token;

use super::document::Doc;
use super::tokens::{Code, Comment, Tokens};

pub(super) struct Cursor<'a> {
    code: &'a [Code<'a>],
    position: usize,
    /// The comments that haven't been taken yet.
    comments: &'a [Comment<'a>],
}

fn opens(token: &Token) -> bool {
    use Token::{LeftBrace, LeftBracket, LeftParen, MapStart, QuestionBracket};
    matches!(token, LeftBrace | LeftBracket | LeftParen | MapStart | QuestionBracket)
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a Tokens<'a>) -> Self {
        Self { code: &tokens.code, position: 0, comments: &tokens.comments }
    }

    /// The token that is `distance` after the next one.
    pub fn ahead(&self, distance: usize) -> &'a Code<'a> {
        &self.code[(self.position + distance).min(self.code.len() - 1)]
    }

    pub fn next(&self) -> &'a Token {
        &self.ahead(0).token
    }

    pub fn previous(&self) -> &'a Code<'a> {
        &self.code[self.position.saturating_sub(1)]
    }

    /// Whether the next token is a closing bracket or the end of the file.
    pub fn is_at_end(&self) -> bool {
        matches!(self.next(), Token::RightBrace | Token::RightBracket | Token::RightParen | Token::EOF)
    }

    /// Whether there is a comment before the token that is `distance` after the next one.
    pub fn has_comment_within(&self, distance: usize) -> bool {
        self.comments.first().is_some_and(|it| it.before <= self.position + distance)
    }

    /// Passes the next token and returns its text. The comments before it are left for the one after it.
    pub fn advance(&mut self) -> &'a str {
        let text = self.ahead(0).text;
        self.position = (self.position + 1).min(self.code.len() - 1);
        text
    }

    pub fn eat(&mut self, token: &Token) -> bool {
        let is_next = self.next() == token;
        if is_next {
            self.advance();
        }
        is_next
    }

    /// Takes the next token, with the comments before it, and those after it that are followed by punctuation.
    pub fn token(&mut self) -> Doc<'a> {
        if !self.has_comment_within(1) {
            return Doc::Text(self.advance());
        }
        let mut parts = vec![Doc::Indent(vec![self.comments()])];
        parts.extend(self.inline_comments().flat_map(|it| [it, Doc::Space]));
        parts.push(Doc::Text(self.advance()));
        let is_punctuation = self.is_at_end()
            || self.next().precedence().is_some()
            || matches!(self.next(), Token::Comma | Token::SemiColon | Token::Period | Token::Elvis);
        let is_on_this_line = self.pending().iter().all(|it| !it.starts_line && !it.ends_line);
        if is_punctuation && is_on_this_line && !opens(&self.previous().token) {
            parts.extend(self.inline_comments().flat_map(|it| [Doc::Space, it]));
        }
        Doc::Concat(parts)
    }

    /// Takes the next token and adds a space.
    pub fn word(&mut self) -> Doc<'a> {
        Doc::Concat(vec![self.token(), Doc::Space])
    }

    /// Takes the comments before the next token, except those on its own line. If there are any, a line break follows.
    pub fn comments(&mut self) -> Doc<'a> {
        let count = self.pending().iter().rposition(|it| it.ends_line).map_or(0, |last| last + 1);
        let line = |is_blank| if is_blank { Doc::BlankLine } else { Doc::HardLine };
        let (mut parts, mut is_line_full) = (Vec::new(), false);
        let mut starts_bracket = self.position > 0 && opens(&self.previous().token);
        for comment in self.take_comments(count) {
            if comment.starts_line || is_line_full {
                parts.push(line(comment.follows_blank_line && !starts_bracket));
            }
            parts.push(Doc::Comment(comment.text));
            is_line_full = comment.text.starts_with("//");
            starts_bracket &= !comment.starts_line;
        }
        if count > 0 {
            parts.push(line(self.follows_blank_line() && !starts_bracket && !self.is_at_end()));
        }
        Doc::Concat(parts)
    }

    /// Takes all the comments before the next token, as text within a line.
    pub fn inline_comments(&mut self) -> impl Iterator<Item = Doc<'a>> + use<'a> {
        self.take_comments(self.pending().len()).iter().map(|it| Doc::Text(it.text))
    }

    /// What goes between two items: their comments, and then a blank line if the source has one, or else `line`.
    pub fn between(&mut self, line: Doc<'a>) -> Doc<'a> {
        Doc::Concat(vec![self.comments(), if self.follows_blank_line() { Doc::BlankLine } else { line }])
    }

    /// Takes an opening bracket, what `contents` reads, and the closing bracket. `line` makes the break inside each.
    pub fn bracketed(
        &mut self,
        line: fn() -> Doc<'a>,
        contents: impl FnOnce(&mut Self) -> Vec<Doc<'a>>,
    ) -> Doc<'a> {
        let (open, first_comments) = (self.token(), self.comments());
        let mut contents = contents(self);
        if self.has_comment_within(0) {
            contents.push(self.comments());
        }
        for comment in self.inline_comments() {
            contents.extend((!contents.is_empty()).then_some(Doc::Space).into_iter().chain([comment]));
        }
        if contents.is_empty() && !first_comments.is_multiline() {
            return Doc::Concat(vec![open, self.token()]);
        }
        let inside = Doc::Indent(vec![first_comments, line(), Doc::Concat(contents)]);
        Doc::Concat(vec![open, inside, line(), self.token()])
    }

    /// Whether a blank line is above the next token, or above the comments on its line.
    fn follows_blank_line(&self) -> bool {
        self.pending().first().map_or(self.ahead(0).follows_blank_line, |it| it.follows_blank_line)
    }

    fn pending(&self) -> &'a [Comment<'a>] {
        &self.comments[..self.comments.partition_point(|it| it.before <= self.position)]
    }

    fn take_comments(&mut self, count: usize) -> &'a [Comment<'a>] {
        self.comments.split_off(..count).unwrap_or_default()
    }
}
