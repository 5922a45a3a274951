//! Wraps each native extension in a generated declaration: `scorer brevity { native(option.question) }`.

use std::sync::Arc;

use super::{Module, Name};
use crate::diagnostic::{Diagnostic, Source};
use crate::lang::runtime::{ExpectedType, Native};

const RUN: &str = "native";
pub(in crate::lang) const CONDITION: &str = "native_condition";

/// One of a native extension's callbacks.
#[derive(Clone, Debug)]
pub(in crate::lang) struct Callback {
    pub native: Arc<Native>,
    pub is_condition: bool,
}

impl Module {
    /// Resolves a name to a plugin's function or, inside a generated declaration, to the extension that it wraps.
    pub fn callback(&self, name: &Name) -> Option<Callback> {
        let is_match = |(native, source): &&(Arc<Native>, Option<Arc<Source>>)| match source {
            Some(source) => {
                Arc::ptr_eq(source, name.span.source()) && [RUN, CONDITION].contains(&&*name.text)
            }
            None => native.name == name.text,
        };
        // A plugin function called `native` or `native_condition` must not shadow a generated call.
        let (native, source) =
            self.natives.iter().filter(is_match).max_by_key(|(_, source)| source.is_some())?;
        Some(Callback {
            native: Arc::clone(native),
            is_condition: source.is_some() && name.text == CONDITION,
        })
    }

    /// Adds native extensions, after the rule files have been parsed.
    pub fn add_natives(&mut self, natives: &[Arc<Native>], errors: &mut Vec<Diagnostic>) {
        for native in natives {
            let was_defined = if native.keyword == "fn" {
                self.add_native_function(native, errors)
            } else {
                self.add_native_declaration(native, errors)
            };
            if let Some(place) = native.replaces.as_ref().filter(|_| !was_defined) {
                let message = format!("there is no {} `{}` to replace", native.keyword, native.name);
                errors.push(Diagnostic::error("unknown-name", message).at(place));
            }
        }
    }

    /// Returns whether a function of this name was already defined.
    fn add_native_function(&mut self, native: &Arc<Native>, errors: &mut Vec<Diagnostic>) -> bool {
        let own =
            self.function(&native.name, native.inputs.len()).map(|index| self.functions.remove(index).name);
        let other = self.natives.iter().position(|(it, source)| source.is_none() && it.name == native.name);
        let first =
            own.map(|name| name.span).or(other.map(|position| self.natives.remove(position).0.entry.clone()));
        errors.extend(first.as_ref().and_then(|first| duplicate_error(native, first)));
        self.natives.push((Arc::clone(native), None));
        first.is_some()
    }

    /// Returns whether a declaration of this name already existed.
    fn add_native_declaration(&mut self, native: &Arc<Native>, errors: &mut Vec<Diagnostic>) -> bool {
        let arguments: Vec<String> =
            native.inputs.iter().map(|(path, expected)| expression(path, *expected)).collect();
        let (arguments, Native { keyword, name, .. }) = (arguments.join(", "), &**native);
        let condition =
            if native.has_condition { format!(" when {CONDITION}({arguments})") } else { String::new() };
        let source = Source::new(
            format!("plugin {}", native.plugin),
            format!("{keyword} {name}{condition} {{ {RUN}({arguments}) }}"),
        );
        let earlier =
            self.declarations.iter().position(|it| it.stage.keyword() == *keyword && it.name.text == *name);
        let count = self.declarations.len();
        super::parse(std::slice::from_ref(&source), self, errors);
        self.natives.push((Arc::clone(native), Some(source)));
        let Some(declaration) = self.declarations.get_mut(count) else { return true };
        (declaration.priority, declaration.description) = (native.priority, native.description.clone());
        declaration.name.span = native.entry.clone();
        // `swap_remove` moves the new declaration to the old one's position, which orders equal priorities.
        let replaced = earlier.map(|position| self.declarations.swap_remove(position));
        errors.extend(replaced.and_then(|first| duplicate_error(native, &first.name.span)));
        earlier.is_some()
    }
}

fn duplicate_error(native: &Native, first: &crate::diagnostic::Span) -> Option<Diagnostic> {
    let error = Diagnostic::error("duplicate", format!("the {native:?} is declared already"))
        .at(&native.entry)
        .with_note(format!("the first is at {first}"))
        .with_hint(format!("to take its place, add `replaces: [{}]` here", native.name));
    native.replaces.is_none().then_some(error)
}

/// Converts an input path to Rhai: `state.turns[].question` becomes `state.turns.map(|it| it.question)`.
fn expression(path: &str, expected: ExpectedType) -> String {
    let chain = |path: &str, guarded_from: usize| -> String {
        let link = |(position, key): (usize, &str)| {
            let is_plain = key.starts_with(char::is_alphabetic)
                && key.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            let guard = if position >= guarded_from { "?" } else { "" };
            match position {
                0 if is_plain => key.to_owned(),
                _ if is_plain => format!("{guard}.{key}"),
                _ => format!("{guard}[{}]", serde_json::Value::from(key)),
            }
        };
        path.split('.').enumerate().map(link).collect()
    };
    match path.split_once("[]") {
        Some((list, field)) => {
            format!("{}.map(|it| {})", chain(list, usize::MAX), chain(&format!("it{field}"), usize::MAX))
        }
        None => chain(path, if expected.is_optional { 2 } else { usize::MAX }),
    }
}
