//! Renders a condition with its values: `recent_mrr (0.15) < 0.2`.
//!
//! Conditions have no side effects, so each subexpression can be evaluated again to get its value.

use crate::data::value::{Kinds, Value};
use crate::diagnostic::{abridge, rounded};
use crate::lang::ops::Unary;
use crate::lang::runtime::Frame;
use crate::lang::syntax::{Expr, Kind};

type Evaluate<'a> = dyn Fn(&Expr, &mut Frame<'_>) -> Option<Value> + 'a;

pub(super) struct ConditionTracer<'a, 'f> {
    pub frame: &'a mut Frame<'f>,
    /// Evaluates a subexpression, or returns `None` if it fails.
    pub evaluate: &'a Evaluate<'a>,
    /// Whether to show each param's name beside its value, as a `require` does.
    pub names_params: bool,
    /// Looks up the definition of a boolean feature, which is expanded where it is a whole clause.
    pub bool_features: &'a dyn Fn(&str) -> Option<&'a Expr>,
}

/// How deep a trace expands boolean features that use other boolean features.
const MAX_FEATURE_DEPTH: usize = 2;

impl ConditionTracer<'_, '_> {
    /// Renders the clauses that determine the condition's result, with their values.
    pub fn trace(&mut self, condition: &Expr, depth: usize) -> String {
        match &condition.kind {
            Kind::Block(only) if only.len() == 1 => self.trace(&only[0], depth),
            Kind::And(clauses) => self.junction(clauses, true, depth),
            Kind::Or(clauses) => self.junction(clauses, false, depth),
            Kind::Unary(Unary::Not, inner) if inner.span != condition.span => {
                format!("!({})", self.trace(inner, depth))
            }
            Kind::Access { base, key, .. }
                if depth < MAX_FEATURE_DEPTH
                    && matches!(&base.kind, Kind::Name(group) if group == "features")
                    && let Some((name, definition)) =
                        key.text().and_then(|name| Some((name, (self.bool_features)(name)?))) =>
            {
                let truth = self.value(condition) == Some(Value::Bool(true));
                format!("{name} ({truth}: {})", self.trace(definition, depth + 1))
            }
            _ => {
                let exact = self.rounding_hides_difference(condition);
                self.with_values(condition, exact)
            }
        }
    }

    fn value(&mut self, expr: &Expr) -> Option<Value> {
        (self.evaluate)(expr, self.frame)
    }

    fn junction(&mut self, clauses: &[Expr], is_and: bool, depth: usize) -> String {
        if let Some(deciding) = clauses.iter().find(|clause| self.value(clause) != Some(Value::Bool(is_and)))
        {
            return self.trace(deciding, depth);
        }
        let traces: Vec<String> = clauses.iter().map(|clause| self.trace(clause, depth)).collect();
        traces.join(if is_and { " && " } else { " || " })
    }

    /// Whether rounding would make the two sides of a comparison look the same.
    fn rounding_hides_difference(&mut self, comparison: &Expr) -> bool {
        let Kind::Binary(_, left, right) = &comparison.kind else { return false };
        let [left, right] = [left, right].map(|side| self.value(side).and_then(Value::number));
        left != right && left.map(rounded) == right.map(rounded)
    }

    fn with_values(&mut self, expr: &Expr, exact: bool) -> String {
        let text = expr.span.text();
        let root = if let Kind::Name(root) = &expr.place().0.kind { Some(root.as_str()) } else { None };
        match &expr.kind {
            Kind::Literal(_) => return abridge(text),
            Kind::Binary(..) | Kind::Unary(..) | Kind::Coalesce(..) | Kind::Range { .. } | Kind::Array(_) => {
                return self.splice_operands(expr, exact);
            }
            Kind::And(_) | Kind::Or(_) => return self.splice_operands(expr, exact),
            // A plugin's condition is opaque, so only its arguments can be shown.
            Kind::Call { name, .. } if name.text == crate::lang::syntax::natives::CONDITION => {
                return self.splice_operands(expr, exact);
            }
            _ => {}
        }
        let name = one_line(&text.replace("features.", "").replace("state.", ""));
        let Some(value) = self.value(expr) else { return name };
        let formatted = self.format_value(value, exact);
        let is_setting = root == Some("params") && expr.place().1.iter().all(|key| key.text().is_some());
        // A param's value is clear without its name, unless it is a boolean or `()`.
        if is_setting && !self.names_params && !value.kind().overlaps(Kinds::BOOL | Kinds::UNIT) {
            return formatted;
        }
        format!("{} ({})", abridge(&name), if value.is_absent() { "none" } else { &formatted })
    }

    /// Returns the source of `expr`, with each operand replaced by its trace.
    fn splice_operands(&mut self, expr: &Expr, exact: bool) -> String {
        let (source, range) = (&expr.span.source().text, expr.span.range());
        let (mut text, mut done) = (String::new(), range.start);
        // `a !in b` is parsed as two nodes with the same span.
        for child in expr.children() {
            let inner = child.span.range();
            if done <= inner.start && inner.end <= range.end && !inner.is_empty() {
                text += &strip_comments(&source[done..inner.start]);
                text += &self.with_values(child, exact);
                done = inner.end;
            }
        }
        text + strip_comments(&source[done..range.end]).as_str()
    }

    fn format_value(&self, value: Value, exact: bool) -> String {
        let heaps = &self.frame.heaps;
        match value {
            Value::Float(number) if !exact => format!("{:?}", rounded(number)),
            _ if heaps.visit_scalars(value, &mut |_| Ok(())).is_err() => "…".to_owned(),
            _ => abridge(&format!("{:#}", heaps.view().show(value))),
        }
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Puts the source between two operands on one line, and removes its comments.
fn strip_comments(between: &str) -> String {
    let code: Vec<&str> = between.lines().map(|line| line.split("//").next().unwrap_or_default()).collect();
    let padded = one_line(&format!("<{}>", code.join(" ")));
    padded[1..padded.len() - 1].to_owned()
}
