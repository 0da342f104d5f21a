//! Saving, `runs` and `rebuild`.

use serde_json::Value;

use crate::support::{METADATA, Outcome, Workspace, gzip, rows};

fn save(workspace: &Workspace, flags: &str) -> Value {
    workspace.json(&format!("compare old.txt new.txt --save {METADATA} {flags}"))
}

fn listed(workspace: &Workspace, flags: &str) -> Vec<u64> {
    rows(&workspace.json(&format!("runs {flags}"))["runs"])
        .iter()
        .map(|run| run["id"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_saved_run_shows_as_it_was_printed() {
    let workspace = Workspace::new();
    let saved = save(&workspace, "");
    assert_eq!(workspace.json("runs show 1"), saved);
    let run = &workspace.json("runs")["runs"][0];
    assert_eq!(
        [&run["id"], &run["metadata"], &run["summary"]],
        [&saved["run_id"], &saved["metadata"], &saved["summary"]]
    );
    insta::assert_snapshot!(workspace.run("runs").stdout);
    workspace.run("runs show 2").exits(2).says("has no run 2");
}

/// The store compares a new run and the command line a repeated one, but no one should be able to tell.
#[test]
fn saving_changes_no_result_and_no_file_name() {
    let workspace = Workspace::new();
    let broken = "BenchmarkOdd 1 NaN ns/op\n--- FAIL: BenchmarkCrash\nFAIL\n";
    workspace.write("logs/after (2).txt", [&workspace.read("new.txt"), broken.as_bytes()].concat());
    let compare = |flags: &[&str]| {
        let mut command = workspace.command(&format!("compare --format json {METADATA} old.txt"));
        Outcome::of(command.arg("logs/after (2).txt").args(flags))
    };
    let unsaved = compare(&[]).json();
    for key in ["warnings", "results"] {
        assert!(unsaved[key].to_string().contains("logs/after (2).txt"), "{key}");
    }

    // The second is the name of the package's failure, which has no result of its own.
    for filter in ["Mistyped", r"\(package"] {
        compare(&["--save", "--filter", filter]).exits(2).says("matches no benchmark");
    }
    assert!(listed(&workspace, "").is_empty());
    for status in ["Saved as run 1", "Already saved as run 1"] {
        let saved = compare(&["--save"]).says(status).json();
        for key in ["summary", "geomeans", "warnings", "results"] {
            assert_eq!(saved[key], unsaved[key], "{status}: {key}");
        }
    }
    assert_eq!(compare(&["--save", "--filter", "Crash"]).json()["summary"]["failed"], 1);
}

#[test]
fn logs_come_back_byte_for_byte() {
    let workspace = Workspace::new();
    let odd = [b"\xef\xbb\xbf\xff\r\n".as_slice(), &workspace.read("old.txt")].concat();
    let compressed = gzip(&workspace.read("new.txt"));
    workspace.write("old/sub/é \"%41\".log", &odd);
    workspace.write("old/empty.log", "");
    workspace.pipe(&compressed, &format!("compare old - --save {METADATA}")).exits(0);

    assert_eq!(workspace.run("runs logs 1 experiment").exits(0).bytes, compressed);
    workspace.run("runs logs 1 baseline").exits(2).says("fits 2 logs");
    workspace.run("runs logs 1 --output back").exits(0);
    assert_eq!(
        (workspace.read("back/baseline/sub/é \"%41\".log"), workspace.read("back/baseline/empty.log")),
        (odd, Vec::new())
    );

    workspace.write("back/baseline/empty.log", "mine");
    workspace.run("runs logs 1 --output back").exits(2).says("exists with other content");
}

#[test]
fn identity_is_content_and_given_metadata() {
    let workspace = Workspace::new();
    let first = save(&workspace, "");
    workspace.write("renamed.txt", workspace.read("new.txt"));
    assert_eq!(
        workspace
            .run(&format!("compare old.txt renamed.txt --save {METADATA} --format json"))
            .says("Already saved as run 1")
            .json(),
        first
    );
    assert_eq!(save(&workspace, "--machine-type other")["run_id"], 2);
    assert_eq!(save(&workspace, "--project other")["run_id"], 3);
    assert_eq!((listed(&workspace, ""), listed(&workspace, "--project 2")), (vec![2, 1], vec![3]));
    workspace.run("runs show 3").exits(2);
    workspace.run("runs --project typo").exits(2).says("there is no project `typo`");
}

#[test]
fn lists_are_filtered_and_paged() {
    let workspace = Workspace::new();
    for (branch, day) in [("main", 1), ("next", 2), ("main", 3)] {
        workspace.run(&format!("compare old.txt new.txt --save --repository r --baseline-commit b --commit c{day} --branch {branch} --commit-time 2026-01-0{day}")).exits(0);
    }
    assert_eq!(listed(&workspace, "--branch main"), [3, 1]);
    assert_eq!(listed(&workspace, "--since 2026-01-02 --until 2026-01-02T12:00:00Z"), [2]);
    assert_eq!(
        [2, 3].map(|limit| workspace.json(&format!("runs --limit {limit}"))["next_cursor"].clone()),
        ["2".into(), Value::Null]
    );
    assert_eq!(workspace.run("runs --format csv").stdout.lines().count(), 4);
}

#[test]
fn a_retracted_run_is_hidden_but_kept() {
    let workspace = Workspace::new();
    save(&workspace, "");
    let retracted = workspace.json("runs retract 1 --note throttled");
    assert_eq!(workspace.json("runs retract 1"), retracted);
    assert_eq!((listed(&workspace, ""), listed(&workspace, "--all")), (vec![], vec![1]));
    workspace.run("runs show 1").exits(0).says("throttled");
    assert_eq!(workspace.run("runs logs 1 new.txt").bytes, workspace.read("new.txt"));
    assert_eq!(save(&workspace, "")["run_id"], 2);
}

#[test]
fn reading_creates_no_store() {
    let workspace = Workspace::new();
    assert_eq!(
        workspace.run("runs --format json").says("No runs found").json()["runs"],
        Value::Array(vec![])
    );
    workspace.run("rebuild").exits(2).says("no archive");
    assert!(!workspace.path(".perftrail").exists());
}

#[test]
fn the_index_is_remade_from_the_archive() {
    let workspace = Workspace::new();
    save(&workspace, "");
    save(&workspace, "--tag a=b");
    workspace.run("runs retract 1").exits(0);
    let answers = || ["runs --all", "runs show 2", "runs logs 2"].map(|command| workspace.json(command));
    let before = answers();

    workspace.run("rebuild").exits(0).says("2 runs");
    assert_eq!(answers(), before);
    std::fs::remove_file(workspace.path(".perftrail/index.sqlite")).unwrap();
    assert_eq!(answers(), before);
    workspace.write(".perftrail/index.sqlite", "not a database, ".repeat(100));
    workspace.run("runs").exits(2).says("perftrail rebuild");
    workspace.run("rebuild").exits(0);
    assert_eq!(answers(), before);
}

#[test]
fn a_damaged_log_is_named_and_saving_it_again_repairs_it() {
    let workspace = Workspace::new();
    let saved = save(&workspace, "");
    let object = format!("logs/{}.zst", workspace.json("runs logs 1")["logs"][0]["sha256"].as_str().unwrap());
    workspace.write(&format!(".perftrail/archive/{object}"), "junk");
    workspace.run("runs logs 1 baseline").exits(2).says(&object);
    workspace.run("rebuild").exits(2).says("run 1").says(&object);
    assert_eq!(listed(&workspace, ""), [1]);

    save(&workspace, "");
    assert_eq!(workspace.json("runs show 1"), saved);
    assert_eq!(workspace.json("history Slow")["series"][0]["points"][0]["commit"], "c2");
    workspace.run("rebuild").exits(0);
}

#[test]
fn a_run_that_is_saved_again_is_gated_by_the_current_policy() {
    let workspace = Workspace::new();
    let command = format!("compare old.txt new.txt --save --threshold 5 {METADATA}");
    workspace.run(&command).exits(1);
    workspace.write("perftrail.toml", "[[rule]]\nname = 'Slow'\nmute = 'known'\n");
    workspace.run(&command).exits(0).says("Already saved");
}

#[test]
fn the_pairs_of_two_measurements_stay_apart() {
    let workspace = Workspace::new();
    for (folder, level) in [("a", 100), ("b", 101)] {
        workspace.write(&format!("{folder}/pair-001/out.txt"), crate::support::timings("Slow", level));
    }
    workspace.run(&format!("record a b {}", crate::history::at(1))).exits(0);
    let logs = workspace.json("runs logs 1");
    assert_eq!(
        Vec::from_iter(rows(&logs["logs"]).iter().map(|log| &log["name"])),
        ["pair-001/out.txt", "pair-002/out.txt"]
    );
}

#[test]
fn a_gap_in_the_events_or_a_newer_format_is_refused() {
    let workspace = Workspace::new();
    save(&workspace, "");
    save(&workspace, "--tag a=b");
    std::fs::remove_file(workspace.path(".perftrail/archive/events/000000000001.json")).unwrap();
    workspace.run("rebuild").exits(2).says("events/000000000001.json");
    workspace.run("runs").exits(2).says("events/000000000001.json");

    workspace.write(".perftrail/archive/format", "99");
    workspace.run("runs").exits(2).says("upgrade perftrail");
}

#[test]
fn a_missing_events_number_is_never_used_again() {
    let workspace = Workspace::new();
    save(&workspace, "");
    workspace.write(".perftrail/archive/events/000000000003.json", "{}");
    workspace
        .run(&format!("compare old.txt new.txt --save {METADATA} --tag a=b"))
        .exits(2)
        .says("events/000000000002.json");
}

#[test]
fn concurrent_writers_lose_and_double_nothing() {
    let workspace = Workspace::new();
    let start = |writer: u32| {
        workspace
            .command(&format!("compare old.txt new.txt --save {METADATA} --tag writer={}", writer % 4))
            .spawn()
            .unwrap()
    };
    for child in (0..8).map(start).collect::<Vec<_>>() {
        Outcome::from(child.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(listed(&workspace, ""), [4, 3, 2, 1]);
}
