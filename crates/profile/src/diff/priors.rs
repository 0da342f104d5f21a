//! How likely each kind of change is before the samples are looked at. Each figure is a factor on the odds,
//! where 1 stands for a change in the own code of an ordinary function.

// What changed within a function.
pub const OWN_CODE: f64 = 1.0;
pub const NEW_CALLS: f64 = 0.7;
pub const MORE_CALLS_OF_A_LIBRARY: f64 = 0.5;
pub const MORE_CALLS_OF_ONE: f64 = 0.2;
pub const MORE_OF_EVERYTHING: f64 = 0.6;
pub const GOT_FASTER: f64 = 0.15;

// The chance that an edit changes a further part too.
pub const FURTHER_CALLEE: f64 = 0.1;
pub const FURTHER_OWN_PART: f64 = 0.4;
/// A further part could as well be a change in a second function, so it counts for at most this factor.
pub const MAX_FURTHER_FACTOR: f64 = 40.0;
/// It counts for less where the callee that grew could be the whole cause.
pub const MAX_FACTOR_BESIDE_CALLEE: f64 = 10.0;

// Which function changed.
/// That an entry point makes more calls.
pub const ENTRY_POINT: f64 = 0.2;
pub const HARNESS: f64 = 0.02;
pub const LIBRARY: f64 = 0.1;
/// A function that only the experiment shows may be new, or have been too cheap to show. But it may also be
/// untouched, and only be called now. That is likelier in another file than its caller's.
pub const NEW_BESIDE_CALLER: f64 = 2.0;
pub const NEW_ELSEWHERE: f64 = 1.2;
pub const NEW_BELOW_NEW: f64 = 0.3;
/// There is no patch, but its lines show an edit.
pub const REWRITTEN: f64 = 10.0;
pub const UNEDITED_IN_EDITED_FILE: f64 = 0.003;
pub const UNEDITED: f64 = 0.0003;
/// That a measured slowdown is in no one function, and is spread evenly.
pub const SPREAD: f64 = 0.05;

/// The density of the factor that brings two profiles of unknown work to one scale, unscaled.
///
/// Half of the time the work is equal, and the factor is just the machine's speed.
pub fn of_scale(factor: f64) -> f64 {
    /// Standard deviations of the factor's logarithm.
    const SPEED_SPREAD: f64 = 0.35;
    const WORK_SPREAD: f64 = 1.5;
    let density = |spread: f64| (-(factor.ln() / spread).powi(2) / 2.0).exp() / spread;
    (density(SPEED_SPREAD) + density(WORK_SPREAD)).max(f64::MIN_POSITIVE)
}
