//! A policy as it is written: its file, validated, and the files that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use serde_json::Value as Json;

use super::bundle_file::{BundleFile, VERSION_KEY};
use super::host::Host;
use crate::data::document::{Document, Files, Layers, Node};
use crate::data::schema::{Dialect, Nullable, Validator, bundle};
use crate::diagnostic::{Diagnostic, Error, Source, suggest};
use crate::graph::GraphJson;
use crate::lang::Backend;
use crate::plugin::Library;
use crate::policy::config::file::{InlineOrFile, PolicyFile, Profile, Settings};

/// The newest `format` that this version reads, and the one that `init` writes.
pub(crate) const LATEST_FORMAT: u32 = 2;

static POLICY_SCHEMA: LazyLock<Result<Validator, Error>> = LazyLock::new(Validator::of::<PolicyFile>);
static OVERLAY_SCHEMA: LazyLock<Result<Validator, Error>> = LazyLock::new(Validator::of::<Profile>);

/// What a caller changes about a policy when loading it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overrides {
    pub profile: Option<String>,
    /// These are applied in order, after the profile.
    pub overlays: Vec<Overlay>,
    pub backend: Backend,
    /// A scorer, rule or review that is to have no effect, by its actor number.
    pub disabled: Option<usize>,
    /// The plugins that the program has registered.
    pub plugins: Vec<Arc<Library>>,
    pub scorers: Vec<crate::policy::HostScorer>,
    /// For an inner policy, the fields that the outermost one masks, and that stored states therefore lack.
    pub outer_masks: Vec<crate::data::document::Path>,
    /// Whether it is the policy that a rollback goes to, or is inside that. Its `learn` key is then ignored.
    pub is_baseline: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Overlay {
    Params(Node),
    /// Anything that a profile could hold.
    Settings(Node),
}

/// A validated policy file and the files that it names, from which each profile's [`Policy`](crate::Policy) is built.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub host: Host,
    pub files: Files,
    pub path: PathBuf,
    /// The values in the policy file.
    pub file: Arc<PolicyFile>,
    /// The policy file's document, for the positions of its values.
    pub root: Node,
    /// The hash of each plugin's file that has been loaded, by the path that names it.
    pub libraries: BTreeMap<PathBuf, String>,
    pub nullable: Nullable,
}

/// A policy's settings and params, with a profile and any overlays applied.
pub(in crate::policy) struct Overlaid {
    pub settings: Layers,
    pub params: Layers,
    /// The settings of the profile and of each overlay, in the order applied, with their positions.
    pub overlays: Vec<(Settings, Node)>,
}

fn not_a_policy(error: Diagnostic) -> Diagnostic {
    error.with_hint("give the policy's own YAML file, which lists the others under `rules` and `tests`")
}

impl Definition {
    /// Reads and validates a policy file or a bundle. If `path` is a folder, the file is its `policy.yaml`.
    pub fn open(host: &Host, path: &Path) -> Result<Self, Error> {
        let is_folder = host.world.list(path).is_ok_and(|names| names.is_some());
        let path = if is_folder { path.join("policy.yaml") } else { path.to_owned() };
        let (mut files, name) = Files::for_file(Arc::clone(&host.world), &path);
        let (host, files, name) = match BundleFile::read(&files.read(&name)?)? {
            Some(bundle) => bundle.unpack(host, path.parent().unwrap_or(Path::new(""))),
            None => (host.clone(), files, name),
        };
        Self::from_files(host, files, name)
    }

    /// Reads and validates the policy file at `path` among `files`.
    pub fn from_files(host: Host, mut files: Files, path: PathBuf) -> Result<Self, Error> {
        if path.extension().is_some_and(|it| it == "rhai") {
            let message = format!("`{}` is a rule file, not a policy", files.read(&path)?.name);
            return Err(not_a_policy(Diagnostic::error("schema", message)).into());
        }
        let root = files.document(&path)?;
        if root.json().get(VERSION_KEY).is_some() {
            let message = format!("`{}` is a bundle, which another policy can't name", root.source().name);
            return Err(Diagnostic::error("bundle", message)
                .with_hint("name its policy file instead")
                .into());
        }
        if let Some(format) = root.json()["format"].as_u64().filter(|it| *it > LATEST_FORMAT.into()) {
            let message = format!(
                "this policy has format {format}, and this version of Outweigh reads formats up to {LATEST_FORMAT}"
            );
            return Err(root.child("format").error("schema", message).with_hint("upgrade Outweigh").into());
        }
        if !root.json().is_object() && !root.json().is_null() {
            return Err(not_a_policy(root.error("schema", "the policy must be a map")).into());
        }
        POLICY_SCHEMA.as_ref().map_err(Error::clone)?.check("the policy", &root)?;
        let file = Arc::new(root.read()?);
        Ok(Self { host, files, path, file, root, libraries: BTreeMap::new(), nullable: Nullable::AllowsNull })
    }

    pub fn name(&self) -> &str {
        &self.file.name
    }

    pub fn format(&self) -> u32 {
        self.file.format
    }

