//! Which commit and branch a run gets in each kind of CI job, and from a harness's own record.

use serde_json::{Value, json};

use crate::support::{Outcome, Workspace, rows, timings};

/// Runs a command in GitHub Actions, with these further variables and this payload.
fn in_github(workspace: &Workspace, arguments: &str, variables: &[(&str, &str)], event: &Value) -> Outcome {
    workspace.write("event.txt", event.to_string());
    let mut command = workspace.command(&format!("{arguments} --format json"));
    command.envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_REPOSITORY", "team/shop"),
        ("GITHUB_EVENT_PATH", "event.txt"),
    ]);
    Outcome::of(command.envs(variables.iter().copied()))
}

fn commit_and_record(workspace: &Workspace, level: u32) -> String {
    let commit = workspace.commit();
    workspace.write("log.txt", timings("Parse", level));
    workspace.run("record log.txt --repository shop").exits(0);
    commit
}

fn branches(workspace: &Workspace) -> Vec<Value> {
    rows(&workspace.json("history Parse")["series"]).iter().map(|series| series["branch"].clone()).collect()
}

#[test]
fn a_merge_queue_is_checked_against_its_base_and_makes_no_branch() {
    let workspace = Workspace::with_git();
    (0..6).for_each(|number| drop(commit_and_record(&workspace, 1000 + number)));
    workspace.git("checkout --quiet -b stable");
    (0..6).for_each(|number| drop(commit_and_record(&workspace, 600 + number)));
    let base = workspace.git("rev-parse HEAD");
    let queue = format!("gh-readonly-queue/stable/pr-5-{base}");
    workspace.git(&format!("checkout --quiet -b {queue}"));
    let tried = workspace.commit();
    workspace.write("log.txt", timings("Parse", 800));

    let variables = [("GITHUB_REF_NAME", &*queue), ("GITHUB_SHA", &tried), ("GITHUB_BASE_REF", "")];
    let event = json!({"merge_group": {"base_ref": "refs/heads/stable", "base_sha": base}});
    for event in [&event, &json!({})] {
        assert!(in_github(&workspace, "check log.txt", &variables, event).exits(1).stdout.contains(&base));
    }
    in_github(&workspace, "compare log.txt log.txt --baseline-commit HEAD~ --save", &variables, &event)
        .exits(0);
    workspace.run("runs show 13 --format influx").exits(2).says("merge queue");
    let points = || rows(&workspace.json("history Parse --branch stable")["series"][0]["points"]).len();
    assert_eq!((branches(&workspace), points()), (vec![json!("main"), json!("stable")], 6));

    // The next entry builds on this one, which may still fail.
    let stacked = workspace.commit();
    let event = json!({"merge_group": {"base_ref": "refs/heads/stable", "base_sha": tried}});
    in_github(&workspace, "record log.txt", &[("GITHUB_REF_NAME", &queue), ("GITHUB_SHA", &stacked)], &event)
        .exits(0);
    assert_eq!(points(), 6);

    // Once the commit has reached the branch, its run counts.
    workspace.git("checkout --quiet -B stable HEAD~");
    commit_and_record(&workspace, 800);
    assert_eq!(points(), 8);
}

#[test]
fn a_tag_is_saved_on_the_branch_of_its_commit_or_refused() {
    let workspace = Workspace::with_git();
    let on_main = commit_and_record(&workspace, 1000);
    workspace.git("checkout --quiet --detach");
    let push = |commit: &str, event: Value| {
        let variables = [("GITHUB_REF_TYPE", "tag"), ("GITHUB_REF_NAME", "v1.0"), ("GITHUB_SHA", commit)];
        in_github(&workspace, "record log.txt", &variables, &event)
    };
    assert_eq!(push(&on_main, json!({"base_ref": null})).json()["metadata"]["branch"], "main");
    let on_no_branch = workspace.commit();
    push(&on_no_branch, json!({})).exits(2).says("a tag").says("--branch");
    assert_eq!(
        push(&on_no_branch, json!({"base_ref": "refs/heads/main"})).json()["metadata"]["branch"],
        "main"
    );

    let mut in_gitlab = workspace.command("record log.txt --repository shop");
    in_gitlab.envs([("GITLAB_CI", "true"), ("CI_COMMIT_REF_NAME", "v1.0"), ("CI_COMMIT_TAG", "v1.0")]);
    Outcome::of(&mut in_gitlab).exits(2).says("--branch");
    assert_eq!(branches(&workspace), ["main"]);
}

