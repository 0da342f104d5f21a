//! Questions about benchmarks over time. [`History`] answers them, with a file here for each.

mod check;
mod excuses;
mod series;
mod sparklines;
mod streams;

pub use self::sparklines::{Focus, Sparkline};
pub use self::streams::History;
