//! Steps, drifts and decisions in histories that are recorded one commit at a time.

use serde_json::{Value, json};

use crate::history::{at, inbox, wobble};
use crate::support::{Outcome, Workspace, number, rows, timings};

/// The benchmarks `B0`, `B1` and so on, each within 1% of its level.
fn suite(commit: u32, levels: &[u32]) -> String {
    let benchmark =
        |(index, level): (u32, &u32)| timings(&format!("B{index}"), wobble(100 * level, commit * 64 + index));
    (0..).zip(levels).map(benchmark).collect()
}

fn record(workspace: &Workspace, commit: u32, levels: &[u32]) {
    workspace.write("log", suite(commit, levels));
    workspace.run(&format!("record log {}", at(commit))).exits(0);
}

fn check(workspace: &Workspace, merge_base: u32, levels: &[u32]) -> Outcome {
    workspace.write("log", suite(999, levels));
    workspace.run(&format!("check log --repository shop --machine-type m --baseline-commit c{merge_base}"))
}

#[test]
fn the_faults_of_single_series_are_placed_right() {
    let workspace = Workspace::new();
    let step = workspace.json("detect testdata/faults/step-after-blip/series.jsonl");
    assert_eq!(
        [&step["changes"], &step["steps"][0]["earliest"], &step["steps"][0]["latest"]],
        [&json!([12]), &json!(12), &json!(12)]
    );
    let late = workspace.json("detect testdata/faults/late-drift/series.jsonl");
    let [drift] = rows(&late["drifts"]) else { panic!("{late}") };
    assert!(
        (number(&drift["index"]) - 30.0).abs() <= 3.0 && (number(&drift["ratio"]) - 1.43).abs() < 0.05,
        "{late}"
    );
    assert_eq!((&late["changes"], &drift["end"]), (&json!([]), &json!(74)));
}

#[test]
fn a_sharp_step_keeps_its_own_commit_beside_a_dismissed_one() {
    for own_commit in [21, 22] {
        let workspace = Workspace::new();
        for commit in 10..=27 {
            let three = if commit < 20 { 100 } else { 110 };
            record(&workspace, commit, &[three, three, three, if commit < own_commit { 100 } else { 150 }]);
            if commit == 22 {
                workspace.run("changes dismiss 1").exits(0);
            }
        }
        let own = format!("regression open c{}..c{own_commit} 1", own_commit - 1);
        assert_eq!(inbox(&workspace, "--all"), [&own, "regression dismissed c19..c20 3"]);
    }
}

