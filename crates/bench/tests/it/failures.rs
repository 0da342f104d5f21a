use perftrail_bench::Verdict::{Added, Failed, Inconclusive, Removed};
use perftrail_bench::WarningCode;

use crate::{compare_texts, try_compare_folders, verdicts, warnings};

fn package(pkg: &str, names: &[&str]) -> String {
    format!("pkg: {pkg}\n")
        + &names.iter().map(|name| format!("Benchmark{name}\t1\t1 ns/op\n")).collect::<String>()
}

#[test]
fn a_failed_sub_benchmark_spares_its_siblings() {
    let baseline = package("a", &["P/ok-2", "P/bad-2", "Q/x-2", "Gone-2"]);
    let experiment = package("a", &["P/ok-2"])
        + "--- FAIL: BenchmarkP/bad\n    p_test.go:3: no\n--- FAIL: BenchmarkP\n--- FAIL: BenchmarkQ\nFAIL\nFAIL\ta\t1.0s\n";
    let comparison = compare_texts(&baseline, &experiment);
    assert_eq!(
        verdicts(&comparison),
        [("P/ok-2", Inconclusive), ("P/bad-2", Failed), ("Q/x-2", Failed), ("Gone-2", Removed)]
    );
    assert_eq!(comparison.results[1].note.as_deref(), Some("p_test.go:3: no (new.txt:3)"));
}

#[test]
fn a_failure_before_the_header_belongs_to_the_next_package() {
    let baseline = package("a", &["X-2"]) + &package("b", &["X-2", "Y-2"]);
    let experiment = package("a", &["X-2"])
        + "PASS\nok  \ta\t1.0s\n--- FAIL: BenchmarkX\n"
        + &package("b", &["Y-2"])
        + "FAIL\nFAIL\tb\t1.0s\n";
    assert_eq!(
        verdicts(&compare_texts(&baseline, &experiment)),
        [("X-2", Inconclusive), ("X-2", Failed), ("Y-2", Inconclusive)]
    );
}

#[test]
fn a_first_package_that_fails_at_once_is_named_by_its_last_line() {
    let baseline = package("a", &["X-2"]) + &package("b", &["X-2"]);
    let experiment = "--- FAIL: BenchmarkX\nFAIL\nFAIL\ta\t1.0s\n".to_owned() + &package("b", &["X-2"]);
    assert_eq!(verdicts(&compare_texts(&baseline, &experiment)), [("X-2", Failed), ("X-2", Inconclusive)]);
}

#[test]
fn a_package_that_does_not_build_fails_its_benchmarks() {
    let baseline = package("a", &["X"]) + &package("b", &["Y"]);
    let comparison = compare_texts(
        &baseline,
        &(package("a", &["X"]) + "ok  \ta\t1.0s\nFAIL\tb [build failed]\nFAIL\tc [setup failed]\nFAIL\n"),
    );
    assert_eq!(verdicts(&comparison), [("X", Inconclusive), ("Y", Failed), ("(package)", Failed)]);
    assert_eq!(comparison.results[1].note.as_deref(), Some("not run: build failed (new.txt:4)"));
    assert_eq!(&*comparison.results[2].pkg, "c");
}

#[test]
fn a_crash_fails_the_running_benchmark_and_those_after_it() {
    let baseline = package("a", &["Dropped-2", "A-2", "B-2", "C-2"]);
    for ending in [
        "BenchmarkB-2 \tpanic: boom\n",
        "BenchmarkB\nfatal error: out of memory\n",
        "BenchmarkB-2 \tsignal: killed\nFAIL\ta\t9.0s\n",
    ] {
        let comparison = compare_texts(&baseline, &(package("a", &["A-2"]) + ending));
        assert_eq!(
            verdicts(&comparison),
            [("Dropped-2", Removed), ("A-2", Inconclusive), ("B-2", Failed), ("C-2", Failed)],
            "{ending}"
        );
    }
}

#[test]
fn a_printed_panic_is_no_crash() {
    let log = package("a", &["A"]) + "panic: recovered\nBenchmarkB 1 1 ns/op\npanic: recovered\nPASS\n";
    assert_eq!(verdicts(&compare_texts(&log, &log)), [("A", Inconclusive), ("B", Inconclusive)]);
}

#[test]
fn a_failure_on_one_core_spares_the_run_on_two() {
    let log = package("a", &["X", "X-2"]);
    let comparison = compare_texts(&log, &(log.clone() + "BenchmarkX \t--- FAIL: BenchmarkX\n"));
    assert_eq!(verdicts(&comparison), [("X", Failed), ("X-2", Inconclusive)]);
}

