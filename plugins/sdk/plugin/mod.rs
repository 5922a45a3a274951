//! Scorers, rules, reward terms, actions and functions that are written in Rust.
//!
//! Each is created once per policy, by a closure that declares its inputs, and is then called from any
//! thread. An error or a panic fails only that decision.

#![allow(unsafe_code, reason = "this is the plugin's side of the C interface")]

#[doc(hidden)]
pub mod abi;
mod bridge;
mod call;

use std::any::Any;

#[doc(hidden)]
pub use self::bridge::Exported;
pub use self::call::{Call, Field, Kind, Setup};

/// A result with any error, whose message is shown to the user. `Err("too long".into())` makes one.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Computes the value of a scorer, a reward term or a function. Closures implement this trait.
pub trait Formula<T>: Send + Sync + 'static {
    /// Computes the value.
    fn evaluate(&self, call: &Call) -> Result<T>;
}

impl<T, F: Fn(&Call) -> Result<T> + Send + Sync + 'static> Formula<T> for F {
    fn evaluate(&self, call: &Call) -> Result<T> {
        self(call)
    }
}

/// Applies effects when its condition holds. A rule changes the options, and an action changes the graph.
pub trait Rule: Send + Sync + 'static {
    /// Rules with a higher priority run first.
    const PRIORITY: i32 = 0;
    /// Whether the rule may veto. The policy's checks rely on this, so a veto fails if it is false.
    const VETOES: bool = false;

    /// Evaluates the condition. It must have no effects, and `explain` may call it again.
    fn when(&self, call: &Call) -> Result<bool>;

    /// Applies the effects.
    fn run(&self, call: &Call) -> Result;
}

/// A named set of extensions. A library exports one, or an embedding program passes one to its loader.
#[must_use]
pub struct Plugin {
    name: String,
    version: String,
    settings_schema: Option<String>,
    definitions: Vec<Definition>,
}

struct Definition {
    name: String,
    description: String,
    /// The C definition. Its pointers are filled in when the plugin is exported.
    raw: abi::Definition,
    make: Box<dyn Any + Send + Sync>,
}

impl Plugin {
    /// Creates a plugin with no definitions.
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            settings_schema: None,
            definitions: Vec::new(),
        }
    }

    /// Sets the JSON Schema of the plugin's settings, as JSON text. A plugin without one accepts no settings.
    pub fn settings(self, schema: &str) -> Self {
        Self { settings_schema: Some(schema.to_owned()), ..self }
    }

    /// Defines a scorer, which runs for each option.
    pub fn scorer<S: Formula<f64>>(self, name: &str, description: &str, make: impl Make<S>) -> Self {
        self.define(name, description, bridge::formula(abi::SCORER, make))
    }

    /// Defines a reward term, which runs for each outcome.
    pub fn reward<S: Formula<f64>>(self, name: &str, description: &str, make: impl Make<S>) -> Self {
        self.define(name, description, bridge::formula(abi::REWARD, make))
    }

    /// Defines a function for rules to call. The same arguments must give the same result.
    pub fn function<T: Kind, F: Formula<T>>(self, name: &str, description: &str, make: impl Make<F>) -> Self {
        self.define(name, description, bridge::formula(abi::FUNCTION, make))
    }

    /// Defines a rule, which runs for each option if it reads `option`, and otherwise once.
    pub fn rule<R: Rule>(self, name: &str, description: &str, make: impl Make<R>) -> Self {
        self.define(name, description, bridge::rule(abi::RULE, make))
    }

    /// Defines an action, which runs for each observation.
    pub fn action<R: Rule>(self, name: &str, description: &str, make: impl Make<R>) -> Self {
        self.define(name, description, bridge::rule(abi::ACTION, make))
    }

    fn define(mut self, name: &str, description: &str, (raw, make): bridge::Bridged) -> Self {
        self.definitions.push(Definition {
            name: name.to_owned(),
            description: description.to_owned(),
            raw,
            make,
        });
        self
    }
}

/// A closure or function that makes an extension when a policy is loaded.
pub trait Make<T>: Fn(&Setup) -> Result<T> + Send + Sync + 'static {}

impl<T, F: Fn(&Setup) -> Result<T> + Send + Sync + 'static> Make<T> for F {}
