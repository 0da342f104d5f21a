//! Several servers on one S3 archive and one ClickHouse.

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use std::time::Duration;

use serde_json::Value;

use crate::engines::{Bucket, ClickHouse};
use crate::server::{Answer, Server, sentry_requests_of_one_project};
use crate::support::{METADATA, Outcome, Workspace, eventually, rows, setting};

fn node(workspace: &Workspace, name: &str, bucket: &Bucket, clickhouse: &ClickHouse) -> Server {
    Server::start(
        workspace,
        &format!("--profiles-only --data {name} --archive {} --clickhouse {}", bucket.url, clickhouse.url),
    )
}

fn get(server: &Server, path: &str) -> Value {
    serde_json::from_str(
        &Answer::to(server.get(&format!("/api/v1/projects/1/{path}")))
            .is(200, "")
            .body
            .replace(&server.url, ""),
    )
    .unwrap()
}

#[test]
#[ignore = "needs ClickHouse and S3"]
fn an_embedded_installation_moves_with_nothing_lost() {
    let workspace = Workspace::new();
    let bucket = Bucket::new();
    let clickhouse = ClickHouse::start();
    workspace.run(&format!("compare old.txt new.txt --save {METADATA}")).exits(0);
    workspace.run("profile add testdata/profiles/pprof/go-cpu-after.pb.gz testdata/profiles/sentry/python3-long/09-span.envelope.br").exits(0);
    workspace.run(&format!("migrate archive {}", bucket.url)).exits(0);
    workspace.run("profile add testdata/profiles/sentry/python3-long/10-chunk.envelope.br").exits(0);
    let token = workspace.json("token create --scope read")["token"].as_str().unwrap().to_owned();
    let everything = || {
        [
            "runs show 1",
            "history Slow",
            "token list",
            "functions --all",
            "functions --sample-type wall",
            "examples Checksum",
        ]
        .map(|command| workspace.json(command))
    };
    let before = everything();

    workspace.run(&format!("migrate archive {}", bucket.url)).exits(0).says("Copied 2 of");
    workspace.run(&format!("migrate up --clickhouse {}", clickhouse.url)).exits(0);
    workspace
        .run(&format!("rebuild --archive {} --clickhouse {}", bucket.url, clickhouse.url))
        .exits(0)
        .says("1 run and 2 profiles");
    std::fs::remove_dir_all(workspace.path(".perftrail/archive")).unwrap();
    std::fs::remove_file(workspace.path(".perftrail/profiles.sqlite")).unwrap();
    assert_eq!(everything(), before);
    assert_eq!(workspace.run("runs logs 1 experiment").bytes, workspace.read("new.txt"));
    let id = before[5]["examples"][0]["id"].as_str().unwrap();
    let server = node(&workspace, "node", &bucket, &clickhouse);
    let remote = format!("--server {} --token {token}", server.url);
    assert_eq!(
        workspace.run(&format!("profile export {id} {remote}")).bytes,
        workspace.read("testdata/profiles/pprof/go-cpu-after.pb.gz")
    );
    workspace.run(&format!("runs {remote}")).exits(2).says("only profiles");
    workspace.run("token revoke 1").exits(0);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    workspace.run(&format!("functions {remote}")).exits(2).says("revoked");
}

#[test]
#[ignore = "needs ClickHouse and S3"]
fn servers_answer_alike_when_spans_and_chunks_reach_different_ones() {
    let workspace = Workspace::new();
    let bucket = Bucket::new();
    let clickhouse = ClickHouse::start();
    workspace.run(&format!("migrate up --data admin --clickhouse {}", clickhouse.url)).exits(0);
    let alone = Server::start(&workspace, "");
    let nodes = ["a", "b"].map(|name| node(&workspace, name, &bucket, &clickhouse));
    let requests = sentry_requests_of_one_project();
    let of_kind = |is_chunk: bool| {
        requests.iter().filter(move |request| request["file"].as_str().unwrap().contains("chunk") == is_chunk)
    };
    std::thread::scope(|scope| {
        scope
            .spawn(|| of_kind(true).for_each(|request| drop(nodes[0].replay("sentry", request).is(200, ""))));
        of_kind(false).for_each(|request| drop(nodes[1].replay("sentry", request).is(200, "")));
    });
    requests.iter().for_each(|request| drop(alone.replay("sentry", request).is(200, "")));
    let known = get(&alone, "filters");
    assert!(rows(&known["transactions"]).len() > 1);
    for transaction in rows(&known["transactions"]) {
        let path = format!(
            "functions?all=true&{}",
            serde_urlencoded::to_string([("transaction", transaction.as_str())]).unwrap()
        );
        nodes.iter().for_each(|node| assert_eq!(get(node, &path), get(&alone, &path)));
    }
    workspace.run(&format!("project create shop --server {}", nodes[0].url)).exits(0);
    workspace.run(&format!("functions --project shop --server {}", nodes[1].url)).exits(0);
}

