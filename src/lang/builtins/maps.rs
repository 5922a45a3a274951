//! Functions of maps.

use super::{Builtin, DEFAULTS};
use crate::data::schema::Type;
use crate::data::value::{Kinds, Value};

const MAP: (&str, Kinds) = ("map", Kinds::MAP);

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "keys",
        parameters: &[MAP],
        returns: |arguments| match arguments[0].present() {
            Type::Object(object) if object.fixed => Type::array(Type::words(object.names(), false)),
            _ => Type::array(Type::Text),
        },
        run: |heaps, arguments| Ok(heaps.view().keys(arguments[0])),
        summary: "The keys, sorted",
        example: r#"#{b: 1, a: 2}.keys() == ["a", "b"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "values",
        parameters: &[MAP],
        returns: |arguments| Type::array(arguments[0].item()),
        run: |_, arguments| {
            Ok(if let Value::Map(run) = arguments[0] { Value::Array(run) } else { Value::Unit })
        },
        summary: "The values, in the order of their keys",
        example: "#{b: 1, a: 2}.values() == [2, 1]",
        ..DEFAULTS
    },
];
