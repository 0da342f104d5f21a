//! Measures git revisions against each other on one machine.
//!
//! [`Checkouts`] gives the baseline and the experiment a worktree each, and a [`Runner`] runs commands in
//! them. [`measure`] builds both sides, and then runs the benchmarks in rounds. A round runs both sides close
//! together in time, so that a machine that speeds up or slows down affects both alike. The rounds end when
//! every benchmark is decided, or the time is up. The result is a [`Measurement`].
//!
//! - `whole_runs` makes rounds of the user's command, which runs the whole suite at once.
//! - `trials` makes rounds of one benchmark at a time, where the project has one of the `harnesses`. Each
//!   `trial` runs in turns or in a `duet`, as its benchmark's `first_runs` call for, or counts `instructions`.
//!   The `schedule` says whose round is next.
//! - `rounds` drives either, and asks `stopping` what is left. The verdicts are `perftrail_bench`'s.
//!
//! [`bisect`] and a [`Backfiller`] measure many commits of a `line` in the same way. They take their
//! worktrees from one [`Repository`], have `builds` of them, and measure any two as a `pairing`.
//!
//! The user's checkout is only read, and no process outlives its command. Nothing here knows of storage,
//! HTTP or terminals: [`Options`] come in as plain values, and progress goes out through a [`Reporter`].
//! Errors are messages for people, which name the flag that would help. Internal to perftrail: no stable
//! Rust API.

mod activity;
pub mod ancestry;
mod backfill;
mod bisect;
mod builds;
mod calm;
mod checkouts;
mod cores;
mod duet;
mod edited;
mod first_runs;
pub mod git;
mod harness;
mod harnesses;
mod instructions;
mod line;
mod measurement;
mod options;
mod output;
mod pairing;
mod process;
mod profiling;
mod reporter;
mod repository;
mod rounds;
mod schedule;
mod scripts;
mod side;
mod site;
mod source_diff;
mod stopping;
mod subject;
mod trial;
mod trials;
mod whole_runs;
mod worktree;

pub use backfill::{BackfillOrder, Backfiller};
pub use bisect::{Bisection, Culprit, Outcome, Slope, bisect};
pub use checkouts::Checkouts;
pub use line::Range;
pub use measurement::{Measurement, measure};
pub use options::{HarnessKind, Mode, Options};
pub use process::{Interrupted, Runner};
pub use reporter::{Progress, Reporter};
pub use repository::Repository;
pub use rounds::Ending;
pub use side::Side;
pub use source_diff::source_diff;
