//! What OpenTelemetry's exporters, Pyroscope's Java agent and Sentry's less usual clients send.

use reqwest::Method;
use serde_json::{Value, json};

use crate::profilers::figures;
use crate::server::{Answer, Server, form};
use crate::support::{Workspace, gzip, rows};

#[test]
fn opentelemetrys_profiles_keep_their_resources_and_spans_and_count_once() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let request = workspace.read("testdata/profiles/otlp/request.pb");
    let export =
        |body: Vec<u8>, kind: &str| server.post("/v1development/profiles", body).header("content-type", kind);
    Answer::to(export(request.clone(), "application/x-protobuf")).is(200, "");
    Answer::to(export(gzip(&request), "application/x-protobuf").header("content-encoding", "gzip"))
        .is(200, "");
    for _ in ["as stored", "rebuilt"] {
        for (flags, function, own_ms) in [
            ("--release 1.5 --environment production", "parse", 1500.0),
            ("--service shop", "flush", 50.0),
            ("--label cloud.region=us", "lookup", 600.0),
        ] {
            assert_eq!(
                figures(&workspace.json(&format!("functions {flags}")), function, "")[0],
                own_ms * 1e6
            );
        }
        let path = "/api/v1/projects/1/functions?service=shop&transaction=GET+/cart";
        let cart = Answer::to(server.get(path)).json();
        assert_eq!(figures(&cart, "main", ""), [0.0, 650e6]);
        workspace.run("rebuild").exits(0);
    }
    Answer::to(export(b"{}".into(), "application/json")).is(415, "proto");
    Answer::to(export(request[..request.len() / 2].into(), "application/x-protobuf"))
        .is(400, "OpenTelemetry");
}

#[test]
fn a_flight_recording_comes_through_ingest_bare_or_in_a_form() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let recording = gzip(&workspace.read("testdata/profilers/jfr/recording.jfr"));
    let path = |name: &str| {
        format!(
            "/ingest?name={name}&format=jfr&spyName=javaspy&sampleRate=100&units=samples&aggregationType=sum"
        )
    };
    Answer::to(server.post(&path("bare"), recording.clone())).is(200, "");
    Answer::to(form(&server, &path("form"), &[("jfr", &recording)])).is(200, "");
    for service in ["bare", "form"] {
        let list = |flags| workspace.json(&format!("functions --service {service} {flags}"));
        assert_eq!(figures(&list(""), "Main.sign(long)", "billing")[0], 520e6);
        assert_eq!(
            figures(&list("--sample-type alloc_space"), "Main.copyAttachment()", "")[0],
            143_158_872.0
        );
    }
}

/// An envelope's item with a profile of 20 ms on thread 7.
fn item(platform: &str, active_thread: &str, frame: &Value) -> String {
    let sample = |ms: u64| json!({"stack_id": 0, "thread_id": "7", "elapsed_since_start_ns": ms * 1_000_000});
    let profile = json!({
        "version": "1", "platform": platform, "timestamp": "2026-01-01T00:00:00Z",
        "transaction": {"name": "checkout", "active_thread_id": active_thread},
        "profile": {"frames": [frame, frame], "stacks": [[0, 1]], "samples": [sample(0), sample(10), sample(20)]},
    });
    format!("{{\"type\":\"profile\"}}\n{profile}\n")
}

fn send(server: &Server, items: &str) -> Value {
    Answer::to(server.post("/api/1/envelope/", format!("{{}}\n{items}"))).json()
}

#[test]
fn dotnets_unknown_thread_hides_nothing_and_perfetto_is_skipped_by_name() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let perfetto = "{\"type\":\"profile_chunk\",\"platform\":\"android\",\"meta_length\":2,\"length\":6}\n{}\n\0\n\x01\n";
    let dotnet = item("dotnet", "0", &json!({"function": "Cart.Total", "module": "Shop", "in_app": true}));
    let receipt = send(&server, &(perfetto.to_owned() + &dotnet));
    assert!(receipt["skipped"][0].to_string().contains("Perfetto"), "{receipt}");
    assert_eq!(figures(&workspace.json("functions"), "Cart.Total", "Shop")[0], 20e6);
}

#[test]
fn a_native_profile_without_symbols_says_so() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let receipt = send(&server, &item("cocoa", "7", &json!({"instruction_addr": "0x1021a4f30"})));
    assert_eq!(rows(&receipt["profiles"]).len(), 1);
    assert!(receipt["skipped"][0].to_string().contains("without symbols"), "{receipt}");
}

#[test]
fn a_browser_may_send_envelopes_from_another_site_and_read_nothing() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let key = workspace.json("token create --scope ingest")["token"].as_str().unwrap().to_owned();
    let from_site = |method, path: &str| {
        let response = server
            .request(method, path)
            .header("origin", "https://shop.example")
            .body("{}\n")
            .send()
            .unwrap();
        let allowed = response.headers().get("access-control-allow-origin");
        (response.status().as_u16(), allowed.is_some_and(|origin| origin == "*"))
    };
    assert_eq!(from_site(Method::OPTIONS, "/api/1/envelope/"), (204, true));
    assert_eq!(from_site(Method::POST, &format!("/api/1/envelope/?sentry_key={key}")), (200, true));
    assert_eq!(from_site(Method::POST, "/api/1/envelope/?sentry_key=wrong"), (401, true));
    assert_eq!(from_site(Method::GET, "/api/v1/projects/1/functions"), (401, false));
}
