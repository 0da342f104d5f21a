//! Compares profiles to find the function behind a slowdown, and what it costs in production.
//!
//! The inbox uses this to give each change its cause, and `explain` to show the whole comparison.

pub mod benchmarks;
pub mod impact;
pub mod releases;
pub mod runs;
