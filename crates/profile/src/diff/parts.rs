//! Divides each function's cost by where it goes: to its own code, or to one of its callees.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::amount::{Amount, SIDES};
use super::calls::Calls;
use super::merge::ROOT;

/// Calls of a function are strays if all of them together are below this share of it.
const MAX_STRAY_SHARE: f64 = 0.15;

/// A function's cost, divided in two ways.
#[derive(Default)]
pub struct Parts {
    /// With what the runtime does for it, such as allocating.
    pub own: Amount,
    /// Each with all that is below it, by the callee's index.
    pub callees: BTreeMap<usize, Amount>,
    /// Its total under each caller.
    pub callers: BTreeMap<usize, Amount>,
    pub is_library: bool,
    pub is_harness: bool,
}

impl Parts {
    /// By the function's index. `amounts` has each call's own cost.
    pub fn of_all(calls: &Calls, amounts: &[Amount]) -> BTreeMap<usize, Self> {
        let mut totals = amounts.to_vec();
        let mut by_function = HashMap::<usize, Self>::default();
        for (index, call) in calls.below_root().rev() {
            let total = totals[index];
            totals[call.parent] += total;
            let parts = by_function.entry(call.function).or_default();
            parts.own += amounts[index];
            (parts.is_library, parts.is_harness) = (call.is_library, call.is_harness);
            if call.parent != ROOT {
                let caller = calls.nodes[call.parent].function;
                *parts.callers.entry(caller).or_default() += total;
                let Self { own, callees, .. } = by_function.entry(caller).or_default();
                *if call.is_runtime { own } else { callees.entry(call.function).or_default() } += total;
            }
        }
        by_function.into_iter().collect()
    }

    pub fn total(&self) -> Amount {
        self.own + self.callees.values().copied().sum()
    }

    /// The caller under which the experiment spends most in it.
    pub fn main_caller(&self) -> Option<usize> {
        let costliest = self.callers.iter().max_by(|a, b| a.1.experiment().total_cmp(&b.1.experiment()));
        costliest.map(|(caller, _)| *caller)
    }
}

/// A profiler that reads a running thread puts a few samples under the wrong caller, or under none. They would
/// look like calls that did not change. So where a function has one main caller, its own cost counts only there.
pub fn without_strays(calls: &Calls, amounts: &[Amount]) -> Vec<Amount> {
    let sole_caller = |parts: &Parts| {
        let caller = parts.main_caller()?;
        let others = parts.callers.values().copied().sum::<Amount>() - parts.callers[&caller];
        let is_slight =
            |side: usize| others.value[side] < MAX_STRAY_SHARE * parts.callers[&caller].value[side];
        let is_mostly_called = 2.0 * parts.callers[&caller].experiment() > parts.total().experiment();
        (SIDES.into_iter().all(is_slight) && is_mostly_called && !parts.is_library).then_some(caller)
    };
    let by_function = Parts::of_all(calls, amounts);
    let sole_callers: BTreeMap<_, _> =
        by_function.iter().filter_map(|(function, parts)| Some((*function, sole_caller(parts)?))).collect();
    let mut amounts = amounts.to_vec();
    for (index, call) in calls.below_root() {
        if sole_callers.get(&call.function).is_some_and(|caller| *caller != calls.nodes[call.parent].function)
        {
            amounts[index] = Amount::default();
        }
    }
    amounts
}
