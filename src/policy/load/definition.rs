//! A policy as it is written: its file, validated, and the files that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use serde_json::Value as Json;

use super::host::Host;
use crate::data::document::{Document, Files, Layers, Node};
use crate::data::schema::{Dialect, Nullable, Validator, bundle};
use crate::diagnostic::{Diagnostic, Error, Source, suggest};
use crate::graph::GraphJson;
use crate::plugin::Library;
use crate::policy::config::file::{PolicyFile, Profile};

/// The newest `format` that this version reads, and the one that `init` writes.
pub(crate) const LATEST_FORMAT: u32 = 2;

static POLICY_SCHEMA: LazyLock<Result<Validator, Error>> = LazyLock::new(Validator::of::<PolicyFile>);
static OVERLAY_SCHEMA: LazyLock<Result<Validator, Error>> = LazyLock::new(Validator::of::<Profile>);

/// What a caller lays over a policy's own settings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overrides {
    pub profile: Option<String>,
    /// After the profile, in order.
    pub overlays: Vec<Overlay>,
    pub interpret: bool,
    /// Those that the program has registered.
    pub plugins: Vec<Arc<Library>>,
    pub scorers: Vec<crate::policy::HostScorer>,
}

#[derive(Clone, Debug)]
pub(crate) enum Overlay {
    Params(Node),
    /// Anything that a profile could hold.
    Settings(Node),
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub host: Host,
    pub files: Files,
    pub path: PathBuf,
    pub root: Node,
    /// The hash of each plugin's file that has been loaded, by the path that names it.
    pub libraries: BTreeMap<PathBuf, String>,
    pub nullable: Nullable,
}

impl Definition {
    /// A folder stands for the `policy.yaml` in it, as `init` writes it.
    pub fn open(host: &Host, path: &Path) -> Result<Self, Error> {
        let is_folder = host.world.list(path).is_ok_and(|names| names.is_some());
        let path = if is_folder { path.join("policy.yaml") } else { path.to_owned() };
        let (files, path) = Files::around(Arc::clone(&host.world), &path);
        Self::among(host.clone(), files, path)
    }

    pub fn among(host: Host, mut files: Files, path: PathBuf) -> Result<Self, Error> {
        let root = files.document(&path)?;
        if let Some(format) = root.json()["format"].as_u64().filter(|it| *it > LATEST_FORMAT.into()) {
            let message = format!(
                "this policy has format {format}, and this version of Outweigh reads formats up to {LATEST_FORMAT}"
            );
            return Err(root.child("format").error("schema", message).with_hint("upgrade Outweigh").into());
        }
        POLICY_SCHEMA.as_ref().map_err(Error::clone)?.check("the policy", &root)?;
        Ok(Self { host, files, path, root, libraries: BTreeMap::new(), nullable: Nullable::AllowsNull })
    }

    pub fn name(&self) -> &str {
        self.root.json()["name"].as_str().unwrap_or_default()
    }

    pub fn format(&self) -> u32 {
        // The schema takes `2.0` for an integer too.
        self.root.json()["format"].as_f64().map_or(LATEST_FORMAT, |format| format as u32)
    }

    pub fn profiles(&self) -> Vec<&str> {
        self.root.json()["profiles"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.keys().map(String::as_str))
            .collect()
    }

    pub fn default_profile(&self) -> Option<&str> {
        self.root.json()["default_profile"].as_str()
    }

    /// Every way to ask for this policy: each profile, and none unless one is the default.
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
        self.lay_params(&self.root.clone(), &mut params).map(|()| params)
    }

    /// The settings and the params, each as layers from the policy's own up.
    pub fn layers(
        &mut self,
        base: &Layers,
        profile: Option<&str>,
        overlays: &[Overlay],
    ) -> Result<(Layers, Layers), Error> {
        let (mut settings, mut params) = (Layers::new(self.root.clone()), base.clone());
        let profile = profile.map(|name| Overlay::Settings(self.root.descendant(&["profiles", name])));
        for overlay in overlays {
            if let Overlay::Settings(node) = overlay {
                OVERLAY_SCHEMA.as_ref().map_err(Error::clone)?.check("the setting", node)?;
            }
        }
        for overlay in profile.iter().chain(overlays) {
            match overlay {
                Overlay::Params(node) | Overlay::Settings(node) if node.json().is_null() => {}
                Overlay::Params(node) => params.lay(node.clone()),
                Overlay::Settings(node) => {
                    settings.lay(node.clone());
                    self.lay_params(node, &mut params)?;
                }
            }
        }
        Ok((settings, params))
    }

    fn lay_params(&mut self, settings: &Node, params: &mut Layers) -> Result<(), Diagnostic> {
        for written in settings.child("params").items() {
            let Some((node, _)) = self.inline_or_file(&written)? else { continue };
            if !node.json().is_object() {
                return Err(node.error("schema", "this file must hold a map"));
            }
            params.lay(node);
        }
        Ok(())
    }

    pub fn baseline_path(&self) -> Option<PathBuf> {
        Some(self.root.descendant(&["rollback", "to"]))
            .filter(|to| to.json().is_string())
            .map(|to| self.resolve(&to))
    }

    pub fn resolve(&self, written: &Node) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(written.json().as_str().unwrap_or_default())
    }

    /// The value that a key holds or names, and the file that it is in.
    fn inline_or_file(&mut self, written: &Node) -> Result<Option<(Node, PathBuf)>, Diagnostic> {
        match written.json() {
            Json::Null => Ok(None),
            Json::String(_) => {
                let path = self.resolve(written);
                let node = self.files.document(&path).map_err(|error| written.annotate(error))?;
                Ok(Some((node, path)))
            }
            _ => Ok(Some((written.clone(), self.path.clone()))),
        }
    }

    /// The schema under a key, with the files that it refers to, and where it is written.
    pub fn schema(&mut self, key: &str) -> Result<Option<(Json, Node)>, Diagnostic> {
        let written = self.root.child(key);
        let names_part = written
            .json()
            .as_str()
            .is_some_and(|path| [".json#/", ".yaml#/", ".yml#/"].iter().any(|ending| path.contains(ending)));
        let found =
            if names_part { Some((written, self.path.clone())) } else { self.inline_or_file(&written)? };
        let Some((node, path)) = found else {
            return Ok((key == "state").then(|| (serde_json::json!({"type": "object"}), self.root.clone())));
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

    /// The files that these entries name, each once, whether by name or through a folder.
    pub fn sources(&mut self, entries: &[Node], extensions: &[&str]) -> Result<Vec<Arc<Source>>, Error> {
        let (mut sources, mut mistakes) = (Vec::<Arc<Source>>::new(), Vec::new());
        for entry in entries {
            let paths = self.files.expand(&self.resolve(entry), extensions);
            let read = paths.and_then(|paths| {
                paths.iter().map(|path| self.files.read(path)).collect::<Result<Vec<_>, _>>()
            });
            for source in read.map_err(|error| mistakes.push(entry.annotate(error))).into_iter().flatten() {
                if !sources.iter().any(|earlier| Arc::ptr_eq(earlier, &source)) {
                    sources.push(source);
                }
            }
        }
        Error::unless_empty(mistakes).map(|()| sources)
    }
}
