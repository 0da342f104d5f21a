//! What a function cost, and how such costs add up across threads and profiles.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::function::Function;

/// A function is idle if waiting is at least this share of what it is charged with.
const IDLE_SHARE: f64 = 0.9;

/// What a function cost, in the unit of the sample type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(from = "UsageDocument", into = "UsageDocument")]
pub struct Usage {
    /// At least one of the function's frames is application code.
    pub in_app: bool,
    /// The value of the samples in which the function is the leaf.
    #[serde(rename = "self")]
    #[schema(value_type = Option<i64>)]
    pub own: i64,
    /// The value of the samples in which it is anywhere on the stack. Recursion is counted once.
    #[schema(value_type = Option<i64>)]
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
    #[serde(skip)]
    pub is_summary: bool,
}

/// The JSON form of [`Usage`], in which an unknown `self` or `total` is null.
#[derive(Serialize, Deserialize)]
struct UsageDocument {
    in_app: bool,
    #[serde(rename = "self")]
    own: Option<i64>,
    total: Option<i64>,
    charged: i64,
    waiting: i64,
    count: u64,
    min: i64,
    max: i64,
}

impl From<Usage> for UsageDocument {
    fn from(usage: Usage) -> Self {
        let Usage { in_app, charged, waiting, count, min, max, .. } = usage;
        Self {
            in_app,
            own: usage.known(usage.own),
            total: usage.known(usage.total),
            charged,
            waiting,
            count,
            min,
            max,
        }
    }
}

impl From<UsageDocument> for Usage {
    fn from(UsageDocument { in_app, own, total, charged, waiting, count, min, max }: UsageDocument) -> Self {
        Self {
            in_app,
            own: own.unwrap_or(0),
            total: total.unwrap_or(0),
            charged,
            waiting,
            count,
            min,
            max,
            is_summary: own.is_none(),
        }
    }
}

/// A function and its cost, as documents show them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FunctionUsage {
    /// The 32-bit hash of the package and name, in decimal.
    pub fingerprint: String,
    pub package: Arc<str>,
    pub name: Arc<str>,
    #[serde(flatten)]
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
