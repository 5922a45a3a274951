//! The flags that several commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value as Json;

use super::records::{Record, Records};
use crate::data::document::{self, Document, Node};
use crate::data::time::parse_time;
use crate::data::world::World;
use crate::diagnostic::{Diagnostic, Error, Source};
use crate::engine::graph::Scope;
use crate::engine::system::{self, System};
use crate::engine::{Request, RequestContext, StateInput};
use crate::lang::Backend;
use crate::policy::{Definition, Overlay, Overrides, Policy, State};

#[derive(Args)]
#[command(next_help_heading = "Policy options")]
pub(super) struct PolicyArgs {
    /// Apply one of the policy's profiles
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Lay a YAML or JSON file of params over the policy's own
    #[arg(long, value_name = "FILE")]
    params: Vec<PathBuf>,
    /// Change one setting, as in `params.a.b=1` or `weights.thrift=0`; the value is YAML
    #[arg(long, value_name = "PATH=VALUE", value_parser = setting)]
    set: Vec<Node>,
    /// What runs the rules
    #[arg(long, value_enum, default_value_t, value_name = "NAME")]
    pub backend: Backend,
    /// The same as `--backend rhai`
    #[arg(long, conflicts_with = "backend")]
    interpret: bool,
}

impl PolicyArgs {
    pub fn overrides(&self) -> Result<Overrides, Diagnostic> {
        self.overrides_in(&System)
    }

    pub fn overrides_in(&self, world: &dyn World) -> Result<Overrides, Diagnostic> {
        let file = |path: &PathBuf| {
            Ok(Overlay::Params(Document::parse(&document::read_source(world, path)?)?.into()))
        };
        let mut overlays = self.params.iter().map(file).collect::<Result<Vec<_>, Diagnostic>>()?;
        overlays.extend(self.set.iter().cloned().map(Overlay::Settings));
        Ok(Overrides {
            profile: self.profile.clone(),
            overlays,
            backend: if self.interpret { Backend::Rhai } else { self.backend },
            ..Overrides::default()
        })
    }

    pub fn load(&self, path: &Path) -> Result<Policy, Error> {
        Definition::open(&system::host(), path)?.build(&self.overrides()?)
    }
}

fn setting(argument: &str) -> Result<Node, String> {
    let (path, value) = argument.split_once('=').ok_or("it takes the form `params.name=value`")?;
    if path.matches('.').count() >= document::json::DEEPEST {
        return Err("the path is too deep".to_owned());
    }
    let value = match value {
        "" => Json::from(""),
        "null" | "~" => Json::Null,
        _ => Document::parse(&Source::new("--set", value)).map_err(|error| error.message().to_owned())?.json,
    };
    Ok(Document::from_json("--set", document::nest(&path.split('.').collect::<Vec<_>>(), value)).into())
}

#[derive(Args)]
pub(super) struct ScopeArgs {
    /// The tenant whose graph and memories to use
    #[arg(long, value_name = "NAME", default_value = "default")]
    tenant: String,
    /// Which of the tenant's projects
    #[arg(long, value_name = "NAME", default_value = "default")]
    project: String,
}

impl ScopeArgs {
    pub fn scope(&self) -> Scope {
        Scope::new(&self.tenant, &self.project)
    }
}

#[derive(Args)]
pub(super) struct StateArgs {
    /// The policy file
    #[arg(index = 1, required = true)]
    policy: Option<PathBuf>,
    /// States as JSON, JSON Lines, YAML or CSV; JSON on standard input if left out
    #[arg(index = 2)]
    pub file: Option<PathBuf>,
    /// Where the state is within each record, such as `/request/state`
    #[arg(long, value_parser = pointer, default_value = "", hide_default_value = true)]
    pointer: Pointer,
    /// What rules see as `now`: Unix seconds, or `2030-01-31T09:00:00Z`; the present if left out
    #[arg(long, value_parser = parse_time, allow_negative_numbers = true)]
    pub time: Option<f64>,
    /// What exploration draws from, to make a run repeatable; a random one if left out
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub options: PolicyArgs,
}

#[derive(Clone)]
struct Pointer(document::Path);

fn pointer(argument: &str) -> Result<Pointer, String> {
    match argument.chars().next() {
        None | Some('/') => Ok(Pointer(document::pointer_path(argument))),
        _ => Err(format!("a pointer starts with a slash, as in `/{argument}`")),
    }
}

impl StateArgs {
    pub fn load(&self) -> Result<Policy, Error> {
        self.options.load(self.policy.as_deref().unwrap_or(Path::new("")))
    }

    pub fn names_policy(&self) -> bool {
        self.policy.is_some()
    }

    pub fn open(&self) -> Result<(Policy, Records), Error> {
        let policy = self.load()?;
        let (ty, pointer) = (policy.state_type().clone(), self.pointer.0.clone());
        let cells =
            move |column: &[String], cell: &str| ty.read_cell(column.strip_prefix(pointer.as_slice())?, cell);
        let records = Records::open(self.file.as_deref(), Box::new(cells))?;
        Ok((policy.clone(), records.expecting(policy.state_type().columns(&self.pointer.0))))
    }

    pub fn context(&self) -> RequestContext {
        RequestContext { time: self.time, seed: self.seed, ..RequestContext::default() }
    }

    /// Calls `work` with the request for a record's state.
    #[inline]
    pub fn with_request<T>(
        &self,
        record: &Record<'_>,
        context: &RequestContext,
        work: impl FnOnce(&Request<'_>) -> T,
    ) -> T {
        let pointer = &self.pointer.0;
        let state = StateInput::Record(record.text(pointer).unwrap_or_default(), &|| record.node(pointer));
        work(&Request { state, context, position: record.number - 1 })
    }

    pub fn misspelled_keys(&self, policy: &Policy, record: &Record<'_>) -> Vec<Diagnostic> {
        record.node(&self.pointer.0).map_or(Vec::new(), |state| policy.state_type().misspelled_keys(&state))
    }

    /// Reads a record's state as `decide` would without a store.
    pub fn read(&self, policy: &Policy, record: &Record<'_>, state: &mut State) -> Result<(), Error> {
        self.with_request(record, &self.context(), |request| request.prepare(policy, state))
    }
}
