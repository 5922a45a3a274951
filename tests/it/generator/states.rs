//! The state schema of generated policies, and pools of random states for it.

use std::fmt;

use outweigh::State;
use serde_json::{Value, json};

use super::program::{Format, Program};
use super::random::Random;

const SCHEMA: &str = "state:
  type: object
  required: [big, huge, sent, due, amount, fee, items]
  properties:
    count: {type: integer, default: 3}
    limit: {type: integer, default: 4}
    big: {type: integer}
    cost: {type: number, default: 0.5}
    huge: {type: number}
    urgent: {type: boolean, default: false}
    text: {type: string, default: ''}
    tier: {enum: [free, gold], default: free}
    spent: {type: [number, 'null']}
    sent: {type: string, format: date-time}
    due: {type: string, format: date-time}
    amount: {type: string, format: decimal}
    fee: {anyOf: [{type: number}, {type: string}]}
    tags: {type: array, items: {type: string}, default: []}
    sizes: {type: array, items: {type: integer}, default: []}
    gaps: {type: array, items: {type: [integer, 'null']}, default: []}
    loads: {type: array, items: {type: number}, default: []}
    prices: {type: object, additionalProperties: {type: number}, default: {}}
    stock: {type: object, additionalProperties: {type: integer}, default: {}}
    extra: {type: object, default: {}}
    items:
      type: array
      items:
        type: object
        required: [name, price]
        properties:
          {name: {type: string}, price: {type: number}, size: {type: integer, default: 1}, discount: {type: number}}
    user:
      type: object
      required: [name]
      properties:
        name: {type: string}
        age: {type: integer}
        home: {type: object, required: [floor], properties: {floor: {type: integer}, area: {type: number}}}
";

const UNIONS: &str = "    call: &call
      oneOf:
        - {type: object, required: [kind, command], properties: {kind: {const: shell}, command: {type: string}}}
        - {type: object, required: [kind, sum], properties: {kind: {const: pay}, sum: {type: number}}}
        - type: object
          required: [kind, path]
          properties: {kind: {enum: [read, write]}, path: {type: string}, size: {type: integer, default: 2}}
    calls: {type: array, items: *call, default: []}
";

/// The `state` key of a policy file.
pub fn schema(format: Format) -> String {
    match format {
        Format::One => SCHEMA.to_owned(),
        Format::Two => SCHEMA.replacen("required: [", "required: [call, ", 1) + UNIONS,
    }
}

/// A prepared state, and what is needed to make it again.
pub struct Sample {
    pub state: State,
    json: Value,
    time: f64,
    seed: u64,
}

impl fmt::Display for Sample {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "--- state, at time {} with seed {}\n{}", self.time, self.seed, self.json)
    }
}

/// The states of each format, prepared once for all policies.
pub struct Pools {
    pools: [Vec<Sample>; 2],
    each: usize,
}

impl Pools {
    /// How many different places a policy's states can start at.
    const STARTS: usize = 1000;

    /// Pools from which each policy gets `each` states.
    pub fn new(each: usize) -> Self {
        Self { pools: [Format::One, Format::Two].map(|format| pool(format, Self::STARTS + each)), each }
    }

    /// The states for the policy with this seed, in order of time. A larger `each` only adds to their end.
    pub fn states(&self, format: Format, seed: u64) -> &[Sample] {
        &self.pools[format as usize - 1][Random::new(!seed).below(Self::STARTS)..][..self.each]
    }
}

fn pool(format: Format, count: usize) -> Vec<Sample> {
    let empty = Program { format, keys: vec!["options: [a]".to_owned()], declarations: Vec::new() };
    let policy = empty.loader().load().unwrap();
    let sample = |seed: u64| {
        let (json, time) = (state(&mut Random::new(seed), format), 1_900_000_000.0 + 6.5 * seed as f64);
        Sample { state: policy.prepare(&json).unwrap().at(time).seeded(seed), json, time, seed }
    };
    (0..count as u64).map(sample).collect()
}

const EDGE_INTEGERS: [i64; 8] =
    [i64::MAX, i64::MIN, i64::MIN + 1, (1 << 53) + 1, 1 << 53, -(1 << 53) - 1, 1 << 32, 3_037_000_500];

