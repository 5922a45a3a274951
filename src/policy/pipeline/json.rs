//! A decision's JSON form: through serde for any format, and directly from prepared pieces for speed.

use std::fmt;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};

use super::decision::{Data, Decision, Ranked};
use crate::data::document::json::to_text;
use crate::data::value::{Kinds, Value};
use crate::lang::runtime::Reason;
use crate::policy::Loaded;

/// The parts of a decision's JSON that depend on the policy alone, already quoted.
pub(in crate::policy) struct JsonPieces {
    actors: Vec<String>,
    outputs: Vec<String>,
    /// The id and the data of each listed option. A catalogue is large, so each is written when it is first needed.
    options: Vec<OnceLock<[String; 2]>>,
}

impl JsonPieces {
    fn new(policy: &Loaded) -> Self {
        Self {
            actors: policy.actors().map(|actor| to_text(&actor.name)).collect(),
            outputs: policy.program.extensions.outputs.iter().map(|it| to_text(&it.info.name)).collect(),
            options: vec![OnceLock::new(); policy.listed.len()],
        }
    }
}

struct Writer<'a> {
    decision: &'a Decision,
    policy: &'a Loaded,
    pieces: &'a JsonPieces,
    buffer: &'a mut Vec<u8>,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    fn raw(&mut self, text: &str) -> &mut Self {
        self.buffer.extend_from_slice(text.as_bytes());
        self
    }

    #[inline(always)]
    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        // Serializing to memory can't fail, because every key in a decision is text.
        let _ = serde_json::to_writer(&mut *self.buffer, value);
        self
    }

    #[inline(always)]
    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.buffer.push(b',');
            }
            write(self, item);
        }
        self
    }

    fn listed(&self, option: usize) -> Option<&'a [String; 2]> {
        let (listed, piece) = self.policy.listed.get(option).zip(self.pieces.options.get(option))?;
        Some(piece.get_or_init(|| [to_text(&listed.id), to_text(&listed.data)]))
    }

    fn id(&mut self, option: usize) -> &mut Self {
        match self.listed(option) {
            Some([id, _]) => self.raw(id),
            None => self.value(self.decision.id(option)),
        }
    }

    fn data(&mut self, option: usize) -> &mut Self {
        match self.listed(option) {
            Some([_, data]) => self.raw(data),
            None => self.value(&self.decision.data(option)),
        }
    }

    fn actor(&mut self, actor: usize) -> &mut Self {
        self.raw(&self.pieces.actors[actor])
    }

    fn ranked(&mut self, option: usize) {
        let standing = self.decision.eval.standings[option];
        self.raw("{\"id\":").id(option).raw(",\"score\":").value(&standing.score);
        if let Some(rule) = standing.vetoed_by() {
            self.raw(",\"vetoed_by\":").actor(rule);
        }
        if self.policy.top.is_some() {
            self.raw(",\"option\":").data(option);
        }
        self.raw("}");
    }

    fn reason(&mut self, reason: &Reason) {
        let decision = self.decision;
        self.raw("{\"rule\":").actor(reason.actor).raw(",\"text\":");
        match (&decision.eval.reason_parts[reason.parts.clone()], decision.view()) {
            ([only], Some(view)) if only.kind() == Kinds::TEXT => self.value(view.text(*only)),
            _ => self.value(&format_args!("{}", decision.text(reason))),
        };
        if let Some(option) = reason.option {
            self.raw(",\"option\":").id(option);
        }
        self.raw("}");
    }

    fn output(&mut self, (name, value): (&String, &Value)) {
        let decision = self.decision;
        self.raw(name).raw(":").value(&decision.view().map(|view| view.show(*value)));
    }

    fn decision(&mut self) {
        let (decision, pieces) = (self.decision, self.pieces);
        match decision.verdict.choice {
            Some(choice) => self.raw("{\"choice\":").id(choice).raw(",\"option\":").data(choice),
            None => self.raw("{\"choice\":null,\"option\":null"),
        };
        self.raw(",\"confidence\":").value(&decision.confidence());
        if decision.verdict.probabilities.is_empty() {
            self.raw(",\"probability\":1.0");
        } else {
            self.raw(",\"probability\":").value(&decision.probability());
        }
        self.raw(",\"ranking\":[").list(decision.listed(), |writer, option| writer.ranked(*option));
        self.raw("],\"fired\":[").list(decision.fired_actors(), |writer, actor| _ = writer.actor(actor));
        self.raw("],\"reasons\":[").list(decision.listed_reasons(), Self::reason);
        self.raw("],\"outputs\":{")
            .list(pieces.outputs.iter().zip(&decision.verdict.outputs), Self::output)
            .raw("}");
        if let Some(fault) = decision.fault_json() {
            self.raw(",\"error\":").value(&fault);
        }
        if let Some(inner) = decision.then() {
            inner.write_json(self.raw(",\"then\":").buffer);
        }
        self.raw("}");
    }
}

