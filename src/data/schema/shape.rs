//! The layout that a JSON Schema implies for a value, which is enough to type it and to read it in one pass.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::check::Check;
use super::variants::{self, Variants};
use super::{Object, Type};
use crate::data::document::Path;
use crate::data::value::{TextFormat, Value, View};

#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub form: Form,
    pub nullable: bool,
    /// What a value other than null must also pass. Only the reader of text runs it.
    pub check: Option<Arc<Check>>,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Any,
    /// A number or a string, as in the schema of a time or of a pydantic `Decimal`.
    NumberOrText,
    Bool,
    Int(Bounds),
    Float(Bounds),
    Text {
        length: Bounds,
        /// `None` if the schema says nothing of what the text stands for.
        format: Option<TextFormat>,
    },
    Enum(HashMap<Box<str>, Value>),
    Array {
        item: Box<Shape>,
        length: Bounds,
    },
    Object(Record),
    Union(Union),
}

#[derive(Clone, Debug)]
pub(super) struct Union {
    /// The paths of the fields that tell the variants apart. There are several if one union lists another.
    pub tags: Vec<Path>,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug)]
pub(super) struct Variant {
    /// Always a record.
    pub shape: Shape,
    /// The tags that select this variant, outermost first, each as its position in `tags` and the words it may have.
    pub words: Vec<(usize, BTreeSet<Arc<str>>)>,
}

/// An inclusive range.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds(pub f64, pub f64);

impl Bounds {
    pub const NONE: Self = Self(f64::NEG_INFINITY, f64::INFINITY);

    pub fn hold(self, number: f64) -> bool {
        self.0 <= number && number <= self.1
    }

    /// Whether the bounds hold for the number of characters in a text.
    #[inline]
    pub fn hold_length(self, text: &str) -> bool {
        // A character has from 1 to 4 bytes, which usually settles it without counting.
        self.0 <= text.len().div_ceil(4) as f64 && text.len() as f64 <= self.1
            || self.hold(text.chars().count() as f64)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Record {
    /// Sorted by name.
    pub fields: Vec<Field>,
    pub positions: HashMap<Box<str>, usize>,
    /// The position of the field that the schema lists first.
    pub first: usize,
    pub keys: Value,
    pub others: Others,
    pub is_graph: bool,
    /// Whether the schema has no `type`, so that a value other than a map is valid too. Such a value reads as missing.
    pub takes_any: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: Arc<str>,
    /// The name as JSON, with the colon that follows it.
    pub written_key: Box<str>,
    pub shape: Shape,
    /// The value of the field when it is left out. `None` if it is required.
    pub fallback: Option<Value>,
    /// The position of the field that the schema lists next. Data usually has its keys in that order too.
    pub next: usize,
}

/// How keys that the schema doesn't name are treated.
#[derive(Clone, Debug)]
pub(super) enum Others {
    Refused,
    Ignored,
    Kept(Box<Shape>),
}

impl Shape {
    pub const ANY: Self = Self { form: Form::Any, nullable: true, check: None };

    pub fn ty(&self) -> Type {
        let ty = match &self.form {
            Form::Any | Form::NumberOrText => Type::Dynamic,
            Form::Bool => Type::Bool,
            Form::Int(_) => Type::Int,
            Form::Float(_) => Type::Float,
            Form::Text { format: None, .. } => Type::Text,
            Form::Text { .. } => Type::Formatted,
            Form::Enum(words) => Type::words(words.keys().map(|word| &**word), true),
            Form::Array { item, .. } => Type::array(item.ty()),
            Form::Object(record) => {
                let rest = if let Others::Kept(shape) = &record.others { Some(shape.ty()) } else { None };
                let fields = record.fields.iter().map(|field| (field.name.clone(), field.ty())).collect();
                Type::Object(Arc::new(Object { fields, fixed: rest.is_none(), rest, variants: None }))
            }
            Form::Union(union) => union.ty(),
        };
        if self.nullable { ty.optional() } else { ty }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        let Form::Object(record) = &self.form else { return None };
        record.fields.get(*record.positions.get(name)?)
    }

    pub fn fields(&self) -> &[Field] {
        if let Form::Object(record) = &self.form { &record.fields } else { &[] }
    }

    pub fn holds_unions(&self) -> bool {
        match &self.form {
            Form::Array { item, .. } => item.holds_unions(),
            Form::Object(Record { others: Others::Kept(other), .. }) if other.holds_unions() => true,
            Form::Union(_) => true,
            _ => self.fields().iter().any(|field| field.shape.holds_unions()),
        }
    }

    pub fn holds_graphs(&self) -> bool {
        match &self.form {
            Form::Array { item, .. } => item.holds_graphs(),
            Form::Object(record) => {
                record.is_graph || record.fields.iter().any(|field| field.shape.holds_graphs())
            }
            Form::Union(union) => union.variants.iter().any(|variant| variant.shape.holds_graphs()),
            _ => false,
        }
    }

    /// Calls `visit` with each graph within a value of this shape. The path of its error, which starts
    /// at the graph, is extended to start at `value`.
    pub fn each_graph(
        &self,
        view: View<'_>,
        value: Value,
        visit: &mut dyn FnMut(Value) -> Result<(), (Path, String)>,
    ) -> Result<(), (Path, String)> {
        let mut inside = |step: &dyn ToString, shape: &Self, value: Value| {
            let within = |(path, cause)| ([vec![step.to_string()], path].concat(), cause);
            if shape.holds_graphs() { shape.each_graph(view, value, visit).map_err(within) } else { Ok(()) }
        };
        match (&self.form, value) {
            (Form::Object(record), Value::Map(_)) if record.is_graph => visit(value),
            (Form::Object(record), Value::Map(_)) => (record.fields.iter()).try_for_each(|field| {
                inside(&field.name, &field.shape, view.field(value, &field.name).unwrap_or_default())
            }),
            (Form::Array { item, .. }, _) => {
                view.items(value).iter().enumerate().try_for_each(|(at, it)| inside(&at, item, *it))
            }
            (Form::Union(union), _) => {
                union.variant_of(view, value).map_or(Ok(()), |it| it.shape.each_graph(view, value, visit))
            }
            _ => Ok(()),
        }
    }
}

impl Union {
    pub fn ty(&self) -> Type {
        let variant = |variant: &Variant| variants::Variant {
            names: variant.words.last().into_iter().flat_map(|(_, words)| words.iter().cloned()).collect(),
            object: if let Type::Object(it) = variant.shape.ty() { it } else { Arc::new(Object::default()) },
        };
        let (all, possible) =
            (self.variants.iter().map(variant).collect(), (0..self.variants.len()).collect());
        Type::Object(Arc::new(Variants { tags: self.tags.clone(), all, possible }.into_object()))
    }
}

impl Record {
    /// Returns the position of a field. `guess` is tried first, which usually saves hashing the key.
    #[inline]
    pub fn position(&self, key: &str, guess: usize) -> Option<usize> {
        let is_right = self.fields.get(guess).is_some_and(|field| *field.name == *key);
        if is_right { Some(guess) } else { self.positions.get(key).copied() }
    }
}

impl Field {
    pub fn new(name: &str, shape: Shape, fallback: Option<Value>) -> Self {
        let written_key = format!("{}:", serde_json::Value::from(name)).into();
        Self { name: name.into(), written_key, shape, fallback, next: 0 }
    }

    fn ty(&self) -> Type {
        if self.fallback == Some(Value::Unit) { self.shape.ty().optional() } else { self.shape.ty() }
    }
}
