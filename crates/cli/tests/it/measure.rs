//! `measure`, on scripts that print their timings, so that nothing depends on the machine's speed.

use crate::server::{Answer, Server};
use crate::support::{Outcome, Workspace, eventually, number, rows};

/// Prints `level` with a little noise that differs between processes.
const SCRIPT: &str =
    "echo \"BenchmarkSlow 1 $(cat level)$(($$ % 10)) ns/op\"; echo 'BenchmarkSame 1 50 ns/op'\n";

fn project(script: &str) -> Workspace {
    let workspace = Workspace::with_git();
    workspace.write("bench.sh", script);
    workspace.write("level", "1000");
    workspace.commit();
    workspace
}

fn measure(workspace: &Workspace, arguments: &[&str]) -> std::process::Command {
    std::fs::create_dir_all(workspace.path(".git/scratch")).unwrap();
    let mut command = workspace.command("measure");
    command
        .args(arguments)
        .env("TMPDIR", workspace.path(".git/scratch"))
        .env("MARK", workspace.path("mark.txt"));
    command
}

#[track_caller]
fn assert_clean(workspace: &Workspace) {
    assert_eq!(workspace.git("worktree list").lines().count(), 1);
    assert_eq!(workspace.path(".git/scratch").read_dir().unwrap().count(), 0);
    if let Ok(id) = std::fs::read_to_string(workspace.path("mark.txt")) {
        // Nobody may have reaped it yet.
        let state = || Outcome::of(workspace.program("ps").args(["-o", "stat=", "-p", id.trim()])).stdout;
        eventually("the command's child has ended", || {
            state().trim().is_empty() || state().trim().starts_with('Z')
        });
    }
}

#[test]
fn uncommitted_changes_are_measured_against_the_merge_base_and_left_alone() {
    let workspace = project(SCRIPT);
    let base = workspace.git("rev-parse HEAD");
    workspace.git("branch feature");
    workspace.write("level", "5000");
    workspace.commit();
    workspace.git("checkout --quiet feature");
    workspace.write("level", "1200");
    workspace.write("untracked", "");
    let status = workspace.git("status --short");
    let build = "echo built >> \"$MARK.txt\"; cp bench.sh built.sh";
    let flags = ["--format=json", "--output=kept.txt", "--build", build, "--", "sh", "built.sh"];
    let outcome = Outcome::of(&mut measure(&workspace, &flags)).exits(1).says("uncommitted changes");
    let found: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(found["metadata"]["baseline_commit"], base);
    let slow = rows(&found["results"]).iter().find(|row| row["name"] == "Slow").unwrap();
    assert!(slow["verdict"] == "regressed" && (number(&slow["ratio"]) - 1.2).abs() < 0.002, "{slow}");
    assert_eq!(
        (workspace.read("mark.txt.txt"), workspace.git("status --short")),
        (b"built\nbuilt\n".to_vec(), status)
    );
    assert_eq!(workspace.json("compare kept.txt/baseline kept.txt/experiment")["results"], found["results"]);
    assert_clean(&workspace);
}

#[test]
fn only_the_undecided_get_more_rounds() {
    // In the experiment, Noisy is slower and faster in turns.
    let script = "echo >> rounds; n=$(wc -l < rounds)\necho \"BenchmarkNoisy 1 $((2000 + (n % 2 * 2 - 1) * ($(cat level) - 1000))) ns/op\"\n\
        [ \"$1\" = Noisy ] || echo 'BenchmarkSteady 1 50 ns/op'\n";
    let workspace = project(script);
    workspace.write("level", "1500");
    let run = |flags: &[&str]| {
        Outcome::of(measure(&workspace, flags).args(["--", "sh", "bench.sh", "{undecided}"]))
    };
    let rounds =
        |found: &serde_json::Value| [0, 1].map(|row| number(&found["results"][row]["baseline"]["n"]));

    let hurried = run(&["--format=json", "--budget=0"]).says("neither shown nor ruled out").json();
    assert_eq!((rounds(&hurried), &hurried["results"][0]["verdict"]), ([6.0, 6.0], &"inconclusive".into()));
    for format in ["--format=markdown", "--format=junit"] {
        let report = run(&[format, "--budget=0"]).exits(0).stdout;
        assert!(report.contains("needs about") && !report.contains("passed"), "{report}");
    }
    run(&["--budget=0", "--fail-on=inconclusive"]).exits(3);

    let patient = run(&["--format=json", "--threshold=15"]).json();
    assert!(rounds(&patient)[0] > 20.0 && rounds(&patient)[1] == 6.0, "{patient}");
    assert_eq!(patient["summary"]["unchanged"], 2);
}

