//! Knows a step or a leak in production again: in another transaction, or as a change that exists already.

use perftrail_model::{Change, ChangeState, ProductionStep};

use super::decisions::has_outgrown;
use super::production::Rise;
use super::tuning::{MAX_LEAK_SPEEDUP, MAX_MOVE};

/// These all measure where the time goes, so one slowdown shows in each of them.
const CLOCKS: [&str; 4] = ["cpu", "wall", "samples", "cycles"];

/// Keeps the strongest of the rises that are the same step, as seen in several scopes.
pub fn distinct_steps(mut rises: Vec<Rise>) -> Vec<ProductionStep> {
    rises.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    let mut steps = Vec::new();
    for (rank, rise) in rises.iter().enumerate() {
        if !rises[..rank].iter().any(|stronger| is_same_step(&stronger.step, &rise.step)) {
            steps.push(rise.step.clone());
        }
    }
    steps
}

/// What a step adds to the changes that are known: the id of a change and its step, or else nothing.
///
/// A known change stays as it was first described, and only ever learns that it has recovered, and how its
/// curve went on. One that has been decided on does not stand for a step that is much larger.
pub fn news_in(step: &ProductionStep, known: &[Change], last_id: u64) -> Option<(u64, ProductionStep)> {
    let is_outgrown = |known: &ProductionStep| match step.rate.zip(known.rate) {
        Some((rate, known_rate)) => rate > MAX_LEAK_SPEEDUP * known_rate,
        None => has_outgrown(step.ratio.ln(), known.ratio.ln()),
    };
    let stands_for_it = |change: &&Change| {
        change.triage.state == ChangeState::Open || !change.production.as_ref().is_some_and(is_outgrown)
    };
    let mut known_steps = known
        .iter()
        .filter(stands_for_it)
        .filter_map(|change| Some((change.id, change.production.as_ref()?)));
    match known_steps.find(|(_, known)| is_same_step(known, step)) {
        None if step.recovered && step.rate.is_some() => None,
        None => Some((last_id + 1, step.clone())),
        Some((id, known)) => Some((id, updated(known, step)?)),
    }
}

/// Each update is an event, so a curve is replaced only when it reaches twice as far.
fn updated(known: &ProductionStep, step: &ProductionStep) -> Option<ProductionStep> {
    let has_recovered = step.recovered && !known.recovered;
    let has_same_scope = known.transaction == step.transaction && known.sample_type == step.sample_type;
    let curve =
        if has_same_scope { step.curve.as_ref().or(known.curve.as_ref()) } else { known.curve.as_ref() };
    let updated = ProductionStep {
        recovered: known.recovered || step.recovered,
        curve: curve.cloned(),
        ..known.clone()
    };
    let has_grown = updated.curve_reach() > known.curve_reach().map(|reach| 2 * reach.max(0));
    (has_recovered || has_grown).then_some(updated)
}

/// The same step is placed a little differently as profiles arrive, and in other transactions. A leak stays
/// the same through restarts and releases, until it has stopped.
fn is_same_step(known: &ProductionStep, step: &ProductionStep) -> bool {
    let is_clock = |step: &ProductionStep| CLOCKS.contains(&&*step.sample_type);
    let is_of_same_thing = known.function.package == step.function.package
        && known.function.name == step.function.name
        && known.source() == step.source()
        && (known.sample_type == step.sample_type || is_clock(known) && is_clock(step));
    let reach = MAX_MOVE as i64 * known.step_seconds.max(step.step_seconds);
    let is_near = known.time.duration_since(step.time).as_secs().abs() <= reach;
    let is_same_release = known.previous_release.is_some() && known.release == step.release;
    is_of_same_thing
        && match (known.rate, step.rate) {
            (None, None) => is_near || is_same_release,
            (Some(_), Some(_)) => !known.recovered,
            _ => false,
        }
}
