//! The interview policy, on simulated respondents and on a real interview.

use outweigh::Policy;
use serde_json::{Value, json};

use self::simulation::{Respondent, simulate};
use crate::real_data::{outside, records};
use crate::support::{as_json, assert_has, repository};

#[path = "../../examples/interviews.rs"]
mod simulation;

#[test]
fn the_three_aims_hold_in_simulated_interviews_where_legacy_breaks_each() {
    let mut broken_by_legacy = [0; 3];
    for respondent in [Respondent::Forthcoming, Respondent::Terse, Respondent::Ignorant] {
        let (figures, legacy) =
            (simulate(None, respondent, 34).unwrap(), simulate(Some("legacy"), respondent, 4).unwrap());
        assert_eq!([figures.dominated, figures.repeated_soon, figures.badgered], [0; 3], "{respondent:?}");
        assert!(figures.ended_early < 17 && figures.entropy > 1.5, "{respondent:?}: {figures:?}");
        broken_by_legacy = [0, 1, 2].map(|aim| {
            broken_by_legacy[aim] + [legacy.dominated, legacy.repeated_soon, legacy.badgered][aim]
        });
    }
    assert!(broken_by_legacy.iter().all(|count| *count > 0), "{broken_by_legacy:?}");
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs OUTWEIGH_DATA")]
fn a_real_interview_never_returns_to_the_spent_pair() {
    let log = records(&outside("OUTWEIGH_DATA", "interview/oat-milk.jsonl"));
    let (policy, pair) = (Policy::load(repository("config/interview.yaml")).unwrap(), json!(["n2", "n3"]));
    let mut spent = 0;
    for state in log.iter().map(|record| &record["state"]) {
        let explanation = policy.explain(&policy.prepare(state).unwrap()).unwrap();
        let (told, decision) = (explanation.to_string(), as_json(Ok(explanation.decision())));
        assert_has(&told, "What moved its score");
        assert_ne!(decision["choice"], Value::Null);
        let asked = state["turns"].as_array().unwrap().iter().filter(|turn| turn["focus"] == pair).count();
        assert_eq!(told.contains(&pair.to_string()), asked < 2, "{told}");
        spent += usize::from(asked >= 2);
    }
    assert_eq!((log.len(), spent), (13, 7));
}