#[test]
fn refusing_the_undecided_refuses_a_regression_too() {
    let workspace = project(SCRIPT);
    workspace.write("level", "1500");
    Outcome::of(&mut measure(&workspace, &["--fail-on=inconclusive", "--", "sh", "bench.sh"])).exits(1);
}

#[test]
fn an_editable_python_install_runs_each_sides_own_code() {
    let workspace = Workspace::with_git();
    let script = "import json, os, shop\njson.dump([{'name': 'a', 'unit': 'ms', 'value': shop.LEVEL + os.getpid() % 7}], open('out.json', 'w'))\n";
    workspace.write("tests/bench.py", script);
    workspace.write("src/shop.py", "LEVEL = 1000\n");
    workspace.write(".gitignore", ".venv\n__pycache__\n");
    workspace.commit();
    workspace.write("src/shop.py", "LEVEL = 2000\n");
    Outcome::of(workspace.program("python3").args(["-m", "venv", "--without-pip", ".venv"])).exits(0);
    let python = workspace.path(".venv/bin/python");
    let packages = Outcome::of(
        workspace
            .program(python.to_str().unwrap())
            .args(["-c", "import site; print(site.getsitepackages()[0])"]),
    )
    .stdout;
    // The two ways in which installers do it: a path, and a hook.
    let hook = format!(
        "import sys, importlib.util as u; sys.meta_path.append(type('F', (), {{'find_spec': lambda name, *_, u=u: u.spec_from_file_location(name, '{}') if name == 'shop' else None}}))",
        workspace.path("src/shop.py").display()
    );
    for install in [workspace.path("src").display().to_string(), hook] {
        workspace.write(&format!("{}/shop.pth", packages.trim()), install);
        let outcome = Outcome::of(&mut measure(
            &workspace,
            &["--results=out.json", "--", python.to_str().unwrap(), "tests/bench.py"],
        ))
        .exits(1);
        assert!(outcome.stdout.contains("1 regressed"), "{}", outcome.stdout);
    }
}

#[test]
fn profiles_of_both_sides_name_the_cause() {
    let workspace = project(SCRIPT);
    workspace.write("level", "1500");
    let profile = "printf 'main;parse 500\\nmain;tax %s\\n' $(($(cat level) - 500)) > {profile}";
    let outcome = Outcome::of(&mut measure(
        &workspace,
        &["--format=markdown", "--profile", profile, "--", "sh", "bench.sh"],
    ))
    .exits(1);
    assert!(outcome.stdout.contains("tax (100%)"), "{}", outcome.stdout);
}

#[test]
fn a_saved_measurement_shows_its_hunk_in_the_dashboard_and_in_its_report() {
    let workspace = project(SCRIPT);
    workspace.write("tax.py", "def tax():\n    return 1\n");
    workspace.commit();
    workspace.write("level", "1500");
    workspace.write("tax.py", "def tax():\n    return slow_rate()\n");
    workspace.commit();
    let profile = "printf 'main;parse 500\\nmain;tax (tax.py:2) %s\\n' $(($(cat level) - 500)) > {profile}";
    let arguments = ["--save", "--baseline=HEAD~1", "--profile", profile, "--", "sh", "bench.sh"];
    Outcome::of(&mut measure(&workspace, &arguments)).exits(1);
    let server = Server::start(&workspace, "");
    Answer::to(server.get("/projects/1/compare?run=1")).is(200, "+     return slow_rate()");
    let report = workspace.run("runs show 1 --format html").exits(0).stdout;
    assert!(report.contains("+     return slow_rate()"), "{report}");
}

