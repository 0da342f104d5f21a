//! `measure` without a command, in a fresh project of each harness that it knows.

use std::process::Command;

use serde_json::Value;

use crate::server::{Answer, Server};
use crate::support::{Outcome, Workspace, number, repository, rows};

/// What the toolchains need to find their caches and libraries.
const VARIABLES: [&str; 5] = ["HOME", "CARGO_HOME", "RUSTUP_HOME", "CGO_ENABLED", "CMAKE_PREFIX_PATH"];

/// A repository with a copy of one of `testdata/projects`. Each harness's has `checkout` and `total`.
struct Project(Workspace);

impl Project {
    fn new(name: &str) -> Self {
        let workspace = Workspace::with_git();
        workspace.write(".git/info/exclude", "/old.txt\n/new.txt\n/testdata\n/kept\n.perftrail\n");
        let files = repository("testdata/projects").join(name).join(".");
        Outcome::of(workspace.program("cp").arg("-R").arg(files).arg(".")).exits(0);
        workspace.commit();
        Self(workspace)
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = String::from_utf8(self.0.read(file)).unwrap();
        assert!(text.contains(old), "`{old}` is not in {file}");
        self.0.write(file, text.replace(old, new));
    }

    fn measure(&self, flags: &str) -> Outcome {
        Outcome::of(&mut self.command(flags))
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = self.0.command(&format!("measure {flags}"));
        with_toolchains(&mut command);
        command
    }
}

