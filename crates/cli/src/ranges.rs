//! What `bisect` and `backfill` share: the flags for measuring many commits.

use std::time::Duration;

use anyhow::Result;
use perftrail_bench::Policy;
use perftrail_measure::{Mode, Options};
use regex::Regex;

use crate::gating::percent;
use crate::measuring::{MeasuringArgs, ModeArgs};

/// Lower than a gate's, since a search has neighbouring commits to tell a step from an odd build.
const TIMED_THRESHOLD: f64 = 3.0;
const COUNTED_THRESHOLD: f64 = 1.0;
/// A command runs the whole suite in each round, so it gets this many times a harness's budget.
const COMMAND_BUDGET_FACTOR: u32 = 4;

/// The flags that say what is measured at each commit, and how.
#[derive(clap::Args)]
pub struct RangeArgs {
    /// Only benchmarks whose Name or pkg.Name matches
    #[arg(long, value_name = "REGEX", value_parser = Regex::new)]
    pub filter: Option<Regex>,
    /// The least slowdown that counts [default: 3, or 1 for instructions]
    #[arg(long, env = "PERFTRAIL_THRESHOLD", value_name = "PERCENT", value_parser = positive_percent)]
    threshold: Option<f64>,
    #[command(flatten)]
    mode: ModeArgs,
    /// What runs all the benchmarks once [default: the harness runs them one at a time]
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    pub measuring: MeasuringArgs,
}

impl RangeArgs {
    /// Refuses flags that do not go together. `budget` is the default for a harness. `is_counted` makes a harness
    /// count instructions, whatever the mode.
    pub fn options<'a>(
        &'a self,
        policy: &'a Policy,
        budget: Duration,
        is_counted: bool,
    ) -> Result<Options<'a>> {
        let options = self.measuring.options(&self.command, None, policy);
        let mode = if is_counted && !options.has_own_command() { Mode::Instructions } else { self.mode.mode };
        self.measuring.check(&self.command, mode)?;
        let factor = if options.has_own_command() { COMMAND_BUDGET_FACTOR } else { 1 };
        let threshold = if mode == Mode::Instructions { COUNTED_THRESHOLD } else { TIMED_THRESHOLD };
        Ok(Options {
            mode,
            budget: self.measuring.budget.unwrap_or(budget * factor),
            threshold_percent: self.threshold.unwrap_or(threshold),
            filter: self.filter.as_ref(),
            ..options
        })
    }
}

fn positive_percent(text: &str) -> Result<f64, &'static str> {
    percent(text).ok().filter(|percent| *percent > 0.0).ok_or("write a percentage above 0, like 3 or 1.5")
}
