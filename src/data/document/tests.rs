//! Holds the flat parser to `serde_json`, on generated JSON. The tests of other readers use the generator too.

use fastrand::Rng;
use serde_json::Value as Json;

use super::scanner::Scanner;
use super::{Document, FlatJson, JsonRef};
use crate::diagnostic::Source;

pub(crate) const CASES: usize = 30_000;

const ODD_NUMBERS: &str = "0 -0 0.0 -0.0 1.0 1e2 1E+2 1e-2 0e999999999999 1e308 1.8e308 1e309 -1e999 4.9e-324 2e-324 \
    9007199254740992 9007199254740993 9007199254740993.0 900719925474099.3 9223372036854775807 9223372036854775808 \
    -9223372036854775808 -9223372036854775809 18446744073709551615 18446744073709551616 0.1234567890123456789 \
    00 01 -01 1. .5 - +1 1e 1e+ 0x10 1_000 NaN Infinity";
const TEXT_PARTS: [&str; 20] = [
    "a",
    "b",
    "plain words",
    "é",
    "😀",
    "{",
    "}",
    "[",
    ",",
    "\u{7f}",
    r#"\""#,
    r"\\",
    r"\/",
    r"\b\f\n\r\t",
    r"\u0061",
    r"\u00E9",
    r"\u0000",
    r"\ud83d\ude00",
    r"\uFFFF",
    "!#",
];
const BAD_TEXT_PARTS: [&str; 10] =
    [r"\ud83d", r"\ude00", r"\ud83d\u0041", r"\ud83d\n", r"\u12", r"\u+123", r"\x", r"\é", "\n", "\u{1f}"];
const KEYS: [&str; 9] = ["a", "b", "c", "id", "", "é", "a1cd", "a2cd", r"\u0061"];

/// Writes JSON text that is mostly valid, and full of the forms that parsers get wrong.
pub(crate) struct Generator(pub Rng);

impl Generator {
    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.usize(..choices.len())]
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.0.usize(..count) == 0
    }

    fn digits(&mut self, most: usize) -> String {
        (0..self.0.usize(1..=most)).map(|_| self.0.digit(10)).collect()
    }

    pub fn number(&mut self) -> String {
        let sign = self.pick(&["", "", "-"]);
        match self.0.usize(..16) {
            0 => self.pick(&Vec::from_iter(ODD_NUMBERS.split_whitespace())).to_owned(),
            1 => format!("{sign}1{}", self.digits(21)),
            2 => format!("{sign}1{}.{}", self.digits(330), self.digits(30)),
            3 => format!("{:e}", f64::from_bits(self.0.u64(..))),
            4 | 5 => format!("{sign}{}", self.0.f64() * 1000.0),
            6..=9 => format!("{sign}{}.{}", self.0.u64(..) >> self.0.u32(20..64), self.digits(18)),
            _ => self.0.u8(..12).to_string(),
        }
    }

    pub fn text(&mut self) -> String {
        let count = self.0.usize(..6);
        let part = |_| if self.one_in(80) { self.pick(&BAD_TEXT_PARTS) } else { self.pick(&TEXT_PARTS) };
        format!("\"{}\"", String::from_iter((0..count).map(part)))
    }

    fn spaced(&mut self, token: &str) -> String {
        let [before, after] =
            [(); 2].map(|()| if self.one_in(6) { self.pick(&[" ", "\n", "\t", "\r\n  "]) } else { "" });
        [before, token, after].concat()
    }

    pub fn array(&mut self, mut item: impl FnMut(&mut Self) -> String) -> String {
        let count = self.0.usize(..4);
        let items = (0..count).map(|_| {
            let item = item(self);
            self.spaced(&item)
        });
        format!("[{}]", Vec::from_iter(items).join(","))
    }

    pub fn object(&mut self, entries: &[(&str, String)]) -> String {
        let entry = |(key, value): &(&str, String)| {
            [self.spaced(&format!("\"{key}\"")), self.spaced(value)].join(":")
        };
        format!("{{{}}}", Vec::from_iter(entries.iter().map(entry)).join(","))
    }

    pub fn any_object(&mut self, depth: usize) -> String {
        let entries = Vec::from_iter((0..self.0.usize(..4)).map(|_| (self.pick(&KEYS), self.value(depth))));
        self.object(&entries)
    }

    pub fn value(&mut self, depth: usize) -> String {
        match self.0.usize(..if depth == 0 { 5 } else { 9 }) {
            0 => self.pick(&["null", "true", "false"]).to_owned(),
            1 | 2 => self.number(),
            3 | 4 => self.text(),
            5 if self.one_in(20) => {
                let depth = self.0.usize(95..132);
                ["[".repeat(depth), "]".repeat(depth)].concat()
            }
            5 | 6 => self.array(|this| this.value(depth - 1)),
            _ => self.any_object(depth - 1),
        }
    }

    /// Removes, adds or replaces a character in one text out of four.
    pub fn mutated(&mut self, text: String) -> String {
        let mut characters = Vec::from_iter(text.chars());
        if self.one_in(4) {
            let at = self.0.usize(..characters.len());
            let new =
                self.0.choice(Vec::from_iter("\"\\{}[],:.-+e0 \u{c}\0é".chars())).filter(|_| self.0.bool());
            characters.splice(at..at + self.0.usize(..2), new);
        }
        String::from_iter(characters)
    }
}

