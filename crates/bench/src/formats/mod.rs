//! Reads the logs of one side, with a file for each format.
//!
//! # Adding a result format
//!
//! 1. Write a file here that parses the harness's output and gives it to a `Sink`: `add_process` for the
//!    samples of one process, `add_summary` where only one figure is kept, `add_failure`, and `abort` for a
//!    run that ended early. Put all that tells benchmarks apart in an `Identity`, and get their names from
//!    `Namesakes`. `pyperf.rs` is a short model for JSON, and `libtest.rs` for text. So that a result can be
//!    followed to its lines, `enter` each benchmark's entry of JSON, and use `since` for several lines.
//! 2. Recognise the format by its content, since files can have any name. For JSON, add its telling keys to
//!    `json.rs`. For text, add your `LineReader` to `OtherHarnesses` in `lines.rs`.
//! 3. Put two real captures, `baseline.*` and `experiment.*`, in a new folder of `testdata/harnesses`, with
//!    their medians in `expected.json`. `crates/cli/tests/it/harnesses.rs` checks every such folder; raise
//!    its count of them. In this crate's `tests/it`, test a cut file and two benchmarks of one name.
//! 4. Name the harness in `HARNESSES` in `clues.rs`, which errors quote for text and JSON alike. Name it in
//!    the README too, and give it a row in `docs/harnesses.md`.
//!
//! `perftrail rebuild` reads stored logs again, so a new reader must not change what an old log means,
//! except to correct it.
//!
//! # How a log is read
//!
//! This file sorts out the logs whose names say what they hold (`criterion_folder`, `measurement`, `roachprod`).
//! Any other goes to `lines`, which offers each line to Go's readers and then to the rest, and last to `table`.
//! `action_history` and `series` read whole histories, and have entry points of their own.

pub(crate) mod action_history;
mod asv;
mod bencher;
mod benchmark_dotnet;
mod benchmark_js;
mod cargo;
mod catch2_console;
mod catch2_xml;
mod cells;
mod clues;
mod criterion;
pub(crate) mod criterion_folder;
mod custom;
mod divan;
mod go_json;
mod go_line;
mod go_text;
mod google;
pub(crate) mod gungraun;
mod hyperfine;
mod javascript;
mod jmh;
mod json;
mod json_documents;
mod json_locator;
mod json_log;
mod json_shape;
mod julia;
mod libtest;
mod line_reader;
mod lines;
pub(crate) mod measurement;
mod mitata;
mod nanobench;
mod pyperf;
mod pytest;
mod roachprod;
pub(crate) mod series;
mod series_table;
mod sink;
mod table;
mod tinybench;
mod vitest;

use indexmap::IndexMap;
use perftrail_text::TextError;

use self::roachprod::Role;
use self::sink::Sink;
use crate::error::ReadError;
use crate::log::Log;
use crate::naming::shorten_names;
use crate::results::Results;
use crate::trace::Trace;
use crate::trouble::FailureKind;
use crate::warning::WarningCode;

/// Reads `logs` as one run. `label` is how messages refer to them all.
pub fn read(label: &str, logs: &[Log]) -> Result<Results, ReadError> {
    let mut results = read_with_full_names(label, logs, None)?;
    shorten_names(&mut [&mut results]);
    Ok(results)
}

/// As [`read`], for a side whose names are yet to be shortened together with those of the other.
pub(crate) fn read_with_full_names(
    label: &str,
    logs: &[Log],
    trace: Option<Trace>,
) -> Result<Results, ReadError> {
    let mut results = Results::default();
    results.trace = trace;
    results.label = label.to_owned();
    let mut logs_by_pair = IndexMap::<Option<u32>, Vec<&Log>>::new();
    for log in logs {
        logs_by_pair.entry(Log::pair_in_name(&log.name)).or_default().push(log);
    }
    let mut last_skip_reason = None;
    for (pair, logs) in logs_by_pair {
        if let Some(pair) = pair {
            let mut process = Results::default();
            process.trace = results.trace.take();
            last_skip_reason = read_logs(&logs, &mut process)?.or(last_skip_reason);
            results.trace = process.trace.take();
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

/// Returns the reason for the last log that has no results.
fn read_logs(logs: &[&Log], results: &mut Results) -> Result<Option<String>, ReadError> {
    let criterion_folder = criterion_folder::Folder::among(logs);
    let mut unread = Vec::new();
    for log in logs {
        if let Some(folder) = &criterion_folder
            && folder.read(log, &mut Sink::new(results, &log.place(None), ""))?
        {
            continue;
        }
        let samples_before = results.sample_count;
        match read_by_role(log, results) {
            // Profiles and test binaries often lie beside the logs.
            Err(ReadError::Text { cause, .. })
                if matches!(cause, TextError::Binary | TextError::LineTooLong(1, _))
                    && results.sample_count == samples_before =>
            {
                unread.push(Unread { log, reason: cause.to_string(), is_text: false });
            }
            other => unread.extend(other?.map(|reason| Unread { log, reason, is_text: true })),
        }
    }
    if let Some(log) = logs.first() {
        hyperfine::add_failing_commands(&mut Sink::new(results, &log.place(None), ""))?;
    }
    read_tables(unread, results)
}

/// A log in which no harness's reader found anything.
struct Unread<'a> {
    log: &'a Log,
    reason: String,
    is_text: bool,
}

/// Warns of each log that is no table either, and returns the reason for the last of them.
fn read_tables(unread: Vec<Unread>, results: &mut Results) -> Result<Option<String>, ReadError> {
    let is_beside_a_harness = results.sample_count > 0;
    let mut last_skip_reason = None;
    for Unread { log, mut reason, is_text } in unread {
        let place = log.place(None);
        if is_text {
            results.last_source = None;
            match table::read(log, is_beside_a_harness, &mut Sink::new(results, &place, ""))? {
                table::Outcome::Read => continue,
                table::Outcome::Refused(own_reason) => reason = own_reason,
                table::Outcome::NoTable => {}
            }
        }
        results.warn(&place, WarningCode::SkippedFile, format!("no benchmark results: {reason}"));
        last_skip_reason = Some(reason);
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
    if let Some(abort) = results.aborts.iter().find(|it| it.fails_the_run() && it.place.line.is_some()) {
        return format!("the run failed at {} ({}); fix that and run it again", abort.place, abort.reason);
    }
    if logs.is_empty() {
        return "the folder has no files; give the folder that holds the logs".to_owned();
    }
    let Some(warning) = results.warnings.first() else {
        return "only files that lie beside results were given; give the whole folder, \
                such as that with roachprod-microbench's `-report.log` files"
            .to_owned();
    };
    match last_skip_reason {
        // The error names a single log already, so the warning's own place would repeat it.
        Some(reason) if logs.len() == 1 && warning.code == WarningCode::SkippedFile => reason,
        _ => warning.to_string(),
    }
}
