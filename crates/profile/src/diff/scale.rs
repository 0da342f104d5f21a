//! Brings both sides to one scale, so that profiling one of them for longer does not look like a slowdown.

use super::amount::{Amount, SIDES};

/// What makes the two sides' values comparable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis {
    /// A benchmark measured this cost per operation for each side, and each side's total is scaled to it.
    Operation([f64; 2]),
    /// The same for instructions per operation, where the profiles count each one.
    Instructions([f64; 2]),
    /// For equal work, the experiment was measured to cost this many times the baseline.
    Ratio(f64),
    /// The sources' weights already make each side the cost of one transaction.
    Transaction,
    /// The weights make each side the cost of one second. How much work that held is unknown.
    Time,
    /// The weights make each side the mean of its snapshots, which is never rescaled.
    Snapshot,
    /// Nothing else is known, so the functions that did not change have to show the scale.
    Unknown,
}

/// The factor for each side's values.
#[derive(Clone, Copy)]
pub struct Scale {
    pub factors: [f64; 2],
    /// How uncertain the ratio of the factors is, as a relative variance.
    pub variance: f64,
    /// See [`Amount::is_counted`].
    pub is_counted: bool,
    /// A benchmark has shown how much slower the experiment is.
    pub is_measured: bool,
}

impl Scale {
    /// None if the basis does not give it. `total` is the cost of both sides as they were profiled.
    pub fn known(basis: Basis, total: Amount, relative_variance_of_totals: f64) -> Option<Self> {
        let measured = |costs: [f64; 2]| Self {
            factors: SIDES.map(|side| costs[side] / total.value[side]),
            variance: 0.0,
            is_counted: matches!(basis, Basis::Instructions(_)),
            is_measured: true,
        };
        match basis {
            Basis::Operation(costs) | Basis::Instructions(costs) => Some(measured(costs)),
            Basis::Ratio(ratio) => Some(measured([total.baseline(), ratio * total.baseline()])),
            Basis::Transaction | Basis::Time | Basis::Snapshot => {
                Some(Self::unmeasured(1.0, relative_variance_of_totals))
            }
            Basis::Unknown => None,
        }
    }

    /// The scale on which `unchanged` costs the same on both sides. It must have a cost on both.
    pub fn equalising(unchanged: Amount) -> Self {
        let variances = SIDES.map(|side| unchanged.variance[side] / unchanged.value[side].powi(2));
        Self::unmeasured(1.0 / unchanged.ratio(), variances.iter().sum())
    }

    fn unmeasured(factor: f64, variance: f64) -> Self {
        Self { factors: [1.0, factor], variance, is_counted: false, is_measured: false }
    }

    pub fn apply(&self, amount: Amount) -> Amount {
        Amount { is_counted: self.is_counted, ..amount.scaled(self.factors) }
    }

    /// The standard error of a scaled amount's change, including the uncertainty of the scale.
    pub fn standard_error(&self, amount: &Amount) -> f64 {
        (amount.variance_against(1.0) + self.variance * amount.baseline().powi(2)).sqrt()
    }
}
