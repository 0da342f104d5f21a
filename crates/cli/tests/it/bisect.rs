//! `bisect` and `backfill`, on scripts that print their timings, so that nothing depends on the machine's speed.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Outcome, Workspace, eventually, number, rows};

/// Each benchmark takes the sum of the numbers in its files, with a little noise that differs between processes.
const SCRIPT: &str = "for name in Sum Sort; do \
    echo \"Benchmark$name 1 $(($(cat $name.* | paste -s -d + -)))$(($$ % 10)) ns/op\"; done\n";
/// Notes each build, and fails where there is a file `broken`.
const BUILD: &str = "git rev-parse HEAD >> \"$BUILDS\"; test ! -e broken";
/// Charges what `Sum.slow` adds to line 3 of `sum.py`, if there is such a file.
const PROFILE: &str = "{ echo 'main (sum.py:7);total (sum.py:2) 1000'; \
    test ! -e Sum.slow || echo \"main (sum.py:8);total (sum.py:3) $(cat Sum.slow)\"; } > {profile}";

/// A repository with a line of commits.
struct History {
    workspace: Workspace,
    commits: Vec<String>,
}

impl History {
    fn new() -> Self {
        let workspace = Workspace::with_git();
        workspace.write(".git/info/exclude", "*.txt\ntestdata\n.perftrail\n");
        workspace.write(".git/scratch/.keep", "");
        workspace.write("bench.sh", SCRIPT);
        workspace.write("sum.py", "def total(items):\n    result = sum(items)\n    return result\n");
        workspace.write("Sum.base", "1000\n");
        workspace.write("Sort.base", "1000\n");
        let commits = vec![workspace.commit()];
        Self { workspace, commits }
    }

    fn harmless(&mut self, commits: usize) -> &mut Self {
        for _ in 0..commits {
            self.add(&format!("note{}", self.commits.len()), "");
        }
        self
    }

    fn add(&mut self, file: &str, content: &str) -> String {
        self.workspace.write(file, format!("{content}\n"));
        self.commits.push(self.workspace.commit());
        self.commits[self.commits.len() - 1].clone()
    }

    fn remove(&mut self, file: &str) -> String {
        std::fs::remove_file(self.workspace.path(file)).unwrap();
        self.add(&format!("note{}", self.commits.len()), "")
    }

    /// Makes `Sum` 30% slower with a new line.
    fn slow_down(&mut self) -> String {
        let source = "def total(items):\n    result = sum(items)\n    sorted(items)\n    return result\n";
        self.workspace.write("sum.py", source);
        self.add("Sum.slow", "300")
    }

