//! Profiles the benchmarks that regressed on both sides, into the files where `compare` would look for them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_bench::{Comparison, PROFILES_FOLDER};
use perftrail_profile::{ReadOptions, read, read_file, without_folders};
use walkdir::WalkDir;

use crate::harness::{Purpose, Work};
use crate::instructions::Counter;
use crate::process::Interrupted;
use crate::reporter::Progress;
use crate::side::Side;
use crate::site::{Invocation, Site};
use crate::trial::{Design, Trial};

/// Only this many of the worst regressions are profiled.
const MAX_PROFILED: usize = 5;
/// To tell which of two large functions grew, a profile needs about this many samples over the square of the slowdown.
const SAMPLES_AT_DOUBLING: f64 = 50.0;
/// A profile lasts this long at least, and beyond that only while the budget has room.
const MIN_SECONDS: f64 = 2.0;
/// However large the slowdown, it takes about this many samples to tell the lines apart.
const SAMPLES_FOR_LINES: f64 = 500.0;
const MAX_SECONDS: f64 = 20.0;
const PERF_SAMPLES_PER_SECOND: u32 = 999;
/// The characters of a benchmark's name that its file's name spells in hexadecimal.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// The verdicts stand without profiles, so a failure is only a warning. `spare` is what is left of the budget.
pub(crate) fn profile_regressions(site: &Site, trials: &[Trial], comparison: &Comparison, spare: Duration) {
    let mut worst: Vec<(&Trial, f64)> = Vec::new();
    for row in comparison.regressions().into_iter().filter(|row| row.muted.is_none()) {
        let is_of_row =
            |trial: &Trial| trial.records[0].pkg == *row.pkg && trial.records[0].name == *row.name;
        if worst.len() < MAX_PROFILED && !worst.iter().any(|(trial, _)| is_of_row(trial)) {
            worst.extend(trials.iter().find(|trial| is_of_row(trial)).map(|trial| (trial, row.distance())));
        }
    }
    // Each has two sides.
    let max_seconds = (spare.as_secs_f64() / (2 * worst.len().max(1)) as f64).clamp(MIN_SECONDS, MAX_SECONDS);
    for (trial, slowdown) in worst {
        site.reporter.progress(Progress::Profiling(trial.subject.name()));
        let work_at = |samples_per_second: u32| {
            let samples = (SAMPLES_AT_DOUBLING / slowdown.powi(2)).max(SAMPLES_FOR_LINES);
            let seconds = samples / f64::from(samples_per_second);
            Work::lasting(seconds.max(MIN_SECONDS).min(max_seconds), trial.first_runs.operation_seconds)
        };
        match profile(trial, work_at) {
            Ok(()) => {}
            Err(error) if error.is::<Interrupted>() => return,
            Err(error) => {
                site.reporter.warning(&format!("{} was not profiled: {error:#}", trial.subject.name()))
            }
        }
    }
    use_repository_paths(site);
}

/// Rewrites both sides' profiles so that their paths are the repository's, since the worktrees will be gone.
pub(crate) fn use_repository_paths(site: &Site) {
    for side in Side::BOTH {
        let own = [site.checkouts.worktree(side), site.checkouts.side_path(side, "")];
        let spellings =
            own.iter().flat_map(|folder| [folder.canonicalize().ok(), Some(folder.clone())]).flatten();
        let folders: Vec<_> =
            spellings.map(|folder| folder.to_string_lossy().trim_end_matches('/').to_owned()).collect();
        let files = WalkDir::new(site.checkouts.side_path(side, PROFILES_FOLDER)).into_iter().flatten();
        for file in files.filter(|entry| entry.file_type().is_file()) {
            if let Err(error) = rewrite(file.path(), &folders) {
                site.reporter
                    .warning(&format!("a profile of the {side} keeps its temporary paths: {error:#}"));
            }
        }
    }
}

fn rewrite(file: &Path, folders: &[String]) -> Result<()> {
    let content = Bytes::from(without_folders(&read_file(file)?, folders)?);
    // A format that counts its own bytes would no longer be readable.
    read(&content, &ReadOptions::default())?;
    Ok(fs::write(file, content)?)
}

