//! Formulas over comparisons of unknown values with constants, and a bounded search for a way to make them true.

use std::cell::Cell;
use std::cmp::Ordering;
use std::sync::Arc;

use crate::lang::ops::Binary;

/// A search that takes more steps than this assumes that its formulas can be true.
const MAX_STEPS: usize = 2000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    Unit,
    Bool(bool),
    Number(f64),
    Text(Arc<str>),
    /// Any value that is unequal to all constants and has no order with them, such as other text or NaN.
    Other,
}

/// The values that an unknown can have.
#[derive(Clone, Debug)]
pub(super) enum Domain {
    Any,
    Only(Vec<Scalar>),
    Numbers { least: f64, most: f64, are_whole: bool, is_optional: bool },
}

impl Domain {
    fn allows(&self, value: &Scalar) -> bool {
        match (self, value) {
            (Self::Any, _) => true,
            (Self::Only(values), _) => values.contains(value),
            (&Self::Numbers { least, most, are_whole, .. }, Scalar::Number(number)) => {
                (least..=most).contains(number) && (!are_whole || number.fract() == 0.0)
            }
            (Self::Numbers { is_optional, .. }, _) => *is_optional && *value == Scalar::Unit,
        }
    }
}

/// `unknown OPERATOR constant`, where the operator is `==` or an ordering.
#[derive(Debug)]
pub(super) struct Comparison {
    pub unknown: usize,
    pub operator: Binary,
    pub constant: Scalar,
    /// It belongs to the comparison and not to the unknown, because a guard can narrow a type.
    pub domain: Domain,
}

impl Comparison {
    fn holds(&self, value: &Scalar) -> bool {
        let order = match (value, &self.constant) {
            (Scalar::Number(left), Scalar::Number(right)) => left.partial_cmp(right),
            _ => None,
        };
        match self.operator {
            Binary::Less => order.is_some_and(Ordering::is_lt),
            Binary::LessOrEqual => order.is_some_and(Ordering::is_le),
            Binary::Greater => order.is_some_and(Ordering::is_gt),
            Binary::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
            _ => *value == self.constant,
        }
    }

    /// Values to try. If any value satisfies several comparisons, one of theirs does, since those include each end
    /// of every range.
    fn candidates(&self) -> impl Iterator<Item = Scalar> {
        let (listed, bounds) = match &self.domain {
            Domain::Any => (&[][..], None),
            Domain::Only(values) => (values.as_slice(), None),
            Domain::Numbers { least, most, .. } => (&[][..], Some([*least, *most])),
        };
        let constant = if let Scalar::Number(number) = self.constant { Some(number) } else { None };
        let around = |it: f64| [it, it.next_down(), it.next_up(), it.ceil() - 1.0, it.floor() + 1.0];
        let numbers =
            constant.into_iter().chain(bounds.into_iter().flatten()).flat_map(around).map(Scalar::Number);
        [self.constant.clone(), Scalar::Other, Scalar::Unit]
            .into_iter()
            .chain(numbers)
            .chain(listed.iter().cloned())
    }
}

/// A formula of a [`Logic`], or its negation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Formula {
    position: usize,
    is_negated: bool,
}

impl Formula {
    pub const TRUE: Self = Self { position: 0, is_negated: false };

    pub const fn not(self) -> Self {
        self.negated_if(true)
    }

    pub const fn negated_if(self, negates: bool) -> Self {
        Self { is_negated: self.is_negated != negates, ..self }
    }
}

enum Node {
    All(Vec<Formula>),
    Comparison(Comparison),
}

/// Holds the formulas, which share their parts.
pub(super) struct Logic {
    nodes: Vec<Node>,
    /// The steps that all searches have taken.
    steps: Cell<usize>,
}

/// The comparisons that a search has assumed, each with its result.
type Assumed<'a> = Vec<(&'a Comparison, bool)>;

impl Logic {
    pub fn new() -> Self {
        Self { nodes: vec![Node::All(Vec::new())], steps: Cell::new(0) }
    }

    pub fn steps(&self) -> usize {
        self.steps.get()
    }

    fn add(&mut self, node: Node) -> Formula {
        self.nodes.push(node);
        Formula { position: self.nodes.len() - 1, is_negated: false }
    }

    pub fn comparison(&mut self, comparison: Comparison) -> Formula {
        self.add(Node::Comparison(comparison))
    }

    pub fn all(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Formula {
        self.add(Node::All(formulas.into_iter().collect()))
    }

    pub fn any(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Formula {
        self.all(formulas.into_iter().map(Formula::not)).not()
    }

    /// Returns false only if no values make all the formulas true.
    pub fn is_possible(&self, formulas: &[Formula]) -> bool {
        self.search(formulas.to_vec(), Vec::new(), &mut Vec::new(), self.steps() + MAX_STEPS)
    }

    /// Assumes all that is `required`, and then tries each alternative of one of the `choices`. A choice is a list of
    /// formulas of which one must be false.
    fn search<'a>(
        &'a self,
        mut required: Vec<Formula>,
        mut choices: Vec<&'a [Formula]>,
        assumed: &mut Assumed<'a>,
        last_step: usize,
    ) -> bool {
        while let Some(Formula { position, is_negated }) = required.pop() {
            self.steps.update(|it| it + 1);
            if self.steps() > last_step {
                return true;
            }
            match &self.nodes[position] {
                Node::All(parts) if is_negated => choices.push(parts),
                Node::All(parts) => required.extend(parts),
                Node::Comparison(comparison) => {
                    assumed.push((comparison, !is_negated));
                    if !self.is_consistent(comparison.unknown, assumed) {
                        return false;
                    }
                }
            }
        }
        let fewest = (0..choices.len()).min_by_key(|position| choices[*position].len());
        let Some(choice) = fewest.map(|position| choices.swap_remove(position)) else { return true };
        let known = assumed.len();
        choice.iter().any(|part| {
            assumed.truncate(known);
            self.search(vec![part.not()], choices.clone(), assumed, last_step)
        })
    }

    /// Whether one value of the unknown fits all that has been assumed of it.
    fn is_consistent(&self, unknown: usize, assumed: &Assumed<'_>) -> bool {
        let relevant = || assumed.iter().rev().filter(|(it, _)| it.unknown == unknown);
        self.steps.update(|it| it + relevant().count());
        let fits = |value: Scalar| {
            relevant().all(|(it, result)| it.holds(&value) == *result && it.domain.allows(&value))
        };
        relevant().flat_map(|(it, _)| it.candidates()).any(fits)
    }
}
