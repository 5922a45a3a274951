//! `outweigh fmt`. The style itself is recorded in `tests/transcripts/formatting.md`.

use std::process::Command;

use crate::generator::generate;
use crate::support::{BINARY, Project, assert_has, repository};

const UNTIDY: &str = "rule a when state.urgent{veto( \"a\" ) ;}\n";
const TIDY: &str = "rule a when state.urgent { veto(\"a\"); }\n";

/// Rewrites the white space outside quotes at random, and scatters numbered comments there.
fn scramble(code: &str, random: &mut fastrand::Rng, comments: &mut usize) -> String {
    let (mut scrambled, mut rest) = (String::new(), code);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '`' => rest.rfind('`').unwrap() + 1,
            '#' if rest.starts_with("#\"") => rest.find("\"#").unwrap() + 2,
            '"' | '\'' => {
                let mut is_escaped = true;
                let mut closes = |it| {
                    let was_escaped = is_escaped;
                    is_escaped = !was_escaped && it == '\\';
                    !was_escaped && it == first
                };
                rest.find(&mut closes).unwrap() + 1
            }
            _ => first.len_utf8(),
        };
        let (piece, after) = rest.split_at(length);
        let is_gap = matches!(first, ' ' | ',' | ';' | '[' | '{') || first == ')' && !after.is_empty();
        scrambled += piece;
        // After a comment, Rhai's lexer reads the sign of a number as an operator.
        if is_gap && !after.trim_start().starts_with('-') && random.usize(..6) == 0 {
            let gaps = [
                "  ",
                "\n",
                "\n\n\n",
                "\t",
                " // c@\n",
                "\n// c@\n",
                " /* c@ */ ",
                "\n/* c@\n */",
                " /* c@ */\n",
            ];
            let gap = gaps[random.usize(..gaps.len())];
            scrambled += &gap.replace('@', &format!("{comments}."));
            *comments += usize::from(gap.contains('@'));
        }
        rest = after;
    }
    scrambled
}

/// Formats the rule files of the named folders, which were scrambled with the given numbers of comments.
fn assert_formats_faithfully(project: &Project, folders: &[(String, usize)]) {
    let tree = |folder: &str| project.run(&format!("check {folder} --emit ir"), "").out;
    let trees: Vec<String> = folders.iter().map(|(folder, _)| tree(folder)).collect();
    assert!(2 * trees.iter().filter(|it| !it.is_empty()).count() > trees.len());
    project.run("fmt .", "").succeeded();
    project.run("fmt --check .", "").succeeded();
    for ((folder, comments), before) in folders.iter().zip(trees) {
        let text = project.read(&format!("{folder}/rules.rhai"));
        assert_eq!(tree(folder), before, "{folder}:\n{text}");
        let found =
            text.split(['/', '*']).filter_map(|it| it.strip_prefix(" c")?.split_once('.')?.0.parse().ok());
        assert_eq!(found.collect::<Vec<usize>>(), Vec::from_iter(0..*comments), "{folder}:\n{text}");
    }
}

#[test]
fn generated_programs_keep_their_tree_and_comments_and_are_formatted_only_once() {
    let project = Project::empty();
    let write = |seed: u64| {
        let (program, mut random, mut comments) = (generate(seed), fastrand::Rng::with_seed(seed), 0);
        let scrambled: Vec<_> =
            program.declarations.iter().map(|it| scramble(it, &mut random, &mut comments)).collect();
        project.write(&format!("{seed}/policy.yaml"), program.policy_file());
        project.write(&format!("{seed}/rules.rhai"), scrambled.join("\n"));
        (seed.to_string(), comments)
    };
    assert_formats_faithfully(&project, &crate::tiers::seeds(100).map(write).collect::<Vec<_>>());
}

#[test]
fn plain_rhai_is_formatted_with_comments_anywhere() {
    let (project, mut random) = (Project::empty(), fastrand::Rng::with_seed(1));
    let snippets = include_str!("rhai_idioms.txt")
        .lines()
        .filter(|it| !it.is_empty() && !it.contains("//") && !it.contains("/*"));
    for (number, snippet) in snippets.enumerate() {
        let (functions, body) = snippet.split_once(" ;; ").unwrap_or(("", snippet));
        let rules = format!("{functions}\noutput x = {{ {body} }};\n");
        project.write(&format!("{number}.rhai"), &rules);
        for round in 0..5 {
            project.write(&format!("{number}-{round}.rhai"), scramble(&rules, &mut random, &mut 0));
        }
    }
    project.run("fmt .", "").succeeded();
    project.run("fmt --check .", "").succeeded();
}

#[test]
fn the_shipped_rules_are_formatted() {
    let folders = ["rules", "plugins/example", "benches/compiler/policies"];
    let ran = Command::new(BINARY)
        .args(["fmt", "--check"])
        .args(folders)
        .current_dir(repository(""))
        .output()
        .unwrap();
    assert!(ran.status.success(), "{ran:?}");
}

