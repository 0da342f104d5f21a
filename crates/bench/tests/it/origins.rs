//! Following a series back to the parts of its logs.

use std::collections::HashMap;
use std::path::Path;

use perftrail_bench::{Log, LogSet, Origin, Row, SeriesKey, Sides, Thresholds, compare};
use serde_json::json;

use crate::{File, testdata};

/// For each run of a side, its logs.
type Runs = [Vec<Log>];

/// What each side has of a series, as `log:line text`.
fn follow_in_runs(baseline: &Runs, experiment: &Runs, key: &SeriesKey) -> [Vec<String>; 2] {
    let origins = Sides::find_origins(("old", baseline), ("new", experiment), key).unwrap();
    [(0, baseline), (1, experiment)].map(|(side, runs)| {
        origins.sides[side].iter().flat_map(|origin| parts(origin, &runs[origin.run][origin.log])).collect()
    })
}

fn parts(origin: &Origin, log: &Log) -> Vec<String> {
    let mut all = Vec::new();
    for (number, line) in (1..).zip(log.text().unwrap().lines()) {
        all.extend(origin.parts_of(number, line).iter().map(|part| format!("{}:{number} {part}", log.name)));
    }
    all
}

fn logs(files: &[File]) -> Vec<Log> {
    files.iter().map(|(name, text)| Log::from_bytes(name, text.to_string())).collect()
}

fn key(pkg: &str, name: &str, unit: &str) -> SeriesKey {
    SeriesKey { pkg: pkg.into(), name: name.into(), unit: unit.into() }
}

/// What an experiment without a baseline has of a timing.
fn follow(files: &[File], pkg: &str, name: &str) -> Vec<String> {
    let [_, found] = follow_in_runs(&[], &[logs(files)], &key(pkg, name, "sec/op"));
    found
}

fn open_side(folder: &Path, side: &str) -> [Vec<Log>; 1] {
    let mut paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    [LogSet::open(&paths.find(|path| path.file_stem().unwrap() == side).unwrap()).unwrap().logs]
}

/// Whether the text has the last word of a name, leaving aside what perftrail or asv's reader adds in brackets.
fn has_name(text: &str, name: &str) -> bool {
    let mut words = name.split(['(', '#']).next().unwrap().rsplit(|c: char| !c.is_alphanumeric());
    text.contains(words.find(|word| !word.is_empty()).unwrap())
}

/// Whether the text has a number with the first digits of one of the samples.
fn has_figure(text: &str, samples: &[f64]) -> bool {
    let digits = |value: f64| format!("{value:.4e}")[..6].to_owned();
    let numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.').filter_map(|word| word.parse().ok());
    numbers.map(digits).any(|own| samples.iter().any(|sample| digits(*sample) == own))
}

#[test]
fn every_captured_result_is_followed_to_lines_of_its_own() {
    let harnesses = testdata("harnesses").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let of_go = ["test-json", "verbose", "custom-units"].map(|name| testdata("go").join(name));
    for folder in harnesses.chain(of_go) {
        let [baseline, experiment] = ["baseline", "experiment"].map(|side| open_side(&folder, side));
        let read = || Sides::of_runs(("old", &baseline), ("new", &experiment)).unwrap();
        let sides = read();
        let mut names_by_lines = HashMap::new();
        for key in compare(read()).results.iter().map(Row::key) {
            for (lines, samples) in
                follow_in_runs(&baseline, &experiment, &key).iter().zip(sides.samples(&key))
            {
                let text = lines.join("\n");
                let context = format!("{key:?} of {}:\n{text}", folder.display());
                assert_eq!(lines.is_empty(), samples.is_empty(), "{context}");
                if samples.is_empty() {
                    continue;
                }
                assert!(has_name(&text, &key.name) || has_figure(&text, &samples), "{context}");
                // asv has one entry for all cases of a function.
                let first_name = names_by_lines.entry(text).or_insert(key.name.clone());
                assert!(*first_name == key.name || folder.ends_with("asv"), "{first_name} too: {context}");
            }
        }
    }
}

#[test]
fn one_name_in_two_packages_has_the_lines_of_its_own() {
    let log = "pkg: a\nBenchmarkSort 1 5 ns/op\npkg: b\nBenchmarkSortAll 1 9 ns/op\n\
               BenchmarkSort \tprinted\nmore\n 1\t7 ns/op\nBenchmarkSort 1 8 B/op\n";
    assert_eq!(follow(&[("log", log)], "a", "Sort"), ["log:2 BenchmarkSort 1 5 ns/op"]);
    assert_eq!(follow(&[("log", log)], "b", "Sort"), ["log:5 BenchmarkSort \tprinted", "log:7  1\t7 ns/op"]);
    assert!(follow(&[("log", log)], "c", "Sort").is_empty());
}

#[test]
fn interleaved_events_stay_with_their_package() {
    let events =
        [("a", "BenchmarkSort \t"), ("b", "BenchmarkSort \t"), ("a", "1\t5 ns/op\n"), ("b", "1\t7 ns/op\n")]
            .map(|(pkg, output)| json!({"Action": "output", "Package": pkg, "Output": output}).to_string());
    let expected = [2, 4].map(|number| format!("log:{number} {}", events[number - 1]));
    assert_eq!(follow(&[("log", &events.join("\n"))], "b", "Sort"), expected);
}

