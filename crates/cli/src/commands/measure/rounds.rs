//! Runs the two sides in pairs of random order, until all is decided or the time is up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use perftrail_bench::{
    Better, Comparison, Field, LOOKS, Log, Policy, Row, Sides, Verdict, compare, without_cpu_suffix,
};
use perftrail_service::Side;
use perftrail_text::count;

use super::checkouts::Checkouts;
use super::process::{Interrupted, Runner};
use crate::inputs::Input;
use crate::output;
use crate::view::ViewArgs;

/// Beyond this the pattern would not fit in an argument, and would spare little anyway.
const MAX_PATTERN_BYTES: usize = 32_000;

pub struct Plan<'a> {
    pub command: &'a [String],
    pub results: Option<&'a Path>,
    pub budget: Duration,
    pub threshold: f64,
    pub policy: &'a Policy,
    pub view: &'a ViewArgs,
}

pub enum Ending {
    Finished,
    Interrupted,
    Failed(anyhow::Error),
}

/// At least one whole pair.
pub struct Measured {
    pub logs: [Vec<Log>; 2],
    pub ending: Ending,
}

pub fn run(plan: &Plan, checkouts: &Checkouts, runner: &Runner) -> Result<Measured> {
    let (mut logs, mut pattern, started) = ([Vec::new(), Vec::new()], ".".to_owned(), Instant::now());
    let progress = indicatif::ProgressBar::new_spinner();
    for pair in 1..=LOOKS[LOOKS.len() - 1] {
        let (round_started, mut order, mut own) = (Instant::now(), Side::BOTH, [Vec::new(), Vec::new()]);
        fastrand::shuffle(&mut order);
        let outcome = order.into_iter().try_for_each(|side| {
            progress.set_message(format!("Round {pair}: the {}", side.as_str()));
            own[side as usize] = plan
                .run_once(side, pair, &pattern, checkouts, runner)
                .with_context(|| format!("the {} failed in round {pair}", side.as_str()))?;
            anyhow::Ok(())
        });
        match outcome {
            Ok(()) => logs.iter_mut().zip(own).for_each(|(all, own)| all.extend(own)),
            Err(error) if pair == 1 => return Err(error),
            Err(error) if error.is::<Interrupted>() => {
                return Ok(Measured { logs, ending: Ending::Interrupted });
            }
            Err(error) => return Ok(Measured { logs, ending: Ending::Failed(error) }),
        }
        // The first look decides nothing. It finds sides with nothing in common early.
        if pair == 1 || LOOKS.contains(&pair) {
            let undecided = plan.undecided(&plan.judge(&logs)?.0);
            if pair > 1 {
                progress.suspend(|| {
                    output::status(format_args!(
                        "After {pair} rounds in {:.0} s: {} undecided",
                        started.elapsed().as_secs_f64(),
                        count(undecided.len(), "benchmark")
                    ))
                });
                if undecided.is_empty() {
                    break;
                }
                pattern = Some(pattern_for(&undecided))
                    .filter(|pattern| pattern.len() <= MAX_PATTERN_BYTES)
                    .unwrap_or(".".to_owned());
            }
        }
        if pair >= LOOKS[0] && started.elapsed() + round_started.elapsed() > plan.budget {
            break;
        }
    }
    progress.finish_and_clear();
    Ok(Measured { logs, ending: Ending::Finished })
}

/// Go matches each part of a name on its own, so only the first parts are named.
fn pattern_for(names: &BTreeSet<String>) -> String {
    let first_parts = BTreeSet::from_iter(
        names.iter().map(|name| without_cpu_suffix(name).split('/').next().unwrap_or(name)),
    );
    Vec::from_iter(first_parts.into_iter().map(regex::escape)).join("|")
}

impl Plan<'_> {
    /// Also returns what the logs say about the run.
    pub fn judge(
        &self,
        [baseline, experiment]: &[Vec<Log>; 2],
    ) -> Result<(Comparison, BTreeMap<Field, String>)> {
        let sides = Sides::read(("the baseline", baseline), ("the experiment", experiment))?;
        let stated =
            sides.stated_metadata().into_iter().map(|(field, value)| (field, value.to_owned())).collect();
        let mut comparison = compare(sides);
        self.policy.apply(&mut comparison);
        self.view.apply(&mut comparison)?;
        Ok((comparison, stated))
    }

    /// The benchmarks that may or may not be worse by more than the threshold.
    pub fn undecided(&self, comparison: &Comparison) -> BTreeSet<String> {
        let limit = self.threshold.max(2.0) / 100.0;
        let is_undecided = |row: &&Row| {
            let worsening = |ratio: f64| if row.better == Better::Lower { ratio - 1.0 } else { 1.0 - ratio };
            let [least, most] = row.low.zip(row.high).map_or([0.0; 2], |(low, high)| {
                [worsening(low).min(worsening(high)), worsening(low).max(worsening(high))]
            });
            row.muted.is_none()
                && match row.verdict {
                    Verdict::Inconclusive => true,
                    Verdict::Suspect | Verdict::Unchanged => most > limit,
                    Verdict::Regressed => {
                        most > limit && least < self.threshold / 100.0 && row.distance() < 2.0 * limit
                    }
                    Verdict::Improved | Verdict::Failed | Verdict::Added | Verdict::Removed => false,
                }
        };
        comparison.results.iter().filter(is_undecided).map(|row| row.name.to_string()).collect()
    }

    fn run_once(
        &self,
        side: Side,
        pair: u32,
        pattern: &str,
        checkouts: &Checkouts,
        runner: &Runner,
    ) -> Result<Vec<Log>> {
        let results = self.results.map(|path| checkouts.folder(side).join(path));
        // What an earlier round wrote must not count again.
        match &results {
            Some(path) if path.is_dir() => std::fs::remove_dir_all(path)?,
            Some(path) if path.exists() => std::fs::remove_file(path)?,
            _ => {}
        }
        let printed = runner.run(checkouts.command(
            side,
            &Vec::from_iter(self.command.iter().map(|word| word.replace("{undecided}", pattern))),
        ))?;
        let mut logs = match (&results, self.results) {
            (Some(path), Some(given)) if !path.exists() => {
                return Err(anyhow!("it did not write {}{}", given.display(), printed.ending()));
            }
            (Some(path), _) => Input::open(path, true)?.logs,
            (None, _) => vec![Log::from_bytes("output.txt", printed.stdout.clone())],
        };
        for log in &mut logs {
            log.name = format!("pair-{pair:03}/{}", log.name);
            log.label = format!("{}/{}", side.as_str(), log.name);
        }
        let hint = if results.is_none() { "; if it writes a file, give --results" } else { "" };
        perftrail_bench::read("its output", &logs)
            .map_err(|error| anyhow!("{error}{hint}{}", printed.ending()))?;
        Ok(logs)
    }
}
