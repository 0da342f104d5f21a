//! Real runtimes and profilers, run here, against the figures of their own tools.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use jiff::Timestamp;
use reqwest::blocking::Client;
use serde_json::Value;

use crate::profilers::figures;
use crate::server::Server;
use crate::support::{Outcome, Workspace, eventually, number, repository, rows};

const BUILD_JAR: &str =
    "javac -d classes testdata/programs/App.java && jar cfe app.jar com.example.App -C classes .";

/// A line for the shell, which finds `perftrail` on its path.
fn shell(workspace: &Workspace, line: &str) -> String {
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_perftrail")).parent().unwrap();
    let mut command: Command = workspace.program("sh");
    command.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    command.env("HOME", std::env::var_os("HOME").unwrap()).env("CGO_ENABLED", "0");
    let outcome = Outcome::of(command.args(["-c", line]));
    assert_eq!(outcome.code, Some(0), "{line}\n{}", outcome.stderr);
    outcome.stdout
}

/// A running `testdata/programs/service.go`.
struct GoService {
    address: String,
    process: Child,
}

impl GoService {
    fn start(workspace: &Workspace, address: &str) -> Self {
        shell(workspace, "test -e service || go build -o service testdata/programs/service.go");
        let mut process =
            workspace.program(workspace.path("service").to_str().unwrap()).arg(address).spawn().unwrap();
        let address = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { address, process }
    }

    fn get(&self, path: &str) -> Vec<u8> {
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        client.get(format!("http://{}{path}", self.address)).send().unwrap().bytes().unwrap().into()
    }

    /// Stops its work, waits until that state is scraped, and saves it as `NAME.mutex` and `NAME.heap`.
    fn pause(&self, workspace: &Workspace, server: &Server, name: &str) -> Timestamp {
        self.get("/pause");
        // The round that is under way may have begun before the pause.
        for _ in 0..2 {
            let now = Timestamp::now();
            let last = || target(workspace, server)["last_success"].as_str().map(|it| it.parse().unwrap());
            eventually("it is scraped", || last() > Some(now));
        }
        for kind in ["mutex", "heap"] {
            workspace.write(&format!("{name}.{kind}"), self.get(&format!("/debug/pprof/{kind}")));
        }
        Timestamp::now()
    }
}

