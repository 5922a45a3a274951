//! A stable hash for experiments and rollouts.

use sha2::{Digest, Sha256};

use super::{Builtin, DEFAULTS};
use crate::data::schema::Type;
use crate::data::value::{Kinds, Value};

pub(super) const ALL: &[Builtin] = &[Builtin {
    name: "bucket",
    parameters: &[("key", Kinds::TEXT.or(Kinds::INT)), ("salt", Kinds::TEXT)],
    returns: |_| Type::Float,
    run: |heaps, arguments| {
        let salt = heaps.scan(arguments[1])?;
        Ok(Value::Float(match arguments[0] {
            Value::Int(key) => bucket(&key.to_string(), salt),
            key => bucket(heaps.scan(key)?, salt),
        }))
    },
    summary: "A float from 0 up to but not including 1, spread evenly over keys, which are text or integers",
    example: r#"bucket(42, "rollout") == bucket("42", "rollout")"#,
    ..DEFAULTS
}];

/// This must never change, because users would move between the arms of running experiments. The salt's length comes
/// first, so that no two pairs of a key and a salt hash the same bytes.
fn bucket(key: &str, salt: &str) -> f64 {
    let mut hash = Sha256::new();
    [&salt.len().to_string(), ":", salt, ":", key].into_iter().for_each(|part| hash.update(part));
    let first = hash.finalize().iter().take(8).fold(0, |bits, byte| bits << 8 | u64::from(*byte));
    // A float holds 53 bits exactly, so the result can't round up to 1.
    (first >> 11) as f64 / (1_u64 << 53) as f64
}
