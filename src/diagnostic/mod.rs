//! Errors and warnings, with their positions and hints.

mod fix;
mod source;
pub(crate) mod table;
mod wording;

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use fix::Fix;
pub(crate) use source::{Source, Span};
pub(crate) use wording::{abridge, abridge_to, closest, count, hex, list, rounded, suggest, to_digits};

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();

/// One mistake or warning, with its position and a hint. `Display` underlines the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
struct Details {
    severity: Severity,
    code: &'static str,
    message: String,
    span: Option<Span>,
    hint: Option<String>,
    notes: Vec<String>,
    fixes: Vec<Fix>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Severity {
    Error,
    /// A warning that is an error in a policy of this format or a later one.
    ErrorFrom(u32),
    Warning,
    Note,
}

impl Diagnostic {
    /// The kind of mistake, such as `unknown-field`. Unlike messages, codes never change.
    pub fn code(&self) -> &str {
        self.0.code
    }

    /// The cause, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// How to fix it.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The file, the line and the column, the last two counted from 1.
    pub fn location(&self) -> Option<(&str, usize, usize)> {
        self.0.span.as_ref().map(|span| (span.source().name.as_str(), span.line(), span.column()))
    }

    fn new(severity: Severity, code: &'static str, message: String) -> Self {
        let (notes, fixes) = (Vec::new(), Vec::new());
        Self(Box::new(Details { severity, code, message, span: None, hint: None, notes, fixes }))
    }

    pub(crate) fn error(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message.into())
    }

    pub(crate) fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message.into())
    }

    /// Creates a diagnostic that is an error from this `format` on, and a warning for older policies, which must still
    /// load.
    pub(crate) fn error_from(format: u32, code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::ErrorFrom(format), code, message.into())
    }

    /// Turns an error into one that is only a warning before this `format`, as [`Self::error_from`] makes.
    pub(crate) fn error_only_from(mut self, format: u32) -> Self {
        self.0.severity = Severity::ErrorFrom(format);
        self
    }

    /// Resolves the severity of a diagnostic from [`Self::error_from`], for a policy of this format.
    pub(crate) fn under_format(mut self, format: u32) -> Self {
        match self.0.severity {
            Severity::ErrorFrom(first) if format >= first => self.0.severity = Severity::Error,
            Severity::ErrorFrom(first) => {
                self.0.severity = Severity::Warning;
                self.0.notes.push(format!("this is an error under `format: {first}`"));
            }
            _ => {}
        }
        self
    }

    pub(crate) fn note(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message.into())
    }

    pub(crate) fn at(mut self, span: &Span) -> Self {
        self.0.span = Some(span.clone());
        self
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        self.with_optional_hint(Some(hint.into()))
    }

    pub(crate) fn with_optional_hint(mut self, hint: Option<String>) -> Self {
        self.0.hint = hint;
        self
    }

    /// Sets the hint, unless there is one already.
    pub(crate) fn with_default_hint(mut self, hint: Option<&str>) -> Self {
        self.0.hint = self.0.hint.or(hint.map(str::to_owned));
        self
    }

    pub(crate) fn with_note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Prefixes the message with `context`.
    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    pub(crate) fn is_error(&self) -> bool {
        self.0.severity == Severity::Error
    }

    pub(crate) fn severity(&self) -> Severity {
        self.0.severity
    }

    pub(crate) fn notes(&self) -> &[String] {
        &self.0.notes
    }

    pub(crate) fn span(&self) -> Option<&Span> {
        self.0.span.as_ref()
    }

    /// The position, message and hint on one line, for output that programs read.
    pub(crate) fn one_line(&self) -> String {
        let place = self.span().map(|span| format!("{span}: ")).unwrap_or_default();
        let hint = self.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
        format!("{place}{}{hint}", self.message())
    }

    pub(crate) fn json(&self) -> DiagnosticJson<'_> {
        let place = self.location();
        let (file, line, column) = (place.map(|it| it.0), place.map(|it| it.1), place.map(|it| it.2));
        DiagnosticJson { code: self.code(), message: self.message(), hint: self.hint(), file, line, column }
    }

    pub(crate) fn render(&self, renderer: &Renderer) -> String {
        let level = match self.0.severity {
            Severity::Error => Level::ERROR,
            Severity::ErrorFrom(_) | Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let snippet = self.span().map(|span| {
            let source = span.source();
            // A long span would print a whole declaration; its first line is enough to find it.
            let first_line = span.text().lines().next().unwrap_or_default();
            // An excerpt is indented to its column in the file, so that the reported columns are right.
            let indent = " ".repeat(source.first_column.map_or(0, |column| column - 1));
            let start = indent.len() + span.range().start;
            Snippet::source(format!("{indent}{}", source.text))
                .path(&source.name)
                .line_start(source.first_line)
                .annotation(AnnotationKind::Primary.span(start..start + first_line.len()))
        });
        let group = Group::with_title(level.primary_title(self.message()).id(self.code()))
            .elements(snippet)
            .elements(self.0.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(self.hint().map(|hint| Level::HELP.with_name("hint").message(hint)));
        renderer.render(&[group])
    }
}

/// One mistake, for a program.
#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Diagnostic")]
pub(crate) struct DiagnosticJson<'a> {
    code: &'a str,
    message: &'a str,
    hint: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<usize>,
    column: Option<usize>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

/// Why a policy didn't load, a state was refused or a decision failed.
#[derive(Clone)]
pub struct Error(Vec<Diagnostic>);

impl Error {
    /// Every mistake that was found, in source order.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }

    /// The code of the first mistake.
    pub fn code(&self) -> &str {
        self.0.first().map_or("", Diagnostic::code)
    }

    pub(crate) fn one_line(&self) -> String {
        self.0.iter().map(Diagnostic::one_line).collect::<Vec<_>>().join("; ")
    }

    pub(crate) fn map(self, change: impl FnMut(Diagnostic) -> Diagnostic) -> Self {
        Self(self.0.into_iter().map(change).collect())
    }

    /// Fails with the diagnostics, if there are any.
    pub(crate) fn unless_empty(diagnostics: Vec<Diagnostic>) -> Result<(), Self> {
        if diagnostics.is_empty() { Ok(()) } else { Err(diagnostics.into()) }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Error {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self(in_order(diagnostics))
    }
}

impl IntoIterator for Error {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))
    }
}

