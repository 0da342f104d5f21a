//! Benchmark results: reading them, comparing them, and judging the difference.
//!
//! A comparison has two *sides*, the baseline and the experiment, and takes these steps:
//!
//! 1. Each side's [`Log`]s, of any format, are read into one model, [`Results`]. It holds the samples of
//!    each *series*, which is one benchmark in one unit. `formats/mod.rs` says how to add a format.
//! 2. [`Sides`] gives the two the same names and units, and checks that they belong together.
//! 3. [`compare()`] makes a [`Row`] with a [`Verdict`] for each series, and gathers them in a
//!    [`Comparison`]. Where history stands in for the baseline, [`judge_against_past`] gives the verdicts.
//!    Logs with a [`MeasurementLog`] come from `measure`, and are judged by its rule in `sequential.rs`.
//! 4. A team's [`Policy`] adjusts the verdicts, and a [`Gate`] decides whether they fail a job.
//!
//! [`Sides::find_origins`] takes the first two steps again, to tell where in the logs one series is.
//!
//! Logs are untrusted, so every size has a limit. A bad line does not stop the reading, but travels with the
//! answer as a [`Warning`]. The same logs always give the same figures. Nothing here knows of storage or
//! HTTP. Internal to perftrail: no stable Rust API.

mod aborts;
mod amortised;
mod caveats;
mod commit;
mod compare;
mod comparison;
mod conversion;
mod derived;
mod disturbance;
mod environment;
mod error;
mod exits;
mod failures;
mod filter;
mod formats;
mod gate;
mod geomeans;
mod identity;
mod inputs;
mod inventory;
mod judge;
mod labels;
mod log;
mod metadata;
mod metric;
mod mixtures;
mod names;
mod naming;
mod origin;
mod own_commit;
mod past;
mod past_level;
mod plan;
mod policy;
mod pooling;
mod processes;
mod quote;
pub mod readable;
mod results;
mod row;
mod sequential;
mod series_changes;
mod sides;
mod spreadsheet;
mod trace;
mod trouble;
mod unit;
mod verdict;
mod warning;

pub use aborts::Unfinished;
pub use amortised::is_stray_bytes;
pub use commit::{Commit, Lineage};
pub use compare::compare;
pub use comparison::{Comparison, Derived, Summary};
pub use conversion::{adopt_units, any_convertible};
pub use derived::{Movement, find_derived};
pub use disturbance::{filter_for, measure_command};
pub use error::ReadError;
pub use exits::{fail_broken_commands, is_failing_command};
pub use filter::{FilterError, matches_filter};
pub use formats::action_history::{ActionHistory, ActionRun, read_action_history};
pub use formats::measurement::{MeasuredBenchmark, MeasuredSeries, MeasurementLog};
pub use formats::read;
pub use formats::series::{PlainSeries, read_series};
pub use gate::{Gate, GateOutcome};
pub use geomeans::Geomean;
pub use inputs::{InputError, LogSet, PROFILES_FOLDER};
pub use judge::NOISE_MULTIPLE;
pub use log::{Content, Log};
pub use metadata::{Field, Metadata, MetadataError};
pub use metric::{ALLOCATIONS, Better, INSTRUCTIONS, TIME, derived_from, involves_time, is_throughput};
pub use names::{stem_of, without_cpu_suffix};
pub use origin::{Origin, Origins};
pub use past::judge_against_past;
pub use past_level::Past;
pub use perftrail_stats::NOISE_FLOOR;
pub use plan::{Exception, Thresholds};
pub use policy::{Policy, Treatment};
pub use pooling::pool_samples;
pub use results::{Results, SeriesKey};
pub use row::{Estimate, PastNoise, Row};
pub use sequential::{
    MIN_COUNTED_ROUNDS, MIN_ROUNDS, MIN_ROUNDS_PER_LAYOUT, is_shown_slower, looks_slower, needs_rounds,
};
pub use series_changes::{LevelShift, SeriesChanges};
pub use sides::{PairError, Sides};
pub use spreadsheet::write_rows;
pub use verdict::Verdict;
pub use warning::{Place, Warning, WarningCode};
