//! Runs the manual, and the pages in `tests/transcripts`, each in a folder of its own.
//!
//! A fenced block whose header has `file=NAME` is written to that file. In a `console` block, each
//! `$` line is run by the shell, and must print the lines below it. A line of `…` stands for any lines.

use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Project, is_blessing, repository};

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy(&entry.path(), &to.join(entry.file_name()));
        } else {
            std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

fn shell(project: &Project, line: &str) -> String {
    let path =
        format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let script = format!("exec 2>&1; {}", line.replace("cargo run -q --", "outweigh"));
    let output =
        Command::new("sh").args(["-c", &script]).env("PATH", path).current_dir(project.path("")).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match expected.split_first() {
        None => actual.is_empty(),
        Some((&"…", rest)) => (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..])),
        Some((line, rest)) => actual.first() == Some(line) && matches(rest, &actual[1..]),
    }
}

/// The block with what its commands really print.
fn replay(project: &Project, block: &[&str]) -> Vec<String> {
    let mut replayed = Vec::new();
    for step in block.chunk_by(|_, next| !next.starts_with("$ ")) {
        let printed =
            shell(project, step[0].strip_prefix("$ ").expect("a console block starts with a command"));
        let printed: Vec<&str> = printed.trim_end().lines().map(str::trim_end).collect();
        let output = if matches(&step[1..], &printed) { &step[1..] } else { &printed };
        replayed.extend([step[0]].iter().chain(output).map(|line| (*line).to_owned()));
    }
    replayed
}

fn run_page(path: &Path) -> Option<String> {
    let (page, project) = (std::fs::read_to_string(path).unwrap(), Project::empty());
    for folder in ["config", "rules", "schemas", "examples"] {
        copy(&repository(folder), &project.path(folder));
    }
    let (mut lines, mut actual) = (page.lines(), Vec::new());
    while let Some(line) = lines.next() {
        actual.push(line.to_owned());
        let Some(header) = line.strip_prefix("```") else { continue };
        let block: Vec<&str> = lines.by_ref().take_while(|line| *line != "```").collect();
        if let Some((_, name)) = header.split_once("file=") {
            project.write(name, block.join("\n") + "\n");
        }
        actual.extend(if header == "console" {
            replay(&project, &block)
        } else {
            block.iter().map(|it| (*it).to_owned()).collect()
        });
        actual.push("```".to_owned());
    }
    if is_blessing() {
        std::fs::write(path, actual.join("\n") + "\n").unwrap();
        return None;
    }
    let (number, (written, printed)) =
        page.lines().zip(&actual).enumerate().find(|(_, (written, printed))| written != printed)?;
    Some(format!("{}:{}\n  written: {written}\n  printed: {printed}", path.display(), number + 1))
}

fn run_pages(folder: &str, others: &[&str]) {
    let pages = std::fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> = pages.filter(|path| path.extension().is_some_and(|it| it == "md")).collect();
    assert!(!pages.is_empty());
    let others = others.iter().map(|other| repository(other));
    let wrong: Vec<String> = pages.into_iter().chain(others).filter_map(|page| run_page(&page)).collect();
    assert!(wrong.is_empty(), "{}\nTo accept what is printed: OUTWEIGH_BLESS=1 cargo test", wrong.join("\n"));
}

#[test]
#[cfg_attr(not(unix), ignore = "the examples are for a POSIX shell")]
fn the_manual_shows_what_the_command_prints() {
    run_pages("docs", &["README.md"]);
}

#[test]
#[cfg_attr(not(unix), ignore = "the transcripts are for a POSIX shell")]
fn messages_read_as_recorded() {
    run_pages("tests/transcripts", &[]);
}

#[test]
fn the_readme_shows_the_files_of_its_example() {
    let read = |path: &str| std::fs::read_to_string(repository(path)).unwrap();
    for file in ["policy.yaml", "rules.rhai", "request.json"] {
        assert!(read("README.md").contains(read(&format!("examples/router/{file}")).trim_end()), "{file}");
    }
}
