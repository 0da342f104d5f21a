//! Steps, contention and leaks in production, from profiles to the inbox.

use serde_json::Value;

use crate::server::{Answer, Server};
use crate::support::{Workspace, number, rows};

const MIB: f64 = 1_048_576.0;
const HOURS: u32 = 30;
/// Release 2 is deployed in this hour.
const DEPLOYED: u32 = 15;

/// Sends a profile each hour. `values` gives those of `parse`, `lookup`, `render` and `flush`.
fn send(server: &Server, name: &str, labels: &str, flags: &str, values: impl Fn(u32) -> [f64; 4]) {
    let mut random = fastrand::Rng::with_seed(name.len() as u64);
    for hour in 0..HOURS {
        let line = |(function, value): (&str, f64)| {
            format!("main;{function} {:.0}\n", value * (0.98 + 0.04 * random.f64()))
        };
        let body: String =
            ["parse", "lookup", "render", "flush"].into_iter().zip(values(hour)).map(line).collect();
        let (from, release) = (1_767_225_600 + 3600 * hour, 1 + u32::from(hour >= DEPLOYED));
        let path = format!(
            "/ingest?name={name}%7Brelease={release},{labels}%7D&from={from}&until={}&{flags}",
            from + 60
        );
        Answer::to(server.post(&path, body)).is(200, "");
    }
}

/// `lookup` costs `ratio` times as much in release 2.
fn step(unit: f64, ratio: f64) -> impl Fn(u32) -> [f64; 4] {
    move |hour| [50.0, 30.0 * if hour >= DEPLOYED { ratio } else { 1.0 }, 15.0, 5.0].map(|it| it * unit)
}

fn inbox(workspace: &Workspace) -> Vec<String> {
    let describe = |change: &Value| {
        let step = &change["production"];
        let keys = ["service", "environment", "sample_type", "release"];
        let words = [&step["function"]["name"]].into_iter().chain(keys.map(|key| &step[key]));
        words
            .map(|word| word.as_str().unwrap_or(""))
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut all: Vec<_> = rows(&workspace.json("changes")["changes"]).iter().map(describe).collect();
    all.sort();
    all
}

pub fn assert_every_scope_is_watched(workspace: &Workspace) {
    let server = Server::start(workspace, "--profiles-only");
    for (name, labels) in
        [("shop", "env=production"), ("shop", "env=staging"), ("shop", ""), ("search", "env=production")]
    {
        send(&server, name, labels, "", step(20.0, 1.6));
    }
    send(&server, "steady", "env=production", "", step(200.0, 1.0));
    send(&server, "shop.mutex_duration", "env=production", "units=lock_nanoseconds", step(1e8, 4.0));
    let leak = |hour: u32| {
        [20.0, 30.0, 10.0 + 40.0 * f64::from(hour.saturating_sub(DEPLOYED)), 5.0].map(|it| it * MIB)
    };
    send(&server, "shop.inuse_space", "env=production", "units=bytes&aggregationType=average", leak);
    assert_eq!(
        inbox(workspace),
        [
            "lookup search production cpu 2",
            "lookup shop cpu 2",
            "lookup shop production cpu 2",
            "lookup shop production mutex_delay 2",
            "lookup shop staging cpu 2",
            "render shop production inuse_space 2",
        ]
    );
    let changes = workspace.json("changes");
    let leak =
        rows(&changes["changes"]).iter().find(|change| change["production"]["rate"].is_number()).unwrap();
    assert!((number(&leak["production"]["rate"]) * 3600.0 / MIB - 40.0).abs() < 2.0, "{leak}");
    assert!(
        workspace
            .run(&format!("changes show {}", leak["id"]))
            .exits(0)
            .stdout
            .contains("MiB/h of inuse_space")
    );
}

#[test]
fn every_service_environment_and_sample_type_is_watched() {
    assert_every_scope_is_watched(&Workspace::new());
}

#[test]
fn more_traffic_a_faster_release_and_a_cache_that_fills_are_no_regressions() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "--profiles-only");
    let scaled =
        |after: [f64; 4]| move |hour| if hour < DEPLOYED { [1000.0, 600.0, 300.0, 400.0] } else { after };
    send(&server, "busier", "", "", scaled([1600.0, 960.0, 480.0, 640.0]));
    send(&server, "faster", "", "", scaled([300.0, 200.0, 100.0, 400.0]));
    let cache = |hour: u32| {
        [20.0, 30.0, 400.0 * (1.0 - 0.5_f64.powi(1 + (hour % DEPLOYED) as i32)), 5.0].map(|it| it * MIB)
    };
    send(&server, "cached.inuse_space", "", "units=bytes&aggregationType=average", cache);
    assert_eq!(inbox(&workspace), [""; 0]);
}

