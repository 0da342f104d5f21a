//! Kills, full and read-only disks, damaged indexes and slow clients.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::history::at;
use crate::server::{Answer, Server};
use crate::support::{Outcome, Workspace, rows};

const ADD: &str = "/api/v1/projects/1/profiles";

/// Its number is its size, so that examples tell which profiles are there.
fn profile(number: u32) -> String {
    format!("main;work {number}\n")
}

/// The numbers of the stored profiles and runs, each as often as it is there.
fn stored(workspace: &Workspace) -> [Vec<u32>; 2] {
    let numbers = |list: &Value, number: fn(&Value) -> Option<u32>| {
        let mut all = Vec::from_iter(rows(list).iter().map(|row| number(row).unwrap()));
        all.sort_unstable();
        all
    };
    [
        numbers(
            &workspace.json("examples work")["examples"],
            |example| Some(example["sum"].as_u64()? as u32),
        ),
        numbers(&workspace.json("runs")["runs"], |run| run["metadata"]["commit"].as_str()?[1..].parse().ok()),
    ]
}

fn with_data() -> Workspace {
    let workspace = Workspace::new();
    workspace.run(&format!("record old.txt {}", at(1))).exits(0);
    workspace.pipe(profile(1).as_bytes(), "profile add -").exits(0);
    workspace
}

/// `TEST_KILLS` sets the number of moments.
#[test]
fn kills_lose_nothing_that_was_acknowledged_and_double_nothing() {
    let workspace = with_data();
    let kills = std::env::var("TEST_KILLS").map_or(12, |kills| kills.parse().unwrap());
    // The next number of each writer. What was cut off is sent again, as senders do.
    let mut next = [2, 1_000_000, 2_000_000, 3_000_000, 2, 100_000];
    let mut random = fastrand::Rng::with_seed(1);
    let firsts = next;
    for _ in 0..kills {
        let server = Server::start(&workspace, "");
        let is_over = AtomicBool::new(false);
        let url = server.url.clone();
        let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let command = |arguments: String| {
            let mut child = workspace.command(&arguments).spawn().unwrap();
            while child.try_wait().unwrap().is_none() {
                if is_over.load(Ordering::SeqCst) {
                    child.kill().unwrap()
                } else {
                    std::thread::sleep(Duration::from_micros(200))
                }
            }
            let outcome = Outcome::from(child.wait_with_output().unwrap());
            assert!(
                outcome.code.is_none_or(|code| code == 0)
                    || is_over.load(Ordering::SeqCst) && arguments.contains("--server"),
                "{}",
                outcome.stderr
            );
            outcome.code == Some(0)
        };
        let write = |writer: usize, number: u32| match writer {
            0..3 => http
                .post(format!("{url}{ADD}"))
                .body(profile(number))
                .send()
                .inspect(|answer| assert_eq!(answer.status(), 200))
                .is_ok(),
            3 => {
                workspace.write("own.folded", profile(number));
                command("profile add own.folded".to_owned())
            }
            4 => command(format!("record old.txt {}", at(number))),
            _ => command(format!("record old.txt --server {url} {}", at(number))),
        };
        std::thread::scope(|scope| {
            for (writer, number) in next.iter_mut().enumerate() {
                let write = &write;
                scope.spawn(move || {
                    while write(writer, *number) {
                        *number += 1
                    }
                });
            }
            std::thread::sleep(Duration::from_micros(random.u64(..400_000)));
            is_over.store(true, Ordering::SeqCst);
            drop(server);
        });
        for (found, writers) in stored(&workspace).into_iter().zip([0..4, 4..6]) {
            let acknowledged = Vec::from_iter(
                [1].into_iter().chain(writers.clone().flat_map(|writer| firsts[writer]..next[writer])),
            );
            let mut found = found;
            // The one write of each that was under way may be there, once.
            for writer in writers {
                if let Some(place) = found.iter().position(|number| *number == next[writer]) {
                    found.remove(place);
                }
            }
            assert_eq!(found, acknowledged);
        }
    }
    assert!(next.iter().zip(firsts).all(|(next, first)| *next > first), "{next:?}");
    let before = stored(&workspace);
    workspace.run("rebuild").exits(0);
    assert_eq!(stored(&workspace), before);
}

#[test]
fn a_full_disk_is_an_error_and_the_write_can_be_repeated() {
    let workspace = with_data();
    workspace.write("own.folded", profile(2));
    let mut refusals = 0;
    // A limit on the size of files fails each write as a full disk does, at ever later steps.
    for blocks in [0, 1, 8, 64, 100, 200, 400] {
        for arguments in [format!("record new.txt {}", at(2)), "profile add own.folded".to_owned()] {
            let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {arguments}");
            let outcome =
                Outcome::of(workspace.program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_perftrail")]));
            if outcome.code != Some(0) {
                outcome.exits(2).says("free space");
                refusals += 1;
            }
        }
    }
    workspace.run(&format!("record new.txt {}", at(2))).exits(0);
    workspace.run("profile add own.folded").exits(0);
    assert_eq!((stored(&workspace), refusals >= 4), ([vec![1, 2], vec![1, 2]], true));
}

#[test]
fn a_read_only_folder_is_named() {
    let workspace = with_data();
    // Another user may not reach the build folder.
    std::fs::copy(env!("CARGO_BIN_EXE_perftrail"), workspace.path("perftrail")).unwrap();
    let shell = |script: &str| Outcome::of(workspace.program("sh").args(["-c", script])).exits(0).stdout;
    let is_root = shell("chmod a+rx . && chmod -R a-w .perftrail && id -u").trim() == "0";
    let mut command = workspace.program("sh");
    command.args(["-c", &format!("./perftrail record new.txt {}", at(2))]);
    let outcome = Outcome::of(if is_root { command.uid(65534) } else { &mut command });
    shell("chmod -R u+w .perftrail");
    outcome.exits(2).says(".perftrail").says("permissions");
    assert_eq!(stored(&workspace), [vec![1], vec![1]]);
}

#[test]
fn a_damaged_index_is_named_and_rebuilt() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.fill(7),
        |bytes| bytes[8192..].fill(7),
        |bytes| bytes.truncate(20_000),
        |bytes| bytes[200..8192].fill(0),
    ];
    for (file, query) in [("index.sqlite", "runs"), ("profiles.sqlite", "functions")] {
        for damage in damages {
            let workspace = with_data();
            let name = format!(".perftrail/{file}");
            let mut bytes = workspace.read(&name);
            damage(&mut bytes);
            workspace.write(&name, bytes);
            workspace.run(query).exits(2).says("perftrail rebuild");
            workspace.run("rebuild").exits(0);
            assert_eq!(stored(&workspace), [vec![1], vec![1]]);
        }
    }
}

#[test]
#[ignore = "waits for the server's timeouts"]
fn slow_clients_hold_up_nobody_and_are_cut_off() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let start = |text: &str| {
        let mut stream = std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream
            .write_all(text.as_bytes())
            .and_then(|()| stream.set_read_timeout(Some(Duration::from_secs(200))))
            .unwrap();
        stream
    };
    let mut heads = Vec::from_iter((0..300).map(|_| start("GET /healthz HTTP/1.1\r\nHost: loc")));
    let mut bodies = Vec::from_iter((0..100).map(|_| {
        start(&format!("POST {ADD} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nmain"))
    }));
    Answer::to(server.post(ADD, profile(1))).is(200, "");
    let mut answer = String::new();
    heads[0].read_to_string(&mut answer).and_then(|_| bodies[0].read_to_string(&mut answer)).unwrap();
    assert!(answer.contains("limit of 120 s"), "{answer}");
}
