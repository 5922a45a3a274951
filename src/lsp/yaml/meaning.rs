//! The keys and values that name something in the rules, the params or the options.

use crate::data::document::{Part, Path};
use crate::lang::symbols::Symbol;
use crate::lsp::discovery::{FILE_KEYS, Role};

pub(in crate::lsp) enum Meaning {
    /// The key or the value of a field of a global name.
    Field {
        path: Path,
        is_definition: bool,
    },
    /// The name of a declaration with this keyword.
    Declaration(&'static str),
    Option {
        is_definition: bool,
    },
    Profile,
    File,
    /// A dotted path or a JSON pointer. It may leave out its `root`, if it has one.
    Path {
        root: Option<&'static str>,
    },
}

/// What the key or the value at `path` stands for. `*` is an item of a list.
pub(in crate::lsp) fn meaning(role: Role, path: &[&str], part: Part) -> Option<Meaning> {
    match (role, path) {
        (Role::Policy, ["profiles", _, path @ ..] | path) => in_policy(path, part),
        (Role::Tests, ["*", "steps", "*", path @ ..] | ["*", path @ ..]) => in_case(path, part),
        (Role::Params, keys) => field("params", keys, true),
        (Role::Options, path) => in_options(path, part),
        _ => None,
    }
}

fn field(global: &str, keys: &[&str], is_definition: bool) -> Option<Meaning> {
    let path = [global].iter().chain(keys).map(|step| (*step).to_owned()).collect();
    (!keys.is_empty()).then_some(Meaning::Field { path, is_definition })
}

const OPTION: Meaning = Meaning::Option { is_definition: false };

fn in_policy(path: &[&str], part: Part) -> Option<Meaning> {
    use Part::{Key, Value};
    Some(match (path, part) {
        (["options", path @ ..], _) if !path.is_empty() => return in_options(path, part),
        ([key] | [key, "*"], Value) if FILE_KEYS.iter().any(|(known, _)| known == key) => Meaning::File,
        (["rollback", "to"] | ["learn", "model"], Value) => Meaning::File,
        (["params", "*", keys @ ..] | ["params", keys @ ..], _) => return field("params", keys, true),
        (["weights", _], Key) => Meaning::Declaration("scorer"),
        (["weights", _], Value) | (["tune", _], Key) => Meaning::Path { root: Some("params") },
        (["journal", "mask", "*"] | ["history", "by", _], Value) => Meaning::Path { root: Some("state") },
        (["learn", "from", "*"] | ["targets", "*", "figure", _, ..], Value) => Meaning::Path { root: None },
        (["on_error"] | ["targets", "*", "option"], Value) => OPTION,
        (["default_profile"], Value) => Meaning::Profile,
        _ => return None,
    })
}

fn in_options(path: &[&str], part: Part) -> Option<Meaning> {
    match (path, part) {
        (["*"] | ["*", "id"], Part::Value) | ([_], Part::Key) => {
            Some(Meaning::Option { is_definition: true })
        }
        ([_, "policy"], Part::Value) => Some(Meaning::File),
        ([_, keys @ ..], _) => field("option", keys, true),
        _ => None,
    }
}

fn in_case(path: &[&str], part: Part) -> Option<Meaning> {
    use Part::{Key, Value};
    Some(match (path, part) {
        ([global @ ("state" | "params" | "outcome"), keys @ ..], _) => return field(global, keys, false),
        (["outcomes", _], Key) => OPTION,
        (["outcomes", _, keys @ ..], _) => return field("outcome", keys, false),
        (["observations", "*", keys @ ..], _) => return field("observation", keys, false),
        (["history", "*", path @ ..] | ["history", _, "*", path @ ..] | ["attempts", "*", path @ ..], _) => {
            return in_case(path, part);
        }
        (["expect", path @ ..], _) => return in_expectation(path, part),
        (["choice" | "option" | "used"], Value) | (["counters", _, _], Key) => OPTION,
        (["counters", _], Key) => Meaning::Declaration("counter"),
        (["profile"], Value) => Meaning::Profile,
        _ => return None,
    })
}

fn in_expectation(path: &[&str], part: Part) -> Option<Meaning> {
    use Part::{Key, Value};
    Some(match (path, part) {
        (["choice"] | ["ranking", "*", "id"] | ["vetoed", "*"], Value) | (["scores" | "vetoed", _], Key) => {
            OPTION
        }
        (["fired" | "not_fired", "*"] | ["vetoed", _] | [_, "*", "vetoed_by" | "rule"], Value) => {
            Meaning::Declaration("rule")
        }
        (["features", _], Key) => Meaning::Declaration("feature"),
        (["outputs", _], Key) => Meaning::Declaration("output"),
        (["counters", _], Key) => Meaning::Declaration("counter"),
        (["terms", _], Key) => Meaning::Declaration("reward"),
        (["measures", _], Key) => Meaning::Declaration("measure"),
        (["option", keys @ ..], _) => return field("option", keys, false),
        _ => return None,
    })
}

/// Splits the text of a [`Meaning::Path`] into the root that it leaves out, if any, and its own steps.
pub(in crate::lsp) fn steps_of<'a>(root: Option<&str>, text: &'a str) -> (Path, Vec<&'a str>) {
    let steps: Vec<&str> =
        text.strip_prefix('/').map_or_else(|| text.split('.').collect(), |it| it.split('/').collect());
    let names_root = |root: &&str| steps.len() > 1 && steps[0] == *root && !text.starts_with('/');
    (root.filter(|root| !names_root(root)).map(str::to_owned).into_iter().collect(), steps)
}

/// What a path that starts with a global name, or with a key of a log's line, stands for.
pub(in crate::lsp) fn symbol_at(path: &[String]) -> Symbol {
    let keyword = match path.first().map(String::as_str).filter(|_| path.len() == 2) {
        Some("features") => "feature",
        Some("counters") => "counter",
        Some("outputs") => "output",
        Some("measures") => "measure",
        Some("terms") => "reward",
        _ => return Symbol::Field(path.to_vec()),
    };
    Symbol::declaration(keyword, &path[1])
}
