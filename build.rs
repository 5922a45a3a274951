//! `init` embeds the shipped policies, and Cargo can't see through the macro that does it.

fn main() {
    for folder in ["config", "rules", "schemas"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