fn with_toolchains(command: &mut Command) -> &mut Command {
    command.envs(VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
}

/// The result in `unit` of the benchmark whose name holds `word`, in any case.
#[track_caller]
fn result(outcome: &Outcome, word: &str, unit: &str) -> Value {
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let is_wanted =
        |row: &&Value| row["name"].to_string().to_lowercase().contains(word) && row["unit"] == unit;
    rows(&report["results"]).iter().find(is_wanted).unwrap_or_else(|| panic!("no {word} in {report}")).clone()
}

#[track_caller]
fn assert_plain_measure_names_the_cause(name: &str, source: &str) {
    let project = Project::new(name);
    project.edit(source, " = 10", " = 30");
    let outcome = project.measure("").exits(1).says(&format!("Using --harness {name}"));
    let regressed = outcome.stdout.split("\n\n").find(|table| table.starts_with("Regressed")).unwrap();
    let regressed = regressed.to_lowercase();
    assert!(
        regressed.contains("checkout") && regressed.contains("checksum"),
        "{regressed}\n{}",
        outcome.stderr
    );
    assert!(!regressed.contains("(all)"), "{regressed}");
    assert!(!outcome.stdout.contains("/perftrail-"), "{}", outcome.stdout);
}

#[test]
#[ignore = "needs Go"]
fn a_slowdown_in_go_is_caught_with_its_cause() {
    assert_plain_measure_names_the_cause("go", "basket.go");
}

#[test]
#[ignore = "needs to fetch Criterion, and perf"]
fn a_slowdown_in_criterion_is_caught_with_its_cause() {
    assert_plain_measure_names_the_cause("criterion", "src/lib.rs");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_slowdown_in_pytest_is_caught_with_its_cause() {
    assert_plain_measure_names_the_cause("pytest", "basket.py");
}

#[test]
#[ignore = "needs CMake, Google Benchmark and perf"]
fn a_slowdown_in_google_benchmark_is_caught_with_its_cause() {
    assert_plain_measure_names_the_cause("google-benchmark", "basket.cc");
}

#[test]
#[ignore = "needs Go, CMake, Google Benchmark and valgrind"]
fn counting_instructions_shows_a_small_slowdown_with_its_cause() {
    for (name, source) in [("go", "basket.go"), ("google-benchmark", "basket.cc")] {
        let project = Project::new(name);
        project.edit(source, " = 10", " = 11");
        let outcome =
            project.measure("--mode instructions --format json").exits(1).says("does not see waiting");
        let [slowed, untouched] = ["checkout", "total"].map(|word| result(&outcome, word, "instructions/op"));
        assert!(
            slowed["verdict"] == "regressed" && slowed["cause"].to_string().contains("checksum"),
            "{slowed}"
        );
        assert!((1.02..1.05).contains(&number(&slowed["ratio"])), "{slowed}");
        assert!((number(&untouched["ratio"]) - 1.0).abs() < 0.01, "{untouched}");
    }
}

#[test]
#[ignore = "needs Go and pytest-benchmark"]
fn a_bisection_with_a_harness_names_the_commit_and_the_function() {
    for (name, source) in [("go", "basket.go"), ("pytest", "basket.py")] {
        let project = Project::new(name);
        project.0.commit();
        project.edit(source, " = 10", " = 30");
        let slow = project.0.commit();
        project.0.commit();
        let mut command = project.0.command("bisect HEAD~3..HEAD --filter (?i)checkout --format json");
        let culprit = &Outcome::of(with_toolchains(&mut command)).json()["culprits"][0];
        assert_eq!(
            (&culprit["commit"], &culprit["cause"]["file"]),
            (&slow.into(), &source.into()),
            "{culprit}"
        );
        assert!(!rows(&culprit["cause"]["lines"]).is_empty(), "{culprit}");
        assert!(culprit["cause"]["hunk"].to_string().contains(" = 30"), "{culprit}");
    }
}

/// Each build starts from a copy of the bad end's, which by then has its programs in every layout.
#[test]
#[ignore = "needs to fetch Criterion"]
fn a_bisection_with_criterion_confirms_each_commit_in_its_own_layouts() {
    let project = Project::new("criterion");
    project.0.commit();
    project.edit("src/lib.rs", " = 10", " = 30");
    let slow = project.0.commit();
    let mut command = project.0.command("bisect HEAD~2..HEAD --filter checkout --format json");
    let culprit = &Outcome::of(with_toolchains(&mut command)).json()["culprits"][0];
    assert_eq!((&culprit["commit"], &culprit["results"][0]["verdict"]), (&slow.into(), &"regressed".into()));
}

#[test]
#[ignore = "needs Go"]
fn waiting_and_lost_parallelism_are_measured_in_turns() {
    let project = Project::new("go");
    let waits = "package basket\nimport \"time\"\nconst pause = 0\n\
        func Fetch() { Checkout(make([]uint64, 9000)); time.Sleep(pause * time.Millisecond) }\n";
    project.0.write("fetch.go", waits);
    let benchmarks = "package basket\nimport \"testing\"\n\
        func BenchmarkFetch(b *testing.B) { for b.Loop() { Fetch() } }\n\
        func BenchmarkShared(b *testing.B) {\n\
            b.RunParallel(func(pb *testing.PB) { for pb.Next() { Checkout(prices) } })\n}\n";
    project.0.write("fetch_test.go", benchmarks);
    project.0.commit();
    project.edit("fetch.go", "pause = 0", "pause = 5");
    let outcome = project.measure("--filter Fetch|Shared --budget 20s --format json").exits(1);
    assert_eq!(result(&outcome, "fetch", "sec/op")["verdict"], "regressed");
    outcome.says("runs in turns, since it waits").says("runs in turns, since it runs in parallel");
}

#[test]
#[ignore = "needs Go"]
fn new_and_edited_benchmarks_run_on_both_sides_where_they_build() {
    let project = Project::new("go");
    project.edit("basket_test.go", "500)", "5000)");
    project.0.write("tax.go", "package basket\nfunc Tax() uint64 { return total(make([]uint64, 9)) }\n");
    for (file, name, call) in
        [("again_test.go", "Again", "Checkout(prices)"), ("tax_test.go", "Tax", "Tax()")]
    {
        let benchmark = format!("func Benchmark{name}(b *testing.B) {{ for b.Loop() {{ {call} }} }}");
        project.0.write(file, format!("package basket\nimport \"testing\"\n{benchmark}\n"));
    }
    let outcome = project.measure("--budget 0 --threshold 100 --format json").exits(0);
    assert_eq!(result(&outcome, "tax", "sec/op")["verdict"], "added");
    for word in ["again", "checkout"] {
        assert!(
            (0.5..2.0).contains(&number(&result(&outcome, word, "sec/op")["ratio"])),
            "{}",
            outcome.stdout
        );
    }
    outcome.says("does not build with the experiment's tax_test.go");
}

#[test]
#[ignore = "needs Go"]
fn a_benchmark_that_fails_is_a_result_and_the_others_go_on() {
    let project = Project::new("go");
    project.edit("basket.go", "checksum(prices) + total", "checksum(prices[:9000]) + total");
    let outcome = project.measure("--budget 0 --format json").exits(3).says("out of range");
    assert!(outcome.stdout.contains(r#""failed""#), "{}", outcome.stdout);
    assert_eq!(result(&outcome, "total", "sec/op")["baseline"]["n"], 6);
}

#[test]
#[ignore = "needs Go"]
fn a_panic_that_go_exits_before_printing_is_still_a_failure() {
    let project = Project::new("go-lost-panic");
    project.edit("basket.go", "isBroken = false", "isBroken = true");
    let outcome = project.measure("--budget 0 --format json").exits(3).says("the till is empty");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    for name in ["Loop", "Plain", "Nested"] {
        let has_failed = |row: &Value| row["verdict"] == "failed" && row["name"].to_string().contains(name);
        assert!(rows(&report["results"]).iter().any(has_failed), "{name}: {report}");
    }
}

#[test]
#[ignore = "needs Go"]
fn a_duet_gives_the_ratio_but_only_runs_alone_give_the_kept_times() {
    let project = Project::new("go");
    project.edit("basket.go", " = 10", " = 30");
    let outcome = project
        .measure("--filter Checkout --budget 0 --output kept --format json")
        .exits(1)
        .says("runs in duets");
    let log: Value =
        serde_json::from_slice(&project.0.read("kept/experiment/perftrail-measure.json")).unwrap();
    let series = &log["benchmarks"][0]["series"][0];
    let mut alone: Vec<_> = rows(&series["values"]).iter().map(number).collect();
    alone.sort_by(f64::total_cmp);
    assert!(alone.len() == 6 && rows(&series["duets"]).len() >= 6, "{series}");

    let measured = result(&outcome, "checkout", "sec/op");
    assert!(
        (number(&measured["experiment"]["median"]) / f64::midpoint(alone[2], alone[3]) - 1.0).abs() < 1e-9
    );
    let compared = project.0.run("compare kept/baseline kept/experiment --format json");
    assert_eq!(result(&compared, "checkout", "sec/op"), measured);

    let commits = "--repository shop --branch main --commit new --baseline-commit old";
    let save = format!("compare kept/baseline kept/experiment --save {commits} --commit-time 2026-01-01");
    project.0.run(&save).exits(0);
    let server = Server::start(&project.0, "");
    let [pkg, name] = ["pkg", "name"].map(|key| measured[key].as_str().unwrap());
    let samples = server.get(&format!("/projects/1/samples?run=1&pkg={pkg}&name={name}&unit=sec/op"));
    Answer::to(samples).is(200, "<h2>Duets</h2>").is(200, "<h2>Each side alone</h2>");
}

#[test]
#[ignore = "needs Go"]
fn a_filter_finds_sub_benchmarks_on_any_number_of_cores() {
    let project = Project::new("go");
    for cores in ["1", "3"] {
        let mut command = project.command("--filter Checkout|all --budget 0 --threshold 100 --format json");
        let outcome = Outcome::of(command.env("GOMAXPROCS", cores)).exits(0);
        for word in ["checkout", "total"] {
            assert_eq!(result(&outcome, word, "sec/op")["name"].to_string().contains("-3"), cores == "3");
        }
    }
}

#[test]
#[ignore = "needs pytest-benchmark, pytest-cov and pytest-xdist"]
fn skips_coverage_and_workers_of_a_pytest_project_fail_nothing() {
    let project = Project::new("pytest");
    project.0.write("pytest.ini", "[pytest]\naddopts = -n 2 --cov=basket --cov-fail-under=100\n");
    project.edit("test_basket.py", "def test_checkout", "@pytest.mark.skip\ndef test_checkout");
    project.0.commit();
    let outcome = project.measure("--budget 0 --threshold 100 --format json").exits(0).says("skips itself");
    assert!(result(&outcome, "total", "sec/op")["ratio"].is_number() && !outcome.stdout.contains("checkout"));
}

#[test]
fn a_baseline_that_fails_late_keeps_its_rounds() {
    let workspace = Workspace::with_git();
    workspace.write("work.sh", "echo >> runs; sleep 0.02; [ $(wc -l < runs) -lt 8 ]\n");
    workspace.commit();
    workspace.write("work.sh", "sleep 0.1\n");
    let outcome = workspace.run("measure --harness command --format json -- sh work.sh").exits(3);
    assert_eq!(result(&outcome.says("the baseline failed"), "work", "sec/op")["verdict"], "inconclusive");
}

#[test]
fn any_program_can_be_timed() {
    let workspace = Workspace::with_git();
    workspace.write("work.sh", "sleep 0.01\n");
    workspace.commit();
    workspace.write("work.sh", "sleep 0.3\n");
    let outcome = workspace.run("measure --harness command --format json -- sh work.sh").exits(1);
    assert!(number(&result(&outcome, "sh work.sh", "sec/op")["experiment"]["median"]) >= 0.3);
}

#[test]
fn a_folder_without_a_known_harness_is_told_the_other_ways() {
    let workspace = Workspace::with_git();
    workspace.commit();
    workspace.run("measure").exits(2).says("--harness command -- PROGRAM");
}
