//! Random programs that mostly pass the checker, and random states, both fond of edge values.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Int,
    Float,
    Bool,
    Text,
    Ints,
    Map,
    /// May be `()`.
    Maybe,
    Dynamic,
}

use Sort::{Bool, Dynamic, Float, Int, Ints, Map, Maybe, Text};

const SORTS: [Sort; 8] = [Int, Float, Bool, Text, Ints, Map, Maybe, Dynamic];

/// In a form, `I`, `F`, `B`, `T`, `A`, `M`, `O` and `D` after a `@` are operands of those sorts, `N` is a
/// number, `S` the form's own sort, and `*` any. Forms without operands are the leaves.
fn forms(sort: Sort) -> &'static [&'static str] {
    match sort {
        Int => &[
            "0",
            "1",
            "2",
            "-1",
            "7",
            "9223372036854775807",
            "9007199254740993",
            "state.count",
            "state.limit",
            "params.level",
            "SEVEN",
            "(@I + @I)",
            "(@I - @I)",
            "(@I * @I)",
            "(@I % @I)",
            "(@I ** 2)",
            "(-@I)",
            "abs(@I)",
            "min(@I, @I)",
            "max(@I, @I)",
            "@A.len()",
            "@T.len",
            "to_int(@F)",
            "@A[@I]",
            "(@A.get(@I) ?? @I)",
            "@A.sum()",
            "(@A.max() ?? 0)",
            "@A.count(|n| n > @I)",
            "@A.reduce(|sum, n| sum + n * @I, 0)",
            "(state.user?.age ?? @I)",
            "@M[@T]",
            "(@M[@T] ?? 0)",
            "(@I & @I)",
            "(@I << 3)",
            "@A.index_of(|n| @B)",
            "({ let n = 0; while n < 5 { n += 1; if @B { break; } } n })",
            "({ let sum = 0; for (n, at) in @A { if n == @I { continue; } sum += n * at; } sum })",
            "({ let n = 0; do { n += 2; } until n > 4 || @B; n })",
            "first_over(@A, @I)",
            "(switch @I { 0 | 1 => @I, 2..5 => 3, 5..=7 if @B => 4, _ => @I })",
        ],
        Float => &[
            "0.0",
            "-0.0",
            "0.1",
            "0.7",
            "0.8",
            "1e308",
            "1e-17",
            "9007199254740992.0",
            "state.cost",
            "params.rate",
            "(1.0 / 0.0)",
            "(@F + @N)",
            "(@N - @F)",
            "(@F + 0.2 * (1 - state.cost))",
            "(@F + (if state.count > 2 { 0.5 } else { 1 }))",
            "clamp(@F, 0, 0.75)",
            "max(@I, -0.0)",
            "(@F * @N)",
            "(@N / @F)",
            "(@F % @N)",
            "(@F ** @N)",
            "(-@F)",
            "min(@F, @N)",
            "max(@N, @F)",
            "clamp(@F, @N, @N)",
            "sqrt(@N)",
            "floor(@N)",
            "round(@F, 2)",
            "(@O ?? @F)",
            "(@A.mean() ?? 0.5)",
            "params.by_tier[state.tier]",
            "(params.by_tier[@T] ?? 1.5)",
            "(state.prices[@T] * 1.0)",
            "(@D * 1.0)",
            "(if state.spent != () { state.spent + @F } else { @F })",
            "half(@N)",
            "({ let x = @I; x += @F; x * 1.0 })",
            "(switch state.tier { \"free\" => @F, \"gold\" => @F })",
        ],
        Bool => &[
            "true",
            "false",
            "state.urgent",
            "(@N < @N)",
            "(state.cost < 0.1)",
            "(0 <= state.count)",
            "(state.count > 9007199254740992.0)",
            "(state.spent == 0.8)",
            "(state.spent != () && state.spent >= -1)",
            "(@N <= @N)",
            "(@N > @N)",
            "(@N >= @N)",
            "(@N == @N)",
            "(@N != @N)",
            "(@T == @T)",
            "(@T < @T)",
            "(@B && @B)",
            "(@B || @B || @B)",
            "(!@B)",
            "(@B == @B)",
            "(@O == ())",
            "(@O != @F)",
            "(@I in @A)",
            "(@T !in state.tags)",
            "(@T in @M)",
            "(@N in 0..3)",
            "(@A == @A)",
            "(@M != @M)",
            "@A.some(|n| n < @N)",
            "@A.all(|n, at| n > at)",
            "@T.contains(@T)",
            "@T.matches(\"^[a-z]+$\")",
            "(state.tier == \"gold\")",
            "(@D == @N)",
            "(@D == @T)",
            "(@D != ())",
            "(@D < @D)",
            "(@D && @B)",
            "is_nan(@F)",
        ],
        Text => &[
            "state.text",
            "(\"a\" + \"\")",
            "to_lower(\"A\")",
            "to_string(\"é b\")",
            "(\"\" + state.tier)",
            "(@T + @T)",
            "(@T + @N)",
            "`<${@N}|${@A}>`",
            "`${@D}`",
            "@T.to_upper()",
            "@T.trim()",
            "@T.sub_string(@I, 2)",
            "@T.replace(\"a\", @T)",
            "(state.user?.name ?? @T)",
            "@A.join(@T)",
            "to_string(@M)",
            "@M.keys().join(\"\")",
            "({ let all = \"\"; for letter in @T { all = letter + all; } all })",
            "(state.tags.last() ?? @T)",
        ],
        Ints => &[
            "state.sizes",
            "[1, 2, 3]",
            "params.steps",
            "[@I]",
            "[@I, @I]",
            "(@A + @A)",
            "@A.map(|n| n + @I)",
            "@A.filter(|n| n % 2 == 0 || @B)",
            "@A.last(@I)",
            "@A.sorted_by(|n| -n)",
            "@A.unique()",
            "@M.values()",
            "@A.map(|n| { if @B { return 0; } n })",
            "({ let all = @A; all.sort(); all })",
            "({ let a = @A; a.push(1); let b = a; a.push(@I); b.push(@I); a + b })",
            "({ let a = [1, 2]; a[0] = @I; let b = a; a[-1] += @I; b[@I] = 5; a + b })",
            "({ let a = [0, 0]; a[0] = 1; for n in a { a[1] += n + 1; } a })",
        ],
        Map => &[
            "#{a: 1, gold: 2}",
            "#{a: @I}",
            "#{b: @I, a: @I}",
            "(@M + @M)",
            "({ let m = #{}; for tag in state.tags { m[tag] = (m[tag] ?? 0) + 1; } m })",
            "({ let m = #{a: 1}; m.a = @I; let copy = m; m.a += 1; m[@T] = @I; copy + #{z: m.a} })",
            "({ let m = #{inner: #{a: 1}}; m.inner.a = 2; let inner = m.inner; m.inner.a = @I; inner })",
        ],
        Maybe => &[
            "state.spent",
            "(if @B { @F })",
            "@A.mean()",
            "state.prices.get(@T)",
            "[@F, @F].find(|x| x > @N)",
        ],
        Dynamic => &[
            "state.extra.x",
            "state.extra.y",
            "state.extra.x?.a",
            "state.extra[@T]",
            "(@D ?? @*)",
            "@D.a",
            "@D[@I]",
            "(@D + @D)",
            "(if @B { state.extra.x } else { @* })",
            "({ let x = @D; x = @*; x })",
        ],
    }
}

