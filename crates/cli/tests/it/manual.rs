//! The commands in the README and the manual.

use crate::stand_in::{Reply, StandIn, TOKEN};
use crate::support::{Outcome, Workspace, repository, timings};

/// These would stay running, or need another server or toolchain, so only their flags are checked.
const NOT_RUN: [&str; 10] = [
    " serve",
    " demo",
    " measure",
    " bisect",
    " backfill",
    "s3://",
    "--clickhouse",
    "--brokers",
    "import --influx-host",
    "go test",
];

/// The files, history and profiles that the examples speak of.
fn project() -> Workspace {
    let workspace = Workspace::with_git();
    workspace.git("remote add origin shop.git");
    let log =
        |level| "pkg: shop/catalog\n".to_owned() + &timings("Request-2", level) + &timings("Checksum-2", 100);
    for (name, capture) in
        [("old", "cpu-before"), ("new", "cpu-after"), ("cpu", "cpu-after"), ("mem", "heap")]
    {
        workspace.link(
            &repository(&format!("testdata/profiles/pprof/go-{capture}.pb.gz")),
            &format!("{name}.pb.gz"),
        );
    }
    for commit in 0..10 {
        let (level, profile) = if commit < 6 { (100, "old") } else { (150, "new") };
        workspace.write("results.txt", log(level));
        workspace.write("results.profiles/cpu.pb.gz", workspace.read(&format!("{profile}.pb.gz")));
        workspace.commit();
        workspace.run("record results.txt").exits(0);
    }
    workspace.git("tag v1.4.0 HEAD~9");
    for (name, level) in
        [("old.txt", 100), ("new.txt", 150), ("baseline/all.txt", 100), ("experiment/all.txt", 150)]
    {
        workspace.write(name, log(level));
    }
    workspace.write(
        "points.lp",
        workspace.run("compare old.txt new.txt --baseline-commit v1.4.0 --format influx").exits(0).stdout,
    );
    workspace.write("messages.jsonl", crate::consume::kinds());
    workspace.run("profile add mem.pb.gz testdata/faults/profiles/go/running-mutex-6.pb.gz").exits(0);
    workspace.run("profile add old.pb.gz --release shop@1.4").exits(0);
    workspace.run("profile add new.pb.gz --release shop@1.5").exits(0);
    workspace.link(&repository("samples"), "samples");
    workspace
}

#[test]
fn every_example_works() {
    let workspace = project();
    let influx = StandIn::start(|_, _| Reply::Accept);
    let mut ran = 0;
    let example = workspace.json("examples Checksum")["examples"][0]["id"].as_str().unwrap().to_owned();
    let mut pages = Vec::from_iter(
        repository("docs")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file()),
    );
    pages.sort();
    for page in [repository("README.md")].into_iter().chain(pages) {
        let text = std::fs::read_to_string(&page)
            .unwrap()
            .replace("\\\n", "")
            .replace("cargo run --release --", "perftrail");
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for line in blocks.flat_map(str::lines).filter_map(|line| {
            line.split(" #")
                .next()?
                .split_once("perftrail ")
                .filter(|(before, _)| before.is_empty() || before.starts_with("PERFTRAIL_"))
        }) {
            let words =
                line.1.replace("http://localhost:8086", &influx.url).replace(" ID", &format!(" {example}"));
            let is_run = NOT_RUN.iter().all(|part| !format!(" {words}").contains(part));
            let words =
                if is_run { words } else { format!("{} --help", words.split(" -- ").next().unwrap()) };
            let mut command = workspace.program("sh");
            command.args(["-c", &format!("\"$0\" {words}"), env!("CARGO_BIN_EXE_perftrail")]);
            if words.contains("influx") && !words.contains("import") {
                command.env("PERFTRAIL_INFLUX_TOKEN", TOKEN);
            }
            let outcome = Outcome::of(&mut command);
            assert_eq!(
                outcome.code,
                Some(words.contains("--threshold").into()),
                "{}: {words}\n{}",
                page.display(),
                outcome.stderr
            );
            ran += usize::from(is_run);
        }
    }
    assert!(ran > 30 && !influx.accepted().is_empty(), "{ran}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    for page in repository("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .chain([repository("README.md")])
    {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |anchor: regex::Match| {
                let text = std::fs::read_to_string(&target).unwrap().to_lowercase();
                text.lines().any(|line| {
                    line.starts_with('#')
                        && line.trim_start_matches(['#', ' ']).replace(' ', "-").replace('\'', "")
                            == anchor.as_str()
                })
            };
            assert!(
                target.exists() && found.get(2).is_none_or(has_heading),
                "{}: {}",
                page.display(),
                &found[0]
            );
        }
    }
}

#[test]
fn every_file_that_the_architecture_names_exists() {
    let text = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let paths: Vec<_> = text.split('`').filter(|quoted| quoted.starts_with("crates/")).collect();
    assert!(paths.len() > 30, "{paths:?}");
    for path in paths {
        assert!(repository(path).exists(), "{path}");
    }
}
