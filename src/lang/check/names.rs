//! The global names, such as `state`, `params` and `features`, and which stages may read each.

use super::Binding;
use super::body::Body;
use crate::data::schema::Type;
use crate::diagnostic::{Span, closest, suggest};
use crate::lang::ir::{Node, Op};
use crate::lang::runtime::{HISTORY_FIELDS, Input, slot};
use crate::lang::syntax::{Expr, Kind, Stage};
use crate::lang::{Environment, Inputs};

pub(super) const ROOTS: [&str; 12] = [
    "state",
    "params",
    "features",
    "now",
    "option",
    "ranking",
    "decision",
    "history",
    "outcome",
    "rolled_back",
    "observation",
    "graph",
];

/// Whether `root` is a namespace, whose members are values although it is not one itself.
pub(super) fn is_namespace(root: &str) -> bool {
    matches!(root, "features" | "counters" | "ranking" | "decision" | "history")
}

pub(super) fn fixed_inputs(env: &Environment<'_>) -> Inputs {
    let inputs = [
        ("state", Input::Slot(slot::STATE)),
        ("params", Input::Constant(env.params)),
        ("now", Input::Slot(slot::NOW)),
        ("option", Input::Option),
        ("ranking.best", Input::Slot(slot::BEST)),
        ("ranking.margin", Input::Slot(slot::MARGIN)),
        ("ranking.forced", Input::Slot(slot::FORCED)),
        ("decision.choice", Input::Slot(slot::CHOICE)),
        ("decision.option", Input::Slot(slot::CHOSEN)),
        ("decision.confidence", Input::Slot(slot::CONFIDENCE)),
        ("outcome", Input::Slot(slot::OUTCOME)),
        ("rolled_back", Input::Slot(slot::ROLLED_BACK)),
        ("observation", Input::Slot(slot::OBSERVATION)),
        ("graph", Input::Slot(slot::GRAPH)),
    ];
    let views = env
        .views
        .iter()
        .enumerate()
        .map(|(position, (name, _))| (format!("history.{name}"), Input::History(position)));
    inputs.into_iter().map(|(name, input)| (name.to_owned(), input)).chain(views).collect()
}

/// Returns the reason why `stage` can't read the global `root`, or `None` if it can.
pub(super) fn why_unreadable(root: &str, stage: Stage) -> Option<&'static str> {
    match (root, stage) {
        ("params", _) => None,
        (_, Stage::Const | Stage::Require) => Some("it runs at load, and sees only `params` and constants"),
        ("observation" | "graph" | "now", Stage::Action) | ("graph", Stage::Alert | Stage::Invariant) => None,
        (_, Stage::Action) => {
            Some("an action sees `observation`, `graph`, `now` and `params`; share code through a `fn`")
        }
        ("observation", _) => Some("only actions run for an observation"),
        ("graph", _) => Some(
            "only actions, alerts and invariants see the stored graph; a decision's is a field of `state`",
        ),
        ("option", Stage::Feature | Stage::Counter | Stage::Scorer | Stage::Rule) => None,
        ("option" | "decision" | "outcome", Stage::CounterPart) => None,
        ("decision" | "outcome", Stage::Counter) => {
            Some("a key is needed before the choice; `option` is each option")
        }
        ("option", Stage::Offer) => Some("offers run before there are options"),
        ("option", Stage::Confidence) => {
            Some("it runs once, not per option: `ranking.best` is the leader's id")
        }
        ("option", _) => Some("it runs once, not per option: `decision.option` is the chosen one"),
        ("ranking", Stage::Confidence | Stage::Review | Stage::Output | Stage::Invariant) => None,
        ("decision", Stage::Review | Stage::Output | Stage::Invariant) => None,
        ("decision" | "outcome" | "rolled_back", _) if stage.follows_outcome() => None,
        ("outcome" | "rolled_back", _) => {
            Some("only rewards, measures and alerts run after an outcome; `history` has earlier ones")
        }
        ("ranking", _) => Some("only `confidence`, reviews and outputs run after the ranking"),
        ("decision", _) => Some("only reviews and outputs run after the choice"),
        _ => None,
    }
}

/// The kind of declaration that makes the members of a namespace.
pub(super) fn members_stage(namespace: &str) -> Option<Stage> {
    match namespace {
        "features" => Some(Stage::Feature),
        "counters" => Some(Stage::Counter),
        _ => None,
    }
}

