//! Flows, snapshots and totals, on the output of one Go program.

use serde_json::{Value, json};

use crate::profile_faults::FAULTS;
use crate::profilers::figures;
use crate::server::{Answer, Server, field, form};
use crate::support::{Workspace, number, rows};

const MIB: f64 = 1_048_576.0;

fn go_file(name: &str, number: u32) -> String {
    format!("{FAULTS}/go/{name}-{number}.pb.gz")
}

/// Stores each of a series of files at the minute of its number.
pub fn store(workspace: &Workspace, name: &str, numbers: impl IntoIterator<Item = u32>, flags: &str) {
    for number in numbers {
        let file = go_file(name, number);
        workspace.run(&format!("profile add {file} --at 2026-01-01T10:0{number}:00Z {flags}")).exits(0);
    }
}

/// In `new`, `encodeInvoice` does 2.3 times the work. `busier` is `old` with 1.6 times the requests.
pub fn store_releases(workspace: &Workspace) {
    for release in ["old", "new", "faster", "busier"] {
        store(workspace, &format!("{release}-cpu"), 1..=3, &format!("--release {release}"));
    }
    for (release, last) in [("old", 4), ("new", 3)] {
        for kind in ["heap", "goroutine"] {
            store(workspace, &format!("{release}-{kind}"), 1..=last, &format!("--release {release}"));
        }
    }
}

fn total(workspace: &Workspace, function: &str, flags: &str) -> f64 {
    figures(&workspace.json(&format!("functions --all {flags}")), function, "")[1]
}

fn total_in_file(workspace: &Workspace, function: &str, file: &str, sample_type: &str) -> f64 {
    figures(&workspace.json(&format!("profile top {file} --sample-type {sample_type}")), function, "")[1]
}

fn causes(explanation: &Value) -> Vec<&str> {
    let causes = rows(&explanation["functions"]).iter().filter(|function| function["is_cause"] == true);
    causes.map(|function| function["name"].as_str().unwrap()).collect()
}

fn before_and_after(explanation: &Value, unit: f64) -> [f64; 2] {
    ["baseline", "experiment"].map(|side| (number(&explanation["functions"][0][side]) / unit).round())
}

#[test]
fn cpu_is_the_default_and_releases_compare_by_the_time_profiled() {
    let workspace = Workspace::new();
    store_releases(&workspace);
    let list = workspace.json("functions --release old");
    assert_eq!([&list["sample_type"], &list["meaning"]], ["cpu", "flow"]);

    let slower = workspace.json("explain --releases old new");
    assert_eq!(causes(&slower), ["main.encodeInvoice"]);
    assert_eq!([&slower["sample_type"], &slower["per"]], ["cpu", "second"]);
    for (release, change) in [("faster", "-60.9%"), ("busier", "+50.1%")] {
        let explanation = workspace.json(&format!("explain --releases old {release}"));
        assert!(causes(&explanation).is_empty(), "{explanation}");
        assert!(explanation["summary"].as_str().unwrap().contains(change), "{explanation}");
    }
}

#[test]
fn snapshots_are_averaged() {
    let workspace = Workspace::new();
    store_releases(&workspace);
    let heap = workspace.json("functions --release old --sample-type inuse_space");
    let session = &heap["functions"][0];
    assert_eq!([&heap["meaning"], &session["name"]], ["snapshot", "main.rememberSession"]);
    assert_eq!(
        ["self", "total", "charged"].map(|key| (number(&session[key]) / MIB * 100.0).round()),
        [200.0; 3]
    );
    assert_eq!(total(&workspace, "main.awaitWebhook", "--release old --sample-type goroutine"), 20.0);
    let series =
        workspace.json("functions --series awaitWebhook --release old --sample-type goroutine --step 1h");
    assert_eq!([&series["points"][0]["charged"], &series["points"][0]["profiles"]], [20, 4]);

    let parked = workspace.json("explain --releases old new --sample-type goroutine");
    assert_eq!((causes(&parked), before_and_after(&parked, 1.0)), (vec!["main.awaitWebhook"], [20.0, 60.0]));
}

