//! Histories in git's order, and the commits that a change lists.

use serde_json::{Value, json};

use crate::support::{Outcome, Workspace, rows, timings};

const SECOND: u32 = 1_767_225_600;

impl Workspace {
    /// An empty commit by `Author SUBJECT`, dated this many seconds into 2026.
    pub fn commit_at(&self, subject: &str, seconds: i32) -> String {
        let author = format!("user.name=Author {subject}");
        let mut command = self.program("git");
        command.args([
            "-c",
            &author,
            "-c",
            "user.email=test@localhost",
            "commit",
            "--allow-empty",
            "-m",
            subject,
        ]);
        Outcome::of(
            command.env("GIT_COMMITTER_DATE", format!("{} +0000", SECOND.wrapping_add_signed(seconds))),
        )
        .exits(0);
        self.git("rev-parse HEAD")
    }

    /// The commits of the benchmark `Parse` on `main`, oldest first.
    pub fn history_of_main(&self) -> Vec<String> {
        let history = self.json("history Parse --branch main");
        texts(&history["series"][0]["points"], "commit")
    }
}

fn texts(list: &Value, key: &str) -> Vec<String> {
    rows(list).iter().map(|item| item[key].as_str().unwrap_or("null").to_owned()).collect()
}

fn record(workspace: &Workspace, commit: &str, level: u32) -> Outcome {
    workspace.write("log.txt", timings("Parse", level));
    workspace.run(&format!("record log.txt --repository shop --branch main --commit {commit}")).exits(0)
}

/// Records `commits` out of order. Those from `step` on are slower.
fn record_shuffled(workspace: &Workspace, commits: &[String], step: usize) {
    assert!(!commits.len().is_multiple_of(7));
    for index in (0..commits.len()).map(|turn| (3 + turn * 7) % commits.len()) {
        record(workspace, &commits[index], if index < step { 1000 } else { 1300 } + index as u32 % 3);
    }
}

fn first_parents(workspace: &Workspace) -> Vec<String> {
    workspace.git("rev-list --first-parent --reverse main").lines().map(str::to_owned).collect()
}

#[track_caller]
fn assert_blames(workspace: &Workspace, line: &[String], step: usize) {
    for _ in ["as it was saved", "from the archive"] {
        assert_eq!(workspace.history_of_main(), line);
        let changes = workspace.json("changes");
        let [change] = rows(&changes["changes"]) else { panic!("{changes}") };
        assert_eq!([&change["previous_commit"], &change["commit"]], [&line[step - 1], &line[step]]);
        assert_eq!(texts(&change["candidates"], "commit"), line[step..=step]);
        workspace.run("rebuild").exits(0);
    }
}

#[test]
fn equal_times_and_wrong_clocks_do_not_reorder_commits() {
    let rebased = |number: i32| 60 * if (8..13).contains(&number) { 8 } else { number };
    let before_its_parent = |number: i32| if number == 10 { -86_400 } else { 60 * number };
    let far_ahead = |number: i32| if number == 4 { 400_000_000 } else { 60 * number };
    for time_of in [&rebased as &dyn Fn(i32) -> i32, &before_its_parent, &far_ahead] {
        let workspace = Workspace::with_git();
        let commits: Vec<_> = (0..20).map(|number| workspace.commit_at("Work", time_of(number))).collect();
        record_shuffled(&workspace, &commits, 10);
        assert_blames(&workspace, &commits, 10);
    }
}

