//! Any text as a rule file either loads or is refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|rules: &str| {
    outweigh_fuzz::load(rules, false).iter().for_each(|policy| drop(outweigh_fuzz::decisions(policy)));
});
