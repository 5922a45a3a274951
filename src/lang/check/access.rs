//! Variables, fields and indexes: reading them, and assigning to them.

use std::sync::Arc;

use super::body::Body;
use super::names::is_namespace;
use crate::data::schema::{Object, Type};
use crate::data::value::Kinds;
use crate::diagnostic::{Span, suggest};
use crate::lang::interpret::has_function;
use crate::lang::ir::resolve::site;
use crate::lang::ir::{Node, Op, Primitive, Site};
use crate::lang::runtime::{Input, slot};
use crate::lang::syntax::{Expr, Kind, Variable};

impl Body<'_, '_> {
    /// Checks a name or variable with any fields and indexes after it, and records the path as read.
    pub fn chain(&mut self, expr: &Expr) -> Node {
        let (root, keys) = expr.place();
        self.record_read(root, &keys);
        self.link(expr)
    }

    fn link(&mut self, expr: &Expr) -> Node {
        let span = &expr.span;
        match &expr.kind {
            Kind::Variable(_) | Kind::Access { .. } if let Some(node) = self.lowered(expr) => node,
            Kind::Name(_) if self.is_cursor(span) => {
                self.suggest_names();
                Node::invalid(span)
            }
            Kind::Name(name) => self.global((name, span), None, span),
            Kind::Variable(variable) => {
                let Some(&local) = self.pass.variables.get(variable) else { return Node::invalid(span) };
                let node =
                    self.narrowed(Node::new(Op::Local(local), Vec::new(), self.locals[local].clone(), span));
                self.record(expr, &node);
                node
            }
            Kind::Access { base, key, .. } if let Kind::Range { from, to, inclusive } = &key.kind => {
                let operands = vec![self.link(base), self.expr(from), self.expr(to)];
                self.slice(Site::new(span, [&base.span, &from.span, &to.span]), operands, *inclusive)
            }
            Kind::Access { base, key, optional } => match &base.kind {
                Kind::Name(namespace) if is_namespace(namespace) && self.is_root(namespace) => {
                    if self.is_cursor(&key.span) {
                        self.suggest_members(namespace);
                    }
                    self.global((namespace, &base.span), Some(key), span)
                }
                _ => {
                    let operands = [self.link(base), self.expr(key)];
                    let holder = operands[0].ty.clone();
                    if self.is_cursor(&key.span) {
                        self.suggest_fields(&holder, key.text().is_none());
                    }
                    let node = self.access(expr, operands, key.text(), *optional);
                    let node = self.narrowed(node);
                    self.record_field(&holder, key, &node);
                    node
                }
            },
            _ => self.expr(expr),
        }
    }

    fn global(&mut self, name: (&str, &Span), member: Option<&Expr>, span: &Span) -> Node {
        let node = self.name(name.0, member, span);
        let node = self.narrowed(node);
        self.record_name(name, member, &node);
        node
    }

    /// Checks `text[from..to]`.
    fn slice(&mut self, site: Site, operands: Vec<Node>, inclusive: bool) -> Node {
        let (base, span) = (&operands[0], site.span.clone());
        if !base.ty.present().kinds().overlaps(Kinds::TEXT) {
            let message =
                format!("only text can be indexed by a range, and `{}` is {}", base.span.quote(), base.ty);
            let hint = match base.ty.present() {
                Type::Array(_) => Some("write `extract(start, count)`".to_owned()),
                Type::Int => Some("write `get_bits(start, count)`".to_owned()),
                _ => None,
            };
            return self.fail("type", message, &span, hint);
        }
        self.need(base, Kinds::TEXT);
        let ty = self.type_if_valid(&operands[1..], Kinds::INT, Type::Text);
        Node::new(Op::Apply(Primitive::Slice { inclusive }, Arc::new(site)), operands, ty, &span)
    }

