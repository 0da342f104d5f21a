//! Cuts the merged tree down to what can be blamed.

use foldhash::HashMap;

use super::amount::{Amount, SIDES};
use super::merge::{MergedTree, NO_FUNCTION, ROOT};
use super::names::{is_anonymous, is_criterion_loop};

/// The sides are of one program if a function that both have holds this share of either side's total.
const MIN_OVERLAP: f64 = 0.1;

/// A tree of application functions, with the library functions that they call as leaves.
///
/// Library code below such a leaf is folded into it, and application code that a library calls back hangs
/// from the nearest application caller. A recursion is folded into its outermost call, and a closure into the
/// function around it.
pub struct Calls {
    /// The first is the root, and a parent comes before its children.
    pub nodes: Vec<Call>,
    pub function_count: usize,
}

/// A node of [`Calls`].
pub struct Call {
    pub parent: usize,
    /// An index into the merged tree's functions.
    pub function: usize,
    /// The cost of the function's own code. For a library function, it includes the library code below it.
    pub self_amount: Amount,
    pub is_library: bool,
    /// The function is a runtime's own work, such as allocation, which is never a cause.
    pub is_runtime: bool,
    /// This is the root or a benchmark's own function, which runs everything and so explains nothing.
    pub is_harness: bool,
}

impl Call {
    /// Whether this is a library function that an application function called.
    pub fn is_called_library(&self) -> bool {
        self.is_library && self.parent != ROOT
    }
}

impl Calls {
    /// The functions that `is_inlined` marks, by their index, count as part of whatever calls them.
    pub fn new(merged: &MergedTree, is_inlined: &[bool]) -> Self {
        let root = Call {
            parent: ROOT,
            function: NO_FUNCTION,
            self_amount: Amount::default(),
            is_library: false,
            is_runtime: false,
            is_harness: true,
        };
        let mut calls = Self { nodes: vec![root], function_count: merged.functions.len() };
        let has_app = merged.functions.values().any(|function| function.shown.in_app);
        let mut call_ids = HashMap::default();
        // The call that each node of the merged tree went into.
        let mut call_of_node = vec![ROOT];
        for node in &merged.nodes[1..] {
            let function = &merged.functions[node.function];
            // Where nothing is application code, everything but the runtime is.
            let is_app = if has_app { function.shown.in_app } else { function.is_blamable };
            let above = call_of_node[node.parent];
            let is_below_library = calls.nodes[above].is_library;
            let caller = if is_below_library { calls.nodes[above].parent } else { above };

            let is_closure = || {
                let around = merged.functions.get_index(calls.nodes[caller].function);
                is_anonymous(&function.shown.name)
                    && around.is_some_and(|(_, around)| around.shown.file == function.shown.file)
            };
            let call = if is_below_library && !is_app {
                above
            } else if caller != ROOT && (is_inlined.get(node.function) == Some(&true) || is_closure()) {
                caller
            } else if let Some(outer) = calls.find_on_path(caller, node.function) {
                outer
            } else {
                *call_ids.entry((caller, node.function)).or_insert_with(|| {
                    calls.nodes.push(Call {
                        parent: caller,
                        function: node.function,
                        self_amount: Amount::default(),
                        is_library: !is_app,
                        is_runtime: !function.is_blamable,
                        is_harness: function.shown.name.contains(".Benchmark")
                            || is_criterion_loop(&function.shown.name),
                    });
                    calls.nodes.len() - 1
                })
            };
            calls.nodes[call].self_amount += node.self_amount;
            call_of_node.push(call);
        }
        calls
    }

    /// The call of `function` on the path from `call` up to the root, if there is one.
    fn find_on_path(&self, mut call: usize, function: usize) -> Option<usize> {
        while call != ROOT {
            if self.nodes[call].function == function {
                return Some(call);
            }
            call = self.nodes[call].parent;
        }
        None
    }

    /// Every call but the root, with its index.
    pub fn below_root(&self) -> impl DoubleEndedIterator<Item = (usize, &Call)> {
        self.nodes.iter().enumerate().skip(1)
    }

    /// The cost of each call together with all the calls below it.
    pub fn totals(&self) -> Vec<Amount> {
        let mut totals: Vec<_> = self.nodes.iter().map(|call| call.self_amount).collect();
        for (index, call) in self.below_root().rev() {
            totals[call.parent] = totals[call.parent] + totals[index];
        }
        totals
    }

    /// The cost of the whole tree.
    pub fn total(&self) -> Amount {
        self.totals()[ROOT]
    }

    /// The cost of each function together with all that it calls.
    pub fn totals_by_function(&self) -> Vec<Amount> {
        let totals = self.totals();
        let mut sums = vec![Amount::default(); self.function_count];
        for (index, call) in self.below_root() {
            sums[call.function] += totals[index];
        }
        sums
    }

    /// The call that is charged with a call's own cost: for a library's, that is its caller.
    pub fn owner(&self, call: usize) -> usize {
        if self.nodes[call].is_called_library() { self.nodes[call].parent } else { call }
    }

    /// The cost of each function's own code together with the library code that it calls.
    pub fn charged_by_function(&self) -> Vec<Amount> {
        let mut sums = vec![Amount::default(); self.function_count];
        for (index, call) in self.below_root() {
            sums[self.nodes[self.owner(index)].function] += call.self_amount;
        }
        sums
    }

    /// Whether the sides have enough in common to be profiles of one program.
    pub fn sides_overlap(&self) -> bool {
        let function_totals = self.totals_by_function();
        let total = self.total();
        self.below_root().any(|(_, call)| {
            let amount = function_totals[call.function];
            let is_on_both_sides = amount.baseline() > 0.0 && amount.experiment() > 0.0;
            let is_large = SIDES.iter().any(|&side| amount.value[side] >= MIN_OVERLAP * total.value[side]);
            !call.is_runtime && is_on_both_sides && is_large
        })
    }
}
