//! From a run's raw logs to its comparison.

use bytes::Bytes;
use perftrail_bench::{
    Better, Comparison, Content, Estimate, Log, PairError, Row, SeriesKey, Sides, compare,
};
use perftrail_model::{ImportedRow, SavedRun, Side, StoredLog};
use perftrail_store::{Archive, decode_imported_rows};

use crate::error::ServiceError;
use crate::memory;

/// A log's description, and its bytes.
pub type RawLog = (StoredLog, Bytes);
type ReadSides = fn((&str, &[Log]), (&str, &[Log])) -> Result<Sides, PairError>;

/// A stored run's own comparison, before its policy and its history have their say.
pub fn compare_run(archive: &Archive, run: &SavedRun) -> Result<Comparison, ServiceError> {
    compare_logs(&fetch(archive, &run.logs)?, run.context.is_imported, Sides::read_saved)
}

/// The same for a run that is yet to be saved, whose sides must belong together.
pub fn compare_new_logs(logs: &[RawLog], is_imported: bool) -> Result<Comparison, ServiceError> {
    compare_logs(logs, is_imported, Sides::read)
}

/// The one log of an imported run holds finished rows, and no samples.
fn compare_logs(logs: &[RawLog], is_imported: bool, read: ReadSides) -> Result<Comparison, ServiceError> {
    match logs {
        [(_, rows)] if is_imported => imported_comparison(rows),
        _ => Ok(compare(parse(logs, read)?)),
    }
}

pub fn read_sides(archive: &Archive, logs: &[StoredLog]) -> Result<Sides, ServiceError> {
    parse(&fetch(archive, logs)?, Sides::read_saved)
}

/// Reserves the memory that reading and comparing these logs takes.
pub fn reserve_for(logs: &[StoredLog]) -> Result<(), ServiceError> {
    /// How well a log compresses, as a rule.
    const GZIP_RATIO: u64 = 8;
    let text_bytes = |log: &StoredLog| log.bytes * if log.name.ends_with(".gz") { GZIP_RATIO } else { 1 };
    Ok(memory::reserve(logs.iter().map(text_bytes).sum::<u64>() as usize * memory::LOG_EXPANSION)?)
}

pub fn fetch(archive: &Archive, logs: &[StoredLog]) -> Result<Vec<RawLog>, ServiceError> {
    reserve_for(logs)?;
    logs.iter().map(|log| Ok((log.clone(), archive.log(&log.sha256)?))).collect()
}

/// Messages will refer to the log by its path within the run.
pub fn readable((log, raw): &RawLog) -> Log {
    Log { name: log.name.clone(), label: log.path(), content: Content::Bytes(raw.clone()) }
}

/// The run itself reports its damage, and one lost log must not stop the event log.
pub fn unless_damaged<T>(read: Result<T, ServiceError>) -> Result<Option<T>, ServiceError> {
    match read {
        Err(error) if error.is_damage() => Ok(None),
        other => other.map(Some),
    }
}

fn parse(logs: &[RawLog], read: ReadSides) -> Result<Sides, ServiceError> {
    let of_side = |side| logs.iter().filter(|(log, _)| log.side == side).map(readable).collect::<Vec<_>>();
    let baseline = of_side(Side::Baseline);
    let experiment = of_side(Side::Experiment);
    if baseline.is_empty() {
        return Ok(Sides::without_baseline("experiment", &experiment)?);
    }
    Ok(read(("baseline", &baseline), ("experiment", &experiment))?)
}

fn imported_comparison(log: &[u8]) -> Result<Comparison, ServiceError> {
    let rows = decode_imported_rows(log)
        .map_err(|error| ServiceError::Invalid(format!("the imported rows cannot be read: {error}")))?;
    Ok(Comparison::new(rows.into_iter().map(unjudged_row).collect(), Vec::new()))
}

/// Without samples, nothing can be judged.
fn unjudged_row(imported: ImportedRow) -> Row {
    let estimate = |median| Estimate { n: 0, median, low: None, high: None };
    let better = Better::by_convention(&imported.unit);
    let key = SeriesKey { pkg: imported.pkg.into(), name: imported.name.into(), unit: imported.unit.into() };
    Row {
        low: Some(imported.low),
        center: Some(imported.center),
        high: Some(imported.high),
        baseline: imported.baseline_median.map(estimate),
        experiment: imported.experiment_median.map(estimate),
        ..Row::empty(key, better)
    }
}
