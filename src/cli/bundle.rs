//! The `bundle` command, which tests a policy and writes all that it names into one file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;

use super::files;
use super::output::{self, CliResult};
use crate::analysis::testing::{self, SearchOptions};
use crate::data::document::normalize;
use crate::diagnostic::{Diagnostic, count};
use crate::engine::Deployment;
use crate::engine::system::{self, LARGEST_FILE_MIB, library_file};
use crate::policy::{BundleFile, Definition, Overrides};

#[derive(Args)]
pub(super) struct Bundle {
    /// The policy file
    policy: PathBuf,
    /// The file to write, such as `router.bundle.json`
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How many states to generate for each profile, as in `test`
    #[arg(long, value_name = "N")]
    states: Option<usize>,
}

impl Bundle {
    pub fn run(self) -> CliResult {
        let definition = Definition::open(&system::host(), &self.policy)?;
        let hash = Deployment::new(&definition.clone().build(&Overrides::default())?)?.version.hash;
        let bundle = self.collect(definition)?;
        self.check_out_is_bundle()?;
        let folder = self.out.parent().unwrap_or(Path::new(""));
        let libraries: Vec<_> = bundle.plugins().map(|path| library_file(&folder.join(path))).collect();
        let file_count = count(bundle.file_count(), "file");
        let text = bundle.into_text();
        if text.len() as u64 > LARGEST_FILE_MIB << 20 {
            let message = format!("the bundle would be larger than the limit of {LARGEST_FILE_MIB} MiB");
            return Err(Diagnostic::error("limit", message).into());
        }
        files::write(&self.out, &text)?;
        for library in libraries {
            output::note(format_args!(
                "A plugin isn't bundled: its library belongs at {}",
                library.display()
            ));
        }
        output::print(format_args!("{}: {file_count}, policy {hash}", self.out.display()))
    }

    /// Tests the policy, and each baseline or inner policy that has tests. Returns the files that this has read.
    fn collect(&self, outermost: Definition) -> CliResult<BundleFile> {
        let mut bundle = BundleFile::new(&outermost.path);
        let mut seen = BTreeSet::from([normalize(&outermost.path)]);
        let mut pending = vec![outermost];
        while let Some(mut definition) = pending.pop() {
            let (policies, remarks) = definition.check(&Overrides::default())?;
            output::show(&Vec::from_iter(remarks.into_iter().filter(|it| it.code() != "interpreted")));
            self.test(&mut definition)?;
            bundle.add(&definition.files, &definition.libraries);
            for policy in policies {
                let baseline = policy.baseline()?;
                for (_, other) in [&policy].into_iter().chain(&baseline).flat_map(|it| it.with_all_inner()) {
                    let (other, _) = other.definition();
                    bundle.add(&other.files, &other.libraries);
                    if other.file.tests.is_some() && seen.insert(normalize(&other.path)) {
                        pending.push(other);
                    }
                }
            }
        }
        Ok(bundle)
    }

    fn test(&self, definition: &mut Definition) -> CliResult {
        let search = SearchOptions { states: self.states, seed: 0 };
        let report = testing::run(definition, &Overrides::default(), search)?;
        if report.passes() {
            return Ok(());
        }
        let name = &definition.root.source().name;
        output::note(report.render(name));
        Err(Diagnostic::error("test", format!("the tests of `{name}` fail, so no bundle was written")).into())
    }

    /// Refuses to replace anything but an earlier bundle, which may be damaged.
    fn check_out_is_bundle(&self) -> Result<(), Diagnostic> {
        if self.out.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) && !is_bundle(&self.out) {
            let message = format!("`{}` exists and isn't a bundle", self.out.display());
            return Err(Diagnostic::error("file", message).with_hint("give `--out` another name"));
        }
        Ok(())
    }
}

/// Whether the file is a bundle, or what is left of one.
pub(super) fn is_bundle(path: &Path) -> bool {
    system::read_source(path).is_ok_and(|source| BundleFile::resembles(&source.text))
}