impl Body<'_, '_> {
    /// Checks a name that is not a variable. `member` is the key after it, if the name is a namespace.
    pub fn name(&mut self, name: &str, member: Option<&Expr>, span: &Span) -> Node {
        if !self.is_root(name) {
            return self.constant(name, span);
        }
        if !self.may_read(name, &format!("`{name}`"), span) {
            return Node::invalid(span);
        }
        let key = member.and_then(Expr::text);
        let full_name = key.map_or_else(|| name.to_owned(), |key| format!("{name}.{key}"));
        if let (Some(stage), Some(key)) = (members_stage(name), key)
            && let Some(&index) = self.checker.by_name.get(&(stage, key))
        {
            let binding = self.checker.binding(index, span);
            let is_per_option =
                binding.as_ref().is_some_and(|it| matches!(it.input, Input::OptionFeature(_)));
            let is_hidden = is_per_option
                && !self.may_read("option", &format!("`{full_name}`, which is per option,"), span);
            return if is_hidden { Node::invalid(span) } else { self.bound(binding, span) };
        }
        let Some(&input) = self.checker.inputs.get(&full_name) else {
            return self.unknown_member(name, member, span);
        };
        match self.type_of(input) {
            Some(ty) => Node::new(Op::Read(input), Vec::new(), ty, span),
            None => {
                let message = "an offer depends on this, so it can't read `option`".to_owned();
                self.fail("cycle", message, span, why_unreadable("option", Stage::Offer).map(str::to_owned))
            }
        }
    }

    /// `counters` is a global name unless the policy has a constant or a function of that name, as one that
    /// was written before there were counters may.
    pub fn is_root(&self, name: &str) -> bool {
        let is_own = || {
            self.checker.by_name.contains_key(&(Stage::Const, name))
                || self.checker.module.functions.iter().any(|function| function.name.text == name)
        };
        ROOTS.contains(&name) || name == "counters" && !is_own()
    }

    fn may_read(&mut self, root: &str, what: &str, span: &Span) -> bool {
        let Some((stage, why)) = self.stage.and_then(|stage| Some((stage, why_unreadable(root, stage)?)))
        else {
            return true;
        };
        let message = format!("{what} can't be read in this `{}`", stage.keyword());
        self.fail("out-of-reach", message, span, Some(why.to_owned()));
        false
    }

    pub fn type_of(&mut self, input: Input) -> Option<Type> {
        let (env, is_final) = (self.checker.env, self.stage.is_some_and(Stage::follows_decision));
        let may_be_undecided = is_final && self.checker.may_choose_nothing();
        let once_decided = |ty: Type| if may_be_undecided { ty.optional() } else { ty };
        let follows_outcome = self.stage.is_some_and(Stage::follows_outcome);
        Some(match input {
            Input::History(_) => {
                let (choice, option) = self.past_option()?;
                let (number, outcome) = (Type::Float.optional(), env.outcome.clone().optional());
                let types = [
                    choice.optional(),
                    number.clone(),
                    option.optional(),
                    outcome,
                    number,
                    env.past_state.clone(),
                    Type::Float,
                ];
                Type::array(Type::record(HISTORY_FIELDS.into_iter().zip(types)))
            }
            Input::Slot(slot::CHOICE) if follows_outcome => self.past_option()?.0,
            Input::Slot(slot::CHOSEN) if follows_outcome => self.past_option()?.1,
            Input::Slot(slot::OUTCOME) if self.stage == Some(Stage::CounterPart) => {
                env.outcome.clone().optional()
            }
            Input::Slot(slot::OUTCOME) => env.outcome.clone(),
            Input::Slot(slot::OBSERVATION) => env.observation.clone().unwrap_or(Type::Dynamic),
            Input::Slot(slot::GRAPH) => super::graphs::stored_graph_type(),
            Input::Constant(_) => env.params_type.clone(),
            Input::Slot(slot::STATE) => env.state.clone(),
            Input::Slot(slot::FORCED | slot::ROLLED_BACK) => Type::Bool,
            Input::Slot(slot::BEST | slot::CHOICE) => once_decided(self.checker.options()?.id()),
            Input::Slot(slot::CHOSEN) => once_decided(self.checker.options()?.ty()),
            Input::Slot(slot::CONFIDENCE) if self.confidence_is_certain() => once_decided(Type::Float),
            Input::Slot(slot::CONFIDENCE) => Type::Float.optional(),
            Input::Option => self.checker.options()?.ty(),
            _ => Type::Float,
        })
    }

    /// The types of a past decision's id and option. They are unknown if the policy has offers.
    fn past_option(&mut self) -> Option<(Type, Type)> {
        if !self.checker.declared(Stage::Offer).is_empty() {
            return Some((Type::Text, Type::Dynamic));
        }
        self.checker.options().map(|options| (options.id(), options.ty()))
    }