#[test]
fn a_policy_stands_for_the_rule_files_of_all_its_profiles() {
    let project = Project::new("profiles: {night: {rules: [night]}}", UNTIDY);
    project.write("night/more.rhai", "const A=1;").write("other.rhai", UNTIDY);
    let checked = project.run("fmt --check policy.yaml rules.rhai", "").failed_with("");
    assert_eq!(checked.out, "rules.rhai:1: not formatted\nnight/more.rhai:1: not formatted\n");
    assert_eq!(project.read("rules.rhai"), UNTIDY);
    project.run("fmt policy.yaml", "").succeeded();
    let files = ["rules.rhai", "night/more.rhai", "other.rhai"];
    assert_eq!(files.map(|it| project.read(it)), [TIDY, "const A = 1;\n", UNTIDY]);
}

#[test]
fn a_file_that_does_not_parse_is_untouched_and_the_others_are_formatted() {
    let project = Project::empty();
    project.write("a.rhai", "rule a {  veto(").write("b.rhai", UNTIDY).write("c.rhai", b"// \xe9\n");
    let ran = project.run("fmt missing.rhai .", "").failed_with("a.rhai:1:15");
    assert_has(&ran.err, "can't read `missing.rhai`: there is no such file");
    assert_has(&ran.err, "can't read `c.rhai`: it isn't UTF-8 text");
    assert_eq!([project.read("a.rhai"), project.read("b.rhai")], ["rule a {  veto(", TIDY]);
    assert_eq!(project.run("fmt", "rule a {").failed_with("<stdin>:1:8").out, "");
}

#[test]
fn a_file_whose_descriptions_would_change_is_refused() {
    let ran = Project::empty().run("fmt", "const A = 1;\r/// Not a description.\rconst B = 1;\r");
    assert_eq!(ran.failed_with("end with a carriage return alone").out, "");
}

#[test]
fn standard_input_goes_to_standard_output() {
    let project = Project::empty();
    assert_eq!(project.run("fmt", UNTIDY).succeeded().out, TIDY);
    assert_eq!(project.run("fmt -", " \n").succeeded().out, "");
    assert_eq!(project.run("fmt --check", TIDY).succeeded().out, "");
    assert_eq!(project.run("fmt --check", UNTIDY).failed_with("").out, "<stdin>:1: not formatted\n");
}

#[test]
fn a_file_keeps_its_encoding_and_its_line_ends() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let project = Project::empty();
        project.write("a.rhai", encode(&format!("// 😀\n{UNTIDY}"))).run("fmt a.rhai", "").succeeded();
        assert_eq!(std::fs::read(project.path("a.rhai")).unwrap(), encode(&format!("// 😀\n{TIDY}")));
        project.run("fmt --check a.rhai", "").succeeded();
    }
}

#[test]
#[cfg(unix)]
fn a_link_stays_a_link_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::empty();
    for (name, mode) in [("real.rhai", 0o664), ("locked.rhai", 0o444)] {
        project.write(name, UNTIDY);
        std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    symlink("real.rhai", project.path("link.rhai")).unwrap();
    project.run("fmt link.rhai locked.rhai", "").failed_with("can't write `locked.rhai`: it is read-only");
    assert!(project.path("link.rhai").is_symlink());
    assert_eq!([project.read("real.rhai"), project.read("locked.rhai")], [TIDY, UNTIDY]);
    assert_eq!(project.path("real.rhai").metadata().unwrap().permissions().mode() & 0o777, 0o664);
}

#[test]
#[cfg(unix)]
fn a_path_through_a_link_names_the_file_that_the_system_would_open() {
    for argument in ["link/../a.rhai", "link/policy.yaml"] {
        let project = Project::empty();
        project.write(
            "deep/app/policy.yaml",
            "{format: 1, name: p, state: {}, options: [a], rules: [../a.rhai]}",
        );
        project.write("deep/a.rhai", UNTIDY).write("a.rhai", UNTIDY);
        std::os::unix::fs::symlink("deep/app", project.path("link")).unwrap();
        project.run(&format!("fmt {argument}"), "").succeeded();
        assert_eq!([project.read("deep/a.rhai"), project.read("a.rhai")], [TIDY, UNTIDY], "{argument}");
    }
}

#[test]
fn malformed_text_is_refused_and_left_as_it_is() {
    let utf16 = |units: &[u16]| {
        let text = format!("\u{feff}{UNTIDY}// ");
        Vec::from_iter(text.encode_utf16().chain(units.iter().copied()).flat_map(u16::to_le_bytes))
    };
    let marked = [b"\xef\xbb\xbf// \xe9\n", UNTIDY.as_bytes()].concat();
    for bytes in [utf16(&[0xd800, 0x0a]), [utf16(&[]), vec![b'a']].concat(), marked] {
        let project = Project::empty();
        project.write("a.rhai", &bytes).run("fmt a.rhai", "").failed_with("can't read `a.rhai`: it isn't");
        assert_eq!(std::fs::read(project.path("a.rhai")).unwrap(), bytes);
    }
}

#[test]
fn a_bundle_is_refused_and_the_files_beside_it_are_left() {
    let project = Project::new("", UNTIDY);
    project.run("bundle policy.yaml --out b.json --states 0", "").succeeded();
    project.run("fmt b.json", "").failed_with("`b.json` is a bundle");
    assert_eq!(project.read("rules.rhai"), UNTIDY);
}
