//! JavaScript as a policy's world, and its functions as scorers.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use outweigh::World;
use outweigh::binding::HostScorer;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::host;

pub struct JavaScript;

/// The host's answer to a question about a path.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer<T> {
    Value(T),
    Error { code: Option<String>, message: String },
}

fn ask<T: DeserializeOwned>(question: extern "C" fn(), path: &Path) -> io::Result<T> {
    host::send(&path.to_string_lossy());
    question();
    match serde_json::from_str(&host::receive())? {
        Answer::Value(value) => Ok(value),
        Answer::Error { code, message } => Err(match code.as_deref().unwrap_or_default() {
            "ENOENT" => ErrorKind::NotFound.into(),
            "EISDIR" => ErrorKind::IsADirectory.into(),
            "ERR_ENCODING_INVALID_ENCODED_DATA" => ErrorKind::InvalidData.into(),
            _ => io::Error::other(message),
        }),
    }
}

impl World for JavaScript {
    fn read(&self, path: &Path) -> io::Result<String> {
        ask(host::read_file, path)
    }

    fn list(&self, path: &Path) -> io::Result<Option<Vec<OsString>>> {
        let names: Option<Vec<String>> = ask(host::list_folder, path)?;
        Ok(names.map(|names| names.into_iter().map(OsString::from).collect()))
    }

    fn now(&self) -> f64 {
        host::now()
    }

    fn random_seed(&self) -> u64 {
        host::random_u64()
    }
}

/// The host's scorer at this position in its list.
pub fn scorer(position: usize, name: String) -> HostScorer {
    let score = move |state: &str, option: &str| {
        host::send(state);
        host::send(option);
        Some(host::run_scorer(position)).filter(|score| !score.is_nan()).ok_or_else(host::receive)
    };
    HostScorer(name, Arc::new(score))
}
