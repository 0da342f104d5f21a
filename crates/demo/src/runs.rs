//! Four months of nightly benchmark runs against a fixed release, and some on a second machine.

use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use perftrail_bench::Metadata;
use perftrail_model::{NewLog, NewRun, ProfileTarget, Project, RunContext, Side};
use perftrail_service::Service;

use crate::profiles;
use crate::shop::{self, BENCHMARKED, noise};

const DAYS: i64 = 120;
const SAMPLES: usize = 8;
/// Each release that serves as the baseline, and its age in days.
const BASELINES: [(&str, i64); 2] = [("v2.2.0", 121), ("v2.3.0", 62)];
const POLICY: &str = "\
[[rule]]
pkg = 'catalog|search'
owners = ['@catalog']

[[rule]]
pkg = 'cart|pricing'
owners = ['@checkout']
";
const MAIN_MACHINE: Machine = Machine { goarch: "amd64", machine_type: "n2-standard-8", slowness: 1.0 };
const SECOND_MACHINE: Machine = Machine { goarch: "arm64", machine_type: "c7g.xlarge", slowness: 1.17 };
const NANOSECONDS_PER_ALLOCATION: f64 = 250.0;
const BYTES_PER_ALLOCATION: f64 = 48.0;

struct Machine {
    goarch: &'static str,
    machine_type: &'static str,
    /// The factor on all of its timings.
    slowness: f64,
}

/// The commit that one night's job measures.
struct Night {
    /// In days.
    age: i64,
    commit: String,
    time: Timestamp,
}

pub fn load(service: &Service, project: &Project, now: Timestamp) -> Result<()> {
    let mut random = Rng::with_seed(7);
    for age in (0..DAYS).rev() {
        let commit = shop::hex_id(&mut random, 40);
        let time = now - SignedDuration::from_mins(age * 24 * 60 + random.i64(30..300));
        let night = Night { age, commit, time };
        let saved = service.recorder.save(&project.name, night.run(&MAIN_MACHINE, &mut random)?)?;
        if shop::is_next_to_an_edit(age) {
            let target = ProfileTarget { name: Some("cpu.json".to_owned()), ..ProfileTarget::default() };
            let profile = profiles::of_benchmarks(&mut random, time, age);
            service.recorder.attach(
                project,
                saved.value.run_id.unwrap_or_default(),
                target,
                &profile.into(),
            )?;
        }
        // The second machine's job has stopped, so the inbox has a quiet one.
        if age % 6 == 0 && (12..70).contains(&age) {
            service.recorder.save(&project.name, night.run(&SECOND_MACHINE, &mut random)?)?;
        }
    }
    Ok(())
}

impl Night {
    fn run(&self, machine: &Machine, random: &mut Rng) -> Result<NewRun> {
        let [earlier_baseline, later_baseline] = BASELINES;
        let (release, release_age) =
            if self.age < later_baseline.1 { later_baseline } else { earlier_baseline };
        let text = |text: &str| Some(text.to_owned());
        let metadata = Metadata {
            repository: text("shop"),
            branch: text("main"),
            commit: text(&self.commit),
            baseline_commit: text(release),
            commit_time: Some(self.time.round(jiff::Unit::Second)?),
            run_time: Some(self.time),
            goos: text("linux"),
            goarch: text(machine.goarch),
            machine_type: text(machine.machine_type),
            ..Metadata::default()
        };
        // The machine's speed differs from night to night, for both sides alike.
        let slowness = machine.slowness * noise(random, 0.008);
        let mut logs = Vec::new();
        for (side, age) in [(Side::Baseline, release_age), (Side::Experiment, self.age)] {
            logs.push(NewLog {
                side,
                name: format!("{side}.txt"),
                raw: go_log(random, age, slowness)?.into(),
            });
        }
        let context =
            RunContext { policy: Some(POLICY.to_owned()), is_backfill: true, ..RunContext::default() };
        Ok(NewRun { metadata, context, logs })
    }
}

/// What `go test -bench` prints for the code of `age` days ago.
fn go_log(random: &mut Rng, age: i64, slowness: f64) -> Result<String> {
    let mut log = String::new();
    let mut current_package = String::new();
    for function in BENCHMARKED {
        let (package, name) = shop::package_and_name(function);
        if current_package != package {
            let ending = if current_package.is_empty() { "" } else { "PASS\n" };
            writeln!(log, "{ending}pkg: {package}")?;
            current_package.clone_from(&package);
        }
        let name = &name[package.len() + 1..];
        let stacks = shop::stacks(function, age);
        let level = slowness * noise(random, 0.004) * stacks.iter().map(|(_, cost)| cost).sum::<f64>();
        let allocating = stacks.iter().filter(|(stack, _)| stack.last() == Some(&"~runtime.mallocgc"));
        let allocations =
            (allocating.map(|(_, cost)| cost).sum::<f64>() / NANOSECONDS_PER_ALLOCATION).round();
        let bytes = BYTES_PER_ALLOCATION * allocations;
        for _ in 0..SAMPLES {
            let time = level * noise(random, 0.012);
            let iterations = (1e9 / time) as u64;
            writeln!(
                log,
                "Benchmark{name}-8\t{iterations}\t{time:.1} ns/op\t{bytes} B/op\t{allocations} allocs/op"
            )?;
        }
    }
    Ok(log + "PASS\n")
}
