//! Goes from the place where time grew to the function that made it grow.
//!
//! A function answers for its own code, unless the tree shows that it was only called more often. The cost
//! of each call goes to the first of these that applies:
//!
//! 1. The one caller under which the function grew, if it stayed as it was under its other callers.
//! 2. The outermost call above it that grew in all its parts.
//! 3. For a library function, its caller, unless the function got slower under several callers.
//! 4. The function itself.

use std::collections::BTreeMap;

use super::amount::Amount;
use super::calls::Calls;
use super::merge::ROOT;

/// How many standard errors make a change evident: enough to steer the blame, though not to name a cause.
const EVIDENT: f64 = 2.5;
/// How far up the stack to look for the caller that made the difference.
const MAX_LEVELS: usize = 4;
/// The other callers of a function must hold this share of it to count as evidence, because a profiler that
/// reads a running thread puts a few samples under the wrong caller.
const MIN_OTHER_CALLERS_SHARE: f64 = 0.15;
/// Under its other callers, a function may grow by this share of its relative growth under the blamed one.
const MAX_OTHER_CALLERS_GROWTH: f64 = 0.4;
/// The cap on the ratio under the blamed caller, which would be infinite for a caller that is new.
const MAX_RATIO: f64 = 4.0;
/// A call grew as a whole only if the parts that did not keep up are at most this share of it.
const MAX_LAGGING_SHARE: f64 = 0.2;
/// A change below this share of a function's cost is left over from rounding, and counts as none.
const ROUNDING_ERROR: f64 = 1e-9;

/// A function with all that it answers for.
pub struct Blamed {
    /// An index into the merged tree's functions.
    pub function: usize,
    pub amount: Amount,
    /// The change of `amount`, without the time that only moved from one function to another.
    pub change: f64,
}

/// Divides the cost of all calls among the functions that answer for it, in the order of their indexes.
pub fn assign(calls: &Calls) -> Vec<Blamed> {
    let totals = calls.totals();
    let mut children = vec![Vec::new(); calls.nodes.len()];
    let mut calls_by_function = vec![Vec::new(); calls.function_count];
    for (index, call) in calls.below_root() {
        children[call.parent].push(index);
        calls_by_function[call.function].push(index);
    }
    let grown_ancestors = outermost_grown_as_a_whole(calls, &children, &totals);
    let changes = changes_without_moved_time(calls, &children, &totals);

    let mut by_function = BTreeMap::new();
    for sites in calls_by_function.iter().filter(|sites| !sites.is_empty()) {
        let blamed_callers = callers_to_blame(calls, sites);
        let is_slower_itself = grew_under_several_callers(calls, sites);
        for &index in sites {
            let call = &calls.nodes[index];
            let culprit = if let Some(&caller) = blamed_callers.get(&index) {
                caller
            } else if let Some(ancestor) = grown_ancestors[index] {
                ancestor
            } else if call.is_called_library() && (call.is_runtime || !is_slower_itself) {
                call.parent
            } else {
                index
            };
            let function = calls.nodes[culprit].function;
            let blamed = by_function.entry(function).or_insert(Blamed {
                function,
                amount: Amount::default(),
                change: 0.0,
            });
            blamed.amount = blamed.amount + call.self_amount;
            blamed.change += changes[index];
        }
    }

    let mut all: Vec<_> =
        by_function.into_values().filter(|blamed| blamed.amount.value != [0.0; 2]).collect();
    for blamed in &mut all {
        if blamed.change.abs() < ROUNDING_ERROR * blamed.amount.experiment() {
            blamed.change = 0.0;
        }
    }
    all
}

fn evidently_grew(amount: &Amount) -> bool {
    amount.z_against(1.0) > EVIDENT
}

/// Whether the experiment is evidently less than `ratio` times the baseline.
fn is_evidently_below(amount: &Amount, ratio: f64) -> bool {
    amount.z_against(ratio) < -EVIDENT
}

/// A figure for time that was gained, and one for time that was lost.
#[derive(Clone, Copy)]
struct Movement {
    growth: f64,
    shrinkage: f64,
}

/// Gives the change of each call's own code. Where one part of a call evidently shrank and others grew, as
/// after inlining or a rename, the two cancel.
fn changes_without_moved_time(calls: &Calls, children: &[Vec<usize>], totals: &[Amount]) -> Vec<f64> {
    let count = calls.nodes.len();
    let own_movement = |index: usize| {
        let call = &calls.nodes[index];
        let change = call.self_amount.change();
        let is_gone = totals[index].experiment() == 0.0 && totals[call.parent].experiment() > 0.0;
        let has_shrunk = is_evidently_below(&call.self_amount, 1.0) || is_gone;
        Movement { growth: change.max(0.0), shrinkage: if has_shrunk { -change } else { 0.0 } }
    };

    // From the leaves up, growth and shrinkage cancel within each call, and what is left goes to its parent.
    let mut left = vec![Movement { growth: 0.0, shrinkage: 0.0 }; count];
    let mut kept_share = vec![Movement { growth: 1.0, shrinkage: 1.0 }; count];
    for index in (0..count).rev() {
        let Movement { mut growth, mut shrinkage } = own_movement(index);
        for &child in &children[index] {
            growth += left[child].growth;
            shrinkage += left[child].shrinkage;
        }
        let moved = growth.min(shrinkage);
        let share_left = |sum: f64| if sum > 0.0 { 1.0 - moved / sum } else { 1.0 };
        left[index] = Movement { growth: growth - moved, shrinkage: shrinkage - moved };
        kept_share[index] = Movement { growth: share_left(growth), shrinkage: share_left(shrinkage) };
    }
    // From the root down, each call also loses the share that was cancelled further up.
    for (index, call) in calls.below_root() {
        let above = kept_share[call.parent];
        kept_share[index].growth *= above.growth;
        kept_share[index].shrinkage *= above.shrinkage;
    }

    let net_change = |index: usize| {
        let movement = own_movement(index);
        let cancelled_growth = movement.growth * (1.0 - kept_share[index].growth);
        let cancelled_shrinkage = movement.shrinkage * (1.0 - kept_share[index].shrinkage);
        calls.nodes[index].self_amount.change() - cancelled_growth + cancelled_shrinkage
    };
    (0..count).map(net_change).collect()
}

