//! A model as a file, for a deployment without a store.

use serde::{Deserialize, Serialize};

use super::model::Model;
use crate::data::document::Node;
use crate::diagnostic::Diagnostic;

const FORMAT: u64 = 1;

/// This is a stored format.
#[derive(Serialize)]
pub(crate) struct ModelFile<'a> {
    model_format: u64,
    /// The name of the policy that learned it.
    policy: &'a str,
    model: &'a Model,
}

impl<'a> ModelFile<'a> {
    #[cfg(feature = "cli")]
    pub fn new(policy: &'a str, model: &'a Model) -> Self {
        Self { model_format: FORMAT, policy, model }
    }

    pub(in crate::policy) fn read(file: &Node, policy: &str) -> Result<Model, Diagnostic> {
        match file.json()["model_format"].as_u64() {
            Some(FORMAT) if file.json()["policy"] != policy => Err(file
                .child("policy")
                .error("schema", format!("the model was learned by another policy than `{policy}`"))
                .with_hint("if it is meant for this one, change the name here")),
            Some(FORMAT) => Model::deserialize(&file.json()["model"]).map_err(|cause| {
                file.child("model")
                    .error("schema", format!("the model is damaged: {cause}"))
                    .with_hint("export it again")
            }),
            Some(format) => {
                let message = format!("the model has format {format}, and this Outweigh reads {FORMAT}");
                Err(file.child("model_format").error("schema", message).with_hint("upgrade Outweigh"))
            }
            None => Err(file
                .error("schema", "this isn't a model")
                .with_hint("`outweigh learned --export` writes one")),
        }
    }
}
