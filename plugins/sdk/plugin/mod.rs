//! Scorers, rules, reward terms, actions and functions that are written in Rust.
//!
//! Each is made once for a policy, by a closure that names what it reads, and is then called from
//! any thread. An error or a panic fails that one decision.

#![allow(unsafe_code, reason = "this is the plugin's side of the C interface")]

#[doc(hidden)]
pub mod abi;
mod bridge;
mod call;

use std::any::Any;

#[doc(hidden)]
pub use self::bridge::Exported;
pub use self::call::{Call, Field, Kind, Setup};

/// Any error, which is shown by its message. `Err("too long".into())` makes one.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Gives a value: a scorer's or a reward term's number, or a function's result. Closures are these.
pub trait Formula<T>: Send + Sync + 'static {
    /// Works the value out.
    fn evaluate(&self, call: &Call) -> Result<T>;
}

impl<T, F: Fn(&Call) -> Result<T> + Send + Sync + 'static> Formula<T> for F {
    fn evaluate(&self, call: &Call) -> Result<T> {
        self(call)
    }
}

/// Has effects when its condition holds: a rule on the options, an action on the graph.
pub trait Rule: Send + Sync + 'static {
    /// Higher ones run first.
    const PRIORITY: i32 = 0;
    /// It must be true for a rule to veto, so that the policy can be checked for it.
    const VETOES: bool = false;

    /// The condition. It has no effects, and `explain` may ask again.
    fn when(&self, call: &Call) -> Result<bool>;

    /// The effects.
    fn run(&self, call: &Call) -> Result;
}

/// Some extensions under one name. A library exports one, and an embedder hands one to its loader.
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
    /// Its pointers are filled in when the plugin is exported.
    raw: abi::Definition,
    make: Box<dyn Any + Send + Sync>,
}

impl Plugin {
    /// A plugin that defines nothing yet.
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            settings_schema: None,
            definitions: Vec::new(),
        }
    }

    /// The JSON Schema of its settings, as JSON. Without one it takes none.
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
