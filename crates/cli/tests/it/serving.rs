//! `serve`: access, the ingest routes' edges, and what operators see.

use std::io::{Read, Write};

use serde_json::json;

use crate::functions::chunk;
use crate::server::{Answer, Server};
use crate::support::{METADATA, Workspace, gzip, rows};

const ENVELOPE: &str = "/api/1/envelope/";
const FUNCTIONS: &str = "/api/v1/projects/1/functions";

pub fn token(workspace: &Workspace, flags: &str) -> String {
    workspace.json(&format!("token create {flags}"))["token"].as_str().unwrap().to_owned()
}

#[test]
fn without_tokens_only_this_machine_is_served() {
    let workspace = Workspace::new();
    workspace.run("serve --listen 0.0.0.0:0").exits(2).says("token create");
    let server = Server::start(&workspace, "");
    Answer::to(server.get(FUNCTIONS).header("Origin", &server.url)).is(200, "");
    Answer::to(server.get(FUNCTIONS).header("Host", "rebound.example")).is(403, "only to localhost");
    Answer::to(server.post(ENVELOPE, chunk("c1", 0.0, 1.0)).header("Origin", "https://other.example"))
        .is(403, "");
    Answer::to(server.post("/api/4505000000000000/envelope/", chunk("c1", 0.0, 1.0))).is(200, "c1");
    assert_eq!(workspace.json("project list")["projects"][1]["id"], 4_505_000_000_000_000_u64);
    assert_eq!(workspace.json("project create shop")["id"], 2);
    workspace.run("project create shop --id 3").exits(2).says("project 2 is `shop` already");
}

#[test]
fn keys_are_checked_for_project_and_scope() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    workspace.run("project create other --id 7").exits(0);
    let created = workspace
        .run("token create --scope ingest --public-url https://perf.example/x/ --format json")
        .says("now on for good")
        .json();
    let key = created["token"].as_str().unwrap();
    assert_eq!(created["dsn"], format!("https://{key}@perf.example/x/1"));
    let [foreign, read, write] = ["--scope admin --project other", "--scope read", "--scope write"]
        .map(|flags| token(&workspace, flags));

    let send = |query: &str| server.post(&format!("{ENVELOPE}?{query}"), chunk("c1", 0.0, 1.0));
    let with_dsn = |key: &str| {
        chunk("c2", 1.0, 2.0).replacen("{}", &json!({"dsn": format!("http://{key}@host/1")}).to_string(), 1)
    };
    Answer::to(send("")).is(401, "needs a token");
    Answer::to(send("sentry_key=0123")).is(401, "unknown or revoked");
    Answer::to(send(&format!("sentry_key={foreign}"))).is(403, "project 7");
    Answer::to(send(&format!("sentry_key={read}"))).is(403, "scope `ingest`");
    Answer::to(send(&format!("sentry_key={key}")).bearer_auth(&write)).is(401, "two different keys");
    Answer::to(server.post(ENVELOPE, with_dsn(&foreign))).is(403, "project 7");
    Answer::to(server.post(ENVELOPE, with_dsn(&foreign)).bearer_auth(key)).is(401, "two different keys");
    Answer::to(server.get(FUNCTIONS).bearer_auth(&read)).is(200, "\"profiles\":0");
    Answer::to(send("").header("X-Sentry-Auth", format!("Sentry sentry_key={key}, sentry_version=7")))
        .is(200, "c1");
    Answer::to(server.post(ENVELOPE, with_dsn(key))).is(200, "c2");

    Answer::to(server.post("/api/v1/projects/1/profiles?retention_days=999", "a 1").bearer_auth(key))
        .is(403, "cannot set the retention");
    Answer::to(server.post("/ingest?name=app", "a 1").basic_auth("anyone", Some(&foreign))).is(200, "");
    assert_eq!(workspace.json("functions --project other")["profiles"], 1);
    Answer::to(server.get(FUNCTIONS).bearer_auth(&foreign)).is(403, "");
    Answer::to(server.get("/api/v1/projects/1/tokens").bearer_auth(&foreign)).is(403, "");
    Answer::to(server.get("/api/v1/projects").bearer_auth(&foreign)).is(403, "");
    Answer::to(server.get("/api/v1/projects/1/tokens").bearer_auth(&write)).is(403, "scope `admin`");

    for id in 1..=4 {
        workspace
            .run(&format!("token revoke {id} {}", if id == 2 { "--project other" } else { "" }))
            .exits(0);
    }
    workspace.run("rebuild").exits(0);
    Answer::to(send(&format!("sentry_key={key}"))).is(401, "revoked");
    Answer::to(server.get(FUNCTIONS)).is(401, "");
    assert!(!String::from_utf8_lossy(&workspace.read("server.log")).contains(key));
}

