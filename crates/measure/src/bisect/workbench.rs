//! Where a bisection's commits are built, each once, and measured.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::slice;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail};
use perftrail_bench::{Row, filter_for, readable};
use regex::Regex;

use super::notebook::Notebook;
use crate::builds::{Build, Builder};
use crate::options::Options;
use crate::output::telling_line;
use crate::pairing::{Commits, Pairing, Pairings};
use crate::process::Interrupted;
use crate::reporter::Reporter;
/// A failure that took longer than this is not tried again, since it may be a hang.
const MAX_RETRIED_TIME: Duration = Duration::from_secs(60);

/// The builds, the rounds and the clock of one bisection.
pub struct Workbench<'a> {
    pub options: Options<'a>,
    pub notebook: Notebook,
    /// The commits that do not build or run, in the order in which they were met.
    pub skipped: Vec<String>,
    /// Once the ends are measured, it takes just the benchmarks that differ. No others need to be built.
    pub followed: Option<Regex>,
    builder: Builder<'a>,
    builds: BTreeMap<String, Rc<Build<'a>>>,
    pairings: Pairings,
    started: Instant,
}

impl<'a> Workbench<'a> {
    /// Builds the good end, as the builder has the bad one. The budget counts from then.
    pub fn new(builder: Builder<'a>, options: Options<'a>, notebook: Notebook, good: &str) -> Result<Self> {
        let ends = [builder.build(&options, good)?, Rc::clone(&builder.newest)];
        let builds = ends.map(|build| (build.worktree.commit.clone(), build)).into();
        let (pairings, started) = (Pairings::default(), Instant::now());
        Ok(Self {
            options,
            notebook,
            skipped: Vec::new(),
            followed: None,
            builder,
            builds,
            pairings,
            started,
        })
    }

    pub fn reporter(&self) -> &'a dyn Reporter {
        self.builder.repository.reporter
    }

    pub fn time_left(&self) -> Duration {
        self.options.budget.saturating_sub(self.started.elapsed())
    }

    /// Builds a commit unless that has been done. Returns false for one that has to be skipped.
    pub fn prepare(&mut self, commit: &str) -> Result<bool> {
        if self.skipped.iter().any(|skipped| skipped == commit) {
            return Ok(false);
        }
        if !self.builds.contains_key(commit) {
            let options = Options { filter: self.followed.as_ref().or(self.options.filter), ..self.options };
            match self.builder.build(&options, commit) {
                Ok(build) => drop(self.builds.insert(commit.to_owned(), build)),
                Err(error) => return self.skip(commit, "does not build", error).map(|()| false),
            }
        }
        Ok(true)
    }

    /// Builds a commit, and runs one round of `lead` against a commit that is known to run. Returns false for
    /// one that has to be skipped.
    pub fn try_out(&mut self, commit: &str, known: &str, lead: &Row) -> Result<bool> {
        if !self.prepare(commit)? || !self.prepare(known)? {
            return Ok(false);
        }
        if commit == known || self.notebook.pairs(&lead.key()).any(|(pair, _)| pair.contains(&commit)) {
            return Ok(true);
        }
        let (commits, options) = ([known, commit].map(str::to_owned), self.options);
        let run = |pairing: &mut Pairing, _: &mut Notebook| pairing.run_series(&lead.key(), false);
        match with_retry(|| self.measure(&commits, slice::from_ref(lead), options, run)) {
            Ok(_) => Ok(true),
            Err(error) => self.skip(commit, "does not run", error).map(|()| false),
        }
    }

    /// Only an interruption is passed on.
    pub fn skip(&mut self, commit: &str, problem: &str, error: Error) -> Result<()> {
        if error.is::<Interrupted>() {
            return Err(error);
        }
        let reason = telling_line(&error.root_cause().to_string());
        self.reporter()
            .note(&format!("{} is skipped, since it {problem}: {reason}", readable::commit(commit)));
        self.skipped.push(commit.to_owned());
        Ok(())
    }

    /// Opens two commits that are prepared, with the benchmarks of these rows, or without rows, with all.
    pub fn measure<T>(
        &mut self,
        commits: &Commits,
        rows: &[Row],
        options: Options,
        measure: impl FnOnce(&mut Pairing, &mut Notebook) -> Result<T>,
    ) -> Result<T> {
        let [Some(before), Some(after)] = commits.each_ref().map(|commit| self.builds.get(commit)) else {
            bail!("a commit was to be measured before it was built");
        };
        let filter = Regex::new(&filter_for(rows))?;
        let options = if rows.is_empty() { options } else { Options { filter: Some(&filter), ..options } };
        self.pairings
            .open(&self.builder, [before, after], &options, |pairing| measure(pairing, &mut self.notebook))
    }
}

/// A benchmark that fails now and then, on either side, must not cost the search a commit.
pub fn with_retry<T>(mut measure: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    match measure() {
        Err(error) if !error.is::<Interrupted>() && started.elapsed() < MAX_RETRIED_TIME => measure(),
        outcome => outcome,
    }
}
