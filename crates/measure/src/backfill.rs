//! Measures past commits against one baseline: a few spread over the range, then those around its steps, and
//! then the rest.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use perftrail_bench::{Commit, Comparison, SeriesKey, readable};

use crate::builds::{Build, Builder};
use crate::measurement::Measurement;
use crate::options::Options;
use crate::output::telling_line;
use crate::pairing::Pairings;
use crate::process::{Interrupted, Runner};
use crate::repository::Repository;
use crate::rounds::{Ending, Goal};

/// Steps are followed once no stretch without a measurement is longer than this share of the range.
const COARSE_PARTS: usize = 8;
/// The inbox's detector needs about this many points on each side of a step to place it.
const POINTS_BESIDE_STEP: usize = 3;

/// The interval of each result's ratio to the baseline.
type Ratios = HashMap<SeriesKey, (f64, f64)>;

/// Says which commit of a line is to be measured next.
pub struct BackfillOrder<'a> {
    line: &'a [Commit],
    /// The least ratio between two commits that counts as a step.
    step_ratio: f64,
    /// By position. It has no ratios for a commit that is broken, or was recorded in another way.
    done: BTreeMap<usize, Ratios>,
}

impl<'a> BackfillOrder<'a> {
    pub fn new(line: &'a [Commit], threshold_percent: f64) -> Self {
        Self { line, step_ratio: 1.0 + threshold_percent / 100.0, done: BTreeMap::new() }
    }

    /// Takes a commit off the list, with its comparison against the baseline if it has one.
    pub fn mark_done(&mut self, position: usize, comparison: Option<&Comparison>) {
        let rows =
            comparison.iter().flat_map(|comparison| &comparison.results).filter(|row| row.muted.is_none());
        // Intervals of a few rounds are wide, and a needless look costs little, so half of each will do.
        let interval = |low: f64, ratio: f64, high: f64| ((low * ratio).sqrt(), (high * ratio).sqrt());
        let ratios = rows.filter_map(|row| Some((row.key(), interval(row.low?, row.ratio?, row.high?))));
        self.done.insert(position, ratios.collect());
    }

    pub fn left(&self) -> usize {
        self.line.len() - self.done.len()
    }

    /// None once every commit is done.
    pub fn next(&self) -> Option<usize> {
        let last = self.line.len() - 1;
        if let Some(end) = [last, 0].into_iter().find(|end| !self.done.contains_key(end)) {
            return Some(end);
        }
        let positions: Vec<_> = self.done.keys().copied().collect();
        let widest =
            positions.windows(2).max_by_key(|gap| gap[1] - gap[0]).filter(|gap| gap[1] - gap[0] > 1)?;
        let is_coarse = widest[1] - widest[0] > last.div_ceil(COARSE_PARTS);
        let near_step = if is_coarse { None } else { self.near_step() };
        near_step.or(Some(usize::midpoint(widest[0], widest[1])))
    }

    /// A commit within the largest step that has one left, or else one beside a step.
    fn near_step(&self) -> Option<usize> {
        let measured: Vec<_> = self.done.iter().filter(|(_, ratios)| !ratios.is_empty()).collect();
        let mut steps: Vec<_> = (measured.windows(2))
            .map(|pair| (*pair[0].0, *pair[1].0, largest_step(pair[0].1, pair[1].1)))
            .filter(|(.., ratio)| *ratio > self.step_ratio)
            .collect();
        steps.sort_by(|a, b| b.2.total_cmp(&a.2));
        let nearest_to_middle = |margin: usize| {
            steps.iter().find_map(|&(before, after, _)| {
                let around = before.saturating_sub(margin)..=(after + margin).min(self.line.len() - 1);
                let left = around.filter(|position| !self.done.contains_key(position));
                left.min_by_key(|position| (2 * position).abs_diff(before + after))
            })
        };
        nearest_to_middle(0).or_else(|| nearest_to_middle(POINTS_BESIDE_STEP - 1))
    }
}

/// The ratio by which the intervals of some result are apart at least, in either direction.
fn largest_step(before: &Ratios, after: &Ratios) -> f64 {
    let apart = |(key, (low, high)): (&SeriesKey, &(f64, f64))| {
        after.get(key).map(|(later_low, later_high)| (later_low / high).max(low / later_high))
    };
    before.iter().filter_map(apart).fold(1.0, f64::max)
}

