//! The loader's description of a native extension: its kind, its inputs, and how to call it.
//!
//! The loader wraps each in a generated declaration, so it is checked, ordered and explained like a script.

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
    /// The paths that the extension reads or, for a function, its parameters.
    pub inputs: Vec<(String, ExpectedType)>,
    pub gives: Option<ExpectedType>,
    /// The plugin's name.
    pub plugin: String,
    /// Where the policy file lists the plugin.
    pub entry: Span,
    /// Where the policy file lists this extension under `replaces`, if it does.
    pub replaces: Option<Span>,
    pub code: Box<dyn NativeCode>,
}

pub(crate) trait NativeCode: Send + Sync {
    /// Calls the extension with one value for each input. A condition returns a boolean and has no effects.
    fn call(&self, is_condition: bool, frame: &mut Frame<'_>, inputs: &[Value]) -> Result<Value, EvalError>;
}

impl Frame<'_> {
    /// Calls a plugin or a scorer of the host, unless its result is in the log of calls.
    pub fn call_native(
        &mut self,
        code: &dyn NativeCode,
        is_condition: bool,
        inputs: &[Value],
    ) -> Result<Value, EvalError> {
        if let Some(replayed) = self.eval.calls.start_call() {
            replayed.effects.iter().try_for_each(|(effect, arguments)| self.effect(*effect, arguments))?;
            return replayed.result;
        }
        let result = code.call(is_condition, self, inputs);
        self.eval.calls.end_call(&result);
        result
    }
}

impl fmt::Debug for Native {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}` of the plugin `{}`", self.keyword, self.name, self.plugin)
    }
}

/// The type of a value that is passed to or returned from native code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ExpectedType {
    /// The kinds of the value or, for a list, of its items.
    pub kinds: Kinds,
    pub is_list: bool,
    pub is_optional: bool,
}

impl ExpectedType {
    /// The kinds of the value as a whole: an array for a list, and also `()` if it is optional.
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
