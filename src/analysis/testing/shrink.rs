//! Shrinks a counterexample to the simplest value that still fails.

use serde_json::Value as Json;

const MAX_TRIES: usize = 5000;

pub(super) fn shrink(mut json: Json, mut still_fails: impl FnMut(&Json) -> bool) -> Json {
    let mut tries = 0;
    loop {
        let mut found = None;
        simplifications(&json, &mut |candidate| {
            tries += 1;
            found = (tries <= MAX_TRIES).then_some(candidate).filter(&mut still_fails);
            found.is_some() || tries > MAX_TRIES
        });
        match found {
            Some(better) => json = better,
            None => return json,
        }
    }
}

/// Passes `take` each value that is one step simpler, the largest steps first, until it returns true.
fn simplifications(json: &Json, take: &mut dyn FnMut(Json) -> bool) -> bool {
    let with = |change: &dyn Fn(&mut Json)| {
        let mut copy = json.clone();
        change(&mut copy);
        copy
    };
    match json {
        Json::Object(fields) => {
            fields.keys().any(|key| {
                take(
                    fields
                        .iter()
                        .filter(|(other, _)| *other != key)
                        .map(|(key, it)| (key, it.clone()))
                        .collect(),
                )
            }) || fields.iter().any(|(key, value)| {
                simplifications(value, &mut |inner| take(with(&|copy| copy[key] = inner.clone())))
            })
        }
        Json::Array(items) => {
            items.len() > 2 && take(items[..items.len() / 2].into())
                || (0..items.len()).any(|at| take([&items[..at], &items[at + 1..]].concat().into()))
                || items.iter().enumerate().any(|(at, item)| {
                    simplifications(item, &mut |inner| take(with(&|copy| copy[at] = inner.clone())))
                })
        }
        Json::Number(number) => {
            let value = number.as_f64().unwrap_or_default();
            let digits = (0..16)
                .filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok())
                .take_while(|short| *short != value);
            let smaller = [0.0, 1.0, (value / 2.0).trunc()].into_iter().filter(|it| it.abs() < value.abs());
            smaller
                .chain(digits)
                .any(|plain| take(crate::data::value::whole(plain).map_or(plain.into(), Json::from)))
        }
        Json::String(text) if !text.is_empty() => {
            take("".into()) || take(text.chars().take(text.chars().count() / 2).collect::<String>().into())
        }
        Json::Bool(true) => take(false.into()),
        _ => false,
    }
}
