//! The `init` command, which copies a shipped policy into a folder.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::PossibleValuesParser;
use include_dir::{Dir, include_dir};

use super::files;
use super::output::{self, CliResult};
use crate::analysis::testing;
use crate::data::document::Files;
use crate::diagnostic::Diagnostic;
use crate::engine::system;
use crate::policy::{Definition, LATEST_FORMAT, Overrides, Policy};

static CONFIG: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/config");
static RULES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/rules");
static SCHEMAS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/schemas");

#[derive(Args)]
pub(super) struct Init {
    /// The folder to write into; it is made if need be, and no file in it is overwritten
    dir: PathBuf,
    /// The shipped policy to start from
    #[arg(long, value_name = "NAME", default_value = "starter", value_parser = templates())]
    template: String,
}

fn templates() -> PossibleValuesParser {
    let policies = CONFIG.files().filter(|file| file.contents_utf8().is_some_and(is_policy));
    PossibleValuesParser::new(policies.filter_map(|file| file.path().file_stem()?.to_str()))
}

/// Tells a shipped policy from a file of data beside it, such as a catalogue of options.
fn is_policy(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("format: "))
}

/// Lists the files in an embedded directory recursively, with `folder` as the prefix of their paths.
pub(super) fn embedded(folder: &str, dir: &Dir<'_>) -> Vec<(PathBuf, String)> {
    let files = dir
        .files()
        .filter_map(|file| Some((Path::new(folder).join(file.path()), file.contents_utf8()?.to_owned())));
    files.chain(dir.dirs().flat_map(|inner| embedded(folder, inner))).collect()
}

impl Init {
    pub fn run(self) -> CliResult {
        let shipped =
            [embedded("config", &CONFIG), embedded("rules", &RULES), embedded("schemas", &SCHEMAS)].concat();
        let path = Path::new("config").join(format!("{}.yaml", self.template));
        // Loading the policy and its tests records which files they use.
        let (mut read, mut pending) = (Files::in_memory(shipped), vec![path.clone()]);
        while let Some(next) = pending.pop() {
            let mut definition = Definition::from_files(system::host(), read, next)?;
            let (policies, _) = definition.check(&Overrides::default())?;
            testing::cases(&mut definition)?;
            // The baseline and each inner policy have tests of their own.
            pending.extend(definition.baseline_path());
            pending.extend(
                policies.iter().flat_map(Policy::inner_policies).map(|(_, it)| it.definition().0.path),
            );
            read = definition.files;
        }

        let copy = |(from, source): (&PathBuf, &std::sync::Arc<crate::diagnostic::Source>)| match from
            .strip_prefix("config")
        {
            Ok(_) if *from == path => (self.dir.join("policy.yaml"), as_new_policy(&source.text)),
            Ok(name) if is_policy(&source.text) => (self.dir.join(name), as_new_policy(&source.text)),
            Ok(name) => (self.dir.join(name), source.text.clone()),
            Err(_) => (self.dir.join(from), source.text.clone()),
        };
        let files: Vec<(PathBuf, String)> = read.used().map(copy).collect();
        write_new(&files)?;
        output::note(format_args!("Try it: outweigh test {}", self.dir.join("policy.yaml").display()));
        Ok(())
    }
}

/// A shipped policy's text, with its paths starting from its own folder and with the latest format.
fn as_new_policy(shipped: &str) -> String {
    let words = shipped.split_inclusive([' ', '\n', '[', ',', '"', '\'']).map(|word| {
        let inner = word.strip_prefix("../");
        inner.filter(|path| path.starts_with("rules/") || path.starts_with("schemas/")).unwrap_or(word)
    });
    String::from_iter(words).replace("\nformat: 1\n", &format!("\nformat: {LATEST_FORMAT}\n"))
}

/// Writes the files and prints their paths. If any exists already, nothing is written.
pub(super) fn write_new(files: &[(PathBuf, String)]) -> CliResult {
    if let Some((existing, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let message = format!("`{}` exists already, so nothing was written", existing.display());
        return Err(Diagnostic::error("file", message).with_hint("name a new folder").into());
    }
    for (path, text) in files {
        files::write(path, text)?;
        output::print(path.display())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_paths_into_the_shipped_folders_change() {
        let kept =
            "# Refuses ../ in a path.\nparams: {denied: [../, ../etc/, ../../rules/, a/../schemas/]}\n";
        let shipped = format!("{kept}state: ../schemas/s.json\nrules: [../rules/a/,'../rules/b/']\n");
        let expected = format!("{kept}state: schemas/s.json\nrules: [rules/a/,'rules/b/']\n");
        assert_eq!(super::as_new_policy(&shipped), expected);
    }
}
