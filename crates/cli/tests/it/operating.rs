//! A server as a company runs it: behind a proxy, under load, and watched.

use std::io::Write;

use reqwest::blocking::multipart::{Form, Part};
use serde_json::json;

use crate::history::{at, save_a_step};
use crate::server::{Answer, Server, field};
use crate::serving::token;
use crate::support::{Outcome, Workspace, eventually, gzip, repository, timings};

const TOKENS: &str = "/api/v1/projects/1/tokens";

fn metric(server: &Server, token: &str, name: &str) -> Option<u64> {
    let metrics = Answer::to(server.get("/metrics").bearer_auth(token)).is(200, "").body;
    metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

#[test]
fn an_open_server_says_so_and_refuses_administration_through_a_proxy() {
    let workspace = Workspace::new();
    let create = |server: &Server| {
        server.post(TOKENS, json!({"scope": "admin"}).to_string()).header("Content-Type", "application/json")
    };
    let public = Server::start(&workspace, "--public-url https://perf.example");
    Answer::to(create(&public)).is(403, "behind a proxy");
    let server = Server::start(&workspace, "");
    for header in ["Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via"] {
        Answer::to(create(&server).header(header, "203.0.113.7")).is(403, "behind a proxy");
        Answer::to(server.post("/api/v1/projects/1/delete?confirm=true", "").header(header, "203.0.113.7"))
            .is(403, "");
    }
    assert!(String::from_utf8_lossy(&workspace.read("server.log")).contains("this server is open"));
    for page in ["inbox", "functions", "runs", "setup"] {
        Answer::to(server.get(&format!("/projects/1/{page}"))).is(200, "This server is open");
    }
    assert_eq!(metric(&server, "", "perftrail_open"), Some(1));

    let secret = Answer::to(create(&server)).json()["token"].as_str().unwrap().to_owned();
    Answer::to(create(&public).bearer_auth(&secret).header("X-Forwarded-For", "203.0.113.7")).is(200, "");
    assert!(
        !Answer::to(server.get("/projects/1/inbox").bearer_auth(&secret))
            .is(200, "")
            .body
            .contains("is open")
    );
}

#[test]
fn tokens_have_names_and_expire_and_decisions_say_whose_they_are() {
    let workspace = Workspace::new();
    save_a_step(&workspace, "");
    workspace.run("token create --scope read --expires 2020-01-01").exits(2).says("would have expired");
    let [lasting, brief] = ["--name ci --expires 90d", "--expires 2s"]
        .map(|it| token(&workspace, &format!("--scope write {it}")));
    let server = Server::start(&workspace, "");
    let remote = format!("--server {} --token {lasting}", server.url);
    assert_eq!(workspace.json(&format!("runs retract 1 {remote}"))["retracted"]["by"], "token 1 (ci)");
    assert!(
        workspace
            .run(&format!("changes accept 1 {remote} --format json"))
            .exits(0)
            .stdout
            .contains("token 1 (ci)")
    );
    let by_user = Outcome::of(workspace.command("runs retract 2 --format json").env("USER", "ops")).json();
    assert_eq!(by_user["retracted"]["by"], "ops (local)");
    workspace.run("runs show 2").exits(0).says("retracted by ops (local)");

    let runs = || Answer::to(server.get("/api/v1/projects/1/runs").bearer_auth(&brief));
    eventually("the token expires", || runs().status != 200);
    runs().is(401, "token 2 has expired");
    let listed = workspace.run("token list").stdout;
    assert!(listed.contains("expired") && listed.contains("valid") && listed.contains("ci"), "{listed}");
}

#[test]
fn settings_for_signing_in_are_checked_and_close_the_server() {
    let workspace = Workspace::new();
    // Nothing answers there, once the listener is gone.
    let issuer =
        format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let flags = |issuer: &str, rule: &str| {
        format!(
            "--oidc-issuer {issuer} --oidc-client-id a --oidc-client-secret hush --oidc-allow {rule} --public-url http://localhost"
        )
    };
    workspace.run(&format!("serve --oidc-issuer {issuer}")).exits(2).says("--oidc-allow");
    workspace.run(&format!("serve {}", flags(&issuer, "perf"))).exits(2).says("group:NAME=PROJECT:SCOPE");
    workspace
        .run(&format!("serve {}", flags("http://idp.invalid", "group:a=*:read")))
        .exits(2)
        .says("https://");

    let server = Server::start(&workspace, &flags(&issuer, "group:a=typo:read"));
    Answer::to(server.get("/oidc-start")).is(502, "--oidc-issuer cannot be used");
    let log = String::from_utf8(workspace.read("server.log")).unwrap();
    assert!(log.contains("`typo`, which does not exist") && !log.contains("hush"), "{log}");
    for server in [server, Server::start(&workspace, "")] {
        Answer::to(server.get("/api/v1/projects/1/runs")).is(401, "");
    }
}

#[test]
fn a_reader_can_hold_neither_much_memory_nor_an_uploads_place() {
    let workspace = Workspace::new();
    let [read, write] = ["--scope read", "--scope write"].map(|flags| token(&workspace, flags));
    let server = Server::start(&workspace, "");
    let stall = |_| {
        let mut stream = std::net::TcpStream::connect(&server.url[7..]).unwrap();
        write!(
            stream,
            "POST /api/v1/projects/1/check HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {read}\r\n\
             Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 2147483648\r\n\r\n\
             --b\r\nContent-Disposition: form-data; name=\"experiment\"; filename=\"log\"\r\n\r\n"
        )
        .unwrap();
        stream.write_all(&vec![b'\n'; 16 << 20]).unwrap();
        stream
    };
    let _stalled = [1, 2, 3, 4].map(stall);
    workspace.run(&format!("record old.txt {} --server {} --token {write}", at(1), server.url)).exits(0);
    assert!(metric(&server, &read, "perftrail_request_memory_bytes").unwrap() < 8 << 20);

    let check = |log: Vec<u8>| {
        let form = Form::new().part("experiment", Part::bytes(log).file_name("log.gz"));
        Answer::to(
            server
                .request(reqwest::Method::POST, "/api/v1/projects/1/check")
                .bearer_auth(&read)
                .multipart(form),
        )
    };
    check(gzip(&vec![b'\n'; 1 << 20]).repeat(129)).is(413, "128 MiB after decompression");
    check(gzip(timings("Slow", 1).as_bytes())).is(200, "Slow");
}

/// Each byte of its stacks makes a frame of its own, so it takes far more memory than its size.
fn costly_pprof(samples: u32) -> Vec<u8> {
    let mut file = [&b""[..], b"samples", b"count"].map(|text| field(6, text)).concat();
    file.extend(field(1, &[8, 1, 16, 2]));
    for id in 1..=100 {
        file.extend(field(6, format!("f{id}").as_bytes()));
        file.extend(field(5, &[8, id, 16, id + 2]));
        file.extend(field(4, &[&[8, id][..], &field(4, &[8, id])].concat()));
    }
    let mut random = fastrand::Rng::with_seed(samples.into());
    for _ in 0..samples {
        let stack = Vec::from_iter((0..100).map(|_| random.u8(1..=100)));
        file.extend(field(2, &[field(1, &stack), field(2, &[1])].concat()));
    }
    file
}

#[test]
fn a_burst_of_large_uploads_takes_turns_and_starves_no_other_project() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "--request-memory 64");
    let add = |project: u32, body: Vec<u8>| {
        Answer::to(server.post(&format!("/api/v1/projects/{project}/profiles"), body))
    };
    let file = costly_pprof(20_000);
    // What one of them is taken to become is more than a project may hold.
    let alone = 24 * file.len() as u64;
    std::thread::scope(|scope| {
        let uploads = Vec::from_iter((0..12).map(|_| scope.spawn(|| add(1, file.clone()).status)));
        let mut peak = 0;
        while !uploads.iter().all(|upload| upload.is_finished()) {
            for project in [1, 2] {
                add(project, b"work 1".to_vec()).is(200, "");
            }
            peak = peak.max(metric(&server, "", "perftrail_request_memory_bytes").unwrap());
        }
        assert!((alone..(32 << 20) + 2 * alone).contains(&peak), "{peak}");
        let statuses = Vec::from_iter(uploads.into_iter().map(|upload| upload.join().unwrap()));
        assert!(
            statuses.contains(&200) && statuses.iter().all(|status| [200, 503].contains(status)),
            "{statuses:?}"
        );
    });
    assert_eq!(metric(&server, "", "perftrail_request_memory_bytes"), Some(0));
}

