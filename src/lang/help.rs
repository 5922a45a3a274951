//! Short documentation of the language's own names, for an editor to show.

use super::builtins;
use super::builtins::library;
use super::ops::each::Each;
use super::runtime::{Edit, Effect};

/// One way to call a function.
pub(crate) struct Usage {
    /// Such as `clamp(x, low, high)`.
    pub signature: String,
    pub summary: &'static str,
    /// An expression that is true.
    pub example: Option<&'static str>,
}

/// The ways to call a built-in function, a method that takes a closure, or an effect.
pub(crate) fn usages(name: &str) -> Vec<Usage> {
    let usage = |parameters: &str, summary, example| Usage {
        signature: format!("{name}({parameters})"),
        summary,
        example,
    };
    let builtins = builtins::all().filter(|it| it.name == name).map(|it| {
        let parameters: Vec<&str> = it.parameters.iter().map(|(name, _)| *name).collect();
        usage(&parameters.join(", "), it.summary, Some(it.example))
    });
    let methods = Each::NAMES.into_iter().filter(|it| it.0 == name).map(|(_, it)| each(it));
    let effects = Effect::NAMES.into_iter().filter(|it| it.0 == name).map(|(_, it)| effect(it));
    let others = methods.chain(effects).map(|(parameters, summary)| usage(parameters, summary, None));
    let mut all: Vec<Usage> = builtins.chain(others).collect();
    if all.is_empty()
        && library::find(name).or(library::find_iterator(name)).or(library::find_check(name)).is_some()
    {
        all.push(usage("…", "A function of Rhai's own library", None));
    }
    all
}

fn each(each: Each) -> (&'static str, &'static str) {
    let summary = match each {
        Each::Map => "The closure's result for each item",
        Each::Filter => "The items for which the closure is true",
        Each::Some => "Whether the closure is true of any item",
        Each::All => "Whether the closure is true of every item",
        Each::Count => "Of how many items the closure is true",
        Each::Find => "The first item for which the closure is true, or `()`",
        Each::IndexOf => "The index of the first item for which the closure is true, or -1",
        Each::SortedBy => "The items in the order of the closure's results. Equal ones keep their order",
        Each::Reduce => return ("array, |so_far, item| …, start", "The closure's last result"),
    };
    ("array, |item| …", summary)
}

fn effect(effect: Effect) -> (&'static str, &'static str) {
    match effect {
        Effect::Add => {
            ("id, amount", "Adds to an option's score. A rule that reads `option` may leave the id out")
        }
        Effect::Scale => {
            ("id, factor", "Multiplies an option's score. A rule that reads `option` may leave the id out")
        }
        Effect::Veto => (
            "id",
            "Rules an option out, which nothing overrides. A rule that reads `option` may leave the id out",
        ),
        Effect::Force => (
            "id, confidence",
            "Chooses an option whatever the scores, unless it is vetoed. The confidence is optional",
        ),
        Effect::Because => ("text", "Gives a reason"),
        Effect::Severity => ("text", "Says how serious the alert is"),
        Effect::Advise => ("text", "Says what to do about the alert"),
        Effect::Rollback => ("", "Lets the baseline decide, until `resume()`"),
        Effect::Resume => ("", "Ends a rollback"),
        Effect::Edit(Edit::AddNode) => {
            ("label, details", "Adds a node, unless one has the label. The details are optional")
        }
        Effect::Edit(Edit::AddEdge) => {
            ("source, relation, target, details", "Adds an edge or reinforces it. The details are optional")
        }
        Effect::Edit(Edit::RemoveNode) => ("node", "Removes a node with its edges"),
        Effect::Edit(Edit::RemoveEdge) => ("source, relation, target", "Removes an edge"),
        Effect::Edit(Edit::MergeNodes) => ("kept, merged", "Merges the second node into the first"),
        Effect::Edit(Edit::MergeAlike) => {
            ("likeness", "Merges each new node into the older one that is most like it")
        }
        Effect::Edit(Edit::SweepOrphans) => ("", "Removes the nodes without edges"),
    }
}

/// Describes a global name, or one of the members that the language gives it.
pub(crate) fn describe_global(path: &[&str]) -> Option<&'static str> {
    Some(match path {
        ["state"] => "The state that the decision is made for.",
        ["params"] => "The policy's params, after its profile has been applied.",
        ["features"] => "The value of each `feature`.",
        ["counters"] => "The value of each `counter`.",
        ["now"] => "The time of the decision, in Unix seconds.",
        ["option"] => "Each option in turn, with its `id` and its data.",
        ["option", "id"] => "The option's id.",
        ["ranking"] => "The order of the options, once the rules have run.",
        ["ranking", "best"] => "The id of the option that leads without any force.",
        ["ranking", "margin"] => {
            "The leader's lead over the next eligible option. It is infinite without one."
        }
        ["ranking", "forced"] => "Whether a rule forced the choice.",
        ["decision"] => "What was decided.",
        ["decision", "choice"] => "The id of the chosen option.",
        ["decision", "option"] => "The chosen option, with its data.",
        ["decision", "confidence"] => "The confidence in the choice, from 0 to 1.",
        ["history"] => "Earlier decisions.",
        ["history", "session"] => "The latest decisions of this session, oldest first.",
        ["history", "all"] => "The latest decisions of all sessions, oldest first.",
        ["history", _] => "The latest decisions whose states agree with this one in a field, oldest first.",
        ["outcome"] => "What was reported after the decision.",
        ["rolled_back"] => "Whether the baseline is deciding.",
        ["observation"] => "What the actions run for.",
        ["graph"] => "The stored graph.",
        _ => return None,
    })
}
