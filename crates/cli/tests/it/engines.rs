//! ClickHouse and S3 as the tests reach them, with ways to take them away.

use std::io::{BufRead, BufReader};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{repository, setting};

/// One of the fronts in `scripts/`.
pub struct ClickHouse {
    pub url: String,
    process: Child,
    folder: TempDir,
}

fn http() -> reqwest::blocking::Client {
    reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn front(script: &str, arguments: &[&str]) -> (String, Child) {
    let mut command = Command::new(setting("TEST_PYTHON_SENTRY_3"));
    let mut process = command.arg(repository(script)).args(arguments).stdout(Stdio::piped()).spawn().unwrap();
    (BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap(), process)
}

impl ClickHouse {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let (url, process) = front("scripts/clickhouse_front.py", &[folder.path().to_str().unwrap()]);
        Self { url, process, folder }
    }

    pub fn adapting(old_server: &str) -> Self {
        let (url, process) = front("scripts/clickhouse_18.py", &[old_server]);
        Self { url, process, folder: TempDir::new().unwrap() }
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    pub fn restart(&mut self) {
        let port = self.url.rsplit(':').next().unwrap();
        self.process =
            front("scripts/clickhouse_front.py", &[self.folder.path().to_str().unwrap(), "--port", port]).1;
    }

    /// The answer as tab-separated text.
    pub fn sql(&self, statement: &str) -> String {
        let url = self.url.replace("tester@", "");
        let response = http()
            .post(url)
            .basic_auth("tester", Some("loopback-only"))
            .body(statement.to_owned())
            .send()
            .unwrap();
        assert!(response.status().is_success(), "{}", response.text().unwrap());
        response.text().unwrap().trim().to_owned()
    }

    pub fn control(&self, path: &str) -> Value {
        serde_json::from_slice(&http().get(format!("{}/{path}", self.url)).send().unwrap().bytes().unwrap())
            .unwrap()
    }
}

impl Drop for ClickHouse {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The S3 server, behind a relay that can cut every connection.
pub struct Bucket {
    /// For `--archive`, with a prefix of its own.
    pub url: String,
    /// None while it is cut off.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Bucket {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let url = format!("s3://archives/{}?endpoint=http://{address}&region=us-east-1", address.port());
        let connections = Arc::new(Mutex::new(Some(Vec::new())));
        let open = connections.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(open) = &mut *open.lock().unwrap() else { continue };
                let server =
                    TcpStream::connect(setting("TEST_S3_URL").trim_start_matches("http://")).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let mut from = from.try_clone().unwrap();
                    let mut to = to.try_clone().unwrap();
                    to.set_nodelay(true).unwrap();
                    std::thread::spawn(move || {
                        (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))
                    });
                }
                open.push(client);
            }
        });
        Self { url, connections }
    }

    pub fn set_reachable(&self, is_reachable: bool) {
        let earlier = std::mem::replace(&mut *self.connections.lock().unwrap(), is_reachable.then(Vec::new));
        earlier.into_iter().flatten().for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    }
}
