//! History, the inbox, the policy file and imports.

use serde_json::{Value, json};

use crate::support::{Workspace, number, rows, timings};

/// Commit `cN` is N hours into 2026.
pub fn at(commit: u32) -> String {
    format!(
        "--repository shop --branch main --machine-type m --commit c{commit} --commit-time {}",
        1_767_225_600 + commit * 3600
    )
}

/// Within 1% of `level`, differently for each seed.
pub fn wobble(level: u32, seed: u32) -> u32 {
    let mixed = (seed.wrapping_mul(0x9e37_79b9) ^ seed << 7)
        .wrapping_mul(0x85eb_ca6b)
        .rotate_left(13)
        .wrapping_mul(0xc2b2_ae35)
        >> 16;
    level * (990 + mixed % 21) / 1000
}

pub fn save(workspace: &Workspace, commit: u32, baseline: u32, experiment: u32, flags: &str) -> Value {
    workspace.write("b", "pkg: shop\n".to_owned() + &timings("Slow", wobble(baseline, commit + 1000)));
    workspace.write("e", "pkg: shop\n".to_owned() + &timings("Slow", wobble(experiment, commit)));
    workspace.json(&format!("compare b e --save --baseline-commit v1 {} {flags}", at(commit)))
}

/// `Slow` gets 30% slower at the eighth of twelve commits.
pub fn save_a_step(workspace: &Workspace, flags: &str) {
    (1..=12).for_each(|commit| {
        drop(save(workspace, commit, 10_000, if commit < 8 { 10_000 } else { 13_000 }, flags))
    });
}

/// `kind state previous..commit series` for each change.
pub fn inbox(workspace: &Workspace, flags: &str) -> Vec<String> {
    let describe = |change: &Value| {
        format!(
            "{} {} {}..{} {}",
            change["kind"],
            change["state"],
            change["previous_commit"],
            change["commit"],
            rows(&change["series"]).len()
        )
    };
    rows(&workspace.json(&format!("changes {flags}"))["changes"])
        .iter()
        .map(|change| describe(change).replace('"', ""))
        .collect()
}

pub fn assert_imported_alike(workspace: &Workspace) {
    let [mut saved, mut imported] =
        ["", "--data imported"].map(|flags| workspace.json(&format!("history Slow {flags}")));
    // The schema has only the medians of the two sides.
    for point in [&mut saved, &mut imported]
        .into_iter()
        .flat_map(|history| history["series"][0]["points"].as_array_mut().unwrap())
    {
        point["value"] = point["value"]["median"].clone();
    }
    assert_eq!((rows(&saved["series"][0]["points"]).len(), &saved), (12, &imported));
    assert_eq!(inbox(workspace, "--data imported"), ["regression open c7..c8 1"]);
}

#[test]
fn sixty_commits_out_of_order_leave_exactly_the_real_changes() {
    let workspace = Workspace::new();
    workspace.write(
        "perftrail.toml",
        "[[rename]]\nfrom = '^Old'\nto = 'New'\n\n[[rule]]\nname = '^Shared'\nowners = ['@core']\n",
    );
    for commit in (0..60).map(|index| index * 37 % 60 + 1) {
        // The machine itself gets 15% slower at commit 10, and the baseline moves to a faster release at 41.
        let (machine, (release, baseline)) =
            (if commit < 10 { 100 } else { 115 }, if commit <= 40 { ("v1", 100) } else { ("v2", 80) });
        let mut levels: Vec<_> =
            (0..20).map(|index| (format!("Shared{index}"), if commit < 20 { 100 } else { 125 })).collect();
        levels.push(("Spike".to_owned(), if commit == 15 { 300 } else { 100 }));
        levels.push(("Revert".to_owned(), if (27..34).contains(&commit) { 150 } else { 100 }));
        levels
            .push((if commit < 52 { "Old" } else { "New" }.to_owned(), if commit < 52 { 100 } else { 140 }));
        let side = |salt, level: &dyn Fn(u32) -> u32| -> String {
            (0..)
                .zip(&levels)
                .map(|(index, (name, own))| {
                    timings(name, wobble(level(*own) * machine, salt + commit * 100 + index))
                })
                .collect()
        };
        workspace.write("b", side(50_000, &|_| baseline));
        workspace.write("e", side(0, &|own| own));
        workspace.run(&format!("compare b e --save --baseline-commit {release} {}", at(commit))).exits(0);
    }
    let expected =
        ["regression open c19..c20 20", "regression open c51..c52 1", "regression recovered c26..c27 1"];
    assert_eq!(
        (inbox(&workspace, "--all"), inbox(&workspace, "")),
        (expected.map(String::from).to_vec(), expected[..2].iter().map(ToString::to_string).collect())
    );

    let shared = workspace.json("changes")["changes"][0].clone();
    assert!(
        shared["owners"] == json!(["@core"]) && (number(&shared["series"][10]["ratio"]) - 1.25).abs() < 0.02,
        "{shared}"
    );
    workspace
        .run(&format!("changes accept {} --note known --link https://example.com/1", shared["id"]))
        .exits(0);
    let answers = || ["changes --all", "history Old", "runs show 60"].map(|command| workspace.json(command));
    let before = answers();
    let points = rows(&before[1]["series"][0]["points"]);
    assert_eq!(
        (points.len(), points.iter().position(|point| point["baseline_moved"] == true)),
        (60, Some(40))
    );

    workspace.run("rebuild").exits(0);
    assert_eq!(answers(), before);
    assert_eq!(inbox(&workspace, ""), [expected[1]]);
}

