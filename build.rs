//! Tells Cargo what the build depends on beyond the Rust sources.

fn main() {
    // The command embeds these folders through a macro, which Cargo can't see into.
    for folder in
        ["config", "rules", "schemas", "plugins/sdk/plugin", "plugins/templates", "src/server/workbench"]
    {
        println!("cargo::rerun-if-changed={folder}");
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
