//! Real logs against the figures of benchstat and benchseries.

use std::path::Path;

use serde_json::Value;

use crate::support::{Workspace, number, rows, setting};

const CAPTURES: [(&str, &str); 8] = [
    ("cpu-list", ".txt"),
    ("custom-units", ".txt"),
    ("failures", ".txt"),
    ("inlining", ".txt"),
    ("roachprod", ""),
    ("test-json", ".jsonl"),
    ("unchanged", ".txt"),
    ("verbose", ".txt"),
];

fn compare(workspace: &Workspace, capture: &str, extension: &str) -> Value {
    workspace.json(&format!(
        "compare testdata/go/{capture}/baseline{extension} testdata/go/{capture}/experiment{extension}"
    ))
}

#[track_caller]
fn assert_close(found: &Value, expected: f64, context: impl std::fmt::Display) {
    assert!(
        (number(found) - expected).abs() <= 1e-9 * expected.abs() + 1e-18,
        "{found} is not {expected}: {context}"
    );
}

/// Checks `low`, `center` and `high`, wherever they were read from.
pub fn assert_ratios_in_range(found: &Value, expected: &Value) {
    for key in ["low", "center", "high"] {
        let [least, most] = [0, 1].map(|end| number(&expected[format!("{key}_range")][end]));
        assert!(
            (least * (1.0 - 1e-9)..=most * (1.0 + 1e-9)).contains(&number(&found[key])),
            "{key} of {found} against {expected}"
        );
    }
}

#[test]
fn every_expected_result_is_met() {
    let workspace = Workspace::new();
    for (capture, extension) in CAPTURES {
        let comparison = compare(&workspace, capture, extension);
        let paired: Vec<_> = rows(&comparison["results"]).iter().filter(|row| !row["p"].is_null()).collect();
        let expected: Value =
            serde_json::from_slice(&workspace.read(&format!("testdata/go/{capture}/expected.json"))).unwrap();
        assert_eq!(paired.len(), rows(&expected).len(), "{capture}");
        for wanted in rows(&expected) {
            let row = paired
                .iter()
                .find(|row| ["pkg", "name", "unit"].iter().all(|key| row[key] == wanted[key]))
                .unwrap();
            assert_eq!([&row["baseline"]["n"], &row["experiment"]["n"]], [&wanted["n"][0], &wanted["n"][1]]);
            assert_close(&row["baseline"]["median"], number(&wanted["baseline_median"]), row);
            assert_close(&row["experiment"]["median"], number(&wanted["experiment_median"]), row);
            assert_close(&row["p"], number(&wanted["p_corrected"]), row);
            assert_ratios_in_range(row, wanted);
        }
    }
}

/// The `±` that benchstat prints.
fn spread(side: &Value) -> String {
    let [low, median, high] = ["low", "median", "high"].map(|key| number(&side[key]));
    format!("{:.0}%", 100.0 * f64::max(high / median - 1.0, 1.0 - low / median))
}

#[test]
fn intervals_and_geomeans_are_benchstats() {
    let workspace = Workspace::new();
    let comparison = compare(&workspace, "inlining", ".txt");
    let benchstat = String::from_utf8(workspace.read("testdata/go/inlining/benchstat.csv")).unwrap();
    let mut pkg = "";
    let mut unit = "";
    let mut checked = 0;
    for line in benchstat.lines() {
        pkg = line.strip_prefix("pkg: ").unwrap_or(pkg);
        let find = |list: &str, name: Option<&str>| {
            rows(&comparison[list])
                .iter()
                .find(|row| row["pkg"] == pkg && row["unit"] == unit && row["name"].as_str() == name)
                .unwrap()
        };
        match line.split(',').collect::<Vec<_>>()[..] {
            ["", heading, "CI", ..] => unit = heading,
            ["geomean", baseline, _, experiment, _, change, _] => {
                let geomean = find("geomeans", None);
                for (key, expected) in [("baseline", baseline), ("experiment", experiment)] {
                    expected.parse().map_or_else(
                        |_| assert!(geomean[key].is_null()),
                        |expected| assert_close(&geomean[key], expected, geomean),
                    );
                }
                assert_eq!(
                    geomean["ratio"]
                        .as_f64()
                        .map_or("?".to_owned(), |ratio| format!("{:+.2}%", 100.0 * (ratio - 1.0))),
                    change
                );
                checked += 1;
            }
            [name, _, before, _, after, _, _] if unit == "sec/op" && !name.is_empty() => {
                let row = find("results", Some(name));
                assert_eq!([spread(&row["baseline"]), spread(&row["experiment"])], [before, after], "{row}");
                checked += 1;
            }
            _ => {}
        }
    }
    assert!(checked > 60, "{checked}");
}

