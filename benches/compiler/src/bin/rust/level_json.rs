//! The `level` policy from JSON to JSON with serde. It writes the same keys and content as Outweigh.
use crate::level::IDS;
use compiler_bench::Case;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
struct Empty {}

#[derive(Serialize)]
struct Ranked {
    id: &'static str,
    score: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    vetoed_by: Option<&'static str>,
}

#[derive(Serialize)]
struct Decision<'a> {
    choice: &'static str,
    option: Empty,
    confidence: f64,
    probability: f64,
    ranking: [Ranked; 3],
    fired: &'a [&'static str],
    reasons: [Empty; 0],
    outputs: Empty,
}

pub struct JsonToJson {
    lines: Vec<String>,
    fired: Vec<&'static str>,
    buffer: Vec<u8>,
}

impl JsonToJson {
    pub fn new(lines: Vec<String>) -> Self {
        Self { lines, fired: Vec::new(), buffer: Vec::new() }
    }
}

impl Case for JsonToJson {
    fn states(&self) -> usize {
        self.lines.len()
    }

    fn decide(&mut self, state: usize) {
        let state: peers::State = serde_json::from_str(&self.lines[state]).unwrap();
        self.fired.clear();
        let verdict = peers::level::evaluate(&state, |rule| self.fired.push(rule));
        let (choice, scores, vetoes) =
            (verdict.choice as usize, verdict.scores, [None, None, verdict.l3_vetoed_by]);
        let group = |level: usize| (level != choice, vetoes[level].is_some());
        let mut order = [0, 1, 2];
        order.sort_by(|&a, &b| group(a).cmp(&group(b)).then(scores[b].total_cmp(&scores[a])));
        let decision = Decision {
            choice: IDS[choice],
            option: Empty {},
            confidence: verdict.confidence,
            probability: 1.0,
            ranking: order.map(|level| Ranked {
                id: IDS[level],
                score: scores[level],
                vetoed_by: vetoes[level],
            }),
            fired: &self.fired,
            reasons: [],
            outputs: Empty {},
        };
        self.buffer.clear();
        serde_json::to_writer(&mut self.buffer, &decision).unwrap();
    }

    fn answer(&self) -> Value {
        serde_json::from_slice(&self.buffer).unwrap()
    }
}
