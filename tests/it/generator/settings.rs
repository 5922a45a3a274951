//! Random options, params and other keys of a policy file.

use serde_json::{Map, Value, json};

use super::random::Random;

/// The first two ids are the values of `state.tier`, so that an effect can name an option by that enum.
pub fn ids(random: &mut Random) -> Vec<String> {
    let count = if random.percent(8) { 17 + random.below(4) } else { random.pick(&[1, 2, 2, 3, 3, 3, 5]) };
    let named = ["gold", "free", "a", "abcdefgh", "x"].map(str::to_owned);
    named.into_iter().chain((5..).map(|position| format!("o{position}"))).take(count).collect()
}

pub fn options(random: &mut Random, ids: &[String]) -> Value {
    let mut options = Map::new();
    for (position, id) in ids.iter().enumerate() {
        // The first option fixes the types, so it has every field, and an item in its array.
        let is_first = position == 0;
        let mut data = json!({
            "price": random.pick(&[0.0, -0.0, 0.1, 1.0, 1.0, 2.5, 4.0, -1.5]),
            "size": if random.percent(2) { i64::MAX } else { random.pick(&[0, 1, 2, 2, 3, 8, -1]) },
            "fast": random.percent(50),
            "label": random.text(),
            "steps": random.several(usize::from(is_first), 3, |random| random.below(4)),
            "limits": {"free": random.below(3), "gold": random.below(9)},
            "mixed": match position {
                0 => json!(2),
                1 => json!("a"),
                _ => random.pick(&[json!(1), json!(2.5), json!("gold"), json!(true), json!([1])]),
            },
        });
        if !is_first && random.percent(20) {
            data["price"] = json!(random.below(4));
        }
        if is_first || random.percent(50) {
            data["bonus"] = json!(random.pick(&[0.0, 0.25, 3.0]));
        }
        options.insert(id.clone(), data);
    }
    Value::Object(options)
}

pub fn params(random: &mut Random) -> Value {
    let mut rate = || random.pick(&[0.0, 0.25, 0.25, 0.1, 1.0, 2.0, -0.5]);
    let rates = [(); 5].map(|()| rate());
    json!({
        "level": random.pick(&[2, 2, 0, 1, -1, 5]),
        "rate": rates[0],
        "strict": random.percent(50),
        "word": random.text(),
        "words": random.several(1, 4, Random::text),
        "steps": random.several(1, 3, |random| random.below(4)),
        "by_tier": {"free": rates[1], "gold": 2.0},
        "nested": {"free": {"most": 1, "rate": rates[2]}, "gold": {"most": random.below(9), "rate": 0.5}},
        "grid": {"free": {"free": 0.5, "gold": rates[3]}, "gold": {"free": rates[4], "gold": 3.0}},
        "weight": random.pick(&[0.0, 0.5, 1.0, 2.0]),
    })
}

/// The keys that say how an option is chosen, each as a line of YAML.
pub fn choosing(random: &mut Random, ids: &[String], scorers: &[String], is_product: bool) -> Vec<String> {
    let mut weights = Vec::new();
    for scorer in scorers {
        if random.percent(60) {
            let last = if is_product { "3" } else { "-1" };
            weights
                .push(format!("{scorer}: {}", random.pick(&["0", "0.5", "0.1", "2", "params.weight", last])));
        }
    }
    let explore = random.pick(&["{epsilon: 0.5}", "{softmax: 1.0}", "{epsilon: 0.2, softmax: 0.1}"]);
    let keys = [
        (is_product, "combine: product".to_owned()),
        (!weights.is_empty(), format!("weights: {{{}}}", weights.join(", "))),
        (random.percent(12), "select: first".to_owned()),
        (random.percent(15), format!("top: {}", 1 + random.below(3))),
        (random.percent(12), format!("explore: {explore}")),
        (random.percent(15), format!("on_error: {}", random.pick(ids))),
    ];
    keys.into_iter().filter_map(|(is_used, line)| is_used.then_some(line)).collect()
}
