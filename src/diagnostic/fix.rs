//! The edits that an editor can offer for a diagnostic.

use super::wording::suggested;
use super::{Diagnostic, Span, abridge};

/// An edit that does what a hint says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fix {
    pub title: String,
    pub span: Span,
    /// What takes the place of the span's text.
    pub text: String,
}

impl Fix {
    fn replacement(span: &Span, text: String) -> Self {
        Self { title: format!("write `{}`", abridge(text.trim())), span: span.clone(), text }
    }
}

impl Diagnostic {
    pub(crate) fn with_fix(mut self, title: impl Into<String>, span: &Span, text: impl Into<String>) -> Self {
        self.0.fixes.push(Fix { title: title.into(), span: span.clone(), text: text.into() });
        self
    }

    pub(crate) fn with_replacement(mut self, span: &Span, text: impl Into<String>) -> Self {
        self.0.fixes.push(Fix::replacement(span, text.into()));
        self
    }

    /// The fixes that the diagnostic was given, and one for each word that its hint suggests.
    pub(crate) fn fixes(&self) -> Vec<Fix> {
        let words = self.hint().map(suggested).unwrap_or_default();
        let replace = |word: &str| Some(Fix::replacement(&self.misspelling(word)?, word.to_owned()));
        let (spellings, own) =
            (words.into_iter().filter_map(replace).collect::<Vec<_>>(), self.0.fixes.clone());
        // A single close spelling is the likeliest fix, and a list of all the known words is the least likely.
        if spellings.len() == 1 { [spellings, own] } else { [own, spellings] }.concat()
    }

    /// The text that `word` would replace: what is underlined, without its quotes, or one step of it if it is a path.
    /// `None` if the message doesn't quote that text, as when the wrong word comes from a constant.
    fn misspelling(&self, word: &str) -> Option<Span> {
        let span = self.span()?.unquoted();
        let whole = span.text();
        let parts = [whole].into_iter().chain(whole.split(['.', '/']));
        let part = parts.filter(|it| !it.is_empty()).min_by_key(|it| strsim::osa_distance(it, word))?;
        let is_quoted = ['`', '"'].iter().any(|quote| self.message().contains(&format!("{whole}{quote}")));
        is_quoted.then(|| span.part(part))
    }
}