#[test]
fn a_checkout_that_is_not_the_events_commit_is_not_saved_as_that() {
    let workspace = Workspace::with_git();
    let older = workspace.commit();
    let tip = commit_and_record(&workspace, 1000);
    let variables =
        [("GITHUB_EVENT_NAME", "issue_comment"), ("GITHUB_REF_NAME", "main"), ("GITHUB_SHA", &*tip)];
    let run = |arguments: &str| in_github(&workspace, arguments, &variables, &json!({}));
    let saved_as = |outcome: Outcome| {
        let metadata = &outcome.json()["metadata"];
        [&metadata["branch"], &metadata["commit"]].map(|value| value.as_str().unwrap().to_owned())
    };

    workspace.git("checkout --quiet --detach");
    let proposed = workspace.commit();
    run("record log.txt").exits(2).says(&tip[..10]).says(&proposed[..10]).says("--branch");
    workspace.git("checkout --quiet -b feature");
    assert_eq!(saved_as(run("record log.txt").says(&tip[..10])), ["feature", &proposed]);
    workspace.git(&format!("checkout --quiet {older}"));
    assert_eq!(saved_as(run("record log.txt")), ["main", &older]);
    // A job that measures both sides may end with the baseline checked out.
    assert_eq!(
        saved_as(run(&format!("compare log.txt log.txt --save --baseline-commit {older}"))),
        ["main", &tip]
    );
}

#[test]
fn a_forks_branch_never_joins_the_repositorys_own() {
    let workspace = Workspace::with_git();
    commit_and_record(&workspace, 1000);
    workspace.git("checkout --quiet --detach");
    let proposed = workspace.commit();
    let variables = [("GITHUB_HEAD_REF", "main"), ("GITHUB_BASE_REF", "main"), ("GITHUB_SHA", &*proposed)];
    let event = json!({"pull_request": {"head": {"repo": {"full_name": "guest/shop"}}}});
    in_github(&workspace, "record log.txt", &variables, &event).exits(0);
    in_github(&workspace, "record log.txt", &variables, &json!({})).exits(0);
    let mut in_gitlab = workspace.command("record log.txt");
    in_gitlab.envs([("GITLAB_CI", "true"), ("CI_COMMIT_REF_NAME", "main"), ("CI_MERGE_REQUEST_IID", "7")]);
    in_gitlab
        .envs([("CI_PROJECT_PATH", "team/shop"), ("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH", "other/shop")]);
    Outcome::of(&mut in_gitlab).exits(0);
    assert_eq!(branches(&workspace), ["main", "guest:main", "fork:main", "other:main"]);
}

#[test]
fn a_pull_request_that_has_ended_is_not_quiet() {
    let workspace = Workspace::new();
    workspace.write("log.txt", timings("Parse", 1000));
    for (branch, head_ref, days) in
        [("main", "", 6), ("short", "", 6), ("long", "long", 12), ("release", "", 12)]
    {
        for day in 1..=days {
            let time = format!("2026-01-{day:02}T00:00:00Z");
            let arguments =
                format!("record log.txt --commit {branch}{day} --commit-time {time} --run-time {time}");
            let variables = [("GITHUB_REF_NAME", branch), ("GITHUB_HEAD_REF", head_ref)];
            in_github(&workspace, &arguments, &variables, &json!({})).exits(0);
        }
    }
    let inbox = workspace.json("changes");
    let items: Vec<_> =
        rows(&inbox["changes"]).iter().map(|change| [&change["kind"], &change["branch"]]).collect();
    assert_eq!(items, [["quiet", "main"], ["quiet", "release"]]);
}

