use perftrail_bench::Verdict::{self, Failed, Improved, Inconclusive, Regressed, Suspect, Unchanged};
use perftrail_bench::{Gate, GateOutcome, WarningCode, readable};

use crate::{compare_texts, lines, only, steady, warnings};

fn verdict(baseline: &str, experiment: &str) -> Verdict {
    only(&compare_texts(baseline, experiment)).verdict
}

#[test]
fn direction_follows_the_unit() {
    for (unit, expected) in
        [("ns/op", Regressed), ("MB/s", Improved), ("flops", Improved), ("misses", Regressed)]
    {
        assert_eq!(verdict(&steady("X", unit, 100.0), &steady("X", unit, 110.0)), expected, "{unit}");
    }
}

#[test]
fn a_timing_must_move_by_two_percent() {
    assert_eq!(verdict(&lines("X", "ns/op", [100; 6]), &lines("X", "ns/op", [101; 6])), Unchanged);
    assert_eq!(verdict(&lines("X", "ns/op", [100; 6]), &lines("X", "ns/op", [98; 6])), Improved);
}

#[test]
fn counters_need_only_differ() {
    assert_eq!(verdict(&lines("X", "allocs/op", [1000; 2]), &lines("X", "allocs/op", [1001; 2])), Regressed);
    assert_eq!(verdict(&lines("X", "allocs/op", [1000]), &lines("X", "allocs/op", [1001])), Inconclusive);
    assert_eq!(verdict("Unit size assume=exact\nBenchmarkX 1 1000 size", "BenchmarkX 1 999 size"), Improved);
    assert_eq!(verdict(&lines("X", "ns/op", [100; 2]), &lines("X", "ns/op", [200; 2])), Inconclusive);
}

#[test]
fn an_exact_unit_that_varies_uses_its_mode_and_warns() {
    let comparison = compare_texts(
        &("Unit size assume=exact\n".to_owned() + &lines("X", "size", [1, 1, 5, 6, 7])),
        &lines("X", "size", [1]),
    );
    assert_eq!((only(&comparison).verdict, only(&comparison).p), (Unchanged, Some(0.0)));
    assert_eq!(warnings(&comparison, WarningCode::InexactCounter).len(), 1);
}

#[test]
fn zero_baselines_invent_no_percentage() {
    let from_zero = compare_texts(&lines("X", "allocs/op", [0; 6]), &lines("X", "allocs/op", [5; 6]));
    let row = only(&from_zero);
    assert_eq!((row.verdict, row.ratio, row.center), (Regressed, None, Some(6.0)));
    assert_eq!((readable::change(row).unwrap().as_str(), readable::change_interval(row)), ("0 → 5", None));

    let still_zero = compare_texts(&lines("X", "allocs/op", [0; 6]), &lines("X", "allocs/op", [0; 6]));
    assert_eq!((only(&still_zero).ratio, only(&still_zero).center), (Some(1.0), Some(1.0)));
}

#[test]
fn negative_values_are_judged_by_their_difference() {
    let comparison = compare_texts(&steady("X", "drift", -100.0), &steady("X", "drift", -150.0));
    assert_eq!(
        (only(&comparison).verdict, readable::change(only(&comparison)).unwrap().as_str()),
        (Improved, "-100 → -150")
    );
}

#[test]
fn too_few_samples_say_how_many_would_do() {
    let comparison = compare_texts(&lines("X", "ns/op", 100..103), &lines("X", "ns/op", 200..203));
    assert_eq!(only(&comparison).verdict, Inconclusive);
    assert!(
        warnings(&comparison, WarningCode::TooFewSamples)[0]
            .contains("a verdict needs 4 a side, an interval 6")
    );
    assert_eq!(verdict(&lines("X", "ns/op", 100..104), &lines("X", "ns/op", 200..204)), Regressed);
}

#[test]
fn modest_evidence_counts_alone_but_not_in_a_large_suite() {
    let baseline = lines("X", "ns/op", [104, 100, 108, 102, 110, 106]);
    let experiment = lines("X", "ns/op", [116, 112, 120, 114, 122, 118]);
    assert_eq!(verdict(&baseline, &experiment), Regressed);

    let others: String = (0..500).map(|index| steady(&format!("Other{index}"), "ns/op", 100.0)).collect();
    let [baseline, experiment] = [(baseline, 100.0), (experiment, 130.0)]
        .map(|(log, level)| log + &steady("Plain", "ns/op", level) + &others);
    let comparison = compare_texts(&baseline, &experiment);
    assert_eq!(
        (comparison.results[0].verdict, comparison.results[1].verdict, comparison.summary.unchanged),
        (Suspect, Regressed, 500)
    );
}

#[test]
fn a_hundred_thousand_samples_a_side_are_judged() {
    let comparison =
        compare_texts(&lines("X", "ns/op", 100_000..200_000), &lines("X", "ns/op", 115_000..215_000));
    let row = only(&comparison);
    assert_eq!(row.verdict, Regressed);
    assert!(
        row.low < Some(1.1) && Some(1.1) < row.high && row.high.unwrap() - row.low.unwrap() < 0.01,
        "{row:?}"
    );
}

#[test]
fn gates_count_what_lies_beyond_the_threshold() {
    let outcome = |baseline: u32, experiment: u32, extra: &str, threshold_percent, fail_on: &[Verdict]| {
        let comparison =
            compare_texts(&lines("X", "B/op", [baseline; 2]), &(lines("X", "B/op", [experiment; 2]) + extra));
        Gate { threshold_percent, fail_on: fail_on.to_vec() }.evaluate(&comparison.results)
    };
    let default = &Gate::DEFAULT_FAIL_ON;
    assert_eq!(outcome(100, 111, "", 10.0, default), GateOutcome::Regressions(1));
    assert_eq!(outcome(100, 110, "", 10.0, default), GateOutcome::Passed);
    assert_eq!(outcome(100, 50, "", 10.0, default), GateOutcome::Passed);
    assert_eq!(outcome(0, 1, "", 1e6, default), GateOutcome::Regressions(1));
    assert_eq!(outcome(100, 200, "", 0.0, &[Failed]), GateOutcome::Passed);
    assert_eq!(outcome(100, 200, "--- FAIL: BenchmarkY", 0.0, default), GateOutcome::Regressions(1));
    assert_eq!(
        outcome(100, 100, "--- FAIL: BenchmarkY", 0.0, default),
        GateOutcome::OtherVerdicts(vec![(Failed, 1)])
    );
    assert_eq!(outcome(100, 100, "--- FAIL: BenchmarkX", 0.0, &[Regressed]), GateOutcome::NothingJudged);
}