#[test]
fn a_leak_that_is_most_of_the_heap_is_not_scaled_away() {
    let workspace = Workspace::new();
    store(&workspace, "leak-old", 1..=3, "--release old");
    store(&workspace, "leak-new", 1..=3, "--release new");
    let leak = workspace.json("explain --releases old new --sample-type inuse_space");
    assert_eq!((causes(&leak), before_and_after(&leak, MIB)), (vec!["main.rememberSession"], [16.0, 305.0]));
}

#[test]
fn waits_in_two_files_are_not_scaled_away() {
    let workspace = Workspace::new();
    let [old, new] = [2, 6].map(|number| go_file("running-mutex", number));
    let explanation = workspace.json(&format!("explain --profiles {old} {new}"));
    let waits =
        [old, new].map(|file| (total_in_file(&workspace, "main.updateStock", &file, "delay") / 1e6).round());
    assert_eq!(
        (causes(&explanation), before_and_after(&explanation, 1e6)),
        (vec!["main.updateStock"], waits)
    );
}

#[test]
fn a_leak_that_was_fixed_keeps_its_name_and_releases_are_of_one_service() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    for (minute, service, release, stacks) in [
        (0, "shop", "leaky", "main;remember 900\nmain;load 100\nmain 5"),
        (1, "search", "other", "main;load 100"),
        (2, "shop", "fixed", "main;load 100\nmain 5"),
    ] {
        let from = 1_767_225_600 + 60 * minute;
        let path =
            format!("/ingest?name={service}.inuse_objects%7Brelease={release}%7D&units=objects&from={from}");
        Answer::to(server.post(&path, stacks)).is(200, "");
    }
    let explanation = workspace.json("explain --releases leaky fixed");
    let fallen =
        rows(&explanation["functions"]).iter().find(|function| function["change"] == -900.0).unwrap();
    assert_eq!(fallen["name"], "remember");
    Answer::to(server.get("/projects/1/releases")).is(200, "remember");
}

/// Each kind of totals, with its sample type and its heaviest function.
const TOTALS: [(&str, &str, &str); 3] = [
    ("running-mutex", "mutex_delay", "main.updateStock"),
    ("running-block", "block_delay", "main.updateStock"),
    ("running-allocs", "alloc_space", "main.copyBody"),
];

pub fn assert_totals_count_once(workspace: &Workspace) {
    let orders = [("in-order", vec![1, 2, 3, 4, 5, 6]), ("shuffled", vec![2, 5, 1, 5, 6, 3, 4])];
    for (service, order) in &orders {
        for (name, ..) in TOTALS {
            store(workspace, name, order.clone(), &format!("--service {service}"));
        }
    }
    for _ in ["as stored", "rebuilt"] {
        for (name, sample_type, function) in TOTALS {
            let last = total_in_file(workspace, function, &go_file(name, 6), sample_type);
            for (service, _) in &orders {
                let flags = format!("--service {service} --sample-type {sample_type}");
                assert_eq!(total(workspace, function, &flags), last, "{flags}");
                let tree = workspace.json(&format!("profile tree {flags}"));
                let whole =
                    workspace.json(&format!("profile top {} --sample-type {sample_type}", go_file(name, 6)));
                assert_eq!(tree["total"], whole["total"], "{flags}");
            }
        }
        workspace.run("rebuild").exits(0);
    }
    workspace.run("functions --sample-type delay").exits(2).says("block_delay, mutex_delay");
}

#[test]
fn totals_count_once_in_any_order_and_mutex_is_not_block() {
    assert_totals_count_once(&Workspace::new());
}

#[test]
fn after_a_restart_totals_begin_again() {
    let workspace = Workspace::new();
    store(&workspace, "running-mutex", 4..=6, "");
    for (minute, number) in [(7, 1), (8, 2)] {
        let file = go_file("running-mutex", number);
        workspace.run(&format!("profile add {file} --at 2026-01-01T10:0{minute}:00Z")).exits(0);
    }
    let waited =
        |number| total_in_file(&workspace, "main.updateStock", &go_file("running-mutex", number), "delay");
    assert_eq!(total(&workspace, "main.updateStock", ""), waited(6) + waited(2));
}

