//! Any program as a single benchmark, whose operation is one run of it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use perftrail_bench::TIME;

use crate::harness::{Benchmark, Counting, Harness, Reading, Request, Value};
use crate::output::Output;
use crate::side::Side;
use crate::site::{Invocation, Site};

/// The user's command, which is timed as a whole.
pub struct Program {
    invocation: Invocation,
}

impl Program {
    pub fn new(site: &Site) -> Self {
        Self { invocation: Invocation::new(site.options.command) }
    }
}

impl Harness for Program {
    fn is_benchmark_file(&self, _path: &Path, _text: &str) -> bool {
        false
    }

    fn build(&self, site: &Site, side: Side) -> Result<Vec<Benchmark>> {
        // This fills the caches, and a program that cannot run at all is an error of usage.
        site.run(side, &self.invocation)?;
        Ok(vec![Benchmark {
            pkg: String::new(),
            name: self.invocation.words.join(" "),
            program: PathBuf::new(),
            folder: site.checkouts.working_folder(side),
            selector: String::new(),
            target: String::new(),
        }])
    }

    fn invocation(&self, _request: &Request) -> Invocation {
        self.invocation.clone()
    }

    fn read(&self, _request: &Request, output: &Output) -> Result<Reading> {
        Ok(Reading {
            values: vec![Value::lower_is_better(TIME, output.wall_seconds)],
            iterations: 1.0,
            timed_seconds: output.wall_seconds,
            operation_cpu_seconds: Some(output.cpu_seconds),
            ..Reading::default()
        })
    }

    fn counting(&self, _benchmark: &Benchmark) -> Result<Counting> {
        Ok(Counting::Whole)
    }
}
