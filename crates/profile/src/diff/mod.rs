//! Finds the functions that explain the difference between two sets of profiles.
//!
//! Add each side's profiles to a [`Differ`], and finish it to get a [`Diff`]. The steps have a file each:
//!
//! 1. `merge` puts both sides into one tree, under names that survive a recompilation (`names`).
//! 2. `calls` keeps only application code and the library functions that it calls.
//! 3. `scale` brings the experiment to the baseline's scale.
//! 4. `blame` cancels time that only moved, and gives each increase to the function that caused it.
//! 5. `suspects` ranks those functions, and decides which of them is beyond chance.
//!
//! Every value carries the variance that sampling gives it (`amount`, `tick`). In any pair of values, the
//! first is the baseline's and the second the experiment's.

mod amount;
mod blame;
mod calls;
mod differ;
mod merge;
mod names;
mod scale;
mod suspects;
mod tick;
mod tree;

pub use self::differ::{Diff, Differ, Incomparable, Per};
pub use self::merge::Source;
pub use self::names::{benchmark_of, stable_key};
pub use self::scale::Basis;
pub use self::suspects::Suspect;
pub use self::tree::{DiffNode, DiffTree};
