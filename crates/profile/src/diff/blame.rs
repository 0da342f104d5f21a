//! From where time grew to the function that made it grow.
//!
//! A function answers for its own code, unless the tree shows that it was only called more often.

use std::collections::BTreeMap;

use super::calls::{Amount, Calls};

/// In standard errors: enough to steer the blame, though not to name a cause.
const EVIDENT: f64 = 2.5;
/// How far up the stack to look for the caller that made the difference.
const MAX_LEVELS: usize = 4;
/// A profiler that reads a running thread puts a few samples under the wrong caller.
const TORN_SHARE: f64 = 0.15;

pub struct Blamed {
    pub function: usize,
    pub amount: Amount,
    /// Without the time that only moved.
    pub change: f64,
}

pub fn assign(calls: &Calls) -> Vec<Blamed> {
    let totals = calls.totals();
    let mut children = vec![Vec::new(); calls.nodes.len()];
    let mut places = vec![Vec::new(); calls.function_count];
    for (index, call) in calls.nodes.iter().enumerate().skip(1) {
        children[call.parent].push(index);
        places[call.function].push(index);
    }
    // The outermost call above each node that grew in all its parts.
    let mut wholes = vec![None; calls.nodes.len()];
    for (index, call) in calls.nodes.iter().enumerate().skip(1) {
        wholes[index] = wholes[call.parent].or_else(|| {
            (!call.is_harness && grew_as_a_whole(call.own, &children[index], &totals, totals[index]))
                .then_some(index)
        });
    }
    let changes = without_moved_time(calls, &children, &totals);
    let mut blamed = BTreeMap::<usize, (Amount, f64)>::new();
    for places in places.iter().filter(|places| !places.is_empty()) {
        let (by_caller, grew_everywhere) =
            (callers_to_blame(calls, places), grew_under_several_callers(calls, places));
        for &index in places {
            let call = &calls.nodes[index];
            // A library function answers for itself only if it got slower for several callers.
            let own = if call.is_library && call.parent != 0 && (call.is_runtime || !grew_everywhere) {
                call.parent
            } else {
                index
            };
            let function =
                calls.nodes[by_caller.get(&index).copied().or(wholes[index]).unwrap_or(own)].function;
            let (amount, change) = blamed.entry(function).or_default();
            (*amount, *change) = (*amount + call.own, *change + changes[index]);
        }
    }
    let present = blamed.into_iter().filter(|(_, (amount, _))| amount.value != [0.0; 2]);
    present
        .map(|(function, (amount, change))| Blamed {
            function,
            amount,
            change: if change.abs() < 1e-9 * amount.value[1] { 0.0 } else { change },
        })
        .collect()
}

/// Each node's own change. Where one part of a call evidently shrank and others grew, as after
/// inlining or a rename, the two cancel.
fn without_moved_time(calls: &Calls, children: &[Vec<usize>], totals: &[Amount]) -> Vec<f64> {
    let count = calls.nodes.len();
    // What is left of the growth and of the evident shrinkage below each node, and which share of each it kept.
    let (mut left, mut kept) = (vec![[0.0_f64; 2]; count], vec![[1.0_f64; 2]; count]);
    let is_gone =
        |index: usize| totals[index].value[1] == 0.0 && totals[calls.nodes[index].parent].value[1] > 0.0;
    let counted = |index: usize| {
        let own = calls.nodes[index].own;
        [
            own.change().max(0.0),
            if own.z_against(1.0) < -EVIDENT || is_gone(index) { -own.change() } else { 0.0 },
        ]
    };
    for index in (0..count).rev() {
        let sums = children[index]
            .iter()
            .fold(counted(index), |sums, child| [sums[0] + left[*child][0], sums[1] + left[*child][1]]);
        let moved = sums[0].min(sums[1]);
        left[index] = sums.map(|sum| sum - moved);
        kept[index] = sums.map(|sum| if sum > 0.0 { 1.0 - moved / sum } else { 1.0 });
    }
    for index in 1..count {
        kept[index] = [0, 1].map(|kind| kept[index][kind] * kept[calls.nodes[index].parent][kind]);
    }
    let change = |index: usize| {
        let [growth, shrinkage] = counted(index);
        calls.nodes[index].own.change() - growth * (1.0 - kept[index][0]) + shrinkage * (1.0 - kept[index][1])
    };
    (0..count).map(change).collect()
}

/// Whether several callees grew, and nothing much stayed behind: the call does all of its work more often.
fn grew_as_a_whole(own: Amount, children: &[usize], totals: &[Amount], total: Amount) -> bool {
    let ratio = total.value[1] / total.value[0];
    let parts = || children.iter().map(|child| totals[*child]).chain([own]);
    let stayed = parts()
        .filter(|part| part.z_against(ratio) < -EVIDENT || part.change() <= 0.0)
        .map(|part| part.value[0])
        .sum::<f64>();
    let grown = parts().filter(|part| part.z_against(1.0) > EVIDENT && part.value[0] > 0.0).count();
    grown >= 2 && stayed <= 0.2 * total.value[0]
}

/// The nodes of one function, grouped by the function `level` calls above them, each with that call.
fn by_caller(
    calls: &Calls,
    places: &[usize],
    level: usize,
) -> BTreeMap<usize, (Amount, Vec<(usize, usize)>)> {
    let mut groups = BTreeMap::<_, (Amount, Vec<_>)>::new();
    for &index in places {
        let caller = (0..level).fold(index, |call, _| calls.nodes[call].parent);
        let (amount, members) = groups.entry(calls.nodes[caller].function).or_default();
        *amount = *amount + calls.nodes[index].own;
        members.push((index, caller));
    }
    groups
}

/// For the nodes of a function that grew under one caller and stayed as it was under the others: that caller.
fn callers_to_blame(calls: &Calls, places: &[usize]) -> BTreeMap<usize, usize> {
    // A stack that was cut short has no caller, which is not another caller.
    let places = &Vec::from_iter(places.iter().copied().filter(|index| calls.nodes[*index].parent != 0));
    let whole = places.iter().fold(Amount::default(), |sum, index| sum + calls.nodes[*index].own);
    let at_level = |level: usize| {
        let (grown, members) = by_caller(calls, places, level)
            .into_values()
            .max_by(|a, b| a.0.change().total_cmp(&b.0.change()))?;
        let rest = whole - grown;
        // A caller that is new would make the ratio infinite.
        let ratio = (grown.value[1] / grown.value[0]).min(4.0);
        let has_stayed = rest.value[0] >= TORN_SHARE * whole.value[0]
            && rest.z_against(ratio) < -EVIDENT
            && rest.z_against(1.0) > -EVIDENT
            && rest.change() < 0.4 * (ratio - 1.0) * rest.value[0];
        let is_blamable = members.iter().all(|(_, caller)| *caller != 0);
        (grown.z_against(1.0) > EVIDENT && has_stayed && is_blamable).then(|| members.into_iter().collect())
    };
    (1..=MAX_LEVELS).find_map(at_level).unwrap_or_default()
}

fn grew_under_several_callers(calls: &Calls, places: &[usize]) -> bool {
    by_caller(calls, places, 1)
        .values()
        .filter(|(amount, _)| amount.value[0] > 0.0 && amount.z_against(1.0) > EVIDENT)
        .count()
        >= 2
}
