//! What a measurement asks of a benchmark harness. `harnesses/mod.rs` says how to add one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use perftrail_bench::{Better, Log, TIME};

use crate::output::Output;
use crate::side::Side;
use crate::site::{Invocation, Site};

/// The settings of a harness's output that describe the machine.
const MACHINE_SETTINGS: [&str; 3] = ["goos", "goarch", "cpu"];

/// Builds, lists and runs the benchmarks of one kind of project.
pub(crate) trait Harness {
    /// Whether a file is part of the benchmarks, and not of the code that they measure.
    fn is_benchmark_file(&self, path: &Path, text: &str) -> bool;

    /// Further files that the baseline needs with the experiment's benchmarks, and their new contents.
    fn adapt_baseline(&self, _site: &Site, _benchmark_file: &Path) -> Option<(PathBuf, String)> {
        None
    }

    /// Builds one side, with aligned functions where it can, and lists its benchmarks.
    fn build(&self, site: &Site, side: Side) -> Result<Vec<Benchmark>>;

    /// Whether [`Self::build_layout`] is worth trying.
    fn can_vary_layout(&self) -> bool {
        false
    }

    /// Links the benchmark's program again with its functions elsewhere, as [`Benchmark::program_in`] names it.
    fn build_layout(&self, _site: &Site, _side: Side, _benchmark: &Benchmark, _layout: u32) -> Result<()> {
        bail!("this harness has only one layout")
    }

    fn invocation(&self, request: &Request) -> Invocation;

    /// Reads what the [`Self::invocation`] for the same request printed or wrote.
    fn read(&self, request: &Request, output: &Output) -> Result<Reading>;

    /// Fails if a run did, although its program exited with 0. Finding out may take running it again.
    fn check_success(&self, _site: &Site, _side: Side, _run: &Invocation, _output: &Output) -> Result<()> {
        Ok(())
    }

    /// Whether the benchmark of a run chose not to run, as where it lacks some hardware.
    fn has_skipped(&self, _output: &Output) -> bool {
        false
    }

    /// The rate of its own profiler, if [`Purpose::Profile`] starts one. Otherwise it runs under a system's.
    fn samples_per_second(&self) -> Option<u32> {
        None
    }

    /// How the instructions of one operation are told from those of the harness.
    fn counting(&self, benchmark: &Benchmark) -> Result<Counting>;
}

/// A benchmark's package and name.
pub(crate) type BenchmarkKey = (String, String);

/// One benchmark of one side, which runs in a process of its own.
#[derive(Debug, Clone)]
pub(crate) struct Benchmark {
    /// With `name`, its identity on both sides. They are what the harness's own logs would give.
    pub pkg: String,
    pub name: String,
    pub program: PathBuf,
    /// Where the program runs.
    pub folder: PathBuf,
    /// What makes the program run just this benchmark.
    pub selector: String,
    /// What the build tool calls the program.
    pub target: String,
}

impl Benchmark {
    /// The program in one of its layouts. The first is 0.
    pub fn program_in(&self, layout: u32) -> String {
        let program = self.program.display();
        if layout == 0 { program.to_string() } else { format!("{program}.layout{layout}") }
    }
}

/// One run of one benchmark.
pub(crate) struct Request<'a> {
    pub benchmark: &'a Benchmark,
    pub work: Work,
    pub layout: u32,
    pub purpose: Purpose<'a>,
    /// An empty folder for the run's results.
    pub scratch: PathBuf,
}

/// How much a run is to do. A harness that cannot fix its iterations runs for the seconds instead.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Work {
    pub iterations: u64,
    pub seconds: f64,
}

impl Work {
    /// Go refuses more.
    const MAX_ITERATIONS: f64 = 1e9;

    /// The quickest way to do at least this many iterations.
    pub const fn of(iterations: u64) -> Self {
        Self { iterations, seconds: 1e-9 }
    }

    /// About this many seconds of operations that take `operation_seconds` each.
    pub fn lasting(seconds: f64, operation_seconds: f64) -> Self {
        Self {
            iterations: (seconds / operation_seconds).round().clamp(1.0, Self::MAX_ITERATIONS) as u64,
            seconds,
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self::lasting(self.seconds * factor, self.seconds / self.iterations as f64)
    }
}

/// What a run is for, which may call for other flags.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Purpose<'a> {
    /// The very first run, which also shows the size of the heap.
    First,
    /// Its threads are counted, so a garbage collector's should rest.
    Probe,
    Solo,
    /// It shares one core with the other side.
    Duet,
    /// Its instructions are counted, so it should do the same every time.
    Count,
    /// It is profiled. A harness's own profiles go to files whose names start with this path.
    Profile(&'a Path),
}

/// See [`Harness::counting`].
#[derive(Debug, Clone, Copy)]
pub(crate) enum Counting {
    /// The difference between a long run and a short one.
    Difference,
    /// The whole process is one operation.
    Whole,
    /// One operation runs, within functions whose names match this pattern of valgrind's.
    Within(&'static str),
}

/// What a harness reports of one run.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    pub values: Vec<Value>,
    pub settings: BTreeMap<String, String>,
    pub iterations: f64,
    /// How long the timed part took.
    pub timed_seconds: f64,
    /// The CPU time of an operation, where the harness measures that itself.
    pub operation_cpu_seconds: Option<f64>,
    /// The size at which a garbage collector starts.
    pub heap_bytes: Option<f64>,
    /// How often one of a runtime's own threads, such as a goroutine, had to wait for another.
    pub handovers: f64,
    /// The benchmark times itself, so CPU time says nothing of it.
    pub has_own_clock: bool,
}

/// A run's mean in one unit.
#[derive(Debug, Clone)]
pub(crate) struct Value {
    pub unit: String,
    pub better: Better,
    pub mean: f64,
}

impl Value {
    pub fn lower_is_better(unit: &str, mean: f64) -> Self {
        Self { unit: unit.to_owned(), better: Better::Lower, mean }
    }
}

impl Reading {
    /// Takes the values of the benchmark that `is_named` accepts from a harness's logs.
    pub fn from_logs(logs: &[Log], is_named: impl Fn(&str) -> bool, iterations: f64) -> Result<Self> {
        let results = perftrail_bench::read("its output", logs)?;
        let mut reading = Self { iterations, ..Self::default() };
        for (key, better, samples) in results.all_series().filter(|(key, ..)| is_named(&key.name)) {
            let mean = samples.iter().sum::<f64>() / samples.len() as f64;
            reading.values.push(Value { unit: key.unit.to_string(), better, mean });
        }
        if reading.values.is_empty() {
            bail!("it gave no result");
        }
        for key in MACHINE_SETTINGS {
            reading.settings.extend(results.setting(key).map(|value| (key.to_owned(), value.to_owned())));
        }
        reading.timed_seconds = reading.value(TIME).unwrap_or(0.0) * iterations;
        Ok(reading)
    }

    pub fn value(&self, unit: &str) -> Option<f64> {
        self.values.iter().find(|value| value.unit == unit).map(|value| value.mean)
    }
}
