//! Turns conditions into formulas. An expression that isn't understood becomes an unknown, which equal expressions share.
//!
//! Of the params, only numbers that are compared with something else are taken at their value. Any other test of a
//! param, such as `params.enabled` or `state.user in params.blocked`, is a switch that a deployment is meant to set.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Variant;
use super::logic::{Comparison, Domain, Formula, Logic, Scalar};
use crate::data::document::Path;
use crate::data::schema::{Allowed, Type};
use crate::data::value::{Arena, Heaps, Value};
use crate::lang::ir::{Checked, Locals, Node, Op, Primitive};
use crate::lang::ops::{Binary, Unary};
use crate::lang::runtime::{Input, slot};
use crate::lang::syntax::Declaration;

/// Above this, a float can't tell a whole number from the next.
const LARGEST_EXACT: f64 = 4e15;

/// What is known of an expression's value.
#[derive(Clone, Default)]
struct Term {
    /// The same for expressions that are written alike, and so have the same value.
    unknown: usize,
    value: Option<Value>,
    is_from_params: bool,
    /// The field of the state that it is.
    field: Option<Path>,
    /// When it is true, if it is a boolean that is made of others.
    formula: Option<Formula>,
}

pub(super) struct Conditions<'a> {
    pub logic: Logic,
    variant: &'a Variant<'a>,
    /// Holds the values that are worked out from constants.
    arena: Arena,
    /// The number of each unknown, by its operation and the numbers of its operands.
    unknowns: HashMap<(String, Vec<usize>), usize>,
    bounds: HashMap<Path, (f64, f64)>,
    /// `params`, and the name of each constant that reads it.
    param_names: HashSet<&'a str>,
    /// By the debug form of each feature's input.
    features: HashMap<String, Term>,
    /// The rest is about the current declaration.
    locals: Locals,
    bound_locals: HashMap<usize, Term>,
    reads_variable_params: bool,
}

impl<'a> Conditions<'a> {
    pub fn new(variant: &'a Variant<'a>) -> Self {
        let leaves = variant.state.leaves_of(variant.constants.view(), Value::Unit).into_iter();
        let bounds = leaves.filter_map(|leaf| match leaf.allowed {
            Allowed::Numbers { least, most, .. } => Some((leaf.path, (least, most))),
            _ => None,
        });
        Self {
            logic: Logic::new(),
            variant,
            arena: Arena::default(),
            unknowns: HashMap::new(),
            bounds: bounds.collect(),
            param_names: HashSet::from(["params"]),
            features: HashMap::new(),
            locals: Locals::default(),
            bound_locals: HashMap::new(),
            reads_variable_params: false,
        }
    }

    pub fn add_constant(&mut self, written: &'a Declaration, checked: &Checked) {
        if checked.reads.overlaps(&["params"]) {
            self.param_names.insert(&written.name.text);
        }
    }

    /// A feature must be added after those that it reads.
    pub fn add_feature(&mut self, written: &Declaration, checked: &Checked) {
        self.enter(checked);
        let term = self.term(&checked.body);
        let input = self.variant.program.shared.inputs.get(&format!("features.{}", written.name.text));
        self.features.extend(input.map(|input| (format!("{input:?}"), term)));
    }

    /// Prepares for the expressions of a declaration.
    pub fn enter(&mut self, checked: &Checked) {
        let whole = checked.condition.iter().chain([&checked.body]).cloned().collect();
        self.locals = Locals::of(&Node::block(whole, &checked.body.span));
        self.bound_locals.clear();
        self.reads_variable_params = self.variant.variable_params.iter().any(|it| checked.reads.overlaps(it));
    }

    /// Notes the value of a variable, if the statement declares one that never changes.
    pub fn bind(&mut self, statement: &Node) {
        if let (Op::Set(local), [value]) = (&statement.op, statement.args.as_slice())
            && self.locals.is_immutable(*local)
        {
            let term = self.term(value);
            self.bound_locals.insert(*local, term);
        }
    }

    pub fn formula(&mut self, node: &Node) -> Formula {
        let term = self.term(node);
        self.truth(&term)
    }

    /// The node's value, if it is text that doesn't depend on params.
    pub fn text(&mut self, node: &Node) -> Option<Arc<str>> {
        let term = self.term(node);
        if let Some(Scalar::Text(text)) = self.scalar(&term) { Some(text) } else { None }
    }

    pub fn is_listed_option(&self, id: &str) -> bool {
        let symbol = self.variant.constants.symbol(id);
        symbol.is_some_and(|it| self.variant.program.option_table.positions.contains_key(&it))
    }

    fn truth(&mut self, term: &Term) -> Formula {
        match (term.formula, self.scalar(term)) {
            (Some(formula), _) => formula,
            (_, Some(Scalar::Bool(truth))) => Formula::TRUE.negated_if(!truth),
            _ => self.is_true(term.unknown),
        }
    }

