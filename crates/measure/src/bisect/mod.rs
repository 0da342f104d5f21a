//! Finds the commits in a range that made benchmarks slower.
//!
//! 1. The two ends are measured as `measure` would, and the results that got worse are followed.
//! 2. The worst one leads. Its `trail` is a `walk` along the range's line, and one within each merge that it
//!    steps at. The statistics of a walk are `perftrail_stats::search`.
//! 3. At each step, all followed results are measured and profiled. One that the steps so far leave
//!    unexplained leads next.
//!
//! The `workbench` holds the builds, and the `notebook` the rounds, so that a bisection can be resumed.

mod notebook;
mod outcome;
mod trail;
mod walk;
mod workbench;

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use perftrail_bench::{Commit, Comparison, Row, Thresholds, Verdict, filter_for, readable};
use perftrail_text::count;
use regex::Regex;

use self::notebook::Notebook;
pub use self::outcome::{Bisection, Culprit, Outcome, Slope};
use self::trail::{Step, Tracker, explains};
use self::workbench::Workbench;
use crate::builds::Builder;
use crate::line::{Range, commits_up_to};
use crate::measurement::Measurement;
use crate::options::Options;
use crate::pairing::{Commits, differences};
use crate::process::Runner;
use crate::repository::Repository;
use crate::rounds::{Ending, Goal};
use crate::stopping::{Judgement, is_slowdown, judge};

/// The ends may take this share of the budget.
const SHARE_FOR_ENDS: f64 = 0.5;
/// At a step, the results that do not lead get this long beyond their first rounds, and the profiles as long.
const TIME_AT_STEP: Duration = Duration::from_secs(24);

/// Once the ends are measured, an error or a signal only ends the search, and is the bisection's [`Ending`].
///
/// The budget counts from when both ends are built.
pub fn bisect<'a>(
    repository: &Rc<Repository<'a>>,
    range: &Range,
    options: &Options<'a>,
    runner: &'a Runner,
) -> Result<Bisection> {
    let line = range.line(repository.reporter)?;
    let ends = [line[0].id.clone(), range.new.clone()];
    let all_commits = commits_up_to(&ends[1], &[&ends[0]]);
    if all_commits.is_empty() {
        bail!("git cannot list the commits of this range; see what `git log` says of it");
    }
    repository.reporter.note(&format!(
        "Bisecting {}..{}, {}",
        readable::commit(&ends[0]),
        readable::commit(&ends[1]),
        count(all_commits.len(), "commit")
    ));
    let notebook = Notebook::open(repository, range, options)?;
    let builder = Builder::new(repository, runner, options, &range.new)?;
    let mut workbench = Workbench::new(builder, *options, notebook, &ends[0])?;

    let Judgement { comparison, undecided, .. } = measure_ends(&mut workbench, &ends)?;
    let followed = followed(&comparison, options);
    let mut bisection = Bisection {
        good: ends[0].clone(),
        ends: comparison,
        culprits: Vec::new(),
        candidates: Vec::new(),
        slopes: Vec::new(),
        skipped: Vec::new(),
        is_unfinished: false,
        ending: Ending::Finished,
    };
    if !followed.is_empty() {
        workbench.followed = Some(Regex::new(&filter_for(&followed))?);
        follow_all(&mut workbench, &line, &followed, &mut bisection);
    }
    if Outcome::of(&bisection.culprits, &bisection.candidates) == Outcome::NoChange && !undecided.is_empty() {
        bisection.candidates.clone_from(&all_commits);
        bisection.is_unfinished = true;
    }

    let named: HashSet<_> = bisection.culprits.iter().map(|culprit| &culprit.commit.id).collect();
    let suspected: HashSet<_> = bisection.candidates.iter().map(|commit| &commit.id).collect();
    let is_candidate = |commit: &Commit| suspected.contains(&commit.id) && !named.contains(&commit.id);
    bisection.candidates = all_commits.into_iter().filter(is_candidate).collect();
    bisection.skipped = workbench.skipped;
    if !bisection.is_unfinished {
        workbench.notebook.discard()?;
    }
    Ok(bisection)
}

fn measure_ends(workbench: &mut Workbench, ends: &Commits) -> Result<Judgement> {
    let options = workbench.options;
    if let Some(logs) = workbench.notebook.ends() {
        let path = workbench.notebook.path().display();
        workbench.reporter().note(&format!("Going on from the rounds in {path}"));
        let mut thresholds = Thresholds { percent: options.threshold_percent, exceptions: Vec::new() };
        return judge(|_| logs.clone(), &mut thresholds, &options);
    }
    workbench.reporter().note("Measuring the two ends");
    let options = Options { budget: options.budget.mul_f64(SHARE_FOR_ENDS), is_kept: false, ..options };
    let (judgement, ending) =
        workbench.measure(ends, &[], options, |pair, _| pair.run_rounds(Goal::Slowdowns))?;
    ending.into_result()?;
    let is_measured = |row: &Row| !matches!(row.verdict, Verdict::Added | Verdict::Removed | Verdict::Failed);
    if !judgement.comparison.results.iter().any(is_measured) {
        bail!("no benchmark runs at both ends; give ends at which one does");
    }
    let followed = followed(&judgement.comparison, &options);
    for row in &followed {
        let differences = differences(&judgement.logs, &row.key())?;
        let losses: Vec<_> = differences.into_iter().map(|difference| row.better.loss(difference)).collect();
        workbench.notebook.add_losses(ends, &row.key(), &losses)?;
    }
    if !followed.is_empty() {
        workbench.notebook.set_ends(&judgement.logs)?;
    }
    Ok(judgement)
}