#[test]
fn totals_that_are_given_one_time_count_once() {
    let workspace = Workspace::new();
    let files = [3, 1, 4, 6, 2, 5].map(|number| go_file("running-mutex", number));
    let last = total_in_file(&workspace, "main.updateStock", &files[3], "delay");
    for command in [&format!("profile add {} --at 2026-01-01", files.join(" ")), "rebuild"] {
        workspace.run(command).exits(0);
        assert_eq!(total(&workspace, "main.updateStock", ""), last);
    }
}

#[test]
fn the_time_until_a_rollback_does_not_dilute_a_release() {
    let workspace = Workspace::new();
    store(&workspace, "running-mutex", 1..=6, "--release old");
    store(&workspace, "running-mutex", 1..=6, "--release new");
    let again = go_file("running-mutex", 1);
    workspace.run(&format!("profile add {again} --release old --at 2026-01-02")).exits(0);
    let explanation = workspace.json("explain --releases old new");
    assert_eq!(explanation["baseline"], explanation["experiment"]);
}

#[test]
fn windows_add_up() {
    let workspace = Workspace::new();
    store(&workspace, "window-mutex", 1..=3, "");
    let waited =
        |number| total_in_file(&workspace, "main.updateStock", &go_file("window-mutex", number), "delay");
    assert_eq!(
        total(&workspace, "main.updateStock", "--sample-type delay"),
        (1..=3).map(waited).sum::<f64>()
    );
}

fn ingest_form(server: &Server, service: &str, minute: u32, profile: &[u8], config: &Value) {
    let path = format!("/ingest?name={service}&format=pprof&from={}", 1_767_225_600 + 60 * minute);
    let fields = [("profile", profile), ("sample_type_config", &config.to_string().into_bytes())];
    Answer::to(form(server, &path, &fields)).is(200, "");
}

#[test]
fn pyroscopes_names_keep_mutex_and_block_apart_and_its_deltas_are_not_differenced() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let label =
        |name: &str, value: &str| field(1, &[field(1, name.as_bytes()), field(2, value.as_bytes())].concat());
    for kind in ["mutex", "block"] {
        let (name, sample_type) = (format!("running-{kind}"), format!("{kind}_delay"));
        for number in 1..=6 {
            let profile = workspace.read(&go_file(&name, number));
            for (service, is_cumulative) in [("totals", true), ("deltas", false)] {
                let declared =
                    json!({"display-name": format!("{kind}_duration"), "cumulative": is_cumulative});
                ingest_form(&server, service, number, &profile, &json!({"delay": declared}));
            }
            let series =
                [label("__name__", kind), label("service_name", "pushed"), field(2, &field(1, &profile))];
            Answer::to(server.post("/push.v1.PusherService/Push", field(1, &series.concat()))).is(200, "");
        }
        let waited = |number| total_in_file(&workspace, "main.updateStock", &go_file(&name, number), "delay");
        let stored = |service| {
            total(&workspace, "main.updateStock", &format!("--service {service} --sample-type {sample_type}"))
        };
        assert_eq!(
            ["totals", "pushed", "deltas"].map(stored),
            [waited(6), waited(6), (1..=6).map(waited).sum()]
        );
    }
}

#[test]
fn pyroscopes_averages_are_snapshots() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    for number in 1..=3 {
        let config = json!({"connections": {"units": "objects", "aggregation": "average"}});
        ingest_form(&server, "pool", number, &workspace.read(&go_file("connections", number)), &config);
        for aggregation in ["average", "sum"] {
            let from = 1_767_225_600 + 60 * number;
            let path =
                format!("/ingest?name={aggregation}&units=bytes&aggregationType={aggregation}&from={from}");
            Answer::to(server.post(&path, "main;hold 500")).is(200, "");
        }
    }
    assert_eq!(total(&workspace, "main.dialUpstream", "--service pool"), 12.0);
    assert_eq!(total(&workspace, "hold", "--service average"), 500.0);
    assert_eq!(total(&workspace, "hold", "--service sum"), 1500.0);
}
