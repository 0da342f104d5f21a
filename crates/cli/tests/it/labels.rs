//! Labels on profiles and on their samples.

use serde_json::Value;

use crate::profilers::figures;
use crate::server::{Answer, Server, field};
use crate::support::{Workspace, number, rows};

/// `route` is on most of its samples, and `tenant` on some of those.
const LABELLED: &str = "testdata/profilers/pprof-labels/cpu.pb.gz";

/// Each group's value, and its total in milliseconds.
fn groups(list: &Value) -> Vec<(&str, f64)> {
    rows(&list["groups"])
        .iter()
        .map(|it| (it["value"].as_str().unwrap(), number(&it["total"]) / 1e6))
        .collect()
}

pub fn assert_labels_filter_and_group(workspace: &Workspace) {
    for (hour, region) in [(1, "eu"), (2, "eu"), (3, r"it's,\odd=")] {
        workspace
            .run(&format!("profile add {LABELLED} --at 2026-01-01T0{hour}:00:00Z --label region={region}"))
            .exits(0);
    }
    for _ in ["as stored", "rebuilt"] {
        for (flags, profiles, own_ms) in [
            ("", 3, 3.0 * 410.0),
            ("--label region=eu", 2, 2.0 * 410.0),
            (r"--label region=it's,\odd=", 1, 410.0),
            ("--label tenant=south", 3, 3.0 * 220.0),
            ("--label tenant=north --label route=/checkout --label region=eu", 2, 2.0 * 190.0),
        ] {
            let list = workspace.json(&format!("functions {flags}"));
            assert_eq!(figures(&list, "main.scoreBasket", "")[0], own_ms * 1e6, "{flags}");
            let examples = workspace.json(&format!("examples scoreBasket {flags}"));
            assert_eq!((rows(&examples["examples"]).len(), &list["profiles"]), (profiles, &profiles.into()));
            let own = rows(&examples["examples"]).iter().map(|example| number(&example["self"])).sum::<f64>();
            assert_eq!(own, own_ms * 1e6);
        }
        assert_eq!(workspace.json("functions --label tenant=north --label route=/quote")["profiles"], 0);
        assert_eq!(workspace.json("profile tree --label route=/quote")["total"], 3 * 430_000_000);
        let by_route = workspace.json("functions --group-by route --label region=eu");
        assert_eq!(groups(&by_route), [("/checkout", 2040.0), ("/quote", 860.0)]);
        let by_region = workspace.json("functions --group-by region --label route=/quote");
        assert_eq!(groups(&by_region), [("eu", 860.0), (r"it's,\odd=", 430.0)]);
        workspace.run("rebuild").exits(0);
    }
    workspace.run("functions --group-by zone").exits(2).says("region, route, tenant");
}

#[test]
fn labels_filter_and_group() {
    assert_labels_filter_and_group(&Workspace::new());
}

/// A pprof file in which `work` has one sample for each of `requests` values of a label, and all have `tier=web`.
fn profile_with_requests(sample_type: &str, requests: u8) -> Vec<u8> {
    let label = |key: u8, value: u8| field(3, &[8, key, 16, value]);
    let sample = |request: u8| field(2, &[&[8, 1, 16, 1][..], &label(4, 5), &label(6, 7 + request)].concat());
    let texts = ["", sample_type, "count", "work", "tier", "web", "request"].map(str::to_owned);
    let texts = texts.into_iter().chain((0..requests).map(|request| format!("r{request}")));
    let tables = [
        field(1, &[8, 1, 16, 2]),
        field(4, &[&[8, 1][..], &field(4, &[8, 1])].concat()),
        field(5, &[8, 1, 16, 3]),
    ];
    let all = tables.into_iter().chain((0..requests).map(sample));
    all.chain(texts.map(|text| field(6, text.as_bytes()))).flatten().collect()
}

#[test]
fn a_label_with_too_many_values_is_left_out_whole_and_named() {
    let workspace = Workspace::new();
    workspace.pipe(&profile_with_requests("samples", 101), "profile add -").exits(0).says("`request`");
    assert_eq!(figures(&workspace.json("functions --label tier=web"), "work", "")[0], 101.0);
    assert_eq!(workspace.json("functions --label request=r7")["profiles"], 0);
    let one = workspace
        .pipe(&profile_with_requests("samples", 101), "profile top - --label request=r100 --format json");
    assert_eq!(one.json()["total"], 1);

    workspace.pipe(&profile_with_requests("samples", 50), "profile add -").exits(0);
    assert_eq!(figures(&workspace.json("functions --label request=r7"), "work", "")[0], 1.0);
}

#[test]
fn a_snapshot_without_a_label_holds_none_of_it() {
    let workspace = Workspace::new();
    for (hour, requests) in [(1, 2), (2, 2), (3, 3)] {
        let profile = profile_with_requests("goroutine", requests);
        workspace.pipe(&profile, &format!("profile add - --at 2026-01-01T0{hour}:00:00Z")).exits(0);
    }
    let mean = |request| {
        workspace.json(&format!("functions --label request={request}"))["functions"][0]["self"].clone()
    };
    assert_eq!([mean("r0"), mean("r2")], [1, 0]);
}

#[test]
fn pyroscopes_labels_are_kept() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    for (pod, samples) in [("a", 1), ("b", 2)] {
        let path = format!("/ingest?name=shop.cpu%7Bpod={pod},env=staging%7D");
        Answer::to(server.post(&path, format!("main;work {samples}"))).is(200, "");
    }
    let list =
        workspace.json(&format!("functions --group-by pod --environment staging --server {}", server.url));
    assert_eq!(groups(&list), [("b", 20.0), ("a", 10.0)]);
    Answer::to(server.get("/projects/1/functions?labels=pod%3Db")).is(200, "20.0 ms");
}