    pub fn profiles(&self) -> Vec<&str> {
        self.file.profiles.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn default_profile(&self) -> Option<&str> {
        self.file.default_profile.as_deref()
    }

    /// Returns `None`, which selects the default profile or the base policy, and then the name of every other profile.
    pub fn variants(&self) -> Vec<Option<String>> {
        let named = self.profiles().into_iter().filter(|name| Some(*name) != self.default_profile());
        [None].into_iter().chain(named.map(|name| Some(name.to_owned()))).collect()
    }

    /// The profile that applies, if any does.
    pub fn profile(&self, asked: Option<&str>) -> Result<Option<String>, Diagnostic> {
        let Some(name) = asked.or(self.default_profile()) else { return Ok(None) };
        if self.profiles().contains(&name) {
            return Ok(Some(name.to_owned()));
        }
        let place = self.root.child(if asked.is_some() { "profiles" } else { "default_profile" });
        let hint = suggest(name, self.profiles()).unwrap_or_else(|| "this policy has no profiles".to_owned());
        Err(place.error("unknown-profile", format!("there is no profile `{name}`")).with_hint(hint))
    }

    /// The policy's own params, before any profile or overlay.
    pub fn base_params(&mut self) -> Result<Layers, Diagnostic> {
        let mut params = Layers::new(Document::from_json("params", Json::Object(Default::default())).into());
        self.lay_params(&Arc::clone(&self.file).settings, &self.root.clone(), &mut params).map(|()| params)
    }

    /// Applies a profile and then the overlays to the policy's own settings and to its `base` params.
    pub(in crate::policy) fn overlaid(
        &mut self,
        base: &Layers,
        profile: Option<&str>,
        overlays: &[Overlay],
    ) -> Result<Overlaid, Error> {
        let (mut settings, mut params) = (Layers::new(self.root.clone()), base.clone());
        let profile = self.file.profiles.iter().find(|(name, _)| Some(name.as_str()) == profile);
        let profile =
            profile.map(|(name, it)| Overlay::Settings(it.node(self.root.descendant(&["profiles", name]))));
        let mut applied = Vec::new();
        for overlay in overlays {
            if let Overlay::Settings(node) = overlay {
                let mut keys = node.json().as_object().into_iter().flat_map(|settings| settings.keys());
                let param = keys.find(|key| base.json.get(key).is_some());
                let hint = |error: Diagnostic| match param {
                    Some(param) => error.with_hint(format!("a param is set as `params.{param}`")),
                    None => error,
                };
                let checked = OVERLAY_SCHEMA.as_ref().map_err(Error::clone)?.check("the setting", node);
                checked.map_err(|error| error.map(hint))?;
            }
        }
        for overlay in profile.iter().chain(overlays) {
            match overlay {
                Overlay::Params(node) | Overlay::Settings(node) if node.json().is_null() => {}
                Overlay::Params(node) => params.lay(node.clone()),
                Overlay::Settings(node) => {
                    let profile: Profile =
                        node.read().map_err(|error| self.root.error("schema", error.message()))?;
                    settings.lay(node.clone());
                    self.lay_params(&profile.settings, node, &mut params)?;
                    applied.push((profile.settings, node.clone()));
                }
            }
        }
        Ok(Overlaid { settings, params, overlays: applied })
    }

    fn lay_params(
        &mut self,
        settings: &Settings,
        written: &Node,
        params: &mut Layers,
    ) -> Result<(), Diagnostic> {
        for (value, written) in settings.params.iter().flat_map(|all| all.items(written.child("params"))) {
            let (node, _) = self.inline_or_file(value, written)?;
            if !node.json().is_object() {
                return Err(node.error("schema", "this file must hold a map"));
            }
            params.lay(node);
        }
        Ok(())
    }

    pub fn baseline_path(&self) -> Option<PathBuf> {
        self.file.journal_config.rollback.as_ref().map(|rollback| self.resolve(&rollback.to))
    }

    /// Resolves a path that is relative to the policy file.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// Returns the document that a value holds or names, and the path of the file that it is in.
    fn inline_or_file(&mut self, value: &InlineOrFile, written: Node) -> Result<(Node, PathBuf), Diagnostic> {
        match value {
            InlineOrFile::File(path) => {
                let path = self.resolve(path);
                Ok((self.files.document(&path).map_err(|error| written.annotate(error))?, path))
            }
            InlineOrFile::Inline(inline) => Ok((inline.node(written), self.path.clone())),
        }
    }

    /// Returns a schema, bundled with the files that it refers to, and its position. `value` is the policy
    /// file's value under `key`.
    pub(in crate::policy) fn schema(
        &mut self,
        key: &str,
        value: Option<&InlineOrFile>,
    ) -> Result<Option<(Json, Node)>, Diagnostic> {
        let written = self.root.child(key);
        let names_part =
            |path: &str| [".json#/", ".yaml#/", ".yml#/"].iter().any(|ending| path.contains(ending));
        let (node, path) = match value {
            None => {
                return Ok(
                    (key == "state").then(|| (serde_json::json!({"type": "object"}), self.root.clone()))
                );
            }
            Some(InlineOrFile::File(path)) if names_part(path) => (written, self.path.clone()),
            Some(value) => self.inline_or_file(value, written)?,
        };
        Ok(Some((
            bundle(
                &node,
                path.parent().unwrap_or(Path::new("")),
                &mut self.files,
                Dialect { nullable: self.nullable, graph: GraphJson::schema },
            )?,
            node,
        )))
    }

    /// Reads the files that the entries name, directly or through a folder, without duplicates. Each entry is a path
    /// and its position.
    pub fn sources(
        &mut self,
        entries: &[(&String, Node)],
        extensions: &[&str],
    ) -> Result<Vec<Arc<Source>>, Error> {
        let (mut sources, mut mistakes) = (Vec::<Arc<Source>>::new(), Vec::new());
        for (path, written) in entries {
            let paths = self.files.expand(&self.resolve(path), extensions);
            let read = paths.and_then(|paths| {
                paths.iter().map(|path| self.files.read(path)).collect::<Result<Vec<_>, _>>()
            });
            for source in read.map_err(|error| mistakes.push(written.annotate(error))).into_iter().flatten() {
                if !sources.iter().any(|earlier| Arc::ptr_eq(earlier, &source)) {
                    sources.push(source);
                }
            }
        }
        Error::unless_empty(mistakes).map(|()| sources)
    }
}
