//! Collects the constants that a declaration compares its inputs with. Its behaviour is most likely to change
//! at these values.

use std::collections::BTreeSet;

use super::{Node, Op, Primitive};
use crate::data::document::Path;
use crate::data::schema::Type;
use crate::data::value::{Value, View};
use crate::lang::ops::Binary;
use crate::lang::runtime::{Input, Reads};

/// A constant, and the inputs that it is compared with.
pub(in crate::lang) type Comparison = (Value, BTreeSet<Subject>);

/// An input of a comparison: a top-level field of the state, or a path as it appears in the source.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::lang) enum Subject {
    Field(usize),
    Written(Path),
}

pub(crate) struct Thresholds {
    /// The declaration's name, if it is a feature.
    pub feature: Option<String>,
    pub reads: Reads,
    /// Each constant, with the path that it is compared with, such as `["state", "age"]`.
    pub values: Vec<(Path, Value)>,
}

pub(in crate::lang) fn collect(folded: &Node, found: &mut Vec<Comparison>) {
    folded.walk(&mut |node| {
        let compares = match node.op {
            Op::Apply(Primitive::Binary(operator), _) => {
                operator.is_ordering() || operator.is_equality() || operator == Binary::In
            }
            Op::Apply(Primitive::Call(_), _) => node.ty == Type::Bool,
            Op::Apply(Primitive::Within { .. }, _) => true,
            _ => false,
        };
        let compared = node.args.iter().enumerate().filter(|(at, _)| compares && !is_pattern(node, *at));
        for constant in compared.filter_map(|(_, argument)| argument.as_constant()) {
            let mut subjects = BTreeSet::new();
            node.args.iter().for_each(|side| gather_subjects(side, &mut subjects));
            found.push((constant, subjects));
        }
    });
}

/// Whether a call's argument is a regular expression, other than plain words in quotes. The source of such a
/// pattern isn't an example of the text that it matches.
fn is_pattern(call: &Node, argument: usize) -> bool {
    let Op::Apply(Primitive::Call(builtin), _) = call.op else { return false };
    let quoted = call.args[argument].span.text().strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    let is_plain = quoted.is_some_and(|words| words.chars().all(|it| it.is_alphanumeric() || it == ' '));
    !is_plain && builtin.parameters.get(argument).is_some_and(|(name, _)| *name == "pattern")
}

fn gather_subjects(node: &Node, subjects: &mut BTreeSet<Subject>) {
    let text = node.span.text();
    let is_path = || text.chars().all(|it| it.is_alphanumeric() || "_.?".contains(it));
    match node.op {
        Op::Read(Input::State(position)) => drop(subjects.insert(Subject::Field(position))),
        Op::Field(_) | Op::Apply(Primitive::Access { .. }, _)
            if (text.starts_with("state") || text.starts_with("observation")) && is_path() =>
        {
            subjects.insert(Subject::Written(text.replace('?', "").split('.').map(str::to_owned).collect()));
        }
        _ => node.args.iter().for_each(|inner| gather_subjects(inner, subjects)),
    }
}

impl Thresholds {
    /// A constant that is not compared directly with a field (with a feature, say) is attributed to every
    /// state or observation field, and every counter, that the declaration reads.
    pub(in crate::lang) fn new(
        comparisons: Vec<Comparison>,
        feature: Option<String>,
        reads: &Reads,
        (state, view): (&Type, View<'_>),
    ) -> Self {
        let field = |subject: Subject| match (subject, state) {
            (Subject::Written(path), _) => Some(path),
            (Subject::Field(position), Type::Object(state)) => {
                Some(vec!["state".to_owned(), state.names().nth(position)?.to_owned()])
            }
            _ => None,
        };
        let mut values = Vec::new();
        for (constant, subjects) in comparisons {
            let mut paths: Vec<Path> = subjects.into_iter().filter_map(field).collect();
            if paths.is_empty() {
                paths.extend(
                    reads
                        .paths
                        .iter()
                        .filter(|path| ["state", "observation", "counters"].contains(&&*path[0]))
                        .cloned(),
                );
            }
            let constants = if let Value::Array(_) = constant {
                view.items(constant)
            } else {
                std::slice::from_ref(&constant)
            };
            values.extend(
                paths.iter().flat_map(|path| {
                    constants.iter().take(MAX_ARRAY_ITEMS).map(|value| (path.clone(), *value))
                }),
            );
        }
        Self { feature, reads: reads.clone(), values }
    }
}

/// How many items of a constant array are used as thresholds.
const MAX_ARRAY_ITEMS: usize = 32;
