//! Real profiles against the figures of vroom and pprof, as files and replayed over HTTP.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::server::{Answer, Server, captured_json, captured_requests};
use crate::support::{Workspace, number, rows};

/// A file, its flags, and its expected values.
const FILES: [(&str, &str, &str); 14] = [
    ("pprof/go-cpu-before.pb.gz", "", "pprof/go-cpu-before"),
    ("pprof/go-cpu-before.pb.gz", "--label endpoint=/search", "pprof/go-cpu-before.endpoint-search"),
    ("pprof/go-cpu-after.pb.gz", "", "pprof/go-cpu-after"),
    ("pprof/go-heap.pb.gz", "--sample-type alloc_objects", "pprof/go-heap.alloc_objects"),
    ("pprof/go-heap.pb.gz", "--sample-type alloc_space", "pprof/go-heap.alloc_space"),
    ("pprof/go-heap.pb.gz", "--sample-type inuse_objects", "pprof/go-heap.inuse_objects"),
    ("pprof/go-heap.pb.gz", "--sample-type inuse_space", "pprof/go-heap.inuse_space"),
    ("pyroscope/node-ingest.pb.gz", "", "pyroscope/node-ingest"),
    ("text/perf-script.txt", "", "text/perf-script"),
    ("text/pyspy.folded", "", "text/pyspy.folded"),
    ("text/pyspy.speedscope.json", "", "text/pyspy.speedscope"),
    ("v8/negative-delta.cpuprofile", "", "v8/negative-delta"),
    ("v8/node-before.cpuprofile", "", "v8/node-before"),
    ("v8/node-after.cpuprofile", "", "v8/node-after"),
];

#[track_caller]
fn assert_self_and_total(found: &Value, expected: &str) {
    let figures = |function: &Value| {
        let value =
            |key: &str| function.get(key).unwrap_or_else(|| &function[format!("{key}_ns")]).as_i64().unwrap();
        (function["package"].to_string(), function["name"].to_string(), value("self"), value("total"))
    };
    let found: BTreeSet<_> = rows(&found["functions"]).iter().map(figures).collect();
    let wanted: BTreeSet<_> =
        rows(&captured_json(&format!("{expected}.expected.json"))).iter().map(figures).collect();
    assert_eq!(
        found.symmetric_difference(&wanted).collect::<Vec<_>>(),
        Vec::<&(_, _, _, _)>::new(),
        "{expected}"
    );
}

#[track_caller]
fn assert_sentry_figures(found: &Value, charged_key: &str, wanted: &Value, is_chunk: bool) {
    let pairs = [
        (charged_key, "self_ns"),
        ("self", "leaf_ns"),
        ("total", "total_ns"),
        ("min", "min_ns"),
        ("max", "max_ns"),
    ];
    for (key, wanted_key) in pairs {
        assert!(
            (number(&found[key]) - number(&wanted[wanted_key])).abs()
                <= if is_chunk { 10_000.0 } else { 0.0 },
            "{key} of {found} against {wanted}"
        );
    }
    assert_eq!(found["count"], wanted["count"], "{found} against {wanted}");
}

fn is_chunk(request: &Value) -> bool {
    rows(&request["items"]).contains(&"profile_chunk".into())
}

fn project_of(request: &Value) -> &str {
    request["path"].as_str().unwrap().split('/').nth(2).unwrap()
}

#[test]
fn files_give_the_expected_figures_alone_and_stored() {
    let workspace = Workspace::new();
    for (number, (file, flags, expected)) in FILES.into_iter().enumerate() {
        assert_self_and_total(
            &workspace.json(&format!("profile top testdata/profiles/{file} {flags}")),
            expected,
        );
        if !flags.contains("--label") {
            workspace.run(&format!("profile add testdata/profiles/{file} --service s{number}")).exits(0);
            assert_self_and_total(
                &workspace.json(&format!("functions --all --service s{number} {flags}")),
                expected,
            );
        }
    }
}

#[test]
fn sentry_files_give_vrooms_figures() {
    let workspace = Workspace::new();
    for request in captured_requests("sentry").iter().filter(|request| request["expected"].is_string()) {
        let top = workspace
            .json(&format!("profile top testdata/profiles/sentry/{}", request["file"].as_str().unwrap()));
        for wanted in rows(&captured_json(&format!("sentry/{}", request["expected"].as_str().unwrap()))) {
            let found = rows(&top["functions"])
                .iter()
                .find(|found| found["name"] == wanted["name"] && found["package"] == wanted["package"])
                .unwrap();
            assert_sentry_figures(found, "charged", wanted, is_chunk(request));
            assert_eq!(
                (found["fingerprint"].as_str().unwrap(), &found["in_app"]),
                (&*wanted["fingerprint"].to_string(), &wanted["in_app"]),
                "{wanted}"
            );
        }
    }
}

