//! What `go test -bench` gives for one version of the program: a log, and a CPU profile.

use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;

use crate::pprof::{self, Kind};
use crate::program::Program;
use crate::random::noise;
use crate::stacks::Stacks;

/// As with `go test -count`.
const REPEATS: usize = 8;
const BYTES_PER_ALLOCATION: f64 = 48.0;
/// Each benchmark is profiled for about the same time.
const SAMPLES_PER_BENCHMARK: f64 = 1500.0;

/// The benchmarks of one version, by package.
pub struct Suite<'a> {
    program: &'a Program,
    benchmarks: Vec<Benchmark>,
}

/// A benchmark, with what one operation costs.
struct Benchmark {
    package: String,
    /// With Go's prefix `Benchmark`.
    name: &'static str,
    stacks: Stacks,
    allocations: f64,
}

impl<'a> Suite<'a> {
    pub fn of(program: &'a Program) -> Result<Self> {
        let malloc = program.id_of("runtime.mallocgc")?;
        let mut benchmarks = Vec::new();
        for function in program.functions() {
            let Some(dot) = function.name.find(".Benchmark") else { continue };
            let stacks = Stacks::of(program, &["testing.(*B).launch", function.name])?;
            let allocations: f64 = stacks.iter().filter(|it| it.ends_in(malloc)).map(|it| it.calls).sum();
            benchmarks.push(Benchmark {
                package: function.package(),
                name: &function.name[dot + 1..],
                stacks,
                // An empty sum is -0.
                allocations: allocations.round().abs(),
            });
        }
        Ok(Self { program, benchmarks })
    }

    /// `slowness` is the machine's factor on all timings.
    pub fn log(&self, random: &mut Rng, slowness: f64) -> Result<String> {
        let mut log = String::new();
        for package in self.benchmarks.chunk_by(|a, b| a.package == b.package) {
            writeln!(log, "pkg: {}", package[0].package)?;
            for Benchmark { name, stacks, allocations, .. } in package {
                let level = slowness * noise(random, 0.004) * stacks.nanoseconds();
                let memory = format!("{} B/op\t{allocations} allocs/op", BYTES_PER_ALLOCATION * allocations);
                for _ in 0..REPEATS {
                    let time = level * noise(random, 0.012);
                    let iterations = (1e9 / time) as u64;
                    writeln!(log, "{name}-8\t{iterations}\t{time:.1} ns/op\t{memory}")?;
                }
            }
            writeln!(log, "PASS")?;
        }
        Ok(log)
    }

    /// One pprof file of all benchmarks.
    pub fn cpu_profile(&self, random: &mut Rng, start: Timestamp) -> Vec<u8> {
        let mut values = Vec::new();
        for Benchmark { stacks, .. } in &self.benchmarks {
            let samples = stacks.sample(random, stacks.nanoseconds() / SAMPLES_PER_BENCHMARK);
            let equal_samples = samples.chunk_by(|a, b| std::ptr::eq(*a, *b));
            values.extend(equal_samples.map(|equal| (equal[0], equal.len() as i64 * pprof::CPU_TICK)));
        }
        pprof::encode(self.program, Kind::Cpu, start, &values)
    }
}
