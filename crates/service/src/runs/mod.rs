//! Questions about saved runs. `record` is what saves them.

mod commits;
pub(crate) mod publication;
mod stored;

pub use self::commits::{CommitComparisons, Pairing};
pub use self::stored::Runs;
