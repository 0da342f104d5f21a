//! Builds any number of commits, all with the benchmarks of one of them.

use std::rc::Rc;

use anyhow::{Context, Result};
use perftrail_bench::readable;

use crate::checkouts::Checkouts;
use crate::harness::{Benchmark, Harness};
use crate::instructions::Counter;
use crate::options::Options;
use crate::process::Runner;
use crate::reporter::Progress;
use crate::repository::Repository;
use crate::side::Side;
use crate::site::Site;
use crate::worktree::Worktree;
use crate::{edited, harnesses, scripts};

/// One commit, ready to run.
pub(crate) struct Build<'a> {
    pub worktree: Rc<Worktree<'a>>,
    /// It is empty where the user's command runs the suite.
    pub benchmarks: Vec<Benchmark>,
}

/// The tools that build and run a project's commits.
pub(crate) struct Builder<'a> {
    pub repository: Rc<Repository<'a>>,
    pub runner: &'a Runner,
    /// None where the user's command runs the suite.
    pub harness: Option<Box<dyn Harness>>,
    pub counter: Option<Counter>,
    /// The commit whose benchmarks all others get.
    pub newest: Rc<Build<'a>>,
}

impl<'a> Builder<'a> {
    /// Recognises the harness at the commit `newest`, and builds that.
    pub fn new(
        repository: &Rc<Repository<'a>>,
        runner: &'a Runner,
        options: &Options,
        newest: &str,
    ) -> Result<Self> {
        let worktree = Worktree::add(repository, newest)?;
        let checkouts = Checkouts::of([&worktree; 2]);
        checkouts.warn_of_absolute_paths(options.command);
        let site = Site { options, checkouts: &checkouts, runner, reporter: repository.reporter };
        let harness = if options.has_own_command() { None } else { Some(harnesses::choose(&site)?) };
        let counter = Counter::for_mode(&site)?;
        site.reporter.progress(Progress::BuildingCommit(newest));
        let benchmarks = match &harness {
            Some(harness) => edited::build(&site, &**harness, Side::Experiment),
            None => scripts::build(&site, Side::Experiment).map(|()| Vec::new()),
        };
        let benchmarks = benchmarks.with_context(|| does_not_build(newest))?;
        let newest = Rc::new(Build { worktree, benchmarks });
        Ok(Self { repository: Rc::clone(repository), runner, harness, counter, newest })
    }

    /// The options' filter may spare building some benchmarks.
    pub fn build(&self, options: &Options, commit: &str) -> Result<Rc<Build<'a>>> {
        let reporter = self.repository.reporter;
        reporter.progress(Progress::BuildingCommit(commit));
        let worktree = Worktree::add(&self.repository, commit)?;
        let checkouts = Checkouts::of([&worktree, &self.newest.worktree]);
        let site = Site { options, checkouts: &checkouts, runner: self.runner, reporter };
        let benchmarks = match &self.harness {
            Some(harness) => edited::build_baseline(&site, &**harness),
            None => scripts::build(&site, Side::Baseline).map(|()| Vec::new()),
        };
        Ok(Rc::new(Build { worktree, benchmarks: benchmarks.with_context(|| does_not_build(commit))? }))
    }
}

fn does_not_build(commit: &str) -> String {
    format!("{} does not build", readable::commit(commit))
}
