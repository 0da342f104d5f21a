//! Following a result from the page of its samples to its lines in the raw logs.

use serde_json::json;

use crate::server::{Answer, Server};
use crate::support::Workspace;

const COMPARISON: &str = "baseline=old&experiment=new";

/// Records each log as the run of its commit, and serves them.
fn serve(workspace: &Workspace, old: &str, new: &str) -> Server {
    for (commit, day, log) in [("old", 10, old), ("new", 11, new)] {
        let flags = format!("--repository shop --branch main --commit {commit} --commit-time 2026-01-{day}");
        workspace.pipe(log.as_bytes(), &format!("record - {flags}")).exits(0);
    }
    Server::start(workspace, "")
}

fn open(server: &Server, address: &str) -> String {
    Answer::to(server.get(&format!("/projects/1/{address}"))).is(200, "").body
}

/// The address of the first link with this text.
fn link(page: &str, text: &str) -> String {
    let (before, _) =
        page.split_once(&format!("\">{text}</a>")).unwrap_or_else(|| panic!("no `{text}` in {page}"));
    before.rsplit_once("href=\"").unwrap().1.replace("&amp;", "&")
}

fn link_to_lines(server: &Server, result: &str) -> String {
    link(&open(server, &format!("samples?{COMPARISON}&{result}")), "Its lines in the raw log")
}

/// The lines of logs on a page, each after its number.
fn lines(page: &str) -> Vec<String> {
    let listed =
        page.lines().filter_map(|line| line.rsplit_once("<span class=\"faint\">")?.1.split_once("  </span>"));
    listed.map(|(number, text)| format!("{} {text}", number.trim()).replace("&quot;", "\"")).collect()
}

#[test]
fn a_name_in_two_packages_leads_to_the_lines_of_its_own() {
    let log = |time: u32| format!("pkg: a\nBenchmarkSort 1 5 ns/op\npkg: b\nBenchmarkSort 1 {time} ns/op\n");
    let workspace = Workspace::new();
    let server = serve(&workspace, &log(70), &log(80));
    let address = link_to_lines(&server, "name=Sort&pkg=b&unit=sec/op");
    let page = open(&server, &address);
    assert_eq!(lines(&page), ["4 BenchmarkSort 1 80 ns/op"]);
    assert!(page.contains("the lines that this result was read from"), "{page}");
    assert!(page.contains("<option value=\"1\">baseline: stdin.txt of run 1"), "{page}");
    assert_eq!(lines(&open(&server, &format!("{address}&log=1"))), ["4 BenchmarkSort 1 70 ns/op"]);
    assert_eq!(lines(&open(&server, &link(&page, "The whole log"))).len(), 4);
    Answer::to(server.get(&format!("/projects/1/{address}&log=2"))).is(404, "no such log");

    let unknown = open(&server, &link_to_lines(&server, "name=Sort&pkg=c&unit=sec/op"));
    let search = open(&server, &link(&unknown, "Search the logs for its name"));
    assert_eq!(lines(&search), ["2 BenchmarkSort 1 5 ns/op", "4 BenchmarkSort 1 80 ns/op"]);
}

#[test]
fn a_minified_document_shows_the_whole_entry_and_no_other() {
    let command = |size: &str, time: f64| json!({"command": "sort", "parameters": {"size": size}, "times": vec![time; 200]});
    let log = json!({"results": [command("8", 1.25), command("64", 7.75)]}).to_string();
    let workspace = Workspace::new();
    let server = serve(&workspace, &log, &log);
    let shown =
        lines(&open(&server, &link_to_lines(&server, "name=sort+(size+%3D+64)&unit=sec/op"))).concat();
    assert_eq!(shown.replace(' ', ""), format!("1…{}]}}", command("64", 7.75)));
}

#[test]
fn many_lines_come_in_pages_and_a_removed_result_from_the_baseline() {
    let kept = "BenchmarkKept 1 5 ns/op\n";
    let workspace = Workspace::new();
    let server = serve(&workspace, &format!("{kept}BenchmarkGone 1 7 ns/op\n").repeat(501), kept);
    let first = open(&server, &link_to_lines(&server, "name=Gone&unit=sec/op"));
    assert!(first.contains("Only the baseline has samples"), "{first}");
    assert_eq!(lines(&first).len(), 500);
    assert_eq!(lines(&open(&server, &link(&first, "Next →"))), ["1002 BenchmarkGone 1 7 ns/op"]);

    let found = open(&server, &format!("log?{COMPARISON}&q=Gone"));
    assert_eq!(lines(&open(&server, &link(&found, "Next →"))), ["1002 BenchmarkGone 1 7 ns/op"]);
}
