//! What `compare`, `check` and `measure` share: the gate, and telling the pull request.

use anyhow::{Context, Result};
use perftrail_bench::{Comparison, Gate, GateOutcome, SeriesKey, Verdict};
use perftrail_ci::{CommentOutcome, append_step_summary, has_step_summary, upsert_comment};
use perftrail_profile::diff::Diff;
use perftrail_text::count;

use crate::exit::Exit;
use crate::output::gate::{exit_code, failure_reason};
use crate::output::{self, pull_request};

/// The threshold of `check` and `measure`, in percent. Two builds of the same code can differ by a few.
pub const DEFAULT_THRESHOLD: f64 = 5.0;

/// The flags that say which results fail a job, and whether the pull request hears of them.
#[derive(clap::Args)]
#[command(next_help_heading = "Gate")]
pub struct GateArgs {
    /// Fail on a regression larger than this [default for check and measure: 5]
    #[arg(
        long,
        env = "PERFTRAIL_THRESHOLD",
        value_name = "PERCENT",
        value_parser = percent,
        allow_negative_numbers = true
    )]
    threshold: Option<f64>,
    /// Fail on these verdicts [default: regressed,failed]
    #[arg(long, env = "PERFTRAIL_FAIL_ON", value_name = "VERDICTS", value_delimiter = ',')]
    fail_on: Vec<Verdict>,
    /// Keep one comment on the pull request up to date; jobs with different NAMEs get one each
    #[arg(
        long,
        env = "PERFTRAIL_GITHUB_COMMENT",
        value_name = "NAME",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "benchmarks"
    )]
    github_comment: Option<String>,
}

impl GateArgs {
    /// None if neither a flag nor `default_threshold` asks for a gate.
    pub fn to_gate(&self, default_threshold: Option<f64>) -> Option<Gate> {
        self.gate_failing_on(&self.fail_on, default_threshold)
    }

    /// In a measurement, `inconclusive` means a possible regression. Whoever refuses that refuses a proven one
    /// too, and a benchmark that failed.
    pub fn to_measuring_gate(&self, default_threshold: f64) -> Option<Gate> {
        let mut fail_on = self.fail_on.clone();
        if fail_on.contains(&Verdict::Inconclusive) {
            fail_on.extend(Gate::DEFAULT_FAIL_ON);
        }
        self.gate_failing_on(&fail_on, Some(default_threshold))
    }

    fn gate_failing_on(&self, fail_on: &[Verdict], default_threshold: Option<f64>) -> Option<Gate> {
        let threshold = self.threshold.or(default_threshold);
        if threshold.is_none() && fail_on.is_empty() {
            return None;
        }
        let fail_on = if fail_on.is_empty() { &Gate::DEFAULT_FAIL_ON } else { fail_on }.to_vec();
        if self.threshold.is_some() && !fail_on.contains(&Verdict::Regressed) {
            output::warning("--threshold has no effect, since --fail-on does not list `regressed`");
        } else if fail_on.contains(&Verdict::Inconclusive) && !fail_on.contains(&Verdict::Regressed) {
            output::warning("a regression will pass, since --fail-on does not list `regressed`");
        }
        Some(Gate { threshold_percent: threshold.unwrap_or(0.0), fail_on })
    }

    /// Applies the gate, and returns the exit code. It also reports to GitHub, since a failed job runs no
    /// further step that could.
    pub fn conclude(
        &self,
        gate: Option<&Gate>,
        comparison: &Comparison,
        diffs: &[(SeriesKey, Diff)],
    ) -> Result<Exit> {
        let mut exit = Exit::Done;
        if let Some(gate) = gate {
            let outcome = gate.evaluate(&comparison.results);
            if let Some(reason) = failure_reason(gate, &outcome) {
                output::status(format_args!("The gate failed: {reason}"));
            }
            if let GateOutcome::Undecided(number) = outcome {
                output::status(format_args!("The gate is undecided on {}", count(number, "result")));
            }
            exit = exit_code(&outcome);
        }
        if self.github_comment.is_some() || has_step_summary() {
            self.report_to_github(&pull_request::report(comparison, gate, diffs))?;
        }
        Ok(exit)
    }

    /// Writes the job's summary if there is one, and the pull request's comment if that was asked for.
    pub fn report_to_github(&self, markdown: &str) -> Result<()> {
        if let Err(error) = append_step_summary(markdown) {
            output::warning(format_args!("cannot write GitHub's step summary: {error}"));
        }
        let Some(name) = &self.github_comment else { return Ok(()) };
        match upsert_comment(name, markdown).context("the comment was not delivered")? {
            CommentOutcome::Written => {}
            CommentOutcome::NoPullRequest => {
                output::warning("no comment was written, since this is no pull request on GitHub Actions");
            }
            CommentOutcome::ReadOnlyToken => output::warning(
                "no comment was written, since the token may only read, as on a fork; \
                 otherwise give the job `pull-requests: write`",
            ),
        }
        Ok(())
    }
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => Err("write a percentage of 0 or more, like 5 or 2.5"),
    }
}
