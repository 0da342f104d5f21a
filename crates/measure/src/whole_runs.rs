//! A suite that the user's own command runs as a whole, once for each side in a round.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use perftrail_bench::{Log, LogSet, MeasurementLog, Thresholds, without_cpu_suffix};

use crate::harness::BenchmarkKey;
use crate::reporter::Progress;
use crate::rounds::Suite;
use crate::side::Side;
use crate::site::{Invocation, Site};
use crate::stopping::Undecided;

/// The pattern that every benchmark matches.
const ALL_BENCHMARKS: &str = ".";
/// Beyond this the pattern would not fit in an argument, and would spare little anyway.
const MAX_PATTERN_BYTES: usize = 32_000;

/// Runs the user's command in rounds.
pub(crate) struct WholeRuns<'a> {
    site: Site<'a>,
    pub done: CommandRounds,
}

/// The complete rounds of a command, from which they can go on later.
#[derive(Default)]
pub(crate) struct CommandRounds {
    logs: [Vec<Log>; 2],
    count: usize,
    /// How long the latest round took.
    round_seconds: f64,
}

impl Suite for WholeRuns<'_> {
    fn run_round(&mut self, round: usize, undecided: Option<&Undecided>, _: Option<Instant>) -> Result<()> {
        if round <= self.done.count {
            return Ok(());
        }
        self.run_both(&undecided.map_or(ALL_BENCHMARKS.to_owned(), |undecided| pattern_for(undecided.keys())))
    }

    fn run_benchmark(&mut self, benchmark: &BenchmarkKey, _varies_layout: bool) -> Result<()> {
        self.run_both(&pattern_for([benchmark].into_iter()))
    }

    fn can_stop_midway(&self) -> bool {
        false
    }

    fn logs(&self, thresholds: &Thresholds) -> [Vec<Log>; 2] {
        let round_seconds = Some(self.done.round_seconds);
        let own =
            MeasurementLog { thresholds: thresholds.clone(), round_seconds, ..Default::default() }.to_log();
        self.done.logs.clone().map(|logs| [logs, vec![own.clone()]].concat())
    }
}

impl<'a> WholeRuns<'a> {
    pub fn new(site: Site<'a>, done: CommandRounds) -> Self {
        Self { site, done }
    }

    fn run_both(&mut self, pattern: &str) -> Result<()> {
        let started = Instant::now();
        let round = self.done.count + 1;
        let round_logs = Side::in_turns(|side| {
            self.site.reporter.progress(Progress::Running { round, what: &format!("the {side}") });
            self.run_side(side, round, pattern).with_context(|| format!("the {side} failed in round {round}"))
        })?;
        for (side_logs, new_logs) in self.done.logs.iter_mut().zip(round_logs) {
            side_logs.extend(new_logs);
        }
        self.done.count = round;
        self.done.round_seconds = started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Runs the benchmarks once, and checks that their results can be read.
    fn run_side(&self, side: Side, round: usize, pattern: &str) -> Result<Vec<Log>> {
        let folder = self.site.checkouts.working_folder(side);
        if let Some(results) = self.site.options.results {
            // What an earlier round wrote must not count again.
            remove_if_present(&folder.join(results))?;
        }
        let words: Vec<_> =
            self.site.options.command.iter().map(|word| word.replace("{undecided}", pattern)).collect();
        let output = self.site.run(side, &Invocation::new(words))?;

        let mut logs = match self.site.options.results {
            Some(results) if !folder.join(results).exists() => {
                bail!("it did not write {}{}", results.display(), output.tail())
            }
            Some(results) => LogSet::load(&folder.join(results))?.logs,
            None => vec![Log::from_bytes("output.txt", output.stdout.clone())],
        };
        // The folder in its name pairs a log with that of the other side, also once it is saved.
        for log in &mut logs {
            log.name = format!("pair-{round:03}/{}", log.name);
            log.label = format!("{side}/{}", log.name);
        }
        if let Err(error) = perftrail_bench::read("its output", &logs) {
            let hint = if self.site.options.results.is_none() {
                "; if it writes a file, give --results, and to time the command itself, --harness command"
            } else {
                ""
            };
            bail!("{error}{hint}{}", output.tail());
        }
        Ok(logs)
    }
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::remove_dir_all(path)
    } else if path.exists() {
        fs::remove_file(path)
    } else {
        Ok(())
    }
}

/// Go matches each part of a name on its own, and no harness knows what was added to tell namesakes apart.
fn first_part(name: &str) -> &str {
    let end = ["/", " (", " #"].iter().filter_map(|mark| name.find(mark)).min();
    end.map_or(without_cpu_suffix(name), |end| &name[..end])
}

/// A regular expression that makes a harness run at least these benchmarks.
fn pattern_for<'a>(benchmarks: impl Iterator<Item = &'a BenchmarkKey>) -> String {
    let first_parts: BTreeSet<_> = benchmarks.map(|(_, name)| first_part(name)).collect();
    let pattern = first_parts.into_iter().map(regex::escape).collect::<Vec<_>>().join("|");
    if pattern.len() <= MAX_PATTERN_BYTES { pattern } else { ALL_BENCHMARKS.to_owned() }
}
