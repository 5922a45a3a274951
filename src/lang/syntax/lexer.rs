//! Wraps Rhai's lexer to give each token's byte range.

use std::ops::Range;

use rhai::{InputStream, Position, Token, TokenizeState, get_next_token};

pub(in crate::lang) struct Lexer<'a> {
    stream: Stream<'a>,
    state: TokenizeState,
    position: Position,
    /// Whether a comment has run to the end of the text.
    pub ends_in_comment: bool,
}

impl<'a> Lexer<'a> {
    /// `offset` is the start of a line or of a token.
    pub fn new(text: &'a str, offset: usize) -> Self {
        let state = TokenizeState { include_comments: true, ..TokenizeState::default() };
        Self { stream: Stream { text, offset }, state, position: Position::START, ends_in_comment: false }
    }

    pub fn next(&mut self) -> (Token, Range<usize>) {
        loop {
            let before = self.stream.offset;
            let in_template = self.state.is_within_text_terminated_by.is_some();
            let (token, _) = get_next_token(&mut self.stream, &mut self.state, &mut self.position);
            let taken = &self.stream.text[before..self.stream.offset];
            let start = if in_template { before } else { self.stream.offset - taken.trim_start().len() };
            let is_open = self.state.is_within_text_terminated_by.is_some();
            let token = match token {
                Token::Comment(_) if self.state.comment_level > 0 => {
                    // Rhai's lexer would otherwise stay in the comment, and never give the end of the text.
                    self.state.comment_level = 0;
                    unclosed("this comment is never closed")
                }
                Token::Comment(_) => {
                    self.ends_in_comment = self.stream.peek_next().is_none() && !taken.ends_with('\n');
                    continue;
                }
                Token::StringConstant(_) if is_open => unclosed("this text is never closed"),
                token => token,
            };
            return (token, start..self.stream.offset);
        }
    }

    pub fn end_operand(&mut self) {
        self.state.next_token_cannot_be_unary = true;
    }

    /// Switches to lexing code, after text that was never closed.
    pub fn leave_text(&mut self) {
        self.state.is_within_text_terminated_by = None;
    }

    /// Switches back to lexing template text, after the `}` of a `${…}`.
    pub fn resume_template(&mut self) {
        self.state.is_within_text_terminated_by = Some("`".into());
    }
}

fn unclosed(message: &str) -> Token {
    Token::LexError(Box::new(rhai::LexError::ImproperSymbol(String::new(), message.to_owned())))
}

struct Stream<'a> {
    text: &'a str,
    offset: usize,
}

impl InputStream for Stream<'_> {
    fn unget(&mut self, _: char) {
        self.offset = self.text.floor_char_boundary(self.offset.saturating_sub(1));
    }

    fn get_next(&mut self) -> Option<char> {
        self.peek_next().inspect(|next| self.offset += next.len_utf8())
    }

    fn peek_next(&mut self) -> Option<char> {
        self.text[self.offset..].chars().next()
    }
}
