//! JSON parsed into one flat list of values that point into its text, which needs no allocation for each value.

use std::ops::Range;

use super::json::{DEEPEST, MOST_VALUES};
use super::scanner::{Scanner, part};

/// Keys are searched one by one, so a larger object is left to be parsed as a tree.
const MOST_KEYS: usize = 128;

/// The values of any number of JSON texts, each followed by those within it.
#[derive(Default)]
pub(crate) struct FlatJson {
    items: Vec<Item>,
    /// The decoded form of each string that has escapes.
    decoded: String,
}

/// Identifies one of the texts that a [`FlatJson`] has parsed.
#[derive(Clone, Copy)]
pub(crate) struct Root(u32);

/// A text together with its parsed values.
#[derive(Clone, Copy)]
pub(crate) struct Parsed<'a> {
    items: &'a [Item],
    decoded: &'a str,
    text: &'a str,
    pub(super) root: u32,
}

#[derive(Clone, Copy)]
struct Item {
    kind: Kind,
    written: Span,
    /// Empty unless the value is in an object.
    key: Key,
    /// The position of the first item that isn't within this one.
    next: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Null,
    Bool(bool),
    /// With its value as a float if that was quick to work out, or else NaN.
    Number(f64),
    /// With the place of its decoded form, if it has escapes.
    Text(Option<Span>),
    Array,
    Object(KeyFilter),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Span(u32, u32);

#[derive(Clone, Copy, Default)]
struct Key {
    written: Span,
    hash: u32,
}

/// Has one bit set for the hash of each of an object's keys, so that most absent keys need no search.
#[derive(Clone, Copy, Default)]
pub(super) struct KeyFilter(u64);

impl KeyFilter {
    #[inline(always)]
    fn may_hold(self, hash: u32) -> bool {
        self.0 & 1 << (hash >> 26) != 0
    }

    #[inline(always)]
    fn insert(&mut self, hash: u32) {
        self.0 |= 1 << (hash >> 26);
    }
}

/// Uses only the length and three bytes, since keys with equal hashes are compared in full.
#[inline(always)]
fn hash(key: &str) -> u32 {
    let bytes = key.as_bytes();
    let (Some(first), Some(last)) = (bytes.first(), bytes.last()) else { return 0 };
    u32::from_le_bytes([*first, bytes[bytes.len() / 2], *last, bytes.len() as u8]).wrapping_mul(0x9E37_79B1)
}

impl Span {
    fn new(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }

    fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

impl FlatJson {
    /// Makes room for the values of this much typical text.
    pub fn reserve(&mut self, bytes: usize) {
        self.items.reserve(bytes.min(MOST_VALUES) / 12);
    }

    /// Returns `None` for any text that [`Document::parse_json`](super::Document::parse_json) would refuse, and
    /// for some unusual ones that it wouldn't: those with escapes in a key, or of great size.
    pub fn parse(&mut self, text: &str) -> Option<Root> {
        if text.len() > MOST_VALUES {
            return None;
        }
        let (root, mut scanner) = (self.items.len(), Scanner::new(text));
        if self.value(&mut scanner, text, Key::default(), 0).is_none() || scanner.peek().is_some() {
            self.items.truncate(root);
            return None;
        }
        Some(Root(root as u32))
    }

    /// `text` must be the one for which [`Self::parse`] returned `root`.
    pub fn parsed<'a>(&'a self, root: Root, text: &'a str) -> Parsed<'a> {
        Parsed { items: &self.items, decoded: &self.decoded, text, root: root.0 }
    }

    #[inline(always)]
    fn value(&mut self, scanner: &mut Scanner<'_>, text: &str, key: Key, depth: usize) -> Option<()> {
        let (first, start) = (scanner.peek()?, scanner.position());
        let kind = match first {
            b'"' => {
                let (quoted, before) = (scanner.quoted()?, self.decoded.len());
                if quoted.has_escapes {
                    quoted.decode_into(&mut self.decoded)?;
                }
                Kind::Text(quoted.has_escapes.then(|| Span::new(before..self.decoded.len())))
            }
            b'{' | b'[' => return self.container(scanner, text, key, depth + 1),
            b'n' => scanner.eat_bytes(b"null").then_some(Kind::Null)?,
            b't' => scanner.eat_bytes(b"true").then_some(Kind::Bool(true))?,
            b'f' => scanner.eat_bytes(b"false").then_some(Kind::Bool(false))?,
            _ => {
                let numeral = scanner.numeral()?;
                Kind::Number(numeral.short_float().or_else(|| numeral.is_in_range().then_some(f64::NAN))?)
            }
        };
        let (written, next) = (Span::new(start..scanner.position()), self.items.len() as u32 + 1);
        self.items.push(Item { kind, written, key, next });
        Some(())
    }

