//! The server's deliveries to a webhook and to InfluxDB, through outages and restarts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::history::{save, save_a_step};
use crate::server::{Answer, Server};
use crate::stand_in::{Reply, StandIn, TOKEN};
use crate::support::{Workspace, eventually};

const PATIENCE: Duration = Duration::from_secs(60);

/// Its URL, and each body with whether it was accepted. `answer` gives a body's status, and any further header.
fn webhook(
    mut answer: impl FnMut(&str) -> (u16, String) + Send + 'static,
) -> (String, mpsc::Receiver<(bool, String)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, receiver) = mpsc::channel();
    let url = format!("http://{}/secret-path", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(length) =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
            else {
                continue;
            };
            let body = std::io::read_to_string(reader.take(length)).unwrap();
            let (status, header) = answer(&body);
            write!(stream, "HTTP/1.1 {status} X\r\n{header}Connection: close\r\nContent-Length: 0\r\n\r\n")
                .unwrap();
            // The test may be over.
            sender.send((status == 200, body)).ok();
        }
    });
    (url, receiver)
}

fn wait_until(is_done: impl Fn() -> bool) {
    assert!((0..PATIENCE.as_millis() / 50).any(|_| is_done() || {
        std::thread::sleep(Duration::from_millis(50));
        false
    }));
}

#[test]
fn everything_arrives_once_after_an_outage_and_a_restart() {
    let workspace = Workspace::new();
    let is_up = Arc::new(AtomicBool::new(false));
    let webhook_is_up = is_up.clone();
    let (url, requests) =
        webhook(move |_| (if webhook_is_up.load(Ordering::SeqCst) { 200 } else { 503 }, String::new()));
    let influx_is_up = is_up.clone();
    let influx = StandIn::start(move |_, _| {
        if influx_is_up.load(Ordering::SeqCst) { Reply::Accept } else { Reply::Refuse(503, "", "") }
    });
    let flags = format!("--webhook {url} --influx-host {} --influx-token {TOKEN}", influx.url);

    let server = Server::start(&workspace, &flags);
    save_a_step(&workspace, "--backfill --tag job=old");
    save_a_step(&workspace, "--tag job=new");
    assert!(!requests.recv_timeout(PATIENCE).unwrap().0);
    assert_eq!(server.stop(), Some(0));
    assert!(!String::from_utf8_lossy(&workspace.read("server.log")).contains("secret-path"));

    is_up.store(true, Ordering::SeqCst);
    let next_accepted = || {
        std::iter::repeat_with(|| requests.recv_timeout(PATIENCE).unwrap())
            .find(|(accepted, _)| *accepted)
            .unwrap()
            .1
    };
    let _server = Server::start(&workspace, &flags);
    let first = next_accepted();
    assert!(first.contains("c7..c8 (shop, main, m): Slow sec/op +"), "{first}");
    wait_until(|| influx.accepted().len() == 24);

    // The next message is about the next regression: neither a repeat, nor the backfill's.
    workspace.run("rebuild").exits(0);
    (13..=16).for_each(|commit| drop(save(&workspace, commit, 10_000, 20_000, "--tag job=new")));
    assert!(next_accepted().contains("c12..c13"));
    wait_until(|| influx.accepted().len() == 28);
}

#[test]
fn a_message_that_is_refused_or_keeps_failing_holds_back_no_other() {
    let workspace = Workspace::new();
    for job in 1..=3 {
        save_a_step(&workspace, &format!("--tag job={job}"));
    }
    let (url, requests) = webhook(|body| {
        let change = serde_json::from_str::<serde_json::Value>(body).unwrap()["change_id"].as_u64().unwrap();
        ([400, 500, 200][change as usize - 1], String::new())
    });
    let server = Server::start(&workspace, &format!("--webhook {url}"));
    let sent = Vec::from_iter((0..4).map(|_| requests.recv_timeout(PATIENCE).unwrap().1));
    let of_change = |(body, id): (&String, u32)| body.contains(&format!("\"change_id\":{id}"));
    assert!(sent.iter().zip([1, 2, 3, 2]).all(of_change), "{sent:?}");
    let ready = || Answer::to(server.get("/readyz")).is(200, "degraded").body;
    assert!(ready().contains("webhook: waiting, 1 pending, 1 refused"), "{}", ready());
    Answer::to(server.get("/metrics"))
        .is(200, r#"perftrail_undelivered_messages{target="webhook",state="refused"} 1"#);
    workspace.run("changes accept 1").exits(0);
    eventually("a decision clears the refusal", || ready().contains("0 refused"));
}

#[test]
fn retry_after_is_honoured_and_no_name_becomes_a_mention() {
    let workspace = Workspace::new();
    workspace.write("perftrail.toml", "[[rule]]\nowners = ['@perf']\n");
    for commit in 1..=12 {
        let level = crate::history::wobble(if commit < 8 { 10_000 } else { 13_000 }, commit);
        workspace.write("log", crate::support::timings("Slow/@channel/<!here>", level));
        workspace.run(&format!("record log {}", crate::history::at(commit))).exits(0);
    }
    // Each wait is longer than the pause that the server would make by itself.
    let mut not_before = Instant::now();
    let mut attempts = 0;
    let (url, requests) = webhook(move |_| {
        assert!(Instant::now() >= not_before);
        attempts += 1;
        not_before = Instant::now() + Duration::from_secs(if attempts == 1 { 3 } else { 5 });
        let date = (jiff::Timestamp::now() + Duration::from_secs(6)).strftime("%a, %d %b %Y %H:%M:%S GMT");
        match attempts {
            1 => (429, "Retry-After: 3\r\n".to_owned()),
            2 => (503, format!("Retry-After: {date}\r\n")),
            _ => (200, String::new()),
        }
    });
    let _server = Server::start(&workspace, &format!("--webhook {url}"));
    let (is_accepted, body) =
        std::iter::repeat_with(|| requests.recv_timeout(PATIENCE).unwrap()).nth(2).unwrap();
    assert!(
        is_accepted && body.contains("Slow/@\u{200b}channel/&lt;!here&gt;") && body.contains(" @perf"),
        "{body}"
    );
}
