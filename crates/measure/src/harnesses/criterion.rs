//! Criterion. It cannot be told its iterations, so it runs for a short time and reports how many it did.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use perftrail_bench::{Log, LogSet};
use serde::Deserialize;

use super::native::{after_own_flags, mentions, tell_apart};
use crate::harness::{Benchmark, Counting, Harness, Purpose, Reading, Request};
use crate::output::Output;
use crate::side::Side;
use crate::site::{Invocation, Site};

const ALIGNMENT: &str = "-Cllvm-args=-align-all-functions=6";
/// Criterion sizes its samples by the warm-up. A short one is seldom disturbed.
const WARM_UP_SECONDS: f64 = 0.0005;

/// The benchmark targets that `cargo bench` would build here, as far as they use Criterion.
pub struct Criterion;

/// A line of Cargo's messages about a program that it has built.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    manifest_path: PathBuf,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

/// Criterion's `sample.json`.
#[derive(Deserialize)]
struct Samples {
    iters: Vec<f64>,
}

impl Harness for Criterion {
    fn is_benchmark_file(&self, path: &Path, _text: &str) -> bool {
        path.iter().any(|part| part == "benches")
    }

    /// A new target needs its entry in the manifest. The rest of the manifest may be what got slower.
    fn adapt_baseline(&self, site: &Site, benchmark_file: &Path) -> Option<(PathBuf, String)> {
        let name = format!("\"{}\"", benchmark_file.file_stem()?.to_str()?);
        let manifest = benchmark_file.parent()?.parent()?.join("Cargo.toml");
        let [baseline, experiment] =
            Side::BOTH.map(|side| fs::read_to_string(site.checkouts.worktree(side).join(&manifest)).ok());
        let is_declared = |text: &str| text.split("[[bench]]").skip(1).any(|entry| entry.contains(&name));
        let baseline = baseline?;
        let is_new = is_declared(&experiment?) && !is_declared(&baseline);
        is_new.then(|| (manifest, format!("{baseline}\n[[bench]]\nname = {name}\nharness = false\n")))
    }

    fn build(&self, site: &Site, side: Side) -> Result<Vec<Benchmark>> {
        if side == Side::Baseline {
            reuse_dependencies(site)?;
        }
        let mut benchmarks = Vec::new();
        for artifact in built_by(site, side, cargo(&["bench", "--no-run"]))? {
            if mentions(&artifact.executable, "CRITERION_HOME")? {
                benchmarks.extend(list(site, side, &artifact)?);
            }
        }
        tell_apart(&mut benchmarks);
        Ok(benchmarks)
    }

    fn can_vary_layout(&self) -> bool {
        true
    }

    /// This takes LLVM's linker, which is Rust's default on x86-64 Linux.
    fn build_layout(&self, site: &Site, side: Side, benchmark: &Benchmark, layout: u32) -> Result<()> {
        let shuffle = format!("-Clink-arg=-Wl,--shuffle-sections=.text*={}", fastrand::u16(1..));
        let relink =
            cargo(&["rustc", "--profile=bench", "--bench", &benchmark.target]).with(["--", &shuffle]);
        let artifact = built_by(site, side, relink.in_folder(&benchmark.folder))?.pop();
        fs::copy(artifact.context("Cargo built no program")?.executable, benchmark.program_in(layout))?;
        Ok(())
    }

    fn invocation(&self, request: &Request) -> Invocation {
        let Request { benchmark, work, layout, scratch, .. } = request;
        let invocation = run_of(benchmark.program_in(*layout), &benchmark.folder, scratch);
        let invocation = match request.purpose {
            Purpose::Count => invocation.with(["--test"]),
            Purpose::Profile(_) => invocation.with([format!("--profile-time={}", work.seconds.ceil())]),
            _ => invocation.with(["--noplot", "--sample-size=10", "--nresamples=50"]).with([
                format!("--warm-up-time={WARM_UP_SECONDS}"),
                format!("--measurement-time={:.6}", work.seconds.max(1e-6)),
            ]),
        };
        invocation.with(["--exact", "--", &benchmark.selector])
    }

