//! Settles what single runs have flagged: by saying how to measure it, or with `check --confirm` by doing so.

use std::collections::HashMap;

use anyhow::Result;
use perftrail_bench::{
    Comparison, Gate, Policy, Row, Verdict, Warning, WarningCode, filter_for, involves_time, measure_command,
};
use perftrail_measure::{Checkouts, Interrupted, Measurement, Options, Runner, measure};
use perftrail_text::count;
use regex::Regex;

use crate::measuring::{MeasuringArgs, announce, as_inputs, explain_with_patch, patch_if_needed};
use crate::output;
use crate::progress::Terminal;

/// What it takes to measure the checkout against its baseline.
pub struct Confirmation<'a> {
    pub args: &'a MeasuringArgs,
    pub command: &'a [String],
    pub baseline: &'a str,
    pub gate: &'a Gate,
    pub policy: &'a Policy,
}

/// Whether a result is a slowdown beyond the threshold that a burst of noise could have made.
fn is_flagged(row: &Row, gate: &Gate) -> bool {
    let is_beyond_threshold = row.is_worse() && 100.0 * row.distance() > gate.threshold_percent;
    (matches!(row.verdict, Verdict::Regressed | Verdict::Suspect) || is_unjudged(row))
        && is_beyond_threshold
        && involves_time(&row.unit)
        && row.muted.is_none()
}

/// Unlike a result that `measure` left undecided, this one rules out no slowdown of any size.
fn is_unjudged(row: &Row) -> bool {
    row.verdict == Verdict::Inconclusive && row.detectable.is_none()
}

/// Whether noise on the machine has kept a slowdown beyond the threshold from being judged.
pub fn is_hidden_by_noise(comparison: &Comparison, gate: &Gate) -> bool {
    comparison.warnings.iter().any(|warning| warning.code == WarningCode::DisturbedMachine)
        && comparison.results.iter().any(|row| is_unjudged(row) && is_flagged(row, gate))
}

/// After a gate failed on timings of single runs, prints the command that tells them from noise.
pub fn suggest_measuring(gate: Option<&Gate>, comparison: &Comparison, baseline: Option<&str>) {
    let Some(gate) = gate else { return };
    let is_said = comparison.warnings.iter().any(|warning| warning.code == WarningCode::DisturbedMachine);
    let failing: Vec<_> =
        comparison.results.iter().filter(|row| gate.counts(row) && is_flagged(row, gate)).collect();
    if !failing.is_empty() && !is_said {
        output::status(format_args!(
            "Single runs cannot tell that from a burst of noise; this can: {}",
            measure_command(failing, baseline)
        ));
    }
}

impl Confirmation<'_> {
    /// Replaces each flagged result by a measured one. Where that fails, its verdict stands, with a warning.
    pub fn apply(&self, comparison: &mut Comparison) {
        let flagged: Vec<_> = comparison.results.iter().filter(|row| is_flagged(row, self.gate)).collect();
        if flagged.is_empty() {
            return;
        }
        output::status(format_args!("Confirming {}", count(flagged.len(), "result")));
        let problem = match self.measure(&filter_for(flagged)) {
            Ok(measured) => self.replace_flagged(comparison, measured),
            Err(error) if error.is::<Interrupted>() => {
                let message = "confirming was interrupted, so the verdicts of the single run stand";
                comparison.warnings.push(Warning::new(WarningCode::Unfinished, message.to_owned()));
                None
            }
            Err(error) => Some(format!("nothing was measured again, so the verdicts stand: {error:#}")),
        };
        comparison.warnings.extend(problem.map(|message| Warning::new(WarningCode::Unconfirmed, message)));
        if !is_hidden_by_noise(comparison, self.gate) {
            comparison.warnings.retain(|warning| warning.code != WarningCode::DisturbedMachine);
        }
        comparison.update_totals();
    }

    fn measure(&self, filter: &str) -> Result<Comparison> {
        let filter = Regex::new(filter)?;
        let runner = Runner::new(self.args.timeout)?;
        let terminal = Terminal::default();
        let checkouts = Checkouts::new(self.baseline, &terminal)?;
        announce(&checkouts);
        let options = Options {
            filter: Some(&filter),
            ..self.args.options(self.command, Some(self.gate), self.policy)
        };
        let Measurement { mut comparison, logs, folders, ending, .. } =
            measure(&options, &checkouts, &runner, &terminal)?;
        ending.into_result()?;
        let inputs = as_inputs(logs, &folders)?;
        let patch = patch_if_needed(&comparison, &inputs, [&checkouts.baseline, checkouts.experiment()]);
        explain_with_patch(&mut comparison, &inputs, patch.as_deref());
        Ok(comparison)
    }

    /// Returns a message if some flagged results are not among the measured ones.
    fn replace_flagged(&self, comparison: &mut Comparison, measured: Comparison) -> Option<String> {
        let is_measured = |row: &&Row| !matches!(row.verdict, Verdict::Added | Verdict::Removed);
        let by_key: HashMap<_, _> =
            measured.results.iter().filter(is_measured).map(|row| (row.key(), row)).collect();
        let mut missed = 0;
        for row in comparison.results.iter_mut().filter(|row| is_flagged(row, self.gate)) {
            match by_key.get(&row.key()) {
                Some(&other) => {
                    let note = other.note.clone().or(Some("measured again".into()));
                    let earlier_cause =
                        if other.verdict == Verdict::Regressed { row.cause.take() } else { None };
                    let cause = other.cause.clone().or(earlier_cause);
                    *row = Row { note, cause, history: row.history.take(), ..other.clone() };
                }
                None => missed += 1,
            }
        }
        let is_undecided = |warning: &Warning| warning.code == WarningCode::Undecided;
        comparison.warnings.extend(measured.warnings.into_iter().filter(is_undecided));
        (missed > 0).then(|| {
            format!(
                "the verdicts of {} stand, since the harness has no such benchmark on both sides; \
                 give the command that made the results after `--`",
                count(missed, "result")
            )
        })
    }
}
