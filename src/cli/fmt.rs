//! `fmt`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::bundle::is_bundle;
use super::files;
use super::output::{self, CliResult, Failure};
use crate::data::document::{Files, normalize, unreadable};
use crate::diagnostic::{Diagnostic, Error, Source};
use crate::engine::system::{self, LARGEST_FILE_MIB};
use crate::lang;
use crate::policy::Definition;

#[derive(Args)]
pub(super) struct Fmt {
    /// Rule files, folders of them, or policy files, which stand for their rule files. Without any, or with `-`,
    /// standard input is formatted to standard output
    #[arg(value_name = "PATH", default_value = "-", hide_default_value = true)]
    paths: Vec<PathBuf>,
    /// Change nothing, but list the files that aren't formatted, and fail if there are any
    #[arg(long)]
    check: bool,
}

impl Fmt {
    /// Goes through every file, even after a failure.
    pub fn run(self) -> CliResult {
        let (mut seen, mut all_pass) = (BTreeSet::new(), true);
        for path in &self.paths {
            let found = rule_files(path).unwrap_or_else(|error| {
                output::show(error.diagnostics());
                all_pass = false;
                Vec::new()
            });
            for file in
                found.iter().filter(|it| seen.insert(it.canonicalize().unwrap_or_else(|_| it.to_path_buf())))
            {
                match self.format(file) {
                    Err(Failure::Output(error)) => return Err(error.into()),
                    formatted => all_pass &= formatted.map_err(Failure::report).is_ok(),
                }
            }
        }
        Failure::unless(all_pass)
    }

    fn format(&self, path: &Path) -> CliResult {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { PathBuf::from("<stdin>") } else { normalize(path) };
        let read = if is_stdin { read(io::stdin()) } else { File::open(path).and_then(read) };
        let (text, encoding) = read.map_err(|error| unreadable(&name, &error))?;
        let source = Source::new(name.display().to_string(), text);
        let formatted = lang::format(&source)?;
        if is_stdin && !self.check {
            return Ok(io::stdout().write_all(&encoding.encode(&formatted))?);
        }
        if formatted == source.text {
            return Ok(());
        }
        if self.check {
            let pairs = source.text.split_inclusive('\n').zip(formatted.split_inclusive('\n'));
            let line = 1 + pairs.take_while(|(old, new)| old == new).count();
            // The exit code must report the difference even if nothing is reading the list.
            let _ = output::print(format_args!("{}:{line}: not formatted", source.name));
            return Err(Failure::Reported);
        }
        files::write(path, encoding.encode(&formatted))?;
        output::note(format_args!("formatted {}", source.name));
        Ok(())
    }
}

/// The rule files that a path on the command line stands for.
fn rule_files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let is_policy = path
        .extension()
        .is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it.eq_ignore_ascii_case(known)));
    if is_policy && !path.is_dir() {
        if is_bundle(path) {
            let message = format!("`{}` is a bundle, which can't be changed", path.display());
            let hint = "format the policy that it was made from, and run `outweigh bundle` again";
            return Err(Diagnostic::error("bundle", message).with_hint(hint).into());
        }
        let mut definition = Definition::open(&system::host(), path)?;
        let (sources, files) = (definition.rule_files()?, &definition.files);
        // A source's name has had `..` taken out, so beyond a link it may name another file.
        let path_of = |source| files.full_path(files.used().find(|(_, it)| Arc::ptr_eq(it, source))?.0);
        return Ok(sources.iter().filter_map(path_of).collect());
    }
    if path == Path::new("-") {
        return Ok(vec![path.to_owned()]);
    }
    Ok(Files::for_file(system::host().world, Path::new("")).0.expand(path, &["rhai"])?)
}

/// How a file was saved, which formatting doesn't change.
#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16(fn(u16) -> [u8; 2]),
}

impl Encoding {
    fn encode(self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8WithMark => marked.into(),
            Self::Utf16(bytes) => marked.encode_utf16().flat_map(bytes).collect(),
        }
    }
}

fn read(input: impl Read) -> io::Result<(String, Encoding)> {
    let mut bytes = Vec::new();
    // UTF-16 takes up to twice the bytes of the text, which is what the limit counts.
    input.take((2 * LARGEST_FILE_MIB + 1) << 20).read_to_end(&mut bytes)?;
    let encoding = match bytes[..] {
        [0xef, 0xbb, 0xbf, ..] => Encoding::Utf8WithMark,
        [0xff, 0xfe, ..] => Encoding::Utf16(u16::to_le_bytes),
        [0xfe, 0xff, ..] => Encoding::Utf16(u16::to_be_bytes),
        _ => Encoding::Utf8,
    };
    let text = system::read_text(&bytes[..])?;
    // The decoder replaces what is malformed, so writing its text back would lose those bytes.
    if encoding.encode(&text) != bytes {
        return Err(io::Error::other("it isn't valid text in the encoding that its first bytes name"));
    }
    Ok((text, encoding))
}
