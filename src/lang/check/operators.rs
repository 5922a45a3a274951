//! The types of operators, literals and built-in functions.

use std::sync::Arc;

use super::body::Body;
use crate::data::schema::Type;
use crate::data::value::Kinds;
use crate::diagnostic::{Diagnostic, Span, suggest};
use crate::lang::builtins::{Builtin, arithmetic_type};
use crate::lang::ir::resolve::site;
use crate::lang::ir::{Node, Op, Primitive};
use crate::lang::ops::{Binary, Unary};
use crate::lang::syntax::{Expr, Kind, Style};

/// The built-ins that accept fewer types than Rhai's functions of the same name.
const WIDER_IN_RHAI: [&str; 6] = ["append", "get", "max", "min", "split", "to_int"];

/// The type of a value once it is in an array or a map. Storing a missing value is an error, so it can't be missing.
pub(super) fn stored(ty: &Type) -> Type {
    if let Type::Lookup(present) = ty { Type::clone(present) } else { ty.clone() }
}

impl Body<'_, '_> {
    pub fn primitive(&mut self, primitive: Primitive, expr: &Expr, operands: &[&Expr]) -> Node {
        let nodes = self.exprs(operands.iter().copied());
        self.operation_pitfalls(primitive, operands, &nodes, &expr.span);
        let is_guard = matches!(primitive, Primitive::Binary(operator) if operator.is_equality())
            && nodes.iter().any(|operand| operand.ty == Type::Unit);
        if !is_guard {
            nodes.iter().for_each(|operand| self.must_not_be_lacking(operand));
        }
        let ty = match (primitive, nodes.as_slice()) {
            (Primitive::Unary(Unary::Not), _) => self.type_if_valid(&nodes, Kinds::BOOL, Type::Bool),
            (Primitive::Unary(_), [operand]) => {
                self.type_if_valid(&nodes, Kinds::NUMBER, arithmetic_type(std::slice::from_ref(&operand.ty)))
            }
            (Primitive::Binary(operator), [left, right]) => self.binary(operator, left, right, &expr.span),
            (Primitive::Within { .. }, _) => self.type_if_valid(&nodes, Kinds::NUMBER, Type::Bool),
            (Primitive::Array, items) => {
                Type::array(Type::join_all(&items.iter().map(|item| stored(&item.ty)).collect::<Vec<_>>()))
                    .bounded()
            }
            (Primitive::Map, [_, values @ ..]) => {
                let keys = operands[0].children().into_iter().filter_map(Expr::text);
                Type::record(keys.zip(values.iter().map(|value| stored(&value.ty)))).bounded()
            }
            (Primitive::Template, parts) => self.type_if_valid(parts, Kinds::PRESENT, Type::Text),
            (Primitive::Call(builtin), arguments) => self.builtin(builtin, expr, arguments),
            _ => Type::Never,
        };
        Node::new(Op::Apply(primitive, Arc::new(site(expr, operands))), nodes, ty, &expr.span)
    }

