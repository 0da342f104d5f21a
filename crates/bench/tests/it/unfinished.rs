//! Runs that crashed, threw or were cut off, in every format but Go's.

use std::collections::BTreeSet;

use perftrail_bench::{Comparison, Log, Past, Row, Sides, Verdict, compare, judge_against_past};
use serde_json::json;

use crate::{capture, compare_texts, only, testdata, try_compare_folders, verdicts};

fn named(comparison: &Comparison, verdict: Verdict) -> Vec<&str> {
    let rows = comparison.results.iter().filter(|row| row.verdict == verdict);
    Vec::from_iter(rows.map(|row| &*row.name).collect::<BTreeSet<_>>())
}

/// Where a cut leaves no trace, as the manual says. It is then like a file from which benchmarks were removed.
fn can_hide_cut(harness: &str, kept: &str, lost: &str) -> bool {
    let is_between_lines = kept.ends_with('\n') || lost.starts_with('\n');
    match harness {
        "table" | "nanobench-text" | "criterion-bencher" => true,
        "cargo-criterion" | "gungraun" | "iai-callgrind-14" | "iai-callgrind-16" => is_between_lines,
        "criterion-text" => kept.matches(": Warming up for ").count() == kept.matches(": Analyzing").count(),
        // Each target has a tree of its own.
        "divan" => kept.contains("╰─ boxed") && !kept.contains("├─ b_large"),
        _ => false,
    }
}

