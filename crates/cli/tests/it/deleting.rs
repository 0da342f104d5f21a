//! Deleting on purpose, and never by accident.

use std::io::{Read, Write};

use serde_json::Value;

use crate::history::{at, save_a_step};
use crate::server::{Answer, Server, sentry_requests_of_one_project};
use crate::serving::token;
use crate::support::{Outcome, Workspace, rows, setting};

fn records(workspace: &Workspace) -> u64 {
    workspace.json("verify")["records"].as_u64().unwrap()
}

/// `slow` has as many samples as the profile's number. All share one segment, and their day has a rollup.
fn add_numbered(workspace: &Workspace, numbers: impl Iterator<Item = u32>, flags: &str) {
    let files = Vec::from_iter(numbers.map(|number| {
        workspace
            .write(&format!("{number}.folded"), format!("main;slow {number}\nmain;only_in_{number}x 1\n"));
        format!("{number}.folded")
    }));
    workspace.run(&format!("profile add {} --at 2026-01-01 {flags}", files.join(" "))).exits(0);
}

pub fn assert_deleted_profiles_stay_gone(workspace: &Workspace) {
    add_numbered(workspace, 1..=36, "--service shop");
    add_numbered(workspace, 41..=42, "--service mail --label tenant=a");
    add_numbered(workspace, 43..=43, "--service mail --label tenant=b");
    workspace.run("rebuild").exits(0);
    let slow = || {
        let functions = workspace.json("functions")["functions"].clone();
        (
            functions[0]["charged"].as_u64().unwrap(),
            functions[0]["max"].as_u64().unwrap(),
            rows(&functions).len(),
        )
    };
    let id = workspace.json("examples slow --service shop")["examples"][0]["id"].as_str().unwrap().to_owned();

    workspace.run("profile delete").exits(2).says("say which profiles");
    workspace.run(&format!("profile delete {id} 0123")).exits(2).says("nothing was deleted");
    workspace.run("profile delete --service mail").exits(2).says("would delete 3 profiles").says("--yes");
    assert_eq!((slow(), records(workspace)), ((666 + 126, 43, 41), 39));
    workspace.run(&format!("profile delete {id}")).exits(0).says("Deleted 1 profile");
    workspace.run("profile delete --service mail --label tenant=a --yes").exits(0).says("Deleted 2 profiles");
    for _ in ["at once", "after a rebuild"] {
        assert_eq!((slow(), records(workspace)), ((630 + 43, 43, 38), 36));
        workspace.run(&format!("profile export {id}")).exits(2).says("has no profile");
        assert_eq!(workspace.json("functions --label tenant=a")["profiles"], 0);
        workspace.run("rebuild").exits(0);
    }

    // It may be added again, as after a mistake in its flags.
    add_numbered(workspace, 36..=36, "--service shop");
    workspace.run("rebuild").exits(0);
    assert_eq!(workspace.run(&format!("profile export {id}")).bytes, workspace.read("36.folded"));
}

#[test]
fn deleted_profiles_stay_gone() {
    let workspace = Workspace::new();
    assert_deleted_profiles_stay_gone(&workspace);
    assert_eq!(workspace.shell("grep -rl only_in_41x .perftrail || true"), "");
}

#[test]
fn the_other_records_of_a_segment_stay_where_they_are() {
    let workspace = Workspace::new();
    let chunks = ["c1", "c2", "c3"].map(|id| crate::functions::chunk(id, 0.0, 1.0).replacen("{}\n", "", 1));
    workspace.pipe(format!("{{}}\n{}", chunks.concat()).as_bytes(), "profile add -").exits(0);
    let last = workspace.run("profile export c3").exits(0).bytes;
    workspace.shell("cp -r .perftrail/archive/profiles backup");
    workspace.run("profile delete c1 c2").exits(0);
    assert_eq!((workspace.run("profile export c3").exits(0).bytes, records(&workspace)), (last, 1));

    // A segment that is restored by itself has them deleted again.
    workspace.shell("cp -r backup/* .perftrail/archive/profiles");
    workspace.run("rebuild").exits(0).says("1 profile");
    assert_eq!(records(&workspace), 1);
}

pub fn assert_a_deleted_project_leaves_nothing(workspace: &Workspace) {
    workspace.run("project create shop").exits(0);
    save_a_step(workspace, "--project shop --tag team=classified");
    workspace.run("changes accept 1 --project shop --note classified").exits(0);
    workspace
        .run("profile add testdata/profiles/pprof/go-cpu-after.pb.gz --project shop --service classified")
        .exits(0);
    let server = Server::start(workspace, "");
    for mut request in sentry_requests_of_one_project().into_iter().take(12) {
        request["path"] = "/api/2/envelope/".into();
        server.replay("sentry", &request).is(200, "");
    }
    // The default project has one of the same logs.
    workspace.run(&format!("record e {}", at(1))).exits(0);
    workspace.pipe(b"work 1", "profile add -").exits(0);
    let [own, admin] =
        ["--project shop --scope write", "--scope admin --name ops"].map(|it| token(workspace, it));
    let delete = |flags: &str| workspace.run(&format!("project delete {flags} --server {}", server.url));

    delete(&format!("shop --yes --token {own}")).exits(2).says("scope `admin`");
    delete(&format!("default --yes --token {admin}")).exits(2).says("cannot be deleted");
    delete(&format!("shop --token {admin}")).exits(2).says("would delete project shop with its 12 runs");
    delete(&format!("shop --yes --token {admin}")).exits(0).says("Deleted project shop");
    Answer::to(server.post("/ingest?name=a", "a 1").bearer_auth(&own)).is(401, "revoked");
    assert_eq!(workspace.json("project deletions")["deletions"][0]["by"], "token 2 (ops)");
    for _ in ["at once", "after a rebuild"] {
        assert_eq!(workspace.shell("grep -rl classified .perftrail || true"), "");
        let verified = workspace.json("verify");
        assert_eq!(
            (&verified["records"], workspace.shell("ls .perftrail/archive/logs").lines().count()),
            (&1.into(), 1)
        );
        workspace.run("functions --project shop").exits(2).says("no project `shop`");
        assert_eq!(workspace.run("runs logs 13 e").exits(0).bytes, workspace.read("e"));
        workspace.run("rebuild").exits(0).says("1 run and 1 profile");
    }

    // Its name is free again, but no id of it ever is.
    workspace.run("project create other --id 2").exits(2).says("has been deleted");
    assert_eq!(workspace.json("project create shop")["id"], 3);
    save_a_step(workspace, "--project shop");
    assert_eq!(workspace.json("changes --project shop")["changes"][0]["id"], 2);
}

