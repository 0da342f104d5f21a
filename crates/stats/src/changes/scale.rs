//! The scale on which the detector works, where equal differences are equal relative changes.

use super::tuning::MAX_RELATIVE_SIZE;
use crate::summary::unsorted_median;

/// Turns a series' values into the detector's, and back.
#[derive(Clone, Copy)]
pub enum Scale {
    Logarithm,
    /// For a series that is not all positive. It is linear near zero, and logarithmic far from it.
    Asinh {
        typical: f64,
    },
}

impl Scale {
    pub fn of(values: &[f64]) -> Self {
        if values.iter().all(|value| *value > 0.0) {
            return Self::Logarithm;
        }
        let mut sizes: Vec<_> = values.iter().map(|value| value.abs()).filter(|size| *size > 0.0).collect();
        Self::Asinh { typical: if sizes.is_empty() { 1.0 } else { unsorted_median(&mut sizes) } }
    }

    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Logarithm => value.ln(),
            Self::Asinh { typical } => (value / typical).clamp(-MAX_RELATIVE_SIZE, MAX_RELATIVE_SIZE).asinh(),
        }
    }

    pub fn apply_to_all(self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|value| self.apply(*value)).collect()
    }

    pub fn undo(self, scaled: f64) -> f64 {
        let value = match self {
            Self::Logarithm => scaled.exp(),
            Self::Asinh { typical } => scaled.sinh() * typical,
        };
        value.clamp(f64::MIN, f64::MAX)
    }
}