#[test]
fn every_route_is_closed_to_strangers_and_an_ingest_key_reads_nothing() {
    let workspace = Workspace::new();
    let [read, ingest] = ["--scope read", "--scope ingest"].map(|flags| token(&workspace, flags));
    let server = Server::start(&workspace, "");
    let public = Server::start(&workspace, "--public-read");
    let document = Answer::to(server.get("/api/v1/openapi.json").bearer_auth(&read)).json();
    let mut routes = Vec::new();
    for (path, methods) in document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| !["/healthz", "/readyz"].contains(&path.as_str()))
    {
        for method in methods.as_object().unwrap().keys() {
            let status = |server: &Server, token: &str| {
                let (client, request) = server
                    .get(&path.replace("{project}", "1").replace(['{', '}'], ""))
                    .bearer_auth(token)
                    .build_split();
                let mut request = request.unwrap();
                *request.method_mut() = method.to_uppercase().parse().unwrap();
                matches!(client.execute(request).unwrap().status().as_u16(), 401 | 403)
            };
            assert!(status(&server, ""), "{method} {path}");
            let callers =
                [("ingest", &server, ingest.as_str()), ("read", &server, &read), ("public", &public, "")];
            let allowed: Vec<_> = callers
                .into_iter()
                .filter(|(_, server, token)| !status(server, token))
                .map(|(name, ..)| name)
                .collect();
            routes.push(format!("{method} {path}: {}", allowed.join(" ")).trim().to_owned());
        }
    }
    insta::assert_snapshot!(routes.join("\n"));
    Answer::to(server.get("/healthz")).is(200, "ok");
}

#[test]
fn commands_answer_alike_through_a_server() {
    let workspace = Workspace::new();
    let admin = token(&workspace, "--scope admin");
    let server = Server::start(&workspace, "");
    let remote = format!("--server {}/ --token {admin} --data unused", server.url);
    workspace.run(&format!("compare old.txt new.txt --save {METADATA} {remote}")).exits(0);
    workspace.run(&format!("profile add testdata/profiles/v8/node-after.cpuprofile {remote}")).exits(0);
    workspace.run(&format!("project create shop {remote}")).exits(0);
    assert!(
        workspace.json(&format!("token create --scope ingest --project shop {remote}"))["dsn"]
            .as_str()
            .unwrap()
            .ends_with(&format!("{}/2", &server.url[7..]))
    );
    for command in [
        "runs",
        "runs show 1",
        "functions",
        "examples priceOrder",
        "profile tree",
        "token list",
        "project list",
    ] {
        assert_eq!(
            workspace.json(&format!("{command} {remote}")),
            workspace.json(&format!("{command} --public-url {}", server.url)),
            "{command}"
        );
    }
    let url = workspace.json(&format!("examples priceOrder {remote}"))["examples"][0]["url"]
        .as_str()
        .unwrap()
        .replace(&server.url, "");
    Answer::to(server.get(&url).bearer_auth(&admin)).is(200, "data-tree");
    workspace.run(&format!("runs --server {}", server.url)).exits(2).says("give --token");
    assert!(!workspace.path("unused").exists());

    assert_eq!(server.stop(), Some(0));
    workspace.run(&format!("runs {remote}")).exits(2).says("no answer from");
}

#[test]
fn every_encoding_is_understood() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(chunk("c1", 0.0, 1.0).as_bytes()).unwrap();
    for (encoding, body) in [
        ("deflate", zlib.finish().unwrap()),
        ("zstd", zstd::encode_all(chunk("c1", 0.0, 1.0).as_bytes(), 1).unwrap()),
    ] {
        Answer::to(server.post(ENVELOPE, body).header("Content-Encoding", encoding)).is(200, "c1");
    }
    Answer::to(server.post(ENVELOPE, "x").header("Content-Encoding", "gzip"))
        .is(400, "gzip data is cut off or damaged");
    Answer::to(server.post(ENVELOPE, "x").header("Content-Encoding", "lz4")).is(415, "gzip, deflate");

    let ingest =
        |query: &str, body: &str| Answer::to(server.post(&format!("/ingest?{query}"), body.to_owned()));
    ingest(
        "name=app.cpu{env=prod,host=a}&from=1546300800000&until=1546300810000&sampleRate=0",
        "main;work 3",
    )
    .is(200, "");
    ingest("name=app.cpu{env=prod,host=b}&from=1546300800&until=1546300810&sampleRate=0", "main;work 3")
        .is(200, "\"duplicate\":false");
    ingest("name=app&format=lines&sampleRate=50", "main;work\nmain;work").is(200, "");
    for kind in ["alloc_objects", "inuse_objects"] {
        ingest(&format!("name=heap.{kind}&units=objects"), "a 5").is(200, "\"duplicate\":false");
    }
    ingest("name=app", "").is(200, "");
    ingest("name=app&format=trie", "x").is(422, "`trie` is not supported");
    ingest("name=app&format=jfr", "x").is(400, "no profile");
    ingest("format=pprof", "x").is(400, "name");
    let examples = &workspace.json("examples work --service app")["examples"];
    assert_eq!(
        rows(examples).iter().map(|example| &example["sum"]).collect::<Vec<_>>(),
        [40_000_000, 30_000_000, 30_000_000]
    );
    assert_eq!([&examples[1]["environment"], &examples[1]["end"]], ["prod", "2019-01-01T00:00:10Z"]);

    let form = reqwest::blocking::multipart::Form::new()
        .text("sample_type_config", "{}")
        .file("profile", workspace.path("testdata/profiles/pprof/go-cpu-after.pb.gz"));
    Answer::to(server.post("/ingest?name=go", "").multipart(form.unwrap())).is(200, "");
    assert_eq!(workspace.json("functions --service go")["functions"][0]["name"], "example.com/catalog.mix");
}

