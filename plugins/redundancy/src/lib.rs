//! A `redundancy` scorer for the interview policy, and the rule that vetoes what it marks.

mod question;

use outweigh_plugin::{Call, Field, Formula, Plugin, Result, Rule, Setup, export};
use question::Lexicon;

const SETTINGS: &str = r#"{
    "type": "object",
    "additionalProperties": false,
    "properties": {
        "coverage": {
            "description": "The share of a question's subject that an earlier one must have had.",
            "type": "number", "exclusiveMinimum": 0, "maximum": 1, "default": 0.75
        },
        "synonyms": {
            "description": "Groups of words that mean the same in this interview, such as \"thin watery runny\".",
            "type": "array", "items": {"type": "string"}, "default": []
        }
    }
}"#;

struct Redundancy {
    lexicon: Lexicon,
    coverage: f64,
    question: Field<String>,
    recent: Field<Vec<String>>,
    value: Field<f64>,
    vetoes: Field<bool>,
}

impl Redundancy {
    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self {
            lexicon: Lexicon::new(&setup.setting::<Vec<String>>("synonyms")),
            coverage: setup.setting::<f64>("coverage"),
            question: setup.field("features.question"),
            recent: setup.field("features.recent_questions"),
            value: setup.field("params.redundancy.value"),
            vetoes: setup.field("params.vetoes.enabled"),
        })
    }

    /// The recent question that this option's would repeat.
    fn repeated<'a>(&self, call: &'a Call) -> Option<&'a str> {
        let question = self.lexicon.read(call.get(self.question));
        call.get(self.recent)
            .into_iter()
            .find(|earlier| question.repeats(&self.lexicon.read(earlier), self.coverage))
    }
}

impl Formula<f64> for Redundancy {
    fn evaluate(&self, call: &Call) -> Result<f64> {
        Ok(self.repeated(call).map_or(1.0, |_| call.get(self.value)))
    }
}

impl Rule for Redundancy {
    const PRIORITY: i32 = 100;
    const VETOES: bool = true;

    fn when(&self, call: &Call) -> Result<bool> {
        Ok(call.get(self.vetoes) && self.repeated(call).is_some())
    }

    fn run(&self, call: &Call) -> Result {
        call.veto(None);
        call.because(&format!("it rewords \"{}\"", self.repeated(call).unwrap_or_default()));
        Ok(())
    }
}

fn plugin() -> Plugin {
    Plugin::new("redundancy", env!("CARGO_PKG_VERSION"))
        .settings(SETTINGS)
        .scorer(
            "redundancy",
            "Marks a question that asks what a recent one did, in any words.",
            Redundancy::new,
        )
        .rule("no_repeats", "Never ask what was just asked.", Redundancy::new)
}

export!(plugin);
