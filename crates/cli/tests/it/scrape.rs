//! `profile add URL` and `serve --scrape`, against a stand-in for a Go service.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use crate::profile_faults::FAULTS;
use crate::profilers::figures;
use crate::server::{Answer, Server};
use crate::support::{Workspace, eventually, repository, rows};

/// Serves six mutex profiles in turn, and then the last again. Other paths misbehave as their names say.
fn start_service() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let served = Arc::new(AtomicU32::new(0));
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let served = served.clone();
            std::thread::spawn(move || answer(stream.unwrap(), &served));
        }
    });
    url
}

fn answer(mut stream: TcpStream, served: &AtomicU32) {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    let (status, body) = match head[0].split([' ', '?']).nth(1).unwrap() {
        "/debug/pprof/mutex" | "/second/debug/pprof/mutex" => {
            let number = (served.fetch_add(1, Ordering::Relaxed) + 1).min(6);
            ("200 OK", std::fs::read(repository(&mutex_file(number))).unwrap())
        }
        "/silent" => return std::thread::sleep(std::time::Duration::from_secs(60)),
        "/huge" => ("200 OK", vec![b'x'; 2 << 20]),
        "/page" => ("200 OK", b"<!doctype html><title>Sign in 2</title>".into()),
        "/moved" => ("302 Found\r\nLocation: /debug/pprof/mutex", Vec::new()),
        _ => ("404 Not Found", Vec::new()),
    };
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    // The client may have given up meanwhile.
    let _ = stream.write_all(&[head.as_bytes(), &body].concat());
}

fn mutex_file(number: u32) -> String {
    format!("{FAULTS}/go/running-mutex-{number}.pb.gz")
}

fn waited(list: &Value) -> f64 {
    figures(list, "main.updateStock", "")[1]
}

#[test]
fn profile_add_takes_an_address_and_keeps_its_password_to_itself() {
    let (workspace, url) = (Workspace::new(), start_service());
    for _ in 0..2 {
        workspace.run(&format!("profile add {url}/debug/pprof/mutex")).exits(0).says("Stored 1");
    }
    let second = workspace.json(&format!("profile top {}", mutex_file(2)));
    assert_eq!(waited(&workspace.json("functions")), waited(&second));
    let secret = url.replace("//", "//me:hunter2@");
    let refused =
        workspace.run(&format!("profile add {secret}/heap?key=hunter2")).exits(2).says("net/http/pprof");
    assert!(!refused.stderr.contains("hunter2"));
}

#[test]
fn each_target_shows_its_state_and_the_first_totals_are_only_a_base() {
    let (workspace, url) = (Workspace::new(), start_service());
    let target = |path: &str, more: &str| {
        format!(
            "[[target]]\nurl = '{url}{path}'\nservice = 'shop'\ninterval = '1s'\ntimeout = '3s'\nmax_mib = 1\n{more}\n"
        )
    };
    let failing = ["/silent", "/huge", "/page", "/moved"].map(|path| target(path, ""));
    workspace.write(
        "targets.toml",
        target("", "profiles = ['mutex', 'heap']\nlabels = { zone = 'a' }") + &failing.concat(),
    );
    let server = Server::start(&workspace, "--scrape targets.toml");
    let targets = || workspace.json(&format!("profile targets --server {}", server.url))["targets"].clone();
    eventually("all are scraped", || rows(&targets()).iter().all(|target| target["state"] != "pending"));
    let expected = [
        ("partial", "heap: it answered 404"),
        ("down", "did not answer within 3 s"),
        ("down", "limit of 1 MiB"),
        ("down", "a web page"),
        ("down", "302"),
    ];
    for (target, (state, error)) in rows(&targets()).iter().zip(expected) {
        assert!(target["state"] == state && target["error"].as_str().unwrap().contains(error), "{target}");
    }
    Answer::to(server.get("/metrics")).is(200, "perftrail_scrape_targets{state=\"down\"} 4");
    Answer::to(server.get("/projects/1/setup")).is(200, "limit of 1 MiB");

    eventually("all five differences are stored", || {
        workspace.json("functions")["profiles"].as_u64() == Some(5)
    });
    let [first, last] =
        [1, 6].map(|number| waited(&workspace.json(&format!("profile top {}", mutex_file(number)))));
    assert_eq!(waited(&workspace.json("functions --service shop --label zone=a")), last - first);
}

#[test]
fn two_processes_behind_one_host_are_two_instances() {
    let (workspace, url) = (Workspace::new(), start_service());
    workspace.run(&format!("profile add {url}/debug/pprof/mutex {url}/second/debug/pprof/mutex")).exits(0);
    assert_eq!(rows(&workspace.json("functions --group-by instance")["groups"]).len(), 2);
}

#[test]
fn a_mistake_in_the_targets_is_named_before_anything_is_scraped() {
    let workspace = Workspace::new();
    let good = "[[target]]\nurl = 'http://127.0.0.1:1'\n";
    for (text, problem) in [
        (format!("{good}servce = 'shop'"), "targets.toml:3: unknown field `servce`"),
        (format!("{good}interval = '5s'\ncpu_seconds = 10"), "target 1: `cpu_seconds` must be from 1 to 4"),
        (good.replace("http://", ""), "write it like http://"),
        (good.repeat(2), "would be scraped twice"),
        (good.repeat(501), "up to 500 targets"),
    ] {
        workspace.write("targets.toml", text);
        workspace.run("serve --listen 127.0.0.1:0 --scrape targets.toml").exits(2).says(problem);
    }
}
