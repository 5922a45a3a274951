//! The types of the results and the changed receivers of library functions.
//!
//! A receiver of the wrong type makes the call fail, so any type is sound for it.

use std::sync::Arc;

use crate::data::schema::{Object, Type};

/// Whether `test` holds for the type, or for that of any part of its values.
fn any_part(ty: &Type, test: fn(&Type) -> bool) -> bool {
    test(ty)
        || match ty {
            Type::Array(inner) | Type::Optional(inner) | Type::Lookup(inner) => any_part(inner, test),
            Type::Object(object) => object.fields.values().chain(&object.rest).any(|it| any_part(it, test)),
            _ => false,
        }
}

/// Whether no value of this type is changed by conversion to Rhai's types and back.
pub(in crate::lang) fn is_plain(ty: &Type) -> bool {
    // `Text` may hold formatted text, because it is the join of the two.
    let may_change =
        |ty: &Type| matches!(ty, Type::Text | Type::Formatted | Type::Optional(_) | Type::Lookup(_));
    !may_be_union(ty) && !any_part(ty, may_change)
}

pub(in crate::lang) fn may_be_union(ty: &Type) -> bool {
    any_part(ty, |ty| *ty == Type::Dynamic || ty.variants().is_some())
}

/// The type of a value after conversion to Rhai's types and back. A missing part becomes `()`.
pub(in crate::lang) fn plain_type(ty: &Type) -> Type {
    match ty {
        Type::Lookup(present) => plain_part(present),
        _ => plain_part(ty),
    }
}

fn plain_part(ty: &Type) -> Type {
    match ty {
        Type::Formatted => Type::Text,
        Type::Array(item) => Type::array(plain_part(item)),
        Type::Optional(inner) | Type::Lookup(inner) => plain_part(inner).looked_up().optional(),
        Type::Object(object) => Type::Object(Arc::new(Object {
            fields: object.fields.iter().map(|(name, ty)| (name.clone(), plain_part(ty))).collect(),
            rest: object.rest.as_ref().map(plain_part),
            fixed: object.fixed,
            variants: None,
        })),
        _ => ty.clone(),
    }
}

/// An array of some of the receiver's items.
pub(super) fn items(arguments: &[Type]) -> Type {
    Type::array(arguments[0].item())
}

pub(super) fn popped(arguments: &[Type]) -> Type {
    match arguments {
        [_, _] => Type::Text,
        [text] if text.is_text() => Type::Text.optional(),
        _ => arguments[0].item().optional(),
    }
}

pub(super) fn removed(arguments: &[Type]) -> Type {
    if arguments[0].is_text() { Type::Unit } else { arguments[0].item().optional() }
}

/// The receiver, after it may have lost some parts.
pub(super) fn reduced(arguments: &[Type]) -> Type {
    match &arguments[0] {
        map @ Type::Object(_) => map.join(&Type::Object(Arc::default())),
        text if text.is_text() => Type::Text,
        other => other.clone(),
    }
}

/// The receiver, after the last argument was stored in it.
pub(super) fn with_last(arguments: &[Type]) -> Type {
    let stored = arguments.last().unwrap_or(&Type::Never);
    match &arguments[0] {
        Type::Array(item) => Type::array(item.join(stored)),
        Type::Object(object) => Type::Object(Arc::new(Object {
            fields: object.fields.iter().map(|(name, ty)| (name.clone(), ty.join(stored))).collect(),
            rest: Some(object.rest.as_ref().map_or_else(|| stored.clone(), |rest| rest.join(stored))),
            ..Object::default()
        })),
        _ => reduced(arguments),
    }
}

/// The receiver, after it took in the parts of the last argument.
pub(super) fn merged(arguments: &[Type]) -> Type {
    arguments[0].join(arguments.last().map_or(&Type::Never, Type::present))
}