#[test]
fn ids_and_decisions_follow_a_change_to_another_commit() {
    let workspace = Workspace::new();
    (1..=14).filter(|commit| *commit != 8).for_each(|commit| {
        drop(save(&workspace, commit, 10_000, if commit < 8 { 10_000 } else { 13_000 }, ""))
    });
    workspace.run("changes dismiss 1 --note flaky").exits(0);
    workspace.run("changes reopen 1 --link javascript:alert(1)").exits(2).says("https://");
    assert_eq!(inbox(&workspace, "--all"), ["regression dismissed c7..c9 1"]);

    save(&workspace, 8, 10_000, 13_000, "");
    let change = workspace.json("changes reopen 1");
    assert_eq!([&change["commit"], &change["note"], &change["state"]], ["c8", "flaky", "open"]);
    insta::assert_snapshot!(
        workspace.run("changes show 1").stdout
            + &workspace.run("history Slow").stdout
            + workspace.run("runs show 14 --format markdown").stdout.lines().nth(8).unwrap()
    );

    (8..=14).for_each(|run| drop(workspace.run(&format!("runs retract {run}")).exits(0)));
    assert_eq!(
        (
            inbox(&workspace, "--all").len(),
            rows(&workspace.json("history Slow")["series"][0]["points"]).len()
        ),
        (0, 7)
    );
}

#[test]
fn records_pool_reruns_and_report_what_fails_stops_or_moves_together() {
    let workspace = Workspace::new();
    let record = |commit: u32, log: String, flags: &str| {
        workspace.write("log", log);
        workspace
            .run(&format!(
                "record log {}",
                flags.split(',').fold(at(commit), |all, flag| flag
                    .split_once("=>")
                    .map_or(format!("{all} {flag}"), |(old, new)| all.replace(old, new)))
            ))
            .exits(0);
    };
    let suite = |commit: u32, level| {
        (0..12)
            .map(|index| timings(&format!("B{index}"), wobble(level, commit * 50 + index)))
            .collect::<String>()
    };
    for commit in 1..=12 {
        let extra = if commit < 10 {
            timings("Gone", 100) + &timings("Breaks", 100)
        } else {
            "--- FAIL: BenchmarkBreaks\n".to_owned()
        };
        record(
            commit,
            suite(commit, if commit < 7 { 10_000 } else { 12_000 }) + &extra,
            "--run-time 2026-01-02",
        );
    }
    assert_eq!(
        inbox(&workspace, ""),
        [
            "regression open c6..c7 12",
            "failure open c9..c10 1",
            "missing open c9..c10 1",
            "quiet open null..c12 0"
        ]
    );
    assert_eq!(workspace.json("changes")["changes"][0]["machine_may_be_the_cause"], true);

    record(12, suite(99, 12_000), "");
    record(12, suite(98, 500), "type m=>type other");
    let history = workspace.json("history BenchmarkB0 --limit 1");
    let samples = |series: &Value| {
        (
            series["machine_type"].clone(),
            series["points"][0]["value"]["n"].clone(),
            series["points"][0]["run_ids"].clone(),
        )
    };
    assert_eq!(
        rows(&history["series"]).iter().map(samples).collect::<Vec<_>>(),
        [(json!("m"), json!(20), json!([12, 13])), (json!("other"), json!(10), json!([14]))]
    );
    assert_eq!(
        inbox(&workspace, ""),
        ["regression open c6..c7 12", "failure open c9..c10 1", "missing open c9..c10 1"]
    );

    // Three points are enough for a branch that inherits the rest.
    (13..=15).for_each(|commit| record(commit, suite(commit, 15_000), "main=>release,--history-branch main"));
    assert_eq!(
        inbox(&workspace, "--branch release"),
        ["regression open c12..c13 12", "missing open c12..c13 1"]
    );
}

