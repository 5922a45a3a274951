//! One policy, as far as it loads, and the places in its files that name things.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::discovery::Role;
use super::documents::{Documents, file_of, is_rule_file};
use super::positions::word_at;
use super::schemas::Schemas;
use super::yaml;
use crate::data::document::{Document, Files, Node, Part};
use crate::diagnostic::{Error, Source, Span};
use crate::lang::editor::Index;
use crate::lang::symbols::{Item, Occurrence, Symbol};
use crate::policy::{Definition, Draft, Host};

pub(super) struct Project {
    pub policy: PathBuf,
    /// Each profile, starting with the default. While the policy doesn't load, these are from when it last did.
    pub drafts: Rc<[Draft]>,
    pub is_loaded: bool,
    pub schemas: Schemas,
    root: Option<Node>,
    host: Host,
    named: Vec<(Role, PathBuf)>,
    /// By the position of the draft.
    indexes: RefCell<HashMap<usize, Rc<Index>>>,
    in_documents: OnceCell<Vec<Occurrence>>,
}

fn drafts(mut definition: Definition) -> Result<(Rc<[Draft]>, Option<Node>), Error> {
    let mut drafts = vec![definition.draft(None)?];
    drafts.extend(definition.variants().into_iter().skip(1).flat_map(|profile| definition.draft(profile)));
    Ok((drafts.into(), Some(definition.root)))
}

/// A policy that says nothing of the state or the params, so that rules can be indexed without their own.
fn blank_drafts(host: &Host) -> Rc<[Draft]> {
    let (path, text) =
        (PathBuf::from("policy.yaml"), "{format: 1, name: blank, state: {}, params_schema: {}}");
    let definition =
        Definition::from_files(host.clone(), Files::in_memory([(path.clone(), text.to_owned())]), path);
    definition.and_then(drafts).map(|(drafts, _)| drafts).unwrap_or_default()
}

impl Project {
    /// `named` are the files and folders that the policy names.
    pub fn load(host: &Host, policy: &Path, named: &[(Role, PathBuf)], earlier: Option<&Self>) -> Self {
        let loaded = Definition::open(host, policy).and_then(drafts).ok();
        let is_loaded = loaded.is_some();
        let earlier = || earlier.map(|it| (Rc::clone(&it.drafts), it.root.clone()));
        let (drafts, root) = loaded.or_else(earlier).unwrap_or_else(|| (blank_drafts(host), None));
        Self {
            policy: policy.to_owned(),
            drafts,
            is_loaded,
            schemas: Schemas::new(Arc::clone(&host.world)),
            root,
            host: host.clone(),
            named: named.to_vec(),
            indexes: RefCell::default(),
            in_documents: OnceCell::new(),
        }
    }

    pub fn without_policy(host: &Host, rule_file: &Path) -> Self {
        Self::load(host, &rule_file.join("policy.yaml"), &[], None)
    }

    pub fn forget_indexes(&self) {
        self.indexes.take();
    }

    /// The position of the first draft that has this rule file.
    fn position_with(&self, file: &Path) -> Option<usize> {
        self.drafts.iter().position(|draft| draft.sources().iter().any(|it| Path::new(&it.name) == file))
    }

    /// A draft's rule files as they are now.
    fn sources(draft: &Draft, documents: &Documents) -> Vec<Arc<Source>> {
        let current = |source: &Arc<Source>| {
            let path = Path::new(&source.name);
            documents.version(path).and_then(|_| documents.source(path)).unwrap_or_else(|| Arc::clone(source))
        };
        draft.sources().iter().map(current).collect()
    }

    /// Indexes the first profile that has `source`, with that text in place of the file's.
    pub fn index_with(&self, documents: &Documents, source: &Arc<Source>, cursor: Option<Span>) -> Index {
        let Some(draft) = self.drafts.get(self.position_with(Path::new(&source.name)).unwrap_or(0)) else {
            return Index::default();
        };
        let mut sources = Self::sources(draft, documents);
        match sources.iter_mut().find(|it| it.name == source.name) {
            Some(own) => *own = Arc::clone(source),
            None => sources.push(Arc::clone(source)),
        }
        draft.index(&sources, cursor)
    }

    fn index_at(&self, documents: &Documents, position: usize) -> Rc<Index> {
        let (draft, mut indexes) = (&self.drafts[position], self.indexes.borrow_mut());
        Rc::clone(
            indexes
                .entry(position)
                .or_insert_with(|| draft.index(&Self::sources(draft, documents), None).into()),
        )
    }

    /// The indexes that tell what the names in a file stand for.
    pub fn indexes_for(&self, documents: &Documents, file: &Path) -> Vec<Rc<Index>> {
        match self.position_with(file) {
            Some(position) => vec![self.index_at(documents, position)],
            None if is_rule_file(file) => {
                documents.source(file).iter().map(|it| self.index_with(documents, it, None).into()).collect()
            }
            None => self.indexes(documents),
        }
    }

    /// An index for each profile that has other rule files than those before it.
    pub fn indexes(&self, documents: &Documents) -> Vec<Rc<Index>> {
        let names = |position: usize| self.drafts[position].sources().iter().map(|source| &source.name);
        let is_new = |position: &usize| (0..*position).all(|earlier| names(earlier).ne(names(*position)));
        (0..self.drafts.len()).filter(is_new).map(|position| self.index_at(documents, position)).collect()
    }

