//! Measures two git revisions against each other on one machine.
//!
//! [`Checkouts`] gives the baseline and the experiment a worktree each, and a [`Runner`] runs commands in
//! them. [`measure`] builds both sides, and then runs the benchmarks in rounds. A round runs each side once,
//! in random order, so that a machine that speeds up or slows down affects both alike. The rounds end when
//! the stopping rule has decided every benchmark, or the time is up. The result is a [`Measurement`].
//!
//! The user's checkout is only read, and no process outlives its command. Nothing here knows of storage,
//! HTTP or terminals: [`Options`] come in as plain values, and progress goes out through a [`Reporter`].
//! Errors are messages for people, which name the flag that would help. Internal to perftrail: no stable
//! Rust API.

mod checkouts;
pub mod git;
mod measurement;
mod options;
mod process;
mod reporter;
mod rounds;
mod scripts;
mod side;
mod stopping;

pub use checkouts::Checkouts;
pub use measurement::{Measurement, measure};
pub use options::Options;
pub use process::{Interrupted, Runner};
pub use reporter::{Progress, Reporter};
pub use rounds::Ending;
pub use side::Side;
