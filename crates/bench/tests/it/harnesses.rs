//! The traps in other harnesses' results.

use perftrail_bench::{Better, Comparison, Verdict, WarningCode};
use serde_json::json;

use crate::{compare_texts, only, read, refusal, try_compare_folders, verdicts, warnings};

fn alone(text: impl ToString) -> Comparison {
    compare_texts(&text.to_string(), &text.to_string())
}

#[test]
fn sides_in_other_units_are_converted_first() {
    let line = |time: &str| format!("parse  time:   [{time} {time} {time}]\n");
    for unit in ["us", "µs", "μs"] {
        let comparison = compare_texts(&line("980 ns"), &line(&format!("1.02 {unit}")));
        assert_eq!(
            (&*only(&comparison).unit, only(&comparison).ratio.unwrap() as f32),
            ("sec/op", 1020.0 / 980.0)
        );
        assert_eq!(only(&comparison).verdict, Verdict::Inconclusive);
        assert_eq!(warnings(&comparison, WarningCode::SummaryOnly).len(), 1);
    }
}

#[test]
fn bencher_lines_group_thousands_and_keep_spaces() {
    let text = "test index/5000 rows ... bench:  12,345.60 ns/iter (+/- 83.09)\ntest slow ... ignored\n";
    assert_eq!(read(&alone(text)), ["index/5000 rows sec/op 1 0.0000123456"]);
}

