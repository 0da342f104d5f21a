//! Reads the logs of one side, with a file for each format.
//!
//! # Adding a result format
//!
//! 1. Write a file here that parses the harness's output and gives it to a `Sink`: `add_process` for the
//!    samples of one process, `add_summary` where only one figure is kept, and `add_failure`. The sink
//!    converts units and drops bad values. `pytest.rs` is the shortest model for JSON, `libtest.rs` for text.
//! 2. Recognise the format by its content, since files can have any name. For JSON, add a telling key to
//!    `Marks` and an arm to `read`, both in `json.rs`. For text, call your line reader from
//!    `OtherHarnesses::read_line` in `lines.rs`.
//! 3. Put two real captures, `baseline.*` and `experiment.*`, in a new folder of `testdata/harnesses`, with
//!    their medians in `expected.json`. `crates/cli/tests/it/harnesses.rs` checks every such folder; raise
//!    its count of them. Test the format's pitfalls in this crate's `tests/it/harnesses.rs`.
//! 4. Name the harness in `HARNESSES` in `lines.rs`, which errors quote for text and JSON alike. Name it in
//!    the README too, and give it a row in `docs/comparing.md`.
//!
//! `perftrail rebuild` reads stored logs again, so a new reader must not change what an old log means,
//! except to correct it.
//!
//! # How a log is read
//!
//! This file sorts out the logs whose names say what they hold (`criterion`, `measurement`, `roachprod`).
//! Any other goes to `lines`, which offers each line to Go's readers and then to the rest.
//! `action_history` and `series` read whole histories, and have entry points of their own.

pub(crate) mod action_history;
mod criterion;
mod custom;
mod go_json;
mod go_line;
mod go_text;
mod google;
mod hyperfine;
mod jmh;
mod json;
mod json_documents;
mod libtest;
mod lines;
pub(crate) mod measurement;
mod pytest;
mod roachprod;
pub(crate) mod series;
mod series_table;
mod sink;
mod vitest;

use indexmap::IndexMap;
use perftrail_text::TextError;

use self::roachprod::Role;
use self::sink::Sink;
use crate::error::ReadError;
use crate::log::Log;
use crate::results::{FailureKind, Results};
use crate::warning::WarningCode;

/// Reads `logs` as one run. `label` is how messages refer to them all.
pub fn read(label: &str, logs: &[Log]) -> Result<Results, ReadError> {
    let mut results = Results::default();
    results.label = label.to_owned();
    let mut logs_by_pair = IndexMap::<Option<u32>, Vec<&Log>>::new();
    for log in logs {
        logs_by_pair.entry(Log::pair_in_name(&log.name)).or_default().push(log);
    }
    let mut last_skip_reason = None;
    for (pair, logs) in logs_by_pair {
        if let Some(pair) = pair {
            let mut process = Results::default();
            last_skip_reason = read_logs(&logs, &mut process)?.or(last_skip_reason);
            results.add_pair(pair, process)?;
        } else {
            last_skip_reason = read_logs(&logs, &mut results)?.or(last_skip_reason);
        }
    }
    if results.series.is_empty() {
        let cause = why_no_results(&results, logs, last_skip_reason);
        return Err(ReadError::NoResults { side: label.to_owned(), cause });
    }
    Ok(results)
}

/// Warns of each log that has no results, and returns the reason for the last of them.
fn read_logs(logs: &[&Log], results: &mut Results) -> Result<Option<String>, ReadError> {
    let criterion_folder = criterion::Folder::among(logs);
    let mut last_skip_reason = None;
    for log in logs {
        if let Some(folder) = &criterion_folder
            && criterion::is_folder_file(&log.name)
        {
            folder.read(log, &mut Sink { results, place: &log.place(None), pkg: "" })?;
            continue;
        }
        let samples_before = results.sample_count;
        let skip_reason = match read_by_role(log, results) {
            // Profiles and test binaries often lie beside the logs.
            Err(ReadError::Text { cause, .. })
                if matches!(cause, TextError::Binary | TextError::LineTooLong(1, _))
                    && results.sample_count == samples_before =>
            {
                Some(cause.to_string())
            }
            other => other?,
        };
        if let Some(reason) = skip_reason {
            let message = format!("no benchmark results: {reason}");
            results.warn(&log.place(None), WarningCode::SkippedFile, message);
            last_skip_reason = Some(reason);
        }
    }
    Ok(last_skip_reason)
}

/// Returns the reason if the log should have results, but has none.
fn read_by_role(log: &Log, results: &mut Results) -> Result<Option<String>, ReadError> {
    if measurement::is_measurement_log(&log.name) {
        return measurement::read_named(log, results);
    }
    match Role::of(&log.name) {
        Role::Results { pkg } => return lines::read_log(log, &pkg, results),
        Role::Metadata => roachprod::read_metadata(log, results)?,
        Role::FailureOutput(name) => roachprod::read_failure(log, name, results)?,
        Role::Durations => {}
    }
    Ok(None)
}

/// Chooses the most useful explanation of a side that has no results at all.
fn why_no_results(results: &Results, logs: &[Log], last_skip_reason: Option<String>) -> String {
    if let Some(failure) = results.failures.iter().find(|failure| failure.kind != FailureKind::CutOff) {
        return format!(
            "the run failed at {} ({}); fix that and run it again",
            failure.place, failure.reason
        );
    }
    if logs.is_empty() {
        return "the folder has no files; give the folder that holds the logs".to_owned();
    }
    let Some(warning) = results.warnings.first() else {
        return "only roachprod-microbench's side files were given; \
                give the folder with its `-report.log` files"
            .to_owned();
    };
    match last_skip_reason {
        // The error names a single log already, so the warning's own place would repeat it.
        Some(reason) if logs.len() == 1 && warning.code == WarningCode::SkippedFile => reason,
        _ => warning.to_string(),
    }
}
