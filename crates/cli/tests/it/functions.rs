//! From the slowest functions to their examples, on profiles written for the purpose.

use serde_json::{Value, json};

use crate::support::{Workspace, gzip, number, rows};

/// 2019-01-01, in seconds.
const EPOCH: f64 = 1_546_300_800.0;

/// An envelope with a chunk in which thread 1 runs `work` and thread 2 `other`, each under `main`.
pub fn chunk(id: &str, from: f64, to: f64) -> String {
    let samples = [(from, "1", 0), (to, "1", 0), (from, "2", 1), (to, "2", 1)];
    let samples = samples.map(
        |(time, thread, stack)| json!({"timestamp": EPOCH + time, "thread_id": thread, "stack_id": stack}),
    );
    let frames = ["main", "work", "other"].map(|name| json!({"function": name, "module": "app"}));
    let profile = json!({"frames": frames, "stacks": [[1, 0], [2, 0]], "samples": samples});
    format!(
        "{{}}\n{{\"type\":\"profile_chunk\"}}\n{}\n",
        json!({"version": "2", "platform": "python", "chunk_id": id, "profiler_id": "p1", "profile": profile})
    )
}

fn span(id: &str, name: &str, thread: Option<&str>, from: f64, to: f64) -> String {
    let attributes = json!({"sentry.profiler_id": {"value": "p1"}, "thread.id": {"value": thread}});
    let span = json!({"span_id": id, "name": name, "is_segment": true, "start_timestamp": EPOCH + from, "end_timestamp": EPOCH + to, "attributes": attributes});
    format!("{{}}\n{{\"type\":\"span\"}}\n{}\n", json!({"items": [span]}))
}

fn column(list: &Value, key: &str) -> Vec<Value> {
    rows(list).iter().map(|row| row[key].clone()).collect()
}

/// `slow` takes 1 to 100 in as many profiles: 40 on each of two days, then 20 of another release.
fn hundred_profiles() -> Workspace {
    let workspace = Workspace::new();
    for (counts, flags) in [
        (1..=40, "--at 2019-01-01T12:00:00Z --release v1"),
        (41..=80, "--at 2019-01-02T12:00:00Z --release v1"),
        (81..=100, "--at 2019-01-03 --release v2"),
    ] {
        counts.clone().for_each(|count| {
            workspace
                .write(&count.to_string(), format!("main;slow {count}\nmain;steady 60\nmain;sleep 500\n"))
        });
        workspace
            .run(&format!(
                "profile add {flags} {}",
                counts.map(|count| count.to_string()).collect::<Vec<_>>().join(" ")
            ))
            .exits(0);
    }
    workspace
}

#[test]
fn functions_are_ranked_filtered_and_paged() {
    let workspace = hundred_profiles();
    let names = |flags: &str| column(&workspace.json(&format!("functions {flags}"))["functions"], "name");
    assert_eq!(names(""), ["steady", "slow", "main"]);
    assert_eq!(names("--all --limit 1"), ["sleep"]);
    assert_eq!(names("--sort p95 --limit 1"), ["slow"]);
    assert_eq!(names("--search LOW"), ["slow"]);
    assert_eq!(names("--limit 1 --cursor 1"), ["slow"]);

    let slow = |flags: &str| {
        let found = &workspace.json(&format!("functions --search slow {flags}"))["functions"][0];
        ["profiles", "charged", "min", "max", "p50", "p75", "p95", "p99"]
            .map(|key| found[key].as_i64().unwrap())
    };
    assert_eq!(slow(""), [100, 5050, 1, 100, 50, 75, 95, 99]);
    assert_eq!(slow("--release v2")[..4], [20, 1810, 81, 100]);
    assert_eq!(slow("--since 2019-01-01T12:00:01Z --until 2019-01-02T12:00:00Z")[..4], [40, 2420, 41, 80]);

    let series = workspace.json("functions --series slow --step 1d");
    assert_eq!(
        (column(&series["points"], "p50"), &series["points"][1]["time"]),
        (vec![20.into(), 60.into(), 90.into()], &json!("2019-01-02T00:00:00Z"))
    );
    workspace
        .run("functions --release v3")
        .exits(0)
        .says("from 2019-01-01 to 2019-01-03")
        .says("--release: v2, v1");
    insta::assert_snapshot!(
        workspace.run("functions").stdout + &workspace.run("examples slow --limit 2 --min 99").stdout
    );
}