/// Measures one commit after another against a baseline that is built once.
pub struct Backfiller<'a> {
    builder: Builder<'a>,
    baseline: Rc<Build<'a>>,
    options: Options<'a>,
    pairings: Pairings,
    /// Whether the baseline is known to run.
    has_run: bool,
}

impl<'a> Backfiller<'a> {
    /// Every commit runs the benchmarks of `newest`.
    pub fn new(
        repository: &Rc<Repository<'a>>,
        runner: &'a Runner,
        options: &Options<'a>,
        [baseline, newest]: [&str; 2],
    ) -> Result<Self> {
        let builder = Builder::new(repository, runner, options, newest)?;
        let baseline = builder.build(options, baseline)?;
        // A history gains more from another commit than from more rounds of this one.
        let options = Options { budget: Duration::ZERO, is_kept: true, ..*options };
        Ok(Self { builder, baseline, options, pairings: Pairings::default(), has_run: false })
    }

    /// None for a commit that does not build or run, which the reporter is told. It has no profiles.
    pub fn measure(&mut self, commit: &str) -> Result<Option<Measurement>> {
        match self.build_and_measure(commit) {
            Ok(measurement) => Ok(Some(measurement)),
            Err(error) if error.is::<Interrupted>() => Err(error),
            Err(error) => {
                if !self.has_run {
                    let newest = self.builder.newest.worktree.commit.clone();
                    let remedy = "the baseline and the range's new end must both run; give another --baseline or range";
                    self.build_and_measure(&newest).context(remedy)?;
                }
                let reason = telling_line(&error.root_cause().to_string());
                let reporter = self.builder.repository.reporter;
                reporter.note(&format!("{} is skipped: {reason}", readable::commit(commit)));
                Ok(None)
            }
        }
    }

    fn build_and_measure(&mut self, commit: &str) -> Result<Measurement> {
        let Self { builder, baseline, options, pairings, .. } = self;
        let is_newest = builder.newest.worktree.commit == commit;
        let build = if is_newest { Rc::clone(&builder.newest) } else { builder.build(options, commit)? };
        let (judgement, ending) = pairings
            .open(builder, [baseline, &build], options, |pairing| pairing.run_rounds(Goal::Verdicts))?;
        pairings.forget_all_but_designs();
        ending.into_result()?;
        self.has_run = true;
        Ok(Measurement::new(judgement, Default::default(), Ending::Finished))
    }
}

#[cfg(test)]
mod tests {
    use perftrail_bench::{Better, Row};

    use super::*;

    /// The order in which a line of 65 commits is measured, if it is a fifth slower from `step` on.
    fn order(step: usize, broken: &[usize]) -> Vec<usize> {
        let line = vec![Commit::default(); 65];
        let mut order = BackfillOrder::new(&line, 3.0);
        let key = SeriesKey { pkg: "".into(), name: "Sum".into(), unit: "sec/op".into() };
        std::iter::from_fn(|| {
            let position = order.next()?;
            let ratio = if position >= step { 1.2 } else { 1.0 };
            let [low, ratio, high] = [0.98 * ratio, ratio, 1.02 * ratio].map(Some);
            let row = Row { low, ratio, high, ..Row::empty(key.clone(), Better::Lower) };
            let comparison = Comparison::new(vec![row], Vec::new());
            order.mark_done(position, Some(&comparison).filter(|_| !broken.contains(&position)));
            Some(position)
        })
        .collect()
    }

    #[test]
    fn it_goes_coarsely_then_to_the_step_then_everywhere() {
        let mut order = order(21, &[]);
        assert_eq!(order[..9].iter().filter(|position| *position % 8 == 0).count(), 9);
        assert_eq!(order[9..15], [20, 22, 21, 19, 18, 23]);
        order.sort();
        assert_eq!(order, Vec::from_iter(0..65));
    }

    #[test]
    fn a_broken_commit_does_not_hide_a_step() {
        assert!(order(21, &[20])[9..14].contains(&21));
    }
}