#[test]
fn what_is_skipped_is_counted_and_the_rest_is_kept() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    let in_milliseconds = chunk("c2", 1e12, 2e12);
    let android = "{\"type\":\"profile\"}\n{\"platform\":\"android\",\"profile\":\"AAAA\"}\n{\"type\":\"attachment\",\"length\":3}\n\n\u{0}\n\n";
    Answer::to(server.post(ENVELOPE, in_milliseconds + android + &chunk("c1", 0.0, 1.0)[3..]))
        .is(200, "timed in milliseconds")
        .is(200, "\"id\":\"c1\"");

    let dangling = chunk("c3", 0.0, 1.0).replace("[2,0]", "[9,0]");
    Answer::to(server.post(ENVELOPE, dangling + &chunk("c4", 2.0, 3.0)[3..]))
        .is(400, "names frame 9")
        .is(400, "1 other profile");
    assert_eq!(workspace.json("functions")["profiles"], 2);
    let metrics = Answer::to(server.get("/metrics"))
        .is(200, "perftrail_skipped_total{reason=\"unsupported_profile\"} 2");
    metrics
        .is(200, "{reason=\"other_item\"} 1")
        .is(200, "{reason=\"bad_profile\"} 1")
        .is(200, "perftrail_profiles_total{outcome=\"stored\"} 2");
    assert!(
        String::from_utf8_lossy(&workspace.read("server.log")).contains("\"reason\":\"unsupported_profile\"")
    );
}

#[test]
fn hostile_bodies_are_refused_and_the_next_request_succeeds() {
    let workspace = Workspace::new();
    let server = Server::start(&workspace, "");
    Answer::to(server.post(ENVELOPE, "not json")).is(400, "its first line is no JSON object");
    Answer::to(server.post(ENVELOPE, "{}\n{\"type\":\"profile\",\"length\":99}\n{}"))
        .is(400, "item 1 does not end after the 99 bytes");

    let bomb = gzip(&[b' '; 1 << 20]).repeat(2000);
    Answer::to(server.post(ENVELOPE, bomb.clone()).header("Content-Encoding", "gzip"))
        .is(413, "limit of 200 MiB");
    Answer::to(server.post("/ingest?name=app", bomb)).is(413, "limit of 200 MiB");
    Answer::to(server.post(ENVELOPE, chunk("c1", 0.0, 1.0).replace("[2,0]", &format!("{:?}", [0; 10_001]))))
        .is(400, "limit of 10,000");
    Answer::to(server.post("/ingest?name=app", "f;".repeat(10_001) + " 1")).is(400, "limit of 10,000 frames");
    let cycle = json!({"nodes": [{"id": 1, "callFrame": {}, "children": [2]}, {"id": 2, "callFrame": {}, "children": [1]}]});
    Answer::to(server.post("/api/v1/projects/1/profiles", cycle.to_string())).is(400, "part of a cycle");

    let mut endless = std::net::TcpStream::connect(&server.url[7..]).unwrap();
    write!(endless, "POST {ENVELOPE} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n")
        .unwrap();
    let mebibyte = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    assert!((0..300).any(|_| endless.write_all(mebibyte.as_bytes()).is_err()));
    let mut status = [0; 12];
    endless.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    Answer::to(server.post(ENVELOPE, chunk("c1", 0.0, 1.0))).is(200, "\"duplicate\":false");
}

#[test]
fn overload_is_refused_until_there_is_room_again() {
    let workspace = Workspace::new();
    let key = token(&workspace, "--scope write");
    let server = Server::start(&workspace, "");
    // `100 Continue` comes once the request holds its share of memory.
    let stall = |key: &str| {
        let mut stream = std::net::TcpStream::connect(&server.url[7..]).unwrap();
        write!(
            stream,
            "POST {ENVELOPE}?sentry_key={key} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n"
        )
        .unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        (&status == b"HTTP/1.1 100").then_some(stream)
    };
    let _strangers: Vec<_> = (0..500).map_while(|_| stall("")).collect();
    Answer::to(server.post(ENVELOPE, chunk("c0", 0.0, 1.0)).bearer_auth(&key)).is(200, "");
    let stalled: Vec<_> = (0..500).map_while(|_| stall(&key)).collect();
    let refused = server.post(ENVELOPE, chunk("c1", 0.0, 1.0)).bearer_auth(&key).send().unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()), (503, "2"));
    Answer::to(server.get(FUNCTIONS).bearer_auth(&key)).is(200, "");

    drop(stalled);
    workspace.write("chunk", chunk("c1", 0.0, 1.0));
    workspace.run(&format!("profile add chunk --token {key} --server {}", server.url)).exits(0);
}