#[test]
fn messages_list_the_latest_20_releases_and_know_the_others() {
    let workspace = Workspace::new();
    workspace.write("stacks", "main;work 1\n");
    for day in 1..=22 {
        workspace.run(&format!("profile add stacks --release v{day} --at 2019-01-{day:02}")).exits(0);
    }
    let latest = Vec::from_iter((3..=22).rev().map(|day| format!("v{day}"))).join(", ");
    workspace.run("functions --release v0").exits(0).says(&format!("--release: {latest}\n"));
    workspace.run("explain --releases v0 v1").exits(2).says(&format!("releases are: {latest}\n"));
    let too_late = workspace.run("functions --release v1 --since 2019-01-02");
    assert!(too_late.stderr.contains("No profile matches") && !too_late.stderr.contains("Known values"));
}

#[test]
fn examples_come_in_each_order_and_page_without_repeats() {
    let workspace = hundred_profiles();
    let sums = |flags: &str| column(&workspace.json(&format!("examples slow {flags}"))["examples"], "sum");
    assert_eq!(sums("--limit 3"), [100, 99, 98]);
    assert_eq!(sums("--limit 3 --order typical"), [50, 49, 51]);
    assert_eq!(sums("--min 39 --max 41 --order latest"), [41, 39, 40]);
    workspace.run("examples slow --min 5ms").exits(2).says("these profiles are in samples");

    for order in ["worst", "typical", "latest"] {
        let mut paged = Vec::new();
        let mut cursor = Some(String::new());
        while let Some(flag) = cursor {
            let page = workspace.json(&format!("examples slow --order {order} --limit 30 {flag}"));
            paged.extend(column(&page["examples"], "sum"));
            cursor = page["next_cursor"].as_str().map(|cursor| format!("--cursor {cursor}"));
        }
        assert_eq!((paged.len(), &paged), (100, &sums(&format!("--order {order}"))));
    }
    let merged = workspace.json("profile tree --limit 20");
    assert_eq!(
        [&merged["matching"], &merged["profiles"], &merged["nodes"][0]["total"]],
        [100, 20, 1810 + 20 * 560]
    );
}

#[test]
fn a_span_is_one_example_and_opens_across_its_chunks() {
    assert_a_span_is_one_example(&Workspace::new());
}

pub fn assert_a_span_is_one_example(workspace: &Workspace) {
    workspace.write("1", chunk("c1", 0.0, 8.0));
    workspace.write(
        "2",
        span("s1", "checkout", Some("1"), 6.0, 11.0) + &span("s2", "search", None, 1.0, 2.0)[3..],
    );
    workspace.write("3", gzip(chunk("c2", 8.0, 16.0).as_bytes()));
    workspace.run("profile add 1 2 3 2").exits(0);
    let seconds = |list: &Value, key| {
        column(list, key).iter().map(|value| (number(value) / 1e9).round()).collect::<Vec<_>>()
    };

    assert_eq!(seconds(&workspace.json("functions")["functions"], "charged"), [16.0, 16.0]);
    assert_eq!(seconds(&workspace.json("functions --transaction checkout")["functions"], "charged"), [5.0]);
    assert_eq!(
        seconds(&workspace.json("functions --transaction search")["functions"], "charged"),
        [1.0, 1.0]
    );
    let examples = &workspace.json("examples work --transaction checkout")["examples"];
    assert_eq!((column(examples, "id"), seconds(examples, "sum")), (vec!["c1-s1".into()], vec![5.0]));
    assert_eq!(
        ["profile_id", "thread_id", "start", "end"].map(|key| &examples[0][key]),
        ["p1", "1", "2019-01-01T00:00:06Z", "2019-01-01T00:00:11Z"]
    );

    let within_second_chunk = "--since 2019-01-01T00:00:09Z --until 2019-01-01T00:00:10Z";
    let overlapping = |flags| workspace.json(&format!("examples work {within_second_chunk} {flags}"));
    assert_eq!(column(&overlapping("")["examples"], "id"), ["c2"]);
    assert_eq!(&overlapping("--transaction checkout")["examples"], examples);

    assert_eq!(workspace.json("profile tree c2-s1")["total"], examples[0]["sum"]);
    let opened = workspace.json("profile tree c1-s1");
    assert_eq!([&opened["start"], &opened["end"]], [&examples[0]["start"], &examples[0]["end"]]);
    assert_eq!(
        (column(&opened["functions"], "name"), seconds(&opened["nodes"], "total")),
        (vec!["main".into(), "work".into()], vec![5.0, 5.0])
    );
    let stretches = &opened["timeline"][0]["stretches"];
    assert_eq!(
        (seconds(stretches, "start"), seconds(stretches, "end")),
        (vec![0.0, 0.0, 2.0, 2.0], vec![2.0, 2.0, 5.0, 5.0])
    );
    assert_eq!(
        seconds(&workspace.json("profile tree c1 --thread 2 --until 2019-01-01T00:00:12Z")["nodes"], "self"),
        [0.0, 12.0]
    );
    workspace.run("profile tree c1 --thread 3").exits(2).says("give one of: 1, 2");
}

