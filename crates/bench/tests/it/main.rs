//! Reading and judging, on logs written for the purpose.

mod failures;
mod harnesses;
mod identity;
mod metrics;
mod origins;
mod reading;
mod rounds;
mod tables;
mod unfinished;
mod verdicts;

use std::path::{Path, PathBuf};

use perftrail_bench::{Comparison, Log, PairError, Row, Sides, Verdict, WarningCode, compare};

type File<'a> = (&'a str, &'a str);

fn try_compare_folders(baseline: &[File], experiment: &[File]) -> Result<Comparison, PairError> {
    let logs = |files: &[File]| {
        files.iter().map(|(name, text)| Log::from_bytes(name, text.to_string())).collect::<Vec<_>>()
    };
    Sides::read(("old", &logs(baseline)), ("new", &logs(experiment))).map(compare)
}

fn compare_texts(baseline: &str, experiment: &str) -> Comparison {
    try_compare_folders(&[("old.txt", baseline)], &[("new.txt", experiment)]).unwrap()
}

fn refusal(baseline: &str, experiment: &str) -> String {
    try_compare_folders(&[("old.txt", baseline)], &[("new.txt", experiment)])
        .expect_err("a refusal")
        .to_string()
}

/// A result line for each value.
fn lines(name: &str, unit: &str, values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| format!("Benchmark{name}\t100\t{} {unit}\n", value.to_string())).collect()
}

/// Ten samples within 1% of `level`.
fn steady(name: &str, unit: &str, level: f64) -> String {
    lines(
        name,
        unit,
        [3, -7, 9, -1, 5, -9, 1, -5, 7, -3].map(|per_mille| level * (1.0 + f64::from(per_mille) / 1000.0)),
    )
}

fn verdicts(comparison: &Comparison) -> Vec<(&str, Verdict)> {
    comparison.results.iter().map(|row| (&*row.name, row.verdict)).collect()
}

fn warnings(comparison: &Comparison, code: WarningCode) -> Vec<String> {
    comparison.warnings.iter().filter(|warning| warning.code == code).map(ToString::to_string).collect()
}

fn only(comparison: &Comparison) -> &Row {
    assert_eq!(comparison.results.len(), 1, "{:?}", comparison.results);
    &comparison.results[0]
}

/// `name unit n median` of each result.
fn read(comparison: &Comparison) -> Vec<String> {
    let describe = |row: &Row| {
        let own = row.experiment?;
        Some(format!("{} {} {} {}", row.name, row.unit, own.n, own.median as f32))
    };
    comparison.results.iter().filter_map(describe).collect()
}

fn testdata(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata").join(folder)
}

/// One side of a harness's captures, unless that is a folder.
fn capture(harness: &str, side: &str) -> Option<String> {
    let mut files =
        testdata("harnesses").join(harness).read_dir().unwrap().map(|entry| entry.unwrap().path());
    std::fs::read_to_string(files.find(|file| file.file_stem().unwrap() == side)?).ok()
}