#[test]
fn failures_show_the_output_and_leave_nothing_behind() {
    let workspace =
        project("echo hello; setsid sleep 600 & echo $! > \"$MARK\"; [ \"$1\" = quick ] || wait\n");
    let cases: [(&[&str], &str); 5] = [
        (&["--build", "echo hello >&2; exit 4", "--", "true"], "the baseline's build failed"),
        (&["--", "sh", "bench.sh", "quick"], "give --results"),
        (&["--results=out.json", "--", "sh", "bench.sh", "quick"], "did not write out.json"),
        (&["--timeout=1s", "--", "sh", "bench.sh"], "raise --timeout"),
        (&["--", "sh", "-c", "echo hello; exit 7"], "exit status: 7"),
    ];
    for (arguments, message) in cases {
        Outcome::of(&mut measure(&workspace, arguments)).exits(2).says(message).says("\n    hello");
        assert_clean(&workspace);
    }
    Outcome::of(&mut measure(&workspace, &["--results=../up", "--", "true"]))
        .exits(2)
        .says("below the current folder");
}

#[test]
fn an_interrupt_keeps_the_finished_rounds() {
    let hang = "echo >> \"$MARK.txt\"; [ $(wc -l < \"$MARK.txt\") -le 6 ] || { sleep 600 & echo $! > \"$MARK\"; wait; }\n";
    let workspace = project(&format!("{hang}{SCRIPT}"));
    let child = measure(&workspace, &["--format=json", "--", "sh", "bench.sh"]).spawn().unwrap();
    eventually("the fourth round hangs", || {
        workspace.path("mark.txt").metadata().is_ok_and(|mark| mark.len() > 0)
    });
    Outcome::of(workspace.program("sh").args(["-c", &format!("kill -INT {}", child.id())])).exits(0);
    let outcome = Outcome::from(child.wait_with_output().unwrap()).exits(3);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&outcome.stdout).unwrap()["results"][0]["baseline"]["n"],
        3
    );
    assert_clean(&workspace);
}

#[test]
fn a_git_hook_keeps_its_index() {
    let workspace = project(SCRIPT);
    workspace.write("untracked", "");
    let mut command = measure(&workspace, &["--", "sh", "bench.sh"]);
    Outcome::of(command.env("GIT_INDEX_FILE", workspace.path(".git/index"))).exits(0);
    assert_eq!(workspace.git("status --short"), "?? untracked");
}

#[test]
fn a_run_that_breaks_off_is_never_reported_as_passed() {
    let workspace = project(&format!("echo >> rounds; [ $(wc -l < rounds) -lt $1 ] || exit 9\n{SCRIPT}"));
    for round in ["1", "6"] {
        workspace.write("summary.txt", "");
        let mut command = measure(&workspace, &["--", "sh", "bench.sh", round]);
        Outcome::of(command.env("GITHUB_STEP_SUMMARY", "summary.txt"))
            .exits(2)
            .says(&format!("failed in round {round}"));
        assert!(workspace.read("summary.txt").starts_with(b"## Benchmarks did not finish"));
    }
}

#[test]
fn bad_metadata_is_refused_before_anything_runs() {
    let workspace = project("touch $MARK");
    workspace.git("checkout --quiet --detach");
    for (flags, problem) in
        [(["--commit-time", "yesterday"], "--commit-time"), (["--save", "--baseline=main"], "--branch")]
    {
        Outcome::of(measure(&workspace, &flags).args(["--", "sh", "bench.sh"])).exits(2).says(problem);
        assert!(!workspace.path("mark.txt").exists());
    }
    assert_clean(&workspace);
}
