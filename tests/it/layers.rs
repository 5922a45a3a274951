//! The architecture: imports run down the layers, no modules form a cycle, and the core does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use regex::Regex;

use crate::support::repository;

/// A module's path from the crate's root, such as `["policy", "load", "build"]`.
type ModulePath = Vec<String>;

struct Module {
    /// Without comments, and without its unit tests.
    code: String,
    /// Each path that it imports or spells out, from the crate's root.
    paths: Vec<ModulePath>,
    /// What each name that it imports stands for.
    imports: BTreeMap<String, ModulePath>,
}

/// The row of each top-level module in the table of `docs/architecture.md`, and the row at which the core starts.
fn layers() -> (BTreeMap<String, usize>, usize) {
    let page = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let table =
        page.lines().skip_while(|line| !line.starts_with("| Layer")).take_while(|line| !line.is_empty());
    let rows: Vec<Vec<&str>> = table.map(|line| line.split('|').collect()).collect();
    let modules = rows.iter().enumerate().flat_map(|(row, cells)| {
        cells[2].split('`').skip(1).step_by(2).map(move |name| (name.to_owned(), row))
    });
    (modules.collect(), rows.iter().position(|cells| cells[1].trim() == "core").unwrap())
}

fn read_sources(path: &Path, module: ModulePath, found: &mut BTreeMap<ModulePath, String>) {
    for entry in std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
        let name = entry.file_stem().unwrap().to_str().unwrap();
        let inner = [&module[..], &[name.to_owned()]].concat();
        if entry.is_dir() {
            read_sources(&entry, inner, found);
        } else if entry.extension().is_some_and(|it| it == "rs") && !["lib", "main"].contains(&name) {
            let text = std::fs::read_to_string(&entry).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
            found.insert(
                if name == "mod" { module.clone() } else { inner },
                lines.collect::<Vec<_>>().join("\n"),
            );
        }
    }
}

fn modules() -> BTreeMap<ModulePath, Module> {
    let mut sources = BTreeMap::new();
    read_sources(&repository("src"), Vec::new(), &mut sources);
    let pattern = Regex::new(r"(\(in )?\b((?:\w+::)+)(?:\{([\w\s,]*)\}|(\w+(?: as \w+)?))").unwrap();
    let read = |own: &ModulePath, code: &String| {
        let (mut paths, mut imports) = (Vec::new(), BTreeMap::new());
        for found in pattern.captures_iter(code).filter(|found| found.get(1).is_none()) {
            let mut start = own.clone();
            for (position, step) in found[2].trim_end_matches(':').split("::").enumerate() {
                match step {
                    "crate" => start.clear(),
                    "super" => drop(start.pop()),
                    "self" => {}
                    _ => start.push(step.to_owned()),
                }
                // Any other first step is another crate, a type or an imported name.
                if position == 0 && !start.is_empty() && !sources.contains_key(&start) {
                    start = vec!["(elsewhere)".to_owned()];
                }
            }
            let is_import = code[..found.get(0).unwrap().start()].ends_with("use ");
            for item in found.get(3).or(found.get(4)).unwrap().as_str().split(',') {
                let words: Vec<&str> = item.split_whitespace().collect();
                let Some((name, alias)) = words.first().zip(words.last()) else { continue };
                let path = [&start[..], &[(*name).to_owned()]].concat();
                imports.extend(is_import.then(|| ((*alias).to_owned(), path.clone())));
                paths.push(path);
            }
        }
        Module { code: code.clone(), paths, imports }
    };
    sources.iter().map(|(own, code)| (own.clone(), read(own, code))).collect()
}

/// The module that defines what a path names, following re-exports.
fn definer(all: &BTreeMap<ModulePath, Module>, path: &[String]) -> Option<ModulePath> {
    let length = (1..=path.len()).rev().find(|length| all.contains_key(&path[..*length]))?;
    let exported = path.get(length).and_then(|name| all[&path[..length]].imports.get(name));
    exported
        .filter(|it| it[..] != path[..=length])
        .map_or(Some(path[..length].to_vec()), |it| definer(all, it))
}

/// Each pair of modules of which the first uses the second.
fn dependencies() -> BTreeSet<(ModulePath, ModulePath)> {
    let all = modules();
    let pairs = all.iter().flat_map(|(own, module)| module.paths.iter().map(move |path| (own, path)));
    pairs.filter_map(|(own, path)| Some((own.clone(), definer(&all, path)?))).collect()
}

#[test]
fn no_module_imports_from_a_layer_above_its_own() {
    let (layers, _) = layers();
    let tops: BTreeSet<String> = modules().into_keys().map(|path| path[0].clone()).collect();
    assert!(tops.iter().eq(layers.keys().filter(|name| *name != "sdk")), "the table must list {tops:?}");
    let dependencies = dependencies();
    assert!(dependencies.iter().any(|(from, to)| from[0] == "cli" && to.join("::") == "engine::service"));
    let upward: Vec<_> = dependencies.iter().filter(|(from, to)| layers[&to[0]] < layers[&from[0]]).collect();
    assert!(upward.is_empty(), "{upward:?}");
}

/// A folder's `mod.rs` holds what its children share, so only the children are compared with each other.
#[test]
fn no_modules_of_one_folder_import_each_other_in_a_cycle() {
    let (mut graph, mut nodes) = (DiGraph::<String, ()>::new(), BTreeMap::new());
    for (from, to) in dependencies() {
        let Some(fork) = from.iter().zip(&to).position(|(left, right)| left != right) else { continue };
        let [from, to] = [from, to].map(|path| {
            let name = path[..=fork].join("::");
            *nodes.entry(name.clone()).or_insert_with(|| graph.add_node(name))
        });
        graph.update_edge(from, to, ());
    }
    let cycles = tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1);
    let cycles: Vec<Vec<&String>> =
        cycles.map(|group| group.iter().map(|it| &graph[*it]).collect()).collect();
    assert!(cycles.is_empty(), "{cycles:?}");
}

#[test]
fn the_core_and_the_base_do_no_io() {
    let (layers, core) = layers();
    let io = r"\b(fs|env|net|process|thread)::|\b(SystemTime|Instant|libloading|stdin|stdout|stderr|e?println)\b|::now\(|Rng::new|TimeZone::system|\.(exists|is_dir|is_file|metadata|canonicalize)\(\)";
    let io = Regex::new(io).unwrap();
    // This module is compiled only for the test that writes the manual's page of built-ins.
    let is_test = |path: &ModulePath| path.join("::") == "lang::builtins::reference";
    for (path, module) in modules().iter().filter(|(path, _)| layers[&path[0]] >= core && !is_test(path)) {
        assert_eq!(io.find(&module.code).map(|found| found.as_str()), None, "in {path:?}");
    }
}
