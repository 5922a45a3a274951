//! The command embeds the shipped policies and templates, and Cargo can't see through the macro that does it.

fn main() {
    for folder in ["config", "rules", "schemas", "plugins/sdk/plugin", "plugins/templates"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
