//! Changes and amounts in the words that the terminal, the pages and the webhook share.

use perftrail_bench::readable;
use perftrail_profile::Unit;
use perftrail_profile::diff::{Diff, Per};
use perftrail_store::{Kind, Run};
use perftrail_text::grouped;

use crate::explain::Impact;
use crate::history::Change;

pub fn amount(value: i64, unit: Unit) -> String {
    match unit {
        Unit::Ns => readable::value(value as f64 / 1e9, "sec"),
        Unit::Bytes => readable::value(value as f64, "B"),
        Unit::Objects | Unit::Samples => readable::value(value as f64, ""),
    }
}

/// Like `Checksum-8 sec/op +38.0%, and 19 more`.
pub fn headline(change: &Change) -> String {
    let Some(worst) = change.series.first() else { return "no run has come for a while".to_owned() };
    if let Some(step) = &change.production {
        return format!("{} {} in production", short_name(&step.function.name), readable::ratio(step.ratio));
    }
    let size = match worst.ratio {
        Some(ratio) => format!(" {}", readable::ratio(ratio)),
        None if matches!(change.kind, Kind::Failure | Kind::Missing) => String::new(),
        None => " from 0".to_owned(),
    };
    let more = if change.series.len() > 1 {
        format!(", and {} more", grouped(change.series.len() as u64 - 1))
    } else {
        String::new()
    };
    format!(
        "{} {}{size}{more}{}",
        worst.name,
        worst.unit,
        if change.machine_may_be_the_cause {
            " (nearly all moved: the machine may be the cause)"
        } else {
            ""
        }
    )
}

/// In production, the releases.
pub fn commit_range(change: &Change) -> String {
    if let Some(step) = &change.production {
        return Vec::from_iter(step.previous_release.iter().chain(&step.release).cloned()).join(" → ");
    }
    let previous = change
        .previous_commit
        .as_deref()
        .map_or(String::new(), |previous| format!("{}..", readable::commit(previous)));
    format!("{previous}{}", readable::commit(change.commit.as_deref().unwrap_or_default()))
}

/// What a run found, or why it does not count.
pub fn outcome(run: &Run) -> String {
    match (&run.retracted, &run.summary) {
        (Some(_), _) => "retracted".to_owned(),
        (None, Some(summary)) if run.imported => format!("{} imported", summary.total),
        (None, Some(summary)) if run.metadata.baseline_commit.is_none() => {
            format!("{} recorded, {} failed", summary.added, summary.failed)
        }
        (None, Some(summary)) => readable::summary(summary),
        (None, None) => "logs damaged".to_owned(),
    }
}

/// Go's names without the folders of their import path.
pub fn short_name(name: &str) -> &str {
    let head = name.split(['[', '(', ' ', ':']).next().unwrap_or(name);
    head.rfind('/').filter(|slash| head[*slash..].contains('.')).map_or(name, |slash| &name[slash + 1..])
}

/// Like "`catalog.Checksum` explains 91% of +38%".
pub fn verdict(diff: &Diff) -> String {
    let overall = if diff.baseline > 0.0 {
        readable::ratio(diff.experiment / diff.baseline)
    } else {
        "the rise from 0".to_owned()
    };
    match diff.cause() {
        Some(cause) => format!(
            "`{}` explains {:.0}% of {overall}",
            perftrail_text::excerpt(short_name(&cause.function.name), 200),
            100.0 * cause.share.unwrap_or(0.0)
        ),
        None => format!(
            "No clear cause: no function stands out from sampling error and the others ({overall} in all)"
        ),
    }
}

/// A value of a diff. A benchmark's times are measured, whatever its profile counts.
pub fn diff_amount(diff: &Diff, value: f64) -> String {
    match (diff.sample_type.unit, diff.per) {
        (Unit::Ns, _) | (Unit::Samples, Per::Operation) => readable::value(value / 1e9, "sec"),
        (Unit::Bytes, _) => readable::value(value, "B"),
        (Unit::Objects | Unit::Samples, _) => readable::value(value, ""),
    }
}

pub fn diff_basis(diff: &Diff) -> String {
    let basis = match diff.per {
        Per::Operation => "Values are per operation",
        Per::Transaction => "Values are per transaction",
        Per::Baseline => "The experiment is scaled so that the typical function is unchanged",
    };
    format!("{basis}, from about {} and {} samples.", grouped(diff.samples[0]), grouped(diff.samples[1]))
}

pub fn impact(impact: &Impact) -> String {
    format!(
        "{:.1}% of production, so an estimated {:+.1}% there",
        100.0 * impact.share,
        100.0 * impact.estimate
    )
}
