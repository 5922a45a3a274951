//! The policy written by hand.
use crate::{Level, Profile, State, Task};

/// Indexed by `Task`, then by `Level`.
const AFFINITY: [[f64; 3]; 7] = [
    [0.9, 0.3, 0.1],
    [0.7, 0.5, 0.3],
    [0.8, 0.4, 0.2],
    [0.3, 0.8, 0.7],
    [0.2, 0.7, 0.9],
    [0.4, 0.8, 0.5],
    [0.5, 0.9, 0.6],
];

pub struct Verdict {
    pub choice: Level,
    pub confidence: f64,
    /// Indexed by `Level`.
    pub scores: [f64; 3],
    /// The first rule that vetoed L3. No rule vetoes another level.
    pub l3_vetoed_by: Option<&'static str>,
}

/// Decides, and calls `fired` with the name of each rule that applies. It is inlined, so that a caller pays only
/// for what it reads.
#[rustfmt::skip]
#[inline(always)]
pub fn evaluate(s: &State, mut fired: impl FnMut(&'static str)) -> Verdict {
    let count = s.memory_count;
    let mem = (count as f64 / 1000.0).min(1.0);
    let ses = (s.session_length as f64 / 50.0).min(1.0);
    let ent = s.memory_entropy / 4.0;
    let mrr = s.recent_mrr;
    let a = AFFINITY[s.task_type as usize];
    let ok = s.previous_level_success == Some(true);
    let when = |condition: bool, weight: f64| if condition { weight } else { 0.0 };
    let repeat = |level| when(ok && s.previous_level == level, 0.1);

    let mut l = [
        0.3 + 0.2 * (1.0 - mem) + 0.2 * (1.0 - ent) + 0.3 * a[0] + repeat(Level::L1),
        0.25 * ent + 0.2 * mem + 0.25 * a[1] + 0.15 * (1.0 - mrr) + repeat(Level::L2) + 0.05 * ses,
        -0.2 + 0.2 * mem + 0.15 * ent + 0.25 * a[2] + when(mrr < 0.3, 0.2)
            + when(s.session_length > 20, 0.15) + repeat(Level::L3),
    ];
    if ok { fired("repeat") }
    if count < 30 { fired("small_memory"); l[1] *= 0.5; l[2] *= 0.3 }
    if count < 200 { fired("medium_memory"); l[2] *= 0.5 }

    let previous = s.previous_level as usize;
    if s.is_first_turn { fired("first_turn"); l[0] += 0.3 }
    if mrr < 0.2 && count > 50 { fired("crisis"); l[0] -= 0.3; l[1] += 0.2; l[2] += 0.1 }
    if s.memory_entropy > 1.0 && count > 30 { fired("high_entropy"); l[1] += 0.25 }
    if s.task_type == Task::ReflectionDeep { fired("deep"); l[0] -= 0.2; l[1] += 0.15; l[2] += 0.2 }
    if ok && mrr > 0.7 && s.consecutive_same_level >= 3 { fired("stay"); l[previous] += 0.2 }
    if s.task_type == Task::MemoryConsolidate { fired("consolidate"); l[1] += 0.2 }

    let mut veto = None;
    if s.profile != Profile::Research { fired("not_research"); veto = Some("not_research") }
    if s.profile == Profile::Cheap { fired("cheap") }
    if s.error_rate_recent > 0.1 { fired("errors"); l[1] *= 0.3; veto = veto.or(Some("errors")) }
    if s.recent_budget_violation { fired("violation"); l[1] *= 0.5; veto = veto.or(Some("violation")) }
    if s.consecutive_same_level >= 5 { fired("stability"); l[previous] += 0.1 }

    let (l1, l2, l3) = (l[0], l[1], if veto.is_some() { f64::NEG_INFINITY } else { l[2] });
    let best = if s.profile == Profile::Cheap || (l1 >= l2 && l1 >= l3) { Level::L1 }
        else if l2 >= l3 { Level::L2 } else { Level::L3 };
    let (hi, lo) = (l1.max(l2), l1.min(l2));
    let margin = hi.max(l3) - lo.max(hi.min(l3));
    let history = match s.previous_level_success { Some(true) => 0.9, Some(false) => 0.6, None => 0.7 };
    let confidence = (0.5 * (margin / 0.5).min(1.0) + 0.3 * (count as f64 / 100.0).min(1.0) + 0.2 * history)
        .clamp(0.3, 0.99);
    let unsure = confidence < 0.6 && best != Level::L1;
    if unsure { fired("unsure") }
    let (choice, confidence) = if unsure { (Level::L1, 0.7) } else { (best, confidence) };
    Verdict { choice, confidence, scores: l, l3_vetoed_by: veto }
}
