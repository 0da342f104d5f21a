//! Results that are easily misread, through the gate and through a history.

use serde_json::{Value, json};

use crate::history::{at, inbox, wobble};
use crate::support::{Outcome, Workspace, number, rows, timings};

fn gate(kind: &str, old: &str, new: &str, format: &str) -> Outcome {
    let folder = format!("testdata/faults/{kind}");
    Workspace::new().run(&format!("compare {folder}/{old} {folder}/{new} --threshold 5 --format {format}"))
}

/// The results that are not unchanged, as `verdict name`.
fn findings(outcome: &Outcome) -> Vec<String> {
    let found: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let changed = rows(&found["results"]).iter().filter(|row| row["verdict"] != "unchanged");
    changed.map(|row| format!("{} {}", row["verdict"], row["name"]).replace('"', "")).collect()
}

fn record(workspace: &Workspace, commit: u32, log: impl ToString) -> Outcome {
    workspace.write("log", log.to_string());
    workspace.run(&format!("record log {}", at(commit))).exits(0)
}

fn check(workspace: &Workspace, merge_base: u32, log: impl ToString) -> Outcome {
    workspace.write("log", log.to_string());
    workspace.run(&format!(
        "check log --repository shop --machine-type m --baseline-commit c{merge_base} --format json"
    ))
}

#[test]
fn each_known_fault_has_its_right_result() {
    let same = "regressed Serve-4";
    for (kind, [old, new], code, expected) in [
        ("rust-crash", ["criterion-old.txt", "criterion-new.txt"], 3, &["failed fold", "failed emit"][..]),
        ("rust-crash", ["libtest-old.txt", "libtest-new.txt"], 3, &["failed lex", "failed parse"]),
        ("cut-off-json", ["old", "new"], 3, &["failed BM_Weld", "failed BM_Split"]),
        ("hyperfine-all-failed", ["old.json", "new.json"], 3, &["failed ./convert big.csv"]),
        ("vitest-threw", ["old.json", "new.json"], 3, &["failed date.bench.js > date > parse"]),
        ("same-name-cargo-targets", ["old.txt", "new.txt"], 1, &["regressed decode (target = json)"]),
        (
            "same-name-gbench-binaries",
            ["old", "new"],
            1,
            &["regressed BM_Find (executable = flat_map_bench)"],
        ),
        (
            "same-name-jmh-threads",
            ["old", "new"],
            1,
            &["regressed com.example.QueueBench.offer (threads = 1)"],
        ),
        ("same-name-hyperfine", ["old.json", "new.json"], 1, &["regressed ./site build #2"]),
        ("same-name-vitest", ["old.json", "new.json"], 1, &["regressed read > small (file = csv.bench.js)"]),
        (
            "same-name-vitest",
            ["twice-old.json", "twice-new.json"],
            1,
            &["regressed sort.bench.js > sort > numbers"],
        ),
        ("split-bench-line", ["old.txt", "new.txt"], 1, &["regressed load"]),
        ("rate-direction", ["old.txt", "new.txt"], 1, &[same; 4]),
        ("better-per-entry", ["old.json", "new.json"], 1, &["regressed errors"]),
        ("size-unit", ["old.json", "new.json"], 1, &["regressed peak memory"]),
        ("criterion-saved-baseline", ["only-main", "criterion"], 1, &["regressed hash"]),
        ("criterion-saved-baseline", ["criterion@main", "criterion@pr"], 1, &["regressed hash"]),
    ] {
        let outcome = gate(kind, old, new, "json").exits(code);
        assert_eq!(findings(&outcome), expected, "{kind}");
        assert!(!outcome.stderr.contains("Unit line"), "{}", outcome.stderr);
    }
}