#[test]
fn changing_baselines_leave_the_experiments_own_values() {
    let workspace = Workspace::new();
    let level = |commit| if commit < 6 { 10_000 } else { 13_000 };
    for commit in 1..=10 {
        workspace.write("b", timings("Slow", wobble(level(commit - 1), commit + 500)));
        workspace.write("e", timings("Slow", wobble(level(commit), commit)));
        workspace
            .run(&format!("compare b e --save --baseline-commit c{} {}", commit - 1, at(commit)))
            .exits(0);
    }
    assert_eq!(inbox(&workspace, "--all"), ["regression open c5..c6 1"]);
    workspace
        .run(&format!("compare b e --save --baseline-commit c9 {}", at(11)))
        .exits(0)
        .says("cancel no drift");
}

#[test]
fn a_change_within_past_noise_is_only_suspect() {
    let workspace = Workspace::new();
    (1..=10).for_each(|commit| {
        drop(save(&workspace, commit, 10_000, [9300, 10_600, 10_000][commit as usize % 3], ""))
    });
    let within = &save(&workspace, 11, 10_000, 11_000, "--threshold 1")["results"][0];
    assert_eq!((&within["verdict"], rows(&within["history"]["values"]).len()), (&json!("suspect"), 10));
    assert_eq!(workspace.json("compare b e")["results"][0]["verdict"], "regressed");
    assert_eq!(save(&workspace, 12, 10_000, 15_000, "")["results"][0]["verdict"], "regressed");
}

#[test]
fn the_policy_sets_thresholds_mutes_and_directions_and_names_its_mistakes() {
    let workspace = Workspace::new();
    for (policy, verdict, code) in [
        ("threshold = 25", "unchanged", 0),
        ("threshold = 15", "regressed", 1),
        ("better = 'higher'", "improved", 0),
        ("mute = 'flaky'", "regressed", 0),
    ] {
        workspace.write(
            "perftrail.toml",
            format!("\u{feff}[[rule]]\r\nname = 'Slow'\r\nunit = 'sec/op'\r\n{policy}\r\n"),
        );
        let outcome = workspace.run("compare old.txt new.txt --threshold 1 --format json").exits(code);
        assert_eq!(
            serde_json::from_str::<Value>(&outcome.stdout).unwrap()["results"][0]["verdict"],
            verdict,
            "{policy}"
        );
    }
    save_a_step(&workspace, "");
    assert_eq!(inbox(&workspace, "--all").len(), 0);

    for (mistake, message) in [
        ("treshold = 5", "unknown field `treshold`"),
        ("name = '('", "unclosed group"),
        ("threshold = -1", "0 or more"),
        ("mute = true", "expected a string"),
        ("threshold =\u{a0}5", "no-break space"),
    ] {
        workspace.write("perftrail.toml", format!("# ours\n[[rule]]\n{mistake}\n"));
        workspace.run("compare old.txt new.txt").exits(2).says("perftrail.toml:3").says(message);
    }

    workspace.write("perftrail.toml", "ignore_cpu_suffix = true");
    for (commit, name) in [(20, "Cores-8"), (21, "Cores-16")] {
        workspace.write("log", timings(name, 100));
        workspace.run(&format!("record log {}", at(commit))).exits(0);
    }
    assert_eq!(rows(&workspace.json("history Cores")["series"][0]["points"]).len(), 2);
}

