//! Go's `testing` package. Each package's tests become a program, which runs a fixed number of iterations.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use perftrail_bench::{Log, matches_filter, without_cpu_suffix};
use perftrail_profile::{ReadOptions, read_file, top_of_file, unpack};
use regex::Regex;

use super::go_panics::check_for_lost_panic;
use crate::harness::{Benchmark, Counting, Harness, Purpose, Reading, Request};
use crate::output::Output;
use crate::process::Interrupted;
use crate::side::Side;
use crate::site::{Invocation, Site};

/// The first versions of Go 1 whose linkers have `-randlayout` and `-funcalign`.
const RANDOM_LAYOUT_SINCE: u32 = 23;
const ALIGNMENT_SINCE: u32 = 25;
/// See [`drop_bytes_of_start`].
const MAX_START_BYTES: f64 = 256.0 * 1024.0;
const BLOCK_PROFILE: &str = "block.pprof";
/// Makes `go list` print a package's path, its folder and its test files, separated by tabs.
const PACKAGE_FORMAT: &str =
    "{{.ImportPath}}\t{{.Dir}}\t{{join .TestGoFiles \"\\t\"}}\t{{join .XTestGoFiles \"\\t\"}}";

/// The Go toolchain that the project uses.
pub struct Go {
    minor_version: u32,
}

/// A package that has benchmarks.
struct Package {
    path: String,
    folder: PathBuf,
    /// The names of its benchmark functions, without `Benchmark`.
    functions: Vec<String>,
    may_have_sub_benchmarks: bool,
}

impl Go {
    pub fn new(site: &Site) -> Result<Self> {
        let version = site.run(Side::Experiment, &Invocation::new(["go", "env", "GOVERSION"]))?.text();
        let minor = Regex::new(r"go1\.(\d+)")?.captures(&version).and_then(|found| found[1].parse().ok());
        let minor_version = minor.unwrap_or(0);
        if minor_version < ALIGNMENT_SINCE {
            site.reporter.warning("Go aligns functions only from 1.25 on, so an edit may move other timings");
        }
        Ok(Self { minor_version })
    }

    fn link(&self, site: &Site, side: Side, package: &str, program: &str, layout: u32) -> Result<()> {
        // Without debugging information it links sooner, and profiles need none.
        let mut flags = "-ldflags=-w".to_owned();
        if self.minor_version >= ALIGNMENT_SINCE {
            flags += " -funcalign=64";
        }
        if layout > 0 {
            flags += &format!(" -randlayout={}", fastrand::u32(1..));
        }
        site.run_aloud(
            side,
            &Invocation::new(["go", "test", "-c", "-vet=off", &flags, "-o", program, package]),
        )?;
        Ok(())
    }
}

impl Harness for Go {
    fn is_benchmark_file(&self, path: &Path, _text: &str) -> bool {
        path.to_string_lossy().ends_with("_test.go") || path.iter().any(|part| part == "testdata")
    }

    fn build(&self, site: &Site, side: Side) -> Result<Vec<Benchmark>> {
        let mut packages = list_packages(site, side)?;
        if let Some(filter) = site.options.filter {
            narrow(&mut packages, filter);
        }
        let mut benchmarks = Vec::new();
        for (number, package) in packages.iter().enumerate() {
            let short_name = package.path.rsplit('/').next().unwrap_or_default();
            let program = site.checkouts.side_path(side, &format!("programs/{number}/{short_name}.test"));
            self.link(site, side, &package.path, &program.to_string_lossy(), 0)?;
            for function in &package.functions {
                benchmarks.extend(discover(site, side, package, &program, function)?);
            }
        }
        Ok(benchmarks)
    }

    fn can_vary_layout(&self) -> bool {
        self.minor_version >= RANDOM_LAYOUT_SINCE
    }

    fn build_layout(&self, site: &Site, side: Side, benchmark: &Benchmark, layout: u32) -> Result<()> {
        self.link(site, side, &benchmark.target, &benchmark.program_in(layout), layout)
    }

