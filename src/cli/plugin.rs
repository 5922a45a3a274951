//! `plugin inspect` and `plugin new`.

use std::path::{Path, PathBuf};

use clap::{Subcommand, ValueEnum};
use include_dir::{Dir, include_dir};
use serde_json::{Value as Json, json};

use super::init::{embedded, write_new};
use super::output::{self, CliResult};
use crate::data::document::Document;
use crate::diagnostic::table::{plain_table, printable};
use crate::engine::system::{self, read_source};
use crate::lang::runtime::Native;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/templates");
static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/sdk/plugin");
const SDK_ROOT: &str = include_str!("../../plugins/sdk/lib.rs");
/// The templates are working plugins with this name, which `plugin new` replaces.
const TEMPLATE_NAME: &str = "brevity";
const HEADER: &str = include_str!("../../plugins/include/outweigh.h");

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Load a plugin, which runs its code, and show what it defines and reads
    Inspect {
        /// The library, with or without its platform's prefix and suffix
        file: PathBuf,
        /// A YAML or JSON file of settings, for a plugin that needs some
        #[arg(long, value_name = "FILE")]
        settings: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a working plugin, with a policy and tests, into a folder
    New {
        /// The folder to write into; it is made if need be, and no file in it is overwritten
        dir: PathBuf,
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Language {
    Rust,
    C,
}

impl Verb {
    pub fn run(self) -> CliResult {
        match self {
            Self::Inspect { file, settings, json } => inspect(&file, settings.as_deref(), json),
            Self::New { dir, lang } => new(&dir, lang),
        }
    }
}

fn inspect(file: &Path, settings: Option<&Path>, as_json: bool) -> CliResult {
    let library = system::host().open_library(file, None)?;
    let given = settings.map(|path| Document::parse(&read_source(path)?)).transpose()?;
    let entry = json!({"library": file.to_string_lossy(), "settings": given.map_or(json!({}), |it| it.json)});
    // A plugin's inputs can depend on settings that weren't given. Its definitions can still be shown.
    let natives = match library.extensions(&Document::from_json("the settings", entry).into()) {
        Err(error) if settings.is_none() => {
            output::note(format_args!(
                "What it reads isn't shown, since it doesn't start without --settings: {}",
                error.diagnostics()[0].message()
            ));
            Vec::new()
        }
        natives => natives?,
    };
    let inputs = |at: usize| natives.get(at).into_iter().flat_map(|native: &Native| &native.inputs);
    let definitions = library.definitions.iter().enumerate();
    let schema = library
        .settings_schema
        .as_deref()
        .map(|text| serde_json::from_str(text).unwrap_or_else(|_| Json::from(text)));
    if as_json {
        let definitions = definitions.map(|(at, it)| {
            let reads: Json = inputs(at).map(|(name, wanted)| json!({"name": name, "type": wanted.to_string()})).collect();
            json!({"kind": it.keyword, "name": it.name, "description": it.description, "reads": reads, "gives": it.gives.map(|it| it.to_string())})
        });
        let definitions: Json = definitions.collect();
        return output::print_json(
            &json!({"name": library.name, "version": library.version, "sha256": library.hash, "settings": schema, "definitions": definitions}),
        );
    }
    output::print(printable(&format!("{} {}", library.name, library.version)))?;
    output::print(format_args!("SHA-256 {}", library.hash.as_deref().unwrap_or_default()))?;
    for (at, definition) in definitions {
        let gives = definition.gives.filter(|_| definition.keyword == "fn").map(|it| format!(" -> {it}"));
        output::print(format_args!(
            "\n{} {}{}",
            definition.keyword,
            definition.name,
            gives.unwrap_or_default()
        ))?;
        let rows: Vec<_> = inputs(at).map(|(name, wanted)| vec![name.clone(), wanted.to_string()]).collect();
        let lines = [format!("  {}", printable(&definition.description)), plain_table(&rows, 2)];
        lines.iter().filter(|line| !line.trim().is_empty()).try_for_each(output::print)?;
    }
    schema.map_or(Ok(()), |schema| output::print(format_args!("\nSettings\n{schema:#}")))
}

/// Makes a folder's name into one that suits a plugin, a crate and a library file.
fn name_after(dir: &Path) -> String {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let folder = dir.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words = folder.split(|character: char| !character.is_ascii_alphanumeric());
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    // The SDK's own crate has the second name, and Cargo can't build two crates with one name.
    if name.starts_with(char::is_alphabetic) && name != "outweigh_plugin" {
        name
    } else {
        format!("plugin_{name}").trim_end_matches('_').to_owned()
    }
}

fn new(dir: &Path, language: Language) -> CliResult {
    let (folder, mut files, build) = match language {
        Language::C => {
            ("c", vec![("outweigh.h".into(), HEADER.to_owned())], format!("make -C {}", dir.display()))
        }
        Language::Rust => {
            let sdk =
                [embedded("sdk/plugin", &SDK), vec![("sdk/lib.rs".into(), SDK_ROOT.to_owned())]].concat();
            ("rust", sdk, format!("(cd {} && cargo build --release)", dir.display()))
        }
    };
    let name = name_after(dir);
    for (path, text) in embedded("", &TEMPLATES) {
        // Cargo would package no folder that held a `Cargo.toml`, so those end in `.in` here.
        let path = if path.extension().is_some_and(|it| it == "in") { path.with_extension("") } else { path };
        let own = path.strip_prefix(folder).ok().or((path.components().count() == 1).then_some(&path));
        files.extend(own.map(|own| (own.to_owned(), text.replace(TEMPLATE_NAME, &name))));
    }
    files.sort();
    write_new(&files.into_iter().map(|(path, text)| (dir.join(path), text)).collect::<Vec<_>>())?;
    output::note(format_args!("Try it: {build} && outweigh test {}", dir.join("policy.yaml").display()));
    Ok(())
}
