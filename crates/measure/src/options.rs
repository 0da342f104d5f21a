//! What to measure, and for how long.

use std::path::Path;
use std::time::Duration;

use perftrail_bench::{MIN_COUNTED_ROUNDS, MIN_ROUNDS, Policy};
use regex::Regex;

/// The settings of one measurement. Each command runs in a side's counterpart of the current folder.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The program that runs the benchmarks once, and its arguments. In them, `{undecided}` becomes a
    /// regular expression for the benchmarks that still need rounds. For [`HarnessKind::Command`] it is
    /// the program to time. If it is empty, a harness runs the benchmarks.
    pub command: &'a [String],
    /// Without this and without a command, the harness is recognised from the project's files.
    pub harness: Option<HarnessKind>,
    pub mode: Mode,
    /// A shell script that runs once on each side, before the first round.
    pub build_script: Option<&'a str>,
    /// A shell script that writes a profile to `{profile}`. It runs once on each side, after the last round.
    pub profile_script: Option<&'a str>,
    /// Whether the results are kept. Then the profile script always runs, and benchmarks that are judged
    /// by duets also run alone, so that a history gets their true times.
    pub is_kept: bool,
    /// The file or folder that the command writes its results to; without one, its standard output is read.
    /// It is deleted before each run, so it must be a relative path that stays below the current folder.
    pub results: Option<&'a Path>,
    /// Once there are enough rounds for a verdict, none starts that would end later than this.
    pub budget: Duration,
    /// The size of regression that the rounds should either show or rule out.
    pub threshold_percent: f64,
    pub policy: &'a Policy,
    /// Only the benchmarks that match are run and judged.
    pub filter: Option<&'a Regex>,
}

impl Options<'_> {
    /// Whether the user's command runs the whole suite, so that no harness is needed.
    pub fn has_own_command(&self) -> bool {
        self.harness.is_none() && !self.command.is_empty()
    }
}

/// A way to build, list and run benchmarks that perftrail knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum HarnessKind {
    Go,
    Criterion,
    Pytest,
    GoogleBenchmark,
    /// Any program, as a single benchmark.
    Command,
}

/// What is measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    Time,
    Instructions,
}

impl Mode {
    /// Fewer rounds give no verdict, so the budget does not cut them short.
    pub(crate) fn min_rounds(self) -> usize {
        if self == Self::Instructions { MIN_COUNTED_ROUNDS } else { MIN_ROUNDS }
    }
}
