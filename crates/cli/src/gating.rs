//! What `compare`, `check` and `measure` share: the gate, and telling the pull request.

use std::io::Write;

use anyhow::{Context, Result};
use perftrail_bench::{Comparison, Gate, GateOutcome, Verdict};
use perftrail_text::count;

use crate::metadata::ci::variable;
use crate::output::{self, pull_request};
use crate::{Exit, github};

const STEP_SUMMARY: &str = "GITHUB_STEP_SUMMARY";
/// Of `check` and `measure`. Two builds of the same code can differ by a few percent.
pub const DEFAULT_THRESHOLD: f64 = 5.0;

#[derive(clap::Args)]
#[command(next_help_heading = "Gate")]
pub struct GateArgs {
    /// Fail on a regression larger than this [default for check and measure: 5]
    #[arg(long, env = "PERFTRAIL_THRESHOLD", value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Fail on these verdicts [default: regressed,failed]
    #[arg(long, env = "PERFTRAIL_FAIL_ON", value_name = "VERDICTS", value_delimiter = ',')]
    fail_on: Vec<Verdict>,
    /// Keep one comment on the pull request up to date; jobs with different NAMEs get one each
    #[arg(long, env = "PERFTRAIL_GITHUB_COMMENT", value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "benchmarks")]
    github_comment: Option<String>,
}

impl GateArgs {
    /// None if neither a flag nor `default_threshold` asks for one.
    pub fn gate(&self, default_threshold: Option<f64>) -> Option<Gate> {
        let fail_on =
            if self.fail_on.is_empty() { Gate::DEFAULT_FAIL_ON.to_vec() } else { self.fail_on.clone() };
        if self.threshold.is_some() && !fail_on.contains(&Verdict::Regressed) {
            output::warning("--threshold has no effect, since --fail-on does not list `regressed`");
        }
        let threshold = self.threshold.or(default_threshold);
        (threshold.is_some() || !self.fail_on.is_empty())
            .then(|| Gate { threshold_percent: threshold.unwrap_or(0.0), fail_on })
    }

    /// Reports to GitHub first, since a failed job runs no further step.
    pub fn conclude(&self, gate: Option<&Gate>, comparison: &Comparison) -> Result<Exit> {
        let failure = gate.and_then(|gate| failure_of(gate, comparison));
        failure.iter().for_each(|(_, reason)| output::status(format_args!("The gate failed: {reason}")));
        if self.github_comment.is_some() || variable(STEP_SUMMARY).is_some() {
            self.announce(&pull_request::report(comparison, gate))?;
        }
        Ok(failure.map_or(Exit::Done, |(exit, _)| exit))
    }

    pub fn announce(&self, report: &str) -> Result<()> {
        if let Some(file) = variable(STEP_SUMMARY) {
            let append =
                || writeln!(std::fs::File::options().append(true).create(true).open(&file)?, "{report}");
            append().unwrap_or_else(|error| {
                output::warning(format_args!("cannot write GitHub's step summary: {error}"))
            });
        }
        self.github_comment
            .iter()
            .try_for_each(|name| github::comment(name, report))
            .context("the comment was not delivered")
    }
}

/// The exit code and the reason; none if the gate is passed.
pub fn failure_of(gate: &Gate, comparison: &Comparison) -> Option<(Exit, String)> {
    Some(match gate.evaluate(&comparison.results) {
        GateOutcome::Passed => return None,
        GateOutcome::Regressions(found) if gate.threshold_percent == 0.0 => {
            (Exit::Regression, count(found, "regression"))
        }
        GateOutcome::Regressions(found) => {
            (Exit::Regression, format!("{} beyond {}%", count(found, "regression"), gate.threshold_percent))
        }
        GateOutcome::OtherVerdicts(met) => (
            Exit::Unjudged,
            met.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect::<Vec<_>>().join(", "),
        ),
        GateOutcome::NothingJudged => (Exit::Unjudged, "no result could be judged".to_owned()),
    })
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .ok_or("write a percentage of 0 or more, like 5 or 2.5")
}
