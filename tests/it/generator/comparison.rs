//! Runs one policy on every back end, and compares what they give.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, ops};

use outweigh::{Backend, Decision, Diagnostic, Error, Explanation, Loader, Policy};

use super::program::Program;
use super::states::Sample;

/// How many of a policy's first states are also explained, which takes far longer than deciding.
const EXPLAINED: usize = 3;

/// The back ends to compare, with their names. Rhai's interpreter must be the last.
fn back_ends(loader: impl Fn() -> Loader) -> Vec<(&'static str, Loader)> {
    let all = [("native", Backend::Native), ("bytecode", Backend::Bytecode), ("rhai", Backend::Rhai)];
    all.map(|(name, backend)| (name, loader().backend(backend))).into()
}

/// Counts of policies, and of the cases on which the back ends agree. A case is a policy with a state.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub loaded: u64,
    pub refused: u64,
    pub decided: u64,
    /// This includes the cases in which `on_error` made the choice.
    pub faulted: u64,
    /// Cases that reached a limit, and so weren't compared with Rhai.
    pub limited: u64,
}

impl Totals {
    pub fn cases(&self) -> u64 {
        self.decided + self.faulted + self.limited
    }
}

impl ops::AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        self.loaded += more.loaded;
        self.refused += more.refused;
        self.decided += more.decided;
        self.faulted += more.faulted;
        self.limited += more.limited;
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { loaded, refused, decided, faulted, limited }, cases) = (self, self.cases());
        write!(formatter, "{loaded} policies loaded and {refused} were refused; ")?;
        write!(
            formatter,
            "of {cases} cases, {decided} decided, {faulted} faulted and {limited} reached a limit"
        )
    }
}

pub struct Difference {
    /// How many states had been run, including the one that shows the difference. It is 0 for loading.
    pub states: usize,
    pub description: String,
}

/// What one back end gave, as text, so that 1 differs from 1.0, and 0.0 from -0.0.
#[derive(Default)]
struct Answer {
    text: String,
    /// The code of the error, or of the fault that `on_error` caught.
    code: Option<String>,
}

impl Answer {
    fn error(error: &Error) -> Self {
        let line = |it: &Diagnostic| {
            format!("{}: {} at {:?}, hint {:?}\n", it.code(), it.message(), it.location(), it.hint())
        };
        Self { text: error.diagnostics().iter().map(line).collect(), code: Some(error.code().to_owned()) }
    }

    fn decision(decision: &Decision) -> Self {
        let mut text = serde_json::to_string(decision).unwrap();
        let mut written = Vec::new();
        decision.write_json(&mut written);
        assert_eq!(String::from_utf8(written).unwrap(), text, "`write_json` differs from serde");
        text.extend(decision.error().map(|fault| format!(" at {:?}", fault.location())));
        Self { text, code: decision.error().map(|fault| fault.code().to_owned()) }
    }

    fn explanation(explanation: &Explanation) -> Self {
        Self { text: serde_json::to_string(explanation).unwrap(), ..Self::decision(explanation.decision()) }
    }

    fn is_counter_error(&self) -> bool {
        self.text.split_once(": ").is_some_and(|(_, message)| message.starts_with("counter `"))
    }

    fn is_limit(&self) -> bool {
        self.code.as_deref() == Some("limit")
    }
}

/// One back end's policy, and the decision that it reuses.
struct Runner {
    name: &'static str,
    policy: Policy,
    decision: Decision,
}

/// Runs the states in order, since counters remember the earlier ones. A panic counts as a difference.
pub fn compare(program: &Program, samples: &[Sample]) -> Result<Totals, Difference> {
    let mut states = 0;
    let result = catch_unwind(AssertUnwindSafe(|| run(program, samples, &mut states)));
    result
        .unwrap_or_else(|_| Err("a back end panicked".to_owned()))
        .map_err(|description| Difference { states, description })
}

fn run(program: &Program, samples: &[Sample], states: &mut usize) -> Result<Totals, String> {
    let Some(mut runners) = load(program)? else { return Ok(Totals { refused: 1, ..Totals::default() }) };
    let mut totals = Totals { loaded: 1, ..Totals::default() };
    for sample in samples {
        *states += 1;
        let answers = case(&mut runners, sample, *states <= EXPLAINED)?;
        if answers.iter().any(|(_, answer)| answer.is_limit()) {
            // The back ends' counters may differ from here on.
            totals.limited += 1;
            break;
        }
        *(if answers[0].1.code.is_none() { &mut totals.decided } else { &mut totals.faulted }) += 1;
    }
    Ok(totals)
}

/// Returns `None` if every back end refuses the policy in the same way.
fn load(program: &Program) -> Result<Option<Vec<Runner>>, String> {
    let (mut runners, mut answers) = (Vec::new(), Vec::new());
    for (name, loader) in back_ends(|| program.loader()) {
        let loaded = loader.load();
        if let Ok(policy) = &loaded {
            assert_eq!(format!("{:?}", policy.backend()).to_lowercase(), name, "the back end is missing");
        }
        answers.push((name, loaded.as_ref().err().map_or_else(Answer::default, Answer::error)));
        runners.push(loaded.ok().map(|policy| Runner { name, policy, decision: Decision::default() }));
    }
    agree("the errors of loading", &answers)?;
    Ok(runners.into_iter().collect())
}

/// Returns each back end's decision, once they agree.
fn case(
    runners: &mut [Runner],
    sample: &Sample,
    explains: bool,
) -> Result<Vec<(&'static str, Answer)>, String> {
    let (mut decisions, mut explanations) = (Vec::new(), Vec::new());
    for Runner { name, policy, decision } in runners {
        // Explaining comes first, because deciding adds to the counters.
        let explained = explains.then(|| policy.explain(&sample.state));
        let decided = match policy.decide_into(&sample.state, decision) {
            Ok(()) => Answer::decision(decision),
            Err(error) => Answer::error(&error),
        };
        if let Some(explained) = explained {
            let inside = explained.as_ref().map_or_else(Answer::error, |it| Answer::decision(it.decision()));
            // Explaining adds nothing to counters, so it doesn't meet the faults in their amounts.
            if inside.text != decided.text && !decided.is_counter_error() {
                let [explain, decide] = [inside.text, decided.text];
                return Err(format!("on {name}, the decisions differ\nexplain: {explain}\ndecide: {decide}"));
            }
            explanations.push((*name, explained.as_ref().map_or_else(Answer::error, Answer::explanation)));
        }
        decisions.push((*name, decided));
    }
    agree("the decisions", &decisions)?;
    agree("the explanations", &explanations)?;
    Ok(decisions)
}

fn agree(what: &str, answers: &[(&str, Answer)]) -> Result<(), String> {
    // Rhai counts operations in its own way, so it reaches a limit at another point.
    let is_limited = answers.iter().any(|(_, answer)| answer.is_limit());
    let compared = &answers[..answers.len() - usize::from(is_limited)];
    if compared.windows(2).all(|pair| pair[0].1.text == pair[1].1.text) {
        return Ok(());
    }
    let lines: Vec<String> =
        answers.iter().map(|(name, it)| format!("{name}: {}", it.text.trim_end())).collect();
    Err(format!("{what} differ\n{}", lines.join("\n")))
}
