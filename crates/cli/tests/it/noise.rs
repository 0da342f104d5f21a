//! The inbox and `check` on machines that are disturbed, moody, or always noisy.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::history::{at, inbox, wobble};
use crate::support::{Outcome, Workspace, repository, rows, setting};

const BENCHMARKS: u32 = 12;

/// What the machine does to a run, in percent.
#[derive(Clone, Copy)]
struct Noise {
    /// It slows every sample by this much.
    slowdown: u32,
    /// And the slowest by this much more.
    scatter: u32,
}

const CALM: Noise = Noise { slowdown: 0, scatter: 1 };
const DISTURBED: Noise = Noise { slowdown: 60, scatter: 50 };
const MOODY: Noise = Noise { slowdown: 15, scatter: 1 };

/// `level` gives each benchmark's true time, in percent of its first.
fn write_run(workspace: &Workspace, commit: u32, noise: Noise, level: impl Fn(u32) -> u32) {
    let mut log = String::new();
    for index in 0..BENCHMARKS {
        let time = wobble(level(index) * (100 + noise.slowdown), commit * 64 + index);
        for fifths in [2, 0, 5, 1, 4, 3] {
            log += &format!(
                "BenchmarkB{index} 1 {} ns/op 3 allocs/op\n",
                time + time * noise.scatter * fifths / 500
            );
        }
    }
    workspace.write("log", log);
}

fn record(workspace: &Workspace, commits: RangeInclusive<u32>, noise: Noise, level: impl Fn(u32) -> u32) {
    for commit in commits {
        write_run(workspace, commit, noise, &level);
        workspace.run(&format!("record log {}", at(commit))).exits(0);
    }
}

fn check(workspace: &Workspace, merge_base: u32, noise: Noise, level: impl Fn(u32) -> u32) -> Outcome {
    write_run(workspace, 999, noise, level);
    workspace.run(&format!("check log --repository shop --machine-type m --baseline-commit c{merge_base}"))
}

fn unchanged(_: u32) -> u32 {
    100
}

fn first_at(percent: u32) -> impl Fn(u32) -> u32 {
    move |index| if index == 0 { percent } else { 100 }
}

fn disturbed_commits(workspace: &Workspace) -> Vec<Value> {
    let history = workspace.json("history B0");
    let points = rows(&history["series"][0]["points"]);
    points.iter().filter(|point| point["disturbed"] == true).map(|point| point["commit"].clone()).collect()
}

#[test]
fn disturbed_runs_are_marked_and_only_widen_a_range() {
    let workspace = Workspace::new();
    record(&workspace, 1..=10, CALM, unchanged);
    record(&workspace, 11..=12, DISTURBED, unchanged);
    record(&workspace, 13..=14, DISTURBED, first_at(130));
    assert_eq!(inbox(&workspace, "--all"), [""; 0]);
    record(&workspace, 15..=18, CALM, first_at(130));
    assert_eq!(inbox(&workspace, "--all"), ["regression open c10..c15 1"]);
    assert_eq!(disturbed_commits(&workspace), ["c11", "c12", "c13", "c14"]);
    assert!(workspace.run("history B0").stdout.contains("~~~~"));

    // Running a commit again repairs its point.
    record(&workspace, 12..=12, CALM, unchanged);
    record(&workspace, 13..=13, CALM, first_at(130));
    assert_eq!(inbox(&workspace, "--all"), ["regression open c12..c13 1"]);
    assert_eq!(workspace.json("changes")["changes"][0]["id"], 1);
}

#[test]
fn what_is_beyond_all_noise_shows_even_in_disturbed_runs() {
    let workspace = Workspace::new();
    record(&workspace, 1..=10, CALM, unchanged);
    check(&workspace, 10, DISTURBED, unchanged).exits(3).says("cannot be judged");
    check(&workspace, 10, DISTURBED, first_at(150)).exits(3);
    check(&workspace, 10, DISTURBED, first_at(1000)).exits(1);
    write_run(&workspace, 999, DISTURBED, unchanged);
    workspace
        .write("log", String::from_utf8(workspace.read("log")).unwrap().replace(" 3 allocs", " 4 allocs"));
    workspace.run("check log --repository shop --machine-type m --baseline-commit c10").exits(1);

    record(&workspace, 11..=13, DISTURBED, unchanged);
    check(&workspace, 13, CALM, unchanged).exits(0).says("judged by c10");
    check(&workspace, 13, CALM, first_at(130)).exits(1);
    record(&workspace, 14..=17, DISTURBED, first_at(1000));
    assert_eq!(inbox(&workspace, "--all"), ["regression open c13..c14 1"]);
}