/// `work_at` gives the work for a profiler's samples per second.
fn profile(trial: &Trial, work_at: impl Fn(u32) -> Work) -> Result<()> {
    let paths = [path_of(trial, Side::Baseline)?, path_of(trial, Side::Experiment)?];
    let site = &trial.subject.site;
    let is_installed = |words: &[&str]| site.run(Side::Experiment, &Invocation::new(words)).is_ok();
    let is_counted = matches!(trial.design, Design::Counts(_));
    if !is_counted && let Some(rate) = trial.subject.harness.samples_per_second() {
        run_both(trial, work_at(rate), &paths, |_, invocation| invocation)
    } else if !is_counted && is_installed(&["perf", "stat", "-e", "cpu-clock", "true"]) {
        with_perf(trial, work_at(PERF_SAMPLES_PER_SECOND), &paths)
    } else if is_installed(&["valgrind", "--version"]) {
        with_valgrind(trial, &paths)
    } else if is_counted {
        bail!("install valgrind to see the instructions of each function")
    } else {
        bail!("install perf or valgrind, or give a command with --profile")
    }
}

/// The start of the names of a side's profiles of the benchmark.
fn path_of(trial: &Trial, side: Side) -> Result<PathBuf> {
    let benchmark = trial.subject.benchmarks[side as usize];
    let folder = trial.subject.site.checkouts.side_path(side, PROFILES_FOLDER).join(&benchmark.pkg);
    fs::create_dir_all(&folder)?;
    Ok(folder.join(format!("Benchmark{}", utf8_percent_encode(&benchmark.name, ENCODED))))
}

/// Runs each side for its profile, as `adapt` changes it. Sides that can share a core can also run at once.
fn run_both(
    trial: &Trial,
    work: Work,
    paths: &[PathBuf; 2],
    adapt: impl Fn(Side, Invocation) -> Invocation,
) -> Result<()> {
    let subject = &trial.subject;
    let command = |side: Side| {
        let request = subject.request(side, work, 0, Purpose::Profile(&paths[side as usize]))?;
        anyhow::Ok(subject.site.command(side, &adapt(side, subject.harness.invocation(&request))))
    };
    let runner = subject.site.runner;
    if matches!(trial.design, Design::Duets(_)) {
        runner.run_together([command(Side::Baseline)?, command(Side::Experiment)?], None)?;
    } else {
        Side::in_turns(|side| runner.run(command(side)?))?;
    }
    Ok(())
}

fn with_perf(trial: &Trial, work: Work, paths: &[PathBuf; 2]) -> Result<()> {
    let site = &trial.subject.site;
    let data = Side::BOTH.map(|side| site.checkouts.side_path(side, "perf.data").display().to_string());
    let rate = PERF_SAMPLES_PER_SECOND.to_string();
    // The timer works in virtual machines too, and DWARF needs no frame pointers.
    let record = [
        "perf",
        "record",
        "--quiet",
        "--no-buildid",
        "-e",
        "cpu-clock",
        "-F",
        &rate,
        "--call-graph=dwarf,4096",
    ];
    run_both(trial, work, paths, |side, invocation| {
        invocation.under(["-o", &data[side as usize], "--"]).under(record)
    })?;
    for side in Side::BOTH {
        let script =
            site.run(side, &Invocation::new(["perf", "script", "--no-inline", "-i", &data[side as usize]]))?;
        write(&paths[side as usize], "perf.txt", &script.stdout)?;
    }
    Ok(())
}

/// Writes the instructions of each function as folded stacks. They have no callers.
fn with_valgrind(trial: &Trial, paths: &[PathBuf; 2]) -> Result<()> {
    /// Counts are whole numbers, and a function may run in only a few operations.
    const OPERATIONS: f64 = 100.0;
    for side in Side::BOTH {
        let mut folded = String::new();
        for (function, instructions) in
            Counter::Valgrind.count_operation(&trial.subject, &trial.first_runs, side)?
        {
            let count = (OPERATIONS * instructions).round();
            if count > 0.0 {
                folded += &format!("{} {count}\n", function.replace(';', ","));
            }
        }
        write(&paths[side as usize], "instructions.folded", folded.as_bytes())?;
    }
    Ok(())
}

fn write(path: &Path, extension: &str, content: &[u8]) -> Result<()> {
    fs::write(path.with_extension(extension), content).context("cannot write the profile")
}
