//! What the pages promise that needs no browser.

use crate::server::{Answer, Server};
use crate::support::{Workspace, number, rows, timings};

/// `=cmd()` doubles at the seventh of twelve commits.
fn with_history() -> Workspace {
    let workspace = Workspace::new();
    for day in 10..22 {
        let log = timings("=cmd()", if day < 16 { 100 } else { 200 }) + &timings("Same", 50 + day % 2);
        workspace
            .pipe(
                log.as_bytes(),
                &format!(
                    "record - --repository shop --branch main --commit c{day} --commit-time 2026-01-{day}"
                ),
            )
            .exits(0);
    }
    workspace
}

#[test]
fn any_two_commits_compare_and_download_as_text() {
    let workspace = with_history();
    let server = Server::start(&workspace, "");
    let comparison =
        Answer::to(server.get("/api/v1/projects/1/comparison?baseline=c11&experiment=c21")).json();
    assert_eq!(
        Vec::from_iter(rows(&comparison["results"]).iter().map(|row| number(&row["ratio"]).round())),
        [2.0, 1.0]
    );
    let page = &comparison["url"].as_str().unwrap()[server.url.len()..];
    Answer::to(server.get(page)).is(200, "c21 against c11");
    let csv = Answer::to(server.get(&(page.replace("compare", "compare.csv") + "&verdict=regressed")))
        .is(200, ",'=cmd(),sec/op,lower,regressed,2.0,");
    assert_eq!(csv.body.lines().count(), 2);
    Answer::to(server.get("/projects/1/compare?baseline=c1&experiment=c21"))
        .is(400, "starts several commits");
    Answer::to(server.get("/projects/1/compare?baseline=c11&experiment=x")).is(404, "No run has the commit");
}

#[test]
fn a_script_is_no_link_and_no_source() {
    let workspace = with_history();
    let server = Server::start(&workspace, "");
    Answer::to(server.post("/projects/1/triage", "id=1&state=accepted&link=javascript:alert(1)"))
        .is(400, "a link starts with https://");
    assert_eq!(workspace.json("changes show 1")["state"], "open");
    let headers = server.get("/").send().unwrap().headers().clone();
    let policy = headers["content-security-policy"].to_str().unwrap();
    assert!(
        policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"),
        "{policy}"
    );
}

#[test]
fn a_cookie_is_worth_its_token_and_only_from_the_dashboard() {
    let workspace = with_history();
    let [read, write] = ["read", "write"].map(|scope| {
        format!(
            "perftrail_token={}",
            workspace.json(&format!("token create --scope {scope}"))["token"].as_str().unwrap()
        )
    });
    let server = Server::start(&workspace, "");
    let triage =
        |cookie: &str| server.post("/projects/1/triage", "id=1&state=dismissed").header("Cookie", cookie);
    Answer::to(triage(&write)).is(403, "not sent from the dashboard");
    Answer::to(triage(&write).header("Origin", "https://elsewhere.example"))
        .is(403, "not sent from the dashboard");
    Answer::to(triage(&read).header("Origin", &server.url)).is(403, "needs the scope `write`");
    Answer::to(triage(&write).header("Origin", &server.url)).is(200, "Reopen");
    let inbox =
        || server.get("/projects/1/inbox?state=all").header("Cookie", &read).header("Accept", "text/html");
    assert!(!Answer::to(inbox()).is(200, "=cmd()").body.contains("Reopen"));
    workspace.run("token revoke 1").exits(0);
    Answer::to(inbox()).is(200, "Sign in to perftrail");
}

#[test]
fn no_setting_of_a_page_breaks_the_server() {
    let workspace = with_history();
    workspace.run("profile add testdata/profiles/v8/node-after.cpuprofile").exits(0);
    let server = Server::start(&workspace, "");
    let pages = [
        "inbox?",
        "change?id=1",
        "compare?run=9",
        "samples?run=9&name=Same&unit=sec/op",
        "log?run=9",
        "benchmarks?",
        "benchmark?name=Same",
        "functions?",
        "function?function=priceOrder",
        "profile?",
        "labels?",
        "diff?",
        "runs?",
    ];
    for page in pages {
        Answer::to(server.get(&format!("/projects/1/{page}"))).is(200, "</main>");
        for key in [
            "id",
            "run",
            "page",
            "cursor",
            "since",
            "until",
            "from",
            "min",
            "sort",
            "stream",
            "with",
            "log",
            "q",
            "after",
            "labels",
            "by",
            "baseline",
            "baseline_since",
            "example",
        ] {
            for value in ["0", "-1", "18446744073709551615", "9999-12-30", "%C3%A9%00"] {
                let answer = Answer::to(server.get(&format!("/projects/1/{page}&{key}={value}")));
                assert!(
                    answer.status < 500 && answer.body.contains("</main>"),
                    "{page} {key}={value}: {}",
                    answer.body
                );
            }
        }
    }
}
