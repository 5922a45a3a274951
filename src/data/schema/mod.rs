//! Static types, and the JSON Schemas that they come from.

mod agreement;
mod bundle;
#[cfg(feature = "cli")]
mod cell;
mod check;
mod compiled;
mod domain;
mod infer;
mod keywords;
mod masked_reader;
#[cfg(feature = "cli")]
mod misspelling;
mod near_union;
mod openapi;
mod reader;
#[cfg(feature = "cli")]
pub(crate) mod reference;
#[cfg(feature = "cli")]
mod sample;
mod shape;
mod shaper;
#[cfg(test)]
mod tests;
mod text_reader;
mod union;
mod union_reader;
mod variants;
mod violation;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

pub(crate) use self::bundle::{Dialect, FILE_PREFIX, bundle};
pub(crate) use self::compiled::{Schema, Validator, type_of};
pub(crate) use self::domain::{Allowed, Leaf};
pub(crate) use self::infer::with_base_values;
pub(crate) use self::masked_reader::MaskedReader;
pub(crate) use self::openapi::Nullable;
#[cfg(feature = "cli")]
pub(crate) use self::sample::{Hints, Sampler};
pub(crate) use self::union::Unions;
pub(crate) use self::variants::Variants;
pub(crate) use self::violation::{Violation, report};

use super::value::Kinds;

/// The static type of a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// The type of no value: `break`, an item of `[]`, or an expression with a reported error. It fits every type.
    Never,
    Unit,
    Bool,
    Int,
    Float,
    /// An integer or a float, known only when it runs.
    Number,
    Text,
    /// Text whose schema says that it is a date, a time or a decimal number, so its order is known.
    Formatted,
    Enum(Arc<Words>),
    Array(Arc<Type>),
    Object(Arc<Object>),
    /// May be `()`, and must be guarded before use.
    Optional(Arc<Type>),
    /// The result of looking up a key that a map may lack. It may be used unguarded, and then faults if missing.
    Lookup(Arc<Type>),
    Dynamic,
}

/// The strings that an enum type allows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Words {
    pub words: BTreeSet<Arc<str>>,
    /// Whether the set was declared rather than inferred from literals. Comparing with a word outside a declared set is
    /// a mistake.
    pub declared: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Object {
    pub fields: BTreeMap<Arc<str>, Type>,
    /// The type under any other key, if there can be others.
    pub rest: Option<Type>,
    /// Whether every value has exactly these keys, so that a field can be found by its position.
    pub fixed: bool,
    /// Set if this is a tagged union. The other members then describe the variants that are possible, taken together.
    pub variants: Option<Variants>,
}

impl Object {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.keys().position(|field| **field == *name).filter(|_| self.fixed)
    }

    /// An address that copies of this type share. A union keeps it when it is narrowed.
    pub fn identity(this: &Arc<Self>) -> usize {
        this.variants.as_ref().map_or(Arc::as_ptr(this).addr(), |variants| Arc::as_ptr(&variants.all).addr())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(|name| &**name)
    }

    /// The type of a value under any key.
    pub fn any_value(&self) -> Type {
        Type::join_all(self.fields.values().chain(&self.rest))
    }

    /// The type of `self + other`, in which the other's values win.
    pub fn overlaid(&self, other: &Self) -> Self {
        let mut merged = self.join(other);
        let is_certain = |(_, ty): &(&Arc<str>, &Type)| !ty.may_be_absent() || other.fixed;
        let kept =
            self.fields.iter().filter(|(name, _)| other.rest.is_none() && !other.fields.contains_key(*name));
        merged.fields.extend(
            kept.chain(other.fields.iter().filter(is_certain)).map(|(name, ty)| (name.clone(), ty.clone())),
        );
        Self { fixed: self.fixed && other.fixed, variants: None, ..merged }
    }

    fn join(&self, other: &Self) -> Self {
        if let Some(union) = self.variants.as_ref().zip(other.variants.as_ref()).and_then(|(a, b)| a.join(b))
        {
            return union;
        }
        let under = |object: &Self, name: &str| match object.fields.get(name) {
            Some(known) => known.clone(),
            None => object.rest.clone().unwrap_or(Type::Never).looked_up(),
        };
        let names = self.fields.keys().chain(other.fields.keys());
        Self {
            fields: names.map(|name| (name.clone(), under(self, name).join(&under(other, name)))).collect(),
            rest: self.rest.iter().chain(&other.rest).cloned().reduce(|left, right| left.join(&right)),
            fixed: self.fixed && other.fixed && self.fields.keys().eq(other.fields.keys()),
            variants: None,
        }
    }
}