const SHARED_FORMS: [&str; 5] = [
    "(if @B { @S } else { @S })",
    "(if @B { @S } else if @B { @S } else { @S })",
    "same(@S)",
    "#{held: @S, other: @*}.held",
    "(loop { break @S; })",
];

pub const SETTINGS: &str = "params: {level: 2, rate: 0.25, steps: [3, 1], by_tier: {free: 0.5, gold: 2.0}}";

const PRELUDE: &str = "
const SEVEN = 3 + 4;
fn same(x) { x }
fn half(x) { x / 2.0 }
fn first_over(numbers, floor) { for n in numbers { if n > floor { return n; } } -1 }
";

pub struct Generator {
    random: fastrand::Rng,
    /// Variables and features that are in scope.
    names: Vec<(Sort, String)>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), names: Vec::new() }
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())].clone()
    }

    fn expression(&mut self, sort: Sort, depth: u32) -> String {
        let named: Vec<String> =
            self.names.iter().filter(|(it, _)| *it == sort).map(|(_, name)| name.clone()).collect();
        let leaves: Vec<&str> = forms(sort).iter().copied().filter(|form| !form.contains('@')).collect();
        match self.random.u32(..12) {
            0 | 1 if !named.is_empty() => self.pick(&named),
            _ if depth == 0 => self.pick(&leaves).to_owned(),
            2 => {
                let (held, name) = (self.pick(&SORTS), format!("v{}", self.names.len()));
                let value = self.expression(held, depth - 1);
                self.names.push((held, name.clone()));
                let rest = self.expression(sort, depth - 1);
                self.names.pop();
                format!("({{ let {name} = {value}; {rest} }})")
            }
            roll => {
                let form = self.pick(if roll == 3 { &SHARED_FORMS } else { forms(sort) });
                self.fill(form, sort, depth - 1)
            }
        }
    }

    fn fill(&mut self, form: &str, own: Sort, depth: u32) -> String {
        let mut parts = form.split('@');
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            let sort = match &part[..1] {
                "N" => self.pick(&[Int, Float]),
                "S" => own,
                "*" => self.pick(&SORTS),
                letter => SORTS["IFBTAMOD".find(letter).unwrap()],
            };
            let depth = self.random.u32(depth.saturating_sub(1)..=depth);
            text = format!("{text}{}{}", self.expression(sort, depth), &part[1..]);
        }
        text
    }

    /// One deep output, or a whole small policy.
    pub fn program(&mut self) -> String {
        let sort = self.pick(&SORTS);
        if self.random.u32(..3) == 0 {
            // A number or a truth at the top of a declaration is compiled in a way of its own.
            let [number, truth] = [Float, Bool].map(|sort| self.expression(sort, 2));
            let show = "output x = `${features.number} ${features.truth}`;";
            return format!("{PRELUDE}feature number = {number};\nfeature truth = {truth};\n{show}");
        }
        if self.random.bool() {
            return format!("{PRELUDE}output x = `${{[{}]}}`;", self.expression(sort, 4));
        }
        let mut program = format!("{PRELUDE}feature f = {};\n", self.expression(sort, 2));
        self.names.push((sort, "features.f".to_owned()));
        program += &self.fill(
            "offer more when @B { [#{id: \"a\", price: @F}, #{price: @F, note: @T}] }
            rule once priority 1 when @B { add(\"a\", @N); if @B { force(\"more\"); } because(`${@T} ${@N}`); }
            rule named when @B { let x = @F; add(if @B { \"b\" } else { \"c\" }, x); scale(features.id, x * 0.5); }
            feature id = if @B { \"b\" } else { \"c\" };
            confidence { min(ranking.margin, 1.0) }
            review again when decision.choice == \"b\" || @B { force(\"c\", 0.5); }
            output x = [decision.option?.price, @*];\n",
            sort,
            1,
        );
        self.names.extend([(Float, "option.price".to_owned()), (Bool, "(option.id == \"b\")".to_owned())]);
        program += &self.fill(
            "feature g = option.price * @N;
            scorer s { if @B { @N } else { features.g } }
            rule each when option.price > 2 && @B { if @B { veto(); } else { scale(@N); } }",
            sort,
            1,
        );
        program
    }

    pub fn state(&mut self) -> Value {
        let integers = [0, 1, 2, 3, -1, 5, 6, i64::MAX, i64::MIN + 1, 9_007_199_254_740_993];
        let floats = [0.0, -0.0, 0.1, 0.8, 1.0, -2.5, 1e308, 5e-324, 9_007_199_254_740_992.0];
        let texts = ["", "a", "gold", " é b ", "x", "len"];
        let anything =
            [json!(null), json!(1), json!(2.5), json!(true), json!("a"), json!([1, "b"]), json!({"a": 3})];
        let mut state = json!({
            "count": self.pick(&integers),
            "limit": self.pick(&integers[..7]),
            "cost": self.pick(&floats),
            "urgent": self.random.bool(),
            "text": self.pick(&texts),
            "tier": self.pick(&["free", "gold"]),
            "spent": self.pick(&[None, Some(0.8), Some(-1.0)]),
            "tags": (0..self.random.usize(..4)).map(|_| self.pick(&texts)).collect::<Vec<_>>(),
            "sizes": (0..self.random.usize(..5)).map(|_| self.pick(&integers[..8])).collect::<Vec<_>>(),
            "prices": {"a": self.pick(&floats), "gold": 1},
            "user": self.pick(&[json!({"name": "x"}), json!({"name": "", "age": 40})]),
            "extra": {"x": self.pick(&anything), self.pick(&["y", "a"]): self.pick(&anything)},
        });
        state.as_object_mut().unwrap().retain(|_, _| self.random.u32(..8) > 0);
        state
    }
}
