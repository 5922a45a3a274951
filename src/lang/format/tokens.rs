//! A file's tokens and comments, with what the formatter needs to know of the white space around them.

use rhai::Token;

use crate::lang::syntax::lexer::Lexer;

pub(super) struct Tokens<'a> {
    /// The last is always `Token::EOF`.
    pub code: Vec<Code<'a>>,
    pub comments: Vec<Comment<'a>>,
}

/// A token. A template, with all of its `${…}`, counts as one.
pub(super) struct Code<'a> {
    pub token: Token,
    pub text: &'a str,
    pub follows_space: bool,
    pub follows_blank_line: bool,
}

pub(super) struct Comment<'a> {
    pub text: &'a str,
    /// The position in `Tokens::code` of the token that follows.
    pub before: usize,
    pub starts_line: bool,
    /// Whether no token follows on the line where it ends.
    pub ends_line: bool,
    pub follows_blank_line: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { code: Vec::new(), comments: Vec::new() };
        let (mut lexer, mut end) = (Lexer::new(text, 0), 0);
        loop {
            let (token, mut range) = lexer.next();
            if let Token::InterpolatedString(_) = token {
                range.end = skip_template(&mut lexer);
            }
            // A keyword that names a field ends an operand, so a `-` after it subtracts.
            if tokens.code.last().is_some_and(|it| matches!(it.token, Token::Period | Token::Elvis)) {
                lexer.end_operand();
            }
            let is_last = token == Token::EOF;
            let space = tokens.add_comments(&text[end..range.start], is_last);
            tokens.code.push(Code {
                token,
                follows_space: end < range.start,
                follows_blank_line: has_blank_line(space),
                text: &text[range.clone()],
            });
            end = range.end;
            if is_last {
                return tokens;
            }
        }
    }

    /// Adds the comments in the text between two tokens, and returns the white space after the last of them.
    fn add_comments(&mut self, mut gap: &'a str, ends_file: bool) -> &'a str {
        let first = self.comments.len();
        while let Some(start) = gap.find('/') {
            let (space, rest) = gap.split_at(start);
            let (text, after) = rest.split_at(comment_length(rest));
            let starts_line = space.contains(LINE_ENDS);
            if starts_line {
                self.end_line(first);
            }
            self.comments.push(Comment {
                text: text.trim_end(),
                before: self.code.len(),
                starts_line,
                ends_line: false,
                follows_blank_line: has_blank_line(space),
            });
            gap = after;
        }
        if ends_file || gap.contains(LINE_ENDS) {
            self.end_line(first);
        }
        gap
    }

    fn end_line(&mut self, first: usize) {
        let on_line = self.comments[first..].iter_mut().rev().take_while(|it| !it.ends_line);
        on_line.for_each(|it| it.ends_line = true);
    }
}

const LINE_ENDS: [char; 2] = ['\n', '\r'];

fn has_blank_line(space: &str) -> bool {
    space.matches('\n').nth(1).is_some()
}

/// The length of the comment at the start of `text`. Block comments nest.
fn comment_length(text: &str) -> usize {
    if !text.starts_with("/*") {
        return text.find(LINE_ENDS).unwrap_or(text.len());
    }
    let (mut depth, mut at) = (1, 2);
    while depth > 0 && at < text.len() {
        match text.as_bytes()[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    at
}

/// Reads on from a template's first `${`, and returns the offset of the template's end.
fn skip_template(lexer: &mut Lexer<'_>) -> usize {
    let mut depth = 0_usize;
    loop {
        match lexer.next() {
            (Token::LeftBrace | Token::MapStart, _) => depth += 1,
            (Token::InterpolatedString(_), _) => _ = skip_template(lexer),
            (Token::RightBrace, _) if depth > 1 => depth -= 1,
            (Token::RightBrace, _) => {
                depth = 0;
                lexer.resume_template();
                let (token, range) = lexer.next();
                if !matches!(token, Token::InterpolatedString(_)) {
                    return range.end;
                }
            }
            (Token::EOF, range) => return range.end,
            _ => {}
        }
    }
}
