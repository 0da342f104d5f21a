//! From a function down to its lines, and causes in real libraries.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Outcome, Workspace, number, rows, setting};

const OLD_SOURCE: &str = "def tax(rows):\n    rates = load()\n    return [r * 2 for r in rows]\n\n\
    def load():\n    return {}\n";
/// Two lines came above, and `tax` now calls `load` for each row.
const NEW_SOURCE: &str = "import math\n\ndef tax(rows):\n    rates = load()\n    rows = [load() for r in rows]\n    \
    return [r * 2 for r in rows]\n\ndef load():\n    return {}\n";

fn edited_project() -> Workspace {
    let workspace = Workspace::with_git();
    workspace.write("src/shop/tax.py", OLD_SOURCE);
    workspace.write("tax.py", "def tax():\n    pass\n");
    workspace.commit();
    workspace.write("src/shop/tax.py", NEW_SOURCE);
    workspace.commit();
    let profile = |lines: &[(&str, u32)]| -> String {
        lines.iter().map(|(stack, count)| format!("main (app.py:1);{stack} {count}\n")).collect()
    };
    let other = ("tax (/srv/other/cart.py:2)", 2000);
    workspace.write(
        "old.txt",
        profile(&[("tax (shop/tax.py:2);load (shop/tax.py:6)", 400), ("tax (shop/tax.py:3)", 600), other]),
    );
    let new = [
        ("tax (shop/tax.py:4);load (shop/tax.py:9)", 400),
        ("tax (shop/tax.py:5);load (shop/tax.py:9)", 900),
        ("tax (shop/tax.py:6)", 600),
        other,
    ];
    workspace.write("new.txt", profile(&new));
    workspace
}

#[test]
fn the_diff_puts_the_blame_on_the_edited_caller_and_follows_lines_that_moved() {
    let workspace = edited_project();
    let first = |flags: &str| {
        workspace.json(&format!("explain --profiles old.txt new.txt {flags}"))["functions"][0].clone()
    };
    assert!(first("")["name"].as_str().unwrap().starts_with("load") && first("")["is_edited"].is_null());

    let cause = first("--diff HEAD~1..HEAD --ratio +30%");
    assert_eq!(
        [&cause["file"], &cause["is_edited"], &cause["is_cause"]],
        [&json!("src/shop/tax.py"), &json!(true), &json!(true)]
    );
    let costs = |line: &Value| ["line", "baseline", "experiment"].map(|key| number(&line[key]).round());
    let lines: Vec<_> = rows(&cause["lines"]).iter().map(costs).collect();
    assert_eq!(lines, [[4.0, 400.0, 400.0], [5.0, 0.0, 900.0], [6.0, 600.0, 600.0]]);

    let text =
        workspace.run("explain --profiles old.txt new.txt --diff HEAD~1.. --format markdown").exits(0).stdout;
    assert!(
        text.contains("```diff\n") && text.contains("\n+    5                 900      rows = [load()"),
        "{text}"
    );
}

#[test]
fn stored_profiles_are_joined_to_the_diff_too() {
    let workspace = edited_project();
    for side in ["old", "new"] {
        workspace.run(&format!("profile add {side}.txt --release {side}")).exits(0);
    }
    let cause = &workspace.json("explain --releases old new --diff HEAD~1..HEAD")["functions"][0];
    assert_eq!((&cause["hunk"]["file"], &cause["lines"][1]["line"]), (&json!("src/shop/tax.py"), &json!(5)));
    workspace.run("explain --releases old new --ratio 1.3").exits(2).says("cannot be used with");
    workspace.run("explain --profiles old.txt new.txt --ratio 0").exits(2).says("like 1.4");
}

#[test]
fn a_measurement_reports_the_hunk_and_keeps_profiles_with_the_repositorys_paths() {
    let workspace = edited_project();
    let profile = "sed \"s#shop/#$PWD/src/shop/#g\" \"$HOME/$(grep -q math src/shop/tax.py && echo new || echo old).txt\" > {profile}";
    let benchmark =
        "echo BenchmarkTax 1 $(grep -q math src/shop/tax.py && echo 1300 || echo 1000)$(($$ % 10)) ns/op";
    let mut command = workspace.command("measure --baseline HEAD~1 --format markdown --output kept.txt");
    command.args(["--profile", profile, "--", "sh", "-c", benchmark]).env("HOME", workspace.path(""));
    let report = Outcome::of(&mut command).exits(1).stdout;
    assert!(
        report.contains("`tax` explains 100%") && report.contains("rows = [load() for r in rows]"),
        "{report}"
    );
    let kept = String::from_utf8(workspace.read("kept.txt/experiment/profiles/profile")).unwrap();
    assert!(kept.contains("(src/shop/tax.py:5)") && !kept.contains("perftrail-"), "{kept}");
}

