//! Plugins in C and in Rust, from files and registered. These tests need `cc`, `make` and `cargo`.

use std::path::Path;
use std::process::Command;

use outweigh::sdk::{self, Call, Field, Plugin};
use outweigh::{Journal, Policy, RequestContext};
use serde_json::{Value, json};

use crate::real_data::outside;
use crate::support::{BINARY, Project, as_json, assert_has, assert_near, repository};

#[track_caller]
fn must(command: &mut Command) {
    let output = command.env_remove("CARGO_TARGET_DIR").output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
}

fn library(name: &str) -> String {
    format!("{}{name}{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX)
}

impl Project {
    fn compile(&self, source: &Path, include: &Path, name: &str) {
        let flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-g", "-shared", "-fPIC", "-I"];
        must(
            Command::new("cc").args(flags).arg(include).arg(source).arg("-o").arg(self.path(&library(name))),
        );
    }

    /// A plugin `p` with a scorer `s`. `descriptor` and `definition` are more members of each.
    fn c_scorer(&self, body: &str, descriptor: &str, definition: &str) -> &Self {
        let source = format!(
            "#pragma GCC diagnostic ignored \"-Woverride-init\"\n#include <math.h>\n#include \"outweigh.h\"
            static void run(const void *self, const ow_host *host, ow_call *call) {{ (void)self, (void)host, (void)call; {body}; }}
            static const ow_definition s = {{.size = sizeof s, .name = \"s\", .role = OW_SCORER, .run = run, {definition}}};
            static const ow_definition *const all[] = {{&s, NULL}};
            static const ow_plugin p = {{OW_PLUGIN_HEAD, .name = \"p\", .definitions = all, {descriptor}}};
            const ow_plugin *outweigh_plugin(void) {{ return &p; }}"
        );
        self.write("p.c", source).compile(&self.path("p.c"), &repository("plugins/include"), "p");
        self
    }
}

/// The example in a folder, built against the header in `include`.
fn example(folder: &str, include: &str) -> Project {
    let project = Project::empty();
    for file in ["policy.yaml", "rules.rhai", "tests.yaml"] {
        project.write(file, std::fs::read(repository(folder).join(file)).unwrap());
    }
    project.compile(&repository(folder).join("example.c"), &repository(include), "example");
    project
}

#[test]
fn a_bundle_loads_only_the_library_that_it_was_made_with() {
    let project = example("plugins/example", "plugins/include");
    let made = project.run("bundle policy.yaml --out out/b.json --states 5", "").succeeded();
    let (built, placed) = (library("example"), format!("out/{}", library("example")));
    assert_has(made.err, &placed);
    project.run("check out/b.json", "").failed_with("a bundle holds only a plugin's hash");
    let bytes = std::fs::read(project.path(&built)).unwrap();
    project.write(&placed, [&bytes[..], b"other"].concat()).run("check out/b.json", "").failed_with("pinned");
    project.write(&placed, bytes);
    let hash = |policy: &str| {
        let decided = project.run(&format!("decide {policy} --store :memory:"), r#"{"prompt": ""}"#);
        decided.succeeded().lines()[0]["policy"].as_str().unwrap().to_owned()
    };
    assert_eq!(hash("out/b.json"), hash("policy.yaml"));
}

#[test]
fn the_c_example_and_the_first_released_plugin_pass_their_cases_in_both_tiers() {
    for project in [
        example("plugins/example", "plugins/include"),
        example("tests/released/0.1/plugin", "tests/released/0.1/plugin"),
    ] {
        for tier in ["", "--interpret"] {
            assert_has(
                project.run(&format!("test policy.yaml --states 50 {tier}"), "").succeeded().out,
                "6 passed, 0 failed",
            );
        }
        let mut journal = Journal::in_memory(&project.load()).unwrap();
        let id = journal.decide(&json!({"prompt": ""}), &RequestContext::default()).unwrap().id.unwrap();
        assert_eq!(
            journal.record(&id, &json!({"correct": true, "retries": 3}), None).unwrap().reward,
            Some(0.25)
        );
    }
}

#[test]
fn a_plugin_is_explained_and_inspected() {
    let project = example("plugins/example", "plugins/include");
    let told = project.run("explain policy.yaml", r#"{"prompt": "", "budget": 2}"#).succeeded().out;
    for part in ["thrift (weight 0.5)", "option.price (5.0), budget (2.0)", "Never spend more"] {
        assert_has(&told, part);
    }
    let found =
        &project.run(&format!("plugin inspect {} --json", library("example")), "").succeeded().lines()[0];
    assert_eq!(
        found["definitions"][1]["reads"][1],
        json!({"name": "state.budget", "type": "optional number"})
    );
    assert_has(project.run("plugin inspect example", "").succeeded().out, "fn quotes -> list of text");
}

#[test]
fn a_name_with_hyphens_leads_to_the_library_that_cargo_built() {
    let project = Project::empty();
    project.write(&library("secret_scan"), "");
    project.run("plugin inspect secret-scan", "").failed_with("did you mean `secret_scan`?");
}

#[test]
fn eight_threads_share_one_plugin() {
    let policy = example("plugins/example", "plugins/include").load();
    let decide = |at: usize| {
        as_json(
            policy
                .decide(&json!({"prompt": format!("`{at}`?"), "budget": at % 7, "tags": [{"name": "hard"}]})),
        )
    };
    let alone: Vec<Value> = (0..300).map(decide).collect();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| assert!((0..300).map(decide).eq(alone.iter().cloned())))))
    });
}

#[test]
#[cfg_attr(not(has_valgrind), ignore = "needs OUTWEIGH_VALGRIND")]
fn valgrind_finds_no_leak_or_bad_access() {
    let valgrind = outside("OUTWEIGH_VALGRIND", "valgrind");
    let project = example("plugins/example", "plugins/include");
    let flags = [
        "--error-exitcode=9",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite,indirect",
        "--keep-debuginfo=yes",
    ];
    must(
        Command::new(valgrind)
            .args(flags)
            .args([BINARY, "test", "--states=50"])
            .arg(project.path("policy.yaml")),
    );
}

#[test]
fn a_new_plugin_is_named_after_its_folder_and_builds_each_systems_library() {
    let project = Project::empty();
    for (folder, name) in [("a/Fresh-ness.v2/", "fresh_ness_v2"), ("2nd", "plugin_2nd"), ("新", "plugin")] {
        project.run(&format!("plugin new --lang c {folder}"), "").succeeded();
        assert_has(project.read(&format!("{folder}/plugin.c")), &format!(".name = \"{name}\""));
        assert_has(project.read(&format!("{folder}/policy.yaml")), &format!("library: {name}\n"));
        let mut make = Command::new("make");
        let planned =
            make.arg("--dry-run").env("OS", "Windows_NT").current_dir(project.path(folder)).output();
        assert_has(String::from_utf8(planned.unwrap().stdout).unwrap(), &format!("-o {name}.dll "));
    }
}

#[test]
fn a_new_plugin_builds_and_passes_outside_the_checkout() {
    let project = Project::empty();
    project.run("plugin new --lang c my-c", "").succeeded();
    project.run("test my-c/policy.yaml", "").failed_with("build it first");
    must(Command::new("make").arg("-C").arg(project.path("my-c")));
    project.run("plugin new --lang rust my-rust", "").succeeded();
    must(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--offline"])
            .current_dir(project.path("my-rust")),
    );
    assert_eq!(
        project
            .run("test my-c/policy.yaml my-rust/policy.yaml", "")
            .succeeded()
            .out
            .matches("2 passed, 0 failed")
            .count(),
        2
    );
    project.run("plugin new my-rust", "").failed_with("exists already");

    let source = project
        .read("my-rust/src/lib.rs")
        .replace("let is_long", "assert!(call.get(request) != \"!\", \"too short\");\nlet is_long");
    project.write("my-rust/src/lib.rs", source);
    must(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--offline"])
            .current_dir(project.path("my-rust")),
    );
    let lines = project
        .run("decide my-rust/policy.yaml", r#"{"request": "!"} {"request": "?"}"#)
        .failed_with("1 of 2 records")
        .lines();
    assert_has(&lines[0]["error"]["message"], "scorer `fit` failed: for `brief`: it panicked: too short");
    assert_eq!(lines[1]["choice"], "brief");
}

#[test]
fn the_redundancy_plugin_catches_a_rewording_that_word_overlap_misses() {
    must(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--locked"])
            .current_dir(repository("plugins/redundancy")),
    );
    let test = |policy: &str| {
        Project::empty()
            .command("test --states 50")
            .arg(repository(policy))
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(test("plugins/redundancy/policy.yaml"));
    let state = json!({
        "graph": {"nodes": [{"id": "a", "label": "watery oat milk", "type": "attribute"}]},
        "turns": [{"strategy": "x", "question": "Could you walk me through how that thin oat milk relates to the rest?", "response": ""}],
    });
    let fired =
        |policy: &str| as_json(Policy::load(repository(policy)).unwrap().decide(&state))["fired"][0].clone();
    assert_eq!(
        [fired("config/interview.yaml"), fired("plugins/redundancy/policy.yaml")],
        ["seed_waits", "no_repeats"]
    );
}

#[test]
fn a_replaced_file_reloads_and_changes_the_policys_hash() {
    let project = Project::new("plugins: [p]", "");
    let decide = || project.run("decide policy.yaml --store s.db", "{}").succeeded().lines().remove(0);
    let (old, first) = (project.c_scorer("host->give_number(call, 1)", "", "").load(), decide());
    let (new, second) = (project.c_scorer("host->give_integer(call, 2)", "", "").load(), decide());
    let again = old.with_params(&json!({})).unwrap();
    assert_eq!(
        [old, again, new].map(|policy| as_json(policy.decide(&json!({})))["ranking"][0]["score"].clone()),
        [1.0, 1.0, 2.0]
    );
    assert_ne!(first["policy"], second["policy"]);

    let explain = |policy: &str, line: &Value| {
        project.run(&format!("explain {policy} --store s.db --id {}", line["id"].as_str().unwrap()), "")
    };
    assert_has(explain("policy.yaml", &second).succeeded().out, "+2");
    explain("", &second).failed_with("needs the plugin `p`");
    explain("policy.yaml", &first).failed_with("as it was then");
    project.run("report --store s.db", "").succeeded();
}

#[test]
fn each_fault_of_a_file_gives_a_clear_message() {
    let project = Project::new("plugins: [p]", "");
    let refused = |cause: &str| {
        assert_has(project.run("check policy.yaml", "").failed_with(cause).err, "policy.yaml:3:11")
    };
    refused("there is no such file");
    for (descriptor, definition, cause) in [
        (".abi = 2", "", "built for version 2"),
        (".host_size = 9999", "", "built for a newer Outweigh"),
        (".size = 8", "", "too small"),
        ("", ".role = 77", "the role 77"),
        ("", ".run = NULL", "has no `run`"),
        ("", ".name = \"a b\"", "can't be a definition's name"),
    ] {
        project.c_scorer("(void)run", descriptor, definition);
        refused(cause);
    }
    let many = format!(".definitions = (const ow_definition *const[]){{{}NULL}}", "&s, ".repeat(10_001));
    project.c_scorer("", &many, "");
    refused("more than 10000 definitions");
    project.c_scorer("void absent(void); absent()", "", "");
    refused("absent");
    let whole = std::fs::read(project.c_scorer("", "", "").path(&library("p"))).unwrap();
    project.write(&library("p"), &whole[..whole.len() / 2]);
    refused("can't load the plugin");
    project
        .write(&library("p"), "not a library, though it is long enough to have been one's header, or more");
    refused("the system refuses it");
    project.write("other.c", "int other;").compile(&project.path("other.c"), Path::new("."), "p");
    refused("exports no `outweigh_plugin`");

    let pinned = |hash: &str| {
        Project::new(
            &format!("plugins: [{{library: '{}', sha256: '{hash}'}}]", project.path("p").display()),
            "",
        )
    };
    let hash = project.c_scorer("", "", "").run("plugin inspect p --json", "").lines()[0]["sha256"]
        .as_str()
        .unwrap()
        .to_owned();
    pinned(&hash).load();
    assert_has(pinned(&"0".repeat(64)).refusal(), &format!("its SHA-256 is {hash}"));
}

#[test]
fn each_fault_of_a_call_fails_that_decision_and_names_the_scorer() {
    let project = Project::new("plugins: [p]", "");
    for (body, cause) in [
        ("host->fail(call, ow_string(\"no luck\"))", "no luck"),
        ("host->give_number(call, NAN)", "must be finite"),
        ("", "gives 0 values"),
        ("host->give_text(call, ow_string(\"1\"))", "it gives text, and must give a number"),
        ("host->give_number(call, host->number(call, 12345))", "a handle that isn't valid"),
        ("host->give_number(call, 1); host->veto(call, OW_THIS_OPTION)", "can't have this effect"),
        ("host->field(call, \"state.cost\", OW_NUMBER)", "named only in `open`"),
        ("host->fail(call, ow_string(\"\\xff\"))", "isn't UTF-8"),
    ] {
        let failed = &project.c_scorer(body, "", "").decide(json!({}))["failed"];
        assert_has(failed, "scorer `s` failed");
        assert_has(failed, cause);
    }
}

fn registered<T: sdk::Kind>(
    settings: &str,
    rules: &str,
    path: &'static str,
) -> Result<Policy, outweigh::Error> {
    let schema = r#"{"properties": {"by": {"type": "number", "default": 2}}, "additionalProperties": false}"#;
    let plugin = Plugin::new("mine", "1").settings(schema).scorer("s", "", move |setup| {
        let (field, by) = (setup.field::<T>(path), setup.setting::<f64>("by"));
        if by == 13.0 {
            return Err(format!("{} is unlucky", setup.settings_json()).into());
        }
        Ok(move |call: &Call| Ok((call.get(field), by).1))
    });
    let halves = plugin.function("halves", "", |setup| {
        let numbers = setup.parameter::<Vec<f64>>("numbers");
        Ok(move |call: &Call| Ok(call.get(numbers).iter().map(|number| number / 2.0).collect::<Vec<f64>>()))
    });
    Project::new(settings, rules).loader().plugin(halves).load()
}

#[test]
fn settings_fields_and_names_are_checked_at_load() {
    let entry = |more: &str| format!("plugins: [{{library: mine, {more}}}]");
    for (loaded, cause) in [
        (registered::<f64>("", "", "state.cots"), "did you mean `cost`?"),
        (registered::<String>("", "", "state.cost"), "is a float, not text"),
        (registered::<f64>("", "", "state.spent"), "may be `()`"),
        (registered::<Vec<f64>>("", "", "state.tags"), "are text, not a number"),
        (registered::<f64>("", "", "outcome.x"), "can't be read in this `scorer`"),
        (registered::<f64>(&entry("settings: {by: x}"), "", "now"), "`by` must be a number"),
        (
            registered::<f64>(&entry("settings: {by: 13}"), "", "now"),
            r#"`s` didn't start: {"by":13} is unlucky"#,
        ),
        (registered::<f64>("", "scorer s { 1 }", "now"), "add `replaces: [s]`"),
        (registered::<f64>(&entry("replaces: [s]"), "", "now"), "no scorer `s` to replace"),
        (registered::<f64>(&entry("priorities: {t: 1}"), "", "now"), "defines no `t`"),
        (registered::<f64>("", "output x = halves(state.text);", "now"), "is text, not an array"),
    ] {
        assert_has(loaded.unwrap_err(), cause);
    }
    let policy = registered::<Option<i64>>(
        &entry("replaces: [s], settings: {by: 3}"),
        "scorer s { 1 } output x = halves(state.sizes).sum();",
        "state.user.age",
    );
    let decision = as_json(policy.unwrap().decide(&json!({"sizes": [1, 4]})));
    assert_near(&decision["ranking"][0]["score"], 3.0);
    assert_near(&decision["outputs"]["x"], 2.5);
    let dynamic = registered::<f64>("", "", "state.extra.x").unwrap();
    assert_has(
        as_json(dynamic.decide(&json!({"extra": {"x": "text"}}))),
        "`state.extra.x` is text, not a number",
    );
}

struct TooDear(Field<f64>);

impl sdk::Rule for TooDear {
    const VETOES: bool = true;

    fn when(&self, call: &Call) -> sdk::Result<bool> {
        Ok(call.get(self.0) < 2.0)
    }

    fn run(&self, call: &Call) -> sdk::Result {
        call.veto(None);
        Ok(())
    }
}

#[test]
fn a_plugins_rule_takes_a_priority_and_its_veto_binds_on_error() {
    let project = Project::new(
        "plugins: [{library: mine, priorities: {dear: 5}}]\non_error: a",
        "rule first priority 1 { } scorer s { 1.0 / state.cost }",
    );
    let plugin = Plugin::new("mine", "1").rule("dear", "", |setup| Ok(TooDear(setup.field("option.price"))));
    let policy = project.loader().plugin(plugin).load().unwrap();
    assert_eq!(as_json(policy.decide(&json!({})))["fired"], json!(["dear", "first"]));
    assert_has(policy.decide(&json!({"cost": 0})).unwrap_err(), "rule `dear` vetoes it");
}