/// The results that got worse, times first and then the worst first.
fn followed(ends: &Comparison, options: &Options) -> Vec<Row> {
    ends.regressions().into_iter().filter(|row| is_slowdown(row, options)).cloned().collect()
}

fn follow_all(workbench: &mut Workbench, line: &[Commit], followed: &[Row], bisection: &mut Bisection) {
    // What each confirmed step does to the followed results.
    let mut at_steps = Vec::new();
    for lead in followed {
        if let Err(error) = follow(workbench, line, lead, followed, &mut at_steps, bisection) {
            bisection.is_unfinished = true;
            bisection.ending = Ending::after(error);
            return;
        }
    }
}

/// Searches for one result's steps, unless those so far explain it. Whatever an error leaves open is kept.
fn follow(
    workbench: &mut Workbench,
    line: &[Commit],
    lead: &Row,
    followed: &[Row],
    at_steps: &mut Vec<(Commits, Comparison)>,
    bisection: &mut Bisection,
) -> Result<()> {
    let threshold = (workbench.options.threshold_percent / 100.0).ln_1p();
    let placed: f64 = at_steps.iter().map(|(_, step)| loss_in(step, lead)).sum();
    let is_on_slope = |slope: &Slope| slope.series.pkg == lead.pkg && slope.series.name == lead.name;
    if (placed > 0.0 && explains(placed, loss_of(lead), threshold))
        || bisection.slopes.iter().any(is_on_slope)
    {
        return Ok(());
    }
    let change = readable::change(lead).unwrap_or_default();
    workbench.reporter().note(&format!("Following {} {}, {change}", lead.name, lead.unit));
    let mut tracker = Tracker { workbench, lead, error: None };
    let trail = tracker.follow(line, threshold, &[]);
    let mut outcome = tracker.error.map_or(Ok(()), Err);

    bisection.is_unfinished |= !trail.open.is_empty();
    if trail.steps.is_empty() && trail.open.is_empty() && trail.slopes.is_empty() {
        workbench.reporter().note(&format!("With more rounds, {} is no slower after all", lead.name));
    }
    bisection.candidates.extend(trail.open);
    for slope in trail.slopes {
        bisection.candidates.extend(commits_up_to(&slope.to, &[&slope.from]));
        bisection.slopes.push(slope);
    }
    for step in trail.steps {
        if at_steps.iter().any(|(commits, _)| *commits == step.commits) {
            continue;
        }
        outcome = match outcome.and_then(|()| measure_step(workbench, &step, followed)) {
            Ok(measurement) => {
                at_steps.push((step.commits.clone(), measurement.comparison.clone()));
                if loss_in(&measurement.comparison, lead) > 0.0 {
                    add_step(bisection, step, measurement);
                } else {
                    let commit = readable::commit(&step.commits[1]);
                    workbench.reporter().warning(&format!(
                        "{commit} measured slower, but further rounds and layouts did not confirm that"
                    ));
                    bisection.candidates.extend(step.suspects);
                }
                Ok(())
            }
            Err(error) => {
                bisection.candidates.extend(step.suspects);
                Err(error)
            }
        };
    }
    outcome
}

fn add_step(bisection: &mut Bisection, step: Step, measurement: Measurement) {
    let Step { commits: [previous, _], merged_by, suspects, .. } = step;
    match <[Commit; 1]>::try_from(suspects) {
        Ok([commit]) => bisection.culprits.push(Culprit { commit, previous, merged_by, measurement }),
        Err(suspects) => bisection.candidates.extend(suspects),
    }
}

/// Measures all followed results at a step, and profiles those that got worse. It ignores the budget.
fn measure_step(workbench: &mut Workbench, step: &Step, followed: &[Row]) -> Result<Measurement> {
    for commit in &step.commits {
        if !workbench.prepare(commit)? {
            bail!("{} cannot be measured any more", readable::commit(commit));
        }
    }
    // The step may be the smaller of two, and below the threshold that the ends had to pass.
    let threshold_percent = workbench.options.threshold_percent.min(100.0 * step.loss / 2.0);
    let options = Options { budget: TIME_AT_STEP, threshold_percent, ..workbench.options };
    workbench.measure(&step.commits, followed, options, |pairing, _| {
        let (judgement, ending) = pairing.run_rounds(Goal::Slowdowns)?;
        ending.into_result()?;
        let folders = match step.suspects.len() {
            1 => pairing.profile(&judgement.comparison, TIME_AT_STEP)?,
            _ => Default::default(),
        };
        Ok(Measurement::new(judgement, folders, Ending::Finished))
    })
}

/// A change from zero counts as a factor of e.
fn loss_of(row: &Row) -> f64 {
    match row.ratio {
        Some(ratio) => row.better.loss(ratio.ln()),
        None => f64::from(row.is_worse()),
    }
}

fn loss_in(comparison: &Comparison, series: &Row) -> f64 {
    let same = comparison.results.iter().find(|row| row.key() == series.key());
    same.filter(|row| row.verdict == Verdict::Regressed).map_or(0.0, loss_of)
}
