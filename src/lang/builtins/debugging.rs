//! `debug`, whose calls `lang::debug` removes before the rules are checked.

use super::{Builtin, DEFAULTS};
use crate::data::value::Kinds;

pub(in crate::lang) const DEBUG: &str = "debug";

pub(super) const ALL: &[Builtin] = &[Builtin {
    name: DEBUG,
    parameters: &[("x", Kinds::ANY)],
    returns: |arguments| arguments[0].clone(),
    run: |_, arguments| Ok(arguments[0]),
    summary: "`x` itself, which `explain` and a failing test then [show](testing.md#seeing-a-value)",
    example: "debug(1 + 1) == 2",
    ..DEFAULTS
}];
