//! A stand-in for the write API of InfluxDB 2: it checks requests as that does, and fails on cue.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub const TOKEN: &str = "s3cret-token";

pub enum Reply {
    Accept,
    /// The status, further header lines and the body.
    Refuse(u16, &'static str, &'static str),
    DropConnection,
}

pub struct StandIn {
    pub url: String,
    accepted: Arc<Mutex<Vec<String>>>,
}

impl StandIn {
    /// `reply` gets the number of each well-formed request, from 0, and its lines.
    pub fn start(mut reply: impl FnMut(usize, &[String]) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stand_in =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), accepted: Arc::default() };
        let accepted = stand_in.accepted.clone();
        std::thread::spawn(move || {
            for (number, stream) in listener.incoming().enumerate() {
                let mut stream = stream.unwrap();
                let (head, lines) = read_request(&stream);
                let has = |line: &str| head.iter().any(|header| header.eq_ignore_ascii_case(line));
                let reply = if !has("POST /api/v2/write?org=perf&bucket=perf&precision=ns HTTP/1.1") {
                    Reply::Refuse(404, "", r#"{"code":"not found","message":"bucket not found"}"#)
                } else if !has(&format!("Authorization: Token {TOKEN}")) {
                    Reply::Refuse(401, "", r#"{"code":"unauthorized","message":"unauthorized access"}"#)
                } else {
                    assert!(has("Content-Encoding: gzip"));
                    reply(number, &lines)
                };
                let (status, headers, body) = match reply {
                    Reply::Accept => {
                        accepted.lock().unwrap().extend(lines);
                        (204, "", "")
                    }
                    Reply::Refuse(status, headers, body) => (status, headers, body),
                    Reply::DropConnection => continue,
                };
                // The client may have given up meanwhile.
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}Content-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        stand_in
    }

    pub fn accepted(&self) -> Vec<String> {
        self.accepted.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> (Vec<String>, Vec<String>) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let body = BufReader::new(flate2::read::GzDecoder::new(reader.take(length)));
    (head, body.lines().map(Result::unwrap).collect())
}
