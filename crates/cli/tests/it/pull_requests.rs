//! Markdown, JUnit, and comments on a stand-in for GitHub's API.

use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::{Outcome, Workspace, timings};

const HOSTILE: &str = "::error::a|b`c``@team<img/&\"##[group]";

#[derive(Default)]
struct GitHub {
    url: String,
    comments: Vec<String>,
    /// Answers to give first, the last of them next: a status, and `Retry-After`.
    refusals: Vec<(u16, Option<&'static str>)>,
}

async fn answer(State(github): State<Arc<Mutex<GitHub>>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body: Value =
        serde_json::from_slice(&axum::body::to_bytes(body, 1 << 20).await.unwrap()).unwrap_or_default();
    let mut github = github.lock().unwrap();
    let text = body["body"].as_str().unwrap_or_default().to_owned();
    let refuse = |status: u16, message: &str| {
        (StatusCode::from_u16(status).unwrap(), json!({"message": message}).to_string())
    };
    let token = head.headers["authorization"].to_str().unwrap();
    let page: usize =
        head.uri.query().and_then(|query| query.split_once("&page=")?.1.parse().ok()).unwrap_or(1);
    match (
        github.refusals.pop(),
        head.method.as_str(),
        head.uri.path().strip_prefix("/repos/team/shop/issues/").unwrap(),
    ) {
        (Some((status, Some(wait))), ..) => {
            ([("retry-after", wait)], refuse(status, "secondary rate limit")).into_response()
        }
        (Some((status, None)), ..) => refuse(status, "Server Error").into_response(),
        _ if !head.headers.contains_key("user-agent") || token == "Bearer wrong" => {
            refuse(401, "Bad credentials").into_response()
        }
        (_, "GET", "7/comments") => {
            let listed = github
                .comments
                .iter()
                .enumerate()
                .skip(100 * (page - 1))
                .take(100)
                .map(|(id, body)| json!({"id": id, "body": body}));
            let link = |page, relation| {
                format!("<{}{}?per_page=100&page={page}>; rel=\"{relation}\"", github.url, head.uri.path())
            };
            let next = (github.comments.len() > 100 * page).then(|| link(page + 1, "next"));
            (
                [("link", format!("{}, {}", link(1, "first"), next.unwrap_or_default()))],
                Value::from_iter(listed).to_string(),
            )
                .into_response()
        }
        _ if token == "Bearer read" => refuse(403, "Resource not accessible by integration").into_response(),
        _ if text.chars().count() > 65_536 => refuse(422, "Body is too long").into_response(),
        (_, "POST", "7/comments") => {
            github.comments.push(text);
            StatusCode::CREATED.into_response()
        }
        (_, method, path) => {
            assert_eq!(method, "PATCH");
            github.comments[path.strip_prefix("comments/").unwrap().parse::<usize>().unwrap()] = text;
            StatusCode::OK.into_response()
        }
    }
}

#[test]
fn one_comment_is_kept_up_to_date() {
    let workspace = Workspace::new();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let github = Arc::new(Mutex::new(GitHub {
        url: url.clone(),
        comments: vec!["> <!-- perftrail benchmarks -->".to_owned(); 250],
        ..GitHub::default()
    }));
    runtime.spawn(
        axum::serve(listener, axum::Router::new().fallback(answer).with_state(github.clone())).into_future(),
    );
    let comment = |arguments: &str, token: &str| {
        let mut command = workspace.command(&format!("compare --threshold 5 old.txt {arguments}"));
        Outcome::of(command.envs([
            ("GITHUB_API_URL", &*url),
            ("GITHUB_TOKEN", token),
            ("GITHUB_REPOSITORY", "team/shop"),
            ("GITHUB_REF", "refs/pull/7/merge"),
        ]))
    };
    let own = || {
        Vec::from_iter(
            github.lock().unwrap().comments[250..]
                .iter()
                .map(|body| body.lines().nth(1).unwrap()[..20].to_owned()),
        )
    };

    comment("new.txt --github-comment", "read").exits(1).says("may only read");
    comment("old.txt --github-comment", "read").exits(0);
    comment("new.txt --github-comment", "write").exits(1);
    assert_eq!(own(), ["## Benchmarks failed"]);
    github.lock().unwrap().refusals = vec![(502, None), (403, Some("0"))];
    comment("old.txt --github-comment", "write").exits(0);
    comment("new.txt --github-comment=arm", "write").exits(1);
    assert_eq!(own(), ["## Benchmarks passed", "## Benchmarks failed"]);
    comment("old.txt --github-comment", "wrong").exits(2).says("Bad credentials");
    github.lock().unwrap().refusals = vec![(429, Some("3600"))];
    comment("old.txt --github-comment", "write").exits(2).says("rate limit");
}

#[test]
fn markdown_fits_a_comment_whatever_the_suite() {
    let workspace = Workspace::new();
    for (file, level) in [("old.txt", 100), ("new.txt", 150)] {
        let line = |number: u32| {
            timings(&format!("N{number}/{}", "long".repeat(100)), if number < 1000 { level } else { 100 })
        };
        workspace.write(file, (0..1500).map(line).collect::<String>());
    }
    let report = workspace.run("compare old.txt new.txt --threshold 5 --format markdown").exits(1).stdout;
    assert!(
        report.len() < 65_000
            && report.starts_with("## Benchmarks failed")
            && report.contains("more are not shown")
    );
    assert!(report.find("### Regressed").unwrap() < report.find("<details>").unwrap());
}

#[test]
fn names_stay_text() {
    let workspace = Workspace::new();
    for (file, level) in [("old.txt", 100.0), ("new.txt", 150.0)] {
        workspace.write(file, json!({"results": [{"command": HOSTILE, "times": Vec::from_iter((0..8).map(|step| level + f64::from(step)))}]}).to_string());
    }
    let [text, csv, markdown, junit] = ["text", "csv", "markdown", "junit"]
        .map(|format| workspace.run(&format!("compare old.txt new.txt --format {format}")).exits(0).stdout);
    for line in [&text, &markdown].into_iter().flat_map(|output| output.lines()) {
        assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line}");
    }
    assert!(csv.lines().all(|line| !line.starts_with("::")));
    assert!(markdown.contains(r###"``` ::error::a\|b`c``@team<img/&"## [group] ```"###), "{markdown}");
    assert!(
        junit.contains(
            r#"name="::error::a|b`c``@team&lt;img/&amp;&quot;&#35;&#35;[group] sec/op"><failure type="regressed""#
        ),
        "{junit}"
    );
}
