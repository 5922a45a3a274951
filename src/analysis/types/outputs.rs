//! Declares a policy's outputs, from the types that the checker has inferred for them.

use super::model::{Body, Declarations, Field, Ty};
use crate::data::schema::{Object, Type};
use crate::policy::Policy;

/// An output is optional unless every policy has it.
pub(super) fn declare(all: &mut Declarations, policies: &[Policy]) {
    let outputs: Vec<_> = policies.iter().flat_map(Policy::output_types).collect();
    let mut fields = Vec::<Field>::new();
    for (output, _) in &outputs {
        if fields.iter().any(|field| field.key == output.name) {
            continue;
        }
        let types: Vec<_> =
            outputs.iter().filter(|(it, _)| it.name == output.name).map(|(_, ty)| ty).collect();
        fields.push(Field {
            key: output.name.clone(),
            description: Some(output.description.clone()),
            is_required: types.len() == policies.len(),
            ty: convert(all, &Type::join_all(types), &format!("Outputs {}", output.name)),
        });
    }
    all.add("Outputs", None, Body::Record(fields, None));
}

/// `name` is for any record that has to be declared.
fn convert(all: &mut Declarations, ty: &Type, name: &str) -> Ty {
    match ty {
        Type::Never | Type::Dynamic => Ty::Any,
        Type::Unit => Ty::Null,
        Type::Bool => Ty::Bool,
        Type::Int => Ty::Int,
        Type::Float | Type::Number => Ty::Float,
        Type::Text | Type::Formatted => Ty::Text,
        Type::Enum(it) => Ty::union(it.words.iter().map(|word| Ty::Literal((**word).into()))),
        Type::Array(item) => Ty::Array(convert(all, item, &format!("{name} item")).into()),
        Type::Optional(inner) | Type::Lookup(inner) => Ty::union([convert(all, inner, name), Ty::Null]),
        Type::Object(object) => record(all, object, name),
    }
}

fn record(all: &mut Declarations, object: &Object, name: &str) -> Ty {
    let rest = object.rest.as_ref().map(|rest| convert(all, rest, &format!("{name} value")));
    if object.fields.is_empty() {
        return Ty::Map(rest.unwrap_or(Ty::Any).into());
    }
    let field = |(key, ty): (&std::sync::Arc<str>, &Type)| Field {
        key: key.to_string(),
        description: None,
        ty: convert(all, ty, &format!("{name} {key}")),
        is_required: !ty.may_be_absent(),
    };
    let fields = object.fields.iter().map(field).collect();
    let name = all.fresh_name(name);
    all.add(&name, None, Body::Record(fields, rest));
    Ty::Named(name)
}