#[test]
fn what_cannot_be_told_is_said() {
    gate("rust-crash", "criterion-old.txt", "criterion-new.txt", "json").says("2 failed");
    assert!(
        gate("rust-crash", "criterion-old.txt", "criterion-new.txt", "text")
            .stdout
            .contains("src/fold.rs:88")
    );
    for new in ["criterion", "criterion@other"] {
        gate("criterion-saved-baseline", "criterion", new, "text")
            .exits(2)
            .says("`main`, `new`, `pr`")
            .says("criterion@pr");
    }
    gate("other-machine", "old.json", "new.json", "text")
        .says("`Example CPU A` in the baseline but `Example CPU B`");
    gate("other-machine", "build-old.json", "build-new.json", "text")
        .says("`release` in the baseline but `debug`");
    Workspace::new()
        .run("detect testdata/faults/grouped-thousands/builds.csv")
        .exits(2)
        .says("line 2: `48.000`");
}

#[test]
fn a_time_and_its_rate_are_one_regression_in_every_report() {
    let report =
        |format| gate("set-bytes", "old.txt", "new.txt", format).exits(1).says("1 regression beyond");
    for format in ["text", "markdown", "html"] {
        assert!(report(format).stdout.contains("2 results: 1 regressed, 1 derived"), "{format}");
    }
    assert!(report("junit").stdout.contains(r#"tests="2" failures="1""#));
    let outcome = report("json");
    assert_eq!(findings(&outcome).len(), 2);
    assert!(outcome.stdout.contains(r#""total":2,"regressed":2"#));
}

#[test]
fn a_history_counts_a_time_and_its_rate_once_and_ignores_stray_bytes() {
    let workspace = Workspace::new();
    let log = |commit: u32, level: u32, bytes: u32| {
        let time = wobble(level, commit);
        let line = |sample: u32| {
            let time = f64::from(time + sample);
            format!("BenchmarkZip 1 {time} ns/op {} MB/s {bytes} B/op 0 allocs/op\n", 1e7 / time)
        };
        String::from_iter((0..6).map(line))
    };
    for commit in 0..16 {
        record(
            &workspace,
            commit,
            log(commit, if commit < 10 { 10_000 } else { 15_000 }, if commit < 5 { 1 } else { 6 }),
        );
    }
    assert_eq!(inbox(&workspace, "--all").len(), 1);
    let series = &workspace.json("changes")["changes"][0]["series"];
    assert_eq!(Vec::from_iter(rows(series).iter().map(|series| &series["unit"])), ["sec/op", "B/s"]);
    let shown = workspace.run("changes show 1").exits(0).stdout;
    assert!(shown.contains("Zip sec/op +") && !shown.contains("more") && !shown.contains("B/s"), "{shown}");
    check(&workspace, 4, log(4, 10_000, 6)).exits(0);
}

#[test]
fn a_stored_series_keeps_its_unit_when_results_come_in_another() {
    let workspace = Workspace::new();
    let size = |value: f64, unit: &str| json!([{"name": "memory", "unit": unit, "value": value}]);
    for commit in 0..8 {
        record(&workspace, commit, if commit < 5 { size(900.0, "KB") } else { size(0.9, "MB") });
    }
    for _ in ["as it was written", "from its archive"] {
        let history = workspace.json("history memory");
        let [series] = rows(&history["series"]) else { panic!("{history}") };
        let medians = Vec::from_iter(
            rows(&series["points"]).iter().map(|point| number(&point["value"]["median"]).round()),
        );
        assert_eq!((&series["unit"], medians), (&json!("KB"), vec![900.0; 8]));
        assert_eq!(findings(&check(&workspace, 7, size(1.8, "MB")).exits(1)), ["regressed memory"]);
        workspace.run("rebuild").exits(0);
    }
}

#[test]
fn a_command_that_breaks_is_no_improvement_in_a_history() {
    let workspace = Workspace::new();
    let report = |commit: u32, code: i32| {
        let command = |name: &str, level: u32, code: i32| json!({"command": name, "times": vec![f64::from(wobble(level, commit)) / 1e4; 6], "exit_codes": vec![code; 6]});
        json!({"results": [command("convert", if code == 0 { 10_000 } else { 100 }, code), command("grep", 10_000, 1)]})
    };
    for commit in 0..8 {
        record(&workspace, commit, report(commit, 0));
    }
    assert_eq!(findings(&check(&workspace, 7, report(7, 2)).exits(3)), ["failed convert"]);
    for commit in 8..11 {
        record(&workspace, commit, report(commit, 2))
            .says("convert failed: every run ended with exit code 2");
    }
    let changes = workspace.json("changes --all");
    let [change] = rows(&changes["changes"]) else { panic!("{changes}") };
    assert_eq!(
        (&change["kind"], &change["commit"], rows(&change["series"]).len()),
        (&json!("failure"), &json!("c8"), 1)
    );
}

#[test]
fn check_fails_what_an_unfinished_run_lacks() {
    let libtest = |names: &[&str]| {
        String::from_iter(names.iter().map(|name| format!("test {name} ... bench: 10 ns/iter\n")))
    };
    let go = |names: &[&str]| {
        "goos: linux\n".to_owned() + &String::from_iter(names.iter().map(|name| timings(name, 100)))
    };
    for (whole, cut, shorter) in [
        (libtest(&["A", "B"]), libtest(&["A"]) + "error: bench failed", libtest(&["A"])),
        (go(&["A", "B"]) + "PASS", go(&["A"]), go(&["A"]) + "PASS"),
    ] {
        let workspace = Workspace::new();
        for commit in 0..6 {
            record(&workspace, commit, &whole);
        }
        assert_eq!(findings(&check(&workspace, 5, cut).exits(3)), ["failed B"]);
        assert_eq!(findings(&check(&workspace, 5, shorter).exits(0)), ["removed B"]);
    }
}

#[test]
fn record_says_what_it_read_and_skipped() {
    let workspace = Workspace::new();
    workspace.write("run/notes.txt", "nothing");
    workspace.write(
        "run/go.txt",
        timings("A", 100) + "BenchmarkB 1 NaN ns/op\nBenchmarkC 1 x\n--- SKIP: BenchmarkD\nBenchmarkE 1 y\n",
    );
    workspace.write("run/sizes.csv", "name,value\nbinary,5\n");
    workspace.run(&format!("record run {}", at(1))).exits(0).says(
        "Read run as go test and a table: 2 benchmarks, 2 results, 11 samples; skipped 1 file, 1 line, 1 value, 1 benchmark",
    );
}

#[test]
fn check_still_judges_a_benchmark_that_has_gained_or_lost_a_namesake() {
    let target = |name: &str, time: u32| {
        format!(
            "Running target/release/deps/{name}-0123456789abcdef\ntest decode ... bench: {time} ns/iter\n"
        )
    };
    let with_yaml = |log: String| log + &target("yaml", 50);
    for has_namesake_in_history in [true, false] {
        let workspace = Workspace::new();
        for commit in 0..10 {
            let log = target("json", wobble(1000, commit));
            record(&workspace, commit, if has_namesake_in_history { with_yaml(log) } else { log });
        }
        let (log, expected) = if has_namesake_in_history {
            (target("json", 3000), ["regressed decode", "removed decode (target = yaml)"])
        } else {
            (
                with_yaml(target("json", 3000)),
                ["regressed decode (target = json)", "added decode (target = yaml)"],
            )
        };
        assert_eq!(findings(&check(&workspace, 9, log).exits(1)), expected);
    }
}

#[test]
fn an_empty_file_of_results_is_recorded_as_a_failure() {
    let workspace = Workspace::new();
    workspace.write("run/a.json", json!([{"name": "a", "unit": "ms", "value": 1}]).to_string());
    workspace.write("run/b.json", "");
    workspace.run(&format!("record run {}", at(1))).exits(0).says("(run) failed: b.json is empty");
}
