//! The `tune` key: which params a search may change, and within what bounds.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::data::document;
use crate::data::document::{Node, Part, Path};
use crate::data::schema::Type;
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::Policy;

/// The least and the most that a param may be tuned to.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Range {
    pub min: f64,
    pub max: f64,
}

/// A numeric param that tuning may change, with its present value.
#[derive(Clone, Debug)]
pub(crate) struct Tunable {
    pub path: Path,
    pub range: Range,
    pub is_whole: bool,
    pub value: f64,
}

impl Policy {
    pub(crate) fn tunables(&self) -> &[Tunable] {
        &self.0.tunables
    }
}

/// Finds the params that `ranges` names. A path to a map names each number in it. `tune` gives the positions of errors.
pub(in crate::policy) fn tunables(
    ranges: &[(String, Range)],
    tune: &Node,
    params: &Json,
    ty: &Type,
) -> Result<Vec<Tunable>, Error> {
    let (mut found, mut mistakes) = (Vec::<Tunable>::new(), Vec::new());
    for &(ref key, range) in ranges {
        let path: Path = key.strip_prefix("params.").unwrap_or(key).split('.').map(str::to_owned).collect();
        let (written, before) = (tune.child(key), found.len());
        if range.min >= range.max || !(range.max - range.min).is_finite() {
            return Err(written.error("schema", "`min` must be under `max`").into());
        }
        numbers(document::descend(params, &path).unwrap_or(&Json::Null), path, &mut |path, value| {
            let is_whole = *ty.at(&path).present() == Type::Int;
            found.push(Tunable { path, range, is_whole, value });
        });
        if found.len() == before {
            mistakes.push(
                Diagnostic::error("unknown-param", format!("there is no number at `params.{key}` to tune"))
                    .at(&written.span(Part::Key)),
            );
        }
    }
    // Where two keys name the same param, the later one applies.
    let mut seen = std::collections::HashSet::new();
    found.reverse();
    found.retain(|tunable| seen.insert(tunable.path.clone()));
    found.reverse();
    Error::unless_empty(mistakes).map(|()| found)
}

fn numbers(json: &Json, path: Path, take: &mut impl FnMut(Path, f64)) {
    match json {
        Json::Object(fields) => fields
            .iter()
            .for_each(|(key, inner)| numbers(inner, [&path[..], std::slice::from_ref(key)].concat(), take)),
        _ => json.as_f64().into_iter().for_each(|value| take(path.clone(), value)),
    }
}
