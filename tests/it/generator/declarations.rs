//! Generates a whole policy from a seed.

use super::expressions::Expressions;
use super::grammar::{DEFINITIONS, Sort};
use super::program::{Format, Program};
use super::random::Random;
use super::settings;

struct Declarations {
    expressions: Expressions,
    written: Vec<String>,
    scorers: Vec<String>,
    /// Text that makes a declaration run for each option.
    per_option: Vec<String>,
}

/// The same seed always gives the same policy. A few don't load, because forms are combined without checking.
pub fn generate(seed: u64) -> Program {
    let mut random = Random::new(seed);
    let format = if random.percent(25) { Format::One } else { Format::Two };
    let (ids, is_product) = (settings::ids(&mut random), random.percent(15));
    let mut keys = vec![
        format!("options: {}", settings::options(&mut random, &ids)),
        format!("params: {}", settings::params(&mut random)),
    ];
    let scope = [
        ("union", format == Format::Two),
        ("library", random.percent(20)),
        ("mixed", ids.len() > 1),
        ("free", ids.len() > 1),
    ];
    let scope = scope.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)).collect();
    let mut policy = Declarations {
        expressions: Expressions::new(random, scope, ids.clone(), is_product),
        written: Vec::new(),
        scorers: Vec::new(),
        per_option: vec!["option.".to_owned()],
    };
    policy.functions();
    if ids.len() < 17 && policy.percent(20) {
        policy.deep_expression();
    } else {
        policy.pipeline();
    }
    keys.extend(settings::choosing(&mut policy.expressions.random, &ids, &policy.scorers, is_product));
    let is_used = |name: &str| policy.written.iter().any(|declaration| declaration.contains(name));
    let definitions =
        DEFINITIONS.iter().filter(|(name, _)| is_used(name)).map(|(_, text)| (*text).to_owned());
    let declarations = definitions.chain(policy.written.iter().cloned()).collect();
    Program { format, keys, declarations }
}

impl Declarations {
    fn percent(&mut self, chance: u32) -> bool {
        self.expressions.random.percent(chance)
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        self.expressions.random.pick(all)
    }

