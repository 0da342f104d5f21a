//! Changes and amounts in the words that the terminal, the pages and the webhook share.

use perftrail_bench::readable;
use perftrail_profile::Unit;
use perftrail_store::{Kind, Run};
use perftrail_text::grouped;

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

pub fn commit_range(change: &Change) -> String {
    let previous = change
        .previous_commit
        .as_deref()
        .map_or(String::new(), |previous| format!("{}..", readable::commit(previous)));
    format!("{previous}{}", readable::commit(&change.commit))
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
