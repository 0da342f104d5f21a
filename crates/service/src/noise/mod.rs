//! Tells the machine's doing from the code's, before anything looks for changes or judges a run.
//!
//! Noise only ever slows a benchmark, and it does so in three ways:
//!
//! - A burst hits some samples of one benchmark. Its best sample then still shows its level (`series`). One that
//!   hits all of them shows only in that it passes (`bursts`).
//! - Other work disturbs a whole run, whose samples scatter far more than usual. Such a run is left out, unless
//!   a result is beyond what the noise can have done (`conditions`).
//! - The machine is slower for a while without any scatter, as when its clock is throttled. That is a *mood*,
//!   which moves the whole suite and passes (`moods`).
//!
//! A *cost* is the logarithm of a value, with its sign turned for a rate, so that more is always worse.

mod bursts;
mod conditions;
mod moods;
mod series;
pub mod tuning;

pub use self::conditions::{Conditions, Disturbance};
pub use self::series::{Reading, Readings, Source, shared_cost};