    fn is_true(&mut self, unknown: usize) -> Formula {
        let (operator, constant) = (Binary::Equal, Scalar::Bool(true));
        self.logic.comparison(Comparison { unknown, operator, constant, domain: Domain::Any })
    }

    fn unknown(&mut self, operation: &str, operands: Vec<usize>) -> usize {
        let next = self.unknowns.len();
        *self.unknowns.entry((operation.to_owned(), operands)).or_insert(next)
    }

    /// A term that is like no other.
    fn opaque(&mut self) -> Term {
        Term { unknown: self.unknown("", vec![self.unknowns.len()]), ..Term::default() }
    }

    fn term(&mut self, node: &Node) -> Term {
        match (&node.op, node.args.as_slice()) {
            (Op::Read(input @ Input::Constant(value)), _) => {
                // A constant may be written as `global::NAME`.
                let name = node.span.text().rsplit(':').next().unwrap_or_default().trim();
                let is_from_params = self.param_names.contains(name);
                let value = Some(*value).filter(|_| !(is_from_params && self.reads_variable_params));
                let unknown =
                    if is_from_params { self.unknown(name, Vec::new()) } else { self.input(*input).unknown };
                Term { unknown, value, is_from_params, ..Term::default() }
            }
            (Op::Read(input), _) => self.input(*input),
            (Op::Local(local), _) if let Some(term) = self.bound_locals.get(local) => term.clone(),
            (Op::Body, [body]) if !body.may_jump_out() => self.term(body),
            (Op::Block, [statements @ .., last]) if !node.may_jump_out() => {
                statements.iter().for_each(|it| self.bind(it));
                self.term(last)
            }
            (Op::Field(position), [record]) if let Type::Object(object) = &record.ty => {
                let (record, name) = (self.term(record), object.names().nth(*position).unwrap_or_default());
                self.field(&record, name)
            }
            (Op::Apply(Primitive::Access { .. }, _), [record, key])
                if matches!(record.ty.present(), Type::Object(_))
                    && let Some(name) = self.text(key) =>
            {
                let record = self.term(record);
                self.field(&record, &name)
            }
            (Op::Apply(Primitive::Helper(_) | Primitive::Library(_), _), _) => self.opaque(),
            (Op::Apply(primitive, _), operands) => self.apply(*primitive, operands),
            (op @ (Op::And | Op::Or | Op::Coalesce | Op::If), operands) => {
                let terms: Vec<Term> = operands.iter().map(|it| self.term(it)).collect();
                let unknown = self.unknown(&format!("{op:?}"), terms.iter().map(|it| it.unknown).collect());
                let formula = matches!(op, Op::And | Op::Or).then(|| {
                    let parts: Vec<_> = terms.iter().map(|it| self.truth(it)).collect();
                    if let Op::And = op { self.logic.all(parts) } else { self.logic.any(parts) }
                });
                Term { unknown, formula, ..Term::default() }
            }
            _ => self.opaque(),
        }
    }

    fn input(&mut self, input: Input) -> Term {
        let name = format!("{input:?}");
        if let Some(feature) = self.features.get(&name) {
            return feature.clone();
        }
        let mut term = Term { unknown: self.unknown(&name, Vec::new()), ..Term::default() };
        match (input, &self.variant.state.ty) {
            (Input::Slot(slot::STATE), _) => term.field = Some(Vec::new()),
            (Input::State(position), Type::Object(object)) => {
                let state = self.input(Input::Slot(slot::STATE));
                return self.field(&state, object.names().nth(position).unwrap_or_default());
            }
            _ => {}
        }
        term
    }

