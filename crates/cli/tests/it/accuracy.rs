//! Verdicts on logs whose true changes are known: generated ones, and real ones of unchanged code.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::{Outcome, Workspace, rows, setting};

fn generate(arguments: &str) -> Workspace {
    let workspace = Workspace::new();
    let generator = setting("TEST_SHARED") + "/tools/make_bench_logs.py";
    Outcome::of(workspace.program("python3").args([&generator, "."]).args(arguments.split(' '))).exits(0);
    workspace
}

fn changed(workspace: &Workspace) -> Vec<Value> {
    let comparison = workspace.json("compare baseline.txt experiment.txt");
    rows(&comparison["results"])
        .iter()
        .filter(|row| row["verdict"] == "regressed" || row["verdict"] == "improved")
        .cloned()
        .collect()
}

#[test]
#[ignore = "needs the log generator, which is not in this repository"]
fn outside_data_shows_its_real_changes_and_few_false_ones() {
    let workspace = generate("--seed 11");
    let truth = String::from_utf8(workspace.read("changed.tsv")).unwrap();
    let real: HashSet<_> = truth.lines().map(|line| line.rsplit_once('\t').unwrap().0).collect();
    let timings = changed(&workspace).into_iter().filter(|row| row["unit"] == "sec/op");
    let (found, false_alarms): (Vec<_>, Vec<_>) = timings.partition(|row| {
        real.contains(&*format!("{}\t{}", row["pkg"].as_str().unwrap(), row["name"].as_str().unwrap()))
    });
    assert!(
        found.len() * 100 >= real.len() * 99 && false_alarms.len() <= 12,
        "{} of {}, {} false",
        found.len(),
        real.len(),
        false_alarms.len()
    );
}

#[test]
#[ignore = "needs the log generator, which is not in this repository"]
fn outside_data_without_changes_is_quiet_yet_one_regression_stands_out() {
    let workspace = generate("--seed 12 --changed 0");
    assert!(changed(&workspace).len() <= 3);

    let log = String::from_utf8(workspace.read("experiment.txt")).unwrap();
    let mut lines: Vec<_> = log.lines().map(str::to_owned).collect();
    for line in lines.iter_mut().filter(|line| line.starts_with("Benchmark")).take(10) {
        let fields: Vec<_> = line.split_whitespace().collect();
        *line =
            format!("{} 1 {} {}", fields[0], fields[2].parse::<f64>().unwrap() * 1.3, fields[3..].join(" "));
    }
    workspace.write("experiment.txt", lines.join("\n"));
    let first = &changed(&workspace)[0];
    assert_eq!(
        [&first["pkg"], &first["name"], &first["verdict"]],
        ["example.com/synthetic/pkg000", "Op0000/size=1-8", "regressed"]
    );
}

#[test]
#[ignore = "needs the runs of a disturbed machine, which are not in this repository"]
fn outside_data_of_a_disturbed_machine_comes_with_a_warning() {
    let workspace = Workspace::new();
    workspace.link(std::path::Path::new(&(setting("TEST_SHARED") + "/data/noise/runs")), "runs");
    let mut runs: Vec<_> =
        workspace.path("runs").read_dir().unwrap().map(|run| run.unwrap().file_name()).collect();
    runs.sort();
    let (mut failed, mut warned) = (0, 0);
    for pair in runs.windows(2) {
        let outcome = workspace.run(&format!(
            "compare --threshold 5 runs/{} runs/{}",
            pair[0].display(),
            pair[1].display()
        ));
        if outcome.code == Some(1) {
            failed += 1;
            warned += usize::from(outcome.says("perftrail measure").stderr.contains("machine was disturbed"));
        }
    }
    println!("{warned} of {failed} false alarms said that the machine was disturbed");
    assert!(failed > 0 && 10 * warned >= 9 * failed);
}