#[test]
#[ignore = "needs ClickHouse and S3"]
fn outages_and_a_killed_server_lose_and_double_nothing() {
    const PROFILES: usize = 240;
    let workspace = Workspace::new();
    let bucket = Bucket::new();
    let mut clickhouse = ClickHouse::start();
    workspace
        .run(&format!("migrate up --data admin --archive {} --clickhouse {}", bucket.url, clickhouse.url))
        .exits(0);
    let [doomed, survivor] = ["a", "b"].map(|name| node(&workspace, name, &bucket, &clickhouse));
    let next = AtomicUsize::new(1);
    let allowed = AtomicUsize::new(0);
    let refused = AtomicUsize::new(0);
    let urls = [doomed.url.clone(), survivor.url.clone()];
    let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let send_all = || {
        while let number @ ..=PROFILES = next.fetch_add(1, Ordering::Relaxed) {
            // The senders must not be done before the last outage.
            eventually("the test has got this far", || number <= allowed.load(Ordering::Relaxed));
            let mut attempt = number;
            eventually("a server takes it", || {
                attempt += 1;
                let Ok(answer) = http
                    .post(format!("{}/ingest?name=shop&from=1767225600", urls[attempt % 2]))
                    .body(format!("work {number}"))
                    .send()
                else {
                    return false;
                };
                let is_refusal = answer.status() == 503 && answer.headers().contains_key("retry-after");
                assert!(is_refusal || answer.status() == 200, "{}", answer.text().unwrap());
                refused.fetch_add(usize::from(is_refusal), Ordering::Relaxed);
                !is_refusal
            });
        }
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(send_all)));
        let reach = |number| {
            allowed.store(number + 20, Ordering::Relaxed);
            eventually("the senders get on", || next.load(Ordering::Relaxed) > number);
        };
        let refusals = || {
            let before = refused.load(Ordering::Relaxed);
            eventually("senders get 503", || refused.load(Ordering::Relaxed) > before + 6);
        };
        reach(30);
        clickhouse.kill();
        reach(60);
        assert_eq!(refused.load(Ordering::Relaxed), 0);
        clickhouse.restart();
        reach(90);
        bucket.set_reachable(false);
        allowed.store(140, Ordering::Relaxed);
        refusals();
        bucket.set_reachable(true);
        reach(150);
        drop(doomed);
        allowed.store(PROFILES, Ordering::Relaxed);
    });
    eventually("the survivor has indexed both backlogs", || {
        Answer::to(survivor.get("/readyz")).body.starts_with("ok")
    });
    for _ in ["as written", "with what the archive has besides"] {
        let work = &get(&survivor, "functions")["functions"][0];
        assert_eq!(
            (&work["profiles"], &work["charged"]),
            (&PROFILES.into(), &(PROFILES * (PROFILES + 1) * 5_000_000).into())
        );
        workspace.run("rebuild --data admin").exits(0);
    }
}

#[test]
#[ignore = "needs ClickHouse and sentry-sdk 2"]
fn a_real_sdk_loses_nothing_while_clickhouse_is_stopped_for_a_minute() {
    let workspace = Workspace::new();
    let mut clickhouse = ClickHouse::start();
    workspace.run(&format!("migrate up --clickhouse {}", clickhouse.url)).exits(0);
    let [receiver, other] = [(); 2].map(|()| Server::start(&workspace, "--profiles-only"));
    let mut command = workspace.program(&setting("TEST_PYTHON_SENTRY_2"));
    command.arg(format!("{}/sentry_steady.py", setting("TEST_SDK_PROGRAMS"))).stdin(Stdio::piped());
    let sdk =
        command.env("SENTRY_DSN", format!("{}/1", receiver.url.replace("//", "//key@"))).spawn().unwrap();
    let profiles = || get(&other, "functions")["profiles"].as_u64().unwrap();
    eventually("profiles arrive", || profiles() > 2);

    clickhouse.kill();
    std::thread::sleep(Duration::from_secs(60));
    for server in [&receiver, &other] {
        let ready = Answer::to(server.get("/readyz")).is(200, "degraded").body;
        assert!(ready.contains("index lag: 5") || ready.contains("index lag: 6"), "{ready}");
        Answer::to(server.get("/api/v1/projects/1/functions")).is(503, "ClickHouse");
    }
    clickhouse.restart();
    // Until the backlog is worked off, each answer says that it lags.
    eventually("the lag ends", || get(&other, "functions")["lag_seconds"].is_null());
    let after_the_outage = profiles();
    eventually("more profiles arrive", || profiles() > after_the_outage + 2);

    let sent = Outcome::from(sdk.wait_with_output().unwrap()).exits(0).stdout;
    let mut sent = Vec::from_iter(sent.lines());
    let examples = get(&other, "examples?function=wait");
    let mut stored = Vec::from_iter(rows(&examples["examples"]).iter().map(|it| it["id"].as_str().unwrap()));
    sent.sort_unstable();
    stored.sort_unstable();
    assert!(sent.len() > 60, "{}", sent.len());
    assert_eq!(stored, sent);
    assert_eq!(
        clickhouse.sql("SELECT count() FROM functions_examples_local WHERE name = 'wait'"),
        sent.len().to_string()
    );
}