#[test]
fn criterion_names_come_from_the_files_and_only_new_counts() {
    let files = [
        ("a_b_2/new/benchmark.json", r#"{"full_id": "a/b <1>", "throughput": null}"#),
        ("a_b_2/new/sample.json", r#"{"iters": [1, 2, 4], "times": [1e9, 4e9, 12e9]}"#),
        ("a_b_2/base/benchmark.json", r#"{"full_id": "a/b <1>"}"#),
        ("a_b_2/base/sample.json", r#"{"iters": [1], "times": [5]}"#),
    ];
    assert_eq!(read(&try_compare_folders(&files, &files).unwrap()), ["a/b <1> sec/op 3 2"]);
}

#[test]
fn criterion_has_rates_of_bits_and_of_elements_beside_bytes() {
    let from_folder = |throughput: &str| {
        let description = format!(r#"{{"full_id": "a", "throughput": {throughput}}}"#);
        let files = [
            ("a/new/benchmark.json", &*description),
            ("a/new/sample.json", r#"{"iters": [1], "times": [2e9]}"#),
        ];
        let mut results = read(&try_compare_folders(&files, &files).unwrap());
        results.sort();
        results
    };
    assert_eq!(from_folder(r#"{"Bits": 800}"#), ["a b/s 1 400", "a sec/op 1 2"]);
    let both = ["a B/s 1 25", "a ops/s 1 3", "a sec/op 1 2"];
    assert_eq!(from_folder(r#"{"ElementsAndBytes": {"elements": 6, "bytes": 50}}"#), both);

    let from_text = |rates: &str| {
        let mut results = read(&alone(format!("a    time:   [2.0 s 2.0 s 2.0 s]\n{rates}")));
        results.sort();
        results
    };
    let rate = |rate: &str| format!("     thrpt:  [{rate} {rate} {rate}]\n");
    assert_eq!(from_text(&rate("400.0   b/s")), ["a b/s 1 400", "a sec/op 1 2"]);
    // Stored series have this unit, so it stays until it meets another prefix.
    assert_eq!(from_text(&rate("8.0 Mb/s")), ["a Mb/s 1 8", "a sec/op 1 2"]);
    let log = |bits: &str| format!("a    time:   [2.0 s 2.0 s 2.0 s]\n{}", rate(bits));
    let crossing = compare_texts(&log("800.0 Kb/s"), &log("1.2 Mb/s")).results;
    let rates = crossing.iter().filter(|row| &*row.unit != "sec/op");
    assert_eq!(Vec::from_iter(rates.map(|row| (&*row.unit, row.ratio))), [("b/s", Some(1.5))]);
    assert_eq!(from_text(&(rate("3.0  elem/s") + &rate("25.0   B/s"))), both);
}

#[test]
fn google_keeps_repetitions_and_reports_the_rest() {
    let comparison = alone(
        r#"{"context": {"load": inf},
"benchmarks": [
  {"name": "NaN inf", "real_time": 2, "time_unit": "s", "counter": -Infinity},
  {"name": "NaN inf", "real_time": 4000, "time_unit": "ms", "counter": -nan},
  {"name": "NaN inf", "real_time": NaN, "time_unit": "ms"},
  {"name": "NaN inf_mean", "run_name": "NaN inf", "aggregate_name": "mean", "real_time": 9, "time_unit": "s"},
  {"name": "b_mean", "run_name": "b", "aggregate_name": "mean", "real_time": 9, "time_unit": "s"},
  {"name": "b_median", "run_name": "b", "aggregate_name": "median", "real_time": 7, "time_unit": "s"},
  {"name": "b", "run_type": "aggregate", "real_time": 1, "time_unit": "s"},
  {"name": "c_BigO", "run_name": "c", "aggregate_name": "BigO"},
  {"name": "d", "real_time": 0, "error_occurred": true, "error_message": "no disk"},
  {"name": "e", "real_time": 0, "skipped": true, "skip_message": "no GPU"}
]}"#,
    );
    assert_eq!(read(&comparison), ["NaN inf sec/op 2 3", "b sec/op 1 7"]);
    assert!(verdicts(&comparison).contains(&("d", Verdict::Failed)));
    let said = warnings(&comparison, WarningCode::BadValue).join("\n");
    assert!(said.contains("dropped 1 value of NaN inf") && said.contains("e was skipped: no GPU"), "{said}");
}

#[test]
fn jmh_modes_and_parameters_are_series_of_their_own() {
    let comparison = alone(json!([
        {"benchmark": "f", "mode": "thrpt", "primaryMetric": {"scoreError": "NaN", "scoreUnit": "ops/ms", "rawData": [[1, 2], [3]]}},
        {"benchmark": "f", "mode": "avgt", "primaryMetric": {"scoreUnit": "s/op", "rawData": [[1], [3]]}},
        {"benchmark": "f", "mode": "sample", "primaryMetric": {"scoreUnit": "s/op", "rawDataHistogram": [[[[1, 1], [5, 3]], [[9, 1]]]]}},
        {"benchmark": "f", "mode": "avgt", "params": {"n": "8"}, "primaryMetric": {"scoreUnit": "s/op", "rawData": [[4]]}},
    ]));
    assert_eq!(
        read(&comparison),
        ["f sec/op 2 2", "f (n = 8) sec/op 1 4", "f (mode = sample) sec/op 5 5", "f ops/s 3 2000"]
    );
    assert_eq!(comparison.results[3].better, Better::Higher);
}

#[test]
fn pytest_uses_full_names_and_what_the_stats_have() {
    let fixture = "x".repeat(2 << 20);
    let comparison = alone(json!({"benchmarks": [
        {"name": "test_load", "fullname": "a.py::test_load", "params": {"rows": fixture}, "stats": {"data": [1, 2, 6]}},
        {"name": "test_load", "fullname": "b.py::test_load", "stats": {"median": 4}},
    ]}));
    assert_eq!(read(&comparison), ["a.py::test_load sec/op 3 2", "b.py::test_load sec/op 1 4"]);
}

#[test]
fn hyperfine_leaves_out_failed_runs_unless_all_failed() {
    let comparison = alone(json!({"results": [
        {"command": "zip", "parameters": {"level": "1"}, "stddev": null, "times": [1, 50, 3, 60], "exit_codes": [0, 1, 0, null]},
        {"command": "zip", "parameters": {"level": "9"}, "times": [4, 6], "exit_codes": [2, 2]},
    ]}));
    assert_eq!(read(&comparison), ["zip (level = 1) sec/op 2 2", "zip (level = 9) sec/op 2 5"]);
    let said = warnings(&comparison, WarningCode::BadValue).join("\n");
    assert!(said.contains("2 of 4 runs") && said.contains("none succeeded"), "{said}");
}

#[test]
fn damaged_json_is_named_with_its_line() {
    let good = r#"{"results": [{"command": "a", "times": [1]}]}"#;
    assert!(
        refusal(good, "note\n{\"results\": [\n{\"command\": \"a\"").contains("from line 2 on is cut off")
    );
    assert!(
        refusal(good, "{\"results\": [\n{\"command\": \"a\", \"times\": 3}]}").contains("damaged at line 2")
    );
    assert!(
        refusal(good, &"{\"results\": [{\"command\": 1}]}\n".repeat(2)).contains("2 documents are damaged")
    );
}

/// Each process has ten samples within 0.1% of its level.
fn processes(folder: &str, old: &[f64], new: &[f64]) -> Comparison {
    let sides = [old, new].map(|levels| {
        let log = |(number, level): (usize, &f64)| {
            let data = Vec::from_iter((0..10).map(|sample| level * (1.0 + f64::from(sample) / 1e4)));
            (
                format!("{folder}{number}/out.json"),
                json!({"benchmarks": [{"fullname": "a", "stats": {"data": data}}]}).to_string(),
            )
        };
        Vec::from_iter(levels.iter().enumerate().map(log))
    });
    let [old, new] =
        sides.each_ref().map(|logs| Vec::from_iter(logs.iter().map(|(name, text)| (&**name, &**text))));
    try_compare_folders(&old, &new).unwrap()
}

#[test]
fn few_processes_need_a_larger_change_and_many_count_once_each() {
    let few = processes("run", &[1.0], &[1.06]);
    assert_eq!((only(&few).verdict, warnings(&few, WarningCode::FewProcesses).len()), (Verdict::Suspect, 1));
    assert_eq!(only(&processes("run", &[1.0], &[1.2])).verdict, Verdict::Regressed);
    let summaries = |time: u32| {
        (0..4).map(|run| format!("test a ... bench: {} ns/iter\n", time + run)).collect::<String>()
    };
    assert_eq!(only(&compare_texts(&summaries(1000), &summaries(1030))).verdict, Verdict::Suspect);
    let many = processes("run", &[1.0, 1.1, 0.9, 1.05, 0.95], &[1.03, 1.13, 0.93, 1.08, 0.98]);
    assert_eq!(
        (
            only(&many).verdict,
            only(&many).baseline.unwrap().n,
            warnings(&many, WarningCode::FewProcesses).len()
        ),
        (Verdict::Unchanged, 5, 0)
    );
}

#[test]
fn pairs_cancel_the_load_that_they_share() {
    let old = [1.0, 2.0, 1.4, 3.0, 1.1, 2.5, 1.7, 1.2];
    let new = [1.1, 2.21, 1.53, 3.3, 1.215, 2.74, 1.87, 1.32];
    assert_eq!(only(&processes("run", &old, &new)).verdict, Verdict::Unchanged);
    let paired = processes("pair-", &old, &new);
    assert_eq!((only(&paired).verdict, only(&paired).ratio.unwrap() as f32), (Verdict::Regressed, 1.1));
}

#[test]
fn equal_pairs_are_strong_evidence() {
    assert_eq!(only(&processes("pair-", &[1.0; 6], &[20.0; 6])).verdict, Verdict::Regressed);
}

#[test]
fn documents_may_follow_each_other_on_a_line() {
    let document = |time: u32| json!({"results": [{"command": "é", "times": [time]}]}).to_string();
    assert_eq!(read(&alone(document(1) + &document(3))), ["é sec/op 2 2"]);
}
