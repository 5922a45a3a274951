//! Infers the type of `option` from the listed options and the results of the offers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Checker;
use crate::data::schema::{Object, Type};
use crate::diagnostic::Diagnostic;
use crate::lang::syntax::Stage;

#[derive(Default)]
pub(in crate::lang) struct Options {
    pub record: Object,
    /// The ids that offers are known to give.
    pub offered: Vec<Arc<str>>,
    /// Whether any offer computes its ids at run time.
    pub open: bool,
}

impl Options {
    pub(super) fn ty(&self) -> Type {
        Type::Object(Arc::new(self.record.clone()))
    }

    pub(super) fn id(&self) -> Type {
        self.record.fields.get("id").cloned().unwrap_or(Type::Text)
    }

    fn add_ids(&mut self, offer: &str, record: &Object) {
        let id = record
            .fields
            .get("id")
            .cloned()
            .or(record.rest.clone().map(Type::looked_up))
            .unwrap_or(Type::Unit);
        if id.may_be_absent() {
            self.offered.push(offer.into());
        }
        match id.present() {
            Type::Enum(words) => self.offered.extend(words.words.iter().cloned()),
            Type::Never => {}
            _ => self.open = true,
        }
    }
}

impl Checker<'_> {
    /// Returns `None` while an offer is being checked, since an offer can't depend on the options.
    pub(super) fn options(&mut self) -> Option<Arc<Options>> {
        let is_offer = |index: &usize| self.module.declarations[*index].stage == Stage::Offer;
        if self.options.is_some() || self.in_progress.iter().any(is_offer) {
            return self.options.clone();
        }
        let mut options = Options::default();
        let mut records = Vec::new();
        if let (Type::Object(listed), false) = (&self.env.option_data, self.env.listed.is_empty()) {
            records.push(Object { rest: None, ..Object::clone(listed) });
        }
        for index in self.declared(Stage::Offer) {
            self.check(index);
            for record in self.offered_records() {
                options.add_ids(&self.module.declarations[index].name.text, &record);
                records.push(record);
            }
        }
        options.record = union(&records);
        let ids =
            self.env.listed.iter().map(|(id, _)| id.as_str()).chain(options.offered.iter().map(|id| &**id));
        let id = if options.open { Type::Text } else { Type::words(ids, true) };
        options.record.fields.insert("id".into(), id);
        self.options = Some(Arc::new(options));
        self.options.clone()
    }

    /// Returns the map types that the most recently checked offer can return.
    fn offered_records(&mut self) -> Vec<Object> {
        let mut records = Vec::new();
        for result in self.checked.last().into_iter().flat_map(|offer| offer.body.results()) {
            let one = if let Type::Array(item) = result.ty.present() { item } else { &result.ty };
            match one.present() {
                Type::Object(record) => records.push(Object::clone(record)),
                Type::Dynamic => records.push(Object { rest: Some(Type::Dynamic), ..Object::default() }),
                Type::Never => {}
                other => self.diagnostics.push(
                    Diagnostic::error("type", format!("an option is a map, not {other}"))
                        .at(&result.span)
                        .with_hint("an offer gives `#{id: \"…\"}`, an array of such maps, or `()`"),
                ),
            }
        }
        // An offer with an error is assumed to return any map, which avoids follow-on errors.
        if self.checked.last().is_some_and(|offer| !offer.is_sound) {
            records.push(Object { rest: Some(Type::Dynamic), ..Object::default() });
        }
        records
    }
}

/// Merges record types. A field that some records lack becomes optional.
fn union(records: &[Object]) -> Object {
    let mut fields = BTreeMap::new();
    for name in records.iter().flat_map(|record| record.fields.keys()) {
        let in_record = |record: &Object| match record.fields.get(name) {
            Some(ty @ Type::Lookup(_)) => ty.clone().optional(),
            Some(ty) => ty.clone(),
            None => record.rest.clone().unwrap_or(Type::Never).optional(),
        };
        fields
            .entry(name.clone())
            .or_insert_with(|| Type::join_all(&records.iter().map(in_record).collect::<Vec<_>>()));
    }
    let rest =
        records.iter().filter_map(|record| record.rest.clone()).reduce(|left, right| left.join(&right));
    Object { fields, fixed: rest.is_none(), rest, variants: None }
}
