//! The constants that tell noise from change, each with its reason. Sizes are logarithms, so 0.2 is about 20%.
//!
//! What counts as a disturbed run is with the model's `Timeline`. Score a change with `benchmarks/noise.py`.

// One series

/// A median counts only up to its usual distance from the run's best sample. But a wider gap that most of this
/// many neighbouring runs share is the benchmark's own, and no burst.
pub const GAP_NEIGHBOURS: usize = 21;
/// Only a gap of this many times the usual is worth a look at those neighbours.
pub const WIDE_GAP_MULTIPLE: f64 = 2.0;

// Bursts that hit all of a benchmark's samples

/// A burst stands out from the median of this many points around it, so it may last for two runs.
pub const BURST_NEIGHBOURS: usize = 5;
/// It does so by this many times the series' usual noise.
pub const BURST_NOISE_MULTIPLE: f64 = 4.0;
/// A size of burst is common if one calm run in this many has one.
pub const RUNS_PER_BURST: usize = 6;
/// And if one benchmark in this many has had one.
pub const SERIES_PER_BURST: usize = 6;
/// However common bursts are, `check` fails a calm run that is slower by more than this, which is 90%.
pub const MAX_EXCUSED_BURST: f64 = 0.64;
/// A disturbed run with at most one such timing in this many is taken to have had bursts, and no more.
pub const TIMINGS_PER_LONE_BURST: usize = 20;
/// A step that is no larger than the machine's bursts must hold for this many points.
pub const POINTS_BEYOND_A_BURST: usize = 4;

// Scatter that is usual for the machine

/// Less scatter than this delays no step.
pub const HARMLESS_SCATTER: f64 = 0.04;
/// A step as large as the runs' scatter must hold for this many points, and one of half the size for twice as many.
pub const POINTS_PER_SCATTER: f64 = 8.0;
/// But none must hold for more than this.
pub const MAX_POINTS_FOR_SCATTER: f64 = 20.0;

// Disturbed runs

/// What the suite as a whole did is taken from at most this many timings, spread evenly over it.
pub const MAX_WITNESSES: usize = 300;
/// A series' level before a disturbed run is the median of this many calm points.
pub const REFERENCE_POINTS: usize = 3;
/// In a disturbed run, noise may have slowed any one benchmark by this much, whatever it did to the others.
pub const MIN_REACH: f64 = 0.2;
/// That is on top of what it did to the worst tenth of the suite, and of this many times the run's scatter.
pub const REACH_PER_SCATTER: f64 = 2.0;
/// A slowdown of more than this, which is twentyfold, is noise only in a series where noise has done it before.
pub const MAX_REACH: f64 = 3.0;
/// On a machine with bursts, the reach is at least this many times a common one.
pub const REACH_PER_BURST: f64 = 1.5;
/// Noise may outdo what it has done to a series before by this factor.
pub const PRECEDENT_MARGIN: f64 = 1.2;
/// Disturbed runs show a step once this many in a row are beyond the reach of noise.
pub const POINTS_BEYOND_REACH: usize = 3;

// Moods

/// In fewer timings, what moves them all may as well be code that they share.
pub const MIN_TIMINGS_FOR_MOODS: usize = 8;
/// A machine whose moods span less than this has none.
pub const MIN_MOOD_RANGE: f64 = 0.02;
/// A spell of up to this many points stands out from its neighbours. A longer one is a level.
pub const MAX_SPELL_POINTS: usize = 10;
/// The moods' range leaves out the slowest and the fastest spell, and one more for each this many points.
pub const POINTS_PER_FREAK_MOOD: usize = 30;
/// A step of the whole suite is no mood if it is this many times the moods' range.
pub const BEYOND_MOODS: f64 = 1.5;
/// Once it has held for more than this many points, less will do, by the square root of its length.
pub const PASSING_MOOD_POINTS: f64 = 8.0;
/// One benchmark may feel a mood this many times as much as the suite does.
pub const MAX_MOOD_SENSITIVITY: f64 = 2.0;
/// What the suite did at one series' step is taken from this many points on each side.
pub const POINTS_BESIDE_A_MOOD: usize = 15;
/// This many points on each side of a step of the suite keep their values, since each series may step at
/// another of them.
pub const SUITE_STEP_MARGIN: usize = 2;
