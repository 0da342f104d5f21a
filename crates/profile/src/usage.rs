//! What a function cost, and how such costs add up across threads and profiles.

use std::sync::Arc;

use crate::function::Function;

/// A function is idle if waiting is at least this share of what it is charged with.
const IDLE_SHARE: f64 = 0.9;

/// What a function cost, in the unit of the sample type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Usage {
    /// At least one of the function's frames is application code.
    pub in_app: bool,
    /// The value of the samples in which the function is the leaf.
    pub own: i64,
    /// The value of the samples in which it is anywhere on the stack. Recursion is counted once.
    pub total: i64,
    /// The value of the samples in which it is the leaf, or the nearest application caller of a library leaf.
    pub charged: i64,
    /// The part of `charged` that was spent in known sleeps, locks and idle loops.
    pub waiting: i64,
    /// In how many uninterrupted stretches on the stack the function was charged.
    pub count: u64,
    /// The least that it was charged in one stretch; 0 without any.
    pub min: i64,
    /// The most that it was charged in one stretch; 0 without any.
    pub max: i64,
    /// Some of the cost came from a summary without stacks, so `own` and `total` are unknown.
    pub is_summary: bool,
}

/// A function and its cost.
#[derive(Debug, Clone, PartialEq)]
pub struct FunctionUsage {
    /// The 32-bit hash of the package and name, in decimal.
    pub fingerprint: String,
    pub package: Arc<str>,
    pub name: Arc<str>,
    pub usage: Usage,
}

impl Usage {
    /// The usage of a single stretch in which a function was charged with `charged`.
    pub(crate) fn of_stretch(charged: i64) -> Self {
        Self { charged, count: 1, min: charged, max: charged, ..Self::default() }
    }

    pub fn add(&mut self, other: &Self) {
        // Without a stretch, `min` and `max` are placeholders, which must not be compared.
        if other.count > 0 {
            let is_first = self.count == 0;
            self.min = if is_first { other.min } else { self.min.min(other.min) };
            self.max = if is_first { other.max } else { self.max.max(other.max) };
        }
        self.in_app |= other.in_app;
        self.is_summary |= other.is_summary;
        self.own = self.own.saturating_add(other.own);
        self.total = self.total.saturating_add(other.total);
        self.charged = self.charged.saturating_add(other.charged);
        self.waiting = self.waiting.saturating_add(other.waiting);
        self.count += other.count;
    }

    /// Turns sums over this many snapshots into their means. A snapshot without the function counts as 0.
    pub fn average_over(&mut self, snapshots: u64) {
        for sum in [&mut self.own, &mut self.total, &mut self.charged, &mut self.waiting] {
            *sum = mean(*sum, snapshots);
        }
    }

    /// Counts all that was charged as one stretch. Without a timeline, the order of samples means nothing.
    pub(crate) fn merge_stretches(&mut self) {
        self.count = u64::from(self.charged != 0);
        self.min = self.charged;
        self.max = self.charged;
    }

    /// Returns `value`, which is this usage's `own` or `total`, unless a summary has made those unknown.
    pub fn known(&self, value: i64) -> Option<i64> {
        if self.is_summary { None } else { Some(value) }
    }

    /// Whether nearly all that the function is charged with is waiting.
    pub fn is_idle(&self) -> bool {
        self.waiting > 0 && self.waiting as f64 >= IDLE_SHARE * self.charged as f64
    }
}

/// Rounds to the nearest whole number.
pub fn mean(sum: i64, count: u64) -> i64 {
    if count <= 1 { sum } else { (sum as f64 / count as f64).round() as i64 }
}

impl FunctionUsage {
    pub fn new(function: Function, usage: Usage) -> Self {
        Self {
            fingerprint: function.fingerprint().to_string(),
            package: function.package,
            name: function.name,
            usage,
        }
    }

    pub fn function(&self) -> Function {
        Function { package: self.package.clone(), name: self.name.clone() }
    }
}
