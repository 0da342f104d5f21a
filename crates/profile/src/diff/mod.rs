//! Finds the functions that explain the difference between two sets of profiles.
//!
//! Add each side's profiles to a [`Differ`], and finish it to get a [`Diff`]. The steps have a file each:
//!
//! 1. `merge` puts both sides into one tree, under names that survive a recompilation (`names`, `keys`).
//! 2. `calls` keeps only application code and the library functions that it calls.
//! 3. `moves` does the same without the functions whose time only moved, as by inlining or a rename.
//! 4. `edits` finds out which functions a `patch` of the source touches. Without one, `rewrites` finds
//!    some of them by their lines.
//! 5. `blame` picks the functions that changed, one after another. For each function it asks how well "only
//!    this one changed" explains the samples (`hypotheses`, `parts`, `evidence`, `priors`). What is left
//!    gives the `scale`.
//! 6. `suspects` ranks those functions, and decides which of them is sure. Each gets its `hunk`.
//!
//! Every value carries the variance that sampling gives it (`amount`, `tick`). In any pair of values, the
//! first is the baseline's and the second the experiment's.

mod amount;
mod blame;
mod calls;
mod definitions;
mod differ;
mod edits;
mod evidence;
mod files;
mod hunk;
mod hypotheses;
mod keys;
mod merge;
mod moves;
mod names;
mod parts;
mod patch;
mod priors;
mod rewrites;
mod scale;
mod suspects;
mod tick;
mod tree;

pub use self::differ::{Diff, Differ, Incomparable, Per};
pub use self::hunk::{Hunk, HunkLine, LineCost};
pub use self::merge::Source;
pub use self::names::{benchmark_of, stable_key};
pub use self::patch::{MAX_PATCH_BYTES, Patch};
pub use self::scale::Basis;
pub use self::suspects::Suspect;
pub use self::tree::{DiffNode, DiffTree};
