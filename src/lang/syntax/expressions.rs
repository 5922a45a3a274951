//! Expressions, with Rhai's own precedence.

use rhai::Token;

use super::parser::{Parsed, Parser, syntax_error};
use super::recovery::indentation;
use super::{Expr, Kind, Literal, Name, Style};
use crate::diagnostic::{Diagnostic, Span};
use crate::lang::ops::{Binary, Unary};

fn precedence(token: &Token) -> u8 {
    token.precedence().map_or(0, u8::from)
}

pub(super) fn is_operator(token: &Token) -> bool {
    precedence(token) > 0
}

pub(super) fn binary(token: &Token) -> Option<Binary> {
    let symbol = token.is_literal().then(|| token.literal_syntax())?;
    Binary::SYMBOLS.into_iter().find_map(|(known, operator)| (known == symbol).then_some(operator))
}

fn ambiguous_power(base: &Span) -> Diagnostic {
    let negated = base.quote();
    let plain = negated[1..].trim_start();
    Diagnostic::error_from(2, "ambiguous-power", format!("`{negated} ** …` needs parentheses"))
        .at(base)
        .with_note("Rhai applies the minus before the power, unlike Python and mathematics")
        .with_hint(format!("write `-({plain} ** …)` to negate the power, or `({negated}) ** …`"))
        .with_replacement(base, format!("({})", base.text()))
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Parsed {
        self.expression_above(0)
    }

    /// Parses an expression whose operators all bind more tightly than `operator`.
    pub fn operand_of(&mut self, operator: &Token) -> Parsed {
        self.expression_above(precedence(operator) - u8::from(operator.is_bind_right()))
    }

    fn expression_above(&mut self, min_precedence: u8) -> Parsed {
        self.nested(|parser| {
            let start = parser.range.start;
            let is_negated = parser.source.text[start..].starts_with('-');
            let mut left = parser.unary()?;
            if is_negated && parser.token == Token::PowerOf {
                parser.found.push(ambiguous_power(&parser.since(start)));
            }
            let mut last = Token::EOF;
            while precedence(&parser.token) > min_precedence {
                let operator = parser.advance();
                let right = parser.right_operand(&operator)?;
                // A run of `&&` or of `||` is one node, however long.
                let continues_run = operator == last && matches!(operator, Token::And | Token::Or);
                if continues_run && let Kind::And(all) | Kind::Or(all) = &mut left.kind {
                    all.push(right);
                    left.span = parser.since(start);
                } else {
                    parser.deepen()?;
                    left = parser.combine(start, &operator, left, right);
                }
                last = operator;
            }
            Ok(left)
        })
    }

    fn right_operand(&mut self, operator: &Token) -> Parsed {
        use Token::{Comma, DoubleArrow, ExclusiveRange, RightBracket, RightParen, SemiColon};
        if *operator == ExclusiveRange
            && matches!(self.token, Comma | DoubleArrow | RightBracket | RightParen | SemiColon)
        {
            return Ok(self.finish(self.end, Kind::Literal(Literal::Int(i64::MAX))));
        }
        self.operand_of(operator)
    }

    fn combine(&self, start: usize, operator: &Token, left: Expr, right: Expr) -> Expr {
        let kind = match operator {
            Token::And => Kind::And(vec![left, right]),
            Token::Or => Kind::Or(vec![left, right]),
            Token::DoubleQuestion => Kind::Coalesce(left.into(), right.into()),
            Token::ExclusiveRange | Token::InclusiveRange => Kind::Range {
                from: left.into(),
                to: right.into(),
                inclusive: *operator == Token::InclusiveRange,
            },
            Token::NotIn => Kind::Unary(Unary::Not, self.combine(start, &Token::In, left, right).into()),
            _ => binary(operator).map_or(Kind::Invalid, |it| Kind::Binary(it, left.into(), right.into())),
        };
        self.finish(start, kind)
    }

    fn unary(&mut self) -> Parsed {
        let start = self.range.start;
        let operator = match self.token {
            Token::Minus | Token::UnaryMinus => Unary::Negate,
            Token::Plus | Token::UnaryPlus => Unary::Plus,
            Token::Bang => Unary::Not,
            _ => return self.chain(),
        };
        self.advance();
        let operand = self.nested(Self::unary)?;
        Ok(self.finish(start, Kind::Unary(operator, Box::new(operand))))
    }

    /// Parses a primary expression and any fields, indexes and method calls after it.
    fn chain(&mut self) -> Parsed {
        let start = self.range.start;
        let mut base = self.primary()?;
        let mut optional = false;
        while matches!(self.token, Token::Period | Token::Elvis | Token::LeftBracket | Token::QuestionBracket)
        {
            self.deepen()?;
            let link = self.advance();
            optional |= matches!(link, Token::Elvis | Token::QuestionBracket);
            let key = if matches!(link, Token::Period | Token::Elvis) {
                let indent = |offset| indentation(&self.source.text, offset);
                if self.is_on_new_line() && indent(self.range.start) <= indent(self.end) {
                    self.dangling_dot = Some(self.since(self.end - 1));
                }
                let name = self.name("a field or a method")?;
                if let Some(mut arguments) = self.arguments()? {
                    let span = self.since(start);
                    base = if optional {
                        self.optional_call(name, base, arguments, &span)?
                    } else {
                        arguments.insert(0, base);
                        self.call(name, arguments, Style::Method, &span)?
                    };
                    continue;
                }
                name.into()
            } else {
                let key = self.expression()?;
                self.expect(&Token::RightBracket)?;
                if optional && let Kind::Range { .. } = key.kind {
                    base = self.optional_slice(base, key, &self.since(start));
                    continue;
                }
                key
            };
            base = self.finish(start, Kind::Access { base: Box::new(base), key: Box::new(key), optional });
        }
        Ok(base)
    }

    fn arguments(&mut self) -> Parsed<Option<Vec<Expr>>> {
        if self.eat(&Token::Unit) {
            return Ok(Some(Vec::new()));
        }
        self.eat(&Token::LeftParen).then(|| self.list(&Token::RightParen, Self::expression)).transpose()
    }

    fn primary(&mut self) -> Parsed {
        let start = self.range.start;
        if let Some(literal) = self.literal() {
            self.advance();
            return Ok(self.finish(start, Kind::Literal(literal)));
        }
        let kind = match self.token {
            Token::Identifier(_) | Token::Reserved(_) if self.word().is_some() => return self.named(),
            Token::InterpolatedString(_) => self.template()?,
            Token::Pipe | Token::Or => self.nested(Self::closure)?,
            Token::Break | Token::Continue | Token::Return | Token::Throw => return self.statement(),
            _ if self.starts_block_form() || self.token == Token::Do => return self.block_form(),
            // A range may leave out its start, as in `text[..5]`.
            Token::ExclusiveRange | Token::InclusiveRange => {
                return Ok(Expr::new(Kind::Literal(Literal::Int(0)), &self.source.span(start..start)));
            }
            Token::EOF if self.is_cut_off() => {
                self.take_cursor().map_or(Kind::Invalid, |it| Kind::Name(it.text))
            }
            Token::MapStart => self.map()?,
            Token::LeftBracket => {
                self.advance();
                Kind::Array(self.list(&Token::RightBracket, Self::expression)?)
            }
            Token::LeftParen => {
                self.advance();
                let inner = if self.token == Token::RightParen {
                    Expr::unit(&self.here())
                } else {
                    self.expression()?
                };
                self.expect(&Token::RightParen)?;
                return Ok(inner);
            }
            _ => return Err(self.unexpected("a value")),
        };
        Ok(self.finish(start, kind))
    }

    fn literal(&self) -> Option<Literal> {
        Some(match &self.token {
            Token::Unit => Literal::Unit,
            Token::True => Literal::Bool(true),
            Token::False => Literal::Bool(false),
            Token::IntegerConstant(number) => Literal::Int(*number),
            Token::FloatConstant(number) => Literal::Float(*number.0),
            Token::CharConstant(character) => Literal::Char(*character),
            Token::StringConstant(text) => Literal::Text(text.as_str().into()),
            _ => return None,
        })
    }

    fn named(&mut self) -> Parsed {
        let start = self.range.start;
        let name = self.name("a name")?;
        // Rhai's functions refer to constants as `global::NAME`. Here that means the same as `NAME`.
        if name.text == "global" && self.eat(&Token::DoubleColon) {
            let constant = self.name("a constant's name")?;
            return Ok(self.finish(start, Kind::Name(constant.text)));
        }
        if let Some(arguments) = self.arguments()? {
            return self.call(name, arguments, Style::Function, &self.since(start));
        }
        let kind = match self.scope.iter().rfind(|bound| bound.name == name.text) {
            Some(bound) => Kind::Variable(bound.variable),
            None if name.text == "this" => Kind::This,
            None => Kind::Name(name.text),
        };
        Ok(Expr { kind, span: name.span })
    }

    fn template(&mut self) -> Parsed<Kind> {
        let mut parts = Vec::new();
        while !self.is_cut_off() {
            let (Token::InterpolatedString(text) | Token::StringConstant(text)) = &self.token else {
                return Err(self.unexpected("the end of the text"));
            };
            if !text.is_empty() {
                parts.push(Expr {
                    kind: Kind::Literal(Literal::Text(text.as_str().into())),
                    span: self.here(),
                });
            }
            if let Token::StringConstant(_) = self.advance() {
                break;
            }
            let start = self.range.end;
            let mut statements = self.statements()?;
            let is_plain = matches!(statements.as_slice(), [only] if !matches!(only.kind, Kind::Let(..)));
            parts.push(if is_plain {
                statements.remove(0)
            } else {
                self.finish(start, Kind::Block(statements))
            });
            if !self.is_cut_off() {
                self.lexer.resume_template();
                self.advance();
            }
        }
        Ok(Kind::Template(parts))
    }

    fn closure(&mut self) -> Parsed<Kind> {
        let parameters = match self.advance() {
            Token::Or => Vec::new(),
            _ => self.list(&Token::Pipe, Self::parameter)?,
        };
        self.in_loop = false;
        Ok(Kind::Closure { parameters, body: Box::new(self.statement()?) })
    }

    fn map(&mut self) -> Parsed<Kind> {
        self.advance();
        let mut entries = self.list(&Token::RightBrace, |parser| {
            let key = match &parser.token {
                Token::StringConstant(text) => {
                    let key = Name { text: text.to_string(), span: parser.here() };
                    parser.advance();
                    key
                }
                _ => parser.name("a key")?,
            };
            parser.expect(&Token::Colon)?;
            Ok((key, parser.expression()?))
        })?;
        entries.sort_by(|left, right| left.0.text.cmp(&right.0.text));
        if let Some([_, (key, _)]) = entries.windows(2).find(|pair| pair[0].0.text == pair[1].0.text) {
            return Err(syntax_error(format!("the key `{}` appears twice", key.text), &key.span));
        }
        let (keys, values): (Vec<Expr>, Vec<Expr>) =
            entries.into_iter().map(|(key, it)| (key.into(), it)).unzip();
        Ok(Kind::Map([self.finish(self.end, Kind::Array(keys))].into_iter().chain(values).collect()))
    }
}
