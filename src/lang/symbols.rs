//! What the names in a policy stand for, as an editor needs to know it.

use crate::data::document::Path;
use crate::data::schema::Type;
use crate::diagnostic::Span;

/// The step of a path that stands for any item of an array, or any key of a map.
pub(crate) const ANY_KEY: &str = "*";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Symbol {
    /// A global name such as `params`, or a field below one.
    Field(Path),
    /// A declaration or a function, by its keyword and its name.
    Declaration(&'static str, String),
    /// A variable, by the place that declares it.
    Variable(Span),
    /// A built-in function or an effect.
    Builtin(String),
    /// An option, by its id.
    Option(String),
}

impl Symbol {
    /// Rules, reviews and actions are one kind, since all of them are named in `fired`.
    pub fn declaration(keyword: &'static str, name: &str) -> Self {
        let keyword = if matches!(keyword, "review" | "action") { "rule" } else { keyword };
        Self::Declaration(keyword, name.to_owned())
    }

    /// Whether both can stand for the same thing. A computed key may be any key.
    pub fn matches(&self, other: &Self) -> bool {
        let (Self::Field(own), Self::Field(other)) = (self, other) else { return self == other };
        let steps_match =
            |(own, other): (&String, &String)| own == other || own == ANY_KEY || other == ANY_KEY;
        own.len() == other.len() && own.last() == other.last() && own.iter().zip(other).all(steps_match)
    }
}

/// A place that names a symbol.
#[derive(Clone, Debug)]
pub(crate) struct Occurrence {
    pub span: Span,
    pub symbol: Symbol,
    /// The type there, after narrowing.
    pub ty: Option<Type>,
    pub is_definition: bool,
}

/// A declaration or a function.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub keyword: &'static str,
    pub name: String,
    pub name_span: Span,
    pub source: Span,
    pub description: String,
    pub ty: Option<Type>,
    pub is_per_option: bool,
}

impl Item {
    pub fn symbol(&self) -> Symbol {
        Symbol::declaration(self.keyword, &self.name)
    }
}

/// Something that can be written at the cursor.
#[derive(Clone, Debug)]
pub(crate) struct Suggestion {
    pub text: String,
    pub kind: SuggestionKind,
    pub symbol: Option<Symbol>,
    pub ty: Option<Type>,
}

/// In the order in which they are offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SuggestionKind {
    /// The contents of a string literal.
    Text,
    Field,
    Variable,
    Global,
    Function,
    Method,
    Keyword,
}

impl Suggestion {
    pub fn new(kind: SuggestionKind, text: &str, symbol: Option<Symbol>) -> Self {
        Self { text: text.to_owned(), kind, symbol, ty: None }
    }

    pub fn of_type(self, ty: Option<Type>) -> Self {
        Self { ty, ..self }
    }
}