#[test]
fn numbers_have_the_bits_that_serde_json_gives() {
    let mut generator = Generator(Rng::with_seed(1));
    for _ in 0..4 * CASES {
        let text = generator.number();
        let expected = serde_json::from_str::<serde_json::Number>(&text).ok();
        let mut scanner = Scanner::new(&text);
        let numeral = scanner.numeral().filter(|_| scanner.peek().is_none());
        assert_eq!(format!("{:?}", numeral.and_then(|it| it.value())), format!("{expected:?}"), "{text}");
        assert_eq!(numeral.is_some_and(|it| it.is_in_range()), expected.is_some(), "{text}");
    }
}

fn assert_same(flat: JsonRef<'_>, tree: &Json) {
    assert_eq!(flat.to_json().to_string(), tree.to_string());
    assert_eq!(serde_json::from_str::<Json>(flat.to_raw().unwrap().get()).unwrap(), *tree);
    assert_eq!((flat.label(), flat.as_u64()), (JsonRef::from(tree).label(), tree.as_u64()));
    assert_eq!(flat.as_f64().map(f64::to_bits), tree.as_f64().map(f64::to_bits), "{tree}");
    for key in KEYS {
        assert_eq!(flat.get(key).is_some(), tree.get(key).is_some());
        flat.get(key).inspect(|inner| assert_same(*inner, &tree[key]));
    }
    assert_eq!(flat.descend(&["1", "a"]).map(JsonRef::to_json).as_ref(), super::descend(tree, &["1", "a"]));
}

#[test]
fn flat_json_has_the_values_of_a_document() {
    let (mut generator, mut values, mut accepted) = (Generator(Rng::with_seed(2)), FlatJson::default(), 0);
    for case in 0..CASES {
        if case % 100 == 0 {
            values = FlatJson::default();
        }
        let text = generator.value(3);
        let text = generator.mutated(text);
        match (values.parse(&text), Document::parse_json(&Source::new("case", &*text))) {
            (Some(root), Ok(document)) => {
                assert_same((&values.parsed(root, &text)).into(), &document.json);
                accepted += 1;
            }
            (Some(_), Err(error)) => panic!("{text} was accepted, but {}", error.message()),
            (None, Ok(_)) => assert!(text.contains('\\'), "{text} has no escapes, but was refused"),
            (None, Err(_)) => {}
        }
    }
    assert!((CASES / 2..CASES * 9 / 10).contains(&accepted), "{accepted}");
}
