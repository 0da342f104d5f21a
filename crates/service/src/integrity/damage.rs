//! One finding of a check.

use std::fmt;

/// The cost of damage to what follows from other objects.
pub const REMADE: &str = "nothing is lost, and `perftrail rebuild` remakes it";

/// Something in a store that is not as it was written.
#[derive(Debug, Clone)]
pub struct Damage {
    /// Its path within the archive, or the name of an index.
    pub object: String,
    pub problem: String,
    /// What is lost unless it is restored.
    pub cost: String,
}

impl Damage {
    pub(super) fn new(object: impl ToString, problem: impl ToString, cost: impl ToString) -> Self {
        Self { object: object.to_string(), problem: problem.to_string(), cost: cost.to_string() }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is damaged ({}); {}", self.object, self.problem, self.cost)
    }
}
