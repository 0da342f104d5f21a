//! Finds the functions whose time only moved to or from their caller, as by inlining or a rename.

use super::amount::{Amount, BASELINE, SIDES};
use super::calls::Calls;
use super::evidence::MIN_SAMPLES_FOR_ABSENCE;
use super::merge::ROOT;
use super::scale::Scale;

/// How many standard errors make it evident that a caller lost time.
const EVIDENT: f64 = 2.0;
/// New functions only took over if their caller lost at least this share of what they cost.
const MIN_MOVED_SHARE: f64 = 0.5;
/// Less than this share of a side gives no scale.
const MIN_STEADY_SHARE: f64 = 0.03;

/// Marks, by their index, the application functions that only the baseline has, and those that only the
/// experiment has and that took over from their caller or from such a function. With `shows_removals`, one that
/// is gone counts only if its caller kept its cost, so that a leak which was fixed keeps its name.
pub fn moved_functions(calls: &Calls, scale: Option<Scale>, shows_removals: bool) -> Vec<bool> {
    let function_totals = calls.totals_by_function();
    let is_new = |function: usize| function_totals[function].baseline() == 0.0;
    let is_gone = |function: usize| {
        let total = function_totals[function];
        total.experiment() == 0.0
            && total.baseline().powi(2) >= MIN_SAMPLES_FOR_ABSENCE * total.variance[BASELINE]
    };

    // The own cost of each function that both sides have, and that of the new functions below it.
    let mut own = vec![Amount::default(); calls.function_count];
    let mut new = own.clone();
    let mut lasting_callers = vec![ROOT; calls.nodes.len()];
    for (index, call) in calls.below_root() {
        let function = calls.nodes[calls.owner(index)].function;
        let is_lasting = !call.is_called_library() && !is_new(function) && !is_gone(function);
        lasting_callers[index] = if is_lasting { index } else { lasting_callers[call.parent] };
        if lasting_callers[index] != ROOT {
            let (caller, amount) = (calls.nodes[lasting_callers[index]].function, call.self_amount);
            if is_new(function) {
                new[caller] += amount;
            } else {
                own[caller] += amount;
            }
        }
    }

    let scale = scale.unwrap_or_else(|| provisional_scale(&own, &new, calls.total()));
    let has_handed_over = |caller: usize| {
        let [own, new] = [own[caller], new[caller]].map(|amount| scale.apply(amount));
        own.z_against(1.0) < -EVIDENT && -own.change() >= MIN_MOVED_SHARE * new.experiment()
    };
    let was_removed = |function: usize, caller: usize| {
        let lost = -scale.apply(own[caller]).change() - scale.apply(new[caller]).experiment();
        shows_removals && lost >= MIN_MOVED_SHARE * scale.apply(function_totals[function]).baseline()
    };
    let mut is_moved = vec![false; calls.function_count];
    for (index, call) in calls.below_root().filter(|(_, call)| !call.is_library) {
        let caller = lasting_callers[index];
        is_moved[call.function] |= caller != ROOT
            && (is_gone(call.function) && !was_removed(call.function, calls.nodes[caller].function)
                || is_new(call.function) && has_handed_over(calls.nodes[caller].function));
    }
    is_moved
}

/// The scale on which the functions that call little that is new cost the same, if there are enough of them.
fn provisional_scale(own: &[Amount], new: &[Amount], total: Amount) -> Scale {
    let steady = own.iter().zip(new).filter(|(own, new)| new.experiment() < own.experiment());
    let steady: Amount = steady.map(|(own, _)| *own).sum();
    let is_enough = SIDES.iter().all(|&side| steady.value[side] >= MIN_STEADY_SHARE * total.value[side]);
    Scale::equalising(if is_enough { steady } else { total })
}
