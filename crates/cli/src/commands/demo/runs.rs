//! Four months of nightly benchmark runs against a fixed release, and some on a second machine.

use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use perftrail_bench::{Log, Metadata};
use perftrail_service::explain::Target;
use perftrail_service::history::{Change, ChangeList};
use perftrail_service::{RunContext, Side, State, Triage};

use super::shop::{self, BENCHMARKED, noise};
use crate::client::Client;
use crate::inputs::Input;
use crate::saving::{attach, send};

const DAYS: i64 = 120;
const SAMPLES: usize = 8;
/// Each release that serves as the baseline, and its age in days.
const BASELINES: [(&str, i64); 2] = [("v2.2.0", 121), ("v2.3.0", 62)];
const POLICY: &str = "[[rule]]\npkg = 'catalog|search'\nowners = ['@catalog']\n\n[[rule]]\npkg = 'cart|pricing'\nowners = ['@checkout']\n";

pub fn load(client: &Client, now: Timestamp) -> Result<()> {
    let mut random = Rng::with_seed(7);
    let context = RunContext { policy: Some(POLICY.to_owned()), is_backfill: true, ..RunContext::default() };
    for age in (0..DAYS).rev() {
        let (commit, time) = (
            shop::hex_id(&mut random, 40),
            now - SignedDuration::from_mins(age * 1440 + random.i64(30..300)),
        );
        let (release, release_age) = BASELINES[usize::from(age < BASELINES[1].1)];
        let second_machine =
            (age % 6 == 0 && (12..70).contains(&age)).then_some(("arm64", "c7g.xlarge", 1.17));
        for (arch, machine, pace) in [("amd64", "n2-standard-8", 1.0)].into_iter().chain(second_machine) {
            let text = |text: &str| Some(text.to_owned());
            let metadata = Metadata {
                repository: text("shop"),
                branch: text("main"),
                commit: text(&commit),
                baseline_commit: text(release),
                commit_time: Some(time.round(jiff::Unit::Second)?),
                run_time: Some(time),
                goos: text("linux"),
                goarch: text(arch),
                machine_type: text(machine),
                ..Metadata::default()
            };
            let tonight = pace * noise(&mut random, 0.008);
            let mut side = |side: Side, age| {
                let logs =
                    vec![Log::from_bytes(&format!("{}.txt", side.as_str()), log(&mut random, age, tonight)?)];
                anyhow::Ok((side, Input { label: String::new(), logs, profiles: Vec::new() }))
            };
            let (saved, _) = send(
                client,
                [side(Side::Baseline, release_age)?, side(Side::Experiment, age)?],
                &metadata,
                &context,
            )?;
            if shop::is_next_to_an_edit(age) && pace == 1.0 {
                let target = Target { name: Some("cpu.json".to_owned()), ..Target::default() };
                attach(
                    client,
                    saved.run_id.unwrap_or_default(),
                    &target,
                    super::profiles::of_benchmarks(&mut random, time, age).into(),
                )?;
            }
        }
    }
    Ok(())
}

pub fn triage(client: &Client) -> Result<()> {
    let inbox: ChangeList = client.get("changes")?;
    for change in inbox
        .changes
        .iter()
        .filter(|change| change.series.first().is_some_and(|series| series.name.starts_with("Merge")))
    {
        let triage = Triage {
            state: State::Accepted,
            note: Some("Merging now checks stock, which is worth the cost.".to_owned()),
            link: None,
        };
        client.post::<Change>(&format!("changes/{}/triage", change.id), &triage)?;
    }
    Ok(())
}

fn log(random: &mut Rng, age: i64, pace: f64) -> Result<String> {
    let (mut log, mut current) = (String::new(), String::new());
    for function in BENCHMARKED {
        let ((package, name), stacks) = (shop::package_and_name(function), shop::stacks(function, age));
        if current != package {
            writeln!(log, "{}pkg: {package}", if current.is_empty() { "" } else { "PASS\n" })?;
            current.clone_from(&package);
        }
        let level = pace * noise(random, 0.004) * stacks.iter().map(|(_, cost)| cost).sum::<f64>();
        let allocating = stacks.iter().filter(|(stack, _)| stack.last() == Some(&"~runtime.mallocgc"));
        let allocations = (allocating.map(|(_, cost)| cost).sum::<f64>() / 250.0).round();
        for _ in 0..SAMPLES {
            let time = level * noise(random, 0.012);
            let (name, iterations) = (&name[package.len() + 1..], (1e9 / time) as u64);
            writeln!(
                log,
                "Benchmark{name}-8\t{iterations}\t{time:.1} ns/op\t{} B/op\t{allocations} allocs/op",
                48.0 * allocations
            )?;
        }
    }
    Ok(log + "PASS\n")
}
