//! Runs the two sides in rounds of random order, until all is decided or the time is up.

use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use perftrail_bench::{LOOKS, Log, LogSet};

use crate::checkouts::Checkouts;
use crate::options::Options;
use crate::process::{Interrupted, Runner};
use crate::reporter::{Progress, Reporter};
use crate::side::Side;
use crate::stopping::{ALL_BENCHMARKS, judge, pattern_for};

/// Fewer rounds give no verdict, so the budget does not cut them short.
const MIN_ROUNDS: u32 = LOOKS[0];
const MAX_ROUNDS: u32 = LOOKS[LOOKS.len() - 1];

/// Why the rounds ended. After an early end, the complete rounds before it still count.
pub enum Ending {
    /// Every benchmark was decided, or the time or the number of rounds was used up.
    Finished,
    Interrupted,
    Failed(anyhow::Error),
}

/// All that it takes to run the benchmarks of either side.
pub(crate) struct Rounds<'a> {
    pub options: &'a Options<'a>,
    pub checkouts: &'a Checkouts<'a>,
    pub runner: &'a Runner,
    pub reporter: &'a dyn Reporter,
}

impl Rounds<'_> {
    /// Returns each side's logs of the complete rounds. Fails if there is not even one.
    ///
    /// The results are judged only after the numbers of rounds in [`LOOKS`], since each look is another
    /// chance of a false alarm, and the verdicts allow for just those.
    pub fn run(&self) -> Result<([Vec<Log>; 2], Ending)> {
        let mut logs = [Vec::new(), Vec::new()];
        let mut pattern = ALL_BENCHMARKS.to_owned();
        let started = Instant::now();
        for round in 1..=MAX_ROUNDS {
            let round_started = Instant::now();
            let round_logs = match self.run_round(round, &pattern) {
                Ok(round_logs) => round_logs,
                Err(error) if round == 1 => return Err(error),
                Err(error) if error.is::<Interrupted>() => return Ok((logs, Ending::Interrupted)),
                Err(error) => return Ok((logs, Ending::Failed(error))),
            };
            for (side_logs, new_logs) in logs.iter_mut().zip(round_logs) {
                side_logs.extend(new_logs);
            }

            if round == 1 {
                // This look decides nothing. It fails early if the sides have no benchmark in common.
                judge(&logs, self.options)?;
            } else if LOOKS.contains(&round) {
                let undecided = judge(&logs, self.options)?.undecided;
                self.reporter.progress(Progress::Judged {
                    rounds: round,
                    elapsed: started.elapsed(),
                    undecided: undecided.len(),
                });
                if undecided.is_empty() {
                    break;
                }
                pattern = pattern_for(&undecided);
            }
            let end_of_next_round = started.elapsed() + round_started.elapsed();
            if round >= MIN_ROUNDS && end_of_next_round > self.options.budget {
                break;
            }
        }
        Ok((logs, Ending::Finished))
    }

    fn run_round(&self, round: u32, pattern: &str) -> Result<[Vec<Log>; 2]> {
        let mut order = Side::BOTH;
        fastrand::shuffle(&mut order);
        let mut logs = [Vec::new(), Vec::new()];
        for side in order {
            self.reporter.progress(Progress::Running { round, side });
            logs[side as usize] = self
                .run_side(side, round, pattern)
                .with_context(|| format!("the {side} failed in round {round}"))?;
        }
        Ok(logs)
    }

    /// Runs the benchmarks once, and checks that their results can be read.
    fn run_side(&self, side: Side, round: u32, pattern: &str) -> Result<Vec<Log>> {
        let folder = self.checkouts.working_folder(side);
        if let Some(results) = self.options.results {
            // What an earlier round wrote must not count again.
            remove_if_present(&folder.join(results))?;
        }
        let words: Vec<_> =
            self.options.command.iter().map(|word| word.replace("{undecided}", pattern)).collect();
        let output = self.runner.run(self.checkouts.command(side, &words))?;

        let mut logs = match self.options.results {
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
            let hint =
                if self.options.results.is_none() { "; if it writes a file, give --results" } else { "" };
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