#[test]
fn pytests_own_commit_counts_unless_flags_give_another() {
    let workspace = Workspace::with_git();
    let head = workspace.commit_at("Work", 0);
    let saved_as = |workspace: &Workspace, arguments: &str| {
        let metadata = &workspace.json(&format!("record {arguments}"))["metadata"];
        ["commit", "commit_time", "branch"].map(|key| metadata[key].as_str().unwrap().to_owned())
    };
    let file = "testdata/faults/pytest-own-commit/0001.json";
    let own = ["3c54469718b0323de0534ff3d05e5d1855b655ac", "2026-03-01T09:00:00Z", "main"];
    assert_eq!(saved_as(&workspace, &format!("{file} --repository shop")), own);
    assert_eq!(saved_as(&Workspace::new(), file), own);

    let of_head = [&*head, "2026-01-01T00:00:00Z", "main"];
    assert_eq!(saved_as(&workspace, &format!("{file} --commit HEAD")), of_head);
    let text = String::from_utf8(workspace.read(file)).unwrap();
    workspace.write("unversioned.json", text.replace(own[0], "unversioned"));
    assert_eq!(saved_as(&workspace, "unversioned.json"), of_head);
    workspace.run("record testdata/faults/pytest-own-commit --repository shop").exits(0).says("on their own");
}

#[test]
fn a_pull_requests_entries_stay_out_of_an_imported_history() {
    let workspace = Workspace::new();
    workspace
        .run("record testdata/faults/datajs-pull-requests/data.js --branch main")
        .exits(0)
        .says("skipped 4 runs");
    assert_eq!(rows(&workspace.json("history checkout")["series"][0]["points"]).len(), 10);
    assert!(rows(&workspace.json("changes")["changes"]).iter().all(|change| change["kind"] == "quiet"));
}

#[test]
fn whole_lines_of_go_from_an_old_action_are_split() {
    let workspace = Workspace::new();
    workspace
        .run("record testdata/faults/datajs-old-go/data.js --branch main --go-package example.com/shop")
        .exits(0);
    let history = workspace.json("history Price");
    let summary = |series: &Value| {
        let points = rows(&series["points"]);
        json!([
            series["name"],
            series["unit"],
            points.len(),
            points[0]["value"]["median"],
            points[4]["value"]["n"]
        ])
    };
    assert_eq!(
        json!(rows(&history["series"]).iter().map(summary).collect::<Vec<_>>()),
        json!([
            ["Price-4", "sec/op", 5, 742.0 * 1e-9, 1],
            ["Price-4", "B/op", 5, 96.0, 1],
            ["Price-4", "allocs/op", 5, 3.0, 1]
        ])
    );
}

#[test]
fn the_static_site_grows_linearly_with_branches() {
    let workspace = Workspace::new();
    workspace.write("log.txt", timings("Parse", 1000));
    let mut sizes = Vec::new();
    for branch in 1..=60 {
        let arguments = "--repository shop --commit c --commit-time 2026-01-01T00:00:00Z";
        workspace.run(&format!("record log.txt --branch pr-{branch} {arguments}")).exits(0);
        if branch % 30 == 0 {
            workspace.run("report --output site").exits(0);
            let files = workspace.path("site").read_dir().unwrap().map(Result::unwrap);
            let of_branches =
                files.filter(|file| file.file_name().to_string_lossy().starts_with("benchmark"));
            sizes.push(of_branches.map(|file| file.metadata().unwrap().len()).sum::<u64>());
        }
    }
    assert!(sizes[0] * 19 < sizes[1] * 10 && sizes[1] * 10 < sizes[0] * 21, "{sizes:?}");
}
