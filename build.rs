//! Tells Cargo what the build depends on beyond the Rust sources.

fn main() {
    // The command embeds these folders through a macro, which Cargo can't see into.
    for folder in
        ["config", "rules", "schemas", "plugins/sdk/plugin", "plugins/templates", "src/server/workbench"]
    {
        println!("cargo::rerun-if-changed={folder}");
    }
    // Generated code assumes a 64-bit, little-endian machine, and Cranelift has back ends for these.
    let is_set =
        |variable: &str, values: &[&str]| std::env::var(variable).is_ok_and(|it| values.contains(&&*it));
    println!("cargo::rustc-check-cfg=cfg(native)");
    if is_set("CARGO_FEATURE_NATIVE", &["1"])
        && is_set("CARGO_CFG_TARGET_ARCH", &["x86_64", "aarch64"])
        && is_set("CARGO_CFG_TARGET_ENDIAN", &["little"])
    {
        println!("cargo::rustc-cfg=native");
    }
    // A test that needs outside data or a program is marked as ignored unless a variable names its folder.
    for name in ["cases", "data", "pgbouncer", "postgres", "python", "valgrind"] {
        let variable = format!("OUTWEIGH_{}", name.to_uppercase());
        println!("cargo::rustc-check-cfg=cfg(has_{name})\ncargo::rerun-if-env-changed={variable}");
        if std::env::var_os(variable).is_some() {
            println!("cargo::rustc-cfg=has_{name}");
        }
    }
}
