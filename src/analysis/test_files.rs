//! The part of `check` that reads a policy's test files.

use super::testing;
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::{Definition, Overrides};

/// Mistakes in test files are errors, except under format 1, where `check` has always accepted them.
pub(crate) fn check_test_files(
    definition: &mut Definition,
    overrides: &Overrides,
) -> Result<Vec<Diagnostic>, Error> {
    let as_warning = |error: Diagnostic| {
        let warning = Diagnostic::warning("test", error.message())
            .with_optional_hint(error.hint().map(str::to_owned))
            .with_note("`outweigh test` fails on this");
        error.span().into_iter().fold(warning, Diagnostic::at)
    };
    match testing::check(definition, overrides) {
        Err(errors) if definition.format() == 1 => Ok(errors.into_iter().map(as_warning).collect()),
        checked => checked.map(|()| Vec::new()),
    }
}