#[test]
fn a_file_imports_with_repairs_and_joins_new_runs() {
    let workspace = Workspace::new();
    save_a_step(&workspace, "");
    let lines: String = (1..=12)
        .map(|run| {
            workspace.run(&format!("runs show {run} --format influx")).stdout.replace(",machine-type=m", "")
        })
        .collect();
    workspace.write(
        "points.lp",
        lines + "other x=1 1\nbenchmark-result,name=Z,unit=B/op low=0,center=0,high=0 1767225600000000000\n",
    );

    let preview = workspace
        .run("influx import points.lp --dry-run --data imported")
        .exits(0)
        .says("--set machine-type")
        .says("skipped 1 point, the first at points.lp:14: its ratio is 0");
    assert!(
        preview.stdout.starts_with("Would import 12 points in 12 runs")
            && !workspace.path("imported").exists()
    );
    (0..2).for_each(|_| {
        drop(workspace.run("influx import points.lp --set machine-type=m --data imported").exits(0))
    });
    assert_imported_alike(&workspace);
    workspace.run("runs show 1 --format influx --data imported").exits(2).says("was imported");

    workspace.write(
        "more.lp",
        workspace.run("runs show 1 --format influx").stdout.replace("name=Slow", "name=Other"),
    );
    workspace.run("influx import more.lp --data imported").exits(0);
    save(&workspace, 13, 10_000, 13_000, "--data imported");
    workspace.run("rebuild --data imported").exits(0).says("14 runs");
    assert_eq!(rows(&workspace.json("history Slow --data imported")["series"][0]["points"]).len(), 13);
}

#[test]
fn a_decision_covers_only_what_was_decided() {
    let workspace = Workspace::new();
    let record = |commit: u32, log: String| {
        workspace.write("log", log);
        workspace.run(&format!("record log {}", at(commit))).exits(0);
    };
    let stepping =
        |name, commit, after| timings(name, wobble(if commit < 6 { 10_000 } else { after }, commit));
    (1..=10).for_each(|commit| record(commit, stepping("A", commit, 7000)));
    workspace.run("changes accept 1").exits(0);
    (1..=10).for_each(|commit| record(commit, stepping("B", commit, 20_000)));
    assert_eq!(inbox(&workspace, ""), ["regression open c5..c6 2"]);

    let both = |commit, rest: &str| stepping("A", commit, 7000) + &stepping("B", commit, 20_000) + rest;
    record(11, both(11, "--- FAIL: BenchmarkA\n"));
    workspace.run(&format!("changes dismiss {}", workspace.json("changes")["changes"][1]["id"])).exits(0);
    record(12, both(12, ""));
    record(13, both(13, "--- FAIL: BenchmarkA\n"));
    assert_eq!(inbox(&workspace, "")[1], "failure open c12..c13 1");
}

#[test]
fn comparing_a_commit_with_its_parent_hides_no_step() {
    let workspace = Workspace::new();
    save_a_step(&workspace, "");
    for commit in [8, 9] {
        workspace.run(&format!("compare b e --save --baseline-commit c7 {}", at(commit))).exits(0);
    }
    assert_eq!(inbox(&workspace, ""), ["regression open c7..c8 1"]);
    workspace.run("runs retract 9").exits(0);
    assert_eq!(inbox(&workspace, ""), ["regression open c7..c8 1"]);
}

#[test]
fn names_that_share_a_commit_are_never_joined() {
    let workspace = Workspace::new();
    workspace.write("perftrail.toml", "ignore_cpu_suffix = true");
    for commit in 1..=10 {
        workspace.write(
            "log",
            timings("A-2", wobble(if commit < 6 { 4000 } else { 6000 }, commit))
                + &timings("A-8", wobble(1000, commit)),
        );
        workspace.run(&format!("record log {}", at(commit))).exits(0);
    }
    assert_eq!(
        rows(&workspace.json("history A")["series"]).iter().map(|series| &series["name"]).collect::<Vec<_>>(),
        ["A-2", "A-8"]
    );
    assert_eq!(workspace.json("changes")["changes"][0]["series"][0]["name"], "A-2");
}
