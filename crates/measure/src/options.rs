//! What to measure, and for how long.

use std::path::Path;
use std::time::Duration;

use perftrail_bench::Policy;
use regex::Regex;

/// The settings of one measurement. Each command runs in a side's counterpart of the current folder.
pub struct Options<'a> {
    /// The program that runs the benchmarks once, and its arguments. In them, `{undecided}` becomes a
    /// regular expression for the benchmarks that still need rounds.
    pub command: &'a [String],
    /// A shell script that runs once on each side, before the first round.
    pub build_script: Option<&'a str>,
    /// A shell script that writes a profile to `{profile}`. It runs once on each side, after the last round.
    pub profile_script: Option<&'a str>,
    /// Whether to profile even if nothing regressed, as is worthwhile when the results are kept.
    pub always_profile: bool,
    /// The file or folder that the command writes its results to; without one, its standard output is read.
    /// It is deleted before each run, so it must be a relative path that stays below the current folder.
    pub results: Option<&'a Path>,
    /// Once there are enough rounds for a verdict, none starts that would end later than this.
    pub budget: Duration,
    /// The size of regression that the rounds should either show or rule out.
    pub threshold_percent: f64,
    pub policy: &'a Policy,
    /// Only the benchmarks that match are judged, so the others never ask for another round.
    pub filter: Option<&'a Regex>,
}
