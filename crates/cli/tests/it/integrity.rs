//! Lost, altered and restored objects: what notices them, and how to carry on.

use serde_json::Value;

use crate::contract::store_of_format_1;
use crate::history::at;
use crate::server::{Answer, Server};
use crate::serving::token;
use crate::support::{Workspace, eventually, rows, timings};

const RUNS: &str = "/api/v1/projects/1/runs";

fn event(number: u32) -> String {
    format!(".perftrail/archive/events/{number:012}.json")
}

/// Run N is event N.
fn with_runs(count: u32) -> Workspace {
    let workspace = Workspace::new();
    (1..=count).for_each(|commit| record(&workspace, commit));
    workspace
}

fn record(workspace: &Workspace, commit: u32) {
    workspace.write("log", timings("Slow", 100) + &timings(&format!("Own{commit}"), 1));
    workspace.run(&format!("record log {}", at(commit))).exits(0);
}

fn run_ids(workspace: &Workspace) -> Vec<u64> {
    rows(&workspace.json("runs")["runs"]).iter().map(|run| run["id"].as_u64().unwrap()).collect()
}

fn alter(workspace: &Workspace, name: &str, from: &str, to: &str) {
    let text = String::from_utf8(workspace.read(name)).unwrap();
    assert!(text.contains(from), "{text}");
    workspace.write(name, text.replacen(from, to, 1));
}

fn findings(workspace: &Workspace) -> Vec<Value> {
    let outcome = workspace.run("verify --format json").exits(2);
    rows(&serde_json::from_str::<Value>(&outcome.stdout).unwrap()["damage"]).to_vec()
}

#[test]
fn a_missing_event_stops_everything_each_time_and_opens_no_door() {
    let workspace = with_runs(8);
    let secret = token(&workspace, "--scope read");
    workspace.shell(&format!("rm {} .perftrail/*.sqlite*", event(4)));
    for command in
        ["runs", "runs", "runs", "functions", "token list", "serve --listen 127.0.0.1:0", "rebuild"]
    {
        workspace.run(command).exits(2).says("events/000000000004.json is damaged (it is missing)");
    }
    workspace.run("rebuild --skip-damaged").exits(0).says("skipped events/000000000004.json").says("7 runs");
    workspace.run("verify").exits(0).says("nothing is damaged");
    record(&workspace, 9);
    assert_eq!(run_ids(&workspace), [9, 8, 7, 6, 5, 3, 2, 1]);
    let server = Server::start(&workspace, "");
    Answer::to(server.get(RUNS)).is(401, "");
    Answer::to(server.get(RUNS).bearer_auth(secret)).is(200, "");
}

#[test]
fn a_lost_last_event_may_have_been_the_only_token_or_a_revocation() {
    for (is_revoked, last) in [(false, 2), (true, 3)] {
        let workspace = with_runs(1);
        let secret = token(&workspace, "--scope read");
        if is_revoked {
            workspace.run("token revoke 1").exits(0);
        }
        workspace.shell(&format!("rm {} .perftrail/*.sqlite* .perftrail/authentication", event(last)));
        workspace.run("runs").exits(2).says("it is missing");
        assert!(
            findings(&workspace)[0]["cost"].as_str().unwrap().contains("revokes all tokens from before it")
        );
        workspace.run("rebuild --skip-damaged").exits(0);
        let server = Server::start(&workspace, "");
        Answer::to(server.get(RUNS)).is(401, "");
        Answer::to(server.get(RUNS).bearer_auth(secret)).is(401, "");
        assert_eq!(workspace.json("token create --scope read")["id"], last);
    }
}