#[test]
fn a_rebase_a_merge_and_a_force_push_leave_the_first_parent_line() {
    let workspace = Workspace::with_git();
    (0..6).for_each(|number| drop(workspace.commit_at("Early", number)));
    workspace.git("checkout --quiet -b side");
    let side = workspace.commit_at("Side", 7);
    workspace.git("checkout --quiet -b rebased main");
    (0..4).for_each(|number| drop(workspace.commit_at("Rebased", 8 + number)));
    workspace.git("checkout --quiet main");
    workspace.commit_at("Main", 20);
    workspace.git("rebase --quiet main rebased");
    workspace.git("checkout --quiet main");
    workspace.git("merge --quiet --ff-only rebased");
    workspace.git("merge --quiet --no-ff --no-edit side");

    // These would be a regression of their own, but a force push takes them back.
    let replaced: Vec<_> =
        (0..4).map(|number| workspace.commit_at("Replaced", 400_000_000 + number)).collect();
    replaced[..3].iter().for_each(|commit| drop(record(&workspace, commit, 5000)));
    workspace.git("reset --quiet --hard HEAD~4");
    (0..4).for_each(|_| drop(workspace.commit_at("Late", 30)));

    let line = first_parents(&workspace);
    record_shuffled(&workspace, &line, 9);
    record(&workspace, &side, 9000).says("not on the first-parent line of main");
    record(&workspace, &replaced[3], 5000).says("give --branch");
    assert_blames(&workspace, &line, 9);
    assert!(workspace.run("history Parse").stdout.contains("Left out: 5 measured commits"));
    assert_eq!(rows(&workspace.json("runs")["runs"]).len(), line.len() + 5);
}

#[test]
fn a_change_lists_the_commits_between_the_measured_ones() {
    let workspace = Workspace::with_git();
    workspace.git("remote add origin git@example.com:team/shop.git");
    let commits: Vec<_> =
        (0..24).map(|number| workspace.commit_at(&format!("<b>{number}"), number)).collect();
    workspace.git(&format!("tag v1,rc {}", commits[11]));
    for number in (0..24).step_by(3) {
        record(&workspace, &commits[number], if number < 11 { 1000 } else { 1300 });
    }
    let change = workspace.json("changes show 1");
    assert_eq!(texts(&change["candidates"], "commit"), commits[10..=12]);
    assert_eq!(change["has_all_candidates"], true);
    let url = format!("https://example.com/team/shop/commit/{}", commits[11]);
    assert_eq!(
        change["candidates"][1],
        json!({"commit": commits[11], "subject": "<b>11", "author": "Author b11", "tags": ["v1,rc"], "url": url})
    );
    assert!(workspace.run("changes").stdout.contains("3 commits"));
    assert!(workspace.run("changes show 1").stdout.contains(&url));
    assert_eq!(workspace.json("runs")["runs"][0]["commit"]["parents"], json!([commits[20]]));

    workspace.run("report --output site").exits(0);
    let mut pages = workspace
        .path("site")
        .read_dir()
        .unwrap()
        .filter_map(|file| std::fs::read_to_string(file.ok()?.path()).ok());
    assert!(pages.any(|page| page.contains(&url) && page.contains("&lt;b&gt;11")));
}

#[test]
fn runs_without_git_keep_their_order_by_time() {
    let workspace = Workspace::with_git();
    let commits: Vec<_> = [100, 100, 300].map(|seconds| workspace.commit_at("Work", seconds)).into();
    commits.iter().rev().for_each(|commit| drop(record(&workspace, commit, 1000)));
    for (name, seconds) in [("between", 200), ("first", 0), ("last", 400)] {
        record(&workspace, &format!("{name} --commit-time {}", SECOND + seconds), 1000);
    }
    assert_eq!(
        workspace.history_of_main(),
        ["first", &commits[0], &commits[1], "between", &commits[2], "last"]
    );
}

