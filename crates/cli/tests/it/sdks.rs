//! Unmodified SDKs profile a program with a known slow function, and send to a real server.

use serde_json::Value;

use crate::server::{Answer, Server};
use crate::support::{Outcome, Workspace, number, rows, setting};

/// Runs `scripts/sdk/PROGRAM`, which prints the thread on which it called `slow_function`.
fn profile(interpreter: &str, program: &str, mode: &str) -> (Workspace, Server, String, String) {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let created = workspace.json(&format!("token create --scope ingest --public-url {}", server.url));
    let mut command = workspace.program(&setting(interpreter));
    command.arg(format!("{}/{program}", setting("TEST_SDK_PROGRAMS"))).arg(mode);
    command.envs(
        [
            ("SENTRY_DSN", &created["dsn"]),
            ("SERVER_ADDRESS", &created["server_address"]),
            ("TOKEN", &created["token"]),
        ]
        .map(|(name, value)| (name, value.as_str().unwrap())),
    );
    let thread = Outcome::of(&mut command).exits(0).stdout.trim().to_owned();
    let read = workspace.json("token create --scope read")["token"].as_str().unwrap().to_owned();
    (workspace, server, thread, read)
}

fn assert_leads_to_its_example(interpreter: &str, program: &str, mode: &str) {
    let (workspace, server, thread, read) = profile(interpreter, program, mode);
    for filter in ["--release shop@1", "--transaction checkout"] {
        let slowest = workspace.json(&format!("functions {filter}"))["functions"][0].clone();
        assert_eq!(slowest["name"], "slow_function", "{filter}");

        let examples = workspace.json(&format!(
            "examples {} {filter} --server {} --token {read}",
            slowest["fingerprint"].as_str().unwrap(),
            server.url
        ));
        let example = &examples["examples"][0];
        assert_eq!(
            (&example["thread_id"], &example["is_continuous"]),
            (&Value::from(thread.as_str()), &Value::from(mode == "continuous"))
        );

        let page =
            Answer::to(server.get(&example["url"].as_str().unwrap()[server.url.len()..]).bearer_auth(&read));
        let tree = page.body.split("data-tree=\"").nth(1).unwrap().split('"').next().unwrap();
        let source = format!("/projects/1/{}", tree.replace("&amp;", "&"));
        let opened = Answer::to(server.get(&source).bearer_auth(&read)).json();
        assert_eq!(
            rows(&opened["timeline"]).iter().map(|thread| &thread["thread_id"]).collect::<Vec<_>>(),
            [&thread]
        );
        let is_slow = |node: &&Value| {
            opened["functions"][number(&node["function"]) as usize]["name"] == "slow_function"
        };
        assert!(
            rows(&opened["nodes"]).iter().filter(is_slow).map(|node| number(&node["total"])).sum::<f64>()
                >= number(&example["sum"])
        );
    }
}

#[test]
#[ignore = "needs sentry-sdk 2"]
fn python_in_transaction_mode() {
    assert_leads_to_its_example("TEST_PYTHON_SENTRY_2", "sentry_shop.py", "transaction");
}

#[test]
#[ignore = "needs sentry-sdk 2 and 3"]
fn python_in_continuous_mode() {
    assert_leads_to_its_example("TEST_PYTHON_SENTRY_2", "sentry_shop.py", "continuous");
    assert_leads_to_its_example("TEST_PYTHON_SENTRY_3", "sentry_shop.py", "continuous");
}

#[test]
#[ignore = "needs @sentry/node"]
fn node_in_continuous_mode() {
    assert_leads_to_its_example("TEST_NODE", "sentry_shop.js", "continuous");
}

#[test]
#[ignore = "needs pyroscope-io"]
fn pyroscopes_python_client() {
    let (workspace, ..) = profile("TEST_PYTHON_SENTRY_3", "pyroscope_shop.py", "");
    assert_eq!(
        workspace.json("functions --service shop --release shop@1")["functions"][0]["name"],
        "slow_function"
    );
}
