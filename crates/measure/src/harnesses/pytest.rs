//! pytest-benchmark, with a plugin of perftrail's that lists the benchmarks and profiles them.
//!
//! An iteration here is one of pytest-benchmark's rounds. It calls a quick function many times in each.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use perftrail_bench::{LogSet, TIME};
use serde::Deserialize;

use crate::harness::{Benchmark, Counting, Harness, Purpose, Reading, Request};
use crate::output::Output;
use crate::side::Side;
use crate::site::{Invocation, Site};

const PLUGIN: &str = include_str!("../perftrail_pytest.py");
/// A round lasts at least this long, so that reading the clock adds little to it.
const MIN_ROUND_SECONDS: &str = "0.00005";
/// What the plugin prints after a test that was skipped, or failed as expected.
const SKIPPED_MARK: &str = "perftrail: skipped";
const RESULTS_FILE: &str = "results.json";

/// The Python that runs pytest, and where that finds the plugin.
pub struct Pytest {
    python: PathBuf,
    python_path: String,
}

/// What the plugin writes after collecting the tests.
#[derive(Deserialize)]
struct Listing {
    root: PathBuf,
    benchmarks: Vec<String>,
    /// The project's packages that were imported from an installed copy, and not from the side's files.
    installed: Vec<String>,
}

/// What perftrail's reader of these results leaves out.
#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Reported>,
}

#[derive(Deserialize)]
struct Reported {
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    rounds: f64,
    /// The calls in each round.
    iterations: f64,
}

impl Pytest {
    pub fn new(site: &Site) -> Result<Self> {
        let folder = site.checkouts.scratch_path("pytest");
        fs::create_dir(&folder)?;
        fs::write(folder.join("perftrail_pytest.py"), PLUGIN)?;
        let python_path = format!("{}:{}", site.checkouts.python_path().display(), folder.display());
        Ok(Self { python: project_python(site).unwrap_or("python3".into()), python_path })
    }

    fn pytest(&self) -> Invocation {
        Invocation::new([self.python.display()])
            .with(["-m", "pytest", "-q", "-p", "perftrail_pytest", "--benchmark-enable", "--benchmark-only"])
            .with_variable("PYTHONPATH", &self.python_path)
    }
}

/// The Python of a virtual environment in the checkout, unless another is active.
fn project_python(site: &Site) -> Option<PathBuf> {
    if env::var_os("VIRTUAL_ENV").is_some() {
        return None;
    }
    let folders = [env::current_dir().ok()?, site.checkouts.root().to_owned()];
    let candidates = folders.iter().flat_map(|folder| [folder.join(".venv"), folder.join("venv")]);
    candidates.map(|environment| environment.join("bin/python")).find(|python| python.exists())
}

impl Harness for Pytest {
    fn is_benchmark_file(&self, path: &Path, text: &str) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_test = name.starts_with("test_") || name.starts_with("bench") || name.ends_with("_test.py");
        name == "conftest.py" || (is_test && name.ends_with(".py") && text.contains("benchmark"))
    }

    fn build(&self, site: &Site, side: Side) -> Result<Vec<Benchmark>> {
        let file = site.checkouts.side_path(side, "listing.json");
        let collect =
            self.pytest().with(["--collect-only"]).with_variable("PERFTRAIL_LISTING", file.display());
        site.run_aloud(side, &collect)?;
        let listing: Listing = serde_json::from_slice(&fs::read(file).context("pytest listed nothing")?)?;
        if let Some(package) = listing.installed.first() {
            bail!(
                "`{package}` is imported from an installed copy, so both sides would run the same code; \
                 install the project with `pip install -e .` instead"
            );
        }
        let benchmark = |name: &String| Benchmark {
            pkg: String::new(),
            name: name.clone(),
            program: self.python.clone(),
            folder: listing.root.clone(),
            selector: name.clone(),
            target: String::new(),
        };
        Ok(listing.benchmarks.iter().map(benchmark).collect())
    }

    fn invocation(&self, request: &Request) -> Invocation {
        let Request { benchmark, work, scratch, .. } = request;
        let invocation = self.pytest().in_folder(&benchmark.folder).with([
            format!("--benchmark-min-rounds={}", work.iterations),
            "--benchmark-max-time=0.000001".to_owned(),
            format!("--benchmark-json={}", scratch.join(RESULTS_FILE).display()),
        ]);
        // With no least time, a round is one call however slowly it runs.
        let min_time = if request.purpose == Purpose::Count { "0" } else { MIN_ROUND_SECONDS };
        let invocation = invocation.with([format!("--benchmark-min-time={min_time}")]);
        let invocation = match request.purpose {
            Purpose::Duet => invocation.with(["--benchmark-timer=time.process_time"]),
            Purpose::Count => invocation.with_variable("PYTHONHASHSEED", 0),
            Purpose::Profile(path) => {
                invocation.with_variable("PERFTRAIL_STACKS", format!("{}.folded", path.display()))
            }
            Purpose::First | Purpose::Probe | Purpose::Solo => invocation,
        };
        invocation.with([format!("./{}", benchmark.selector)])
    }

    fn read(&self, request: &Request, _output: &Output) -> Result<Reading> {
        let logs = LogSet::open(&request.scratch.join(RESULTS_FILE))?.logs;
        let mut reading = Reading::from_logs(&logs, |_| true, 1.0)?;
        let report: Report = serde_json::from_str(&logs[0].text()?)?;
        let stats = &report.benchmarks.first().context("it gave no result")?.stats;
        reading.iterations = stats.rounds;
        reading.timed_seconds *= stats.rounds * stats.iterations;
        // In a duet, which is the only run that this is asked of, the timer is that of the CPU.
        reading.operation_cpu_seconds = reading.value(TIME);
        Ok(reading)
    }

    fn has_skipped(&self, output: &Output) -> bool {
        output.text().contains(SKIPPED_MARK)
    }

    fn samples_per_second(&self) -> Option<u32> {
        Some(500)
    }

    fn counting(&self, _benchmark: &Benchmark) -> Result<Counting> {
        Ok(Counting::Difference)
    }
}
