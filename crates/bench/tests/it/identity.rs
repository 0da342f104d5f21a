//! Benchmarks of one name, and reruns of one benchmark.

use perftrail_bench::{Comparison, Log, Sides, Verdict, WarningCode, compare};
use serde_json::{Value, json};

use crate::{compare_texts, only, testdata, try_compare_folders, verdicts, warnings};

/// The name and the number of samples of each benchmark, in its first unit.
fn benchmarks(comparison: &Comparison) -> Vec<String> {
    let mut rows: Vec<_> = comparison.results.iter().filter(|row| row.experiment.is_some()).collect();
    rows.dedup_by_key(|row| &row.name);
    Vec::from_iter(rows.iter().map(|row| format!("{}: {}", row.name, row.experiment.unwrap().n)))
}

fn read(text: impl ToString) -> Vec<String> {
    benchmarks(&compare_texts(&text.to_string(), &text.to_string()))
}

fn read_mishap(file: &str) -> Vec<String> {
    read(std::fs::read_to_string(testdata("mishaps").join(file)).unwrap())
}

fn google(executable: &str, time: u32) -> String {
    json!({"context": {"executable": executable}, "benchmarks": [{"name": "Find", "real_time": time}]})
        .to_string()
}

fn cargo(file: &str, binary: &str, time: u32) -> String {
    format!(
        "     Running {file} (target/release/deps/{binary})\ntest decode ... bench: {time} ns/iter (+/- 1)\n"
    )
}

#[test]
fn real_namesakes_are_told_apart_by_their_group_or_their_order() {
    let catch2 = ["first/same: 1", "first/same #2: 1", "second/a/same: 1", "second/b/inner/same: 1"];
    assert_eq!(read_mishap("catch2-twice.xml"), catch2);
    assert_eq!(read_mishap("catch2-twice.txt"), catch2);
    assert_eq!(read_mishap("nanobench-twice.txt"), ["first/same: 1", "first/same #2: 1", "second/same: 1"]);
    assert_eq!(
        read_mishap("divan-twice.txt")[2..],
        ["twice::first::same: 1", "twice::first::same #2: 1", "twice::second::same: 1"]
    );
    assert_eq!(
        read_mishap("gungraun-twice.txt"),
        ["twice::first::one same: 2", "twice::first::two same: 1", "twice::second::one same: 1"]
    );
    assert_eq!(read_mishap("mitata-twice.json")[..3], ["sum: 37", "sum #2: 9", "other > sum: 19"]);
    assert_eq!(read_mishap("benchmarktools-twice.json")[2..], ["a/sum: 5", "a/1: 5", "a/1 #2: 5"]);
    assert_eq!(read_mishap("benchmark-js-twice.txt")[1], "sum #2: 1");
}

#[test]
fn a_name_that_comes_twice_in_one_document_is_two_benchmarks() {
    let twice = |item: Value| json!([item, item]);
    let summary = json!({"name": "a", "median": 1});
    let nanobench =
        json!({"title": "benchmark", "name": "a", "unit": "op", "batch": 1, "median(elapsed)": 1});
    for (document, name) in [
        (json!({"results": twice(json!({"command": "a", "times": [1]}))}), "a"),
        (json!({"results": twice(nanobench)}), "a"),
        (json!({"files": [{"groups": [{"fullName": "f", "benchmarks": twice(summary)}]}]}), "f > a"),
        (json!({"benchmarks": twice(json!({"metadata": {"name": "a"}, "runs": [{"values": [1]}]}))}), "a"),
        (json!({"Benchmarks": twice(json!({"Method": "a", "Statistics": {"Median": 1}}))}), "a"),
        (twice(json!({"name": "a", "stats": {"sample": [1]}})), "a"),
        (twice(json!({"name": "a", "totalTime": 1, "period": 1, "mean": 1})), "a"),
        (json!({"a": twice(json!({"measures": {"latency": {"value": 1}}}))}), "a"),
        (
            json!({"context": {}, "benchmarks": [{"name": "a", "family_index": 0, "real_time": 1}, {"name": "a", "family_index": 1, "real_time": 1}]}),
            "a",
        ),
        (
            json!({"commit_hash": "ab", "results": {"time": {"result": [1, 1], "params": [["1", "1"]]}}}),
            "time(1)",
        ),
    ] {
        let text = document.to_string();
        assert_eq!(read(&text), [format!("{name}: 1"), format!("{name} #2: 1")], "{text}");
        assert_eq!(
            read(format!("{text}\n{text}")),
            [format!("{name}: 2"), format!("{name} #2: 2")],
            "{text}"
        );
        assert_eq!(warnings(&compare_texts(&text, &text), WarningCode::SameName).len(), 2, "{text}");
    }
}

