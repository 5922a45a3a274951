//! Validates one value against the few keywords of its schema that its shape can't enforce, such as `pattern`.

use std::sync::OnceLock;

use serde_json::{Map, Value as Json};

/// Keywords that can be checked on a number, a text or an array without the rest of the schema.
const SELF_CONTAINED: [&str; 6] = ["pattern", "format", "multipleOf", "uniqueItems", "enum", "const"];

/// It calls the same validator as the whole schema would, so the two can't disagree.
#[derive(Debug)]
pub(super) struct Check {
    schema: Json,
    /// Compiled on first use, because a large schema may have many fields that no data has.
    compiled: OnceLock<Option<jsonschema::Validator>>,
}

impl Check {
    /// Returns `None` if these keywords can't be checked apart from `root`, the whole schema.
    pub fn new(mut keywords: Map<String, Json>, root: &Json) -> Option<Self> {
        // A check isn't run on null, which one of `enum` and `const` might allow and the other refuse.
        let lists_twice = keywords.contains_key("enum") && keywords.contains_key("const");
        if lists_twice || !keywords.keys().all(|keyword| SELF_CONTAINED.contains(&keyword.as_str())) {
            return None;
        }
        keywords.extend(root.get("$schema").map(|draft| ("$schema".to_owned(), draft.clone())));
        Some(Self { schema: keywords.into(), compiled: OnceLock::new() })
    }

    pub fn passes(&self, value: &Json) -> bool {
        let compiled = self.compiled.get_or_init(|| jsonschema::options().offline().build(&self.schema).ok());
        compiled.as_ref().is_some_and(|compiled| compiled.is_valid(value))
    }
}
