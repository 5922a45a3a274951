//! Results go to standard output, and messages to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use super::progress::suspended;
use crate::diagnostic::{Diagnostic, Error, render};

pub(super) type CliResult<T = ()> = Result<T, Failure>;

pub(super) enum Failure {
    Invalid(Error),
    /// The error has already been printed.
    Reported,
    Output(io::Error),
}

impl Failure {
    /// Prints the failure if necessary, and returns the exit code.
    pub fn report(self) -> u8 {
        match self {
            Self::Invalid(error) => show(error.diagnostics()),
            Self::Reported => {}
            // The reader has closed the pipe on purpose, as `| head` does.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return 0,
            Self::Output(error) => {
                show(&[Diagnostic::error("file", format!("can't write the output: {error}"))])
            }
        }
        1
    }

    pub fn unless(is_fine: bool) -> CliResult {
        if is_fine { Ok(()) } else { Err(Self::Reported) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// Prints diagnostics to standard error.
pub(super) fn show(diagnostics: &[Diagnostic]) {
    // There is nowhere left to report a failure to print.
    let _ = suspended(|| write!(anstream::stderr(), "{}", render(diagnostics)));
}

pub(super) fn note(message: impl Display) {
    let _ = suspended(|| writeln!(anstream::stderr(), "{message}"));
}

/// Prints a line to standard output. Colours are stripped unless it is a terminal.
pub(super) fn print(result: impl Display) -> CliResult {
    Ok(writeln!(anstream::stdout(), "{result}")?)
}

pub(super) fn print_json(result: &impl serde::Serialize) -> CliResult {
    Ok(writeln!(io::stdout(), "{}", crate::policy::to_json(result)?)?)
}
