//! A real `perftrail serve` on a free port, and the captured requests to replay against it.

use std::io::{BufRead, BufReader};
use std::process::Child;

use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use crate::support::{Outcome, Workspace, repository, rows};

pub struct Server {
    pub url: String,
    process: Child,
    http: Client,
}

pub struct Answer {
    pub status: u16,
    pub body: String,
}

impl Server {
    pub fn start(workspace: &Workspace, flags: &str) -> Self {
        let log = std::fs::File::create(workspace.path("server.log")).unwrap();
        let mut process =
            workspace.command(&format!("serve --listen 127.0.0.1:0 {flags}")).stderr(log).spawn().unwrap();
        let url =
            BufReader::new(process.stdout.take().unwrap()).lines().next().expect("the server's URL").unwrap();
        Self { url, process, http: Client::builder().no_proxy().tls_certs_only([]).build().unwrap() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str, body: impl Into<reqwest::blocking::Body>) -> RequestBuilder {
        self.request(Method::POST, path).body(body)
    }

    /// Sends a request of `requests.json` as it was captured.
    pub fn replay(&self, folder: &str, request: &Value) -> Answer {
        let body = std::fs::read(repository(&format!(
            "testdata/profiles/{folder}/{}",
            request["file"].as_str().unwrap()
        )))
        .unwrap();
        let headers = request["headers"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(name, _)| !name.eq_ignore_ascii_case("transfer-encoding"));
        Answer::to(
            headers.fold(self.post(request["path"].as_str().unwrap(), body), |request, (name, value)| {
                request.header(name, value.as_str().unwrap())
            }),
        )
    }

    /// Sends SIGTERM, and returns the exit code.
    pub fn stop(mut self) -> Option<i32> {
        Outcome::of(std::process::Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]))
            .exits(0);
        self.process.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Answer {
    pub fn to(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self { status: response.status().as_u16(), body: response.text().unwrap() }
    }

    #[track_caller]
    pub fn is(self, status: u16, text: &str) -> Self {
        assert!(
            self.status == status && self.body.contains(text),
            "expected {status} with `{text}`, got {}: {}",
            self.status,
            self.body
        );
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.is(200, "").body).unwrap()
    }
}

pub fn captured_json(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(repository(&format!("testdata/profiles/{path}"))).unwrap()).unwrap()
}

pub fn captured_requests(folder: &str) -> Vec<Value> {
    rows(&captured_json(&format!("{folder}/requests.json"))).to_vec()
}

/// The captures of Sentry's SDKs, all sent to the default project.
pub fn sentry_requests_of_one_project() -> Vec<Value> {
    let mut requests = captured_requests("sentry");
    requests.iter_mut().for_each(|request| request["path"] = "/api/1/envelope/".into());
    requests
}

/// A protobuf field that holds bytes, a text or a message.
pub fn field(tag: u8, payload: &[u8]) -> Vec<u8> {
    let mut bytes = vec![tag << 3 | 2];
    let mut length = payload.len();
    while length >= 128 {
        bytes.push(length as u8 | 128);
        length >>= 7;
    }
    [&bytes[..], &[length as u8], payload].concat()
}

/// A request with a multipart form, as Pyroscope's clients send it.
pub fn form(server: &Server, path: &str, fields: &[(&str, &[u8])]) -> RequestBuilder {
    let add = |form: Form, (name, content): &(&str, &[u8])| {
        form.part(name.to_string(), Part::bytes(content.to_vec()))
    };
    server.request(Method::POST, path).multipart(fields.iter().fold(Form::new(), add))
}