    fn invocation(&self, request: &Request) -> Invocation {
        let Request { benchmark, work, layout, .. } = request;
        let invocation = run_of(benchmark, *layout, work.iterations).with(["-test.benchmem"]);
        let without_collector =
            |it: Invocation| it.with_variable("GOGC", "off").with_variable("GOMEMLIMIT", "1GiB");
        match request.purpose {
            Purpose::First => invocation.with_variable("GODEBUG", debug_settings("gctrace=1")),
            Purpose::Probe => without_collector(invocation)
                .with([format!("-test.blockprofile={}", request.scratch.join(BLOCK_PROFILE).display())]),
            Purpose::Solo => invocation,
            // Memory that the runtime gives back at random moments would have to be faulted in again. And what
            // a concurrent collection costs on one core depends on when it gets its turn.
            Purpose::Duet => invocation
                .with_variable("GOMAXPROCS", 1)
                .with_variable("GODEBUG", debug_settings("madvdontneed=0,gcstoptheworld=1")),
            // valgrind cannot follow the signals with which Go preempts.
            Purpose::Count => without_collector(invocation)
                .with_variable("GOMAXPROCS", 1)
                .with_variable("GODEBUG", debug_settings("asyncpreemptoff=1")),
            Purpose::Profile(path) => invocation.with([
                format!("-test.cpuprofile={}.cpu.pprof", path.display()),
                format!("-test.memprofile={}.memory.pprof", path.display()),
            ]),
        }
    }

    fn read(&self, request: &Request, output: &Output) -> Result<Reading> {
        let benchmark = request.benchmark;
        // On one core, the name has no `-N`.
        let is_named = |name: &str| name == benchmark.name || name == benchmark.selector;
        let log = Log::from_bytes("output", output.stdout.clone());
        let mut reading = Reading::from_logs(&[log], is_named, request.work.iterations as f64)?;
        drop_bytes_of_start(&mut reading);
        if request.purpose == Purpose::First {
            reading.heap_bytes = largest_heap_goal(&String::from_utf8_lossy(&output.stderr));
        } else if request.purpose == Purpose::Probe {
            reading.handovers = count_blocks(&request.scratch.join(BLOCK_PROFILE))?;
        }
        Ok(reading)
    }

    fn check_success(&self, site: &Site, side: Side, run: &Invocation, output: &Output) -> Result<()> {
        check_for_lost_panic(site, side, run, output)
    }

    fn samples_per_second(&self) -> Option<u32> {
        Some(100)
    }

    fn counting(&self, _benchmark: &Benchmark) -> Result<Counting> {
        Ok(Counting::Difference)
    }
}

fn run_of(benchmark: &Benchmark, layout: u32, iterations: u64) -> Invocation {
    // Go matches each part of a name on its own.
    let name = format!("Benchmark{}", benchmark.selector);
    let parts: Vec<_> = name.split('/').map(|part| format!("^{}$", regex::escape(part))).collect();
    Invocation::new([benchmark.program_in(layout), "-test.run=^$".to_owned()])
        .with([format!("-test.bench={}", parts.join("/")), format!("-test.benchtime={iterations}x")])
        .in_folder(&benchmark.folder)
}

/// Go spreads what a run allocates once, such as a pool's first buffers, over its operations. In Go's own
/// runs of a second that comes to 0 B/op, but not in a slice.
fn drop_bytes_of_start(reading: &mut Reading) {
    if reading.value("allocs/op") == Some(0.0)
        && let Some(bytes) = reading.values.iter_mut().find(|value| value.unit == "B/op")
        && bytes.mean * reading.iterations < MAX_START_BYTES
    {
        bytes.mean = 0.0;
    }
}

/// How often a goroutine blocked on a channel or a lock.
fn count_blocks(profile: &Path) -> Result<f64> {
    let content = unpack(&read_file(profile)?, &mut |_| true)?;
    let blocks = top_of_file(&content, &ReadOptions::default(), Some("contentions"), &mut |_| {})?;
    Ok(blocks.top.total as f64)
}

