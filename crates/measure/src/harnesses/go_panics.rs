//! A Go benchmark that panics can pass.
//!
//! `testing` learns of a benchmark's end from a deferred call, which a panic runs too. On a busy machine the
//! program then may print `PASS` and exit with 0 before the panic is printed. Only the result's line shows it.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::bytes::Regex;

use crate::output::Output;
use crate::side::Side;
use crate::site::{Invocation, Site};

/// With two runs for each core, about one panic in 25 is lost.
const RUNS_TO_SEE_PANIC: usize = 4;

/// Only a benchmark that was cut short has no iterations.
static NO_ITERATIONS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s0\s+NaN ns/op").expect("the pattern is valid"));
/// A panic in the only iteration leaves no figures, but so does a timer that never ran.
static NO_FIGURES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^Benchmark\S*\s+1\s*(0 B/op\s+0 allocs/op)?$").expect("the pattern is valid")
});

/// Repeats a run whose output hints at a panic, so as to fail with the panic's own text.
pub(super) fn check_for_lost_panic(site: &Site, side: Side, run: &Invocation, output: &Output) -> Result<()> {
    let was_cut_short = NO_ITERATIONS.is_match(&output.stdout);
    if was_cut_short || NO_FIGURES.is_match(&output.stdout) {
        for _ in 0..RUNS_TO_SEE_PANIC {
            site.run(side, run)?;
        }
    }
    if was_cut_short {
        bail!("it ended without a result, as after a panic{}", output.tail());
    }
    Ok(())
}