    fn container(&mut self, scanner: &mut Scanner<'_>, text: &str, key: Key, depth: usize) -> Option<()> {
        if depth > DEEPEST {
            return None;
        }
        let (own, start) = (self.items.len(), scanner.position());
        self.items.push(Item { kind: Kind::Null, written: Span::default(), key, next: 0 });
        let kind = if scanner.peek()? == b'{' {
            Kind::Object(self.entries(scanner, text, depth)?)
        } else {
            let mut has_next = scanner.open(b']');
            while has_next {
                self.value(scanner, text, Key::default(), depth)?;
                has_next = scanner.has_next(b']')?;
            }
            Kind::Array
        };
        let (written, next) = (Span::new(start..scanner.position()), self.items.len() as u32);
        self.items[own] = Item { kind, written, key, next };
        Some(())
    }

    #[inline(always)]
    fn entries(&mut self, scanner: &mut Scanner<'_>, text: &str, depth: usize) -> Option<KeyFilter> {
        let (first, mut filter) = (self.items.len(), KeyFilter::default());
        if !scanner.open(b'}') {
            return Some(filter);
        }
        for _ in 0..MOST_KEYS {
            let name = scanner.key().filter(|name| !name.has_escapes)?.written;
            let start = name.as_ptr().addr() - text.as_ptr().addr();
            let key = Key { written: Span::new(start..start + name.len()), hash: hash(name) };
            if filter.may_hold(key.hash) && search(&self.items, first, text, name, key.hash).is_some() {
                return None;
            }
            filter.insert(key.hash);
            self.value(scanner, text, key, depth)?;
            if !scanner.has_next(b'}')? {
                return Some(filter);
            }
        }
        None
    }
}

/// Finds a key among the entries of an object, which run from `first` to the end of `items`.
#[inline]
fn search(items: &[Item], first: usize, text: &str, key: &str, hash: u32) -> Option<u32> {
    let mut position = first;
    loop {
        let item = items.get(position)?;
        if item.key.hash == hash && text.as_bytes().get(item.key.written.range()) == Some(key.as_bytes()) {
            return Some(position as u32);
        }
        position = item.next as usize;
    }
}

/// `at` is always the position of a value.
impl<'a> Parsed<'a> {
    /// Brings the text and its values into this core's cache, if another core has parsed them. These reads overlap
    /// each other, whereas those of a search would each wait for the one before.
    pub fn prefetch(&self) {
        const CACHE_LINE: usize = 64;
        let items = &self.items[self.root as usize..self.after(self.root) as usize];
        let bytes = self.text.as_bytes().chunks(CACHE_LINE).map(|line| u32::from(line[0]));
        std::hint::black_box(items.iter().map(|item| item.next).chain(bytes).fold(0, |all, one| all | one));
    }

    #[inline]
    pub(super) fn kind(&self, at: u32) -> Kind {
        self.items[at as usize].kind
    }

    /// The value as JSON text.
    #[inline]
    pub(super) fn written(&self, at: u32) -> &'a str {
        part(self.text, self.items[at as usize].written.range())
    }

    #[inline]
    pub(super) fn key(&self, at: u32) -> &'a str {
        part(self.text, self.items[at as usize].key.written.range())
    }

    #[inline]
    pub(super) fn string(&self, at: u32) -> Option<&'a str> {
        let Item { kind: Kind::Text(decoded), written, .. } = self.items[at as usize] else { return None };
        Some(match decoded {
            Some(decoded) => part(self.decoded, decoded.range()),
            None => part(self.text, Span(written.0 + 1, written.1 - 1).range()),
        })
    }

    #[inline]
    pub(super) fn float(&self, at: u32) -> Option<f64> {
        let Kind::Number(float) = self.kind(at) else { return None };
        if float.is_nan() { self.written(at).parse().ok() } else { Some(float) }
    }

    #[inline(always)]
    pub(super) fn find(&self, at: u32, key: &str) -> Option<u32> {
        let (item, hash) = (&self.items[at as usize], hash(key));
        if !matches!(item.kind, Kind::Object(filter) if filter.may_hold(hash)) {
            return None;
        }
        search(&self.items[..item.next as usize], at as usize + 1, self.text, key, hash)
    }

    /// The position of the first value that isn't within this one.
    #[inline]
    pub(super) fn after(&self, at: u32) -> u32 {
        self.items[at as usize].next
    }
}
