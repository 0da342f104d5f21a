//! The warnings about a comparison as a whole, a function for each. Readers warn about single lines.

use perftrail_stats::MIN_SAMPLES_FOR_INTERVAL;
use perftrail_text::count;

use crate::judge::MIN_SAMPLES;
use crate::processes::{Design, Designs, MIN_CHANGE_WITHIN_PROCESSES, MIN_PROCESSES};
use crate::quote;
use crate::results::Results;
use crate::row::Row;
use crate::trouble::FailureKind;
use crate::unit::Units;
use crate::verdict::Verdict;
use crate::warning::{Warning, WarningCode};

/// A wandering machine is worth a warning once it inflates the variance of timings by this factor.
const NOTABLE_INFLATION: f64 = 1.3;

pub fn different_machines(baseline: &Results, experiment: &Results) -> Vec<Warning> {
    let shown = |value: Option<&str>| match value {
        Some(value) => format!("`{}`", quote::name(value)),
        None => "not stated".to_owned(),
    };
    let mut warnings = Vec::new();
    for key in ["goos", "goarch", "cpu", "machine"] {
        if baseline.setting(key) != experiment.setting(key) {
            let message = format!(
                "`{key}` is {} in the baseline but {} in the experiment; \
                 differences may come from the machine",
                shown(baseline.setting(key)),
                shown(experiment.setting(key))
            );
            warnings.push(Warning::new(WarningCode::DifferentConfiguration, message));
        }
    }
    warnings
}

pub fn different_baseline(baseline: &Results, experiment: &Results) -> Option<Warning> {
    let measured = baseline.commit_as_baseline()?;
    let intended = experiment.setting("baseline-commit")?;
    if measured == intended {
        return None;
    }
    let message = format!(
        "the baseline is commit `{}`, but the experiment names `{}` as its baseline",
        quote::name(measured),
        quote::name(intended)
    );
    Some(Warning::new(WarningCode::DifferentConfiguration, message))
}

pub fn cut_off_logs(experiment: &Results) -> impl Iterator<Item = Warning> {
    experiment.failures.iter().filter(|failure| failure.kind == FailureKind::CutOff).map(|failure| {
        let message = format!("{}; was the run killed, or the log cut off?", failure.reason);
        Warning::at(&failure.place, WarningCode::CutOff, message)
    })
}

/// The baseline's failures are no fault of the experiment, so they are warnings and not verdicts.
pub fn baseline_failures(baseline: &Results) -> impl Iterator<Item = Warning> {
    let aborts = baseline.aborts.iter().filter(|abort| abort.fails_the_run()).map(|abort| {
        let message = format!("the baseline's run did not finish: {}", abort.reason);
        Warning::at(&abort.place, WarningCode::BaselineFailed, message)
    });
    let failures = baseline.failures.iter().map(|failure| {
        let name = quote::name(failure.name().or(failure.pkg.as_deref()).unwrap_or_default());
        let message = format!("{name} failed in the baseline: {}", failure.reason);
        Warning::at(&failure.place, WarningCode::BaselineFailed, message)
    });
    failures.chain(aborts)
}

pub fn inexact_counters(rows: &[Row], units: &Units) -> impl Iterator<Item = Warning> {
    let varies = |row: &&Row| row.baseline.iter().chain(&row.experiment).any(|side| side.low != side.high);
    let is_assumed_exact =
        |row: &&Row| units.get(&row.unit).is_some_and(|unit| unit.facts.is_assumed_exact());
    rows.iter().filter(is_assumed_exact).filter(varies).map(|row| {
        let message = format!(
            "{} of {} varies although the unit has assume=exact; its commonest value is used",
            quote::word(&row.unit),
            quote::name(&row.name)
        );
        Warning::new(WarningCode::InexactCounter, message)
    })
}

/// The remedy depends on the harness. Go's results are the only ones that have no designs.
pub fn too_few_samples(rows: &[Row], designs: &Designs, has_summaries: bool) -> Option<Warning> {
    let problem = shortage_of_samples(rows)?;
    if has_summaries {
        let message = format!(
            "{problem}; the harness keeps only a summary of each run, \
             so give the results of six runs for each side"
        );
        return Some(Warning::new(WarningCode::SummaryOnly, message));
    }
    let remedy = if designs.is_empty() { "run with -count 10" } else { "run the benchmarks more often" };
    Some(Warning::new(WarningCode::TooFewSamples, format!("{problem}; {remedy}")))
}

/// Says how many results lack a verdict, or else how many lack an interval.
fn shortage_of_samples(rows: &[Row]) -> Option<String> {
    let without_verdict = rows.iter().filter(|row| row.verdict == Verdict::Inconclusive).count();
    if without_verdict > 0 {
        return Some(format!(
            "too few samples to judge {}: a verdict needs {MIN_SAMPLES} a side, \
             an interval {MIN_SAMPLES_FOR_INTERVAL}",
            count(without_verdict, "result")
        ));
    }
    let without_interval = rows.iter().filter(|row| lacks_interval(row)).count();
    if without_interval > 0 {
        return Some(format!(
            "too few samples for the median's interval in {}: it needs {MIN_SAMPLES_FOR_INTERVAL} a side",
            count(without_interval, "result")
        ));
    }
    None
}

fn lacks_interval(row: &Row) -> bool {
    let (Some(baseline), Some(experiment)) = (row.baseline, row.experiment) else { return false };
    row.verdict != Verdict::Failed && (baseline.low.is_none() || experiment.low.is_none())
}

pub fn few_processes(rows: &[Row], designs: &Designs) -> Option<Warning> {
    if designs.is_empty() {
        return None;
    }
    let is_affected = |row: &&Row| {
        row.medians().is_some()
            && row.verdict != Verdict::Inconclusive
            && matches!(designs.get(&row.key()), Some(Design::FewProcesses))
    };
    let affected = rows.iter().filter(is_affected).count();
    if affected == 0 {
        return None;
    }
    let message = format!(
        "fewer than {MIN_PROCESSES} processes a side measured {}, which hides the noise between runs, \
         so only a change of {:.0}% counts; \
         give a folder with the results of {MIN_PROCESSES} runs for each side, or use `perftrail measure`",
        count(affected, "result"),
        100.0 * MIN_CHANGE_WITHIN_PROCESSES
    );
    Some(Warning::new(WarningCode::FewProcesses, message))
}

pub fn machine_drift(units: &Units) -> Option<Warning> {
    let timings = units.get("sec/op")?;
    let is_notable = timings.correlation.variance_inflation() >= NOTABLE_INFLATION;
    let message = "the machine's speed wandered during the runs, so verdicts on timings are stricter; \
                   alternate the two sides to cancel it";
    is_notable.then(|| Warning::new(WarningCode::MachineDrift, message.to_owned()))
}
