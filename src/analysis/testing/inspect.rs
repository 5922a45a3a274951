//! Lists a policy's cases and runs one, for an editor that shows each declaration's value beside its source.

use anstream::adapter::strip_str;

use super::case::read_cases;
use super::runner::{Asked, Runner};
use crate::diagnostic::{Diagnostic, Error, Span};
use crate::lang::Backend;
pub(crate) use crate::policy::Annotation;
use crate::policy::{Definition, Overrides};

/// A test case, as its file has it.
pub(crate) struct CaseHeader {
    pub name: String,
    /// The value of the case's `name` key.
    pub span: Span,
}

/// What running one case showed.
pub(crate) struct Inspection {
    /// `None` if the case passed. Otherwise what `outweigh test` prints under its name, without terminal styles.
    pub failure: Option<String>,
    /// `None` if nothing was chosen, or there was no decision.
    pub choice: Option<String>,
    /// In the order in which the declarations ran. After a fault, they end with the declaration that failed.
    pub annotations: Vec<Annotation>,
}

/// Lists the cases in the order in which they run. It builds no policy.
pub(crate) fn cases(definition: &mut Definition) -> Result<Vec<CaseHeader>, Error> {
    let cases = read_cases(definition)?;
    Ok(cases.iter().map(|case| CaseHeader { name: case.fields.name.clone(), span: case.span() }).collect())
}

/// Runs the case at this position among [`cases`], as bytecode. Of a sequence, it shows the last decision that was made.
pub(crate) fn run(
    definition: &mut Definition,
    overrides: &Overrides,
    index: usize,
) -> Result<Inspection, Error> {
    let (cases, overrides) =
        (read_cases(definition)?, Overrides { backend: Backend::Bytecode, ..overrides.clone() });
    let case = cases
        .get(index)
        .ok_or_else(|| Diagnostic::error("test", format!("there is no case {}", index + 1)))?;
    let mut runner = Runner::new(&overrides);
    // An error from the case's own profile or params is its result, but one in the policy isn't.
    if runner.policy(definition, case).is_err() {
        definition.build(&overrides)?;
    }
    let (result, asked) = runner.run(definition, case);
    let explanation = asked.map(|Asked { policy, state }| policy.explain_attempt(&state));
    Ok(Inspection {
        failure: result.failure().map(|text| strip_str(&text).to_string()),
        choice: explanation.as_ref().and_then(|it| it.decision().choice()).map(str::to_owned),
        annotations: explanation.map(|it| it.annotations()).unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::data::document::Files;
    use crate::engine::system;

    const POLICY: &str = "{format: 2, name: demo, rules: [rules.rhai], tests: [cases.yaml],
        state: {type: object, properties: {n: {type: integer}}, required: [n]},
        options: {small: {price: 1}, large: {price: 4}}}";
    const RULES: &str = r#"
        feature big = state.n > 10;
        feature cost = option.price * state.n;
        scorer thrift { -1.0 / debug(state.n * 1.0) }
        rule dear when features.cost > 50 { veto(); }
        rule boost when features.big { add("large", 0.5); }
        rule idle when state.n == 7 { add("small", 1); }
        review second when ranking.margin < 0.0 { force("small"); }
        output twice = state.n * 2;
    "#;
    const CASES: &str = "
- {name: passes, state: {n: 20}, expect: {choice: small}}
- {name: fails, state: {n: 11}, expect: {choice: small}}
- {name: faults, state: {n: 0}, expect: {choice: small}}
- {name: sequence, steps: [{state: {n: 1}}, {state: {n: 12}}]}";

    fn definition(rules: &str) -> Definition {
        let files = [("policy.yaml", POLICY), ("rules.rhai", rules), ("cases.yaml", CASES)];
        let files = Files::in_memory(files.map(|(path, text)| (PathBuf::from(path), text.to_owned())));
        Definition::from_files(system::host(), files, "policy.yaml".into()).unwrap()
    }

    fn inspect(index: usize) -> (Inspection, Vec<String>) {
        let inspection = run(&mut definition(RULES), &Overrides::default(), index).unwrap();
        let lines =
            inspection.annotations.iter().map(|it| format!("{} {}", it.span.text(), it.text)).collect();
        (inspection, lines)
    }

    #[test]
    fn cases_are_listed_even_while_the_rules_are_broken() {
        let mut broken = definition("rule");
        let listed: Vec<_> =
            cases(&mut broken).unwrap().into_iter().map(|it| (it.name, it.span.line())).collect();
        assert_eq!(listed[..2], [("passes".to_owned(), 2), ("fails".to_owned(), 3)]);
        assert!(run(&mut broken, &Overrides::default(), 0).is_err());
        assert!(run(&mut definition(RULES), &Overrides::default(), 4).is_err());
    }

    #[test]
    fn each_declaration_gets_its_value_or_its_verdict() {
        let (inspection, lines) = inspect(0);
        assert_eq!((inspection.failure, inspection.choice.as_deref()), (None, Some("small")));
        let expected = [
            "big = true",
            "cost = small: 20, large: 80",
            "thrift = -0.05",
            "debug(state.n * 1.0) = 20.0",
            "dear fired: veto large",
            "boost fired: large +0.5",
            "idle didn't fire",
            "second didn't fire",
            "twice = 40",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_failure_has_the_text_of_the_command() {
        let failure = inspect(1).0.failure.unwrap();
        assert!(failure.starts_with(r#"error[test]: `choice` is "large""#), "{failure}");
        assert!(failure.contains("the rule `boost` favours large by 0.5") && !failure.contains('\x1b'));
    }

    #[test]
    fn a_fault_keeps_what_ran_before_it() {
        let (inspection, lines) = inspect(2);
        assert_eq!((inspection.failure.is_some(), inspection.choice), (true, None));
        assert_eq!(lines[..2], ["big = false", "cost = 0"]);
        assert!(lines[2].starts_with("thrift failed: "), "{lines:?}");
        assert_eq!(lines[3..], ["debug(state.n * 1.0) = small: 0.0"]);
    }

    #[test]
    fn a_sequence_shows_its_last_decision() {
        assert_eq!(inspect(3).1.last().unwrap(), "twice = 24");
    }
}