#[test]
fn a_step_of_the_whole_suite_that_holds_is_one_change_that_says_so() {
    let workspace = Workspace::new();
    record(&workspace, 1..=8, CALM, unchanged);
    record(&workspace, 9..=10, DISTURBED, unchanged);
    record(&workspace, 11..=14, CALM, unchanged);
    check(&workspace, 14, CALM, |_| 120).exits(1);
    record(&workspace, 15..=17, CALM, |_| 120);
    assert_eq!(inbox(&workspace, "--all"), ["regression open c14..c15 12"]);
    assert!(workspace.run("changes").stdout.contains("the machine may be the cause"));
}

#[test]
fn moods_that_have_passed_before_are_no_change() {
    let workspace = Workspace::new();
    for commit in 1..=16 {
        record(&workspace, commit..=commit, if commit % 5 == 0 { MOODY } else { CALM }, unchanged);
    }
    check(&workspace, 16, MOODY, unchanged).exits(3).says("the whole suite is slower");
    check(&workspace, 16, MOODY, first_at(200)).exits(1);
    record(&workspace, 17..=19, MOODY, unchanged);
    record(&workspace, 20..=23, MOODY, first_at(130));
    assert_eq!(inbox(&workspace, "--all"), ["regression open c19..c20 1"]);
}

#[test]
fn one_reverted_regression_of_the_suite_is_no_mood() {
    let workspace = Workspace::new();
    record(&workspace, 1..=10, CALM, unchanged);
    record(&workspace, 11..=13, CALM, |_| 150);
    record(&workspace, 14..=24, CALM, unchanged);
    check(&workspace, 24, CALM, |_| 130).exits(1);
    record(&workspace, 25..=27, CALM, |_| 130);
    assert_eq!(
        inbox(&workspace, "--all"),
        ["regression open c24..c25 12", "regression recovered c10..c11 12"]
    );
}

#[test]
fn a_later_step_of_the_suite_does_not_excuse_one_of_a_single_series() {
    let workspace = Workspace::new();
    let noise = |commit: u32| Noise { slowdown: if commit.is_multiple_of(4) { 4 } else { 0 }, scatter: 1 };
    for commit in 1..=45 {
        let level = |index| match index {
            0 if commit >= 15 => 130,
            1.. if commit >= 25 => 120,
            _ => 100,
        };
        record(&workspace, commit..=commit, noise(commit), level);
    }
    assert_eq!(inbox(&workspace, ""), ["regression open c24..c25 11", "regression open c14..c15 1"]);
}

#[test]
fn a_machine_that_is_always_noisy_still_gets_answers() {
    let workspace = Workspace::new();
    record(&workspace, 1..=12, DISTURBED, unchanged);
    check(&workspace, 12, DISTURBED, unchanged).exits(0);
    check(&workspace, 12, DISTURBED, first_at(150)).exits(1);
    record(&workspace, 13..=22, DISTURBED, first_at(150));
    assert_eq!(inbox(&workspace, "--all"), ["regression open c12..c13 1"]);
    assert_eq!(disturbed_commits(&workspace), [""; 0]);
}

#[test]
#[ignore = "needs the runs of a disturbed machine, which are not in this repository"]
fn outside_data_of_a_disturbed_machine_opens_few_changes_and_fails_few_checks() {
    let workspace = Workspace::new();
    let mut command = workspace.program("python3");
    command.arg("-B").arg(repository("benchmarks/noise.py")).arg("--histories=2");
    command.env("TEST_SHARED", setting("TEST_SHARED")).env("TEST_BINARY", env!("CARGO_BIN_EXE_perftrail"));
    let outcome = Outcome::of(&mut command);
    assert_eq!(outcome.code, Some(0), "{}{}", outcome.stdout, outcome.stderr);
}
