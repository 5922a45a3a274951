//! Generates random data of a schema's shape, biased towards given values. The caller must still validate it.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::shape::{Bounds, Form, Others, Record, Shape, Union};
use crate::data::document::Path;
use crate::data::value::{EXACT_INTEGERS, TextFormat};

const LONGEST_LIST: usize = 6;
const LONGEST_HINTED: f64 = 10_000.0;
/// The list is short so that ids in one part of a state often match those in another.
const TEXTS: [&str; 6] = ["n1", "n2", "n3", "", "Some more words.", "é ß 日本"];

/// Values worth trying, by the path of their field. Those at an array's path are tried as its length or its items.
pub(crate) type Hints = BTreeMap<Path, Vec<Json>>;

pub(crate) struct Sampler<'a> {
    pub random: &'a mut Rng,
    /// The hints of one declaration, which are nearly always followed, and those of all declarations, which often are.
    pub hints: [&'a Hints; 2],
}

impl Sampler<'_> {
    fn chance(&mut self, probability: f64) -> bool {
        self.random.f64() < probability
    }

    /// Randomly picks a hint that `fits`, from those for the field or its nearest ancestor that has any.
    fn hint(&mut self, path: &[String], fits: fn(&Json) -> bool) -> Option<Json> {
        self.hints.into_iter().zip([0.9, 0.6]).find_map(|(hints, probability)| {
            let known = (1..=path.len()).rev().find_map(|length| hints.get(&path[..length]))?;
            let fitting: Vec<&Json> = known.iter().filter(|value| fits(value)).collect();
            self.random.choice(fitting).filter(|_| self.chance(probability)).cloned()
        })
    }

    /// Generates a value. `base` is valid data, from which some fields are copied.
    pub(super) fn value(&mut self, shape: &Shape, path: &mut Path, base: Option<&Json>) -> Json {
        if shape.nullable && self.chance(0.15) {
            return Json::Null;
        }
        match &shape.form {
            Form::Bool => self.random.bool().into(),
            Form::Int(bounds) => (self.number(path, *bounds, true) as i64).into(),
            Form::Float(bounds) => self.number(path, *bounds, false).into(),
            // Unless a rule compares it with a number, it is likely to be a time.
            Form::NumberOrText => {
                self.hint(path, Json::is_number).unwrap_or_else(|| (self.random.u32(..200) * 86_400).into())
            }
            // Other text would fault wherever it is compared.
            Form::Text { format: Some(TextFormat::TIME), .. } => {
                let is_time =
                    |hint: &Json| hint.as_str().is_some_and(|text| text.parse::<jiff::Timestamp>().is_ok());
                self.hint(path, is_time).filter(|_| self.random.bool()).unwrap_or_else(|| {
                    let (year, day, hour) =
                        (self.random.u16(2020..2040), self.random.u8(1..=28), self.random.u8(..24));
                    let offset = ["Z", "+09:00", "-05:00"][self.random.usize(..3)];
                    format!("{year}-01-{day:02}T{hour:02}:00:00{offset}").into()
                })
            }
            Form::Text { format: Some(TextFormat::DECIMAL), .. } => {
                let is_number = |hint: &Json| hint.as_str().is_some_and(|text| text.parse::<f64>().is_ok());
                self.hint(path, is_number)
                    .unwrap_or_else(|| self.number(path, Bounds::NONE, true).to_string().into())
            }
            Form::Any => self.hint(path, |_| true).unwrap_or_else(|| {
                [json!(0), json!(1.5), json!(true), json!("n1")][self.random.usize(..4)].clone()
            }),
            Form::Enum(words) => {
                let mut words: Vec<&str> = words.keys().map(|word| &**word).collect();
                words.sort_unstable();
                let hinted = self
                    .hint(path, Json::is_string)
                    .filter(|hint| words.iter().any(|word| hint == word) && self.random.bool());
                hinted.unwrap_or_else(|| self.random.choice(words).into())
            }
            Form::Text { length, .. } => {
                let usual = TEXTS[self.random.usize(..TEXTS.len())];
                let text = self
                    .hint(path, Json::is_string)
                    .and_then(|hint| hint.as_str().map(str::to_owned))
                    .unwrap_or_else(|| usual.to_owned());
                let wanted = if self.chance(0.3) { self.length(path, *length) } else { None };
                let wanted = wanted
                    .unwrap_or((text.chars().count() as f64).max(length.0).min(length.1).min(LONGEST_HINTED)
                        as usize);
                text.chars().chain(std::iter::repeat('x')).take(wanted).collect::<String>().into()
            }
            Form::Array { item, length } => {
                let usual = (self.random.usize(..=LONGEST_LIST) as f64)
                    .max(length.0)
                    .min(length.1)
                    .min(LONGEST_HINTED) as usize;
                // Only the outermost list may be long, or lists of lists would be vast.
                let is_flat = !matches!(item.form, Form::Array { .. }) && !path.iter().any(String::is_empty);
                let count = self
                    .length(path, *length)
                    .filter(|it| is_flat && *it <= 200 || *it <= LONGEST_LIST)
                    .unwrap_or(usual);
                (0..count).map(|_| self.inside("", item, path, None)).collect()
            }
            Form::Object(record) => self.record(record, path, base),
            Form::Union(union) => self.variant(union, path, base),
        }
    }

    /// Generates a variation of `base`, or else a value of any variant, each as likely as the others.
    fn variant(&mut self, union: &Union, path: &mut Path, base: Option<&Json>) -> Json {
        let known = base.and_then(|base| union.variant_of_json(base)).filter(|_| self.random.bool());
        let variant = known.unwrap_or_else(|| &union.variants[self.random.usize(..union.variants.len())]);
        let mut json = self.value(&variant.shape, path, base.filter(|_| known.is_some()));
        // A tag with a default may have been left out, and the value could then fit several variants.
        for (tag, words) in &variant.words {
            let word = union.tags[*tag].iter().fold(&mut json, |map, key| &mut map[key]);
            if word.is_null() {
                *word = self.random.choice(words).map(|word| &**word).into();
            }
        }
        json
    }

    fn inside(&mut self, key: &str, shape: &Shape, path: &mut Path, base: Option<&Json>) -> Json {
        path.push(key.to_owned());
        let value = self.value(shape, path, base);
        path.pop();
        value
    }

    fn length(&mut self, path: &[String], bounds: Bounds) -> Option<usize> {
        let length = self.hint(path, Json::is_u64)?.as_f64()? + f64::from(self.random.i8(-1..=1));
        (bounds.hold(length) && length <= LONGEST_HINTED).then_some(length as usize)
    }

    fn number(&mut self, path: &[String], Bounds(least, most): Bounds, is_whole: bool) -> f64 {
        // A bound this large is only the range of an integer type, so it is treated as no bound.
        let [least, most] =
            [least, most].map(|end| if end.abs() < EXACT_INTEGERS { end } else { end * f64::INFINITY });
        let number =
            match (self.hint(path, Json::is_number).and_then(|hint| hint.as_f64()), self.random.u8(..8)) {
                (Some(hint), 0) if is_whole => hint - 1.0,
                (Some(hint), 1) if is_whole => hint + 1.0,
                (Some(hint), 0) => hint.next_down(),
                (Some(hint), 1) => hint.next_up(),
                (Some(hint), 2) => hint * 2.0 * self.random.f64(),
                (Some(hint), _) => hint,
                (None, 0) if least.is_finite() => least,
                (None, 1) if most.is_finite() => most,
                (None, _) if (most - least).is_finite() => least + (most - least) * self.random.f64(),
                (None, kind) => {
                    let size = if kind == 2 {
                        0.0
                    } else {
                        10_f64.powf(6.0 * self.random.f64() - if is_whole { 1.0 } else { 2.0 })
                    };
                    match (least.is_finite(), most.is_finite()) {
                        (true, _) => least + size,
                        (_, true) => most - size,
                        _ => {
                            if self.chance(0.2) {
                                -size
                            } else {
                                size
                            }
                        }
                    }
                }
            };
        if is_whole {
            number.round().max(least.ceil()).min(most.floor())
        } else {
            number.max(least).min(most)
        }
    }

    fn record(&mut self, record: &Record, path: &mut Path, base: Option<&Json>) -> Json {
        let mut map = serde_json::Map::new();
        let has_hints = |path: &[String], name: &str| {
            self.hints[0]
                .keys()
                .any(|hinted| hinted.starts_with(path) && hinted.get(path.len()).is_some_and(|it| it == name))
        };
        let hinted: Vec<bool> = record.fields.iter().map(|field| has_hints(path, &field.name)).collect();
        for (field, is_hinted) in record.fields.iter().zip(hinted) {
            let known = base.and_then(|base| base.get(&*field.name));
            let value = match known {
                Some(known) if !known.is_object() && self.chance(if is_hinted { 0.3 } else { 0.8 }) => {
                    known.clone()
                }
                _ if field.fallback.is_some() && self.chance(if is_hinted { 0.05 } else { 0.3 }) => continue,
                _ => self.inside(&field.name, &field.shape, path, known),
            };
            map.insert(field.name.to_string(), value);
        }
        if let Others::Kept(shape) = &record.others {
            let keys = self.hints[1]
                .keys()
                .filter(|hinted| hinted.starts_with(path))
                .filter_map(|hinted| hinted.get(path.len()));
            for key in keys
                .map(String::as_str)
                .chain(["n1"])
                .filter(|key| !record.positions.contains_key(*key))
                .collect::<Vec<_>>()
            {
                map.extend(self.chance(0.7).then(|| (key.to_owned(), self.inside(key, shape, path, None))));
            }
        }
        let mut json = Json::from(map);
        if record.is_graph {
            self.connect_graph(&mut json);
        }
        json
    }

    /// Gives a graph's nodes distinct ids, and points its edges at those nodes.
    fn connect_graph(&mut self, graph: &mut Json) {
        let mut count = 0;
        for node in graph.get_mut("nodes").and_then(Json::as_array_mut).into_iter().flatten() {
            count += 1;
            node["id"] = format!("n{count}").into();
        }
        if let Some(edges) = graph.get_mut("edges").and_then(Json::as_array_mut) {
            edges.retain(|_| count > 0);
            for (edge, end) in (0..edges.len()).flat_map(|edge| [(edge, "source"), (edge, "target")]) {
                edges[edge][end] = format!("n{}", self.random.u32(1..=count)).into();
            }
        }
    }
}