    fn access(&mut self, expr: &Expr, [base, key]: [Node; 2], name: Option<&str>, optional: bool) -> Node {
        let span = &expr.span;
        self.must_be_data(&base);
        if !optional && let Some(error) = self.lacking_field(&base) {
            self.report(error.at(&base.span));
        } else if matches!(base.ty, Type::Optional(_) | Type::Unit) && !optional {
            let quoted = base.span.quote();
            let link = name.map_or("[…]".to_owned(), |name| format!(".{name}"));
            let hint = format!("write `{quoted}?{link} ?? …`, or test `{quoted} != ()` first");
            self.fail("optional", format!("`{quoted}` may be `()`"), &base.span, Some(hint));
            let between = span.source().span(base.span.range().end..key.span.range().start);
            if let Some(at) = between.text().rfind(['.', '[']) {
                let link = between.part(&between.text()[at..=at]);
                self.fix(|error| error.with_replacement(&link, format!("?{}", link.text())));
            }
        }
        let Some(found) = self.access_type(&base, &key, name) else { return Node::invalid(span) };
        if let (Type::Object(object), Some(name), false) = (&base.ty, name, optional)
            && let Some(position) = object.position(name)
        {
            return match base.op {
                Op::Read(Input::Slot(slot::STATE)) if self.checker.env.state_fields() > 0 => {
                    Node::new(Op::Read(Input::State(position)), Vec::new(), found, span)
                }
                _ => Node::new(Op::Field(position), vec![base], found, span),
            };
        }
        let ty = match base.ty {
            _ if optional && (base.ty.may_be_absent() || found.may_be_absent()) => found.optional(),
            Type::Lookup(_) => found.looked_up(),
            Type::Optional(_) if self.lowers => found.looked_up(),
            _ => found,
        };
        let site = Arc::new(site(expr, &expr.children()));
        Node::new(Op::Apply(Primitive::Access { optional }, site), vec![base, key], ty, span)
    }

    /// Returns the type of `base[key]`, assuming that `base` is present, or `None` if there is an error.
    fn access_type(&mut self, base: &Node, key: &Node, name: Option<&str>) -> Option<Type> {
        match (base.ty.present(), name) {
            (Type::Never, _) => {
                (base.ty != Type::Never || !matches!(base.op, Op::Foreign)).then_some(Type::Never)
            }
            (Type::Dynamic, _) => self.need(key, Kinds::TEXT | Kinds::INT).then_some(Type::Dynamic),
            (Type::Object(object), _) => {
                self.need(key, Kinds::TEXT).then(|| self.field(base, object, key, name))?
            }
            (Type::Array(_) | Type::Text | Type::Formatted | Type::Enum(_), Some("len")) => Some(Type::Int),
            (Type::Array(_) | Type::Text | Type::Formatted | Type::Enum(_), Some("is_empty")) => {
                Some(Type::Bool)
            }
            (ty, Some("bytes")) if ty.is_text() => Some(Type::Int),
            (ty @ (Type::Array(_) | Type::Text | Type::Formatted | Type::Enum(_)), None) => {
                let item = if ty.is_text() { Type::Text } else { ty.item() };
                // A dynamic key could be `"len"`.
                self.need(key, Kinds::INT).then(|| if key.ty == Type::Dynamic { Type::Dynamic } else { item })
            }
            (ty, _) => {
                let what = name.map_or("items".to_owned(), |name| format!("field `{name}`"));
                let (hint, method) = match name {
                    Some("length" | "size" | "count") => (Some("use `len()`".to_owned()), Some("len")),
                    Some(name) if has_function(name, 1) => {
                        (Some(format!("call it as a method: `{name}()`")), Some(name))
                    }
                    None if *ty == Type::Int => (Some("`get_bit(index)` reads a bit".to_owned()), None),
                    _ => (None, None),
                };
                self.fail(
                    "type",
                    format!("`{}` is {ty}, which has no {what}", base.span.quote()),
                    &key.span,
                    hint,
                );
                if let Some(method) = method.filter(|_| name == Some(key.span.text())) {
                    self.fix(|error| error.with_replacement(&key.span, format!("{method}()")));
                }
                None
            }
        }
    }

