//! The server's deliveries to a webhook and to InfluxDB, through outages and restarts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::history::{save, save_a_step};
use crate::server::Server;
use crate::stand_in::{Reply, StandIn, TOKEN};
use crate::support::Workspace;

const PATIENCE: Duration = Duration::from_secs(60);

/// Its URL, and each body with whether it was accepted.
fn webhook(is_up: Arc<AtomicBool>) -> (String, mpsc::Receiver<(bool, String)>) {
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
            let accepts = is_up.load(Ordering::SeqCst);
            write!(
                stream,
                "HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
                if accepts { 200 } else { 503 }
            )
            .unwrap();
            sender.send((accepts, body)).unwrap();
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
    let (url, requests) = webhook(is_up.clone());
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
