//! A rule file that parses can be formatted, and formatting it again changes nothing.
#![no_main]

use outweigh::fuzzing::format;

libfuzzer_sys::fuzz_target!(|rules: &str| {
    match format(rules) {
        Ok(formatted) => assert_eq!(format(&formatted).unwrap(), formatted),
        // The formatter compares the meaning of its result with the original's, and reports a difference thus.
        Err(error) => assert!(!error.to_string().contains("a bug in the formatter"), "{error}"),
    }
});
