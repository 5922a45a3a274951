//! The static type of a tagged union: its variants, and the fields that a value has if it is one of some of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Object, Type};
use crate::data::document::Path;

/// The variants of a union, and those among them that a value can be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variants {
    /// The paths of the fields that tell the variants apart.
    pub(super) tags: Vec<Path>,
    pub(super) all: Arc<[Variant]>,
    /// Positions in `all`.
    pub(super) possible: BTreeSet<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Variant {
    /// The words of the variant's innermost tag, by which messages name it.
    pub names: Vec<Arc<str>>,
    pub object: Arc<Object>,
}

impl Variants {
    /// Whether no variant is possible, as in code that can't be reached.
    pub fn is_empty(&self) -> bool {
        self.possible.is_empty()
    }

    pub fn is_tag(&self, field: &str) -> bool {
        self.tags.iter().any(|tag| tag == &[field])
    }

    /// The names of the possible variants.
    pub fn names(&self) -> Vec<&str> {
        names(self.possible())
    }

    /// The names of the variants that have this field, whether they are possible or not.
    pub fn names_with(&self, field: &str) -> Vec<&str> {
        names(self.all.iter().filter(|variant| variant.object.fields.contains_key(field)))
    }

    /// Whether any possible variant lacks this field.
    pub fn may_lack(&self, field: &str) -> bool {
        self.possible().any(|variant| !variant.object.fields.contains_key(field))
    }

    /// The type of a value that is one of the possible variants for which `keep` is true.
    pub fn retain(&self, keep: impl Fn(&Object) -> bool) -> Object {
        let possible = self.possible.iter().copied().filter(|at| keep(&self.all[*at].object)).collect();
        Self { possible, ..self.clone() }.into_object()
    }

    /// The type that holds the values of both, if they are the same union.
    pub(super) fn join(&self, other: &Self) -> Option<Object> {
        (self.tags == other.tags && self.all == other.all)
            .then(|| Self { possible: &self.possible | &other.possible, ..self.clone() }.into_object())
    }

    fn possible(&self) -> impl Iterator<Item = &Variant> + Clone {
        self.possible.iter().map(|at| &self.all[*at])
    }

    /// The type of a value that is one of the possible variants. Its layout is fixed only if there is just one.
    pub(super) fn into_object(self) -> Object {
        // Code that can't be reached may name any variant's field.
        let named =
            self.all.iter().enumerate().filter(|(at, _)| self.is_empty() || self.possible.contains(at));
        let names: BTreeSet<&Arc<str>> = named.flat_map(|(_, it)| it.object.fields.keys()).collect();
        let fields: BTreeMap<_, _> = names.into_iter().map(|name| (name.clone(), self.field(name))).collect();
        let rest = self.possible().filter_map(|it| it.object.rest.clone()).reduce(|all, ty| all.join(&ty));
        let fixed = self.possible.len() == 1 && self.possible().all(|variant| variant.object.fixed);
        Object { fields, rest, fixed, variants: Some(self) }
    }

    fn field(&self, name: &str) -> Type {
        let own = self.possible().filter_map(|variant| variant.object.fields.get(name));
        let mut ty = self.nested(name).unwrap_or_else(|| Type::join_all(own.clone()));
        if self.is_tag(name) {
            // A tag keeps all of its words, so that a function that tests for every variant accepts a narrowed value.
            let tags = self.all.iter().filter_map(|variant| variant.object.fields.get(name));
            ty = tags.filter(|it| matches!(it, Type::Enum(_))).fold(ty, |all, words| all.join(words));
        }
        let lacking = self.possible().filter(|variant| !variant.object.fields.contains_key(name));
        let others = lacking.map(|variant| variant.object.rest.clone().unwrap_or(Type::Never).optional());
        let ty = others.fold(ty, |all, other| all.join(&other));
        if own.into_iter().any(Type::may_be_absent) { ty.optional() } else { ty }
    }

    /// The type of a field that holds a different record in each variant, which makes it a union too.
    fn nested(&self, name: &str) -> Option<Type> {
        let (mut all, mut possible) = (Vec::new(), BTreeSet::new());
        for (at, variant) in self.all.iter().enumerate() {
            match (variant.object.fields.get(name).map(Type::present), self.possible.contains(&at)) {
                (Some(Type::Object(object)), is_possible) => {
                    possible.extend(is_possible.then_some(all.len()));
                    all.push(Variant { names: variant.names.clone(), object: Arc::clone(object) });
                }
                (Some(_), true) => return None,
                _ => {}
            }
        }
        let inner = self.tags.iter().filter(|tag| tag.len() > 1 && tag[0] == name);
        let tags: Vec<Path> = inner.map(|tag| tag[1..].to_vec()).collect();
        let is_own_union = possible.iter().any(|at| all[*at].object.variants.is_some());
        (!tags.is_empty() || all.len() > 1 && !is_own_union)
            .then(|| Type::Object(Arc::new(Self { tags, all: all.into(), possible }.into_object())))
    }
}

fn names<'a>(variants: impl Iterator<Item = &'a Variant>) -> Vec<&'a str> {
    let names: BTreeSet<&str> = variants.flat_map(|variant| &variant.names).map(|name| &**name).collect();
    names.into_iter().collect()
}