#[test]
fn lines_are_ranked_in_every_format_that_has_them() {
    let workspace = Workspace::new();
    workspace.write(
        "perf.txt",
        "shop 7 1.0: 1000 cpu-clock:\n\t11c3 tax+0x6a (/srv/shop)\n  tax.c:31\n\t1200 main (/srv/shop)\n  main.c:4\n\
         \t2724a __libc_start (/lib/libc.so.6)\n  libc.so.6[2724a]\n",
    );
    let ranked = workspace.run("profile top perf.txt --lines --format csv").exits(0);
    assert_eq!((ranked.stdout.lines().nth(1), &*ranked.stderr), (Some("tax.c,31,shop,tax,1000,1000,ns"), ""));

    for file in ["pprof/go-cpu-after.pb.gz", "v8/node-after.cpuprofile", "text/pyspy.folded"] {
        let [by_line, by_function] = ["--lines", ""]
            .map(|flag| workspace.json(&format!("profile top testdata/profiles/{file} {flag}")));
        // The lines of a function add up to the function.
        let costliest =
            rows(&by_function["functions"]).iter().find(|function| function["in_app"] == true).unwrap();
        let own_lines = rows(&by_line["lines"]).iter().filter(|line| line["name"] == costliest["name"]);
        let sum: f64 = own_lines.map(|line| number(&line["self"])).sum();
        assert!((0.95..=1.0).contains(&(sum / number(&costliest["self"]))), "{file}: {sum} of {costliest}");
    }
    workspace.write("plain.folded", "main;tax 5\n");
    workspace.run("profile top plain.folded --lines").exits(2).says("has no line numbers");
}

/// Commits two versions of each changed file, made of numbered lines, that differ just where the case says.
fn commit_changes(workspace: &Workspace, changes: &Value) {
    for side in ["old", "new"] {
        for change in rows(changes) {
            let (mut lines, mut kept) = (Vec::new(), 0..);
            for hunk in rows(&change[side]) {
                let [first, count] = [0, 1].map(|index| number(&hunk[index]) as usize);
                while lines.len() + usize::from(count > 0) < first {
                    lines.push(format!("kept {}\n", kept.next().unwrap()));
                }
                lines.extend((first..first + count).map(|line| format!("{side} {line}\n")));
            }
            workspace.write(change["file"].as_str().unwrap(), lines.concat());
        }
        workspace.commit();
    }
}

fn is_true_cause(function: &Value, case: &Value) -> bool {
    let name = function["name"].as_str().unwrap().split(" (").next().unwrap();
    let name = name.split(".<locals>").next().unwrap().split(".func").next().unwrap();
    let file_name =
        |path: &Value| Path::new(path.as_str().unwrap_or_default()).file_name().map(ToOwned::to_owned);
    rows(&case["causes"]).iter().any(|cause| {
        let wanted = cause["function"].as_str().unwrap();
        (name == wanted || name.ends_with(&format!(".{wanted}")))
            && file_name(&function["file"]) == file_name(&cause["file"])
    })
}

#[test]
#[ignore = "needs the profiles of real commits, which are not in this repository"]
fn outside_data_of_real_commits_gets_its_true_causes() {
    let folder = setting("TEST_SHARED") + "/data/real-regressions";
    let cases: Value =
        serde_json::from_slice(&std::fs::read(format!("{folder}/cases.json")).unwrap()).unwrap();
    let [mut slowdowns, mut first, mut in_top_three, mut wrong, mut first_with_diff] = [0; 5];
    for case in rows(&cases) {
        let workspace = Workspace::with_git();
        let [old, new] = ["old", "new"].map(|side| format!("{folder}/{}", case[side].as_str().unwrap()));
        let ranked = |flags: &str| {
            rows(&workspace.json(&format!("explain --profiles {old} {new} {flags}"))["functions"]).to_vec()
        };
        let alone = ranked("");
        let is_wrong =
            alone.iter().any(|function| function["is_cause"] == true && !is_true_cause(function, case));
        if rows(&case["causes"]).is_empty() {
            assert!(!is_wrong, "{}", case["id"]);
            continue;
        }
        commit_changes(&workspace, &case["changes"]);
        slowdowns += 1;
        first += usize::from(is_true_cause(&alone[0], case));
        in_top_three += usize::from(alone.iter().take(3).any(|function| is_true_cause(function, case)));
        wrong += usize::from(is_wrong);
        first_with_diff += usize::from(is_true_cause(&ranked("--diff HEAD~1..HEAD")[0], case));
    }
    println!(
        "of {slowdowns}: {first} first, {in_top_three} in the top three, {wrong} wrong, {first_with_diff} first with the diff"
    );
    assert!(100 * first >= 85 * slowdowns && 100 * in_top_three >= 90 * slowdowns && wrong <= 1);
    assert!(slowdowns >= 15 && first_with_diff + 1 >= slowdowns);
}
