//! policies/gateway, by hand.
use crate::decision::{Decision, Policy, read_options};
use compiler_bench::read_json;
use foldhash::HashMap;
use serde::Deserialize;

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Region {
    Us,
    Eu,
    Asia,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Role {
    System,
    User,
    Assistant,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Capability {
    Tools,
    Vision,
    Json,
    Streaming,
}

enum Task {
    Code,
    Maths,
    Summary,
    Chat,
}

#[derive(Deserialize)]
struct Message {
    role: Role,
    content: String,
}

#[derive(Deserialize)]
struct Health {
    error_rate: f64,
    slowdown: f64,
}

#[derive(Deserialize)]
pub struct State {
    tenant: String,
    region: Region,
    messages: Vec<Message>,
    max_tokens: f64,
    needs: Vec<Capability>,
    prefer: Option<String>,
    health: HashMap<String, Health>,
}

#[derive(Deserialize)]
struct Quality {
    code: f64,
    maths: f64,
    summary: f64,
    chat: f64,
}

#[derive(Deserialize)]
struct Model {
    id: String,
    provider: String,
    input_price: f64,
    output_price: f64,
    context: f64,
    latency_ms: f64,
    quality: Quality,
    capabilities: Vec<Capability>,
    regions: Vec<Region>,
    retains_data: bool,
}

#[derive(Deserialize)]
struct Tenant {
    max_cost: f64,
    quality_weight: f64,
    blocked: Vec<String>,
}

#[derive(Deserialize)]
struct Keywords {
    code: Vec<String>,
    maths: Vec<String>,
}

#[derive(Deserialize)]
struct Params {
    tenants: HashMap<String, Tenant>,
    default_tenant: Tenant,
    keywords: Keywords,
}

pub struct Gateway {
    models: Vec<Model>,
    params: Params,
}

fn task(messages: &[Message], keywords: &Keywords) -> Task {
    let question =
        messages.iter().rfind(|it| it.role == Role::User).map_or("", |it| &it.content).to_lowercase();
    let mentions = |words: &[String]| words.iter().any(|word| question.contains(word.as_str()));
    if mentions(&keywords.code) {
        Task::Code
    } else if mentions(&keywords.maths) {
        Task::Maths
    } else if question.starts_with("summarise") {
        Task::Summary
    } else {
        Task::Chat
    }
}

impl Policy for Gateway {
    type State = State;

    fn load(_: &str) -> (Self, Vec<String>) {
        let (models, ids) = read_options("data/gateway");
        (Self { models, params: read_json("data/gateway/params.json") }, ids)
    }

    fn decide(&mut self, s: &State, decision: &mut Decision) {
        let tenant = self.params.tenants.get(&s.tenant).unwrap_or(&self.params.default_tenant);
        let prompt_tokens: f64 = s.messages.iter().map(|it| 4.0 + it.content.len() as f64 / 4.0).sum();
        let task = task(&s.messages, &self.params.keywords);
        let is_sensitive = s.messages.iter().any(|it| it.content.contains("CONFIDENTIAL"));

        let margin = decision.choose(self.models.iter().map(|model| {
            let cost = (prompt_tokens * model.input_price + s.max_tokens * model.output_price) / 1e6;
            let (error_rate, slowdown) =
                s.health.get(&model.provider).map_or((0.0, 1.0), |it| (it.error_rate, it.slowdown));
            let quality = match task {
                Task::Code => model.quality.code,
                Task::Maths => model.quality.maths,
                Task::Summary => model.quality.summary,
                Task::Chat => model.quality.chat,
            };
            let mut score = quality * tenant.quality_weight
                - 0.4 * (cost / tenant.max_cost)
                - 0.2 * (model.latency_ms * slowdown / 1000.0);
            if error_rate > 0.05 {
                score -= 2.0 * error_rate;
            }
            if s.prefer.as_ref().is_some_and(|prefix| model.id.starts_with(prefix)) {
                score += 0.25;
            }
            let vetoed = prompt_tokens + s.max_tokens > model.context
                || !s.needs.iter().all(|need| model.capabilities.contains(need))
                || !model.regions.contains(&s.region)
                || (is_sensitive && model.retains_data)
                || tenant.blocked.contains(&model.provider)
                || cost > tenant.max_cost
                || error_rate > 0.2;
            (score, vetoed)
        }));
        decision.confidence = margin.map(|margin| (0.5 + 2.0 * margin).min(1.0));
    }
}
