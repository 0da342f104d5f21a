use perftrail_bench::{Better, Verdict, WarningCode};

use crate::{compare_texts, lines, only, refusal, try_compare_folders, verdicts, warnings};

/// `pkg name unit n median` for each series of a log.
fn series(log: &str) -> Vec<String> {
    let describe = |row: &perftrail_bench::Row| {
        let side = row.baseline.map(|side| format!("{} {}", side.n, side.median)).unwrap_or_default();
        format!("{} {} {} {side}", row.pkg, row.name, row.unit).trim().to_owned()
    };
    compare_texts(log, log).results.iter().map(describe).collect()
}

#[test]
fn names_are_kept_whole() {
    let log = "BenchmarkGet/{id}?q=[é]#01 1 1 x\nBenchmarkPut/v-2 1 2 x\nBenchmarkPut/v-2-8 1 3 x\nBenchmark_a\u{2003}1\u{a0}4 x\n";
    assert_eq!(series(log), ["Get/{id}?q=[é]#01 x 1 1", "Put/v-2 x 1 2", "Put/v-2-8 x 1 3", "_a x 1 4"]);
}

#[test]
fn lines_longer_than_gos_limit_are_read() {
    let name = "/".repeat(500_000);
    assert_eq!(series(&lines(&name, "x", [1])), [format!("{name} x 1 1")]);
}

#[test]
fn one_name_in_two_packages_is_two_benchmarks() {
    let log = "pkg: a\nBenchmarkX 1 1 x\npkg: b\nBenchmarkX 1 5 x\npkg: a\nBenchmarkX 1 3 x\npkg:\nBenchmarkX 1 9 x";
    assert_eq!(series(log), ["a X x 2 2", "b X x 1 5", "X x 1 9"]);
}

#[test]
fn metrics_match_by_unit() {
    assert_eq!(
        series("BenchmarkX 1 1 a 10 b\nBenchmarkX 1 30 b 3 a\nBenchmarkX 1 2 a"),
        ["X a 3 2", "X b 2 20"]
    );
}

#[test]
fn zero_is_tidied_like_any_value() {
    assert_eq!(series("BenchmarkX 1 0 ns/op 0 MB/s"), ["X sec/op 1 0", "X B/s 1 0"]);
}

#[test]
fn a_value_that_is_no_number_goes_alone() {
    let log = "BenchmarkX 1 5 a NaN b\nBenchmarkX 1 +Inf a 7 b\n";
    assert_eq!(series(log), ["X a 1 5", "X b 1 7"]);
    assert_eq!(
        warnings(&compare_texts(log, "BenchmarkX 1 5 a"), WarningCode::BadValue)[0],
        "old.txt:1: dropped `NaN b` of X: not a finite number"
    );
}

#[test]
fn a_bad_field_drops_its_line_and_says_where() {
    let comparison = compare_texts(
        "BenchmarkX 1 5 a\nBenchmarkX 1 1,5 a\nBenchmarkX 1 5 a 6\nBenchmarkX 1.5 5 a",
        "BenchmarkX 1 5 a",
    );
    assert_eq!(only(&comparison).baseline.unwrap().n, 1);
    assert_eq!(
        warnings(&comparison, WarningCode::BadLine),
        [
            "old.txt:2: dropped a result of X: `1,5` is not a number like 1234.5",
            "old.txt:3: dropped a result of X: `6` is not followed by a unit",
            "old.txt:4: dropped a result of X: `1.5` is not an iteration count",
        ]
    );
}

#[test]
fn a_flood_of_warnings_is_counted() {
    let comparison =
        compare_texts(&format!("BenchmarkX 1 5 a\n{}", "BenchmarkX oops\n".repeat(1000)), "BenchmarkX 1 5 a");
    let shown = warnings(&comparison, WarningCode::BadLine);
    assert_eq!((shown.len(), shown[20].as_str()), (21, "and 980 more warnings of this kind"));
}

#[test]
fn prose_and_bare_names_are_silent() {
    let noise = "Benchmarking 3 sizes\nBenchmarkX\n    BenchmarkX 1 999 x\nUnit tests passed\nok then\nFAIL safe mode\n{\"level\":1}\n";
    let comparison = compare_texts(&(noise.to_owned() + &lines("X", "x", 1..=6)), &lines("X", "x", 1..=6));
    assert_eq!((only(&comparison).verdict, comparison.warnings.len()), (Verdict::Unchanged, 0));
}

#[test]
fn numbers_find_their_name_across_printed_text() {
    let log = "BenchmarkX-2   \topened store\nrows: 3\n3 5 items\n    1000\t 7 ns/op\t 2 B/op\nBenchmarkY-2 \t\n  10\t 4 B/op\n";
    assert_eq!(series(log), ["X-2 sec/op 1 0.000000007", "X-2 B/op 1 2", "Y-2 B/op 1 4"]);
    assert!(warnings(&compare_texts(log, log), WarningCode::BadLine).is_empty());
}

#[test]
fn verbose_results_are_found_behind_text_without_a_newline() {
    assert_eq!(series("BenchmarkX\nxxBenchmarkX-2 \t 3\t 5 x\nsee BenchmarkOther 1 9 x\n"), ["X-2 x 1 5"]);
}

#[test]
fn text_that_cannot_be_read_after_results_is_never_passed_over() {
    let start = "BenchmarkX 1 1 x\n\0B\0e\0\n";
    assert!(
        warnings(&compare_texts(start, start), WarningCode::BadLine)[0]
            .starts_with("old.txt:2: some text here is binary or UTF-16")
    );
    assert!(refusal(&(start.to_owned() + &"x".repeat(2 << 20)), start).contains("line 3 is longer"));
    assert!(refusal(&format!("pkg: {}", "p".repeat(2000)), start).contains("limit of 1,024 bytes"));
}