    fn read(&self, request: &Request, _output: &Output) -> Result<Reading> {
        let logs = LogSet::open(&request.scratch)?.logs;
        let samples =
            logs.iter().find(|log| log.name.ends_with("sample.json")).context("it gave no result")?;
        let Samples { iters } = serde_json::from_str(&Log::text(samples)?)?;
        Reading::from_logs(&logs, |_| true, iters.iter().sum())
    }

    fn counting(&self, _benchmark: &Benchmark) -> Result<Counting> {
        Ok(Counting::Within("criterion::*Bencher*::iter*"))
    }
}

fn cargo(arguments: &[&str]) -> Invocation {
    let invocation =
        Invocation::new(["cargo"]).with(arguments).with(["--message-format=json-render-diagnostics"]);
    // The variable would replace the flags in Cargo's configuration, whereas `--config` adds to them.
    if env::var_os("RUSTFLAGS").is_some() {
        invocation.with_variable("RUSTFLAGS", after_own_flags("RUSTFLAGS", ALIGNMENT))
    } else {
        invocation.with([format!("--config=build.rustflags=[\"{ALIGNMENT}\"]")])
    }
}

/// Runs Cargo, and returns the benchmark targets among what it built.
fn built_by(site: &Site, side: Side, cargo: Invocation) -> Result<Vec<Artifact>> {
    let messages = site.run_aloud(side, &cargo)?.text();
    // Messages of other kinds lack these keys.
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    Ok(artifacts.filter(|artifact| artifact.target.kind == ["bench"]).collect())
}

/// Starts the baseline's build from a copy of the experiment's, so that dependencies compile only once.
fn reuse_dependencies(site: &Site) -> Result<()> {
    let [own, built] = Side::BOTH.map(|side| site.checkouts.working_folder(side).join("target"));
    if own.exists() || !built.exists() {
        return Ok(());
    }
    site.run(Side::Baseline, &Invocation::new(["cp", "-Rp"]).with([built.display(), own.display()]))?;
    // Cargo goes by the files' times, and must not take the experiment's own crates for the baseline's.
    site.checkouts.touch_all(Side::Baseline)
}

fn run_of(program: String, folder: &Path, results: &Path) -> Invocation {
    Invocation::new([&program, "--bench"])
        .in_folder(folder)
        .with_variable("CARGO_MANIFEST_DIR", folder.display())
        .with_variable("CRITERION_HOME", results.display())
}

fn list(site: &Site, side: Side, artifact: &Artifact) -> Result<Vec<Benchmark>> {
    let folder = artifact.manifest_path.parent().unwrap_or(Path::new("."));
    // A later build in another layout may replace Cargo's own file.
    let program = artifact.executable.with_extension("first");
    fs::copy(&artifact.executable, &program)?;
    let results = site.checkouts.side_path(side, "listing");
    let listing =
        site.run(side, &run_of(program.display().to_string(), folder, &results).with(["--list"]))?.text();
    if listing.lines().any(|line| line.ends_with(": bench")) {
        bail!(
            "Criterion can run short slices only from 0.5 on; update it, or give `--results target/criterion \
             -- cargo bench --bench {} -- --noplot --warm-up-time 1 --measurement-time 1 {{undecided}}`",
            artifact.target.name
        );
    }
    let names = listing.lines().filter_map(|line| line.strip_suffix(": benchmark"));
    let benchmark = |name: &str| Benchmark {
        pkg: String::new(),
        name: name.to_owned(),
        program: program.clone(),
        folder: folder.to_owned(),
        selector: name.to_owned(),
        target: artifact.target.name.clone(),
    };
    Ok(names.map(benchmark).collect())
}