    fn heaps(&mut self) -> Heaps<'_> {
        Heaps { constants: self.variant.constants, borrowed: &[], arena: &mut self.arena }
    }

    fn field(&mut self, record: &Term, name: &str) -> Term {
        Term {
            unknown: self.unknown(&format!(".{name}"), vec![record.unknown]),
            value: record.value.and_then(|it| self.heaps().view().field(it, name)),
            is_from_params: record.is_from_params,
            field: record.field.as_ref().map(|path| [path.as_slice(), &[name.to_owned()]].concat()),
            formula: None,
        }
    }

    fn apply(&mut self, primitive: Primitive, nodes: &[Node]) -> Term {
        let terms: Vec<Term> = nodes.iter().map(|it| self.term(it)).collect();
        let values: Option<Vec<Value>> = terms.iter().map(|it| it.value).collect();
        let mut term = Term {
            unknown: self.unknown(primitive.name(), terms.iter().map(|it| it.unknown).collect()),
            value: values.and_then(|values| primitive.apply(&mut self.heaps(), &values).ok()),
            is_from_params: terms.iter().any(|it| it.is_from_params),
            ..Term::default()
        };
        term.formula = match (primitive, terms.as_slice()) {
            (Primitive::Unary(Unary::Not), [operand]) => Some(self.truth(operand).not()),
            _ if term.value.is_some() => None,
            (Primitive::Binary(Binary::In), [item, list]) => self.membership((item, &nodes[0].ty), list),
            (Primitive::Binary(operator), [left, right])
                if operator.is_equality() || operator.is_ordering() =>
            {
                Some(self.compare(operator, (left, &nodes[0].ty), (right, &nodes[1].ty)))
            }
            (Primitive::Within { inclusive }, [item, from, to]) if nodes[0].ty == Type::Int => {
                let below = if inclusive { Binary::LessOrEqual } else { Binary::Less };
                let ends = [(Binary::GreaterOrEqual, from), (below, to)];
                let ends =
                    ends.map(|(operator, end)| self.compare(operator, (item, &Type::Int), (end, &Type::Int)));
                Some(self.logic.all(ends))
            }
            _ => None,
        };
        term
    }

    fn membership(&mut self, item: (&Term, &Type), list: &Term) -> Option<Formula> {
        let list = list.value.filter(|it| matches!(it, Value::Array(_)) && !list.is_from_params)?;
        let values = self.heaps().view().items(list).to_vec();
        let equal = |value| {
            let constant = self.scalar(&Term { value: Some(value), ..Term::default() })?;
            self.compare_with_constant(Binary::Equal, item, constant)
        };
        let alternatives: Vec<_> = values.into_iter().map(equal).collect::<Option<_>>()?;
        Some(self.logic.any(alternatives))
    }

    fn compare(&mut self, operator: Binary, left: (&Term, &Type), right: (&Term, &Type)) -> Formula {
        if operator == Binary::NotEqual {
            return self.compare(Binary::Equal, left, right).not();
        }
        let mut orders = [(operator, left, right), (mirrored(operator), right, left)];
        for (operator, subject, other) in orders {
            let constant = self.scalar(other.0);
            if let Some(formula) = constant.and_then(|it| self.compare_with_constant(operator, subject, it)) {
                return formula;
            }
        }
        // `a < b` is taken as `a - b < 0`, with the two in a fixed order.
        orders.sort_by_key(|(_, first, _)| first.0.unknown);
        let (operator, first, second) = orders[0];
        let unknown = self.unknown("difference", vec![first.0.unknown, second.0.unknown]);
        self.logic.comparison(Comparison {
            unknown,
            operator,
            constant: Scalar::Number(0.0),
            domain: Domain::Any,
        })
    }

    fn compare_with_constant(
        &mut self,
        operator: Binary,
        (term, ty): (&Term, &Type),
        constant: Scalar,
    ) -> Option<Formula> {
        match (&constant, ty.present()) {
            _ if term.value.is_some() => return None,
            (Scalar::Bool(truth), _) if *ty == Type::Bool => {
                return Some(self.truth(term).negated_if(!truth));
            }
            // Dates and decimals are compared by their meaning, and not by their characters.
            (Scalar::Text(_), Type::Formatted | Type::Dynamic) => return None,
            (Scalar::Text(_), _) if operator != Binary::Equal => return None,
            _ => {}
        }
        let domain = self.domain(term, ty);
        Some(self.logic.comparison(Comparison { unknown: term.unknown, operator, constant, domain }))
    }

    /// Only the state's schema is a promise. The type of an option's data, say, just describes today's options.
    fn domain(&self, term: &Term, ty: &Type) -> Domain {
        let is_optional = ty.may_be_absent() || term.field.is_none();
        let bounds = term.field.as_ref().and_then(|path| self.bounds.get(path)).copied();
        let (least, most) = bounds.unwrap_or((f64::MIN, f64::MAX));
        let absent = is_optional.then_some(Scalar::Unit);
        match (ty.present(), &term.field) {
            (Type::Int, _) | (Type::Float | Type::Number, Some(_)) => {
                Domain::Numbers { least, most, are_whole: *ty.present() == Type::Int, is_optional }
            }
            (Type::Enum(it), Some(_)) => {
                Domain::Only(it.words.iter().cloned().map(Scalar::Text).chain(absent).collect())
            }
            (Type::Bool, _) => {
                Domain::Only([false, true].map(Scalar::Bool).into_iter().chain(absent).collect())
            }
            _ => Domain::Any,
        }
    }

    fn scalar(&mut self, term: &Term) -> Option<Scalar> {
        Some(match term.value? {
            value if let Some(number) = value.number() => {
                Scalar::Number(Some(number).filter(|it| it.abs() < LARGEST_EXACT)?)
            }
            _ if term.is_from_params => return None,
            Value::Unit => Scalar::Unit,
            Value::Bool(truth) => Scalar::Bool(truth),
            value @ (Value::Symbol(_) | Value::Text(_)) => {
                Scalar::Text(self.heaps().view().text(value).into())
            }
            _ => return None,
        })
    }
}

/// The operator that gives the same result with its operands swapped.
fn mirrored(operator: Binary) -> Binary {
    match operator {
        Binary::Less => Binary::Greater,
        Binary::LessOrEqual => Binary::GreaterOrEqual,
        Binary::Greater => Binary::Less,
        Binary::GreaterOrEqual => Binary::LessOrEqual,
        other => other,
    }
}
