//! The files as the editor sees them: those that it has open, and the rest as they are on disk.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{Location, Position, Range, TextDocumentContentChangeEvent, TextEdit, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::positions::Lines;
use crate::data::document::{normalize, read_source};
use crate::data::world::World;
use crate::diagnostic::{Source, Span};
use crate::engine::system::System;

const BYTE_ORDER_MARK: char = '\u{feff}';
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// A document that is no file, such as one that has never been saved, has its whole URI as its path.
pub(super) fn path_of(uri: &Uri) -> PathBuf {
    let Some(path) = uri.as_str().strip_prefix("file://") else { return uri.as_str().into() };
    let path = percent_decode_str(path).decode_utf8_lossy();
    // On Windows, `file:///c:/a` stands for `c:/a`.
    normalize(Path::new(if cfg!(windows) { path.trim_start_matches('/') } else { &path }))
}

pub(super) fn file_of(span: &Span) -> &Path {
    Path::new(&span.source().name)
}

pub(super) fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("rhai"))
}

#[derive(Clone)]
struct Open {
    /// As the editor spells it, which is how it expects it back.
    uri: Option<Uri>,
    version: i32,
    text: Arc<str>,
}

#[derive(Clone, Default)]
pub(super) struct Documents(BTreeMap<PathBuf, Open>);

impl Documents {
    pub fn open(&mut self, uri: Uri, version: i32, text: &str) {
        self.0.insert(path_of(&uri), Open { uri: Some(uri), version, text: text.into() });
    }

    /// Gives a file another text, as if it were open.
    pub fn replace(&mut self, path: &Path, text: &str) {
        self.0.insert(path.to_owned(), Open { uri: None, version: 0, text: text.into() });
    }

    pub fn change(&mut self, path: &Path, version: i32, changes: Vec<TextDocumentContentChangeEvent>) {
        let Some(open) = self.0.get_mut(path) else { return };
        let mut text = open.text.to_string();
        for change in changes {
            let lines = Lines::new(&text);
            let ends = change.range.map(|it| [it.start, it.end].map(|end| lines.offset(&text, end)));
            let [start, end] = ends.unwrap_or([0, text.len()]);
            text.replace_range(start..end.max(start), &change.text);
        }
        (open.version, open.text) = (version, text.into());
    }

    pub fn close(&mut self, path: &Path) {
        self.0.remove(path);
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// `None` if the file isn't open.
    pub fn version(&self, path: &Path) -> Option<i32> {
        self.0.get(path).map(|open| open.version)
    }

    pub fn uri(&self, path: &Path) -> Option<Uri> {
        self.0.get(path).and_then(|open| open.uri.clone()).or_else(|| {
            let text = path.to_str().filter(|_| path.is_absolute())?.replace(std::path::MAIN_SEPARATOR, "/");
            format!("file:///{}", utf8_percent_encode(text.trim_start_matches('/'), ESCAPED_IN_PATHS))
                .parse()
                .ok()
        })
    }

    /// The text as a policy reads it, without a byte-order mark and with `\n` for `\r\n`.
    pub fn source(&self, path: &Path) -> Option<Arc<Source>> {
        read_source(self, path).ok()
    }

    /// The empty span at a position in a file.
    pub fn cursor(&self, uri: &Uri, mut position: Position) -> Option<Span> {
        let path = path_of(uri);
        let source = self.source(&path)?;
        position.character = position.character.saturating_sub(self.hidden_units(&path, position));
        let offset = Lines::new(&source.text).offset(&source.text, position);
        Some(source.span(offset..offset))
    }

    /// An editor that keeps a byte-order mark in its text counts it in the first line's columns.
    fn hidden_units(&self, path: &Path, position: Position) -> u32 {
        (position.line == 0 && self.0.get(path).is_some_and(|open| open.text.starts_with(BYTE_ORDER_MARK)))
            .into()
    }

    pub fn locator(&self) -> Locator<'_> {
        Locator { documents: self, lines: HashMap::new() }
    }
}

impl World for Documents {
    fn read(&self, path: &Path) -> io::Result<String> {
        match self.0.get(&normalize(path)) {
            Some(open) => Ok(open.text.to_string()),
            // A policy could name a pipe, or the very input that the editor's messages come from.
            None if path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) => {
                Err(io::Error::other("it isn't a regular file"))
            }
            None => System.read(path),
        }
    }

    fn list(&self, path: &Path) -> io::Result<Option<Vec<OsString>>> {
        let Some(mut names) = System.list(path)? else { return Ok(None) };
        let folder = normalize(path);
        let unsaved = self.paths().filter(|file| file.parent() == Some(&folder) && !file.exists());
        names.extend(unsaved.filter_map(|file| file.file_name().map(OsString::from)));
        Ok(Some(names))
    }

    fn now(&self) -> f64 {
        System.now()
    }

    fn random_seed(&self) -> u64 {
        System.random_seed()
    }
}

/// Turns spans into the protocol's ranges. It finds the lines of each source only once.
pub(super) struct Locator<'a> {
    documents: &'a Documents,
    /// By the source's address. The source is kept so that its address isn't used again.
    lines: HashMap<usize, (Arc<Source>, Lines)>,
}

impl Locator<'_> {
    pub fn range(&mut self, span: &Span) -> Range {
        let source = span.source();
        let entry = self.lines.entry(Arc::as_ptr(source).addr());
        let (_, lines) = entry.or_insert_with(|| (Arc::clone(source), Lines::new(&source.text)));
        let mut range = lines.range(&source.text, span.range());
        for end in [&mut range.start, &mut range.end] {
            end.line += source.first_line as u32 - 1;
            end.character += self.documents.hidden_units(file_of(span), *end);
        }
        range
    }

    /// `None` if the span is in no file.
    pub fn location(&mut self, span: &Span) -> Option<Location> {
        Some(Location::new(self.documents.uri(file_of(span))?, self.range(span)))
    }

    /// An edit that replaces the span, with the line ends that its file has.
    pub fn edit(&mut self, span: &Span, text: &str) -> TextEdit {
        let has_crlf =
            text.contains('\n') && self.documents.read(file_of(span)).is_ok_and(|it| it.contains("\r\n"));
        TextEdit::new(self.range(span), if has_crlf { text.replace('\n', "\r\n") } else { text.to_owned() })
    }
}