const EDGE_FLOATS: [f64; 8] = [
    1e308,
    -1e308,
    5e-324,
    9_007_199_254_740_992.0,
    9_007_199_254_740_994.0,
    -9_007_199_254_740_992.0,
    9_223_372_036_854_775_808.0,
    -9_223_372_036_854_775_808.0,
];

fn state(random: &mut Random, format: Format) -> Value {
    // Most states have no extreme numbers, or else few decisions would reach their end.
    let edges = random.pick(&[0, 0, 5, 30]);
    let integer = |random: &mut Random| {
        let is_edge = random.percent(edges);
        random.pick(if is_edge { &EDGE_INTEGERS } else { &[0, 1, 1, 2, 3, -1, 5, 6] })
    };
    let float = |random: &mut Random| {
        let is_edge = random.percent(edges);
        random.pick(if is_edge { &EDGE_FLOATS } else { &[0.0, -0.0, 0.1, 0.25, 0.8, 1.0, 2.0, -2.5] })
    };
    let times = [
        "2030-01-01T00:00:00Z",
        "2030-01-01T01:00:00+01:00",
        "2030-01-01T00:30:00+02:00",
        "2029-12-31T23:59:59.5Z",
        "2031-06-01T20:00:00",
    ];
    let anything =
        [json!(1), json!(2), json!(2.5), json!(true), json!("a"), json!([1, "b"]), json!({"a": 3})];
    let item = |random: &mut Random| {
        let optional = json!({"size": integer(random), "discount": float(random)});
        with_some(json!({"name": random.text(), "price": float(random)}), optional, 60, random)
    };
    let home = with_some(json!({"floor": integer(random)}), json!({"area": float(random)}), 60, random);
    let user = with_some(json!({"name": random.text()}), json!({"age": 40, "home": home}), 60, random);
    let extra = json!({"x": random.pick(&anything), random.pick(&["y", "a"]): random.pick(&anything)});
    let mut required = json!({
        "big": if random.percent(60) { random.pick(&EDGE_INTEGERS) } else { integer(random) },
        "huge": random.pick(&EDGE_FLOATS),
        "sent": if random.percent(edges / 2) { "soon" } else { random.pick(&times) },
        "due": random.pick(&times),
        "amount": if random.percent(edges / 2) { "1,5" } else { random.pick(&["9", "10.0", "-0.50", "9007199254740992"]) },
        "fee": random.pick(&[json!(2), json!(0.5), json!("2.50"), json!("100")]),
        "items": random.several(0, 4, item),
        "extra": with_some(json!({}), extra, 95, random),
    });
    let mut optional = json!({
        "count": integer(random),
        "limit": random.pick(&[0, 1, 2, 3, -1, 5, 6]),
        "cost": float(random),
        "urgent": random.percent(50),
        "text": random.text(),
        "tier": random.pick(&["free", "gold"]),
        "spent": random.pick(&[None, Some(0.8), Some(-1.0), Some(2.0)]),
        "tags": random.several(0, 3, Random::text),
        "sizes": random.several(0, 5, integer),
        "gaps": random.several(0, 4, |random| random.percent(60).then(|| integer(random))),
        "loads": random.several(0, 4, float),
        "prices": {"a": float(random), "gold": 1},
        "stock": {random.text(): integer(random), "gold": 2},
        "user": user,
    });
    if format == Format::Two {
        let call = |random: &mut Random| match random.pick(&["shell", "pay", "read", "write"]) {
            "shell" => json!({"kind": "shell", "command": random.text()}),
            "pay" => json!({"kind": "pay", "sum": float(random)}),
            kind => {
                let size = json!({"size": integer(random)});
                with_some(json!({"kind": kind, "path": random.text()}), size, 60, random)
            }
        };
        let mut calls = random.several(1, 4, call);
        required["call"] = calls.remove(0);
        optional["calls"] = calls.into();
    }
    with_some(required, optional, 88, random)
}

/// Adds each field of `optional` to `record`, with a chance in percent.
fn with_some(mut record: Value, optional: Value, chance: u32, random: &mut Random) -> Value {
    let Value::Object(fields) = optional else { panic!("{optional} isn't a map") };
    record.as_object_mut().unwrap().extend(fields.into_iter().filter(|_| random.percent(chance)));
    record
}
