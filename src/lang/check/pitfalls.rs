//! Lints for code that type-checks but would fail or mislead. Each is a warning in format 1, and an error
//! from format 2.

use super::body::{Body, Opaque};
use crate::data::schema::Type;
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Span};
use crate::lang::ir::{Node, Op, Primitive};
use crate::lang::ops::Binary;
use crate::lang::ops::each::Each;
use crate::lang::syntax::{Expr, Kind, Literal, Name};

/// Rhai's methods that take a function, other than those of [`Each`].
const TAKE_FUNCTIONS: [&str; 7] = ["dedup", "drain", "find_map", "for_each", "reduce_rev", "retain", "sort"];

impl Body<'_, '_> {
    fn pitfall(&mut self, code: &'static str, message: String, span: &Span, hint: impl Into<String>) {
        self.report(Diagnostic::error_from(2, code, message).at(span).with_hint(hint));
    }

    /// Records that the node evaluates to a function or a range.
    pub fn opaque(&mut self, kind: Opaque, node: Node) -> Node {
        self.pass.opaque_expressions.push((node.span.clone(), kind));
        node
    }

    pub fn opaque_kind(&self, node: &Node) -> Option<Opaque> {
        match node.op {
            Op::Local(local) => self.pass.opaque_locals.get(&local).copied(),
            Op::Foreign => self.pass.opaque_expressions.iter().find(|it| it.0 == node.span).map(|it| it.1),
            _ => None,
        }
    }

    /// Reports a function or a range that is used where a data value is required.
    pub fn must_be_data(&mut self, node: &Node) {
        let (what, hint) = match self.opaque_kind(node) {
            Some(Opaque::Function) => {
                ("a function", "keep it in a variable, `call` it, or pass it to a function")
            }
            Some(Opaque::Range) => {
                ("a range", "use it in `for`, after `in`, to index text, or with `start()` and `end()`")
            }
            None => return,
        };
        self.pitfall(
            "type",
            format!("`{}` is {what}, which can't be used here", node.span.quote()),
            &node.span,
            hint,
        );
    }

    pub fn operation_pitfalls(
        &mut self,
        primitive: Primitive,
        written: &[&Expr],
        operands: &[Node],
        span: &Span,
    ) {
        let container = match primitive {
            Primitive::Binary(Binary::In) => Some(1),
            Primitive::Call(builtin) if builtin.name == "contains" => Some(0),
            _ => None,
        };
        for (position, operand) in operands.iter().enumerate() {
            if container != Some(position) || self.opaque_kind(operand) != Some(Opaque::Range) {
                self.must_be_data(operand);
            }
        }
        match (primitive, operands, container) {
            (_, _, Some(position)) => {
                self.key_without_value(&operands[position], written[1 - position], span)
            }
            (Primitive::Binary(operator), [left, right], _) if operator.is_ordering() => {
                self.text_order(left, right, span)
            }
            (Primitive::Binary(operator), [left, right], _) if operator.is_equality() => {
                self.float_equality(left, right, span)
            }
            (Primitive::Call(builtin), ..)
                if builtin.name == "type_of"
                    && matches!(written[0].kind, Kind::Literal(Literal::Char(_))) =>
            {
                let message = "a character is text here, so its type isn't \"char\" as in Rhai".to_owned();
                self.pitfall("type", message, span, "test for text whose `len()` is 1");
            }
            _ => {}
        }
    }

    /// Reports `array.map("double")`, which Rhai treats as a call of the function with that name.
    pub fn function_named_by_text(&mut self, method: &Name, arguments: &[Expr]) {
        let mut methods = Each::NAMES.iter().map(|(name, _)| *name).chain(TAKE_FUNCTIONS);
        if let Some((argument, name)) = arguments.get(1).and_then(|it| Some((it, it.text()?)))
            && methods.any(|it| it == method.text)
            && self.checker.module.functions.iter().any(|function| function.name.text == name)
        {
            let message = "a function can't be named by text".to_owned();
            self.pitfall("type", message, &argument.span, format!("remove the quotes: `{name}`"));
            self.fix(|error| error.with_replacement(&argument.span, name));
        }
    }

    fn key_without_value(&mut self, map: &Node, key: &Expr, span: &Span) {
        if let (Type::Object(object), Some(key)) = (&map.ty, key.text())
            && object.fields.get(key) == Some(&Type::Unit)
        {
            let message =
                format!("this is always false, unlike in Rhai, because the value under `{key}` is `()`");
            self.pitfall("type", message, span, "look for the key in the map's `keys()`");
        }
    }

    /// Reports `<` and the like on plain text fields, which often hold amounts, versions or times.
    fn text_order(&mut self, left: &Node, right: &Node, span: &Span) {
        let view = self.checker.constants.view();
        let spells_number =
            |node: &Node| node.as_constant().is_some_and(|it| view.text(it).parse::<f64>().is_ok());
        let misleads = |(one, other): &(&Node, &Node)| {
            is_text_field(one) && (is_text_field(other) || spells_number(other))
        };
        let Some((field, _)) = [(left, right), (right, left)].into_iter().find(misleads) else { return };
        let field = field.span.quote();
        let message =
            format!("`{field}` is plain text, so it is ordered by its characters: \"10\" is less than \"9\"");
        let hint = format!(
            "give it `format: decimal`, `date` or `date-time` in the schema, or write `parse_float({field})`; \
             `to_string({field})` asks for the order of text"
        );
        self.pitfall("text-order", message, span, hint);
    }

    /// Reports `a + b == 0.3`. Rhai allows for rounding there, and rules compare exactly.
    fn float_equality(&mut self, left: &Node, right: &Node, span: &Span) {
        let is_computed =
            |node: &Node| node.ty == Type::Float && matches!(node.op, Op::Apply(Primitive::Binary(_), _));
        // A float holds halves, quarters and so on exactly, but not tenths.
        let is_inexact = |node: &Node| matches!(node.as_constant(), Some(Value::Float(it)) if (it * 1_048_576.0).fract() != 0.0);
        if is_computed(left) && is_inexact(right) || is_computed(right) && is_inexact(left) {
            let message = "floats are compared exactly, so rounding can make these unequal".to_owned();
            self.pitfall(
                "float-equality",
                message,
                span,
                "`round` the result to some digits first, or compare with `<=` or `>=`",
            );
        }
    }
}

/// Whether the node reads plain text from a field or a feature, as opposed to computing it.
fn is_text_field(node: &Node) -> bool {
    match (&node.op, node.args.as_slice()) {
        _ if *node.ty.present() != Type::Text => false,
        (Op::Read(_) | Op::Field(_), _) => true,
        (Op::Apply(Primitive::Access { .. }, _), [base, _]) => matches!(base.ty.present(), Type::Object(_)),
        (Op::Coalesce, [value, _]) => is_text_field(value),
        _ => false,
    }
}
