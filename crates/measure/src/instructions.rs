//! Counts the instructions of one operation, with the CPU's own counter or else under valgrind.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::first_runs::FirstRuns;
use crate::harness::{Counting, Purpose, Work};
use crate::options::Mode;
use crate::side::Side;
use crate::site::{Invocation, Site};
use crate::subject::{FailedIn, Subject};

/// What a count is blind to, which the user is told.
const BLIND_SPOTS: &str = "A count of instructions does not see waiting, the kernel's work, cache \
    misses, mispredicted branches, lost parallelism or Go's garbage collector";
/// The iterations of the short run. With only one, Go would set up once, not twice.
const SHORT_ITERATIONS: u64 = 2;
/// The long run does this much more, in seconds at full speed, or this share of its start if that is more.
const COUNTED_SECONDS: f64 = 0.01;
const SHARE_OF_START: f64 = 0.2;

/// The tool that counts.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum Counter {
    #[strum(to_string = "the CPU's counter")]
    Hardware,
    #[strum(to_string = "valgrind")]
    Valgrind,
}

/// Instructions by function. The CPU's counter knows no functions, and has one entry without a name.
pub(crate) type Counts = BTreeMap<String, f64>;

impl Counter {
    /// None unless the options ask for instructions.
    pub fn for_mode(site: &Site) -> Result<Option<Self>> {
        if site.options.mode != Mode::Instructions {
            return Ok(None);
        }
        let counter = Self::find(site)?;
        site.reporter.note(&format!("Counting instructions with {counter}. {BLIND_SPOTS}"));
        Ok(Some(counter))
    }

    /// The quicker of the tools that work here.
    fn find(site: &Site) -> Result<Self> {
        let folder = site.checkouts.scratch_path("counter");
        fs::create_dir_all(&folder)?;
        let works = |counter: &Self| {
            counter.count(site, Side::Experiment, Invocation::new(["true"]), None, &folder).is_ok()
        };
        [Self::Hardware, Self::Valgrind].into_iter().find(works).context(
            "nothing here can count instructions: `perf stat -e instructions:u` has no counter, \
             and valgrind does not run; install valgrind",
        )
    }

    /// The instructions of one operation of one side.
    pub fn count_operation(self, subject: &Subject, first: &FirstRuns, side: Side) -> Result<Counts> {
        let count = |counter: Self, iterations, within| {
            let request = subject.request(side, Work::of(iterations), 0, Purpose::Count)?;
            let invocation = subject.harness.invocation(&request);
            counter.count(&subject.site, side, invocation, within, &request.scratch).context(FailedIn(side))
        };
        match subject.harness.counting(subject.benchmarks[side as usize])? {
            Counting::Whole => count(self, 1, None),
            Counting::Within(functions) => count(Self::Valgrind, 1, Some(functions)),
            Counting::Difference => {
                let further = counted_work(first).iterations;
                let mut counts = count(self, SHORT_ITERATIONS + further, None)?;
                for (function, instructions) in count(self, SHORT_ITERATIONS, None)? {
                    *counts.entry(function).or_default() -= instructions;
                }
                counts.values_mut().for_each(|instructions| *instructions /= further as f64);
                Ok(counts)
            }
        }
    }

    fn count(
        self,
        site: &Site,
        side: Side,
        program: Invocation,
        within: Option<&str>,
        folder: &Path,
    ) -> Result<Counts> {
        let folder = folder.join("counts");
        fs::create_dir_all(&folder)?;
        let file = folder.join("count").display().to_string();
        let valgrind = |tool: Invocation| {
            tool.under(["valgrind", "--quiet", "--fair-sched=yes", "--trace-children=yes"])
        };
        let tool = match (self, within) {
            (Self::Hardware, _) => {
                Invocation::new(["perf", "stat", "-x,", "-e", "instructions:u", "-o", &file, "--"])
            }
            (Self::Valgrind, None) => valgrind(Invocation::new(["--tool=cachegrind", "--cache-sim=no"]))
                .with([format!("--cachegrind-out-file={file}.%p")]),
            (Self::Valgrind, Some(functions)) => valgrind(Invocation::new([
                "--tool=callgrind",
                "--compress-strings=no",
            ]))
            .with([format!("--toggle-collect={functions}"), format!("--callgrind-out-file={file}.%p")]),
        };
        site.run(side, &program.under(tool.words))?;

        let mut counts = Counts::new();
        // valgrind writes a file for each process.
        for entry in fs::read_dir(&folder)? {
            let text = String::from_utf8_lossy(&fs::read(entry?.path())?).into_owned();
            match self {
                Self::Hardware => read_perf_stat(&text, &mut counts),
                Self::Valgrind => read_valgrind(&text, &mut counts),
            }
        }
        if counts.values().sum::<f64>() <= 0.0 {
            bail!("{self} counted no instructions");
        }
        Ok(counts)
    }
}

/// What the long run does beyond the short one.
pub(crate) fn counted_work(first: &FirstRuns) -> Work {
    Work::lasting(COUNTED_SECONDS.max(SHARE_OF_START * first.start_seconds), first.operation_seconds)
}

/// A CPU with two kinds of core has a line for each. Where there is no counter, words replace the number.
fn read_perf_stat(text: &str, counts: &mut Counts) {
    let numbers = text.lines().filter_map(|line| line.split_once(',')?.0.parse::<u64>().ok());
    *counts.entry(String::new()).or_default() += numbers.sum::<u64>() as f64;
}

/// After `fn=NAME`, each line is a position and its own instructions. The one after `calls=` is the callee's.
fn read_valgrind(text: &str, counts: &mut Counts) {
    let mut function = "";
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("fn=") {
            function = name;
        } else if line.starts_with("calls=") {
            lines.next();
        } else if line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first))
            && let Some(Ok(instructions)) = line.split(' ').nth(1).map(str::parse::<u64>)
        {
            *counts.entry(function.to_owned()).or_default() += instructions as f64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callee_counts_for_itself_alone() {
        let mut counts = Counts::new();
        let text = "events: Ir\nfn=main\n3 10\ncfn=sum\ncalls=2 7\n+1 400\n* 5\nfn=sum\n7 400\ntotals: 415\n";
        read_valgrind(text, &mut counts);
        assert_eq!(counts, [("main".to_owned(), 15.0), ("sum".to_owned(), 400.0)].into());
    }

    #[test]
    fn counters_of_both_kinds_of_core_add_up() {
        let mut counts = Counts::new();
        let text = "# started on Monday\n\n700,,cpu_core/instructions/u,1,100.00,,\n\
                    30,,cpu_atom/instructions/u,1,100.00,,\n<not supported>,,instructions:u,0,100.00,,\n";
        read_perf_stat(text, &mut counts);
        assert_eq!(counts[""], 730.0);
    }
}
