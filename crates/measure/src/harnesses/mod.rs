//! The harnesses that `measure` runs without a command, with a file for each.
//!
//! # Adding a harness
//!
//! 1. Add a variant to [`HarnessKind`], and write a file here that implements [`Harness`]. `command.rs` is the
//!    shortest model, and `google.rs` one that builds.
//! 2. Give [`SIGNS`] what marks a project of that harness, and add an arm to [`open`].
//! 3. Put a small project in `testdata/projects`, and list it in `crates/cli/tests/it/measure_harnesses.rs`.
//! 4. Give it a row in `docs/measuring.md`.

mod command;
mod criterion;
mod go;
mod go_panics;
mod google;
mod native;
mod pytest;

use anyhow::{Result, bail};

use crate::harness::Harness;
use crate::options::HarnessKind;
use crate::site::Site;

/// For each harness, an extended regular expression that some line matches, and the files to search.
const SIGNS: [(HarnessKind, &str, &[&str]); 4] = [
    (HarnessKind::Go, "^func Benchmark", &["*_test.go", ":!vendor"]),
    (HarnessKind::Criterion, "criterion", &["Cargo.toml", "*/Cargo.toml"]),
    (
        HarnessKind::Pytest,
        r"def test.*[(, ]benchmark[,:)]|[ (]benchmark(\.pedantic)?\(",
        &["*test*.py", "*bench*.py"],
    ),
    (
        HarnessKind::GoogleBenchmark,
        "include.*benchmark/benchmark[.]h",
        &["*.cc", "*.cpp", "*.cxx", "*.h", "*.hpp"],
    ),
];

/// The harness that was asked for, or else the one that the files below the current folder use.
pub(crate) fn choose(site: &Site) -> Result<Box<dyn Harness>> {
    let kind = match site.options.harness {
        Some(kind) => kind,
        None => recognise(site)?,
    };
    open(kind, site)
}

fn recognise(site: &Site) -> Result<HarnessKind> {
    let found = SIGNS.iter().filter(|(_, pattern, files)| site.checkouts.contains(pattern, files));
    let kinds: Vec<_> = found.map(|(kind, ..)| *kind).collect();
    let Some((first, others)) = kinds.split_first() else {
        bail!(
            "no benchmarks of Go, Criterion, pytest-benchmark or Google Benchmark are below this folder; \
             give the command that runs yours after `--`, or time any program with `--harness command -- PROGRAM`"
        );
    };
    site.reporter.note(&format!("Using --harness {first}"));
    for other in others {
        site.reporter
            .warning(&format!("there seem to be other benchmarks too, which need --harness {other}"));
    }
    Ok(*first)
}

fn open(kind: HarnessKind, site: &Site) -> Result<Box<dyn Harness>> {
    Ok(match kind {
        HarnessKind::Go => Box::new(go::Go::new(site)?),
        HarnessKind::Criterion => Box::new(criterion::Criterion),
        HarnessKind::Pytest => Box::new(pytest::Pytest::new(site)?),
        HarnessKind::GoogleBenchmark => Box::new(google::Google::default()),
        HarnessKind::Command => Box::new(command::Program::new(site)),
    })
}
