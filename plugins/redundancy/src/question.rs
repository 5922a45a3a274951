//! What a question asks, and what it is about, apart from how it is put.
//!
//! Word overlap fails on real questions because most of their words are manners: "Earlier you mentioned
//! that…, can you walk me through…". With those gone, a repeat has the same aim and covers the same subject.

use std::collections::{BTreeSet, HashMap};

use rust_stemmers::{Algorithm, Stemmer};

const MANNERS: &str = "\
    a about actually an and any anything are as at be been bit but by can could curious did do does earlier else exactly for from \
    go going had has have help how i if in into is it its just kind know let like little made make me mention mentioned moment \
    more my of on one or our please really s said say see share so some something sort specifically t talk that the their them \
    there these they thing this those through to too understand us very walk was way we were what when where which who why will \
    with wonder would you your";

/// Words that show what is asked for. Two questions about one thing differ if these do.
const AIMS: [&str; 5] = [
    "matter important importance value care significant worth",
    "connect link relate relation tie lead led cause result follow",
    "mean meaning clarify define",
    "think thought opinion reaction react view feel impression",
    "happen next consequence outcome effect",
];

pub struct Lexicon {
    stemmer: Stemmer,
    /// By stem.
    senses: HashMap<String, Sense>,
}

#[derive(Clone)]
enum Sense {
    Manner,
    Aim(usize),
    /// The first stem of its group of synonyms.
    Subject(String),
}

#[derive(Default)]
pub struct Question {
    aims: BTreeSet<usize>,
    subject: BTreeSet<String>,
}

impl Lexicon {
    pub fn new(synonyms: &[&str]) -> Self {
        let mut lexicon = Self { stemmer: Stemmer::create(Algorithm::English), senses: HashMap::new() };
        let subjects =
            synonyms.iter().filter_map(|group| Some((*group, Sense::Subject(lexicon.stems(group).next()?))));
        let aims = AIMS.into_iter().enumerate().map(|(aim, words)| (words, Sense::Aim(aim)));
        let groups = [(MANNERS, Sense::Manner)].into_iter().chain(aims).chain(subjects);
        let senses = groups
            .flat_map(|(words, sense)| lexicon.stems(words).map(move |stem| (stem, sense.clone())))
            .collect();
        lexicon.senses = senses;
        lexicon
    }

    fn stems(&self, text: &str) -> impl Iterator<Item = String> {
        let words =
            text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(|word| self.stemmer.stem(&word.to_lowercase()).into_owned())
    }

    pub fn read(&self, text: &str) -> Question {
        let mut question = Question::default();
        for stem in self.stems(text) {
            match self.senses.get(&stem) {
                Some(Sense::Manner) => false,
                Some(Sense::Aim(aim)) => question.aims.insert(*aim),
                Some(Sense::Subject(first)) => question.subject.insert(first.clone()),
                None => question.subject.insert(stem),
            };
        }
        question
    }
}

impl Question {
    /// Whether the earlier one had this aim, and at least a share of this subject.
    pub fn repeats(&self, earlier: &Self, coverage: f64) -> bool {
        let has_same_aim = self.aims == earlier.aims || !self.aims.is_disjoint(&earlier.aims);
        let covered = self.subject.intersection(&earlier.subject).count();
        has_same_aim && covered > 0 && covered as f64 >= coverage * self.subject.len() as f64
    }
}
