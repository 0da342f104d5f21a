//! From a slowdown to its function: for files, changes, releases and production.

use serde_json::{Value, json};

use crate::server::{Answer, Server};
use crate::support::{Workspace, number, repository, rows, timings};

fn names(list: &Value) -> Vec<&str> {
    rows(list).iter().map(|function| function["name"].as_str().unwrap()).collect()
}

#[test]
fn the_slowed_function_ranks_first_in_every_captured_pair() {
    let workspace = Workspace::new();
    let first = |old: &str, new: &str| {
        workspace.json(&format!("explain --profiles {old} {new}"))["functions"][0]["name"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let of_go =
        first("testdata/profiles/pprof/go-cpu-before.pb.gz", "testdata/profiles/pprof/go-cpu-after.pb.gz");
    assert!(of_go.ends_with(".Checksum") || of_go.ends_with(".mix"), "{of_go}");
    assert_eq!(
        first("testdata/profiles/v8/node-before.cpuprofile", "testdata/profiles/v8/node-after.cpuprofile"),
        "priceOrder"
    );
    for folder in [
        "python2-transaction",
        "python2-continuous",
        "python3-continuous",
        "node10-transaction",
        "node10-continuous",
        "node11-continuous",
    ] {
        for file in repository(&format!("testdata/profiles/sentry/{folder}"))
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = file.file_name().unwrap().to_str().unwrap();
            let side = name.split('-').nth(1).unwrap();
            let bytes = std::fs::read(&file).unwrap();
            if name.contains(".envelope") {
                workspace
                    .pipe(&bytes, &format!("profile add - --project {folder} --release {side}"))
                    .exits(0);
            }
            if name.contains("chunk.envelope") || name.contains("profile.envelope") {
                workspace.write(&format!("{folder}/{side}/{name}"), bytes);
            }
        }
        let slowed = if folder.starts_with("python") { "compute_tax" } else { "priceOrder" };
        assert_eq!(first(&format!("{folder}/before"), &format!("{folder}/after")), slowed, "{folder}");
        let stored = workspace.json(&format!("explain --releases before after --project {folder}"));
        assert_eq!(
            (names(&stored["functions"])[0], &stored["per"]),
            (slowed, &json!("transaction")),
            "{folder}"
        );
        assert_eq!(stored["examples"]["baseline"][0]["release"], "before");
    }
    workspace.run("explain --profiles testdata/profiles/pprof/go-cpu-before.pb.gz testdata/profiles/pprof/go-heap.pb.gz").exits(2).says("`cpu` in ns but the experiment `alloc_space` in bytes");
    workspace
        .run("explain --releases before never --project node10-continuous")
        .exits(2)
        .says("the latest releases are");
}

/// At the seventh commit `hash` doubles, which `A` and `B` run, and so does `sort`, which `C` runs.
fn record(workspace: &Workspace, day: u32) {
    let levels = if day < 16 { [100, 100, 100] } else { [150, 125, 180] };
    let log: String = ["A", "B", "C"].iter().zip(levels).map(|(name, level)| timings(name, level)).collect();
    workspace.write(&format!("{day}.txt"), format!("pkg: a.com/shop\n{log}"));
    workspace
        .run(&format!(
            "record {day}.txt --repository shop --branch main --commit c{day} --commit-time {}",
            4_000_000_000_u32 + day * 86_400
        ))
        .exits(0);
}

fn profile(is_slow: bool) -> String {
    let shares = [("A", "hash", [1000, 1333]), ("B", "hash", [500, 800]), ("C", "sort", [1600, 1778])];
    let lines = shares.map(|(benchmark, function, samples)| {
        let samples = samples[usize::from(is_slow)];
        let harness = format!("a.com/shop.Benchmark{benchmark}");
        format!("{harness};a.com/shop.{function} {samples}\n{harness};a.com/shop.rest {}\n", 2000 - samples)
    });
    lines.concat()
}

#[test]
fn profiles_on_runs_split_a_change_by_cause_and_price_it_in_production() {
    let workspace = Workspace::new();
    workspace.write("15.profiles/shop/cpu.folded", profile(false));
    (10..22).for_each(|day| record(&workspace, day));
    workspace
        .run("explain 1")
        .exits(2)
        .says("go test -run '^$' -bench '^BenchmarkC$'")
        .says("perftrail profile add run.prof --run 7 --pkg a.com/shop --benchmark=C");
    workspace.run("changes accept 1").exits(0);
    workspace
        .run("profile add 15.profiles/shop/cpu.folded --run 7 --benchmark Nope")
        .exits(2)
        .says("no result of `Nope`");
    workspace.pipe(profile(true).as_bytes(), "profile add - --run 7").exits(0);
    assert_eq!(workspace.json("functions")["profiles"], 0);

    workspace
        .pipe(
            b"main;a.com/shop.hash 300\nmain;a.com/shop.sort 10\nmain;a.com/shop.login 690\n",
            "profile add -",
        )
        .exits(0);
    let inbox = || {
        Vec::from_iter(rows(&workspace.json("changes --all")["changes"]).iter().map(|change| {
            json!([change["id"], change["state"], change["cause"]["name"], names(&change["series"])])
        }))
    };
    // A decision covers the series that were seen, whatever their causes turn out to be.
    let accepted = [json!([1, "accepted", "a.com/shop.sort", ["C", "A", "B"]])];
    assert_eq!(inbox(), accepted);
    workspace.run("rebuild").exits(0);
    assert_eq!(inbox(), accepted);
    workspace.run("changes reopen 1").exits(0);
    let split =
        [json!([1, "open", "a.com/shop.sort", ["C"]]), json!([2, "open", "a.com/shop.hash", ["A", "B"]])];
    assert_eq!(inbox(), split);
    workspace.run("rebuild").exits(0);
    assert_eq!(inbox(), split);
    let by_impact = workspace.json("changes --sort impact");
    assert_eq!(
        (&by_impact["changes"][0]["id"], &by_impact["changes"][0]["impact"]["share"]),
        (&json!(2), &json!(0.3))
    );
    assert!((number(&by_impact["changes"][0]["impact"]["estimate"]) - 0.3).abs() < 0.01);
    assert!(workspace.run("explain 2").exits(0).stdout.starts_with("`shop.hash` explains 100% of +50.0%"));
    assert_eq!(names(&workspace.json("functions --uncovered")["functions"]), ["a.com/shop.login"]);
    workspace.run("runs retract 7").exits(0);
    assert_eq!(names(&workspace.json("functions --uncovered")["functions"]), ["a.com/shop.login"]);
    let server = Server::start(&workspace, "");
    Answer::to(server.get("/projects/1/function?function=:a.com/shop.rest"))
        .is(200, "Benchmarks that run it");
}

/// Sixty hours of profiles, with a new release from the thirtieth on. `stacks` has each with its milliseconds.
fn production(stacks: impl Fn(bool) -> Vec<(&'static str, f64)>) -> (Workspace, Value) {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    for hour in 0..60_u32 {
        let noise = |index: usize| 1.0 + f64::from((hour * 7 + index as u32 * 13).pow(2) % 11) / 200.0;
        let body: String = stacks(hour >= 30)
            .iter()
            .enumerate()
            .map(|(index, (stack, time))| format!("{stack} {:.0}\n", time * noise(index)))
            .collect();
        let path = format!(
            "/ingest?name=shop{{release=v{}}}&sampleRate=1000&from={}",
            1 + hour / 30,
            1_767_225_600 + 3600 * hour
        );
        Answer::to(server.post(&path, body)).is(200, "");
    }
    let changes = workspace.json("changes")["changes"].clone();
    (workspace, changes)
}

#[test]
fn a_step_in_production_reaches_the_inbox_but_traffic_and_moved_time_do_not() {
    let rest = |load: f64| {
        [("main;parse", 400.0), ("main;render", 300.0), ("main;store", 200.0), ("main;log", 100.0)]
            .map(|(stack, time)| (stack, time * load))
    };
    let (workspace, changes) = production(|is_new| {
        [&rest(1.0)[..], &[("main;api;tax", if is_new { 450.0 } else { 300.0 })]].concat()
    });
    let [change] = rows(&changes) else { panic!("{changes}") };
    let step = &change["production"];
    assert_eq!(
        json!([
            change["cause"]["name"],
            step["previous_release"],
            step["release"],
            step["time"],
            change["commit"]
        ]),
        json!(["tax", "v1", "v2", "2026-01-02T06:00:00Z", null])
    );
    let explained = workspace.json("explain 1");
    assert_eq!(
        json!([
            explained["functions"][0]["name"],
            explained["examples"]["baseline"][0]["release"],
            explained["examples"]["experiment"][0]["release"]
        ]),
        json!(["tax", "v1", "v2"])
    );
    workspace.run("changes dismiss 1").exits(0);
    workspace.run("rebuild").exits(0);
    assert_eq!(
        Vec::from_iter(
            rows(&workspace.json("changes --all")["changes"]).iter().map(|change| &change["state"])
        ),
        ["dismissed"]
    );

    let (_, busier) = production(|is_new| rest(if is_new { 2.0 } else { 1.0 }).to_vec());
    let (_, moved) = production(|is_new| {
        [
            &rest(1.0)[..],
            &[
                ("main;api;tax", if is_new { 450.0 } else { 300.0 }),
                ("main;api;rates", if is_new { 50.0 } else { 200.0 }),
            ],
        ]
        .concat()
    });
    assert_eq!((busier, moved), (json!([]), json!([])));
    // Another caller's gain is no excuse.
    let (_, apart) = production(|is_new| {
        [
            &rest(1.0)[..],
            &[
                ("main;api;tax", if is_new { 450.0 } else { 300.0 }),
                ("main;jobs;mail", if is_new { 50.0 } else { 200.0 }),
            ],
        ]
        .concat()
    });
    assert_eq!(apart[0]["cause"]["name"], "tax");
}

/// Forty hours of 25 transactions, the last of which doubles halfway.
pub fn assert_every_transaction_is_watched(workspace: &Workspace) {
    let messages = (0..1000_u64).map(|number| {
        let hour = number / 25;
        let transaction = number % 25;
        let mut message = crate::consume::message(number + 1);
        message["transaction_name"] = format!("/{transaction:02}").into();
        message["timestamp"] = (1_767_225_600 + 3600 * hour).into();
        message["functions"][0]["self_times_ns"] =
            json!([(1000 + number * number % 7) * if transaction == 24 && hour >= 20 { 2000 } else { 1000 }]);
        format!("{message}\n")
    });
    workspace.write("calls.jsonl", String::from_iter(messages));
    workspace.run("consume calls.jsonl").exits(0);
    assert_eq!(workspace.json("changes")["changes"][0]["production"]["transaction"], "/24");
}

#[test]
fn every_transaction_is_watched() {
    assert_every_transaction_is_watched(&Workspace::new());
}
