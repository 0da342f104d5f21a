//! Google Benchmark, built by CMake or by the user's `--build`.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use perftrail_bench::{LogSet, TIME};
use serde::Deserialize;
use walkdir::WalkDir;

use super::native::{after_own_flags, mentions, tell_apart};
use crate::harness::{Benchmark, Counting, Harness, Reading, Request};
use crate::output::Output;
use crate::side::Side;
use crate::site::{Invocation, Site};

const ALIGNMENT: &str = "-falign-functions=64 -ffunction-sections";
/// For each further layout, linker flags that move the functions. GNU's linker cannot shuffle them.
const LAYOUT_FLAGS: [&str; 2] = ["-Wl,--sort-section=name", "-Wl,-z,noseparate-code"];
/// Part of the mangled name of what registers a benchmark, which only a program with benchmarks has.
const REGISTRATION: &str = "RegisterBenchmarkInternal";
const RESULTS_FILE: &str = "results.json";

/// What the builds have shown about the project.
#[derive(Default)]
pub struct Google {
    /// Versions before 1.8 take only a time.
    takes_iterations: Cell<bool>,
    is_built_by_cmake: Cell<bool>,
}

/// What perftrail's reader of these results leaves out.
#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Repetition>,
}

#[derive(Deserialize)]
struct Repetition {
    #[serde(default)]
    iterations: f64,
    #[serde(default)]
    real_time: f64,
    #[serde(default)]
    cpu_time: f64,
}

impl Harness for Google {
    fn is_benchmark_file(&self, _path: &Path, text: &str) -> bool {
        text.lines().any(|line| line.starts_with("#include") && line.contains("benchmark/benchmark.h"))
    }

    fn build(&self, site: &Site, side: Side) -> Result<Vec<Benchmark>> {
        self.is_built_by_cmake.set(site.options.build_script.is_none());
        let built_in = if self.is_built_by_cmake.get() {
            build_with_cmake(site, side, "")?
        } else {
            site.checkouts.working_folder(side)
        };
        let mut benchmarks = Vec::new();
        for program in programs_below(&built_in)? {
            let help = site.run(side, &Invocation::new([program.display()]).with(["--help"]))?.text();
            self.takes_iterations.set(help.contains("<integer>x"));
            benchmarks.extend(list(site, side, &program)?);
        }
        tell_apart(&mut benchmarks);
        Ok(benchmarks)
    }

    fn can_vary_layout(&self) -> bool {
        self.is_built_by_cmake.get()
    }

    fn build_layout(&self, site: &Site, side: Side, benchmark: &Benchmark, layout: u32) -> Result<()> {
        build_with_cmake(site, side, LAYOUT_FLAGS[(layout as usize - 1) % LAYOUT_FLAGS.len()])?;
        fs::copy(benchmark.program.with_extension(""), benchmark.program_in(layout))?;
        Ok(())
    }

    fn invocation(&self, request: &Request) -> Invocation {
        let Request { benchmark, work, layout, scratch, .. } = request;
        let length = if self.takes_iterations.get() {
            format!("{}x", work.iterations)
        } else {
            format!("{:.9}", work.seconds)
        };
        Invocation::new([
            benchmark.program_in(*layout),
            format!("--benchmark_filter=^{}$", escaped(&benchmark.selector)),
            format!("--benchmark_min_time={length}"),
            format!("--benchmark_out={}", scratch.join(RESULTS_FILE).display()),
        ])
    }

    fn read(&self, request: &Request, _output: &Output) -> Result<Reading> {
        let logs = LogSet::open(&request.scratch.join(RESULTS_FILE))?.logs;
        let mut reading = Reading::from_logs(&logs, |_| true, 1.0)?;
        // A counter may be `NaN`, which is no JSON.
        let report: Report = serde_json::from_str(&logs[0].text()?.replace("NaN", "null"))?;
        let first = report.benchmarks.first().context("it gave no result")?;
        let seconds = reading.value(TIME).unwrap_or(0.0);
        reading.iterations = first.iterations;
        reading.timed_seconds = seconds * first.iterations;
        reading.operation_cpu_seconds = Some(seconds * first.cpu_time / first.real_time);
        reading.has_own_clock = request.benchmark.name.contains("/manual_time");
        Ok(reading)
    }

    fn has_skipped(&self, output: &Output) -> bool {
        output.text().contains(" SKIPPED: '")
    }

    fn counting(&self, benchmark: &Benchmark) -> Result<Counting> {
        if !self.takes_iterations.get() {
            bail!("counting instructions needs Google Benchmark 1.8 or later");
        }
        if benchmark.name.contains("/iterations:") {
            bail!("it fixes its own iterations, so its instructions cannot be told from those of its start");
        }
        Ok(Counting::Difference)
    }
}

/// Returns the build's folder. With other linker flags, a second build only links again.
fn build_with_cmake(site: &Site, side: Side, linker_flags: &str) -> Result<PathBuf> {
    if !site.checkouts.working_folder(side).join("CMakeLists.txt").exists() {
        bail!("this folder has no CMakeLists.txt; give the command that builds the benchmarks with --build");
    }
    let folder = site.checkouts.side_path(side, "build");
    let configure = Invocation::new(["cmake", "-S", ".", "-B", &folder.to_string_lossy()]).with([
        "-DCMAKE_BUILD_TYPE=Release".to_owned(),
        format!("-DCMAKE_C_FLAGS={}", after_own_flags("CFLAGS", ALIGNMENT)),
        format!("-DCMAKE_CXX_FLAGS={}", after_own_flags("CXXFLAGS", ALIGNMENT)),
        format!("-DCMAKE_EXE_LINKER_FLAGS={}", after_own_flags("LDFLAGS", linker_flags)),
    ]);
    site.run_aloud(side, &configure)?;
    let jobs = format!("--parallel={}", std::thread::available_parallelism()?);
    site.run_aloud(side, &Invocation::new(["cmake", "--build", &folder.to_string_lossy(), &jobs]))?;
    Ok(folder)
}

/// The programs with benchmarks that a build left, without those of the libraries that it fetched.
fn programs_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut programs = Vec::new();
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != "_deps" && entry.file_name() != "CMakeFiles")
    {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        let is_library = name.contains(".so") || name.ends_with(".dylib");
        let is_executable =
            entry.file_type().is_file() && entry.metadata()?.permissions().mode() & 0o100 != 0;
        if is_executable && !is_library && !name.ends_with(".first") && mentions(entry.path(), REGISTRATION)?
        {
            programs.push(entry.into_path());
        }
    }
    Ok(programs)
}

fn list(site: &Site, side: Side, built: &Path) -> Result<Vec<Benchmark>> {
    // A later build in another layout replaces the build's own file.
    let program = built.with_added_extension("first");
    fs::copy(built, &program)?;
    let listing =
        site.run(side, &Invocation::new([program.display()]).with(["--benchmark_list_tests=true"]))?.text();
    let benchmark = |name: &str| Benchmark {
        pkg: String::new(),
        name: name.to_owned(),
        program: program.clone(),
        folder: site.checkouts.working_folder(side),
        selector: name.to_owned(),
        target: built.file_name().unwrap_or_default().to_string_lossy().into_owned(),
    };
    Ok(listing.lines().filter(|line| !line.is_empty()).map(benchmark).collect())
}

/// For an extended POSIX expression, in which no other character may follow a backslash.
fn escaped(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        if r".[\()*+?{|^$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