    fn field(&mut self, base: &Node, object: &Object, key: &Node, name: Option<&str>) -> Option<Type> {
        let Type::Enum(words) = &key.ty else { return Some(object.any_value().looked_up()) };
        let known = |word: &Arc<str>| object.fields.get(word).cloned();
        if let (Some(variants), Some(name), None) = (&object.variants, name, &object.rest)
            && !object.fields.contains_key(name)
            && !variants.names_with(name).is_empty()
        {
            return self.field_of_other_variants(base, variants, key, name);
        }
        // An empty map literal is usually filled later, so a computed key into one is allowed.
        let is_closed = object.rest.is_none() && (name.is_some() || !object.fields.is_empty());
        if let Some(word) =
            words.words.first().filter(|_| is_closed && words.words.iter().all(|it| known(it).is_none()))
        {
            let (code, noun) = match base.span.text() {
                path if path.starts_with("params") => ("unknown-param", "param"),
                _ => ("unknown-field", "field"),
            };
            let message = format!("`{}` has no {noun} `{word}`", base.span.quote());
            self.fail(code, message, &key.span, suggest(word, object.names()));
            return None;
        }
        let other = object.rest.clone().unwrap_or(Type::Never).looked_up();
        let types: Vec<Type> =
            words.words.iter().map(|word| known(word).unwrap_or_else(|| other.clone())).collect();
        Some(Type::join_all(&types))
    }

    pub fn declare(&mut self, variable: Variable, value: &Expr, span: &Span) -> Node {
        let value = self.expr(value);
        let local = self.new_local(Some(variable), value.ty.clone());
        self.set(local, value, span)
    }

    pub fn set(&mut self, local: usize, value: Node, span: &Span) -> Node {
        match self.opaque_kind(&value) {
            Some(kind) => self.pass.opaque_locals.insert(local, kind),
            None => self.pass.opaque_locals.remove(&local),
        };
        self.reassigned(local, !value.ty.may_be_absent());
        self.note_alias(local, &value);
        self.note_character(local, &value);
        Node::new(Op::Set(local), vec![value], Type::Unit, span)
    }

    pub fn assign(&mut self, expr: &Expr, variable: Variable, keys: &[Expr], value: &Expr) -> Node {
        let (keys, value) = (self.exprs(keys), self.expr(value));
        let Some(&local) = self.pass.variables.get(&variable) else {
            return self.foreign("`this`", keys.into_iter().chain([value]).collect(), &expr.span);
        };
        self.assign_to(local, keys, value, expr)
    }

    pub fn assign_to(&mut self, local: usize, keys: Vec<Node>, value: Node, expr: &Expr) -> Node {
        if keys.is_empty() {
            self.widen(local, &value.ty);
            return self.set(local, value, &expr.span);
        }
        self.must_be_data(&value);
        self.must_not_be_lacking(&value);
        let stored = if let Type::Lookup(present) = &value.ty { present } else { &value.ty };
        let changed = self.with_stored(&self.locals[local].clone(), &keys, stored);
        self.widen(local, &changed);
        self.reassigned(local, true);
        let op = Op::Store(local, Arc::new(site(expr, &[])));
        Node::new(op, keys.into_iter().chain([value]).collect(), Type::Unit, &expr.span)
    }

    /// The type of a container once `value` is stored under `keys`.
    fn with_stored(&mut self, container: &Type, keys: &[Node], value: &Type) -> Type {
        let Some((key, deeper)) = keys.split_first() else { return value.clone() };
        match container.present() {
            Type::Array(item) if self.need(key, Kinds::INT) => {
                Type::array(self.with_stored(item, deeper, value))
            }
            Type::Object(object) if self.need(key, Kinds::TEXT) => {
                let mut object = Object { variants: None, ..Object::clone(object) };
                let other = object.rest.clone().unwrap_or(Type::Never);
                match &key.ty {
                    Type::Enum(words)
                        if key.as_constant().is_some()
                            || words.words.iter().all(|it| object.fields.contains_key(it)) =>
                    {
                        for word in &words.words {
                            let stored =
                                self.with_stored(object.fields.get(word).unwrap_or(&other), deeper, value);
                            object.fields.insert(word.clone(), stored);
                        }
                    }
                    _ => {
                        for field in object.fields.values_mut() {
                            *field = self.with_stored(field, deeper, value);
                        }
                        (object.rest, object.fixed) = (Some(self.with_stored(&other, deeper, value)), false);
                    }
                }
                Type::Object(Arc::new(object))
            }
            Type::Array(_) | Type::Object(_) | Type::Dynamic | Type::Never => container.clone(),
            other => {
                let message = format!("only an array or a map has parts to assign to, and this is {other}");
                self.fail("type", message, &key.span, None).ty
            }
        }
    }
}
