//! A file of JSON, GraphML or DOT is either refused, or gives a graph that survives an export in each format.
#![no_main]

use outweigh::fuzzing::convert_graph;

const FORMATS: [&str; 3] = ["json", "graphml", "dot"];

fn convert(text: &str, from: &str, to: &str) -> Result<String, String> {
    convert_graph(text, from, to).map(|bytes| String::from_utf8(bytes).unwrap()).map_err(|it| it.to_string())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for from in FORMATS {
        let Ok(graph) = convert(text, from, "json") else { continue };
        for through in FORMATS {
            let exported = convert(text, from, through).unwrap();
            assert_eq!(convert(&exported, through, "json").as_ref(), Ok(&graph), "through {through}");
        }
    }
});