impl Drop for GoService {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn target(workspace: &Workspace, server: &Server) -> Value {
    workspace.json(&format!("profile targets --server {}", server.url))["targets"][0].clone()
}

/// A function's cumulative value according to `go tool pprof`, in nanoseconds or bytes.
fn pprof(workspace: &Workspace, function: &str, sample_type: &str, files: &str) -> f64 {
    let unit = if sample_type == "delay" { "ns" } else { "B" };
    let top = shell(
        workspace,
        &format!("go tool pprof -top -nodefraction=0 -unit={unit} -sample_index={sample_type} {files}"),
    );
    let row = top.lines().find(|row| row.ends_with(function)).unwrap_or_else(|| panic!("{top}"));
    row.split_whitespace().nth(3).unwrap().trim_end_matches(unit).parse().unwrap()
}

#[test]
#[ignore = "needs Go"]
fn a_go_service_is_scraped_while_it_leaks_contends_and_restarts() {
    let workspace = Workspace::new();
    let service = GoService::start(&workspace, "127.0.0.1:0");
    let address = service.address.clone();
    let config = format!(
        "[[target]]\nurl = 'http://{address}'\ninterval = '1s'\nprofiles = ['heap', 'mutex', 'block']"
    );
    workspace.write("targets.toml", config);
    let server = Server::start(&workspace, "--scrape targets.toml");
    let begun = service.pause(&workspace, &server, "base");
    service.get("/resume");
    let leaks = || {
        let changes = workspace.json("changes");
        let steps = rows(&changes["changes"]).iter().map(|change| change["production"].clone());
        Vec::from_iter(steps.filter(|step| step["rate"].is_number()))
    };
    eventually("a leak is in the inbox", || leaks().iter().any(|leak| leak["unit"] == "bytes"));
    for leak in leaks() {
        assert_eq!(leak["function"]["name"], "main.rememberSession");
        // It leaks 2 MiB a second, or less on a busy machine.
        assert!(leak["unit"] != "bytes" || (1e6..2.3e6).contains(&number(&leak["rate"])), "{leak}");
    }
    let ended = service.pause(&workspace, &server, "end");

    let since = |time: Timestamp, sample_type: &str| {
        workspace.json(&format!("functions --since {time} --sample-type {sample_type}"))
    };
    for (sample_type, pprofs_type, function, files) in [
        ("mutex_delay", "delay", "main.updateStock", "-diff_base base.mutex end.mutex"),
        ("alloc_space", "alloc_space", "main.rememberSession", "-diff_base base.heap end.heap"),
    ] {
        let wanted = pprof(&workspace, function, pprofs_type, files);
        assert_eq!(figures(&since(begun, sample_type), function, "")[1], wanted);
    }
    assert_eq!(since(begun, "mutex_delay")["functions"][0]["name"], "main.updateStock");
    let held_at = |time: Timestamp| {
        let flags = format!("--sample-type inuse_space --order latest --until {time}");
        number(&workspace.json(&format!("examples rememberSession {flags}"))["examples"][0]["total"])
    };
    let grown = pprof(&workspace, "main.rememberSession", "inuse_space", "-diff_base base.heap end.heap");
    assert_eq!(held_at(ended) - held_at(begun), grown);

    drop(service);
    eventually("it is down", || target(&workspace, &server)["state"] == "down");
    let service = GoService::start(&workspace, &address);
    eventually("it is up", || target(&workspace, &server)["state"] == "up");
    service.pause(&workspace, &server, "restarted");
    let own = pprof(&workspace, "main.updateStock", "delay", "restarted.mutex");
    assert_eq!(figures(&since(ended, "mutex_delay"), "main.updateStock", "")[1], own);
}

/// The `self` and `total` of each method name, from the events of `jfr print`. A recursion counts once.
fn jfr_print(workspace: &Workspace, event: &str, weight: fn(&Value) -> f64) -> BTreeMap<String, [f64; 2]> {
    let printed = shell(workspace, &format!("jfr print --json --stack-depth 2048 --events {event} app.jfr"));
    let mut methods = BTreeMap::<_, [f64; 2]>::new();
    for event in rows(&serde_json::from_str::<Value>(&printed).unwrap()["recording"]["events"]) {
        let Some(frames) = event["values"]["stackTrace"]["frames"].as_array() else { continue };
        let name = |frame: &Value| {
            let [class, method] = [&frame["method"]["type"]["name"], &frame["method"]["name"]];
            format!("{}.{}", class.as_str().unwrap(), method.as_str().unwrap())
        };
        let mut names: Vec<_> = frames.iter().map(name).collect();
        methods.entry(names[0].clone()).or_default()[0] += weight(&event["values"]);
        names.sort();
        names.dedup();
        names.into_iter().for_each(|name| methods.entry(name).or_default()[1] += weight(&event["values"]));
    }
    methods
}

#[test]
#[ignore = "needs a JDK"]
fn a_jvms_recording_agrees_with_jfr_print() {
    let workspace = Workspace::new();
    shell(
        &workspace,
        &format!(
            "{BUILD_JAR} && java -XX:StartFlightRecording=filename=app.jfr,settings=profile -jar app.jar"
        ),
    );
    let nanoseconds = |values: &Value| {
        values["duration"].as_str().unwrap().parse::<jiff::SignedDuration>().unwrap().as_nanos() as f64
    };
    for (sample_type, heaviest, methods) in [
        ("samples", "slowFunction", jfr_print(&workspace, "jdk.ExecutionSample", |_| 1.0)),
        (
            "alloc_space",
            "copyBody",
            jfr_print(&workspace, "jdk.ObjectAllocationSample", |it| number(&it["weight"])),
        ),
        ("lock_delay", "updateStock", jfr_print(&workspace, "jdk.JavaMonitorEnter", nanoseconds)),
    ] {
        let top = workspace.json(&format!("profile top app.jfr --sample-type {sample_type}"));
        // Each tool rounds a duration's ticks in its own way.
        let is_near = |found: f64, wanted: f64| (found - wanted).abs() <= wanted * 1e-6;
        let sum = methods.values().map(|[own, _]| own).sum();
        assert!(is_near(number(&top["total"]), sum), "{} against {sum} of {sample_type}", top["total"]);
        assert!(methods[&format!("com/example/App.{heaviest}")][0] > 0.0);
        for (method, wanted) in &methods {
            let Some(method) = method.strip_prefix("com/example/App.") else { continue };
            let mut names = rows(&top["functions"]).iter().map(|function| function["name"].as_str().unwrap());
            let name = names.find(|name| name.starts_with(&format!("App.{method}("))).unwrap();
            let found = figures(&top, name, "com.example");
            assert!(
                is_near(found[0], wanted[0]) && is_near(found[1], wanted[1]),
                "{name}: {found:?} against {wanted:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs each language and its profilers"]
fn each_line_of_the_manuals_table_names_the_slow_function() {
    let workspace = Workspace::new();
    shell(&workspace, &format!("{BUILD_JAR} && cp testdata/programs/app.* . && cc -g -o app app.c"));
    let service = GoService::start(&workspace, "127.0.0.1:0");
    let manual = std::fs::read_to_string(repository("docs/profiles.md")).unwrap();
    let section =
        manual.split("\n## ").find(|section| section.starts_with("From profiler to answer")).unwrap();
    let lines: Vec<_> =
        section.lines().filter_map(|row| row.strip_suffix("` |")?.rsplit('`').next()).collect();
    assert_eq!(lines.len(), 7);
    for line in lines {
        let answer = shell(&workspace, &line.replace("localhost:6060", &service.address));
        let first = answer.lines().skip_while(|row| !row.contains("Charged")).nth(1).unwrap();
        assert!(first.to_lowercase().replace('_', "").contains("slowfunction"), "{line}\n{answer}");
    }
}
