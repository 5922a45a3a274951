//! A generated policy, and loading it from memory.

use std::ffi::OsString;
use std::path::Path;
use std::{fmt, io};

use outweigh::{Loader, World};

use super::states;

/// The policy file's `format`. Each has its own state schema, because only the second always types a union.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    One = 1,
    Two = 2,
}

#[derive(Clone)]
pub struct Program {
    pub format: Format,
    /// The keys of the policy file that vary, each as a line of YAML.
    pub keys: Vec<String>,
    pub declarations: Vec<String>,
}

impl Program {
    pub fn policy_file(&self) -> String {
        let (format, keys, state) = (self.format as u8, self.keys.join("\n"), states::schema(self.format));
        format!("format: {format}\nname: generated\nrules: [rules.rhai]\n{keys}\n{state}")
    }

    pub fn rules(&self) -> String {
        self.declarations.join("\n")
    }

    pub fn loader(&self) -> Loader {
        Loader::with_world("policy.yaml", Files { policy: self.policy_file(), rules: self.rules() })
    }
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "--- policy.yaml\n{}--- rules.rhai\n{}", self.policy_file(), self.rules())
    }
}

struct Files {
    policy: String,
    rules: String,
}

impl World for Files {
    fn read(&self, path: &Path) -> io::Result<String> {
        match path.file_name().and_then(|name| name.to_str()) {
            Some("policy.yaml") => Ok(self.policy.clone()),
            Some("rules.rhai") => Ok(self.rules.clone()),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn list(&self, _: &Path) -> io::Result<Option<Vec<OsString>>> {
        Ok(None)
    }

    fn now(&self) -> f64 {
        0.0
    }

    fn random_seed(&self) -> u64 {
        0
    }
}