/// Gives for each call the outermost call, at or above it, that grew as a whole.
fn outermost_grown_as_a_whole(
    calls: &Calls,
    children: &[Vec<usize>],
    totals: &[Amount],
) -> Vec<Option<usize>> {
    let mut outermost = vec![None; calls.nodes.len()];
    for (index, call) in calls.below_root() {
        let parts = children[index].iter().map(|child| totals[*child]).chain([call.self_amount]);
        if outermost[call.parent].is_some() {
            outermost[index] = outermost[call.parent];
        } else if !call.is_harness && grew_as_a_whole(totals[index], parts) {
            outermost[index] = Some(index);
        }
    }
    outermost
}

/// Whether several parts of a call grew and little lagged behind, so that it does all its work more often.
fn grew_as_a_whole(total: Amount, parts: impl Iterator<Item = Amount>) -> bool {
    let mut grown_parts = 0;
    let mut lagging = 0.0;
    for part in parts {
        if is_evidently_below(&part, total.ratio()) || part.change() <= 0.0 {
            lagging += part.baseline();
        }
        if evidently_grew(&part) && part.baseline() > 0.0 {
            grown_parts += 1;
        }
    }
    grown_parts >= 2 && lagging <= MAX_LAGGING_SHARE * total.baseline()
}

/// The calls of one function that have the same function a certain number of levels above them.
#[derive(Default)]
struct CallerGroup {
    /// The cost of the called function's own code in these calls.
    amount: Amount,
    /// Each of the calls, with the call that many levels above it.
    callers: Vec<(usize, usize)>,
}

/// Groups `sites`, the calls of one function, by the function that is `level` calls above them.
fn group_by_caller(calls: &Calls, sites: &[usize], level: usize) -> impl Iterator<Item = CallerGroup> {
    let mut groups = BTreeMap::<usize, CallerGroup>::new();
    for &index in sites {
        let caller = (0..level).fold(index, |call, _| calls.nodes[call].parent);
        let group = groups.entry(calls.nodes[caller].function).or_default();
        group.amount = group.amount + calls.nodes[index].self_amount;
        group.callers.push((index, caller));
    }
    groups.into_values()
}

/// If a function grew under one caller and stayed as it was under the others, maps each of its calls under
/// that caller to the caller's call. Otherwise the map is empty.
fn callers_to_blame(calls: &Calls, sites: &[usize]) -> BTreeMap<usize, usize> {
    // A stack that was cut short has no caller, which must not count as another caller.
    let sites: Vec<_> = sites.iter().copied().filter(|index| calls.nodes[*index].parent != ROOT).collect();
    let whole = sites.iter().fold(Amount::default(), |sum, index| sum + calls.nodes[*index].self_amount);
    for level in 1..=MAX_LEVELS {
        let groups = group_by_caller(calls, &sites, level);
        let Some(most_grown) = groups.max_by(|a, b| a.amount.change().total_cmp(&b.amount.change())) else {
            break;
        };
        let is_below_root = most_grown.callers.iter().all(|(_, caller)| *caller != ROOT);
        if is_below_root && grew_alone(most_grown.amount, whole) {
            return most_grown.callers.into_iter().collect();
        }
    }
    BTreeMap::new()
}

/// Whether `part` grew while the rest of `whole` neither kept up with it nor shrank.
fn grew_alone(part: Amount, whole: Amount) -> bool {
    let rest = whole - part;
    let ratio = part.ratio().min(MAX_RATIO);
    evidently_grew(&part)
        && rest.baseline() >= MIN_OTHER_CALLERS_SHARE * whole.baseline()
        && is_evidently_below(&rest, ratio)
        && rest.z_against(1.0) > -EVIDENT
        && rest.change() < MAX_OTHER_CALLERS_GROWTH * (ratio - 1.0) * rest.baseline()
}

fn grew_under_several_callers(calls: &Calls, sites: &[usize]) -> bool {
    let groups = group_by_caller(calls, sites, 1);
    groups.filter(|group| group.amount.baseline() > 0.0 && evidently_grew(&group.amount)).count() >= 2
}
