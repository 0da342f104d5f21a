//! Finds the functions whose time only moved to or from their caller, as by inlining or a rename.

use super::amount::{Amount, BASELINE};
use super::calls::Calls;
use super::evidence::MIN_SAMPLES_FOR_ABSENCE;
use super::merge::ROOT;
use super::scale::Scale;

/// How many standard errors make it evident that a caller lost time.
const EVIDENT: f64 = 2.0;
/// New functions only took over if their caller lost at least this share of what they cost.
const MIN_MOVED_SHARE: f64 = 0.5;

/// Marks, by their index, the application functions that only the baseline has, and those that only the
/// experiment has and that took over from their caller or from such a function.
pub fn moved_functions(calls: &Calls, scale: Option<Scale>) -> Vec<bool> {
    let scale = scale.unwrap_or_else(|| Scale::equalising(calls.total()));
    let function_totals = calls.totals_by_function();
    let is_new = |function: usize| function_totals[function].baseline() == 0.0;
    let is_gone = |function: usize| {
        let total = function_totals[function];
        total.experiment() == 0.0
            && total.baseline().powi(2) >= MIN_SAMPLES_FOR_ABSENCE * total.variance[BASELINE]
    };

    // The own cost of each function that both sides have, and that of the new functions below it.
    let mut own = vec![Amount::default(); calls.function_count];
    let mut new = vec![0.0; calls.function_count];
    let mut lasting_callers = vec![ROOT; calls.nodes.len()];
    for (index, call) in calls.below_root() {
        let function = calls.nodes[calls.owner(index)].function;
        let is_lasting = !call.is_called_library() && !is_new(function) && !is_gone(function);
        lasting_callers[index] = if is_lasting { index } else { lasting_callers[call.parent] };
        if lasting_callers[index] != ROOT {
            let (caller, amount) =
                (calls.nodes[lasting_callers[index]].function, scale.apply(call.self_amount));
            if is_new(function) {
                new[caller] += amount.experiment();
            } else {
                own[caller] += amount;
            }
        }
    }

    let has_handed_over = |caller: usize| {
        own[caller].z_against(1.0) < -EVIDENT && -own[caller].change() >= MIN_MOVED_SHARE * new[caller]
    };
    let mut is_moved = vec![false; calls.function_count];
    for (index, call) in calls.below_root().filter(|(_, call)| !call.is_library) {
        let caller = lasting_callers[index];
        is_moved[call.function] |= caller != ROOT
            && (is_gone(call.function)
                || is_new(call.function) && has_handed_over(calls.nodes[caller].function));
    }
    is_moved
}