#[test]
fn a_deleted_project_leaves_nothing() {
    assert_a_deleted_project_leaves_nothing(&Workspace::new());
}

#[test]
fn a_copy_of_the_archive_follows_a_deletion() {
    let workspace = Workspace::new();
    workspace.run(&format!("record old.txt --project shop --tag team=classified {}", at(1))).exits(0);
    workspace.pipe(b"work 1", "profile add - --project shop").exits(0);
    for command in ["migrate archive copy", "project delete shop --yes", "migrate archive copy"] {
        workspace.run(command).exits(0);
    }
    workspace.run("rebuild --data restored --archive copy").exits(0).says("0 runs and 0 profiles");
    workspace.run("verify --data restored").exits(0);
    assert_eq!(workspace.shell("grep -rl classified copy restored || true"), "");
    assert_eq!(workspace.shell("find copy -name '*.zst'"), "");
}

#[test]
fn a_restore_says_which_deletions_it_undoes() {
    let workspace = Workspace::new();
    workspace.pipe(b"work 1", "profile add - --project shop").exits(0);
    workspace.run("migrate archive copy").exits(0);
    workspace.run("project delete shop --yes").exits(0);
    workspace.run("rebuild --archive copy").exits(0).says("1 profile of project shop were deleted");
}

#[test]
fn an_upload_that_is_under_way_does_not_bring_a_deleted_project_back() {
    let workspace = Workspace::new();
    workspace.run("project create shop").exits(0);
    let key = token(&workspace, "--project shop --scope ingest");
    let server = Server::start(&workspace, "");
    let mut stream = std::net::TcpStream::connect(&server.url[7..]).unwrap();
    write!(
        stream,
        "POST /api/v1/projects/shop/profiles HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n\
         Expect: 100-continue\r\nConnection: close\r\nContent-Length: 6\r\n\r\n"
    )
    .unwrap();
    // The server asks for the body once it has checked the key.
    assert!(stream.read(&mut [0; 100]).unwrap() > 0);
    workspace.run("project delete shop --yes").exits(0);
    stream.write_all(b"work 1").unwrap();
    assert_ne!(std::io::read_to_string(stream).unwrap().get(9..12), Some("200"));
    assert_eq!(rows(&workspace.json("project list")["projects"]).len(), 1);
}

#[test]
fn a_profile_from_the_future_is_refused() {
    let workspace = Workspace::new();
    let in_hours = |hours| jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours);
    workspace
        .pipe(b"work 1", &format!("profile add - --at {}", in_hours(365 * 24)))
        .exits(2)
        .says("correct the wrong clock");
    workspace.pipe(b"work 2", &format!("profile add - --at {}", in_hours(14))).exits(0);
    let mut message = crate::consume::message(1);
    message["timestamp"] = in_hours(48).as_second().into();
    workspace.pipe(message.to_string().as_bytes(), "consume -").exits(2).says("correct the wrong clock");
    assert_eq!(workspace.json("functions")["profiles"], 1);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_clock_that_is_a_year_ahead_deletes_nothing() {
    let workspace = Workspace::new();
    let now = jiff::Timestamp::now().as_second();
    for day in 1..=6 {
        let flags = format!(
            "--repository shop --branch main --commit c{day} --commit-time {0} --run-time {0}",
            now - (7 - day) * 86_400
        );
        workspace.run(&format!("record old.txt {flags}")).exits(0);
    }
    workspace.pipe(b"work 1", "profile add - --retention-days 90").exits(0);
    workspace.write("other.folded", "work 2");
    let ahead = |arguments: &str| {
        Outcome::of(
            workspace
                .command(arguments)
                .env("LD_PRELOAD", setting("TEST_LIBFAKETIME"))
                .env("FAKETIME", "+365d"),
        )
    };
    let profiles = |outcome: Outcome| outcome.json()["profiles"].clone();
    assert_eq!(profiles(ahead("functions --format json")), 1);
    assert_eq!(ahead("changes --format json").json()["changes"][0]["kind"], "quiet");
    ahead("rebuild").exits(0).says("1 profile");
    ahead("changes").exits(0);
    ahead("profile add other.folded").exits(0).says("of 365 days").says("profile expire --yes");
    ahead("profile expire").exits(2).says("1 profile would be deleted");
    assert_eq!((profiles(workspace.run("functions --format json")), records(&workspace)), (2.into(), 2));
    assert_eq!(workspace.json("changes")["changes"], Value::Array(Vec::new()));

    ahead("profile expire --yes").exits(0).says("Deleted 1 profile");
    assert_eq!(records(&workspace), 1);
}
