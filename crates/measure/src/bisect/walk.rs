//! Follows one series along a line of commits, by measuring what the search asks for.

use std::collections::{BTreeMap, HashMap};
use std::slice;
use std::time::Instant;

use anyhow::{Result, bail};
use perftrail_bench::{Commit, Row, readable};
use perftrail_stats::median_of;
use perftrail_stats::search::{Finding, Next, Pair, Search};
use perftrail_text::count;

use super::workbench::{Workbench, with_retry};
use crate::options::Options;
use crate::pairing::Commits;
use crate::process::Interrupted;
use crate::reporter::Progress;

/// A search through one line, whose ends are built.
pub struct Walk<'a> {
    line: &'a [Commit],
    /// The result that is followed, as it was from end to end.
    lead: &'a Row,
    search: Search,
    /// The loss that each pair had when the user was last told.
    reported: BTreeMap<Pair, f64>,
}

impl<'a> Walk<'a> {
    /// It starts from whatever the notebook has of this line. `threshold` is a loss.
    pub fn new(line: &'a [Commit], lead: &'a Row, threshold: f64, workbench: &Workbench) -> Self {
        let positions: HashMap<_, _> = line.iter().map(|commit| commit.id.as_str()).zip(0..).collect();
        let mut search = Search::new(line.len() - 1, threshold);
        for (commits, losses) in workbench.notebook.pairs(&lead.key()) {
            if let [Some(&before), Some(&after)] = commits.map(|commit| positions.get(commit)) {
                search.set_rounds(Pair { before, after }, losses);
            }
        }
        for &position in workbench.skipped.iter().filter_map(|commit| positions.get(&**commit)) {
            search.skip(position);
        }
        Self { line, lead, search, reported: BTreeMap::new() }
    }

    /// Measures until the search is done or the time is up. After an error, the finding so far still holds.
    pub fn run(&mut self, workbench: &mut Workbench) -> Result<()> {
        while !workbench.time_left().is_zero() {
            let request = self.search.next();
            let pair = match request {
                Next::Done => break,
                Next::Measure(after) => Pair { before: 0, after },
                Next::Confirm(pair) => pair,
            };
            let commits = self.commits(pair);
            if !workbench.prepare(&commits[0])? {
                self.skip(pair.before)?;
            } else if !workbench.prepare(&commits[1])? {
                self.skip(pair.after)?;
            } else if let Err(error) = with_retry(|| self.measure(workbench, request, pair)) {
                if error.is::<Interrupted>() || pair.after == self.line.len() - 1 {
                    return Err(error.context(format!("at {}", readable::commit(&commits[1]))));
                }
                workbench.skip(&commits[1], "does not run", error)?;
                self.skip(pair.after)?;
            } else {
                self.report(workbench, pair);
            }
        }
        Ok(())
    }

    pub fn finding(&self) -> Finding {
        self.search.finding()
    }

    pub fn commits(&self, pair: Pair) -> Commits {
        [pair.before, pair.after].map(|position| self.line[position].id.clone())
    }

    fn skip(&mut self, position: usize) -> Result<()> {
        if position == 0 || position == self.line.len() - 1 {
            bail!("{} cannot be measured any more", readable::commit(&self.line[position].id));
        }
        self.search.skip(position);
        Ok(())
    }

    /// Runs rounds of one pair for as long as the search asks for that one.
    fn measure(&mut self, workbench: &mut Workbench, request: Next, pair: Pair) -> Result<()> {
        let (commits, series) = (self.commits(pair), self.lead.key());
        let is_confirming = matches!(request, Next::Confirm(_));
        let options = Options { is_kept: workbench.options.is_kept && is_confirming, ..workbench.options };
        let (started, time_left, reporter) = (Instant::now(), workbench.time_left(), workbench.reporter());
        workbench.measure(&commits, slice::from_ref(self.lead), options, |pairing, notebook| {
            while self.search.next() == request && started.elapsed() < time_left {
                let round = notebook.losses(&commits, &series).len() + 1;
                reporter.progress(Progress::Running { round, what: readable::commit(&commits[1]) });
                let difference = pairing.run_series(&series, is_confirming)?;
                notebook.add_losses(&commits, &series, &[self.lead.better.loss(difference)])?;
                self.search.set_rounds(pair, notebook.losses(&commits, &series));
            }
            Ok(())
        })
    }

    /// Further rounds of a pair are news only if they move its estimate.
    fn report(&mut self, workbench: &Workbench, pair: Pair) {
        let losses = workbench.notebook.losses(&self.commits(pair), &self.lead.key());
        if losses.is_empty() {
            return;
        }
        let loss = median_of(losses);
        if self
            .reported
            .get(&pair)
            .is_some_and(|earlier| 100.0 * (loss - earlier).abs() < workbench.options.threshold_percent)
        {
            return;
        }
        self.reported.insert(pair, loss);
        let commit = &self.line[pair.after];
        let against = readable::commit(&self.line[pair.before].id);
        let change = match self.lead.ratio {
            Some(_) => format!("{:+.1}%", 100.0 * self.lead.better.loss(loss).exp_m1()),
            // A change from zero has no percentage.
            None => if loss > 0.0 { "worse" } else { "same" }.to_owned(),
        };
        workbench.reporter().note(&format!(
            "  {} {change:>8} against {against} in {}: {}",
            readable::commit(&commit.id),
            count(losses.len(), "round"),
            commit.short_subject()
        ));
    }
}