impl Decision {
    /// Appends its JSON to a buffer. The bytes are those that `serde_json::to_writer` gives, in about half the time.
    pub fn write_json(&self, buffer: &mut Vec<u8>) {
        let Some(policy) = self.policy.as_deref() else { return buffer.extend(to_text(self).as_bytes()) };
        let pieces = policy.json_pieces.get_or_init(|| JsonPieces::new(policy));
        Writer { decision: self, policy, pieces, buffer }.decision();
    }

    pub(crate) fn json_text(&self) -> String {
        let mut buffer = Vec::with_capacity(512);
        self.write_json(&mut buffer);
        String::from_utf8(buffer).unwrap_or_default()
    }

    fn fault_json(&self) -> Option<FaultJson<'_>> {
        self.error().map(|fault| FaultJson { code: fault.code(), message: fault.one_line() })
    }

    pub(crate) fn json(&self) -> DecisionJson<'_> {
        self.json_with(self.then().map(|inner| InnerJson { decision: inner.json() }))
    }

    /// Its JSON form, with another form of the inner decision.
    pub(in crate::policy) fn json_with<Then>(&self, then: Option<Then>) -> DecisionJson<'_, Then> {
        let reason = |reason: &Reason| ReasonJson {
            rule: self.name(reason.actor),
            text: self.text(reason).to_string(),
            option: reason.option.map(|option| self.id(option)),
        };
        DecisionJson {
            choice: self.choice(),
            option: self.verdict.choice.map(|choice| self.data(choice)),
            confidence: self.confidence(),
            probability: self.probability(),
            ranking: self.ranking().collect(),
            fired: self.fired().collect(),
            reasons: self.listed_reasons().map(reason).collect(),
            outputs: Outputs(self),
            error: self.fault_json(),
            then: then.map(Box::new),
        }
    }
}

impl Serialize for Decision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

impl fmt::Debug for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// What a policy chose, and why.
#[derive(JsonSchema, Serialize)]
#[schemars(title = "Outweigh decision")]
pub(crate) struct DecisionJson<'a, Then = InnerJson<'a>> {
    /// The chosen option's id. Null if no option was eligible.
    choice: Option<&'a str>,
    /// The chosen option's data.
    #[schemars(with = "Option<Map<String, Json>>")]
    option: Option<Data<'a>>,
    #[schemars(range(min = 0, max = 1))]
    confidence: Option<f64>,
    /// How likely this choice was: 1 unless the policy explores or learns.
    #[schemars(range(min = 0, max = 1))]
    probability: f64,
    /// The order to fall back in: the choice, the other eligible options by score, then vetoed ones. If the
    /// policy has `top`, only that many are listed.
    ranking: Vec<Ranked<'a>>,
    /// The rules and reviews whose conditions held, in the order in which they ran.
    fired: Vec<&'a str>,
    reasons: Vec<ReasonJson<'a>>,
    #[schemars(with = "Map<String, Json>")]
    outputs: Outputs<'a>,
    /// The fault, if `on_error` made the choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<FaultJson<'a>>,
    /// The same for the policy that the chosen option names as its `policy`.
    #[serde(skip_serializing_if = "Option::is_none")]
    then: Option<Box<Then>>,
}

/// What the policy that an option asks chose, and why.
#[derive(JsonSchema, Serialize)]
#[schemars(rename = "InnerDecision", title = "Inner decision")]
pub(crate) struct InnerJson<'a> {
    #[serde(flatten)]
    decision: DecisionJson<'a>,
}

#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Reason")]
struct ReasonJson<'a> {
    rule: &'a str,
    text: String,
    /// The option that a per-option rule was running for.
    #[serde(skip_serializing_if = "Option::is_none")]
    option: Option<&'a str>,
}

#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Fault")]
struct FaultJson<'a> {
    code: &'a str,
    message: String,
}

struct Outputs<'a>(&'a Decision);

impl Serialize for Outputs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let view = self.0.view();
        serializer
            .collect_map(self.0.outputs().map(|(name, value)| (name, view.map(|view| view.show(value)))))
    }
}