#[test]
fn shallow_clones_are_linked_by_their_parents_and_by_the_push() {
    let workspace = Workspace::with_git();
    let mut pushes = vec![vec![workspace.commit_at("Start", 0)]];
    let mut jobs = Vec::new();
    for number in 1..=8 {
        let length = if number == 5 { 3 } else { 1 };
        let pushed: Vec<_> =
            (0..length).map(|part| workspace.commit_at(&format!("{number}.{part}"), 0)).collect();
        let listed = |(part, id)| json!({"id": id, "message": format!("{number}.{part}\n\nWhy."), "author": {"name": "A"}});
        let commits: Vec<_> = pushed.iter().enumerate().map(listed).collect();
        let event = json!({"before": pushes[number - 1].last(), "after": pushed.last(), "commits": commits});
        workspace
            .git(&format!("clone --quiet --depth 1 file://{} job{number}.git", workspace.path("").display()));
        jobs.push((number, event));
        pushes.push(pushed);
    }
    for (number, event) in jobs.iter().rev() {
        workspace.write("event.txt", event.to_string());
        workspace.write("log.txt", timings("Parse", if *number < 5 { 1000 } else { 1300 }));
        let mut command = workspace.command("record ../log.txt --data ../.perftrail --repository shop");
        command
            .current_dir(workspace.path(&format!("job{number}.git")))
            .env("GITHUB_EVENT_PATH", "../event.txt");
        command.envs([("GITHUB_ACTIONS", "true"), ("GITHUB_REF_NAME", "main")]);
        Outcome::of(command.env("GITHUB_SHA", event["after"].as_str().unwrap())).exits(0);
    }
    let tips: Vec<_> = pushes[1..].iter().map(|pushed| pushed[pushed.len() - 1].clone()).collect();
    assert_eq!(workspace.history_of_main(), tips);
    let change = &workspace.json("changes")["changes"][0];
    assert_eq!(texts(&change["candidates"], "subject"), ["5.0", "5.1", "5.2"]);
    assert_eq!(change["has_all_candidates"], false);
}

#[test]
fn a_branch_inherits_history_up_to_its_fork() {
    let workspace = Workspace::with_git();
    let on_main: Vec<_> = (0..8).map(|number| workspace.commit_at("Main", number)).collect();
    on_main.iter().for_each(|commit| drop(record(&workspace, commit, 1000)));
    workspace.git(&format!("checkout --quiet -b release {}", on_main[3]));
    let own = workspace.commit_at("Release", 100);
    workspace.run("record log.txt --repository shop --history-branch main").exits(0);
    let history = workspace.json("history Parse --branch release");
    assert_eq!(texts(&history["series"][0]["points"], "commit"), [&on_main[..4], &[own]].concat());
}

#[test]
fn a_decision_goes_with_the_commit_that_a_force_push_removed() {
    let workspace = Workspace::with_git();
    let commit_and_record = |subject: &str, seconds: std::ops::Range<i32>, level: u32| {
        for second in seconds {
            record(&workspace, &workspace.commit_at(subject, second), level + second as u32 % 3);
        }
    };
    commit_and_record("Good", 0..8, 1000);
    commit_and_record("Bad", 8..11, 1500);
    workspace.run("changes dismiss 1").exits(0);
    workspace.git("reset --quiet --hard HEAD~3");
    commit_and_record("Good", 11..14, 1000);
    commit_and_record("Other", 14..17, 1600);
    let changes = workspace.json("changes");
    assert_eq!(
        [&changes["changes"][0]["id"], &changes["changes"][0]["candidates"][0]["subject"]],
        [&json!(2), &json!("Other")]
    );
}

#[test]
fn neither_a_repeated_job_nor_gitlabs_last_tip_brings_back_what_a_force_push_replaced() {
    let workspace = Workspace::with_git();
    (0..3).for_each(|number| drop(workspace.commit_at("Work", number)));
    let job = |name: &str, commit: &str, before: &str, level: u32| {
        if !workspace.path(name).exists() {
            workspace.git(&format!("clone --quiet --depth 1 file://{} {name}", workspace.path("").display()));
        }
        workspace.write("log.txt", timings("Parse", level));
        let mut command = workspace.command("record ../log.txt --data ../.perftrail --repository shop");
        command.envs([("GITLAB_CI", "true"), ("CI_COMMIT_REF_NAME", "main"), ("CI_COMMIT_TITLE", "Work")]);
        command.envs([("CI_COMMIT_SHA", commit), ("CI_COMMIT_BEFORE_SHA", before)]);
        Outcome::of(command.current_dir(workspace.path(name))).exits(0);
    };
    let replaced = workspace.commit_at("Replaced", 4);
    job("first.git", &replaced, &"0".repeat(40), 1000);
    workspace.git("reset --quiet --hard HEAD~");
    let amended = workspace.commit_at("Amended", 5);
    job("second.git", &amended, &replaced, 1000);
    job("first.git", &replaced, &"0".repeat(40), 1001);
    assert_eq!(workspace.history_of_main(), [amended]);
}
