//! `serve`.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::args::PolicyArgs;
use super::output::CliResult;
use crate::analysis::testing::{self, Outcome, SearchOptions, Suite};
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::{Deployment, system};
use crate::policy::{Definition, Host, Overrides};
use crate::server::{self, Load, Loaded, Settings};

#[derive(Args)]
pub(super) struct Serve {
    /// Policy files, each served under its `name`
    #[arg(required = true, value_name = "POLICY")]
    policies: Vec<PathBuf>,
    /// The port; 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// The address to listen on. Any but loopback needs a bearer token in OUTWEIGH_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: IpAddr,
    /// Keep decisions, outcomes and graphs in this store (a SQLite file, a `postgres://` URL or `:memory:`)
    #[arg(long, value_name = "STORE")]
    store: Option<PathBuf>,
    /// Try this policy beside the one of its name, or beside the only one. It runs in shadow without --share
    #[arg(long, value_name = "POLICY")]
    candidate: Vec<PathBuf>,
    /// Let candidates decide for this percentage of sessions, such as 10
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "candidate")]
    share: Option<f64>,
    /// Run each policy's tests and invariants at the start and before every reload, and refuse it if they fail
    #[arg(long, visible_alias = "test-on-reload")]
    test: bool,
    #[command(flatten)]
    options: PolicyArgs,
}

fn percent(argument: &str) -> Result<f64, &'static str> {
    let number = argument.trim_end_matches('%').parse().ok();
    number.filter(|it| (0.0..=100.0).contains(it)).ok_or("it takes a percentage from 0 to 100")
}

impl Serve {
    pub fn run(self) -> CliResult {
        let candidates = self.pair_candidates()?;
        let token =
            std::env::var("OUTWEIGH_TOKEN").ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let (address, store, this) =
            (SocketAddr::new(self.host, self.port), self.store.clone(), Arc::new(self));
        let loader = |(path, candidate): (&PathBuf, Option<PathBuf>)| -> Load {
            let (this, path) = (Arc::clone(&this), path.clone());
            Box::new(move |host| this.load(host, &path, candidate.as_deref()))
        };
        let policies = this.policies.iter().zip(candidates).map(loader).collect();
        Ok(server::serve(Settings { address, token, store, policies })?)
    }

    /// Returns each policy's candidate, in the order of the policies.
    fn pair_candidates(&self) -> Result<Vec<Option<PathBuf>>, Error> {
        let name = |path: &PathBuf| {
            Definition::open(&system::host(), path).map(|definition| definition.name().to_owned())
        };
        let names = self.policies.iter().map(name).collect::<Result<Vec<_>, _>>()?;
        let mut paired = vec![None; names.len()];
        for path in &self.candidate {
            let own = name(path)?;
            let free =
                names.iter().position(|it| *it == own || names.len() == 1).filter(|at| paired[*at].is_none());
            let message =
                || format!("no policy `{own}` is served that `{}` could be the candidate of", path.display());
            let hint = "a policy has one candidate at most, under the same `name`";
            paired[free.ok_or_else(|| Diagnostic::error("unknown-policy", message()).with_hint(hint))?] =
                Some(path.clone());
        }
        Ok(paired)
    }

    fn load(&self, host: &Host, path: &Path, candidate: Option<&Path>) -> Result<Loaded, Error> {
        let (mut definition, overrides) =
            (Definition::open(host, path)?, self.options.overrides_in(&*host.world)?);
        let policy = definition.build(&overrides)?;
        policy.compile_soon();
        let mut deployment = Deployment::new(&policy)?;
        let mut candidate = candidate.map(|path| Definition::open(host, path)).transpose()?;
        if let Some(candidate) = &mut candidate {
            deployment = deployment.with_candidate(&candidate.build(&overrides)?, self.share)?;
        }
        if self.test {
            run_tests(&mut definition, &overrides)?;
            if let Some(candidate) = &mut candidate {
                run_tests(candidate, &overrides)
                    .map_err(|error| error.map(|it| it.with_note("in the candidate")))?;
            }
        }
        Ok(Loaded { deployment, suite: Suite::new(definition, overrides, policy) })
    }
}

/// Does what `outweigh test` does, and fails with each case that fails and each invariant that is broken or untried.
fn run_tests(definition: &mut Definition, overrides: &Overrides) -> Result<(), Error> {
    let report = testing::run(definition, overrides, SearchOptions { states: None, seed: 0 })?;
    let mut failures = Vec::from_iter(report.untried.into_iter().map(|(_, error)| error));
    for case in report.cases {
        let causes = match case.result {
            Outcome::Passed => continue,
            Outcome::Failed(differences) => differences,
            Outcome::Errored(error) => error.into_iter().collect(),
        };
        failures
            .extend(causes.into_iter().map(|it| it.within(format_args!("the test `{}` fails", case.name))));
    }
    for (policy, findings) in report.searches {
        let within = policy.profile().map(|name| format!(" in the profile `{name}`")).unwrap_or_default();
        for (broken, case) in findings.broken_invariants {
            failures.push(broken.cause.with_note(format!("this case shows it{within}: {case}")));
        }
    }
    Error::unless_empty(failures)
}
