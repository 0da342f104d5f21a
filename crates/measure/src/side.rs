//! The two revisions of a measurement.

/// One of the two revisions that are measured. Cast to `usize`, it indexes any array of two in this crate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Baseline,
    Experiment,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Baseline, Self::Experiment];
}