    /// The places in the YAML, JSON and CSV files that name something, apart from the schemas.
    fn in_documents(&self) -> &[Occurrence] {
        self.in_documents.get_or_init(|| {
            let (mut files, _) = Files::for_file(Arc::clone(&self.host.world), &self.policy);
            let mut found = Vec::new();
            for (role, path) in
                self.named.iter().filter(|(role, _)| !matches!(role, Role::Rules | Role::Schema))
            {
                let paths = files.expand(path, &["yaml", "yml", "json"]).unwrap_or_default();
                for source in paths.iter().flat_map(|path| files.read(path)) {
                    if [".csv", ".tsv"].iter().any(|ending| source.name.to_lowercase().ends_with(ending)) {
                        found.extend(self.drafts.iter().take(1).flat_map(|draft| in_table(draft, &source)));
                        continue;
                    }
                    let documents = Document::parse_all(&source).unwrap_or_default();
                    found.extend(documents.into_iter().flat_map(|it| yaml::occurrences(*role, &it.into())));
                }
            }
            found
        })
    }

    /// The schemas that apply to a field, each where it is written.
    pub fn schemas_of(&self, path: &[String]) -> Vec<Node> {
        let Some((root, (global, keys))) = self.root.as_ref().zip(path.split_first()) else {
            return Vec::new();
        };
        let key = match global.as_str() {
            "params" => "params_schema",
            "state" | "outcome" | "observation" => global,
            _ => return Vec::new(),
        };
        self.schemas.at(&root.child(key), keys)
    }

    /// The places that define a field in its schema, and those that list it as `required`.
    fn in_schemas(&self, symbol: &Symbol) -> Vec<Occurrence> {
        let Symbol::Field(path) = symbol else { return Vec::new() };
        let Some((name, parent)) = path.split_last() else { return Vec::new() };
        let keys = self.schemas_of(path).into_iter().map(|schema| (schema.span(Part::Key), true));
        let parents = self.schemas_of(parent).into_iter().flat_map(|it| self.schemas.alternatives(it));
        let required =
            parents.flat_map(|it| it.child("required").items()).map(|it| (it.span(Part::Value), false));
        let occurrence = |(span, is_definition): (Span, bool)| Occurrence {
            span: span.unquoted(),
            symbol: symbol.clone(),
            ty: None,
            is_definition,
        };
        keys.chain(required).map(occurrence).filter(|it| it.span.text() == name).collect()
    }

    /// Every place that names a symbol for which `is_wanted` is true, apart from the schemas.
    pub fn occurrences_where(
        &self,
        indexes: &[Rc<Index>],
        is_wanted: impl Fn(&Symbol) -> bool,
    ) -> Vec<Occurrence> {
        let in_rules = indexes.iter().flat_map(|index| &index.occurrences);
        in_rules.chain(self.in_documents()).filter(|it| is_wanted(&it.symbol)).cloned().collect()
    }

    pub fn occurrences(&self, indexes: &[Rc<Index>], symbol: &Symbol) -> Vec<Occurrence> {
        [self.occurrences_where(indexes, |it| it.matches(symbol)), self.in_schemas(symbol)].concat()
    }

    /// What is named at the cursor. In a function, that is what its last call makes of it.
    pub fn occurrence_at(&self, indexes: &[Rc<Index>], cursor: &Span) -> Option<Occurrence> {
        let offset = cursor.range().start;
        let holds = |it: &&Occurrence| {
            let range = it.span.range();
            range.start <= offset
                && offset <= range.end
                && !range.is_empty()
                && file_of(&it.span) == file_of(cursor)
        };
        let mut in_rules = indexes.iter().flat_map(|index| &index.occurrences);
        if is_rule_file(file_of(cursor)) {
            return in_rules.rfind(holds).cloned();
        }
        self.in_documents().iter().find(holds).cloned().or_else(|| {
            // A schema isn't walked for its fields, so the word is compared with those that are named elsewhere.
            let word = word_at(cursor);
            let is_word = |it: &Symbol| matches!(it, Symbol::Field(path) if path.last().is_some_and(|it| it == word.text()));
            let mut fields = self.occurrences_where(indexes, is_word);
            fields.dedup_by(|left, right| left.symbol == right.symbol);
            fields.iter().find_map(|field| self.in_schemas(&field.symbol).iter().find(holds).cloned())
        })
    }
}

pub(super) fn items(indexes: &[Rc<Index>]) -> impl Iterator<Item = &Item> {
    indexes.iter().flat_map(|index| &index.items)
}

/// The cells of a table of options that hold a column's name or an id.
fn in_table(draft: &Draft, source: &Arc<Source>) -> Vec<Occurrence> {
    let (whole, options) = (source.span(0..source.text.len()), draft.options().collect::<HashMap<_, _>>());
    let mut found = Vec::new();
    for (number, line) in source.text.lines().enumerate() {
        let cells = line.split([',', ';', '\t']).map(|cell| whole.part(cell.trim()).unquoted());
        let definition = |span: Span, symbol| Occurrence { span, symbol, ty: None, is_definition: true };
        if number == 0 {
            let field = |cell: &Span| {
                Symbol::Field(
                    ["option"].into_iter().chain(cell.text().split('.')).map(str::to_owned).collect(),
                )
            };
            found.extend(cells.map(|cell| definition(cell.clone(), field(&cell))));
        } else if let Some(id) = cells.into_iter().find(|cell| options.contains_key(cell.text())) {
            found.push(definition(id.clone(), Symbol::Option(id.text().to_owned())));
        }
    }
    found
}
