//! `fmt`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::output::{self, CliResult, Failure, unwritable};
use crate::data::document::{Files, normalize, unreadable};
use crate::diagnostic::{Error, Source};
use crate::engine::system;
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
            let files = rule_files(path).unwrap_or_else(|error| {
                output::show(error.diagnostics());
                all_pass = false;
                Vec::new()
            });
            for file in files.iter().map(|it| normalize(it)).filter(|it| seen.insert(it.clone())) {
                match self.format(&file) {
                    Err(Failure::Output(error)) => return Err(error.into()),
                    formatted => all_pass &= formatted.map_err(Failure::report).is_ok(),
                }
            }
        }
        Failure::unless(all_pass)
    }

    fn format(&self, path: &Path) -> CliResult {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { Path::new("<stdin>") } else { path };
        let read = if is_stdin { read(io::stdin()) } else { File::open(path).and_then(read) };
        let (text, encoding) = read.map_err(|error| unreadable(name, &error))?;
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
        replace(path, &encoding.encode(&formatted)).map_err(|error| unwritable(path, &error))?;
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
        let sources = Definition::open(&system::host(), path)?.rule_files()?;
        return Ok(sources.iter().map(|source| PathBuf::from(&source.name)).collect());
    }
    if path == Path::new("-") {
        return Ok(vec![path.to_owned()]);
    }
    let (mut files, _) = Files::for_file(system::host().world, Path::new(""));
    Ok(files.expand(path, &["rhai"])?)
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
    let mut input = BufReader::new(input);
    let encoding = match input.fill_buf()? {
        [0xef, 0xbb, 0xbf, ..] => Encoding::Utf8WithMark,
        [0xff, 0xfe, ..] => Encoding::Utf16(u16::to_le_bytes),
        [0xfe, 0xff, ..] => Encoding::Utf16(u16::to_be_bytes),
        _ => Encoding::Utf8,
    };
    Ok((system::read_text(input)?, encoding))
}

/// Writes a file beside the old one and renames it, so a full disk or a reloading server never meets half a file.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let target = fs::canonicalize(path)?;
    let permissions = fs::metadata(&target)?.permissions();
    if permissions.readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    file.write_all(content)?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
