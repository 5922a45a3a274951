//! Fills forms with random operands of the right sorts.

use super::grammar::{Form, Sort, VALUES, forms};
use super::random::Random;

/// An expression that was generated earlier, and what was in scope for it.
struct Term {
    sort: Sort,
    text: String,
    scope: Vec<&'static str>,
}

pub struct Expressions {
    pub random: Random,
    /// The names that the forms' `with` can ask for, the innermost last.
    pub scope: Vec<&'static str>,
    /// The ids of the listed options.
    ids: Vec<String>,
    /// The sort that `@V` stands for.
    amount: Sort,
    /// How likely a form that often faults is to be kept once it is drawn, in percent.
    risk: u32,
    /// The features and counters so far.
    names: Vec<Term>,
    terms: Vec<Term>,
}

impl Expressions {
    pub fn new(mut random: Random, scope: Vec<&'static str>, ids: Vec<String>, is_product: bool) -> Self {
        let (amount, risk) = (if is_product { 'P' } else { 'Z' }, random.pick(&[20, 60, 100, 100]));
        Self { random, scope, ids, amount, risk, names: Vec::new(), terms: Vec::new() }
    }

    /// Lets later expressions read a feature or a counter.
    pub fn declare(&mut self, sort: Sort, text: String, is_per_option: bool) {
        self.names.push(Term { sort, text, scope: Vec::from_iter(is_per_option.then_some("option")) });
    }

    /// Replaces each operand of `form` with an expression that is at most `depth` forms deep.
    pub fn fill(&mut self, form: &'static str, own: Sort, depth: u32) -> String {
        let mut parts = form.split('@');
        let mut text = parts.next().unwrap().to_owned();
        let mut operands: Vec<String> = Vec::new();
        for part in parts {
            let (sort, rest) = (char::from(part.as_bytes()[0]), &part[1..]);
            let (names, rest) =
                rest.strip_prefix('<').and_then(|it| it.split_once('>')).unwrap_or(("", rest));
            let operand = if let Some(position) = sort.to_digit(10) {
                operands[position as usize - 1].clone()
            } else {
                let outer = self.scope.len();
                self.scope.extend(names.split_whitespace());
                let depth = if self.random.percent(35) { depth.saturating_sub(1) } else { depth };
                let operand = self.generate(if sort == 'S' { own } else { sort }, depth);
                self.scope.truncate(outer);
                operand
            };
            text.extend([&operand, rest]);
            operands.push(operand);
        }
        text
    }

    fn generate(&mut self, sort: Sort, depth: u32) -> String {
        match sort {
            'k' => format!("{:?}", self.random.text()),
            'o' => format!("{:?}", self.random.pick(&self.ids)),
            'V' => self.generate(self.amount, depth),
            _ if VALUES.contains(sort) => self.value(sort, depth),
            'E' | 'X' => {
                // A statement is nested only at a depth above 0, or else it might never end.
                let own = format!("@{sort}");
                let form = self.form(sort, |form| depth > 0 || !form.text.contains(&own));
                self.fill(form, sort, depth.saturating_sub(u32::from(form.contains(&own))))
            }
            _ => {
                let form = self.form(sort, |_| true);
                self.fill(form, sort, depth)
            }
        }
    }

    fn value(&mut self, sort: Sort, depth: u32) -> String {
        let earlier = match self.random.below(100) {
            0..25 if depth == 0 => &self.names[..],
            0..8 => &self.names[..],
            // Equal terms, for the compiler to share.
            90.. => &self.terms[..],
            _ => &[],
        };
        let fits = |term: &&Term| term.sort == sort && term.scope.iter().all(|it| self.scope.contains(it));
        let earlier: Vec<&Term> = earlier.iter().filter(fits).collect();
        if !earlier.is_empty() {
            return self.random.pick(&earlier).text.clone();
        }
        if depth == 0 {
            let form = self.form(sort, |form| form.is_leaf);
            return self.fill(form, sort, 0);
        }
        let outer = self.scope.clone();
        if self.random.percent(15) {
            // A term that is the same for every option, for the compiler to hoist.
            self.scope.retain(|name| *name != "option");
        }
        let form = if self.random.percent(14) {
            self.form('S', |_| true)
        } else {
            self.form(sort, |form| !form.is_leaf || !form.needs.is_empty())
        };
        let text = self.fill(form, sort, depth - 1);
        let scope = std::mem::replace(&mut self.scope, outer);
        if text.len() < 120 {
            self.terms.push(Term { sort, text: text.clone(), scope });
        }
        text
    }

    /// Draws a form. Those that need a name are few, so they get a fixed share, which favours the innermost name.
    fn form(&mut self, sort: Sort, is_wanted: impl Fn(&Form) -> bool) -> &'static str {
        let may_fault = self.random.percent(self.risk);
        let fits = |form: &&Form| {
            (may_fault || !form.often_faults)
                && form.needs.iter().all(|name| self.scope.contains(name))
                && is_wanted(form)
        };
        let mut fitting: Vec<&Form> = forms(sort).iter().filter(fits).collect();
        for name in self.scope.iter().rev() {
            let share = match *name {
                "union" | "whole" | "part" | "mixed" | "more" | "free" | "open" => 10,
                "library" => 35,
                _ => 55,
            };
            if fitting.iter().any(|form| form.needs.contains(name)) && self.random.percent(share) {
                fitting.retain(|form| form.needs.contains(name));
                return self.random.pick(&fitting).text;
            }
        }
        if fitting.iter().any(|form| form.needs.is_empty()) && sort != 'X' {
            fitting.retain(|form| form.needs.is_empty());
        }
        self.random.pick(&fitting).text
    }
}