#[test]
fn a_dismissed_drift_opens_anew_once_it_has_grown() {
    let workspace = Workspace::new();
    let record_until = |commits: std::ops::RangeInclusive<u32>| {
        for commit in commits {
            workspace.write(
                "log",
                timings("Slow", wobble((100_000.0 * 1.0025_f64.powi(commit as i32)) as u32, commit)),
            );
            workspace.run(&format!("record log --backfill {}", at(commit))).exits(0);
        }
        workspace.json("changes --all")["changes"].clone()
    };
    let states = |changes: &Value| {
        json!(
            rows(changes)
                .iter()
                .map(|change| ["id", "kind", "state", "follows"].map(|key| &change[key]))
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(states(&record_until(1..=40)), json!([[1, "drift", "open", null]]));
    workspace.run("changes dismiss 1").exits(0);
    assert_eq!(states(&record_until(41..=60)), json!([[1, "drift", "dismissed", null]]));

    let grown = record_until(61..=140);
    assert_eq!(states(&grown), json!([[2, "drift", "open", 1], [1, "drift", "dismissed", null]]));
    let sizes = [0, 1].map(|change| number(&grown[change]["series"][0]["ratio"]));
    assert!((sizes[0] - 1.41).abs() < 0.02 && (sizes[1] - 1.10).abs() < 0.02, "{sizes:?}");
    assert!(workspace.run("changes").stdout.contains("beyond what was decided in change 1"));
    workspace.run("changes accept 2").exits(0);
    workspace.run("changes reopen 1").exits(2).says("reopen that one instead");
    workspace.run("rebuild").exits(0);
    let decided = json!([[2, "drift", "accepted", 1], [1, "drift", "dismissed", null]]);
    assert_eq!(states(&record_until(141..=145)), decided);
}

#[test]
fn check_judges_by_a_level_that_two_points_agree_on() {
    let workspace = Workspace::new();
    (1..=20).for_each(|commit| record(&workspace, commit, &[1000]));
    record(&workspace, 21, &[600]);
    check(&workspace, 21, &[1000]).exits(0).says("record that commit again");
    record(&workspace, 22, &[600]);
    for merge_base in [21, 22] {
        for (level, code) in [(1000, 1), (800, 1), (600, 0)] {
            check(&workspace, merge_base, &[level]).exits(code);
        }
    }
    check(&workspace, 20, &[1000]).exits(0);
}

#[test]
fn check_judges_by_one_point_only_if_it_is_plain_to_see() {
    let workspace = Workspace::new();
    let usual = [1000; 7];
    (1..=12).for_each(|commit| record(&workspace, commit, &usual));
    // A faster machine would do this.
    record(&workspace, 13, &[600; 7]);
    check(&workspace, 13, &usual).exits(0);
    workspace.run("runs retract 13").exits(0);

    record(&workspace, 13, &[600, 1000, 1000, 1000, 1000, 1000, 1000]);
    check(&workspace, 13, &usual).exits(1).says("1 regression");
    // What the base branch has just made slower is not the pull request's doing.
    record(&workspace, 14, &[600, 1500, 1000, 1000, 1000, 1000, 1000]);
    check(&workspace, 14, &[600, 1500, 1000, 1000, 1000, 1000, 1000]).exits(0);
}

#[test]
fn check_sees_a_counter_at_its_new_value_at_once() {
    let workspace = Workspace::new();
    let write =
        |allocations| workspace.write("log", format!("BenchmarkParse 1 {allocations} allocs/op\n").repeat(6));
    for commit in 1..=8 {
        write(if commit < 8 { 10 } else { 5 });
        workspace.run(&format!("record log {}", at(commit))).exits(0);
    }
    write(10);
    workspace.run("check log --repository shop --machine-type m --baseline-commit c8").exits(1);
}

#[test]
fn a_step_where_the_baseline_moves_is_found_in_the_medians() {
    for (step, then, state) in [(11, 130, "open"), (12, 130, "open"), (11, 100, "recovered")] {
        let workspace = Workspace::new();
        for commit in 1..=24 {
            let (release, baseline) = if commit <= 10 { ("v1", 100) } else { ("v2", 80) };
            let level = if commit < step {
                100
            } else if commit < 18 {
                130
            } else {
                then
            };
            workspace.write("b", suite(commit + 100, &[baseline]));
            workspace.write("e", suite(commit, &[level]));
            workspace
                .run(&format!("compare b e --save --backfill --baseline-commit {release} {}", at(commit)))
                .exits(0);
        }
        assert_eq!(inbox(&workspace, "--all"), [format!("regression {state} c{}..c{step} 1", step - 1)]);
    }
}

#[test]
fn a_commit_that_lands_again_is_not_covered_by_the_first_decision() {
    let workspace = Workspace::new();
    for commit in 1..=24 {
        record(&workspace, commit, &[if matches!(commit, 15..=17 | 21..) { 130 } else { 100 }]);
        if commit == 17 {
            workspace.run("changes dismiss 1").exits(0);
        }
    }
    assert_eq!(inbox(&workspace, "--all"), ["regression open c20..c21 1", "regression dismissed c14..c15 1"]);
}

#[test]
fn a_fix_that_is_one_commit_old_is_protected() {
    let workspace = Workspace::new();
    let suite = |first| [first, 1000, 1000, 1000, 1000, 1000];
    (1..=21).for_each(|commit| {
        record(&workspace, commit, &suite(if (11..=20).contains(&commit) { 1500 } else { 1000 }))
    });
    check(&workspace, 21, &suite(1500)).exits(1);
}
