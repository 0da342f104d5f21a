//! Statistics on plain numbers: no benchmarks, no files, no randomness.
//!
//! - One sample: [`median`], [`median_interval`], [`mode`] and [`geomean`].
//! - Two samples: [`Bootstrap`] gives an interval for the ratio of their medians, and [`mann_whitney_p`],
//!   [`trimmed_means_test`] and [`paired_p`] test whether they differ.
//! - Pairs that keep coming: a [`ConfidenceSequence`] may be looked at after each one.
//! - A suite of samples: [`benjamini_hochberg_cutoff`] corrects for many tests, and [`SerialCorrelation`]
//!   for a machine whose speed wanders.
//! - A series over time: [`detect_changes`] finds its [`Step`]s and [`Drift`]s.
//! - A line of commits that can be measured: [`search`] finds where it steps up.
//! - More values than can be kept: a [`Sketch`] gives their percentiles.
//!
//! Samples are slices of finite values, never empty, and sorted ascending where a parameter is
//! called `sorted`, `baseline` or `experiment`. `docs/statistics.md` describes the methods for users.
//! Internal to perftrail: no stable Rust API.

mod bootstrap;
mod changes;
mod discoveries;
mod distributions;
mod mann_whitney;
mod ratio_quantiles;
pub mod search;
mod sequential;
mod serial;
mod sketch;
mod summary;
mod trimmed;

pub use bootstrap::{Bootstrap, RatioInterval};
pub use changes::{Changes, Drift, Place, Step, detect_changes, usual_noise};
pub use discoveries::benjamini_hochberg_cutoff;
pub use distributions::{student_critical, student_two_sided};
pub use mann_whitney::{mann_whitney_p, smallest_p};
pub use sequential::{ConfidenceSequence, NoisePrior, Tuning};
pub use serial::SerialCorrelation;
pub use sketch::Sketch;
pub use summary::{MIN_SAMPLES_FOR_INTERVAL, geomean, median, median_interval, median_of, mode};
pub use trimmed::{TrimmedTest, paired_p, trimmed_means_test};

/// The smallest relative change of a timing that counts as one. Code alignment and the state of the
/// machine move timings by this much on their own. Verdicts, the inbox and causes all use this floor.
pub const NOISE_FLOOR: f64 = 0.02;
