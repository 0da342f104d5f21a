//! `detect`, and its accuracy on labelled histories.

use serde_json::json;

use crate::support::{Outcome, Workspace, number, setting};

#[test]
fn a_gap_keeps_its_index() {
    let workspace = Workspace::new();
    workspace.write(
        "sheet.csv",
        "commit;allocs\r\na;0\r\nb;0\r\nc;\r\nd;0\r\ne;0\r\nf;2,5\r\ng;2,5\r\nh;2,5\r\ni;2,5\r\n",
    );
    let step = json!({"index": 5, "earliest": 5, "latest": 5, "before": 0.0, "after": 2.5, "ratio": null});
    let found = workspace.run("detect sheet.csv --format json").says("skipped column `commit`").json();
    assert_eq!(found, json!({"id": "allocs", "changes": [5], "steps": [step], "drifts": []}));
    workspace.run("detect old.txt").exits(2).says("old.txt: it has no series");
}

#[test]
#[ignore = "needs labelled histories and their scorer, which are not in this repository"]
fn outside_data_shows_its_changes_with_few_false_alarms() {
    let workspace = Workspace::new();
    let shared = setting("TEST_SHARED");
    let python =
        |arguments: String| Outcome::of(workspace.program("python3").args(arguments.split(' '))).exits(0);
    let score = |corpus: &str, margin: u32| {
        workspace.write("found", workspace.run(&format!("detect {corpus} --format json")).exits(0).stdout);
        python(format!("{shared}/tools/score_changes.py {corpus} found --json --margin {margin}")).json()
    };
    workspace.write(
        "generated",
        python(format!("{shared}/tools/make_histories.py --seed 100 --count 2000")).stdout,
    );
    let generated = score("generated", 2);
    assert!(
        number(&generated["f1"]) >= 0.9
            && number(&generated["exact_index_rate"]) >= 0.93
            && number(&generated["false_alarms_per_1000"]) <= 0.5,
        "{generated}"
    );
    assert!(number(&score(&format!("{shared}/data/history/shuffled.jsonl"), 2)["f1"]) >= 0.92);
    assert!(number(&score(&format!("{shared}/data/history/ci.jsonl"), 5)["f1"]) >= 0.8);
}