#[test]
fn namesakes_in_several_targets_are_told_apart() {
    let target = |name: &str, time: u32| {
        format!(
            "Running benches/{name}.rs (target/release/deps/{name}-0123456789abcdef)\n\
             test sort ... bench: {time} ns/iter (+/- 1)\n"
        )
    };
    let log = target("list", 5) + &target("tree", 7);
    assert_eq!(
        follow(&[("log", &log)], "", "sort (target = tree)"),
        ["log:4 test sort ... bench: 7 ns/iter (+/- 1)"]
    );
}

#[test]
fn of_a_long_line_of_json_only_the_entry_is_given() {
    let log = concat!(
        "é\n",
        r#"  {"results":[{"command":"other","times":[1]}]} "#,
        r#"{"results":[{"command":"sort","mean":NaN,"times":[2]},"#,
        r#"{"command":"sort","times":[3]},{"command":"scan","parameters":{"size":"64"},"times":[4]},"#,
        r#"{"command":"fails","times":[5],"exit_codes":[1]}]}"#
    );
    for (name, entry) in [
        ("sort", r#"…{"command":"sort","mean":NaN,"times":[2]}…"#),
        ("sort #2", r#"…{"command":"sort","times":[3]}…"#),
        ("scan (size = 64)", r#"…{"command":"scan","parameters":{"size":"64"},"times":[4]}…"#),
        ("fails", r#"…{"command":"fails","times":[5],"exit_codes":[1]}]}"#),
    ] {
        assert_eq!(follow(&[("log", log)], "", name), [format!("log:2   {entry}")]);
    }
}

#[test]
fn an_entry_comes_with_its_key() {
    let log =
        "{\n  \"a\": {\"latency\": {\"value\": 1}},\n\n  \"b\": {\n    \"latency\": {\"value\": 2}\n  }\n}";
    assert_eq!(
        follow(&[("log", log)], "", "b"),
        ["log:4   \"b\": {", "log:5     \"latency\": {\"value\": 2}", "log:6   }"]
    );
}

#[test]
fn lines_that_a_reader_passes_over_are_counted() {
    assert_eq!(follow(&[("log", "name,value,unit\n\na,1,ms\n\n\nb,2,ms\n")], "", "b"), ["log:6 b,2,ms"]);
    let xml = "<Catch name=\"x\">\n<TestCase name=\"t\">\nprinted\n\n\
               <BenchmarkResults name=\"b\">\n<mean value=\"1\"/>\n";
    assert_eq!(
        follow(&[("log", xml)], "", "t/b"),
        ["log:5 <BenchmarkResults name=\"b\">", "log:6 <mean value=\"1\"/>"]
    );
}

#[test]
fn a_converted_unit_leads_to_the_unit_that_was_written() {
    let side = |row: &str| [logs(&[("log", &format!("name,value,unit\nsize,1,ms\n{row}\n"))])];
    let found = follow_in_runs(&side("size,900,KB"), &side("size,1.1,MB"), &key("", "size", "B"));
    assert_eq!(found, [["log:3 size,900,KB"], ["log:3 size,1.1,MB"]]);

    let side = |figure: &str| [logs(&[("log", &format!("BenchmarkA 1 {figure}"))])];
    let expected = [["log:1 BenchmarkA 1 900 KB"], ["log:1 BenchmarkA 1 1.1 MB"]];
    // The second is how history may know the series.
    for unit in ["B", "GB"] {
        assert_eq!(follow_in_runs(&side("900 KB"), &side("1.1 MB"), &key("", "A", unit)), expected);
    }
}

#[test]
fn pairs_and_reruns_are_followed_to_each_of_their_logs() {
    let pairs = logs(&[
        ("pair-1/log", "BenchmarkA 1 5 ns/op"),
        ("pair-1/other", "BenchmarkB 1 6 ns/op"),
        ("pair-2/log", "\nBenchmarkA 1 7 ns/op"),
    ]);
    let rerun = logs(&[("pair-1/log", "\n\nBenchmarkA 1 8 ns/op")]);
    let [_, found] = follow_in_runs(&[], &[pairs, rerun], &key("", "A", "sec/op"));
    assert_eq!(
        found,
        [
            "pair-1/log:1 BenchmarkA 1 5 ns/op",
            "pair-2/log:2 BenchmarkA 1 7 ns/op",
            "pair-1/log:3 BenchmarkA 1 8 ns/op"
        ]
    );
}

#[test]
fn a_measurement_is_followed_to_its_benchmark() {
    let benchmark = |pkg: &str| {
        json!({
            "pkg": pkg, "name": "A", "layouts": 1, "round_layouts": [0], "round_seconds": 1,
            "series": [{"unit": "sec/op", "better": "lower", "values": [2]}],
        })
    };
    let thresholds = Thresholds::default();
    let log = json!({"benchmarks": [benchmark("a"), benchmark("b")], "thresholds": thresholds}).to_string();
    assert_eq!(
        follow(&[("perftrail-measure.json", &log)], "b", "A"),
        [format!("perftrail-measure.json:1 …{}…", benchmark("b"))]
    );
}