#[test]
fn failed_upkeep_and_the_lag_that_follows_show_and_nothing_is_lost() {
    let workspace = Workspace::new();
    let add = |server: &Server, count: u32| {
        Answer::to(server.post("/api/v1/projects/1/profiles", format!("work {count}"))).json()
    };
    let server = Server::start(&workspace, "--upkeep-interval 1s");
    assert_eq!(add(&server, 1)["index_lags"], false);
    let ready = || Answer::to(server.get("/readyz"));
    assert!(ready().is(200, "index: ok").body.starts_with("ok"));
    eventually("the segment is in a manifest", || workspace.path(".perftrail/archive/manifests").exists());

    workspace.shell("mv .perftrail/archive/profiles lost");
    eventually("upkeep fails", || ready().body.contains("index: failed"));
    assert_eq!(add(&server, 2)["index_lags"], true);
    assert!(!ready().is(503, "not ready").body.contains("lag: 0 s"));
    assert_eq!(metric(&server, "", r#"perftrail_upkeep{duty="index",state="failed"}"#), Some(1));
    assert!(metric(&server, "", "perftrail_index_lag_seconds") > Some(0));
    Answer::to(server.get("/healthz")).is(200, "ok");
    Answer::to(server.get("/projects/1/runs")).is(200, "he index lags by");
    workspace.run(&format!("runs --server {}", server.url)).exits(0).says("warning: the index lags by");

    workspace.shell("cp -r lost/* .perftrail/archive/profiles");
    eventually("it recovers", || ready().body.starts_with("ok"));
    let functions = Answer::to(server.get("/api/v1/projects/1/functions")).json();
    assert_eq!((&functions["functions"][0]["charged"], &functions["lag_seconds"]), (&json!(3), &json!(null)));
}

#[test]
fn each_alert_has_its_metrics_and_its_section_in_the_manual() {
    let workspace = Workspace::new();
    let unused = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server::start(&workspace, &format!("--webhook http://{}", unused.local_addr().unwrap()));
    Answer::to(server.post("/ingest?name=a&from=4000000000", "a 1")).is(400, "wrong clock");
    let read = |name| std::fs::read_to_string(repository(name)).unwrap();
    let (rules, manual) = (read("deploy/alerts.yml"), read("docs/alerts.md"));
    let alerts = Vec::from_iter(rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")));
    assert_eq!(alerts, Vec::from_iter(manual.lines().filter_map(|line| line.strip_prefix("### "))));

    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names = Vec::from_iter(words.filter(|word| word.starts_with("perftrail_")));
    assert!(alerts.len() > 5 && names.len() > 5);
    for name in names {
        eventually(name, || {
            Answer::to(server.get("/metrics"))
                .body
                .lines()
                .any(|line| line.split([' ', '{']).next() == Some(name))
        });
    }
}

#[test]
fn a_form_whose_head_has_no_end_is_not_kept_in_memory() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let mut stream = std::net::TcpStream::connect(&server.url[7..]).unwrap();
    write!(
        stream,
        "POST /api/v1/projects/1/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2147483648\r\n\
         Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\nContent-Disposition: "
    )
    .unwrap();
    let mebibyte = vec![b'a'; 1 << 20];
    assert!((0..64).any(|_| stream.write_all(&mebibyte).is_err()), "the server still reads");
}
