//! The syntax tree of rule files, and its parser.
//!
//! The tokens come from Rhai's lexer. The parser is our own, because Rhai's trees don't say where an
//! expression ends and its parser stops at the first error. It resolves variables, and desugars `while`,
//! `switch`, `+=` and the like, so the compiler and the interpreter see the same program.

mod counters;
mod cursor;
mod declarations;
mod expressions;
pub(super) mod lexer;
pub(super) mod natives;
mod parser;
mod recovery;
mod statements;
mod sugar;

use std::sync::Arc;

pub(super) use self::counters::{CounterSyntax, PeriodSyntax};
pub(super) use self::declarations::parse;

use super::ops::{Binary, Unary};
use super::runtime::Native;
use crate::diagnostic::{Source, Span};

/// All of a policy's rule files.
#[derive(Debug, Default)]
pub(super) struct Module {
    pub declarations: Vec<Declaration>,
    pub functions: Vec<Function>,
    pub counters: Vec<CounterSyntax>,
    /// The native extensions, each with its generated declaration's source. A function has none.
    pub natives: Vec<(Arc<Native>, Option<Arc<Source>>)>,
    /// Each variable that the source names, with the place that declares it.
    pub variables: Vec<(Variable, Span)>,
    /// It is set before parsing, and the parser fills it in.
    pub cursor: Option<Cursor>,
}

impl Module {
    pub fn function(&self, name: &str, arity: usize) -> Option<usize> {
        self.functions
            .iter()
            .position(|function| function.name.text == name && function.parameters.len() == arity)
    }
}

/// Where an editor has asked for completions, and what the parser found there.
#[derive(Debug)]
pub(super) struct Cursor {
    /// An empty span, at the start of the word that is being typed.
    pub span: Span,
    /// The offset of the opening quote, if the cursor is in a string literal.
    pub quote: Option<usize>,
    /// The keywords that could come next.
    pub keywords: Vec<&'static str>,
    /// The variables in scope.
    pub variables: Vec<(String, Variable)>,
    /// Whether the parser has gone past it, so that nothing more can be written there.
    is_passed: bool,
}

impl Cursor {
    pub fn new(span: Span) -> Self {
        Self { span, quote: None, keywords: Vec::new(), variables: Vec::new(), is_passed: false }
    }
}

/// The kind of a declaration, which determines when it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Const,
    Require,
    Feature,
    /// A counter as rules read it. Its body is the key, and the pipeline looks the value up.
    Counter,
    Offer,
    Scorer,
    Rule,
    Confidence,
    Review,
    Output,
    /// An expression of a counter that runs once there is a choice: its amount, or a part of its key.
    CounterPart,
    Reward,
    Measure,
    Alert,
    Action,
    Invariant,
}

impl Stage {
    pub const ALL: [Self; 16] = [
        Self::Const,
        Self::Require,
        Self::Feature,
        Self::Counter,
        Self::Offer,
        Self::Scorer,
        Self::Rule,
        Self::Confidence,
        Self::Review,
        Self::Output,
        Self::CounterPart,
        Self::Reward,
        Self::Measure,
        Self::Alert,
        Self::Action,
        Self::Invariant,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Const => "const",
            Self::Require => "require",
            Self::Feature => "feature",
            Self::Counter | Self::CounterPart => "counter",
            Self::Offer => "offer",
            Self::Scorer => "scorer",
            Self::Rule => "rule",
            Self::Confidence => "confidence",
            Self::Review => "review",
            Self::Output => "output",
            Self::Reward => "reward",
            Self::Measure => "measure",
            Self::Alert => "alert",
            Self::Action => "action",
            Self::Invariant => "invariant",
        }
    }

    pub fn named(keyword: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|stage| stage.keyword() == keyword)
    }

    /// Whether the body runs for its effects, in order of priority.
    pub fn acts(self) -> bool {
        matches!(self, Self::Rule | Self::Review | Self::Alert | Self::Action)
    }

    /// Whether it runs while a decision is made.
    pub fn decides(self) -> bool {
        use Stage::{Confidence, Counter, Feature, Offer, Output, Review, Rule, Scorer};
        matches!(self, Feature | Counter | Offer | Scorer | Rule | Confidence | Review | Output)
    }

    /// Whether the body is a condition that must hold.
    pub fn asserts(self) -> bool {
        matches!(self, Self::Require | Self::Invariant)
    }

    /// Whether the stage runs after the decision is final, even if it chose nothing or fell back.
    pub fn follows_decision(self) -> bool {
        matches!(self, Self::Output | Self::Invariant)
    }

    pub fn follows_outcome(self) -> bool {
        matches!(self, Self::Reward | Self::Measure | Self::Alert)
    }
}

#[derive(Debug)]
pub(super) struct Declaration {
    pub stage: Stage,
    pub name: Name,
    pub description: String,
    pub source: Span,
    pub priority: i64,
    pub condition: Option<Expr>,
    pub body: Expr,
}

