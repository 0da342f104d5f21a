//! Publishing through the v2 API, against a stand-in.

use crate::stand_in::{Reply, StandIn, TOKEN};
use crate::support::{METADATA, Outcome, Workspace, gzip, timings};

fn flags(server: &StandIn) -> String {
    format!("--influx-host {} --influx-token {TOKEN}", server.url)
}

/// A field or the timestamp of the point for `Slow`.
fn of_slow(lines: &str, field: &str) -> String {
    let line = lines.lines().rfind(|line| line.contains("name=Slow")).unwrap();
    let after = if field == "time" { line.rsplit_once(' ') } else { line.split_once(&format!(",{field}=")) };
    after.unwrap().1.split([',', ' ']).next().unwrap().to_owned()
}

#[test]
fn publishing_comes_before_the_gate_and_sends_what_format_influx_prints() {
    let workspace = Workspace::new();
    let server = StandIn::start(|number, _| if number == 0 { Reply::DropConnection } else { Reply::Accept });
    let compare =
        format!("compare old.txt new.txt {METADATA} --run-time 2026-01-02 --threshold 5 {}", flags(&server));
    let printed =
        workspace.run(&format!("{compare} --format influx")).exits(1).says("nothing was sent").stdout;
    let outcome = workspace.run(&compare).exits(1).says("Published 2 points");
    assert_eq!(server.accepted(), printed.lines().collect::<Vec<_>>());
    assert!(!outcome.stderr.contains(TOKEN));
}

#[test]
fn a_failed_publish_exits_2_and_can_be_repeated() {
    let workspace = Workspace::new();
    let refusing = StandIn::start(|_, _| Reply::Refuse(400, "", r#"{"message":"retention ended"}"#));
    let outcome = workspace
        .run(&format!("compare old.txt new.txt --save {METADATA} --threshold 5 {}", flags(&refusing)));
    outcome.exits(2).says("retention ended. 0 of 2 points arrived").says("perftrail influx push 1");
    workspace.run(&format!("influx push {}", flags(&refusing))).exits(2).says("stopped at run 1");

    let server = StandIn::start(|_, _| Reply::Accept);
    workspace.run(&format!("influx push 1 {}", flags(&server))).exits(0);
    assert_eq!(
        server.accepted(),
        workspace.run("runs show 1 --format influx").stdout.lines().collect::<Vec<_>>()
    );

    workspace.run("runs retract 1").exits(0);
    workspace.run(&format!("influx push 1 {}", flags(&server))).exits(2).says("is retracted");
    workspace.run(&format!("influx push {}", flags(&server))).exits(2).says("no runs to publish");
}

#[test]
fn bad_settings_are_refused_without_showing_secrets() {
    let workspace = Workspace::new();
    for (flags, message) in [
        ("--influx-token hunter2", "--influx-host is not"),
        ("--influx-host localhost:1", "must be a URL"),
        ("--influx-host http://me:hunter2@127.0.0.1:1", "credentials in --influx-token"),
        ("--influx-host http://127.0.0.1:1 --influx-database perf --influx-token hunter2", "USER:PASSWORD"),
    ] {
        assert!(
            !workspace
                .run(&format!("compare old.txt new.txt {METADATA} {flags}"))
                .exits(2)
                .says(message)
                .stderr
                .contains("hunter2")
        );
    }
    assert!(
        !Outcome::of(workspace.command("compare --help").env("PERFTRAIL_INFLUX_TOKEN", "hunter2"))
            .exits(0)
            .stdout
            .contains("hunter2")
    );
}

#[test]
fn a_rerun_is_pooled_and_another_comparison_moves_on() {
    let workspace = Workspace::new();
    let save = |experiment: &str, metadata: &str| {
        workspace
            .run(&format!("compare old.txt {experiment} --save --format influx {metadata}"))
            .exits(0)
            .stdout
    };
    let first = save("new.txt", METADATA);
    assert_eq!(
        [of_slow(&first, "time"), of_slow(&first, "experiment-median")],
        ["1767225600000000000", "0.00000012"]
    );

    workspace.write("rerun.txt", "pkg: shop\n".to_owned() + &timings("Slow", 140));
    let pooled = save("rerun.txt", METADATA);
    assert_eq!(of_slow(&pooled, "time"), "1767225600000000000");
    assert!(
        (of_slow(&pooled, "experiment-median").parse::<f64>().unwrap() - 130e-9).abs() < 1e-9,
        "{pooled}"
    );
    // The shared baseline counts once: 10 against 20 samples, without overlap.
    assert!((of_slow(&pooled, "p").parse::<f64>().unwrap() * 30_045_015.0 - 2.0).abs() < 1e-6, "{pooled}");

    workspace.write("both.gz", gzip(&[workspace.read("new.txt"), workspace.read("rerun.txt")].concat()));
    assert_eq!(of_slow(&save("both.gz", METADATA), "p"), of_slow(&pooled, "p"));

    assert_eq!(of_slow(&save("new.txt", &METADATA.replace("c1", "c0")), "time"), "1767225600000000001");
    assert_eq!(of_slow(&save("new.txt", &METADATA.replace("c2", "c3")), "time"), "1767225600000000002");
    assert_eq!(of_slow(&save("new.txt", &METADATA.replace("main", "next")), "time"), "1767225600000000000");

    for id in 2..=4 {
        workspace.run(&format!("runs retract {id}")).exits(0);
    }
    // The corrected comparison replaces the retracted one's points.
    assert_eq!(of_slow(&save("new.txt", &METADATA.replace("c1", "c9")), "time"), "1767225600000000001");
    assert_eq!(workspace.run("runs show 1 --format influx").stdout, first);
}

#[test]
fn what_cannot_be_published_or_queried_is_said_once() {
    let workspace = Workspace::new();
    workspace.write(
        "a.txt",
        "BenchmarkA#00 1 0 x\nBenchmarkA#01 1 0 x\nBenchmarkHuge 1 1e-300 x\nBenchmarkOld 1 1 x",
    );
    workspace.write("b.txt", "BenchmarkA#00 1 0 x\nBenchmarkA#01 1 5 x\nBenchmarkHuge 1 1e300 x");
    let outcome = workspace.run(&format!("compare a.txt b.txt {METADATA} --format influx")).exits(0);
    let outcome = outcome
        .says("cannot query 2 names, such as `A#00`")
        .says("not finite, such as `Huge x`")
        .says("1 result that only one side has");
    let lines: Vec<_> = outcome.stdout.lines().collect();
    assert!(
        lines.len() == 2
            && lines[0].contains(" low=1,center=1,high=1,")
            && lines[1].contains(" low=6,center=6,high=6,"),
        "{lines:?}"
    );
    assert!(!outcome.stdout.contains("pkg="));
}
