//! The merged tree, cut down to what can be blamed.

use std::ops::{Add, Sub};

use foldhash::HashMap;

use super::Differ;

/// How much a function's time differs between two runs of the same code, beyond sampling.
const RUN_NOISE: f64 = 0.04;

/// A value on each side, with its variance from sampling.
#[derive(Debug, Clone, Copy, Default)]
pub struct Amount {
    pub value: [f64; 2],
    pub variance: [f64; 2],
}

impl Amount {
    pub fn change(&self) -> f64 {
        self.value[1] - self.value[0]
    }

    pub fn scaled(&self, factors: [f64; 2]) -> Self {
        Self {
            value: [0, 1].map(|side| self.value[side] * factors[side]),
            variance: [0, 1].map(|side| self.variance[side] * factors[side].powi(2)),
        }
    }

    /// Of the experiment less `ratio` times the baseline.
    pub fn variance_against(&self, ratio: f64) -> f64 {
        (self.variance[1] + ratio * ratio * self.variance[0]).max(0.0)
            + (RUN_NOISE * ratio * self.value[0]).powi(2)
    }

    /// By how many standard errors the experiment exceeds `ratio` times the baseline.
    pub fn z_against(&self, ratio: f64) -> f64 {
        (self.value[1] - ratio * self.value[0]) / self.variance_against(ratio).sqrt().max(f64::MIN_POSITIVE)
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            value: [0, 1].map(|side| self.value[side] + other.value[side]),
            variance: [0, 1].map(|side| self.variance[side] + other.variance[side]),
        }
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            value: [0, 1].map(|side| self.value[side] - other.value[side]),
            variance: [0, 1].map(|side| self.variance[side] - other.variance[side]),
        }
    }
}

pub struct Call {
    pub parent: usize,
    pub function: usize,
    /// For a library function, with all the library code below it.
    pub own: Amount,
    pub is_library: bool,
    pub is_runtime: bool,
    /// A benchmark's own function, which runs everything.
    pub is_harness: bool,
}

/// Application functions, and as leaves the library functions that they call. A recursion is one call.
pub struct Calls {
    /// The first is the root. A parent comes before its children.
    pub nodes: Vec<Call>,
    pub function_count: usize,
    /// The relative variance of the factor between the sides.
    pub scale_variance: f64,
}

impl Calls {
    pub fn of(merged: &Differ) -> Self {
        // Where nothing is application code, everything is.
        let has_app = merged.functions.values().any(|function| function.shown.in_app);
        let is_app = |function: usize| {
            merged.functions[function].shown.in_app || !has_app && merged.functions[function].is_blamable
        };
        let root = Call {
            parent: 0,
            function: usize::MAX,
            own: Amount::default(),
            is_library: false,
            is_runtime: false,
            is_harness: true,
        };
        let (mut nodes, mut ids, mut places) = (vec![root], HashMap::default(), vec![0]);
        for node in &merged.nodes[1..] {
            let above: usize = places[node.parent];
            let caller = if nodes[above].is_library { nodes[above].parent } else { above };
            let mut callers = std::iter::successors(Some(caller), |call| Some(nodes[*call].parent))
                .take_while(|call| *call != 0);
            let place = match callers.find(|call| nodes[*call].function == node.function) {
                _ if !is_app(node.function) && nodes[above].is_library => above,
                Some(outer) => outer,
                None => *ids.entry((caller, node.function)).or_insert_with(|| {
                    let function = &merged.functions[node.function];
                    let is_harness = function.shown.name.contains(".Benchmark");
                    nodes.push(Call {
                        parent: caller,
                        function: node.function,
                        own: Amount::default(),
                        is_library: !is_app(node.function),
                        is_runtime: !function.is_blamable,
                        is_harness,
                    });
                    nodes.len() - 1
                }),
            };
            nodes[place].own = nodes[place].own + node.own;
            places.push(place);
        }
        Self { nodes, function_count: merged.functions.len(), scale_variance: 0.0 }
    }

    /// Of each node, with all below it.
    pub fn totals(&self) -> Vec<Amount> {
        let mut totals = Vec::from_iter(self.nodes.iter().map(|call| call.own));
        for (index, call) in self.nodes.iter().enumerate().skip(1).rev() {
            totals[call.parent] = totals[call.parent] + totals[index];
        }
        totals
    }

    /// Each function's total.
    pub fn by_function(&self) -> Vec<Amount> {
        let mut sums = vec![Amount::default(); self.function_count];
        self.nodes
            .iter()
            .zip(self.totals())
            .skip(1)
            .for_each(|(call, total)| sums[call.function] = sums[call.function] + total);
        sums
    }

    /// Each function's own code, with the library code that it calls.
    pub fn charged(&self) -> Vec<Amount> {
        let mut sums = vec![Amount::default(); self.function_count];
        for call in &self.nodes[1..] {
            let owner = if call.is_library && call.parent != 0 {
                self.nodes[call.parent].function
            } else {
                call.function
            };
            sums[owner] = sums[owner] + call.own;
        }
        sums
    }

    /// Whether some function that both sides have holds a tenth of either.
    pub fn sides_overlap(&self) -> bool {
        let (inclusive, total) = (self.by_function(), self.totals()[0]);
        let is_shared = |call: &&Call| {
            !call.is_runtime && inclusive[call.function].value.iter().all(|value| *value > 0.0)
        };
        let mut shared = self.nodes[1..].iter().filter(is_shared).map(|call| inclusive[call.function]);
        shared.any(|amount| (0..2).any(|side| amount.value[side] >= 0.1 * total.value[side]))
    }

    /// The standard error of an amount's change.
    pub fn error(&self, amount: &Amount) -> f64 {
        (amount.variance_against(1.0) + self.scale_variance * amount.value[0].powi(2)).sqrt()
    }
}
