//! Mistakes in the `learn` key, and in a model's file.

use serde_json::json;

use super::{Caller, learning};
use crate::support::{Project, assert_has};

#[test]
fn a_damaged_model_is_refused_or_runs_without_a_panic() {
    let project = learning("learn: {from: [state.tier, state.cost]}", "");
    let mut caller = Caller::new(&project);
    for round in 0..80 {
        caller.play(json!({"cost": round % 7}), |choice| f64::from(choice == ["a", "b"][round % 7 / 4]));
    }
    project.run("learned policy.yaml --store s.db --export model.json", "").succeeded();
    let (model, mut refused) = (project.read("model.json"), 0);
    project.write(
        "policy.yaml",
        learning("learn: {from: [state.tier, state.cost], model: model.json}", "").read("policy.yaml"),
    );
    let digits = Vec::from_iter(model.match_indices([':', '[']).map(|(position, _)| position + 1));
    for position in digits.iter().step_by(digits.len() / 150 + 1) {
        project.write(
            "model.json",
            [&model[..*position], "99999", &model[*position..]].concat().replace("999990.", "99999."),
        );
        match project.loader().load() {
            Ok(policy) => assert!(policy.explain(&policy.prepare(&json!({})).unwrap()).is_ok()),
            Err(error) => (refused, _) = (refused + 1, assert_has(error, "model.json")),
        }
    }
    assert!(refused > 0);
    project.write("model.json", model.replace(r#""policy":"test""#, r#""policy":"other""#));
    assert_has(project.refusal(), "another policy");
    project.write("model.json", r#"{"model_format": 2}"#);
    assert_has(project.refusal(), "upgrade Outweigh");
}

#[test]
fn mistakes_in_the_key_are_refused_with_their_place() {
    let mistakes = [
        ("learn: {from: [state.teir]}", "did you mean `tier`"),
        ("learn: {from: [state.user.agee]}", "`state.user` has no `agee`"),
        ("learn: {from: [state.count.x]}", "`state.count` has no `x`"),
        ("learn: {from: [features.lng]}", "`features` has no `lng`"),
        ("learn: {from: [option.prise]}", "did you mean `price`"),
        ("learn: {from: [tier]}", "`state.FIELD`"),
        ("learn: {from: ['']}", "isn't an input"),
        ("learn: {from: [state.user]}\njournal: {mask: [/user/name]}", "masked"),
        ("learn: {half_life: soon}", "isn't a duration"),
        ("learn: {half_life: 0s}", "over 0"),
        ("learn: {discount: 2}", "discount"),
        ("learn: {model: none.json}", "none.json"),
        ("learn: {}\nselect: first", "ignores scores"),
        ("learn: {}\nexplore: {thompson: 1}", "ignores scores"),
    ];
    for (settings, cause) in mistakes {
        let refusal = learning(settings, "feature long = true;").refusal();
        assert_has(&refusal, cause);
        assert_has(&refusal, "policy.yaml:");
    }
    assert_has(Project::new("learn: {}", "").refusal(), "declare no `reward`");
    let own = learning("learn: {}", "scorer learned { option.price }").load();
    let own = json!(own.decide(&json!({})).unwrap());
    assert!(
        own["ranking"].as_array().unwrap().iter().any(|it| it["score"] == 4.0),
        "a scorer keeps its name"
    );
}
