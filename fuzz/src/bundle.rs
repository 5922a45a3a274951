//! Any text as a bundle either loads or is refused, and so does any policy, schema or params file inside one.
#![no_main]

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The bundle with a checksum that matches, without which no change to its files would get past that check.
fn with_checksum(text: &str) -> Option<String> {
    let mut bundle: Value = serde_json::from_str(text).ok()?;
    let sorted = |key| serde_json::from_value::<BTreeMap<String, String>>(bundle.get(key)?.clone()).ok();
    let content = json!([bundle.get("policy")?, sorted("files")?, sorted("plugins")?]).to_string();
    bundle["sha256"] =
        Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect::<String>().into();
    Some(bundle.to_string())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let bundle = with_checksum(text).unwrap_or_else(|| text.to_owned());
    if let Ok(policy) = outweigh_fuzz::load_files(&[("policy.bundle.json", &bundle)], false) {
        let explained = policy.prepare(&json!({})).and_then(|state| policy.explain(&state));
        drop(explained.map_or_else(|error| error.to_string(), |it| it.to_string()));
    }
});
