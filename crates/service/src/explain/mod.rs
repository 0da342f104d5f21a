//! Answers "which function made it slower?", and links production's functions with benchmarks.

mod capture;
mod coverage;
mod explainer;

pub use self::coverage::FunctionInBenchmarks;
pub use self::explainer::Explainer;
