//! What the harnesses of Rust and C++ share.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use foldhash::HashMap;

use crate::harness::Benchmark;

/// Whether a program holds this text, by which it is known to use a harness without running it.
pub fn mentions(program: &Path, text: &str) -> Result<bool> {
    let bytes = fs::read(program).with_context(|| format!("cannot read {}", program.display()))?;
    Ok(memchr::memmem::find(&bytes, text.as_bytes()).is_some())
}

/// The user's own flags in an environment variable, followed by ours.
pub fn after_own_flags(variable: &str, flags: &str) -> String {
    format!("{} {flags}", env::var(variable).unwrap_or_default()).trim().to_owned()
}

/// These harnesses' logs name no package. Where two programs use one name, their targets tell them apart.
pub fn tell_apart(benchmarks: &mut [Benchmark]) {
    let mut uses = HashMap::<String, usize>::default();
    for benchmark in &*benchmarks {
        *uses.entry(benchmark.name.clone()).or_default() += 1;
    }
    for benchmark in benchmarks.iter_mut().filter(|benchmark| uses[&benchmark.name] > 1) {
        benchmark.pkg.clone_from(&benchmark.target);
    }
}
