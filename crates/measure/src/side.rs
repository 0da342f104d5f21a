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

    pub(crate) fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    /// Both sides, in either order, so that going first or second favours neither.
    pub(crate) fn shuffled() -> [Self; 2] {
        if fastrand::bool() { Self::BOTH } else { [Self::Experiment, Self::Baseline] }
    }

    /// Calls `run` for each side in random order, and returns the baseline's answer first.
    pub(crate) fn in_turns<T, E>(mut run: impl FnMut(Self) -> Result<T, E>) -> Result<[T; 2], E> {
        let order = Self::shuffled();
        let mut answers = [run(order[0])?, run(order[1])?];
        answers.swap(0, order[0] as usize);
        Ok(answers)
    }
}