/// Every answer that the order of arrival could change.
fn answers(server: &Server, requests: &[Value]) -> Vec<Value> {
    let mut answers = Vec::new();
    for project in requests.iter().map(project_of).collect::<BTreeSet<_>>() {
        let get = |path: &str| Answer::to(server.get(&format!("/api/v1/projects/{project}/{path}"))).json();
        answers.push(get("functions?all=true"));
        for transaction in rows(&get("filters")["transactions"]) {
            answers.push(get(&format!("functions?all=true&transaction={}", transaction.as_str().unwrap())));
        }
    }
    answers
}

#[test]
fn replayed_requests_give_vrooms_figures_in_any_order_and_twice() {
    let workspace = Workspace::new();
    let requests = captured_requests("sentry");
    let server = Server::start(&workspace, "");
    let mut examples = BTreeMap::new();
    let receipts: Vec<_> = requests.iter().map(|request| server.replay("sentry", request).json()).collect();
    for (request, receipt) in
        requests.iter().zip(receipts).filter(|(request, _)| request["expected"].is_string())
    {
        for wanted in rows(&captured_json(&format!("sentry/{}", request["expected"].as_str().unwrap()))) {
            let path = format!(
                "/api/v1/projects/{}/examples?function={}",
                project_of(request),
                wanted["fingerprint"]
            );
            let list = examples.entry(path.clone()).or_insert_with(|| Answer::to(server.get(&path)).json());
            let example = rows(&list["examples"])
                .iter()
                .find(|example| example["id"] == receipt["profiles"][0]["id"])
                .unwrap();
            assert_sentry_figures(example, "sum", wanted, is_chunk(request));
            assert_eq!(example["is_continuous"], is_chunk(request));
            // Threads that wait all the time tie.
            assert!(
                example["thread_id"] == wanted["thread_id"] || wanted["name"] == "Condition.wait",
                "{example} against {wanted}"
            );
        }
    }
    let in_order = answers(&server, &requests);
    assert!(in_order.len() >= 14 && in_order.iter().all(|answer| number(&answer["profiles"]) > 0.0));

    let other = Server::start(&workspace, "--data reversed");
    requests
        .iter()
        .rev()
        .chain(&requests)
        .for_each(|request| drop(other.replay("sentry", request).is(200, "")));
    assert_eq!(answers(&other, &requests), in_order);

    // The server keeps running while its index is replaced.
    workspace.run("rebuild --data reversed").exits(0);
    assert_eq!(answers(&other, &requests), in_order);
}

#[test]
fn replayed_pyroscope_requests_give_pprofs_figures_and_count_once() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let requests = captured_requests("pyroscope");
    requests
        .iter()
        .chain(requests.iter().rev())
        .for_each(|request| drop(server.replay("pyroscope", request).is(200, "")));
    assert_self_and_total(
        &workspace.json("functions --all --service shop --release shop@1.0.0 --environment production"),
        "pyroscope/python-push",
    );
    assert_self_and_total(
        &workspace.json("functions --all --service orders --release orders@1.0.0"),
        "pyroscope/node-ingest",
    );
}

#[test]
fn exports_read_back_the_same() {
    let workspace = Workspace::new();
    let sentry = [
        "sentry/node10-transaction/01-before-profile.envelope",
        "sentry/python3-continuous/06-before-chunk.envelope.br",
    ];
    for file in sentry
        .into_iter()
        .chain(FILES.iter().filter(|(_, flags, _)| flags.is_empty()).map(|(file, ..)| *file))
    {
        let path = format!("testdata/profiles/{file}");
        let id =
            workspace.json(&format!("profile add {path}"))["profiles"][0]["id"].as_str().unwrap().to_owned();
        let read_back = |format: &str| {
            workspace
                .pipe(
                    &workspace.run(&format!("profile export {id} --format {format}")).exits(0).bytes,
                    "profile top - --format json",
                )
                .json()
        };
        let figures = |top: &Value, keys: &[&str]| {
            rows(&top["functions"])
                .iter()
                .map(|function| keys.iter().map(|key| function[key].clone()).collect())
                .collect::<Vec<Vec<_>>>()
        };
        let original = workspace.json(&format!("profile top {path}"));

        assert_eq!(read_back("original"), original, "{file}");
        let keys = ["fingerprint", "package", "name", "in_app", "self", "total", "charged"];
        assert_eq!(figures(&read_back("pprof"), &keys), figures(&original, &keys), "{file}");
        let speedscope = read_back("speedscope");
        assert_eq!(
            (&speedscope["total"], &figures(&speedscope, &["name", "self"])[0]),
            (&original["total"], &figures(&original, &["name", "self"])[0]),
            "{file}"
        );
        if !sentry.contains(&file) {
            assert_eq!(workspace.run(&format!("profile export {id}")).bytes, workspace.read(&path), "{file}");
        }
    }
}
