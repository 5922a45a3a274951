//! What every hand-written policy takes and gives.
use compiler_bench::read_json;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub trait Policy: Sized {
    type State: DeserializeOwned;

    /// Returns the policy and the ids of its options.
    fn load(case: &str) -> (Self, Vec<String>);

    fn decide(&mut self, state: &Self::State, decision: &mut Decision);

    fn prepare_next_pass(_state: &mut Self::State) {}
}

/// Reads the `options.json` in a folder, and returns the options and their ids.
pub fn read_options<T: DeserializeOwned>(folder: &str) -> (T, Vec<String>) {
    let options: Vec<Value> = read_json(&format!("{folder}/options.json"));
    let ids = options.iter().map(|option| option["id"].as_str().unwrap().into()).collect();
    (serde_json::from_value(options.into()).unwrap(), ids)
}

/// It is reused from one decision to the next.
pub struct Decision {
    /// Each option's score, and whether it is vetoed.
    pub options: Vec<(f64, bool)>,
    pub choice: Option<usize>,
    pub confidence: Option<f64>,
}

impl Decision {
    /// Keeps the scores and vetoes, and chooses the first of the best eligible options. Returns its lead over the
    /// next, if there is a choice.
    #[inline(always)]
    pub fn choose(&mut self, options: impl IntoIterator<Item = (f64, bool)>) -> Option<f64> {
        let (mut choice, mut best, mut second) = (None, f64::NEG_INFINITY, f64::NEG_INFINITY);
        for (position, (slot, (score, vetoed))) in self.options.iter_mut().zip(options).enumerate() {
            *slot = (score, vetoed);
            let score = if vetoed { f64::NEG_INFINITY } else { score };
            if score > best {
                (choice, best, second) = (Some(position), score, best);
            } else if score > second {
                second = score;
            }
        }
        self.choice = choice;
        choice.map(|_| best - second)
    }
}
