//! Masked fields never reach the store.

use serde_json::json;

use crate::support::{Project, assert_has};

const CHAT: &str = "
state:
  type: object
  properties:
    messages:
      type: array
      items: {type: object, properties: {role: {type: string}, text: {type: string}}, required: [role, text]}
    users:
      type: object
      default: {}
      additionalProperties: {properties: {age: {type: integer}, name: {type: string}}, required: [name]}
    extra: {default: {}}
    turn: {type: integer, default: 0}
  required: [messages]
";

#[test]
fn a_wildcard_masks_every_item_of_an_array_and_every_field_of_a_map() {
    let project = Project::new(
        &format!("{CHAT}\njournal: {{mask: [/messages/*/text, /users/*/name, /extra/*/key, /extra/list/0]}}"),
        "output last = state.messages.last()?.text; output ada = state.users?.ada?.name;
         output turn = state.turn; output before = history.session.last()?.state.messages.map(|it| it.role);",
    );
    let state = json!({
        "messages": [{"role": "user", "text": "SECRET 1"}, {"role": "tool", "text": "SECRET 2"}],
        "users": {"ada": {"name": "SECRET 3", "age": 36}},
        "extra": {"api": {"key": "SECRET 4", "url": "u"}, "list": ["SECRET 5", "kept"]},
    });
    let decisions = project.store("--session s", &format!("{state}\n{state}"));
    assert_eq!(decisions[1]["outputs"]["last"], "SECRET 2");
    assert_eq!(decisions[1]["outputs"]["before"], json!(["user", "tool"]));
    let line = project.log().remove(0);
    let kept = json!({
        "messages": [{"role": "user"}, {"role": "tool"}],
        "users": {"ada": {"age": 36}},
        "extra": {"api": {"url": "u"}, "list": [null, "kept"]},
    });
    assert_eq!((&line["state"], &line["outputs"]["turn"]), (&kept, &json!(0)));
    assert!(!json!(project.log()).to_string().contains("SECRET"));

    project.write("rules.rhai", "output turn = state.turn;");
    assert_has(
        project.run("replay policy.yaml --store s.db", "").succeeded().out,
        "0 unreplayable, 0 failed",
    );
    project.write("rules.rhai", "reward r { state.users?.ada?.name?.len() ?? 0 }");
    assert_has(project.refusal(), "reads a masked field");
}

#[test]
fn a_wildcard_that_matches_nothing_is_refused_and_one_that_matches_a_key_of_history_too() {
    for (settings, cause) in [
        ("journal: {mask: [/messages/*/txet]}", "the state has no field here"),
        ("journal: {mask: [/turn/*]}", "the state has no field here"),
        (
            "journal: {mask: [/users/*/name]}\nhistory: {by: {ada: /users/ada/name}}",
            "keyed by a masked field",
        ),
    ] {
        assert_has(Project::new(&format!("{CHAT}\n{settings}"), "").refusal(), cause);
    }
}

#[test]
fn a_candidate_or_a_baseline_cannot_name_an_option_after_a_field_that_the_served_policy_masks() {
    let project = Project::new("", "");
    let plain = project.read("policy.yaml");
    project
        .write("other.yaml", plain.replace("rules.rhai", "other.rhai"))
        .write("other.rhai", "offer echo { #{id: state.text} }")
        .write("policy.yaml", format!("{plain}\njournal: {{mask: [/text]}}"));
    for flags in ["", "--share 10"] {
        project
            .run(&format!("serve policy.yaml --port 0 --store s.db --candidate other.yaml {flags}"), "")
            .failed_with("offer `echo` reads a masked field");
    }
    project.write("policy.yaml", project.read("policy.yaml") + "\nrollback: {to: other.yaml}");
    project.run("decide policy.yaml --store s.db", "{}").failed_with("offer `echo` reads a masked field");
}

#[test]
fn the_top_of_the_ranking_keeps_no_offered_data_from_a_masked_field() {
    let project =
        Project::new("top: 2\noptions: []\njournal: {mask: [/text]}", "offer echo { #{said: state.text} }");
    let decided = project.run("decide policy.yaml --store s.db", r#"{"text": "sesame"}"#).succeeded();
    assert_eq!(decided.lines()[0]["ranking"][0]["option"]["said"], "sesame");
    assert!(!project.run("log --store s.db", "").succeeded().out.contains("sesame"));
}
