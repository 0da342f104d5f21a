//! Real results of other harnesses, and github-action-benchmark's history.

use serde_json::{Value, json};

use crate::support::{METADATA, Workspace, number, repository, rows};

#[test]
fn captures_have_their_expected_medians_and_are_stored_whole() {
    // A command of hyperfine that always failed keeps its times, with a warning.
    let is_measured = |row: &&Value| row["verdict"] != "failed" && row["name"] != "missing input";
    let workspace = Workspace::new();
    let mut checked = 0;
    for folder in
        std::fs::read_dir(repository("testdata/harnesses")).unwrap().map(|entry| entry.unwrap().path())
    {
        let files = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        let [baseline, experiment] = ["baseline", "experiment"]
            .map(|side| files.iter().find(|file| file.file_stem().unwrap() == side).unwrap().display());
        let found = workspace.json(&format!("compare {baseline} {experiment}"));
        assert!(rows(&found["warnings"]).iter().all(|warning| warning["code"] != "bad_line"), "{found}");
        let expected: Value =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        for want in rows(&expected) {
            let row = rows(&found["results"])
                .iter()
                .find(|row| (&row["name"], &row["unit"]) == (&want["name"], &want["unit"]));
            let row = row.unwrap_or_else(|| panic!("{want} is not in {found}"));
            for (side, n) in ["baseline", "experiment"].into_iter().zip(rows(&want["n"])) {
                let [own, wanted] = [&row[side]["median"], &want[format!("{side}_median")]].map(number);
                assert!((own - wanted).abs() <= 1e-9 * wanted && row[side]["n"] == *n, "{row} is not {want}");
            }
        }
        assert_eq!(
            rows(&found["results"]).iter().filter(is_measured).count(),
            rows(&expected).len(),
            "{found}"
        );
        let saved = workspace.json(&format!("compare {baseline} {experiment} --save {METADATA}"));
        let medians = |comparison: &Value| {
            Vec::from_iter(rows(&comparison["results"]).iter().map(|row| row["experiment"].clone()))
        };
        assert_eq!(medians(&workspace.json(&format!("runs show {}", saved["run_id"]))), medians(&found));
        checked += 1;
    }
    assert_eq!(checked, 36);
}

#[test]
fn the_history_of_github_action_benchmark_carries_on() {
    let workspace = Workspace::new();
    let run = |day: i64| {
        json!({
            "commit": {"id": format!("c{day}"), "timestamp": format!("2025-01-{day:02}T00:00:00+01:00")}, "date": 1_735_689_600_000 + day * 86_400_000, "tool": "go",
            "benches": [{"name": "BenchmarkSlow (shop) - ns/op", "value": if day < 8 { 50 } else { 100 }, "unit": "ns/op", "extra": "100 times"}],
        })
    };
    let data = json!({"repoUrl": "https://example.com/team/shop", "entries": {"Go": Vec::from_iter((1..=12).map(run))}});
    workspace.write("data.js", format!("window.BENCHMARK_DATA = {data:#}"));
    let flags = "--branch main --machine-type m --os linux --arch amd64";
    workspace.run(&format!("record data.js {flags}")).exits(0).says("12 new runs");
    workspace.run(&format!("record data.js {flags}")).exits(0).says("0 new runs");
    workspace
        .run(&format!("record old.txt {flags} --repository shop --commit c13 --commit-time 2025-01-13"))
        .exits(0);
    assert_eq!(rows(&workspace.json("history Slow")["series"][0]["points"]).len(), 13);
    assert_eq!(workspace.json("changes")["changes"][0]["commit"], "c8");
}

#[test]
fn an_imported_history_keeps_packages_and_repeats() {
    let workspace = Workspace::new();
    let benches = [("a", 1), ("b", 1), ("b", 2)]
        .map(|(pkg, value)| json!({"name": format!("BenchmarkX ({pkg})"), "value": value, "unit": "ns/op"}));
    let run = json!({"commit": {"id": "c1", "timestamp": "2025-01-01T00:00:00Z"}, "date": 1_735_689_600_000_i64, "tool": "go", "benches": benches});
    workspace.write(
        "data.js",
        format!(
            "window.BENCHMARK_DATA = {}",
            json!({"repoUrl": "https://example.com/team/shop", "entries": {"Go": [run]}})
        ),
    );
    workspace.run("record data.js --branch main --machine-type m").exits(0);
    let shown = workspace.json("runs show 1");
    assert_eq!(Vec::from_iter(rows(&shown["results"]).iter().map(|row| &row["experiment"]["n"])), [1, 2]);
}
