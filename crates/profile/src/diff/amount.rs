//! A cost on both sides of a diff, and the arithmetic that tells a change in it from noise.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

/// The index of the baseline in a pair of values.
pub const BASELINE: usize = 0;
/// The index of the experiment in a pair of values.
pub const EXPERIMENT: usize = 1;
pub const SIDES: [usize; 2] = [BASELINE, EXPERIMENT];

/// By what share a function's time differs between two runs of the same code, beyond sampling error.
pub const RUN_NOISE: f64 = 0.04;
/// The same for a count of instructions.
pub const COUNTED_NOISE: f64 = 0.002;

/// A cost on each side, with the variance that sampling gives it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Amount {
    pub value: [f64; 2],
    pub variance: [f64; 2],
    /// Every instruction was counted, so nothing was sampled and the machine's speed plays no part.
    pub is_counted: bool,
}

impl Amount {
    pub fn baseline(&self) -> f64 {
        self.value[BASELINE]
    }

    pub fn experiment(&self) -> f64 {
        self.value[EXPERIMENT]
    }

    pub fn change(&self) -> f64 {
        self.experiment() - self.baseline()
    }

    /// The experiment over the baseline, which is not finite if the baseline is 0.
    pub fn ratio(&self) -> f64 {
        self.experiment() / self.baseline()
    }

    pub fn scaled(&self, factors: [f64; 2]) -> Self {
        Self {
            value: SIDES.map(|side| self.value[side] * factors[side]),
            variance: SIDES.map(|side| self.variance[side] * factors[side].powi(2)),
            ..*self
        }
    }

    /// The variance of the experiment less `ratio` times the baseline, from sampling and from run to run.
    pub fn variance_against(&self, ratio: f64) -> f64 {
        if self.is_counted {
            return (COUNTED_NOISE * ratio * self.baseline()).powi(2);
        }
        let sampling = (self.variance[EXPERIMENT] + ratio * ratio * self.variance[BASELINE]).max(0.0);
        sampling + (RUN_NOISE * ratio * self.baseline()).powi(2)
    }

    /// By how many standard errors the experiment exceeds `ratio` times the baseline.
    pub fn z_against(&self, ratio: f64) -> f64 {
        let error = self.variance_against(ratio).sqrt().max(f64::MIN_POSITIVE);
        (self.experiment() - ratio * self.baseline()) / error
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            value: SIDES.map(|side| self.value[side] + other.value[side]),
            variance: SIDES.map(|side| self.variance[side] + other.variance[side]),
            is_counted: self.is_counted || other.is_counted,
        }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

/// Takes a part out of a sum that includes it, which is why the variances subtract too.
impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            value: SIDES.map(|side| self.value[side] - other.value[side]),
            variance: SIDES.map(|side| self.variance[side] - other.variance[side]),
            ..self
        }
    }
}