#[test]
fn a_rise_in_all_holders_of_a_lock_or_in_the_only_function_is_not_taken_for_traffic() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "--profiles-only");
    let rising = |values: [f64; 4], ratio: f64| {
        move |hour| values.map(|it| if hour < DEPLOYED { it } else { it * ratio })
    };
    send(&server, "locked.mutex_duration", "", "units=lock_nanoseconds", rising([5e9, 4e9, 3e9, 0.0], 10.0));
    send(&server, "busier.mutex_duration", "", "units=lock_nanoseconds", rising([5e9, 4e9, 3e9, 0.0], 1.8));
    send(&server, "alone", "", "", rising([1000.0, 0.0, 0.0, 0.0], 4.0));
    send(&server, "busier", "", "", rising([1000.0, 0.0, 0.0, 0.0], 1.8));
    assert_eq!(
        inbox(&workspace),
        [
            "lookup locked mutex_delay 2",
            "parse alone cpu 2",
            "parse locked mutex_delay 2",
            "render locked mutex_delay 2"
        ]
    );
}

/// Sends a snapshot for each of `minutes`, in which `remember` holds so many MiB.
fn send_heaps(server: &Server, labels: &str, minutes: std::ops::Range<u32>, held: impl Fn(u32) -> u32) {
    for minute in minutes {
        let from = 1_767_225_600 + 60 * minute;
        let path = format!("/ingest?name=shop.inuse_space%7B{labels}%7D&units=bytes&from={from}");
        let body = format!(
            "main;remember {}\nmain;load 20000000",
            (held(minute) << 20) + minute * minute % 7 * 1000
        );
        Answer::to(server.post(&path, body)).is(200, "");
    }
}

#[test]
fn a_leak_shows_in_processes_that_restart_in_turns_and_a_cache_does_not() {
    for (limit, expected) in [(1000, &["remember shop inuse_space"][..]), (60, &[])] {
        let workspace = Workspace::new();
        let server = Server::start(&workspace, "--profiles-only");
        for pod in 0..4 {
            send_heaps(&server, &format!("pod={pod}"), 0..46, |minute| {
                limit.min(10 * ((minute + 10 * pod) % 40))
            });
        }
        assert_eq!(inbox(&workspace), expected);
    }
}

#[test]
fn a_function_whose_leak_was_fixed_is_watched_again() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "--profiles-only");
    send_heaps(&server, "release=1", 0..20, |minute| 20 + 3 * minute);
    assert_eq!(inbox(&workspace), ["remember shop inuse_space 1"]);
    send_heaps(&server, "release=2", 20..50, |_| 20);
    assert_eq!(inbox(&workspace), [""; 0]);
    send_heaps(&server, "release=3", 50..80, |_| 900);
    assert_eq!(inbox(&workspace), ["remember shop inuse_space 3"]);
}

#[test]
fn the_curve_of_a_leak_follows_it_and_outlives_a_rebuild() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let reaches = |server: &Server, held: &str| Answer::to(server.get("/projects/1/inbox")).is(200, held);
    send_heaps(&server, "release=1", 0..20, |minute| 20 + 10 * minute);
    reaches(&server, "to 210 MiB");
    send_heaps(&server, "release=1", 20..60, |minute| 20 + 10 * minute);
    reaches(&server, "to 610 MiB");
    server.stop();
    workspace.run("rebuild").exits(0);
    reaches(&Server::start(&workspace, ""), "to 610 MiB");
}