#[test]
fn a_file_that_is_cut_anywhere_fails_what_it_lacks_and_changes_no_value() {
    const CUTS: usize = 40;
    let mut harnesses = 0;
    for folder in testdata("harnesses").read_dir().unwrap() {
        let harness = folder.unwrap().file_name().into_string().unwrap();
        let Some(whole) = capture(&harness, "experiment") else { continue };
        // Another harness's results keep a side from being empty, which would be refused.
        let other = ("other.json", r#"[{"name": "other", "unit": "ms", "value": 1}]"#);
        let is_one_sample_a_benchmark =
            compare_texts(&whole, &whole).results.iter().all(|row| row.baseline.is_none_or(|it| it.n == 1));
        let mut failed_cuts = 0;
        for step in 0..CUTS {
            let (kept, lost) = whole.split_at(whole.floor_char_boundary(step * whole.len() / CUTS));
            let cut = try_compare_folders(&[("run", &whole), other], &[("run", kept), other]).unwrap();
            let context = format!(
                "{harness}, cut after {:?}",
                &kept[kept.floor_char_boundary(kept.len().saturating_sub(80))..]
            );
            let measured: BTreeSet<_> =
                cut.results.iter().filter(|row| row.experiment.is_some()).map(|row| &*row.name).collect();
            let mut removed = named(&cut, Verdict::Removed);
            removed.retain(|name| !measured.contains(name));
            let has_results = measured.len() > 1;
            let has_failed = cut.summary.failed > 0;
            // Text that stops before its first result is no harness's yet, and is skipped with a warning.
            let is_skipped =
                !has_results && cut.warnings.iter().any(|it| it.message.starts_with("no benchmark results"));
            assert!(
                removed.is_empty() || is_skipped || can_hide_cut(&harness, kept, lost),
                "{context}: {removed:?}"
            );
            assert!(named(&cut, Verdict::Added).is_empty() || harness == "table", "{context}");
            if is_one_sample_a_benchmark {
                assert!(
                    cut.results.iter().all(|row| row.ratio.is_none_or(|ratio| ratio == 1.0)),
                    "{context}"
                );
            }
            failed_cuts += usize::from(has_failed);
        }
        assert!(failed_cuts > 0, "{harness}");
        harnesses += 1;
    }
    assert!(harnesses > 30);
}

#[test]
fn real_crashes_and_errors_name_their_benchmark() {
    for (file, failed, reason) in [
        ("catch2-crash.xml", "sums/large", "it crashed"),
        ("catch2-threw.xml", "sums/large", "bad input"),
        ("catch2-crash.txt", "sums/large", "bench.cpp:14"),
        ("catch2-threw.txt", "sums/large", "bad input"),
        ("divan-abort.txt", "sums::b_large", "SIGABRT"),
        ("divan-panic.txt", "sums::b_large", "panicked at benches/sums.rs:7:5: bad input"),
        ("gungraun-crash.jsonl", "sums::group::sum large", "the output stops"),
        ("gungraun-crash.txt", "sums::group::sum large", ""),
        ("benchmark-js-threw.txt", "throws", "threw"),
        ("benchmark-js-threw.json", "throws", "threw"),
        ("tinybench-threw.json", "throws", "threw"),
        ("tinybench-threw.txt", "throws", "no result"),
        ("mitata-threw.json", "throws", "boom"),
    ] {
        let log = Log::from_bytes(file, std::fs::read(testdata("mishaps").join(file)).unwrap());
        let comparison = compare(Sides::without_baseline(file, &[log]).unwrap());
        let first = comparison.results.iter().find(|row| row.verdict == Verdict::Failed).expect(file);
        assert!(&*first.name == failed && first.note.as_ref().unwrap().contains(reason), "{file}: {first:?}");
    }
}

#[test]
fn a_failure_that_the_harness_records_is_failed() {
    let asv = |result: &str| {
        format!(
            r#"{{"commit_hash": "ab", "result_columns": ["result", "params"], "results": {{"time_a": [{result}, [["1", "2", "3"]]], "time_b": [[1]]}}}}"#
        )
    };
    let comparison = compare_texts(&asv("[1, 2, 3]"), &asv("[1, NaN, null]"));
    assert_eq!(
        (named(&comparison, Verdict::Removed), named(&comparison, Verdict::Failed)),
        (vec!["time_a(2)"], vec!["time_a(3)"])
    );
    assert_eq!(named(&compare_texts(&asv("[1, 2, 3]"), &asv("null")), Verdict::Failed).len(), 3);

    let dotnet = |statistics| {
        json!({"Benchmarks": [{"Method": "A", "Statistics": {"Median": 5}}, {"Method": "B", "Statistics": statistics}]}).to_string()
    };
    assert_eq!(
        named(&compare_texts(&dotnet(json!({"Median": 5})), &dotnet(json!(null))), Verdict::Failed),
        ["B"]
    );

    let table = |value| format!("name,value\na,1\nb,{value}\nc,3\n");
    assert_eq!(named(&compare_texts(&table("2"), &table("timeout")), Verdict::Failed), ["b"]);
}

#[test]
fn a_failed_test_of_vitest_fails_its_benchmarks() {
    let test = |title: &str, status: &str| {
        let tasks = json!([{"name": format!("codec > {title}"), "tasks": [{"name": "small", "latency": {"p50": 1}}]}]);
        let benchmarks = if status == "passed" { tasks } else { json!([]) };
        json!({"fullName": format!("codec {title}"), "ancestorTitles": ["codec"], "title": title, "status": status, "benchmarks": benchmarks})
    };
    let report = |status| {
        json!({"testResults": [{"assertionResults": [test("a", "passed"), test("b", status)]}]}).to_string()
    };
    assert_eq!(
        named(&compare_texts(&report("passed"), &report("failed")), Verdict::Failed),
        ["codec > b > small"]
    );
    assert_eq!(
        named(&compare_texts(&report("passed"), &report("skipped")), Verdict::Removed),
        ["codec > b > small"]
    );
}

fn target(name: &str, benchmarks: &[&str]) -> String {
    let results: String =
        benchmarks.iter().map(|name| format!("test {name} ... bench: 10 ns/iter (+/- 1)\n")).collect();
    let count = benchmarks.len();
    format!(
        "Running benches/{name}.rs (target/release/deps/{name}-0123456789abcdef)\nrunning {count} tests\n{results}test result: ok.\n"
    )
}

#[test]
fn what_a_finished_target_lacks_is_removed_even_if_another_crashed() {
    let old =
        target("a", &["kept", "dropped"]) + &target("b", &["first", "second"]) + &target("c", &["later"]);
    let crash = target("b", &["first", "second"])
        .split("bench: 10 ns/iter (+/- 1)\ntest result")
        .next()
        .unwrap()
        .to_owned();
    let new = target("a", &["kept"])
        + &crash
        + "error: bench failed\n  process didn't exit successfully: `b` (signal: 9, SIGKILL: kill)\n";
    let comparison = compare_texts(&old, &new);
    assert_eq!(named(&comparison, Verdict::Removed), ["dropped"]);
    assert_eq!(named(&comparison, Verdict::Failed), ["later", "second"]);
    assert!(comparison.results.iter().flat_map(|row| &row.note).all(|note| note.contains("SIGKILL")));
    assert_eq!(named(&compare_texts(&old, &target("a", &["kept"])), Verdict::Failed), [""; 0]);
}

#[test]
fn a_crash_that_costs_no_benchmark_still_fails_the_run() {
    let whole = target("a", &["x"]);
    let comparison = compare_texts(&whole, &format!("{whole}error: bench failed\n{whole}"));
    assert_eq!(named(&comparison, Verdict::Failed), ["(run)"]);
}

#[test]
fn a_cut_document_does_not_swallow_the_next() {
    let document = |name: &str| {
        format!("{:#}\n", json!({"context": {}, "benchmarks": [{"name": name, "real_time": 1}]}))
    };
    let cut = document("a").split("\n  ]").next().unwrap().to_owned();
    let comparison = compare_texts(&(document("a") + &document("b")), &(cut + &document("b")));
    assert_eq!(verdicts(&comparison), [("a", Verdict::Failed), ("b", Verdict::Inconclusive)]);
}

#[test]
fn healthy_logs_with_odd_lines_fail_nothing() {
    let old = "a time: [1 ns 1 ns 1 ns]\nb time: [1 ns 1 ns 1 ns]\n";
    let warm_up = |name: &str| format!("Benchmarking {name}: Warming up for 3 s\n");
    // Standard error may overtake standard output, or be kept in a file of its own.
    let overtaken = warm_up("a") + &warm_up("b") + old;
    let progress = warm_up("a") + &warm_up("b");
    for new in [
        vec![("out", &*overtaken)],
        vec![("out", old), ("log", &progress), ("stderr", ""), ("package.json", r#"{"files": ["a"]}"#)],
    ] {
        assert_eq!(try_compare_folders(&[("out", old)], &new).unwrap().summary.failed, 0);
    }
    let with_empty_file = |log| [("out", log), ("notes", "")];
    let comparison = try_compare_folders(&with_empty_file(old), &with_empty_file(&old[..25])).unwrap();
    assert_eq!(named(&comparison, Verdict::Removed), ["b"]);
}

#[test]
fn a_command_that_always_fails_is_timed_only_if_it_ended_alike_before() {
    let report = |seconds: f64, code: i32| {
        json!({"results": [{"command": "grep", "times": Vec::from_iter((0..6).map(|run| seconds + f64::from(run) / 1e3)), "exit_codes": vec![code; 6]}]}).to_string()
    };
    for (old, new, verdict) in [
        (report(1.0, 1), report(2.0, 1), Verdict::Regressed),
        (report(1.0, 1), report(0.1, 2), Verdict::Failed),
        (report(0.1, 2), report(1.0, 0), Verdict::Inconclusive),
        (report(1.0, 0), report(0.1, 2) + &report(1.0, 0), Verdict::Failed),
    ] {
        assert_eq!(verdicts(&compare_texts(&old, &new)), [("grep", verdict)], "{new}");
    }
}

#[test]
fn what_benchmarks_and_scripts_print_fails_nothing() {
    let gungraun = "b::g::f\n  Instructions: 5|5\nGungraun result: Ok.\n";
    for log in [
        &format!("{gungraun}vec::push time: [1 ns 2 ns 3 ns]\n"),
        "Benchmarking b: Warming up for 3 s\n.....b time: [1 ns 2 ns 3 ns]\n",
        "b time: [1 ns 2 ns 3 ns]\nBenchmarking b: Warming up for 3 s\n",
        "running 3 tests\nBenchmarkA 1 5 ns/op\nPASS\n",
        "running 2 tests\ntest a ... bench: 5 ms/op\n",
        "Running suite parse: \na x 5 ops/sec ±1% (9 runs sampled)\n",
        "name,value\na,1\nMeasured by,CI\n",
    ] {
        let comparison = compare_texts(log, log);
        assert_eq!(named(&comparison, Verdict::Failed), [""; 0], "{log}");
        assert!(comparison.results.iter().all(|row| !row.name.starts_with('.')), "{log}");
    }
}

#[test]
fn a_failing_command_stays_in_the_package_of_its_log() {
    let log = json!({"results": [{"command": "grep", "times": [1, 2], "exit_codes": [1, 1]}]}).to_string();
    let side = [("search-report.log", log.as_str())];
    let comparison = try_compare_folders(&side, &side).unwrap();
    let row = only(&comparison);
    assert_eq!((&*row.pkg, row.experiment.map(|estimate| estimate.median)), ("search", Some(1.5)));
}

/// Judges a log as `check` does, against a history whose one point is from the log `recorded`.
fn check_texts(recorded: &str, checked: &str) -> Comparison {
    let alone =
        |text: &str| Sides::without_baseline("run", &[Log::from_bytes("run.txt", text.to_owned())]).unwrap();
    let past_of = |row: &Row| {
        let latest = row.experiment.unwrap();
        let (key, better, values) = (row.key(), row.better, vec![latest.median]);
        Past { key, better, latest, is_current: true, values, later: Vec::new(), latest_runs: 1 }
    };
    let past = compare(alone(recorded)).results.iter().map(past_of).collect();
    let sides = alone(checked);
    let unfinished = sides.why_unfinished();
    judge_against_past(compare(sides), unfinished.as_ref(), past, Clone::clone)
}

#[test]
fn a_unit_that_a_cut_takes_from_the_last_benchmark_has_failed() {
    let whole = capture("gungraun-text", "baseline").unwrap();
    let cut = &whole[..whole.rfind("  L1 Hits").unwrap()];
    // An earlier benchmark has run to its end, so a unit that it lacks was removed.
    let cut = cut.replacen("Estimated Cycles", "Other", 1);
    for comparison in [compare_texts(&whole, &cut), check_texts(&whole, &cut)] {
        assert_eq!(named(&comparison, Verdict::Failed), ["sums::group::sum fixed"]);
        assert_eq!(named(&comparison, Verdict::Removed), ["sums::group::small"]);
    }
}