#[test]
fn an_experiment_given_as_the_baseline_of_its_own_baseline_is_refused() {
    let side = |commit, baseline| {
        format!("experiment-commit: {commit}\nbaseline-commit: {baseline}\nBenchmarkX 1 1 x")
    };
    assert!(refusal(&side("c2", "c1"), &side("c1", "c0")).contains("swapped"));
    assert_eq!(
        warnings(&compare_texts(&side("c1", "c0"), &side("c2", "c0")), WarningCode::DifferentConfiguration)
            .len(),
        1
    );
}

#[test]
fn unit_lines_apply_across_sides_and_the_first_stays() {
    let comparison = compare_texts(
        "Unit p99-ns better=higher\nUnit p99-sec better=lower\nBenchmarkX 1 1 p99-ns",
        "BenchmarkX 1 2 p99-ns",
    );
    assert_eq!(only(&comparison).better, Better::Higher);
    assert!(
        warnings(&comparison, WarningCode::UnitConflict)[0]
            .starts_with("old.txt:2: `better` of unit p99-sec")
    );
}

#[test]
fn different_machines_are_paired_with_a_warning() {
    for experiment in ["cpu: B\nBenchmarkX 1 1 x", "BenchmarkX 1 1 x"] {
        let comparison = compare_texts("cpu: A\nBenchmarkX 1 1 x", experiment);
        assert_eq!(only(&comparison).ratio, Some(1.0));
        assert_eq!(warnings(&comparison, WarningCode::DifferentConfiguration).len(), 1);
    }
}

#[test]
fn pooling_across_a_changed_setting_is_reported() {
    let mixed = |log| warnings(&compare_texts(log, log), WarningCode::MixedConfiguration).len();
    assert_eq!(mixed("note: before\nBenchmarkX 1 1 x\nnote: after\nBenchmarkX 1 2 x"), 2);
    assert_eq!(mixed("seed: 1\nBenchmarkX 1 1 x\nseed: 2\nBenchmarkY 1 2 x"), 0);
    let platforms = "goarch: amd64\nBenchmarkX 1 1 x\ngoarch: arm64\nBenchmarkX 1 2 x";
    assert!(refusal(platforms, platforms).starts_with("old.txt:3: `goarch` changes from `amd64` to `arm64`"));
}

#[test]
fn json_events_are_joined_per_package() {
    let log = r##"# a build message
{"Action":"output","Package":"a","Output":"BenchmarkX-2 \t"}
{"Action":"output","Package":"b","Output":"BenchmarkX-2 \t 1\t5 x\nBenchmarkX"}
{"Action":"output","Package":"a","Output":" 1\t\u001b[1m3\u001b[0m x\n"}
{"Action":"output","Package":"b","Output":"-2 1 7 x"}"##;
    assert_eq!(series(log), ["b X-2 x 2 6", "a X-2 x 1 3"]);
    let cut_off = format!("{log}\n{{\"Action\":\"out");
    assert!(
        warnings(&compare_texts(&cut_off, log), WarningCode::BadLine)[0]
            .starts_with("old.txt:6: dropped a `go test -json` event")
    );
}

#[test]
fn roachprod_file_names_give_the_package_unless_a_line_does() {
    let folder = [
        ("pkg_util_hlc-report.log", "BenchmarkX 1 1 x"),
        ("pkg_util_hlc-analytics.log", "BenchmarkX 123 4 ms"),
        ("pkg_sql_opt_tester-report.log", "pkg: pkg/sql/opt_tester\nBenchmarkX 1 1 x"),
        ("notes.md", "hello"),
        ("cpu.pprof", "\0\0"),
    ];
    let comparison = try_compare_folders(&folder, &folder[..3]).unwrap();
    assert_eq!(
        comparison.results.iter().map(|row| &*row.pkg).collect::<Vec<_>>(),
        ["pkg/util/hlc", "pkg/sql/opt_tester"]
    );
    assert_eq!(warnings(&comparison, WarningCode::SkippedFile).len(), 2);
}

#[test]
fn one_sided_benchmarks_and_packages_are_reported() {
    let comparison = compare_texts(
        "pkg: a\nBenchmarkBoth 1 1 x\nBenchmarkOld 1 1 x",
        "pkg: a\nBenchmarkBoth 1 1 x\npkg: b\nBenchmarkNew 1 1 x",
    );
    assert_eq!(
        verdicts(&comparison),
        [("Both", Verdict::Inconclusive), ("Old", Verdict::Removed), ("New", Verdict::Added)]
    );
}

#[test]
fn refusals_name_the_cause() {
    let good = "pkg: a\nBenchmarkX-8 1 1 x";
    for (log, cause) in [
        (" \n", "old: no benchmark results: it is empty"),
        ("\0\u{1}\n", "it is binary"),
        ("[\n{\"Action\": \"output\"}]", "one event a line"),
        ("hello", "expected lines like"),
        ("web-1 | BenchmarkX 1 1 x", "line 1 has text before `Benchmark`"),
        ("BenchmarkX 1 1,5 x", "old.txt:1: dropped a result of X"),
        ("FAIL\ta [build failed]", "the run failed at old.txt:1 (build failed)"),
        ("BenchmarkX-8 1 1 x", "the packages differ"),
        ("pkg: a\nBenchmarkX-16 1 1 x", "core counts"),
        (
            "pkg: a\nBenchmarkY 1 1 x",
            "old and new have no benchmark in common: the first has Y (a, x), the second X-8 (a, x)",
        ),
    ] {
        assert!(refusal(log, good).contains(cause), "{}", refusal(log, good));
    }
}