impl Declaration {
    /// Whether it was made from one of a counter's clauses.
    pub fn is_part_of_counter(&self) -> bool {
        self.stage == Stage::CounterPart || self.stage == Stage::Const && self.name.text.contains(' ')
    }
}

#[derive(Debug)]
pub(super) struct Function {
    pub name: Name,
    pub description: String,
    pub source: Span,
    pub parameters: Vec<Variable>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: String,
    pub span: Span,
}

/// A variable, numbered within its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variable(pub usize);

impl Variable {
    /// `this`, as the target of an assignment.
    pub const THIS: Self = Self(0);
}

#[derive(Clone, Debug)]
pub(super) struct Expr {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Literal(Literal),
    Template(Vec<Expr>),
    Array(Vec<Expr>),
    /// An array of the sorted keys, then the values.
    Map(Vec<Expr>),
    Variable(Variable),
    /// A name that is not a variable: a global such as `state`, a constant, a function, or an unknown name.
    /// It is empty at the [`Cursor`].
    Name(String),
    This,
    /// `base.key` or `base[key]`. `optional` is true from a `?.` or `?[` to the end of the chain.
    Access {
        base: Box<Expr>,
        key: Box<Expr>,
        optional: bool,
    },
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Coalesce(Box<Expr>, Box<Expr>),
    Range {
        from: Box<Expr>,
        to: Box<Expr>,
        inclusive: bool,
    },
    /// A method's receiver is the first argument.
    Call {
        name: Name,
        arguments: Vec<Expr>,
        style: Style,
    },
    Closure {
        parameters: Vec<Variable>,
        body: Box<Expr>,
    },
    If {
        arms: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Block(Vec<Expr>),
    Let(Variable, Box<Expr>),
    /// `variable[key]… = value`.
    Assign {
        variable: Variable,
        keys: Vec<Expr>,
        value: Box<Expr>,
    },
    Loop(Box<Expr>),
    For {
        item: Variable,
        index: Option<Variable>,
        source: Box<Expr>,
        body: Box<Expr>,
    },
    Break(Box<Expr>),
    Continue,
    Return(Box<Expr>),
    Throw(Box<Expr>),
    Try {
        body: Box<Expr>,
        caught: Option<Variable>,
        handler: Box<Expr>,
    },
    /// A placeholder for source that didn't parse.
    Invalid,
}

#[derive(Clone, Debug)]
pub(super) enum Literal {
    Unit,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Arc<str>),
    /// A character. It is treated as text, except when passed to Rhai's library.
    Char(char),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    Function,
    Method,
    /// A method whose result is assigned to its receiver.
    InPlace,
}

/// Converts the name to a text literal.
impl From<Name> for Expr {
    fn from(name: Name) -> Self {
        Self { kind: Kind::Literal(Literal::Text(name.text.into())), span: name.span }
    }
}

impl Expr {
    pub fn new(kind: Kind, span: &Span) -> Self {
        Self { kind, span: span.clone() }
    }

    pub fn unit(span: &Span) -> Self {
        Self::new(Kind::Literal(Literal::Unit), span)
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Literal(Literal::Text(text)) = &self.kind { Some(text) } else { None }
    }

    /// Splits `root.a[b]` into `root` and the keys.
    pub fn place(&self) -> (&Self, Vec<&Self>) {
        let (mut root, mut keys) = (self, Vec::new());
        while let Kind::Access { base, key, .. } = &root.kind {
            keys.push(&**key);
            root = base;
        }
        keys.reverse();
        (root, keys)
    }

    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Literal(_)
            | Kind::Variable(_)
            | Kind::Name(_)
            | Kind::This
            | Kind::Continue
            | Kind::Invalid => vec![],
            Kind::Template(all)
            | Kind::Array(all)
            | Kind::Map(all)
            | Kind::And(all)
            | Kind::Or(all)
            | Kind::Block(all)
            | Kind::Call { arguments: all, .. } => all.iter().collect(),
            Kind::Unary(_, only)
            | Kind::Closure { body: only, .. }
            | Kind::Let(_, only)
            | Kind::Loop(only)
            | Kind::Break(only)
            | Kind::Return(only)
            | Kind::Throw(only) => vec![only],
            Kind::Access { base: first, key: second, .. }
            | Kind::Binary(_, first, second)
            | Kind::Coalesce(first, second)
            | Kind::Range { from: first, to: second, .. }
            | Kind::For { source: first, body: second, .. }
            | Kind::Try { body: first, handler: second, .. } => vec![first, second],
            Kind::If { arms, otherwise } => arms
                .iter()
                .flat_map(|(condition, body)| [condition, body])
                .chain(otherwise.as_deref())
                .collect(),
            Kind::Assign { keys, value, .. } => keys.iter().chain([&**value]).collect(),
        }
    }

    /// Visits this expression and its descendants in pre-order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.walk(visit));
    }
}
