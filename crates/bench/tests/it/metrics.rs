//! Units that convert, figures that follow from others, and counts.

use perftrail_bench::{Comparison, Gate, GateOutcome, Policy, Verdict, WarningCode};
use serde_json::json;

use crate::{capture, compare_texts, lines, only, read, steady, testdata, warnings};

fn custom(unit: &str, value: f64) -> String {
    json!([{"name": "x", "unit": unit, "value": value}]).to_string()
}

fn regressions(comparison: &Comparison) -> GateOutcome {
    Gate { threshold_percent: 5.0, fail_on: Gate::DEFAULT_FAIL_ON.to_vec() }.evaluate(&comparison.results)
}

#[test]
fn a_unit_converts_where_it_meets_another_and_else_keeps_its_spelling() {
    for (old, new, unit) in [
        (custom("KiB", 512.0), custom("MiB", 1.0), "B"),
        (custom("MiB", 512.0) + &custom("GiB", 0.5), custom("GiB", 1.0), "B"),
        (custom("KB", 1.0), custom("KB", 2.0), "KB"),
        (custom("rows/min", 60.0), custom("rows/s", 2.0), "rows/s"),
        (custom("minutes", 1.0), custom("s", 120.0), "sec/op"),
        (lines("X", "kB/op", [900]), lines("X", "MB/op", [1.8]), "B/op"),
    ] {
        let comparison = compare_texts(&old, &new);
        assert_eq!((&*only(&comparison).unit, only(&comparison).ratio), (unit, Some(2.0)), "{new}");
    }
    let two_figures = "BenchmarkX 1 5 ns/op 7 ms/op\n";
    assert_eq!(read(&compare_texts(two_figures, two_figures)), ["X sec/op 1 0.000000005", "X ms/op 1 7"]);
}

#[test]
fn a_rate_is_derived_only_if_it_moves_with_its_time() {
    let log = |time, rate| steady("X", "ns/op", time) + &steady("X", "MB/s", rate);
    let mut comparison = compare_texts(&log(100.0, 100.0), &log(125.0, 80.0));
    assert_eq!((comparison.summary.regressed, regressions(&comparison)), (2, GateOutcome::Regressions(1)));
    assert_eq!(comparison.results[1].derived_from.as_deref(), Some("sec/op"));
    assert_eq!(
        regressions(&compare_texts(&log(100.0, 100.0), &log(125.0, 40.0))),
        GateOutcome::Regressions(2)
    );

    Policy::parse("[[rule]]\nunit = 'sec/op'\nmute = 'noisy'").unwrap().apply(&mut comparison);
    assert_eq!(
        (&comparison.results[1].derived_from, regressions(&comparison)),
        (&None, GateOutcome::Regressions(1))
    );
}

#[test]
fn stray_bytes_are_no_regression_while_nothing_is_allocated() {
    let verdict = |before: u32, after: u32, allocations: u32| {
        let log = |bytes| lines("X", "B/op", [bytes; 6]) + &lines("X", "allocs/op", [allocations; 6]);
        compare_texts(&log(before), &log(after)).results[0].verdict
    };
    assert_eq!([verdict(1, 6, 0), verdict(0, 3, 0), verdict(6, 1, 0)], [Verdict::Unchanged; 3]);
    assert_eq!([verdict(1, 6, 1), verdict(1, 60, 0)], [Verdict::Regressed; 2]);
    let fractions = |level| steady("X", "B/op", level);
    assert_eq!(only(&compare_texts(&fractions(0.001), &fractions(0.003))).verdict, Verdict::Unchanged);
}

#[test]
fn one_run_of_a_count_is_enough_and_its_cycles_are_no_second_regression() {
    let [old, new] = ["baseline", "experiment"].map(|side| capture("gungraun", side).unwrap());
    assert_eq!(regressions(&compare_texts(&old, &new)), GateOutcome::Regressions(1));
    let counted = |count: u32| format!("a::b\n  Instructions: {count}|N/A\n");
    assert_eq!(only(&compare_texts(&counted(10_000), &counted(10_010))).verdict, Verdict::Unchanged);
    assert_eq!(only(&compare_texts(&counted(10_000), &counted(10_100))).verdict, Verdict::Regressed);
}

#[test]
fn gungrauns_text_has_further_tools_and_comparisons_with_other_benchmarks() {
    let read_mishap = |file: &str| {
        let text = std::fs::read_to_string(testdata("mishaps").join(file)).unwrap();
        read(&compare_texts(&text, &text))
    };
    assert_eq!(
        read_mishap("gungraun-dhat.txt")[6..8],
        ["sums::group::sum large B/op 1 2000", "sums::group::sum large allocs/op 1 1"]
    );
    assert_eq!(read_mishap("gungraun-odd.txt")[6], "edge::compared::two same instructions/op 1 315");
}

#[test]
fn figures_are_found_in_odd_places() {
    let catch2 = "benchmark name  samples  iterations  estimated\na long  100  208  7.1 ms\nname  2 s  1 s  3 s\n  9 s  8 s  9 s\n";
    let sorted_and_cut = json!([{"name": "a", "totalTime": 1, "period": 1, "latency": {"mean": 9e3, "p50": 8e3, "samples": [1, 2, 3]}}]);
    let batch =
        json!({"results": [{"title": "t", "name": "a", "unit": "byte", "batch": 8, "median(elapsed)": 2}]});
    for (text, expected) in [
        (catch2.to_owned(), &["a long name sec/op 1 2"][..]),
        ("test a ... opening\nfilesbench: 1,911 MS/s (+/- 4)".to_owned(), &["a MS/s 1 1911"]),
        (sorted_and_cut.to_string(), &["a sec/op 1 8"]),
        (batch.to_string(), &["t/a sec/op 1 2", "t/a B/s 1 4"]),
    ] {
        assert_eq!(read(&compare_texts(&text, &text)), expected);
    }
}

#[test]
fn sides_from_another_machine_runtime_or_build_get_a_warning() {
    for (harness, own, other) in [
        ("pytest-benchmark", "3.11.7", "3.13.1"),
        ("pyperf", "AMD EPYC", "Other CPU"),
        ("asv", "AMD EPYC", "Other CPU"),
        ("mitata", "20.20.2", "22.1.0"),
        ("mitata0", "20.20.2", "22.1.0"),
        ("tinybench", "20.20.2", "22.1.0"),
        ("jmh", "17.0.15", "21.0.1"),
        ("benchmarktools", "1.12.5", "1.10.0"),
        ("benchmarkdotnet", "RELEASE", "DEBUG"),
        ("divan", "release", "debug"),
        ("hyperfine2", "x86_64", "aarch64"),
    ] {
        let text = capture(harness, "baseline").unwrap();
        let said =
            warnings(&compare_texts(&text, &text.replace(own, other)), WarningCode::DifferentConfiguration);
        assert!(
            matches!(&said[..], [one] if one.contains(own) && one.contains(other)),
            "{harness}: {said:?}"
        );
        assert_eq!(warnings(&compare_texts(&text, &text), WarningCode::DifferentConfiguration), [""; 0]);
    }
}