/// Reading the sources, unlike `-test.list`, spares building the packages that have no benchmarks.
fn list_packages(site: &Site, side: Side) -> Result<Vec<Package>> {
    let listing =
        site.run(side, &Invocation::new(["go", "list", "-e", "-f", PACKAGE_FORMAT, "./..."]))?.text();
    let declaration = Regex::new(r"(?m)^func Benchmark((?:[^a-z\W]\w*)?)\(")?;
    let mut packages = Vec::new();
    for line in listing.lines() {
        let [path, folder, files @ ..] = &line.split('\t').collect::<Vec<_>>()[..] else { continue };
        let mut package = Package {
            path: (*path).to_owned(),
            folder: folder.into(),
            functions: Vec::new(),
            may_have_sub_benchmarks: false,
        };
        for file in files.iter().filter(|file| !file.is_empty()) {
            let source =
                fs::read(package.folder.join(file)).with_context(|| format!("cannot read {file}"))?;
            let source = String::from_utf8_lossy(&source);
            package.may_have_sub_benchmarks |= source.contains("testing.B") && source.contains(".Run(");
            package.functions.extend(declaration.captures_iter(&source).map(|found| found[1].to_owned()));
        }
        if !package.functions.is_empty() {
            packages.push(package);
        }
    }
    Ok(packages)
}

/// Drops the functions that the filter cannot mean, which spares building and running them. Only running a
/// function finds its sub-benchmarks, so it stays unless the filter says how their names start.
fn narrow(packages: &mut Vec<Package>, filter: &Regex) {
    let pattern = filter.as_str();
    let is_named =
        |path: &str, function: &str| matches_filter(filter, path, function) || pattern.contains(function);
    let names_any =
        packages.iter().any(|it| it.functions.iter().any(|function| is_named(&it.path, function)));
    if !names_any {
        return;
    }
    let is_anchored = pattern.starts_with("^(") || pattern.split('|').all(|choice| choice.starts_with('^'));
    for Package { path, functions, may_have_sub_benchmarks, .. } in packages.iter_mut() {
        functions.retain(|function| is_named(path, function) || (*may_have_sub_benchmarks && !is_anchored));
    }
    packages.retain(|package| !package.functions.is_empty());
}

/// Runs a function once to learn its sub-benchmarks.
fn discover(
    site: &Site,
    side: Side,
    package: &Package,
    program: &Path,
    function: &str,
) -> Result<Vec<Benchmark>> {
    let benchmark = |name: &str, selector: &str| Benchmark {
        pkg: package.path.clone(),
        name: name.to_owned(),
        program: program.to_owned(),
        folder: package.folder.clone(),
        selector: selector.to_owned(),
        target: package.path.clone(),
    };
    let whole = benchmark(function, function);
    let run = run_of(&whole, 0, 1).with_variable("GODEBUG", debug_settings("gctrace=1"));
    let checked = |output| check_for_lost_panic(site, side, &run, &output).map(|()| output);
    let output = match site.run(side, &run).and_then(checked) {
        Ok(output) => output,
        Err(error) if error.is::<Interrupted>() => return Err(error),
        // Its first run will fail too, and report why.
        Err(_) => return Ok(vec![whole]),
    };
    let Ok(results) = perftrail_bench::read("its output", &[Log::from_bytes("output", output.stdout)]) else {
        site.reporter.warning(&format!("Benchmark{function} skips itself in the {side}"));
        return Ok(Vec::new());
    };
    let mut names: Vec<_> = results.all_series().map(|(key, ..)| &*key.name).collect();
    names.dedup();
    let has_suffix = has_several_cores(&String::from_utf8_lossy(&output.stderr));
    Ok(names
        .iter()
        .map(|name| benchmark(name, if has_suffix { without_cpu_suffix(name) } else { name }))
        .collect())
}

/// Only then does Go end a name in `-N`. It collects garbage before a benchmark, and traces that as `…, 2 P`.
fn has_several_cores(trace: &str) -> bool {
    !trace.lines().rfind(|line| line.starts_with("gc ")).is_some_and(|line| line.contains(", 1 P"))
}

/// The user's `GODEBUG`, with further settings.
fn debug_settings(setting: &str) -> String {
    env::var("GODEBUG").map_or(setting.to_owned(), |own| format!("{own},{setting}"))
}

/// Reads lines of `gctrace`, which hold `…, 4 MB goal, …`.
fn largest_heap_goal(trace: &str) -> Option<f64> {
    let goals = trace.split(", ").filter_map(|part| part.strip_suffix(" MB goal")?.parse::<u32>().ok());
    goals.max().map(|megabytes| f64::from(megabytes) * 1_048_576.0)
}
