//! Decides what the inbox holds. These are pure functions from points and earlier decisions to changes:
//! they read no store and no clock, and are tested without either.
//!
//! A stream of benchmarks goes through three of them:
//!
//! 1. [`find_changes`] looks at each series alone (`series`), and gathers what they show into one change
//!    for each commit (`suite`).
//! 2. [`group_by_cause`] splits and joins changes, once the caller has given their series the causes that
//!    profiles show.
//! 3. [`assign_ids`] knows each change again from its earlier anchor, so that it keeps its id and triage.
//!
//! Production's functions go through [`production`]. The constants are in `tuning`, with their reasons.
//!
//! # Adding a kind of change
//!
//! 1. Add a variant to `ChangeKind` in the `model` crate, in its order of importance. The compiler then
//!    points to the stored form, the API's document, and each match that must know of it.
//! 2. If one series can show it, return a `Sighting` of it in `series.rs`, as `absence` does. If it is about
//!    the whole stream, add it in `suite.rs`, as `find_changes` does for a quiet job.
//! 3. Say in `anchors.rs` how far it may move and stay the same change.
//! 4. Give it its words in the model's `readable::headline`, a test in `tests.rs`, and a row in the table of
//!    kinds in `docs/history.md`.

mod anchors;
mod causes;
pub mod production;
mod series;
mod suite;
#[cfg(test)]
mod tests;
pub mod tuning;

pub use self::anchors::{EarlierDecisions, assign_ids};
pub use self::causes::group_by_cause;
pub use self::suite::{Findings, find_changes};
