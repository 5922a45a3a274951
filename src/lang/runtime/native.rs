//! An extension in native code, as the rule loader sees it: what it is, what it reads, and a way to call it.
//!
//! The loader writes a declaration around each, so it is checked, ordered and explained as any other is.

use std::fmt;

use super::Frame;
use crate::data::schema::Type;
use crate::data::value::{EvalError, Kinds, Value};
use crate::diagnostic::Span;

pub(crate) struct Native {
    /// `scorer`, `rule`, `reward`, `action` or `fn`.
    pub keyword: &'static str,
    pub name: String,
    pub description: String,
    pub priority: i64,
    pub has_condition: bool,
    pub vetoes: bool,
    /// The paths that it reads, or a function's parameters.
    pub inputs: Vec<(String, ExpectedType)>,
    pub gives: Option<ExpectedType>,
    /// The plugin's name, and where the policy names it.
    pub plugin: String,
    pub entry: Span,
    /// Where the policy says that it takes the place of a Rhai declaration, if it does.
    pub replaces: Option<Span>,
    pub code: Box<dyn NativeCode>,
}

pub(crate) trait NativeCode: Send + Sync {
    /// With a value for each input. A condition gives a truth, and has no effects.
    fn call(&self, is_condition: bool, frame: &mut Frame<'_>, inputs: &[Value]) -> Result<Value, EvalError>;
}

impl fmt::Debug for Native {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}` of the plugin `{}`", self.keyword, self.name, self.plugin)
    }
}

/// The type of a value that crosses to or from native code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ExpectedType {
    /// Of the value, or of a list's items.
    pub kinds: Kinds,
    pub is_list: bool,
    pub is_optional: bool,
}

impl ExpectedType {
    /// What the value itself may be.
    pub fn outer(self) -> Kinds {
        (if self.is_list { Kinds::ARRAY } else { self.kinds })
            | if self.is_optional { Kinds::UNIT } else { Kinds::NONE }
    }

    pub fn ty(self) -> Type {
        let item = match self.kinds {
            Kinds::BOOL => Type::Bool,
            Kinds::INT => Type::Int,
            Kinds::TEXT => Type::Text,
            _ => Type::Float,
        };
        let ty = if self.is_list { Type::array(item) } else { item };
        if self.is_optional { ty.optional() } else { ty }
    }
}

impl fmt::Display for ExpectedType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = match self.kinds {
            Kinds::BOOL => "boolean",
            Kinds::INT => "integer",
            Kinds::TEXT => "text",
            _ => "number",
        };
        write!(
            f,
            "{}{}{item}",
            if self.is_optional { "optional " } else { "" },
            if self.is_list { "list of " } else { "" }
        )
    }
}