    /// A name that no other declaration has.
    fn name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.written.len())
    }

    fn fill(&mut self, form: &'static str, sort: Sort, scope: &[&'static str], depth: u32) -> String {
        let outer = self.expressions.scope.len();
        self.expressions.scope.extend(scope);
        let text = self.expressions.fill(form, sort, depth);
        self.expressions.scope.truncate(outer);
        text
    }

    /// Fills a form with small operands. If `option` is in scope, the result reads it.
    fn small(&mut self, form: &'static str, sort: Sort, scope: &[&'static str]) -> String {
        loop {
            let depth = self.pick(&[0, 1, 1, 1, 2]);
            let text = self.fill(form, sort, scope, depth);
            if !scope.contains(&"option") || self.per_option.iter().any(|it| text.contains(it)) {
                return text;
            }
        }
    }

    fn functions(&mut self) {
        for (name, sort) in [("whole", 'I'), ("part", 'F')] {
            if self.percent(12) {
                let form =
                    self.pick(&["@S", "if @B { return @S; } @S", "@S + (if @B { return @S; } else { 1 })"]);
                let body = self.small(form, sort, &["n", "x"]);
                self.written.push(format!("fn {name}(n, x) {{ {body} }}"));
                self.expressions.scope.push(name);
            }
        }
    }

    /// A policy that only shows one or two large expressions.
    fn deep_expression(&mut self) {
        let (form, depth) = self.pick(&[
            ("output shown = `${[@*]}`;", 4),
            ("output shown = [@*];", 3),
            // A number or a truth at the top of a declaration may be compiled in a way of its own.
            ("feature number = @F; feature truth = @B; output shown = `${features.number} ${features.truth}`;", 2),
        ]);
        let declaration = self.fill(form, 'D', &[], depth);
        self.written.push(declaration);
    }

    fn pipeline(&mut self) {
        for _ in 0..self.pick(&[0, 1, 1, 2]) {
            self.feature(&[]);
        }
        if self.percent(20) {
            self.offer();
        }
        if self.percent(15) {
            self.counter();
        }
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
            self.feature(&["option"]);
        }
        for _ in 0..self.pick(&[0, 1, 1, 2]) {
            let (name, scope) = (self.name("s"), if self.percent(85) { &["option"][..] } else { &[] });
            let body = self.small("@G", 'G', scope);
            self.written.push(format!("scorer {name} {{ {body} }}"));
            self.scorers.push(name);
        }
        for _ in 0..self.pick(&[0, 1, 1, 2, 2, 3, 4]) {
            let scope = if self.percent(55) { &["option"][..] } else { &[] };
            let form = if self.percent(80) { "when @B { @E }" } else { "{ @E }" };
            self.prioritised("rule", form, scope);
        }
        self.after_the_ranking();
    }

    fn feature(&mut self, scope: &[&'static str]) {
        let (name, sort) = (self.name("f"), char::from(self.pick(b"IIIFFFFBBBUUOTTARWM")));
        let value = self.small("@S", sort, scope);
        self.written.push(format!("feature {name} = {value};"));
        self.declare(sort, &format!("features.{name}"), !scope.is_empty());
    }

    /// Makes a feature or a counter readable, and often shows its value in the decision.
    fn declare(&mut self, sort: Sort, path: &str, is_per_option: bool) {
        self.expressions.declare(sort, path.to_owned(), is_per_option);
        if is_per_option {
            self.per_option.push(path.to_owned());
        }
        let name = self.name("shown");
        if !is_per_option && self.percent(70) {
            self.written.push(format!("output {name} = `${{[{path}]}}`;"));
        } else if is_per_option && self.percent(35) {
            self.written.push(format!("rule {name} {{ because(`${{[{path}]}}`); }}"));
        }
    }

    fn offer(&mut self) {
        let (form, gives) = self.pick(&[
            ("offer more { @Q }", None),
            ("offer more when @B { @Q }", None),
            ("offer more when @B { USUAL + #{price: @F} } offer other { @Q }", Some("more")),
            ("offer more { @J }", Some("open")),
            ("offer more when @B { @J }", Some("open")),
        ]);
        let offer = self.small(form, 'Q', &[]);
        self.written.push(offer);
        self.expressions.scope.extend(gives);
    }

    fn counter(&mut self) {
        let form = self.pick(&[
            "@w = @Z",
            "@w when @B<option> = 1",
            "by @K @w = @Z<option>",
            "by option.id @w = 1",
            "by option.id @w when @B = @Z<option>",
            "by [option.id, state.tier] @w = option.price",
        ]);
        let (name, rest) = (self.name("c"), self.small(form, 'F', &[]));
        self.written.push(format!("counter {name} {rest};"));
        self.declare('F', &format!("counters.{name}"), form.contains("option.id"));
    }

    fn prioritised(&mut self, keyword: &str, form: &'static str, scope: &[&'static str]) {
        let (name, rest) = (self.name("r"), self.small(form, 'E', scope));
        let priority = self.pick(&["", "", "", "", " priority 1", " priority 2", " priority -1"]);
        self.written.push(format!("{keyword} {name}{priority} {rest}"));
    }

    fn after_the_ranking(&mut self) {
        const DECIDED: &[&str] = &["ranking", "decision"];
        if self.percent(30) {
            let confidence = self.small("confidence { @Y }", 'Y', &["ranking"]);
            self.written.push(confidence);
        }
        for _ in 0..self.pick(&[0, 0, 0, 0, 0, 1, 1, 2]) {
            self.prioritised("review", "when @B { @H }", DECIDED);
        }
        for _ in 0..self.pick(&[0, 0, 1, 1]) {
            let form = self.pick(&["@*", "@*", "[decision.option?.price, @*]", "#{b: @N, a: @T}", "@L"]);
            let (name, value) = (self.name("o"), self.small(form, 'D', DECIDED));
            self.written.push(format!("output {name} = {value};"));
        }
        if self.percent(8) {
            let invariant = self.small("invariant holds { @B }", 'B', DECIDED);
            self.written.push(invariant);
        }
    }
}