#[test]
fn a_new_date_moves_an_envelopes_chunks_and_spans_together() {
    let workspace = Workspace::new();
    // The extra key would make a bare file look like a .cpuprofile.
    let second = chunk("c2", 8.0, 16.0).replace("{\"chunk_id", "{\"nodes\":[],\"chunk_id");
    workspace.write(
        "all",
        chunk("c1", 0.0, 8.0) + &second[3..] + &span("s1", "checkout", Some("1"), 6.0, 11.0)[3..],
    );
    workspace.run("profile add all --at 2020-01-01").exits(0);
    workspace.run("rebuild").exits(0).says("2 profiles");
    let examples = &workspace.json("examples work --transaction checkout")["examples"];
    assert_eq!(column(examples, "start"), ["2020-01-01T00:00:06Z"]);
    assert_eq!(column(examples, "sum"), [5_000_000_000_i64]);
}

#[test]
fn sample_types_never_add_up_and_names_are_never_guessed() {
    let workspace = Workspace::new();
    workspace.run("profile add testdata/profiles/pprof/go-cpu-before.pb.gz testdata/profiles/pprof/go-cpu-after.pb.gz testdata/profiles/pprof/go-heap.pb.gz").exits(0);
    let list = workspace.json("functions");
    assert_eq!(
        [&list["sample_type"], &list["unit"], &list["functions"][0]["name"]],
        ["cpu", "ns", "example.com/catalog.mix"]
    );
    assert_eq!(workspace.json("examples Build --sample-type inuse_space")["unit"], "bytes");
    workspace.run("functions --sample-type wall").exits(2).says("give one of: cpu");
    workspace.run("examples func1").exits(2).says("give a fingerprint").says("BenchmarkRequest.func1");
    workspace.run("examples nothing").exits(2).says("has no function `nothing`");
}

#[test]
fn adding_reports_each_file_and_keeps_the_sound_ones() {
    let workspace = Workspace::new();
    workspace.write("good", "a;b 1\n");
    workspace.write("same.gz", gzip(b"a;b 1\n"));
    workspace.write("wide", (0..1005).map(|index| format!("f{index} {}\n", index + 1)).collect::<String>());
    let outcome = workspace
        .run("profile add old.txt good missing same.gz wide")
        .exits(2)
        .says("old.txt: it is no profile")
        .says("missing: cannot open");
    assert_eq!(
        outcome
            .says("not 5 lighter ones")
            .says("Stored 2 new profiles")
            .stdout
            .matches("already stored")
            .count(),
        1
    );
    workspace.run("examples f4").exits(2);
    workspace
        .run("profile add good --at 2020-01-01 --retention-days 90")
        .exits(2)
        .says("good: refused profile")
        .says("retention of 90 days");
    assert_eq!(workspace.json("functions")["profiles"], 2);
}