#[test]
fn criterion_numbers_its_own_namesakes() {
    let samples = r#"{"iters": [1], "times": [5]}"#;
    let files = [
        ("a/new/benchmark.json", r#"{"full_id": "a", "title": "a"}"#),
        ("a/new/sample.json", samples),
        ("a_2/new/benchmark.json", r#"{"full_id": "a", "title": "a #2"}"#),
        ("a_2/new/sample.json", samples),
    ];
    assert_eq!(benchmarks(&try_compare_folders(&files, &files).unwrap()), ["a: 1", "a #2: 1"]);
}

#[test]
fn cargos_target_tells_apart_the_benchmarks_of_any_harness() {
    let message = json!({"reason": "benchmark-complete", "id": "a", "iteration_count": [1], "measured_values": [1], "unit": "ns"});
    for result in ["a time: [1 ns 1 ns 1 ns]", &message.to_string(), "a\n  Instructions: 5|5 (No change)"] {
        let target = |name| {
            format!("Running unittests src/lib.rs (target/release/deps/{name}-0123456789abcdef)\n{result}\n")
        };
        assert_eq!(read(target("json") + &target("yaml")), ["a (target = json): 1", "a (target = yaml): 1"]);
    }
}

#[test]
fn targets_of_one_name_in_one_invocation_are_not_reruns() {
    let finished = "    Finished `bench` profile [optimized] target(s) in 0.1s\n";
    let [first, second] =
        ["bench-000000000000000a", "bench-000000000000000b"].map(|it| cargo("benches/bench.rs", it, 1));
    assert_eq!(
        read([finished, &first, &second].concat().repeat(2)),
        ["decode (target = bench): 2", "decode (target = bench #2): 2"]
    );
    assert_eq!(read([finished, &first, finished, &second].concat()), ["decode: 2"]);
}

#[test]
fn a_binary_may_have_another_name_path_or_hash_on_each_side() {
    for (old, new) in [
        (google("./old/bench_v1", 1), google("C:\\new\\bench_v2.exe", 1)),
        (google("/ci/run1/bench", 1) + &google("/ci/run2/bench", 1), google("./bench", 1)),
        (google("./bench", 1) + &google("/src/build/bench", 1), google("./bench", 1)),
        (google("/a/bench", 1) + &google("/b/bench", 1), google("/c/bench", 1) + &google("/d/bench", 1)),
        (cargo("benches/a.rs", "a-000000000000000a", 1), cargo("benches/b.rs", "b-000000000000000b", 1)),
        (cargo("benches/a.rs", "a-000000000000000a", 1), "test decode ... bench: 1 ns/iter\n".to_owned()),
    ] {
        let comparison = compare_texts(&old, &new);
        assert!(only(&comparison).ratio == Some(1.0) && !only(&comparison).name.contains('('), "{new}");
    }
    let both =
        |root: &str| google(&format!("{root}/flat/bench"), 1) + &google(&format!("{root}/tree/bench"), 9);
    let comparison = compare_texts(&both("/old"), &both("/new"));
    assert_eq!(
        benchmarks(&comparison),
        ["Find (executable = flat/bench): 1", "Find (executable = tree/bench): 1"]
    );
    assert!(comparison.results.iter().all(|row| row.ratio == Some(1.0)));
}

#[test]
fn a_benchmark_is_still_paired_when_only_one_side_has_its_namesake() {
    let comparison = compare_texts(&(google("flat", 1) + &google("tree", 9)), &google("tree", 9));
    assert_eq!(
        verdicts(&comparison),
        [("Find (executable = flat)", Verdict::Removed), ("Find (executable = tree)", Verdict::Inconclusive)]
    );
}

#[test]
fn runs_of_one_commit_are_pooled_by_their_whole_identity() {
    let pooled = |executables: [&str; 2]| {
        let run = |(executable, time)| {
            Sides::without_baseline("run", &[Log::from_bytes("log", google(executable, time))]).unwrap()
        };
        benchmarks(&compare(Sides::pooled(executables.into_iter().zip(10..).map(run).collect()).unwrap()))
    };
    assert_eq!(pooled(["tree", "flat"]), ["Find (executable = flat): 1", "Find (executable = tree): 1"]);
    assert_eq!(pooled(["new/bench", "build/bench"]), ["Find: 2"]);
}

#[test]
fn jmhs_threads_and_modes_differ_also_between_files_and_sides() {
    let jmh = |mode: &str, threads: u32| {
        json!([{"benchmark": "f", "mode": mode, "threads": threads, "primaryMetric": {"score": 1, "scoreUnit": "s/op"}}]).to_string()
    };
    assert_eq!(read(jmh("avgt", 8)), ["f: 1"]);
    assert_eq!(read(jmh("avgt", 1) + &jmh("ss", 1)), ["f (mode = avgt): 1", "f (mode = ss): 1"]);
    let refusal = crate::refusal(&jmh("avgt", 1), &jmh("avgt", 8));
    assert!(refusal.contains("f (threads = 1)") && refusal.contains("f (threads = 8)"), "{refusal}");
    // A run that an earlier release saved has to open all the same.
    let [old, new] = [1, 8].map(|threads| [Log::from_bytes("log", jmh("avgt", threads))]);
    assert_eq!(compare(Sides::read_saved(("old", &old), ("new", &new)).unwrap()).summary.added, 1);
}

#[test]
fn the_line_above_a_scripts_results_names_its_suite() {
    let tinybench = "│ (index) │ Task name │ Latency med (ns) │\n│ 0 │ 'a' │ '5 ± 1' │\n└─┘\n";
    let nanobench = "| ns/op | op/s | err% | total | benchmark\n|--:|\n| 5.00 | 2.00 | 1% | 0.1 | `a`\n";
    for results in ["a x 5 ops/sec ±1% (9 runs sampled)\n", tinybench, nanobench] {
        let suites = format!("# small\n{results}\n# large\n{results}");
        assert_eq!(read(suites.repeat(2)), ["a (suite = small): 2", "a (suite = large): 2"]);
        assert_eq!(read(format!("Run 1\n{results}Run 2\n{results}")), ["a: 2"]);
        assert_eq!(read(format!("{results}Done in 5.1s\n{results}Done in 5.2s\n{results}")), ["a: 3"]);
    }
}

#[test]
fn asvs_environments_are_series_of_their_own() {
    let file = |environment| {
        json!({"commit_hash": "ab", "env_name": environment, "results": {"time_a": 1}}).to_string()
    };
    assert_eq!(
        read(file("py3.11") + &file("py3.12")),
        ["time_a (environment = py3.11): 1", "time_a (environment = py3.12): 1"]
    );
}

#[test]
fn runs_at_two_far_levels_are_not_called_unchanged() {
    let log = |slow: u32| {
        String::from_iter((0..5).map(|run| {
            format!("test a ... bench: {} ns/iter\ntest a ... bench: {} ns/iter\n", 100 + run, slow + run)
        }))
    };
    let comparison = compare_texts(&log(900), &log(1800));
    assert_eq!(only(&comparison).verdict, Verdict::Inconclusive);
    assert_eq!(warnings(&comparison, WarningCode::SameName).len(), 1);
    assert_eq!(only(&compare_texts(&log(110), &log(110))).verdict, Verdict::Unchanged);
}

#[test]
fn odd_names_stay_whole() {
    let divan = read_mishap("divan-odd.txt");
    for name in ["names::1 ns", "names::a │ b", "names::two  spaces", "prints", "threads_and_args::1::t=2"]
    {
        assert!(divan.contains(&format!("edge::{name}: 1")), "{name}: {divan:?}");
    }
    let catch2 = read_mishap("catch2-odd.txt");
    assert!(
        catch2[2].ends_with(
            "has to wrap it/an_unbroken_name_that_is_longer_than_the_first_column_of_the_table: 1"
        ),
        "{catch2:?}"
    );
    assert!(catch2[3].ends_with("/size 10 20: 1"), "{catch2:?}");
}

#[test]
fn figures_that_their_units_tell_apart_keep_their_names() {
    let jmh = json!([
        {"benchmark": "f", "mode": "thrpt", "measurementBatchSize": 1, "primaryMetric": {"score": 1, "scoreUnit": "ops/s"}},
        {"benchmark": "f", "mode": "ss", "measurementBatchSize": 50, "primaryMetric": {"score": 1, "scoreUnit": "s/op"}},
    ]);
    assert_eq!(read(jmh), ["f: 1"]);
    let sizes =
        json!([{"name": "app", "unit": "KB", "value": 900}, {"name": "app", "unit": "MB", "value": 2}])
            .to_string();
    assert_eq!(crate::read(&compare_texts(&sizes, &sizes)), ["app KB 1 900", "app MB 1 2"]);
}

#[test]
fn long_names_cannot_claim_memory_without_end() {
    let benchmarks = vec![json!({"name": "a", "median": 1}); 100];
    let report =
        json!({"files": [{"groups": [{"fullName": "g".repeat(1 << 19), "benchmarks": benchmarks}]}]})
            .to_string();
    assert!(crate::refusal("a,1", &report).contains("limit of 32 MiB"));
}
