//! Benchmark results: reading them, comparing them, and judging the difference.
//!
//! [`Log`]s of any format are read into one model, [`Results`]. [`compare`] turns two of those into
//! a [`Comparison`], the document that the command line and the API print. Doubts travel with the
//! answer as [`Warning`]s. Nothing here knows of storage or HTTP. Internal to perftrail: no stable
//! Rust API.

mod compare;
mod comparison;
mod failures;
mod formats;
mod gate;
mod geomeans;
mod log;
mod metadata;
mod past;
mod policy;
mod processes;
pub mod readable;
mod results;
mod sides;
mod spreadsheet;
mod unit;
mod verdict;
mod warning;

pub use compare::compare;
pub use comparison::{Comparison, Estimate, Geomean, PastNoise, Row, Summary};
pub use failures::without_cpu_suffix;
pub use formats::action_history::{ActionHistory, ActionRun, read_action_history};
pub use formats::series::{PlainSeries, read_series};
pub use formats::{ReadError, read};
pub use gate::{Gate, GateOutcome};
pub use log::{Content, Log};
pub use metadata::{Field, Metadata, MetadataError};
pub use past::{Past, judge_against_past};
pub use policy::{Policy, Treatment};
pub use processes::LOOKS;
pub use results::{Results, SeriesKey, pool_samples};
pub use sides::{PairError, Sides};
pub use spreadsheet::write_rows;
pub use unit::Better;
pub use verdict::Verdict;
pub use warning::{Place, Warning, WarningCode};