#[test]
fn a_benchmark_that_never_worked_is_still_reported() {
    let log = package("a", &["A"]) + "--- FAIL: BenchmarkB\n";
    assert_eq!(verdicts(&compare_texts(&log, &log)), [("A", Inconclusive), ("B", Failed)]);
}

#[test]
fn a_failure_in_the_baseline_only_warns() {
    let comparison =
        compare_texts(&(package("a", &["A"]) + "--- FAIL: BenchmarkB\n"), &package("a", &["A", "B"]));
    assert_eq!(verdicts(&comparison), [("A", Inconclusive), ("B", Added)]);
    assert_eq!(
        warnings(&comparison, WarningCode::BaselineFailed),
        ["old.txt:3: B failed in the baseline: it failed"]
    );
}

#[test]
fn roachprod_failure_output_marks_the_package_that_lost_samples() {
    let result = "BenchmarkX/big-2 1 1 ns/op\n";
    let baseline = [("pkg_a-report.log", result), ("pkg_b-report.log", result)];
    let experiment = [
        baseline[0],
        ("BenchmarkX-0-stderr.log", ""),
        ("BenchmarkX-0-stdout.log", "BenchmarkX/big-2 1 9 ns/op\npanic: boom"),
    ];
    let comparison = try_compare_folders(&baseline, &experiment).unwrap();
    assert_eq!(verdicts(&comparison), [("X/big-2", Inconclusive), ("X/big-2", Failed)]);
    assert_eq!(comparison.results[1].note.as_deref(), Some("panic: boom (BenchmarkX-0-stdout.log:2)"));
}

#[test]
fn a_log_that_stops_early_fails_what_it_never_reached() {
    let baseline = package("a", &["A-2", "B-2"]) + "PASS\n" + &package("b", &["C-2"]) + "PASS\n";
    for ending in ["", "BenchmarkB-2 \t", "BenchmarkB\n"] {
        let comparison = compare_texts(&baseline, &(package("a", &["A-2"]) + ending));
        assert_eq!(
            verdicts(&comparison),
            [("A-2", Inconclusive), ("B-2", Failed), ("C-2", Failed)],
            "{ending}"
        );
        assert_eq!(warnings(&comparison, WarningCode::CutOff).len(), 1);
    }
    let filtered = compare_texts(&package("a", &["A-2", "B-2"]), &package("a", &["A-2"]));
    assert_eq!(verdicts(&filtered), [("A-2", Inconclusive), ("B-2", Removed)]);
}

#[test]
fn a_package_can_fail_without_the_go_commands_last_line() {
    let baseline = package("a", &["A"]) + &package("b", &["B"]);
    let event = r#"{"Action":"output","Package":"a","Output":"pkg: a\n"}
{"Action":"fail","Package":"a"}
"#;
    for start in ["pkg: a\npanic: boom\n", "pkg: a\nFAIL\n", event] {
        let comparison = compare_texts(&baseline, &(start.to_owned() + &package("b", &["B"]) + "PASS\n"));
        assert_eq!(verdicts(&comparison), [("A", Failed), ("B", Inconclusive)], "{start}");
    }
}

#[test]
fn a_crash_between_repetitions_fails_the_benchmark_that_fell_short() {
    let experiment = package("a", &["A-2", "A-2", "B-2"]) + "panic: boom\nFAIL\ta\t1s\n";
    assert_eq!(
        verdicts(&compare_texts(&package("a", &["A-2", "A-2", "B-2", "B-2"]), &experiment)),
        [("A-2", Inconclusive), ("B-2", Failed)]
    );
}

#[test]
fn a_name_that_ends_in_a_number_fails_alone() {
    let experiment =
        package("a", &["S/v-2"]) + "BenchmarkS/v-2\n    s_test.go:8: boom\n--- FAIL: BenchmarkS/v-2\n";
    let comparison = compare_texts(&package("a", &["S/v-2", "S/v-2-2"]), &experiment);
    assert_eq!(verdicts(&comparison), [("S/v-2", Inconclusive), ("S/v-2-2", Failed)]);
    assert_eq!(comparison.results[1].note.as_deref(), Some("s_test.go:8: boom (new.txt:5)"));
}

#[test]
fn two_spellings_of_one_failure_make_one_row() {
    let log = package("a", &["B-2"]);
    let experiment = log.clone() + "BenchmarkB-2 \t--- FAIL: BenchmarkB\n--- FAIL: BenchmarkB\n";
    assert_eq!(verdicts(&compare_texts(&log, &experiment)), [("B-2", Failed)]);
}
