//! What the targets share: a policy with a field of every type, around any rules.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use outweigh::{Error, Loader, Policy, World, binding};
use serde_json::{Value, json};

const POLICY: &str = "
format: 1
name: fuzzed
rules: [rules.rhai]
options: {a: {price: 1}, b: {price: 2.5}}
params: {most: 5, table: {a: 0.5, b: -1.5}}
state:
  type: object
  properties:
    count: {type: integer, minimum: -9, default: 3}
    cost: {type: number, default: 0.5}
    urgent: {type: boolean, default: false}
    text: {type: string, maxLength: 9, default: ''}
    last: {enum: [a, b], default: a}
    spent: {type: [number, 'null'], exclusiveMinimum: 0}
    sizes: {type: array, items: {type: integer}, maxItems: 4, default: []}
    prices: {type: object, additionalProperties: {type: number}, default: {}}
    user: {type: object, properties: {name: {type: string}}, required: [name], additionalProperties: false}
    extra: {type: object, default: {}}
";

/// A world with no files and a stopped clock, so that an input does the same on every run.
struct Empty;

impl World for Empty {
    fn read(&self, _: &Path) -> io::Result<String> {
        Err(io::ErrorKind::NotFound.into())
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

/// Loads the first of these files, given as names and texts. An error is rendered, since that can fail too.
pub fn load_files(files: &[(&str, &str)], interpret: bool) -> Result<Policy, Error> {
    let owned = Vec::from_iter(files.iter().map(|&(name, text)| (name.into(), text.into())));
    let world = binding::in_memory(owned.into_iter(), Empty);
    Loader::with_world(files[0].0, world).interpret(interpret).load().inspect_err(|it| drop(it.to_string()))
}

pub fn load(rules: &str, interpret: bool) -> Result<Policy, Error> {
    load_files(&[("policy.yaml", POLICY), ("rules.rhai", rules)], interpret)
}

/// Two states' decisions, or the codes of their faults. Explaining must give the same.
pub fn decisions(policy: &Policy) -> [Value; 2] {
    let full = json!({"count": i64::MAX, "cost": -1e308, "urgent": true, "text": "é x", "last": "b", "spent": 2,
        "sizes": [0, -1], "prices": {"a": 1}, "user": {"name": "b"}, "extra": {"a": [null]}});
    [json!({}), full].map(|state| {
        let (state, mut decision) = (policy.prepare(&state).unwrap().at(0.0), Default::default());
        let code = |error: Error| json!(error.diagnostics()[0].code());
        let decided = policy.decide_into(&state, &mut decision).map_or_else(code, |()| json!(decision));
        let explained = policy.explain(&state).inspect(|it| drop(it.to_string()));
        assert_eq!(decided, explained.map_or_else(code, |it| json!(it.decision())));
        decided
    })
}
