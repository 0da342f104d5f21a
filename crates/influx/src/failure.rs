//! Interprets a request that failed: what the client can do about it, and what to tell the user.

use std::io::Read;
use std::time::Duration;

use jiff::Timestamp;
use perftrail_text::{excerpt, parse_instant, with_causes};
use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

use crate::target::{Api, Target};

/// How much of a server's explanation is repeated to the user.
pub(crate) const MAX_MESSAGE_CHARS: usize = 600;
/// How much of an error's body is read. A proxy may answer with a whole web page.
const MAX_BODY_BYTES: u64 = 1 << 16;

/// A request that did not succeed.
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// The explanation for the user, with a remedy where one is known. It never holds the token.
    pub reason: String,
}

/// The kinds of failure that a write handles differently.
#[derive(Clone, Copy)]
pub(crate) enum FailureKind {
    /// The body was over the server's limit, so a smaller batch may pass.
    TooLarge,
    /// The server dropped some bad points, and may have kept the rest.
    Partial { dropped: usize },
    /// Sending the request again would not help.
    Permanent,
    /// The server is busy or out of reach, so the same request may succeed later.
    Transient {
        retry_after: Option<Duration>,
        /// The server may have stored the points, although it did not confirm them.
        may_have_arrived: bool,
    },
}

impl Failure {
    /// The failure of a request that got no response.
    pub fn from_transport(error: reqwest::Error) -> Self {
        let kind = FailureKind::Transient { retry_after: None, may_have_arrived: !error.is_connect() };
        Self { kind, reason: with_causes(&error.without_url()) }
    }

    /// The failure of a request whose response is not the expected one.
    pub fn from_response(response: Response, target: &Target) -> Self {
        let status = response.status();
        let retry_after = retry_after(response.headers());
        let message = target.redact(server_message(response));
        let kind = match status.as_u16() {
            413 => FailureKind::TooLarge,
            422 => FailureKind::Partial { dropped: dropped_count(&message) },
            400 if message.contains("partial write") => {
                FailureKind::Partial { dropped: dropped_count(&message) }
            }
            408 | 429 | 503 => FailureKind::Transient { retry_after, may_have_arrived: false },
            500 | 502 | 504 => FailureKind::Transient { retry_after, may_have_arrived: true },
            _ => FailureKind::Permanent,
        };
        let separator = if message.is_empty() { "" } else { ": " };
        let message = excerpt(&message, MAX_MESSAGE_CHARS);
        Self { kind, reason: format!("{status}{separator}{message}{}", remedy(status, &target.api)) }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, FailureKind::Transient { .. })
    }

    pub fn may_have_arrived(&self) -> bool {
        matches!(self.kind, FailureKind::Transient { may_have_arrived: true, .. })
    }

    /// How long the server asked the client to wait before another attempt; zero if it did not ask.
    pub fn requested_wait(&self) -> Duration {
        match self.kind {
            FailureKind::Transient { retry_after: Some(wait), .. } => wait,
            _ => Duration::ZERO,
        }
    }
}

/// The advice to append to a status, or nothing.
fn remedy(status: StatusCode, api: &Api) -> &'static str {
    match (status.as_u16(), api) {
        (401 | 403, _) => "; check --influx-token",
        (404, Api::V1 { .. }) => "; check --influx-database, and create it first",
        (404, Api::V2 { .. }) => {
            "; check --influx-org and --influx-bucket, or give --influx-database for InfluxDB before 1.8"
        }
        (200..=399, _) => "; InfluxDB answers 204, so check that --influx-host is its own address",
        _ => "",
    }
}

/// Versions 1 and 3 explain an error in the key `error`, version 2 in `message`, and proxies in plain text.
fn server_message(response: Response) -> String {
    let mut body = Vec::new();
    if let Err(error) = response.take(MAX_BODY_BYTES).read_to_end(&mut body) {
        return format!("its explanation was cut off ({error})");
    }
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let places = [&json["error"], &json["message"], &json["data"][0]["error_message"]];
    let messages: Vec<_> = places.into_iter().filter_map(Value::as_str).collect();
    if messages.is_empty() { String::from_utf8_lossy(&body).trim().to_owned() } else { messages.join(": ") }
}

/// The number in a message such as `partial write: field type conflict dropped=7`, or 0 if it has none.
fn dropped_count(message: &str) -> usize {
    let Some((_, rest)) = message.rsplit_once("dropped=") else { return 0 };
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    digits.parse().unwrap_or(0)
}

/// The wait that `Retry-After` asks for, either in seconds or as a date in the future.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Some(wait) = perftrail_http::retry_after(headers) {
        return Some(wait);
    }
    let date = parse_instant(headers.get(RETRY_AFTER)?.to_str().ok()?).ok()?;
    date.duration_since(Timestamp::now()).try_into().ok()
}
