//! An explanation as JSON, with what only the workbench shows.

use serde_json::Value as Json;

use super::explanation::Explanation;
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::{Flip, Policy, State, to_json};

impl Policy {
    /// The JSON of [`Self::explain_fully`], with the `limits` of counters, the data of options that share an id, and
    /// each flip's `change` in words and its shortest `value`.
    pub(crate) fn explain_in_detail(&self, state: &State, why_not: Option<&str>) -> Result<Json, Error> {
        let with_counters = self.with_memory_counters(state);
        let state = with_counters.as_ref().unwrap_or(state);
        let explanation = self.explain_fully(state, why_not)?;
        let mut json = to_json(&explanation)?;
        explanation.add_detail(&mut json)?;
        json["limits"] = to_json(&self.counter_limits(state, &explanation.decision))?;
        Ok(json)
    }
}

impl Explanation {
    fn add_detail(&self, json: &mut Json) -> Result<(), Diagnostic> {
        let listed = self.decision.listed();
        let mut ids: Vec<&str> = listed.iter().map(|option| self.decision.id(*option)).collect();
        ids.sort_unstable();
        let shared: Vec<&str> = ids.windows(2).filter(|two| two[0] == two[1]).map(|two| two[0]).collect();
        for (ranked, option) in json["ranking"].as_array_mut().into_iter().flatten().zip(listed) {
            if shared.binary_search(&self.decision.id(*option)).is_ok() {
                ranked["option"] = to_json(&self.decision.data(*option))?;
            }
        }
        describe(self.flips.iter().flatten(), &mut json["flips"]);
        if let Some(why_not) = &self.why_not {
            describe(&why_not.flips, &mut json["why_not"]["flips"]);
        }
        self.then().map_or(Ok(()), |inner| inner.add_detail(&mut json["then"]))
    }
}

fn describe<'a>(flips: impl IntoIterator<Item = &'a Flip>, list: &mut Json) {
    for (json, flip) in list.as_array_mut().into_iter().flatten().zip(flips) {
        json["change"] = flip.change.as_str().into();
        json["value"] = flip.shorter.as_ref().unwrap_or(&flip.value).clone();
    }
}