    /// Whether `decision.confidence` is present in this stage whenever there is a choice.
    pub fn confidence_is_certain(&self) -> bool {
        let after_fallback = self.stage.is_some_and(Stage::follows_decision) && self.checker.env.has_fallback;
        self.checker.by_name.contains_key(&(Stage::Confidence, "confidence"))
            && !after_fallback
            && self.stage != Some(Stage::CounterPart)
            && !self.stage.is_some_and(Stage::follows_outcome)
    }

    fn bound(&mut self, binding: Option<Binding>, span: &Span) -> Node {
        let Some(Binding { input, ty, reads }) = binding.filter(|binding| binding.ty != Type::Never) else {
            return Node::invalid(span);
        };
        self.pass.reads.extend(&reads);
        Node::new(Op::Read(input), Vec::new(), ty, span)
    }

    fn names_of(&self, stage: Stage) -> Vec<&str> {
        let declarations = self.checker.module.declarations.iter();
        declarations.filter(|it| it.stage == stage).map(|it| it.name.text.as_str()).collect()
    }

    fn unknown_member(&mut self, namespace: &str, member: Option<&Expr>, span: &Span) -> Node {
        let inputs = self.checker.inputs.keys();
        let mut members: Vec<&str> = match members_stage(namespace) {
            Some(stage) => self.names_of(stage),
            None => inputs.filter_map(|name| name.strip_prefix(namespace)?.strip_prefix('.')).collect(),
        };
        members.sort_unstable();
        match member.and_then(|member| Some((member, member.text()?))) {
            Some((member, key)) => {
                let form = if namespace == "counters" {
                    format!("counter {key} over …")
                } else {
                    format!("feature {key}")
                };
                let hint = suggest(key, members).or(Some(format!("declare it: `{form} = …;`")));
                let node =
                    self.fail("unknown-field", format!("`{namespace}` has no `{key}`"), &member.span, hint);
                if namespace == "features" {
                    let text = &span.source().text;
                    let (end, gap) = (
                        span.source().span(text.len()..text.len()),
                        if text.ends_with('\n') { "" } else { "\n" },
                    );
                    self.fix(|error| {
                        error.with_fix(format!("declare `{form}`"), &end, format!("{gap}\n{form} = false;\n"))
                    });
                }
                node
            }
            None => {
                let hint = members.first().map(|first| format!("name one, as in `{namespace}.{first}`"));
                self.fail("type", format!("`{namespace}` can't be used as a whole"), span, hint)
            }
        }
    }

    fn constant(&mut self, name: &str, span: &Span) -> Node {
        if let Some(&index) = self.checker.by_name.get(&(Stage::Const, name)) {
            let binding = self.checker.binding(index, span);
            return self.bound(binding, span);
        }
        if let Some(pointer) = self.function_pointer(name, span) {
            return pointer;
        }
        let hint = self.suggest_name(name, span);
        self.fail("unknown-name", format!("nothing is called `{name}`"), span, hint)
    }

    /// Returns a "did you mean" hint for an unknown name.
    fn suggest_name(&self, name: &str, span: &Span) -> Option<String> {
        let has = |ty: &Type| matches!(ty, Type::Object(object) if object.fields.contains_key(name));
        let env = self.checker.env;
        let is_option = env.listed.iter().any(|(id, _)| id == name);
        let suggestion = match name {
            "null" | "nil" | "None" | "none" | "undefined" => "()".to_owned(),
            _ if self.names_of(Stage::Feature).contains(&name) => format!("features.{name}"),
            _ if self.names_of(Stage::Counter).contains(&name) => format!("counters.{name}"),
            _ if has(env.state) => format!("state.{name}"),
            _ if has(&env.params_type) => format!("params.{name}"),
            _ if is_option => format!("\"{name}\""),
            _ => {
                let variables = self.variables_before(span);
                let known = ROOTS
                    .into_iter()
                    .chain(["true", "false"])
                    .chain(self.names_of(Stage::Const))
                    .chain(variables);
                closest(name, known)?.to_owned()
            }
        };
        Some(format!("did you mean `{suggestion}`?"))
    }

    /// The names after each `let` or `for` earlier in the file.
    fn variables_before<'s>(&self, span: &'s Span) -> Vec<&'s str> {
        let before = &span.source().text[..span.range().start];
        let words: Vec<&str> = before.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
        words.windows(2).filter(|pair| matches!(pair[0], "let" | "for")).map(|pair| pair[1]).collect()
    }

    /// Records that the path `root.keys…` is read, up to its first key that is not a string literal.
    pub fn record_read(&mut self, root: &Expr, keys: &[&Expr]) {
        if let Kind::Name(name) = &root.kind
            && self.is_root(name)
        {
            let path = [name.as_str()].into_iter().chain(keys.iter().map_while(|key| key.text()));
            self.pass.reads.paths.insert(path.map(str::to_owned).collect());
        }
    }
}
