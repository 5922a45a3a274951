//! Checks a counter as a whole, once the declarations that it was made into have been checked.

use jiff::tz::TimeZone;

use super::Checker;
use crate::data::period::{Period, Unit, micros};
use crate::data::schema::Type;
use crate::data::time::parse_duration;
use crate::data::value::{Kinds, Value};
use crate::diagnostic::{Diagnostic, Span, abridge, suggest};
use crate::lang::ir::{Checked, Node};
use crate::lang::runtime::{Input, KEY_KINDS};
use crate::lang::syntax::{CounterSyntax, PeriodSyntax};

impl Checker<'_> {
    /// Returns the counter's period, or `None` if that is wrong.
    pub fn check_counter(&mut self, counter: &CounterSyntax) -> Option<Period> {
        let keys = counter.key_parts.iter().filter_map(|index| self.sound(*index));
        let mut found: Vec<Diagnostic> =
            keys.filter_map(|part| check_key(&part.body, !counter.key_is_list)).collect();
        found.extend(counter.reported.and_then(|index| check_amount(&self.sound(index)?.body, true)));
        found.extend(self.sound(counter.amount).and_then(|amount| check_amount(&amount.body, false)));
        let period = self.period(&counter.period).unwrap_or_else(|error| {
            found.push(error);
            None
        });
        self.diagnostics.extend(found);
        period
    }

    fn sound(&self, index: usize) -> Option<&Checked> {
        self.checked.iter().find(|checked| checked.index == index && checked.is_sound)
    }

    /// The value of one of the counter's constants, and where it is written. `None` if it failed.
    fn constant_at(&self, index: usize) -> Option<(Value, &Span)> {
        let binding = self.bindings.get(&index).filter(|binding| binding.ty != Type::Never)?;
        let Input::Constant(value) = binding.input else { return None };
        Some((value, &self.module.declarations[index].body.span))
    }

    fn period(&self, period: &PeriodSyntax) -> Result<Option<Period>, Diagnostic> {
        let view = self.constants.view();
        let (PeriodSyntax::Over(first) | PeriodSyntax::Per { unit: first, .. }) = period;
        let Some((value, span)) = self.constant_at(*first) else { return Ok(None) };
        let error = |message: String, span: &Span| Diagnostic::error("counter", message).at(span);
        let PeriodSyntax::Per { zone, .. } = period else {
            let seconds = value.number().map_or_else(|| parse_duration(&view.show(value).to_string()), Ok);
            return match seconds
                .map_err(|cause| error(cause, span).with_hint("a calendar's unit goes after `per`"))?
            {
                seconds if Period::SLIDING_SECONDS.contains(&seconds) => {
                    Ok(Some(Period::Sliding(micros(seconds))))
                }
                _ => Err(error("a window lasts from a millisecond to 100 years".to_owned(), span)),
            };
        };
        let name = view.show(value).to_string();
        let (_, unit) = Unit::NAMES.into_iter().find(|(known, _)| *known == name).ok_or_else(|| {
            let is_duration = parse_duration(&name).is_ok();
            let hint = is_duration.then(|| format!("a sliding window is `over \"{name}\"`"));
            error(format!("`{}` isn't a unit of the calendar", abridge(&name)), span)
                .with_optional_hint(hint.or_else(|| suggest(&name, Unit::NAMES.map(|(known, _)| known))))
        })?;
        let Some(zone) = zone else { return Ok(Some(Period::Calendar(unit, TimeZone::UTC))) };
        let Some((name, span)) = self.constant_at(*zone) else { return Ok(None) };
        let zone = TimeZone::get(view.text(name)).map_err(|_| {
            error(format!("there is no time zone `{}`", abridge(&view.show(name).to_string())), span)
                .with_hint("name one from the IANA database, such as \"Europe/Berlin\"")
        })?;
        Ok(Some(Period::Calendar(unit, zone)))
    }
}

fn type_error(node: &Node, needs: &str) -> Diagnostic {
    let message = format!("`{}` is {}, but {needs}", node.span.quote(), node.ty.present());
    Diagnostic::error("type", message).at(&node.span)
}

fn may_be_unit(node: &Node, hint: &str) -> Option<Diagnostic> {
    matches!(node.ty, Type::Optional(_) | Type::Unit).then(|| {
        Diagnostic::error("optional", format!("`{}` may be `()`", node.span.quote()))
            .at(&node.span)
            .with_hint(hint)
    })
}

fn check_key(key: &Node, may_be_array: bool) -> Option<Diagnostic> {
    let part = if let (Type::Array(item), true) = (key.ty.present(), may_be_array) { item } else { &key.ty };
    if let Some(error) = may_be_unit(key, "give it a fallback, as in `?? \"\"`") {
        return Some(error);
    }
    let needs = "a counter's key is text, an integer, true or false, or an array of those";
    (!part.kinds().overlaps(KEY_KINDS)).then(|| type_error(key, needs))
}

fn check_amount(amount: &Node, has_fallback: bool) -> Option<Diagnostic> {
    if !amount.ty.present().kinds().overlaps(Kinds::NUMBER) {
        let hint = (*amount.ty.present() == Type::Bool).then(|| "write `when CONDITION = 1`".to_owned());
        return Some(type_error(amount, "a counter's amount is a number").with_optional_hint(hint));
    }
    let reason = if amount.span.text().contains("outcome") {
        "; until the outcome comes, `outcome` is `()`"
    } else {
        ""
    };
    may_be_unit(amount, &format!("give it a fallback with `??`{reason}")).filter(|_| !has_fallback)
}
