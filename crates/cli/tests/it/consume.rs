//! `profiles-call-tree` messages from a file.

use serde_json::{Value, json};

use crate::support::{Workspace, rows};

/// Profile `number`, in which `work` takes that many milliseconds, in two stretches.
pub fn message(number: u64) -> Value {
    let function = |name: &str, in_app: bool, times: &[u64]| json!({"fingerprint": 1, "function": name, "package": "shop", "in_app": in_app, "self_times_ns": times, "thread_id": "7"});
    json!({
        "project_id": 1, "profile_id": format!("{number:032x}"), "platform": "python", "transaction_name": "GET /", "release": "1.0",
        "timestamp": 1_767_225_600 + 600 * (number % 400), "received": 1_767_225_600, "retention_days": 90,
        "functions": [function("work", true, &[number * 250_000, number * 750_000]), function("loads", false, &[5])],
    })
}

/// One message of each kind, with the sums 1, 2 and 3 ms.
pub fn kinds() -> String {
    let mut chunk = message(2);
    let mut dropped = message(3);
    for (key, value) in [
        ("profiling_type", json!("continuous")),
        ("transaction_name", json!("")),
        ("start_timestamp", json!(1_767_225_600.25)),
        ("end_timestamp", json!(1_767_225_660.5)),
    ] {
        chunk[key] = value;
    }
    dropped["profile_id"] = "00000000-0000-0000-0000-000000000000".into();
    format!("{}\n{chunk}\n{dropped}\n", message(1))
}

#[test]
fn summaries_count_once_link_elsewhere_and_survive_a_rebuild() {
    let workspace = Workspace::new();
    let command = "consume - --profile-url https://p.example/{project_id}/{profile_id} --continuous-profile-url https://p.example/?p={profile_id}&t={thread_id}&s={start}";
    workspace.pipe(kinds().as_bytes(), command).exits(0).says("Stored 3 new profiles");
    workspace.pipe(kinds().as_bytes(), command).exits(0).says("Stored 0 new profiles; 3 were known");
    let functions = workspace.json("functions");
    let examples = workspace.json("examples work");
    let [work] = rows(&functions["functions"]) else { panic!("{functions}") };
    assert_eq!(
        json!(["charged", "count", "min", "max", "profiles", "self", "total"].map(|key| &work[key])),
        json!([6_000_000, 6, 250_000, 2_250_000, 3, null, null])
    );
    assert_ne!(work["fingerprint"], "1");
    let links =
        Vec::from_iter(rows(&examples["examples"]).iter().map(|example| example["url"].as_str().unwrap()));
    assert_eq!(
        links,
        [
            format!("https://p.example/?p={:032x}&t=7&s=2026%2D01%2D01T00%3A00%3A00%2E25Z", 2),
            format!("https://p.example/1/{:032x}", 1)
        ]
    );
    workspace.run(&format!("profile export {:032x}", 1)).exits(2).says("only this profile's summary");
    workspace.run("rebuild").exits(0);
    assert_eq!((workspace.json("functions"), workspace.json("examples work")), (functions, examples));
    workspace.pipe(b"", "consume - --profile-url javascript:alert(1)").exits(2).says("a link starts with");
}

#[test]
fn a_bad_message_is_set_aside_with_its_reason() {
    let workspace = Workspace::new();
    let mut homeless = message(5);
    homeless["project_id"] = 0.into();
    workspace
        .write("calls.jsonl", format!("{}\n{{\"project_id\": 1}}\n\n{homeless}\n{}", message(1), message(2)));
    workspace
        .run("consume calls.jsonl")
        .exits(2)
        .says("calls.jsonl:2: it is no `profiles-call-tree` message: missing field `profile_id`")
        .says("calls.jsonl:4: a project's id");
    assert_eq!(workspace.json("functions")["profiles"], 2);
    let kept = std::fs::read_dir(workspace.path(".perftrail/archive/set-aside"))
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    assert_eq!(
        kept.filter(|document| document.contains("project_id") && document.contains("\"reason\"")).count(),
        2
    );
}

#[test]
fn what_precedes_an_endless_line_is_kept() {
    let workspace = Workspace::new();
    workspace.write("calls.jsonl", kinds() + &"x".repeat(17 << 20));
    workspace.run("consume calls.jsonl").exits(2).says("line 4");
    assert_eq!(workspace.json("functions")["profiles"], 3);
}
