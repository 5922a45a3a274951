//! Stands in for the `native` module in a build without a code generator.

use std::sync::Arc;

use super::bytecode::Function;
use super::runtime::Driver;
use crate::diagnostic::Diagnostic;

pub(super) enum Compiled {}

pub(super) fn compile(_: &Arc<Function>) -> Result<Compiled, String> {
    Err("this build has no code generator".to_owned())
}

impl Compiled {
    pub fn run<'a>(&self, _: &mut impl Driver<'a>) -> Result<(), Option<Diagnostic>> {
        match *self {}
    }
}