/// The same as `Display`, so that `?` in `main` shows the underlined source.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Renders diagnostics with terminal styles. Warnings and notes are limited to the first 50 of each code.
pub(crate) fn render(diagnostics: &[Diagnostic]) -> String {
    const MOST_OF_ONE_CODE: usize = 50;
    let (mut text, mut counts) = (String::new(), BTreeMap::<&'static str, usize>::new());
    let mut show =
        |diagnostic: &Diagnostic| text += &format!("{}\n\n", diagnostic.render(&Renderer::styled()));
    for diagnostic in diagnostics {
        let count = counts.entry(diagnostic.0.code).or_default();
        *count += usize::from(!diagnostic.is_error());
        if diagnostic.is_error() || *count <= MOST_OF_ONE_CODE {
            show(diagnostic);
        }
    }
    for (code, count) in counts.into_iter().filter(|(_, count)| *count > MOST_OF_ONE_CODE) {
        show(&Diagnostic::note(code, format!("only the first {MOST_OF_ONE_CODE} of {count} are shown")));
    }
    text
}

/// Sorts by position and drops duplicates, which arise because a function is checked at each call and a file in each
/// profile.
pub(crate) fn in_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let place = |found: &Diagnostic| {
        found.span().map(|span| {
            (
                span.source().name.clone(),
                span.source().first_line,
                span.source().first_column,
                span.range().start,
            )
        })
    };
    let mut seen = HashSet::new();
    diagnostics.retain(|found| seen.insert((place(found), found.message().to_owned())));
    diagnostics.sort_by_cached_key(place);
    diagnostics
}
