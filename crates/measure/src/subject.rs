//! A benchmark that both sides have, and the ways to run it once.

use std::fs;

use anyhow::{Context, Result};

use crate::activity::{Activity, INTERVAL, ThreadCounts};
use crate::harness::{Benchmark, Harness, Purpose, Reading, Request, Work};
use crate::output::Output;
use crate::side::Side;
use crate::site::Site;

/// The two builds of one benchmark, with all that it takes to run them.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub site: Site<'a>,
    pub harness: &'a dyn Harness,
    pub benchmarks: [&'a Benchmark; 2],
}

/// One process of a benchmark.
pub(crate) struct Run {
    pub reading: Reading,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
}

/// The context of an error that was one side's own.
#[derive(Debug, thiserror::Error)]
#[error("the {0} failed")]
pub(crate) struct FailedIn(pub Side);

/// The error of a run in which the benchmark chose not to run.
#[derive(Debug, thiserror::Error)]
#[error("it skips itself")]
pub(crate) struct Skipped;

impl<'a> Subject<'a> {
    pub fn name(&self) -> &'a str {
        &self.benchmarks[0].name
    }

    /// Also empties the side's folder for results, so that no earlier run's can count again.
    pub fn request<'b>(
        &'b self,
        side: Side,
        work: Work,
        layout: u32,
        purpose: Purpose<'b>,
    ) -> Result<Request<'b>> {
        let scratch = self.site.checkouts.side_path(side, "results");
        if scratch.exists() {
            fs::remove_dir_all(&scratch)?;
        }
        fs::create_dir(&scratch)?;
        Ok(Request { benchmark: self.benchmarks[side as usize], work, layout, purpose, scratch })
    }

    /// Runs one side while the other rests.
    pub fn solo(&self, side: Side, work: Work, layout: u32, purpose: Purpose) -> Result<Run> {
        let request = self.request(side, work, layout, purpose)?;
        let output = self.site.run(side, &self.harness.invocation(&request));
        output.and_then(|output| self.read(side, &request, &output)).context(FailedIn(side))
    }

    /// Runs one side, and adds what its threads did to `activity`.
    pub fn probe(&self, side: Side, work: Work, activity: &mut Activity) -> Result<Run> {
        let request = self.request(side, work, 0, Purpose::Probe)?;
        let command = self.site.command(side, &self.harness.invocation(&request));
        let mut counts = ThreadCounts::default();
        let output = self.site.runner.run_observed(command, INTERVAL, &mut |process| counts.observe(process));
        let run = output.and_then(|output| self.read(side, &request, &output)).context(FailedIn(side))?;
        activity.add(&counts, run.reading.timed_seconds);
        Ok(run)
    }

    /// Runs both sides at once on one core.
    pub fn duet(&self, work: Work, layout: u32, core: usize) -> Result<[Run; 2]> {
        let order = Side::shuffled();
        let requests = [
            self.request(order[0], work, layout, Purpose::Duet)?,
            self.request(order[1], work, layout, Purpose::Duet)?,
        ];
        let commands = [0, 1].map(|at| self.site.command(order[at], &self.harness.invocation(&requests[at])));
        let outputs = self.site.runner.run_together(commands, Some(core))?;
        let read = |at: usize| self.read(order[at], &requests[at], &outputs[at]);
        let mut runs = [read(0)?, read(1)?];
        runs.swap(0, order[0] as usize);
        Ok(runs)
    }

    fn read(&self, side: Side, request: &Request, output: &Output) -> Result<Run> {
        self.harness.check_success(&self.site, side, &self.harness.invocation(request), output)?;
        if self.harness.has_skipped(output) {
            anyhow::bail!(Skipped);
        }
        let mut reading = match self.harness.read(request, output) {
            Ok(reading) => reading,
            Err(error) => anyhow::bail!("{error:#}{}", output.tail()),
        };
        // A benchmark may report only figures of its own, and no time.
        if reading.timed_seconds <= 0.0 {
            reading.timed_seconds = output.wall_seconds;
        }
        Ok(Run { reading, wall_seconds: output.wall_seconds, cpu_seconds: output.cpu_seconds })
    }
}