    fn range(&self) -> String {
        format!("{}..HEAD", self.commits[0])
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.workspace.command(arguments);
        command.args(["--build", BUILD]);
        if arguments.starts_with("bisect") {
            command.args(["--profile", PROFILE]);
        }
        command.args(["--", "sh", "bench.sh"]).env("TMPDIR", self.workspace.path(".git/scratch"));
        command.env("BUILDS", self.workspace.path("builds.txt"));
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    #[track_caller]
    fn bisect(&self, flags: &str, exit_code: i32) -> Value {
        let outcome = self.run(&format!("bisect {} --format json {flags}", self.range())).exits(exit_code);
        assert_eq!(self.workspace.git("worktree list").lines().count(), 1);
        assert_eq!(self.workspace.path(".git/scratch").read_dir().unwrap().count(), 1);
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    fn builds(&self) -> Vec<String> {
        let builds = std::fs::read_to_string(self.workspace.path("builds.txt")).unwrap_or_default();
        builds.lines().map(str::to_owned).collect()
    }
}

fn culprits(answer: &Value) -> Vec<&str> {
    rows(&answer["culprits"]).iter().map(|culprit| culprit["commit"].as_str().unwrap()).collect()
}

#[test]
fn it_names_the_commit_the_function_and_the_line_and_builds_each_commit_once() {
    let mut history = History::new();
    let slow = history.harmless(12).slow_down();
    history.harmless(18).workspace.write("Sum.base", "9000\n");
    let status = history.workspace.git("status --short");

    let answer = history.bisect("", 0);
    let culprit = &answer["culprits"][0];
    assert_eq!((&answer["outcome"], culprits(&answer)), (&json!("found"), vec![&*slow]));
    assert_eq!(
        (&culprit["previous_commit"], &culprit["author"]),
        (&json!(history.commits[12]), &json!("test"))
    );
    assert!((number(&culprit["results"][0]["ratio"]) - 1.3).abs() < 0.002, "{culprit}");
    let cause = &culprit["cause"];
    assert_eq!((&cause["file"], &cause["is_edited"]), (&json!("sum.py"), &json!(true)));
    let added = rows(&cause["hunk"]["lines"]).iter().find(|line| line["old_line"].is_null()).unwrap();
    assert_eq!((&added["line"], &added["text"]), (&json!(3), &json!("    sorted(items)")));
    assert!((number(&added["experiment"]) / number(&cause["change"]) - 1.0).abs() < 0.02, "{cause}");

    let builds = history.builds();
    assert!(builds.len() <= 8 && builds.iter().all(|one| builds.iter().filter(|it| *it == one).count() == 1));
    assert_eq!(history.workspace.git("status --short"), status);
    let text =
        history.run(&format!("bisect {}", history.range())).says("uncommitted changes play no part").stdout;
    assert!(text.contains("`total` explains") && text.contains("µs      sorted(items)"), "{text}");
}

#[test]
fn two_steps_are_two_culprits_in_one_benchmark_or_in_two() {
    for second in ["Sum.more", "Sort.more"] {
        let mut history = History::new();
        let smaller = history.harmless(3).add(second, "100");
        let larger = history.harmless(6).slow_down();
        assert_eq!(culprits(&history.harmless(4).bisect("", 0)), [larger, smaller], "{second}");
    }
}

#[test]
fn it_descends_into_a_merge_and_blames_the_merge_only_if_its_branch_is_clean() {
    for is_branch_slow in [true, false] {
        let mut history = History::new();
        history.harmless(2).workspace.git("checkout --quiet -b topic");
        let on_branch =
            if is_branch_slow { history.harmless(2).slow_down() } else { history.add("other", "") };
        history.harmless(2).workspace.git("checkout --quiet main");
        history.harmless(2).workspace.git("merge --quiet --no-commit topic");
        let merge = if is_branch_slow { history.add("merged", "") } else { history.slow_down() };
        let answer = history.harmless(3).bisect("", 0);
        let expected = if is_branch_slow { (&*on_branch, json!(merge)) } else { (&*merge, Value::Null) };
        assert_eq!((culprits(&answer), &answer["culprits"][0]["merged_by"]), (vec![expected.0], &expected.1));
    }
}

#[test]
fn a_merge_is_searched_whatever_is_broken_around_it_and_keeps_what_its_branch_leaves() {
    type Edit = fn(&mut History) -> String;
    let break_run: Edit = |history| history.add("Sum.base", "(");
    let mend: Edit = |history| history.add("Sum.base", "1000");
    let nothing: Edit = |history| history.add("nothing", &history.commits.len().to_string());
    let much_slower: Edit = |history| history.add("Sum.more", "900");
    // What the branch's last commit does, what the merge does, and what the commit after it does.
    for (at_tip, at_merge, after) in
        [(break_run, mend, nothing), (nothing, break_run, mend), (nothing, much_slower, nothing)]
    {
        let mut history = History::new();
        history.harmless(2).workspace.git("checkout --quiet -b topic");
        let on_branch = history.harmless(2).slow_down();
        at_tip(history.harmless(1));
        history.workspace.git("checkout --quiet main");
        history.harmless(2).workspace.git("merge --quiet --no-commit topic");
        let merge = Some(at_merge(&mut history)).filter(|_| history.workspace.path("Sum.more").exists());
        after(&mut history);
        assert_eq!(
            culprits(&history.harmless(2).bisect("", 0)),
            Vec::from_iter(merge.iter().chain([&on_branch]))
        );
    }
}

#[test]
fn broken_commits_are_stepped_around_and_make_a_range_only_beside_the_step() {
    let mut history = History::new();
    let broken = history.harmless(7).add("broken", "");
    history.remove("broken");
    let slow = history.harmless(3).slow_down();
    let answer = history.harmless(3).bisect("", 0);
    assert_eq!((culprits(&answer), &answer["skipped"]), (vec![&*slow], &json!([broken])));

    let mut history = History::new();
    let broken = history.harmless(4).add("Sum.base", "not a number (");
    history.workspace.write("Sum.base", "1000\n");
    let slow = history.slow_down();
    let answer = history.harmless(4).bisect("", 3);
    assert_eq!((&answer["outcome"], &answer["candidates"]), (&json!("range"), &json!([broken, slow])));
}

#[test]
fn a_slope_and_no_change_are_told_as_such() {
    let mut history = History::new();
    let answer = history.harmless(6).bisect("", 3);
    assert_eq!((&answer["outcome"], &answer["candidates"]), (&json!("no_change"), &json!([])));

    for step in 0..16 {
        history.add(&format!("Sum.{step}"), "10");
    }
    let answer = history.bisect("", 3);
    assert_eq!((&answer["outcome"], &answer["slopes"][0]["name"]), (&json!("range"), &json!("Sum")));
    assert!((number(&answer["slopes"][0]["ratio"]) - 1.16).abs() < 0.02, "{answer}");
}

#[test]
fn a_search_that_is_cut_short_gives_its_range_and_goes_on_from_there() {
    let mut history = History::new();
    let slow = history.harmless(20).slow_down();
    let answer = history.harmless(20).bisect("--budget 0", 3);
    assert_eq!((rows(&answer["candidates"]).len(), &answer["is_unfinished"]), (41, &json!(true)));

    // The fifth build of this run waits to be interrupted.
    let mut command = history.workspace.command(&format!("bisect {} --format json", history.range()));
    let build = format!("{BUILD}; test $(wc -l < \"$BUILDS\") != 7 || sleep 600");
    command
        .args(["--build", &build, "--", "sh", "bench.sh"])
        .env("BUILDS", history.workspace.path("builds.txt"));
    std::fs::write(history.workspace.path("builds.txt"), "\n\n").unwrap();
    let child = command.spawn().unwrap();
    eventually("the search is under way", || history.builds().len() == 7);
    Outcome::of(history.workspace.program("kill").args(["-INT", &child.id().to_string()])).exits(0);
    let interrupted = Outcome::from(child.wait_with_output().unwrap()).exits(3).says("goes on from here");
    let left = serde_json::from_str::<Value>(&interrupted.stdout).unwrap()["candidates"].clone();
    assert!(rows(&left).contains(&json!(slow)) && rows(&left).len() < 41, "{left}");

    let measured = history.builds()[4..6].to_vec();
    let resumed = Outcome::of(&mut command).exits(0).says("Going on from");
    assert!(resumed.stdout.contains(&slow));
    assert!(!resumed.stderr.contains(&format!("  {} ", &measured[1][..10])), "{}", resumed.stderr);
}

#[test]
fn a_range_that_makes_no_sense_says_why() {
    let mut history = History::new();
    history.harmless(2);
    for (range, problem) in [
        ("HEAD", "is no range of commits"),
        ("HEAD..HEAD", "both ends"),
        ("HEAD..HEAD~2", "give the older commit first"),
        ("v9..HEAD", "does not know the revision `v9`"),
    ] {
        history.run(&format!("bisect {range}")).exits(2).says(problem);
        history.run(&format!("backfill {range}")).exits(2).says(problem);
    }
    history.run("bisect 7").exits(2).says("no change 7");
    history.add("broken", "");
    history.run("bisect HEAD~2..").exits(2).says("does not build");
    history.remove("broken");
    history.add("Sum.base", "(");
    history.add("Sum.base", "1000");
    history.harmless(3).run("backfill HEAD~4..").exits(2).says("give another --baseline");
}

/// Records every fourth commit, as a nightly job would, with `Sum` at `level` from the fifth run on.
fn record_nightly(history: &History, level: u32) {
    for (run, commit) in history.commits.iter().step_by(4).enumerate() {
        history
            .workspace
            .write("run.txt", crate::support::timings("Sum", if run < 4 { 1000 } else { level }));
        history.workspace.run(&format!("record run.txt --machine-type ci --commit {commit}")).exits(0);
    }
}

#[test]
fn a_change_moves_to_its_culprit_with_the_profiles_and_stays_there() {
    let mut history = History::new();
    let slow = history.harmless(13).slow_down();
    record_nightly(history.harmless(18), 1300);
    let change = || history.workspace.json("changes show 1");
    assert_eq!(
        (rows(&change()["candidates"]).len(), &change()["bisect_command"]),
        (4, &json!("perftrail bisect 1"))
    );
    assert!(history.workspace.run("changes").stdout.contains("perftrail bisect 1"));

    history.run("bisect 1").exits(0).says("Saved in change 1: confirmed");
    history.run("bisect 1").exits(0).says("4 commits");
    for _ in ["as it was saved", "from the archive"] {
        let change = change();
        assert_eq!(
            (&change["commit"], &change["previous_commit"]),
            (&json!(slow), &json!(history.commits[13]))
        );
        assert_eq!((&change["cause"]["file"], &change["bisect_command"]), (&json!("sum.py"), &Value::Null));
        assert!(history.workspace.run("explain 1").exits(0).stdout.contains("sorted(items)"));
        assert_eq!(rows(&history.workspace.json("changes --all")["changes"]).len(), 1);
        history.workspace.run("rebuild").exits(0);
    }
}

#[test]
fn a_change_with_two_culprits_lists_each_with_what_it_slows() {
    let mut history = History::new();
    let smaller = history.harmless(12).add("Sum.more", "100");
    let larger = history.harmless(1).slow_down();
    record_nightly(history.harmless(17), 1400);
    history.run("bisect 1").exits(0).says("2 commits confirmed");
    let change = history.workspace.json("changes show 1");
    assert_eq!(
        (culprits(&change["bisection"]), &change["commit"]),
        (vec![&*larger, &*smaller], &json!(history.commits[16]))
    );
    assert!(history.workspace.run("changes show 1").stdout.contains("Sum sec/op +27."));
}

#[test]
fn a_change_that_does_not_reproduce_says_so_and_stays_open() {
    let mut history = History::new();
    record_nightly(history.harmless(32), 1300);
    history.run("bisect 1").exits(3).says("did not reproduce");
    let change = history.workspace.json("changes show 1");
    assert_eq!((&change["bisection"]["outcome"], &change["state"]), (&json!("no_change"), &json!("open")));
}

#[test]
fn a_backfill_goes_on_where_it_stopped_and_leaves_a_change_at_the_very_commit() {
    let mut history = History::new();
    let broken = history.harmless(3).add("broken", "");
    history.remove("broken");
    let slow = history.harmless(4).slow_down();
    history.harmless(6);
    let backfill =
        |flags: &str| history.run(&format!("backfill {} --format json {flags}", history.range())).json();

    let first = backfill("--budget 0");
    assert_eq!((rows(&first["runs"]).len(), &first["left"]), (1, &json!(16)));
    let second = backfill("");
    assert_eq!(
        (rows(&second["runs"]).len(), &second["skipped"], &second["left"]),
        (15, &json!([broken]), &json!(0))
    );
    assert!(rows(&second["runs"]).iter().all(|run| run["metadata"]["baseline_commit"] == history.commits[0]));
    assert_eq!(backfill("")["runs"], json!([]));

    let changes = history.workspace.json("changes")["changes"].clone();
    assert_eq!((rows(&changes).len(), &changes[0]["commit"]), (1, &json!(slow)), "{changes}");
    assert_eq!(changes[0]["bisect_command"], Value::Null);

    // A later range keeps the baseline, so that its ratios go on from the earlier ones.
    history.harmless(1);
    let later = history.run("backfill HEAD~5.. --format json").json();
    assert_eq!((rows(&later["runs"]).len(), &later["baseline_commit"]), (1, &json!(history.commits[0])));
}