    /// Checks each operand against `needs`. Returns `result` if all can match, and otherwise `Never`.
    pub fn type_if_valid<'n>(
        &mut self,
        operands: impl IntoIterator<Item = &'n Node>,
        needs: Kinds,
        result: Type,
    ) -> Type {
        let errors = operands.into_iter().filter(|operand| !self.need(operand, needs)).count();
        if errors == 0 { result } else { Type::Never }
    }

    fn binary(&mut self, operator: Binary, left: &Node, right: &Node, span: &Span) -> Type {
        let types = [left.ty.present().clone(), right.ty.present().clone()];
        let both = [left, right];
        match (operator, &types) {
            (Binary::In, _) => self.membership(right, left, span),
            _ if operator.is_equality() => {
                self.comparable((&left.ty, &left.span), (&right.ty, &right.span), span);
                Type::Bool
            }
            _ if operator.is_ordering() => {
                if self.check_same_kind((&left.ty, &left.span), (&right.ty, &right.span), span) {
                    self.type_if_valid(both, Kinds::NUMBER | Kinds::TEXT, Type::Bool);
                }
                Type::Bool
            }
            (Binary::Add, [Type::Array(item), more]) => {
                let more = match more {
                    Type::Array(_) if right.ty != Type::Unit && !matches!(right.ty, Type::Optional(_)) => {
                        more.item()
                    }
                    // Only the second check lets this run. If the value is `()`, that is what is added.
                    Type::Array(_) if self.lowers => more.item().optional(),
                    Type::Array(_) => self.type_if_valid([right], Kinds::ARRAY, more.item()),
                    _ => stored(&right.ty),
                };
                self.type_if_valid([left], Kinds::ARRAY, Type::array(item.join(&more)).bounded())
            }
            (Binary::Add, [Type::Object(first), Type::Object(second)]) => {
                self.type_if_valid(both, Kinds::MAP, Type::Object(Arc::new(first.overlaid(second))))
            }
            (Binary::Add, [Type::Dynamic, _] | [Type::Object(_), Type::Dynamic]) => {
                self.type_if_valid(both, Kinds::PRESENT, Type::Dynamic)
            }
            (Binary::Add, _) if types.iter().any(Type::is_text) => {
                self.type_if_valid(both, Kinds::TEXT | Kinds::NUMBER | Kinds::BOOL, Type::Text)
            }
            (Binary::Add, [_, Type::Dynamic]) => self.type_if_valid(both, Kinds::PRESENT, Type::Dynamic),
            (Binary::Add, [Type::Never, _] | [_, Type::Never]) => {
                self.type_if_valid(both, Kinds::PRESENT, Type::Never)
            }
            (Binary::Subtract, [first, second]) if first.is_text() && second.is_text() => {
                let message =
                    format!("`{}` is text, so nothing can be subtracted from it", left.span.quote());
                let hint = "`replace(part, \"\")` removes a part of text, and `parse_float` reads a number";
                self.fail("type", message, span, Some(hint.to_owned())).ty
            }
            (Binary::Divide, [Type::Int, Type::Int]) => {
                let (dividend, divisor) = (left.span.quote(), right.span.quote());
                let converted = (&left.span, format!("to_float({})", left.span.text()));
                let (hint, (place, text)) = match right.as_constant() {
                    Some(_) if divisor.parse::<i64>().is_ok() => {
                        (format!("write `{divisor}.0`"), (&right.span, format!("{divisor}.0")))
                    }
                    // The divisor's span leaves out any parentheses around it.
                    _ if right.span.range().end < span.range().end && span.text().ends_with(')') => {
                        (format!("write `to_float({dividend}) / ({divisor})`"), converted)
                    }
                    _ => (format!("write `to_float({dividend}) / {divisor}`"), converted),
                };
                let message = "an integer divided by an integer would lose its fraction";
                let error =
                    Diagnostic::error("integer-division", message).at(span).with_replacement(place, text);
                self.report(error.with_hint(format!("{hint}; `to_int` drops the fraction on purpose")));
                Type::Float
            }
            (Binary::Divide, _) => self.type_if_valid(both, Kinds::NUMBER, Type::Float),
            _ if operator.is_arithmetic() => self.type_if_valid(both, Kinds::NUMBER, arithmetic_type(&types)),
            (Binary::BitAnd | Binary::BitOr | Binary::BitXor, _) if types.contains(&Type::Bool) => {
                self.type_if_valid(both, Kinds::BOOL, Type::Bool)
            }
            (_, [Type::Dynamic, Type::Dynamic]) => Type::Dynamic,
            _ => self.type_if_valid(both, Kinds::INT, Type::Int),
        }
    }

    fn check_same_kind(&mut self, left: (&Type, &Span), right: (&Type, &Span), span: &Span) -> bool {
        let (left_type, right_type) = (left.0.present(), right.0.present());
        let are_alike = left_type.kinds().comparable().overlaps(right_type.kinds());
        if !are_alike {
            let mut unquoted = [left.1, right.1]
                .into_iter()
                .filter_map(|side| Some((side, side.text().strip_prefix('"')?.strip_suffix('"')?)));
            let is_plain =
                |(_, text): &(&Span, &str)| text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok();
            let (hint, fix) = match unquoted.next().filter(is_plain) {
                Some((side, plain)) => {
                    (format!("remove the quotes: `{plain}`"), Some((side, plain.to_owned())))
                }
                None if left_type.is_text() && right_type.is_number() => (
                    format!("if the text holds a number, write `parse_float({})`", left.1.quote()),
                    Some((left.1, format!("parse_float({})", left.1.text()))),
                ),
                None => ("they could never be equal; compare like with like".to_owned(), None),
            };
            let message = format!(
                "`{}` is {left_type} and `{}` is {right_type}, so they can't be compared",
                left.1.quote(),
                right.1.quote()
            );
            self.fail("type", message, span, Some(hint));
            if let Some((side, text)) = fix {
                self.fix(|error| error.with_replacement(side, text));
            }
        }
        are_alike
    }

    fn comparable(&mut self, left: (&Type, &Span), right: (&Type, &Span), span: &Span) {
        self.record_expectation(left.0, right.1);
        self.record_expectation(right.0, left.1);
        if !self.check_same_kind(left, right, span) {
            return;
        }
        let (Type::Enum(first), Type::Enum(second)) = (left.0.present(), right.0.present()) else { return };
        let ((known, subject), (stray, place)) = if first.declared {
            ((first, left.1), (second, right.1))
        } else {
            ((second, right.1), (first, left.1))
        };
        if let Some(word) =
            stray.words.first().filter(|_| known.declared && known.words.is_disjoint(&stray.words))
        {
            let hint = suggest(word, known.words.iter().map(|word| &**word));
            self.fail("unknown-value", format!("`{}` is never \"{word}\"", subject.quote()), place, hint);
        }
    }

    /// Checks `item in container`.
    fn membership(&mut self, container: &Node, item: &Node, span: &Span) -> Type {
        self.need(container, Kinds::ARRAY | Kinds::MAP | Kinds::TEXT);
        match (container.ty.present(), &container.op) {
            (_, Op::Apply(Primitive::Array, _)) => {
                for listed in container
                    .args
                    .iter()
                    .filter(|listed| listed.ty.is_text() || container.ty.item() != Type::Dynamic)
                {
                    self.comparable((&item.ty, &item.span), (&listed.ty, &listed.span), span);
                }
            }
            (Type::Array(listed), _)
                if let Type::Enum(words) = &**listed
                    && !words.declared
                    && self.is_tag(item) =>
            {
                for word in &words.words {
                    let word = Type::words([&**word], false);
                    self.comparable((&item.ty, &item.span), (&word, &container.span), span);
                }
            }
            (Type::Array(listed), _) => {
                self.comparable((listed, &container.span), (&item.ty, &item.span), span)
            }
            (Type::Object(_) | Type::Text | Type::Formatted | Type::Enum(_), _) => {
                self.need(item, Kinds::TEXT);
            }
            _ => {}
        }
        Type::Bool
    }

    fn builtin(&mut self, builtin: &Builtin, call: &Expr, arguments: &[Node]) -> Type {
        match (builtin.name, arguments, &call.kind) {
            ("contains", [container, item], _) => return self.membership(container, item, &call.span),
            ("push", [receiver, _], Kind::Call { style, .. }) if *style != Style::InPlace => {
                let message = format!("`{}` can't be changed", receiver.span.quote());
                let hint = "copy it into a variable with `let`, or make a longer array with `+`".to_owned();
                return self.fail("read-only", message, &receiver.span, Some(hint)).ty;
            }
            _ => {}
        }
        let (first_new, pairs) = (self.pass.diagnostics.len(), arguments.iter().zip(builtin.parameters));
        let errors = pairs.filter(|(argument, (_, needs))| !self.need(argument, *needs)).count();
        if errors > 0 && WIDER_IN_RHAI.contains(&builtin.name) {
            let note = format!("rules have only {}, not Rhai's forms for other types", builtin.signature());
            let found = self.pass.diagnostics.split_off(first_new);
            self.pass.diagnostics.extend(found.into_iter().map(|error| error.with_note(&note)));
        }
        if errors > 0
            || arguments.iter().any(|argument| argument.ty == Type::Never)
            || !self.graph_arguments(builtin, arguments)
        {
            return Type::Never;
        }
        if let Some(array) = arguments.first().filter(|_| builtin.items != Kinds::ANY) {
            let item = array.ty.item();
            let (message, hint) = match item {
                Type::Optional(_) | Type::Unit => {
                    ("may be `()`".to_owned(), "leave those out with `present()`")
                }
                _ => (format!("are {item}, not {}", builtin.items), "`map` can pick a field of each"),
            };
            if matches!(item, Type::Optional(_)) && !self.lowers || !item.kinds().overlaps(builtin.items) {
                let message = format!("the items of `{}` {message}", array.span.quote());
                return self.fail("type", message, &array.span, Some(hint.to_owned())).ty;
            }
        }
        let ty =
            (builtin.returns)(&arguments.iter().map(|argument| stored(&argument.ty)).collect::<Vec<_>>());
        // Compiled code is fastest when each value of an enum is a symbol.
        if let Type::Enum(words) = ty.present() {
            words.words.iter().for_each(|word| _ = Arc::make_mut(self.checker.constants).intern(word));
        }
        ty.bounded()
    }
}