#[test]
fn a_drifting_machine_raises_few_alarms_and_is_named() {
    let workspace = Workspace::new();
    let comparison = compare(&workspace, "unchanged", ".txt");
    let significant = rows(&comparison["results"])
        .iter()
        .filter(|row| row["unit"] == "sec/op" && number(&row["p"]) <= 0.05);
    assert_eq!(significant.count(), 8);
    assert!(
        number(&comparison["summary"]["regressed"]) + number(&comparison["summary"]["improved"]) <= 1.0,
        "{}",
        comparison["summary"]
    );
    assert_eq!(comparison["warnings"][0]["code"], "machine_drift");
}

#[test]
fn failures_are_shown_with_their_reasons() {
    let outcome = Workspace::new()
        .run("compare testdata/go/failures/baseline.txt testdata/go/failures/experiment.txt --threshold 5");
    insta::assert_snapshot!(outcome.exits(3).says("experiment.txt:30: dropped a result of Panics-2").stdout);
}

/// Whether `value`, scaled as benchstat scales it, rounds to what benchstat printed.
fn prints_as(value: f64, printed: &str) -> bool {
    let (digits, prefix) = printed.split_at(printed.find(char::is_alphabetic).unwrap_or(printed.len()));
    let scales = [("", 1.0), ("n", 1e-9), ("µ", 1e-6), ("Mi", 2_f64.powi(20)), ("Gi", 2_f64.powi(30))];
    let scale = scales.iter().find(|(known, _)| *known == prefix).unwrap().1;
    let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    (value / scale - digits.parse::<f64>().unwrap()).abs() <= 0.500_001 * 0.1_f64.powi(decimals as i32)
}

/// Compares with each row of benchstat's text output that has both sides; returns how many there were.
fn assert_agrees_with_table(comparison: &Value, table: &str) -> usize {
    let mut unit = "";
    let mut checked = 0;
    for line in table.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        if line.contains("vs base") {
            unit = words[1];
        }
        let medians: Vec<_> = words.windows(2).filter(|pair| pair[1] == "±").map(|pair| pair[0]).collect();
        let [before, after] = medians[..] else { continue };
        let row = rows(&comparison["results"])
            .iter()
            .find(|row| row["name"] == words[0] && row["unit"] == unit)
            .unwrap();
        assert!(
            prints_as(number(&row["baseline"]["median"]), before)
                && prints_as(number(&row["experiment"]["median"]), after),
            "{line}: {row}"
        );
        if let Some(p) = words.iter().find_map(|word| word.strip_prefix("(p=")) {
            assert!(prints_as(number(&row["p"]), p), "{line}: {row}");
        }
        checked += 1;
    }
    checked
}

#[test]
#[ignore = "reads benchstat's own test data, which is not in this repository"]
fn outside_data_of_benchstat_agrees() {
    let workspace = Workspace::new();
    workspace.link(&Path::new(&setting("TEST_SHARED")).join("data/go/benchstat-public"), "public");
    let text = |name: &str| String::from_utf8(workspace.read(&format!("public/{name}"))).unwrap();

    assert_eq!(
        assert_agrees_with_table(
            &workspace.json("compare public/crc-old.txt public/crc-new.txt"),
            &text("crcIgnore.stdout")
        ),
        72
    );
    for name in ["units", "zero", "smallSample", "issue19565", "issue19634"] {
        let both = text(&format!("{name}.txt"));
        let (before, after) = both.split_once("note: after").unwrap();
        workspace.write("before", before);
        workspace.write("after", after);
        assert!(
            assert_agrees_with_table(
                &workspace.json("compare before after"),
                &text(&format!("{name}.stdout"))
            ) > 0,
            "{name}"
        );
    }
    let comparison = workspace.json("compare public/old.txt public/new.txt");
    let csv = text("csvOldNew.stdout");
    for row in rows(&comparison["results"]) {
        let cells: Vec<_> = csv
            .lines()
            .find(|line| line.starts_with(row["name"].as_str().unwrap()))
            .unwrap()
            .split(',')
            .collect();
        assert_close(&row["baseline"]["median"], cells[1].parse().unwrap(), row);
        assert_close(&row["experiment"]["median"], cells[3].parse().unwrap(), row);
        assert_eq!(format!("p={:.3} n=10", number(&row["p"])), cells[6]);
    }
}