impl Type {
    pub fn array(item: Self) -> Self {
        Self::Array(Arc::new(item))
    }

    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields = fields.into_iter().map(|(name, ty)| (name.into(), ty)).collect();
        Self::Object(Arc::new(Object { fields, fixed: true, ..Object::default() }))
    }

    pub fn words<'a>(words: impl IntoIterator<Item = &'a str>, declared: bool) -> Self {
        Self::Enum(Arc::new(Words { words: words.into_iter().map(Arc::from).collect(), declared }))
    }

    pub fn optional(self) -> Self {
        match self {
            Self::Never => Self::Unit,
            Self::Unit | Self::Optional(_) | Self::Dynamic => self,
            Self::Lookup(inner) => Self::Optional(inner),
            _ => Self::Optional(Arc::new(self)),
        }
    }

    pub fn looked_up(self) -> Self {
        match self {
            Self::Unit => Self::Optional(Arc::new(Self::Never)),
            Self::Optional(_) | Self::Lookup(_) | Self::Dynamic => self,
            _ => Self::Lookup(Arc::new(self)),
        }
    }

    /// The type once `()` and a missing value are ruled out.
    pub fn present(&self) -> &Self {
        match self {
            Self::Optional(inner) | Self::Lookup(inner) => inner,
            Self::Unit => &Self::Never,
            _ => self,
        }
    }

    pub fn may_be_absent(&self) -> bool {
        matches!(self, Self::Unit | Self::Optional(_) | Self::Lookup(_) | Self::Dynamic)
    }

    /// The variants of a tagged union, which may be optional.
    pub fn variants(&self) -> Option<&Variants> {
        if let Self::Object(object) = self.present() { object.variants.as_ref() } else { None }
    }

    /// Whether every value of this type has one of these kinds. A record doesn't count as a map, because one whose
    /// schema has no `type` may be missing.
    pub fn guarantees(&self, kinds: Kinds) -> bool {
        !matches!(self, Self::Never | Self::Object(_) | Self::Optional(_) | Self::Lookup(_) | Self::Dynamic)
            && kinds.contains(self.kinds())
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Float | Self::Number)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Formatted | Self::Enum(_))
    }

    /// The type of an array's items, or of a map's values.
    pub fn item(&self) -> Self {
        match self.present() {
            Self::Array(item) => Self::clone(item),
            Self::Object(object) => object.any_value(),
            Self::Never => Self::Never,
            _ => Self::Dynamic,
        }
    }

    /// The type of the field at a path.
    pub fn at(&self, path: &[String]) -> &Self {
        path.iter().fold(self, |ty, key| match ty.present() {
            Self::Object(object) => {
                object.fields.get(key.as_str()).or(object.rest.as_ref()).unwrap_or(&Self::Dynamic)
            }
            _ => &Self::Dynamic,
        })
    }

    pub fn kinds(&self) -> Kinds {
        match self {
            Self::Never | Self::Dynamic => Kinds::ANY,
            Self::Unit => Kinds::UNIT,
            Self::Bool => Kinds::BOOL,
            Self::Int => Kinds::INT,
            Self::Float => Kinds::FLOAT,
            Self::Number => Kinds::NUMBER,
            Self::Text | Self::Formatted | Self::Enum(_) => Kinds::TEXT,
            Self::Array(_) => Kinds::ARRAY,
            Self::Object(_) => Kinds::MAP,
            Self::Optional(inner) => inner.kinds() | Kinds::UNIT,
            Self::Lookup(inner) => inner.kinds(),
        }
    }

    /// The narrowest type that holds the values of both.
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::Never, only) | (only, Self::Never) => only.clone(),
            (Self::Unit | Self::Optional(_), _) | (_, Self::Unit | Self::Optional(_)) => {
                self.present().join(other.present()).looked_up().optional()
            }
            (Self::Lookup(_), _) | (_, Self::Lookup(_)) => self.present().join(other.present()).looked_up(),
            (Self::Enum(left), Self::Enum(right)) => Self::Enum(Arc::new(Words {
                words: &left.words | &right.words,
                declared: left.declared || right.declared,
            })),
            (Self::Array(left), Self::Array(right)) => Self::array(left.join(right)),
            (Self::Object(left), Self::Object(right)) => Self::Object(Arc::new(left.join(right))),
            (Self::Formatted, Self::Enum(_)) | (Self::Enum(_), Self::Formatted) => Self::Formatted,
            _ if self.is_number() && other.is_number() => Self::Number,
            _ if self.is_text() && other.is_text() => Self::Text,
            _ => Self::Dynamic,
        }
    }

    pub fn join_all<'a>(types: impl IntoIterator<Item = &'a Self>) -> Self {
        types.into_iter().fold(Self::Never, |joined, ty| joined.join(ty))
    }

    /// Replaces a type that has grown too large or deep, as `a = [a, a]` makes one, with `Dynamic`.
    pub fn bounded(self) -> Self {
        let mut parts_left = 20_000;
        if self.fits(24, &mut parts_left) { self } else { Self::Dynamic }
    }

    fn fits(&self, depth: usize, parts_left: &mut usize) -> bool {
        if depth == 0 || *parts_left == 0 {
            return false;
        }
        *parts_left -= 1;
        match self {
            Self::Array(inner) | Self::Optional(inner) | Self::Lookup(inner) => {
                inner.fits(depth - 1, parts_left)
            }
            Self::Object(object) => {
                object.fields.values().chain(&object.rest).all(|ty| ty.fits(depth - 1, parts_left))
            }
            _ => true,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kinds().fmt(f)
    }
}
