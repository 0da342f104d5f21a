//! Where a run's metadata comes from.

use serde_json::json;

use crate::support::{METADATA, Outcome, Workspace};

const ROACHPROD: &str = "compare testdata/go/roachprod/baseline testdata/go/roachprod/experiment";

#[test]
fn flags_beat_files_which_beat_fallbacks_and_ci() {
    let workspace = Workspace::new();
    let mut command = workspace.command(&format!("{ROACHPROD} --save --format json --os plan9 --influx-metadata branch=release-26.1,repository=other,suite=weekly"));
    command.envs([("GITHUB_ACTIONS", "true"), ("GITHUB_REF_NAME", "ci-branch"), ("GITHUB_SHA", "abc")]);
    let commit = "f45f2bc801bb77f6cafacf7413c71b5d0e22f18f";
    assert_eq!(
        Outcome::of(&mut command).says("goos               plan9 (flag)").json()["metadata"],
        json!({
            "repository": "cockroach", "branch": "release-26.1", "commit": commit, "benchmarks_commit": commit,
            "baseline_commit": "01bada152405b958af7e5fe4c072d1cee851aa3b",
            "commit_time": "2026-12-20T22:42:05Z", "run_time": "2026-12-21T06:15:00Z",
            "goos": "plan9", "goarch": "amd64", "machine_type": "n2-standard-32", "cpu": null, "tags": {"suite": "weekly"},
        })
    );
}

#[test]
fn what_is_missing_is_named_and_never_guessed() {
    let workspace = Workspace::new();
    workspace.run(&format!("{ROACHPROD} --format influx")).exits(2).says("give --branch\n");
    workspace
        .run("compare old.txt new.txt --save")
        .exits(2)
        .says("give --repository, --branch, --commit, --commit-time, --baseline-commit");
    assert!(!workspace.path(".perftrail").exists());
}

#[test]
fn swapped_folders_are_refused() {
    let outcome =
        Workspace::new().run("compare testdata/go/roachprod/experiment testdata/go/roachprod/baseline");
    outcome.exits(2).says("swapped").says(&format!("perftrail {ROACHPROD}"));
}

#[test]
fn bad_values_name_their_flag() {
    let workspace = Workspace::new();
    workspace
        .run("compare old.txt new.txt --commit-time 2026-01-01T10:00:00")
        .exits(2)
        .says("--commit-time")
        .says("with its offset");
    workspace
        .run(&format!("compare old.txt new.txt {METADATA} --save --tag unit=x"))
        .exits(2)
        .says("unit: this tag's name is taken");
    Outcome::of(
        workspace
            .command(&format!("compare old.txt new.txt {METADATA} --save"))
            .args(["--machine-type", "a\nb"]),
    )
    .exits(2)
    .says("one line");
}

#[test]
fn ci_dates_only_the_commit_that_it_builds() {
    let workspace = Workspace::new();
    let in_gitlab = |flags: &str| {
        let variables = [
            ("GITLAB_CI", "true"),
            ("CI_PROJECT_PATH", "team/shop"),
            ("CI_COMMIT_REF_NAME", "main"),
            ("CI_COMMIT_SHA", "c2"),
            ("CI_COMMIT_TIMESTAMP", "2026-01-01T01:00:00+01:00"),
        ];
        Outcome::of(
            workspace
                .command(&format!("compare old.txt new.txt --baseline-commit c1 --format influx {flags}"))
                .envs(variables),
        )
    };
    in_gitlab("")
        .exits(0)
        .says("shop (GitLab CI)")
        .says("2026-01-01T00:00:00Z (GitLab CI)")
        .says("Test CPU (CPU model)");
    in_gitlab("--commit other").exits(2).says("give --commit-time");
}

#[test]
fn git_speaks_only_for_its_own_commits() {
    let workspace = Workspace::new();
    let git = |arguments: &str| {
        let mut command = workspace.program("git");
        command
            .args("-c user.name=test -c user.email=test@example.com".split(' '))
            .args(arguments.split(' '));
        Outcome::of(command.env("GIT_COMMITTER_DATE", "2026-03-04T05:06:07Z"))
            .exits(0)
            .stdout
            .trim()
            .to_owned()
    };
    for step in [
        "init -b trunk",
        "remote add origin https://user:secret@example.com/team/shop.git",
        "commit --allow-empty -m one",
        "commit --allow-empty -m two",
    ] {
        git(step);
    }
    let metadata = &workspace.json("compare old.txt new.txt --save --baseline-commit HEAD~1")["metadata"];
    assert_eq!(
        ["repository", "branch", "commit", "baseline_commit", "commit_time"]
            .map(|key| metadata[key].as_str().unwrap()),
        ["shop", "trunk", &git("rev-parse HEAD"), &git("rev-parse HEAD~1"), "2026-03-04T05:06:07Z"]
    );
    assert!(!git("status --porcelain").contains(".perftrail"));
    workspace
        .run("compare old.txt new.txt --save --baseline-commit HEAD~1 --commit 0123abc")
        .exits(2)
        .says("give --repository, --branch, --commit-time");
}