#[test]
fn an_altered_event_is_named_and_a_running_server_stops_until_it_is_restored() {
    let workspace = with_runs(3);
    let secret = token(&workspace, "--scope read");
    let server = Server::start(&workspace, "--upkeep-interval 1s");
    let original = workspace.read(&event(2));
    alter(&workspace, &event(2), r#""commit":"c2""#, r#""commit":"c7""#);
    for command in ["runs", "rebuild"] {
        workspace.run(command).exits(2).says("events/000000000002.json is damaged (its checksum");
    }
    let runs = || Answer::to(server.get(RUNS).bearer_auth(&secret));
    eventually("the server notices", || Answer::to(server.get("/readyz")).body.contains("events: failed"));
    runs().is(500, "events/000000000002.json");
    Answer::to(server.get("/readyz")).is(503, "not ready");

    workspace.write(&event(2), original);
    runs().is(200, "c2");
    eventually("it is ready again", || Answer::to(server.get("/readyz")).status == 200);

    // The index still knows that the event revoked nothing, so the token stays.
    std::fs::remove_file(workspace.path(&event(2))).unwrap();
    workspace.run("rebuild --skip-damaged").exits(0);
    assert_eq!(rows(&runs().json()["runs"]).len(), 2);
}

#[test]
fn the_first_new_event_vouches_for_those_of_the_first_release() {
    let alter_a_run = |workspace: &Workspace| {
        let name = workspace.shell("grep -l run_saved .perftrail/archive/events/* | head -n 1");
        alter(workspace, name.trim(), r#""commit":""#, r#""commit":"0"#);
        name.trim().trim_start_matches(".perftrail/archive/").to_owned()
    };
    let workspace = store_of_format_1();
    workspace.run("project create later").exits(0);
    let name = alter_a_run(&workspace);
    workspace.run("runs").exits(2).says(&name);
    workspace.run("rebuild").exits(2).says(&name);

    workspace.shell("rm .perftrail/*.sqlite*");
    workspace.run("runs").exits(2).says("it or an earlier event");
    workspace.run("rebuild").exits(2).says("they have no checksums");
    workspace.run("rebuild --skip-damaged").exits(0);
    workspace.run("verify").exits(0);
}

#[test]
fn an_event_of_an_unknown_kind_asks_for_an_upgrade() {
    let workspace = with_runs(1);
    let server = Server::start(&workspace, "");
    workspace.write(&event(2), r#"{"event":"run_annotated","run_id":1}"#);
    for command in ["runs", "verify", "rebuild", "rebuild --skip-damaged"] {
        workspace.run(command).exits(2).says("was written by a newer version; upgrade perftrail");
    }
    Answer::to(server.get(RUNS)).is(503, "newer version");
}

#[test]
fn a_profile_that_is_sent_again_after_a_restore_is_kept() {
    let workspace = Workspace::new();
    let add = |count: u32| workspace.pipe(format!("work {count}").as_bytes(), "profile add - --format json");
    add(1).exits(0);
    workspace.shell("cp -r .perftrail/archive backup");
    [2, 4].into_iter().for_each(|count| drop(add(count).exits(0)));
    workspace.shell("rm -r .perftrail/archive && cp -r backup .perftrail/archive");

    workspace.run("functions").exits(2).says("the index is ahead of the archive");
    assert!(findings(&workspace)[0]["cost"].as_str().unwrap().contains("2 profiles"));
    assert_eq!(
        add(2).says("ahead of the archive").says("not indexed yet").json()["profiles"][0]["duplicate"],
        false
    );
    workspace.run("rebuild").exits(0).says("it costs 1 profile");
    assert_eq!(workspace.json("functions")["functions"][0]["charged"], 3);
}

#[test]
fn a_restored_backup_brings_back_no_revoked_token_and_no_open_server() {
    let workspace = with_runs(1);
    workspace.shell("cp -r .perftrail/archive open");
    let secret = token(&workspace, "--scope read");
    workspace.shell("cp -r .perftrail/archive unrevoked");
    workspace.run("token revoke 1").exits(0);
    for backup in ["unrevoked", "open"] {
        workspace.shell(&format!("rm -r .perftrail/archive && cp -r {backup} .perftrail/archive"));
        workspace.run("runs").exits(2).says("the index is ahead of the archive");
        workspace.run("rebuild").exits(0).says("that the archive lacks");
        let server = Server::start(&workspace, "");
        Answer::to(server.get(RUNS)).is(401, "");
        Answer::to(server.get(RUNS).bearer_auth(&secret)).is(401, "revoked");
    }
}

#[test]
fn the_indexes_of_another_archive_are_not_trusted() {
    let [own, other] = [with_runs(0), with_runs(0)];
    for (workspace, number) in [(&own, 1), (&other, 2)] {
        record(workspace, number);
        workspace.pipe(format!("work {number}").as_bytes(), "profile add -").exits(0);
    }
    for (file, command) in [(".perftrail/index.sqlite", "runs"), (".perftrail/profiles.sqlite", "functions")]
    {
        own.write(file, other.read(file));
        own.run(command).exits(2).says("belongs to another");
        own.run("rebuild").exits(0);
    }
    assert_eq!(own.json("runs")["runs"][0]["metadata"]["commit"], "c1");
    assert_eq!(own.json("functions")["functions"][0]["charged"], 1);
}

#[test]
fn verify_says_what_each_loss_costs_and_changes_nothing() {
    let workspace = with_runs(2);
    let id = workspace.pipe(b"work 1", "profile add - --format json").json()["profiles"][0]["id"].clone();
    workspace.run("verify").exits(0).says("Checked 2 events, 2 logs, 1 segment");
    let log = workspace.json("runs logs 2")["logs"][0]["sha256"].clone();
    workspace.shell(&format!("cd .perftrail/archive && rm -r profiles logs/{}.zst", log.as_str().unwrap()));

    let content = || workspace.shell("find .perftrail/archive -type f | sort | xargs cksum");
    let before = content();
    let costs = Vec::from_iter(findings(&workspace).iter().map(|it| it["cost"].as_str().unwrap().to_owned()));
    assert!(
        costs[0].starts_with("run 2 has no results") && costs[1].contains(id.as_str().unwrap()),
        "{costs:?}"
    );
    assert_eq!((costs.len(), content()), (2, before));

    workspace.shell("rm .perftrail/*.sqlite*");
    for _ in 0..2 {
        workspace.run("functions").exits(2).says(".seg is damaged (it is missing)");
        workspace.run("history Slow").exits(0).says("histories lack 1 run with damaged logs");
    }
    workspace.run("rebuild").exits(2).says("--skip-damaged");
    workspace.run("rebuild --skip-damaged").exits(0);
    workspace.run("verify").exits(0);
    assert_eq!(workspace.json("functions")["profiles"], 0);
}

#[test]
fn verify_finds_a_changed_value_inside_an_index() {
    let workspace = with_runs(1);
    workspace.pipe(b"main;checkout 1", "profile add -").exits(0);
    for (file, from, to) in [("index.sqlite", "Own1", "Own7"), ("profiles.sqlite", "checkout", "checkoff")] {
        let name = format!(".perftrail/{file}");
        let mut bytes = workspace.read(&name);
        while let Some(place) = bytes.windows(from.len()).position(|window| window == from.as_bytes()) {
            bytes[place..place + to.len()].copy_from_slice(to.as_bytes());
        }
        workspace.write(&name, bytes);
        assert_eq!(findings(&workspace)[0]["object"], file);
        workspace.run("rebuild").exits(0);
    }
    workspace.run("verify").exits(0);
}

#[test]
fn an_interrupted_rebuild_leaves_nothing_behind() {
    let workspace = with_runs(3);
    let leftovers = || workspace.shell("ls .perftrail | grep -c rebuild- || true").trim().to_owned();
    for next in ["rebuild", "runs"] {
        while leftovers() == "0" {
            let mut rebuild = workspace.command("rebuild").spawn().unwrap();
            while leftovers() == "0" && rebuild.try_wait().unwrap().is_none() {}
            rebuild.kill().unwrap();
            rebuild.wait().unwrap();
        }
        workspace.run(next).exits(0);
        assert_eq!(leftovers(), "0");
    }
    assert_eq!(run_ids(&workspace), [3, 2, 1]);
}

#[test]
fn a_backup_takes_no_damaged_event_and_keeps_its_whole_one() {
    let workspace = with_runs(3);
    workspace.run("migrate archive backup").exits(0);
    workspace.shell(&format!("rm {}", event(2)));
    workspace.run("migrate archive other").exits(2).says("000000000002.json is damaged");
    workspace.run("rebuild --skip-damaged").exits(0);
    workspace.run("migrate archive backup").exits(2).says("copy it back from there");
    workspace.shell(&format!("cp backup/events/000000000002.json {}", event(2)));
    workspace.run("rebuild").exits(0);
    assert_eq!(run_ids(&workspace), [3, 2, 1]);
}

#[test]
fn a_rebuild_heals_a_running_server_whose_index_is_no_database_any_more() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "--upkeep-interval 1s");
    let add = |count: u32| Answer::to(server.post("/api/v1/projects/1/profiles", format!("work {count}")));
    add(1).is(200, "");
    workspace.run("rebuild").exits(0);
    workspace.shell("for file in .perftrail/profiles.sqlite*; do yes | head -c 8192 1<> $file; done");
    add(2).is(200, "");
    workspace.run("rebuild").exits(0);
    add(3).is(200, "");
    eventually("the server has all three", || {
        Answer::to(server.get("/api/v1/projects/1/functions")).body.contains(r#""profiles":3"#)
            && Answer::to(server.get("/readyz")).body.starts_with("ok")
    });
}

#[test]
fn a_missing_archive_is_not_made_anew_beside_its_index() {
    let workspace = with_runs(1);
    workspace.shell("mv .perftrail/archive away");
    for command in ["runs", "rebuild"] {
        workspace.run(command).exits(2).says("there is no archive");
    }
    workspace.shell("mv away .perftrail/archive");
    assert_eq!(run_ids(&workspace), [1]);
}
