//! What perftrail's HTTP clients share, whether they call InfluxDB, GitHub, a webhook or a perftrail server.
//!
//! [`build_client`] makes a client that is safe for writes, and [`send_until_served`] repeats a request while
//! the server is busy. Nothing here knows any server's API. Internal to perftrail: no stable Rust API.

use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::blocking::{Client, ClientBuilder, Response};
use reqwest::header::{HeaderMap, RETRY_AFTER};

/// Finishes a client for requests to `url`.
///
/// It follows no redirect, which would turn a write into a GET whose 200 looks like success. For a
/// plain `http:` URL it loads no root certificates, so it also works in a container that has none.
pub fn build_client(builder: ClientBuilder, url: &str) -> reqwest::Result<Client> {
    let builder = builder.redirect(reqwest::redirect::Policy::none());
    if url.starts_with("http:") { builder.tls_certs_only([]).build() } else { builder.build() }
}

/// The wait that a response asks for, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(date.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}

/// Sends a request up to `attempts` times, for as long as `wait_after` gives a time to wait after its answer.
///
/// The last answer is returned whatever its status. A request that got no answer is not repeated, since it
/// may have arrived.
pub fn send_until_served(
    attempts: usize,
    send: impl Fn() -> reqwest::Result<Response>,
    wait_after: impl Fn(&Response) -> Option<Duration>,
) -> reqwest::Result<Response> {
    let attempt = || {
        let response = send().map_err(Unserved::NoAnswer)?;
        match wait_after(&response) {
            Some(wait) => Err(Unserved::Busy(Box::new(response), wait)),
            None => Ok(response),
        }
    };
    let outcome = attempt
        .retry(ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(attempts - 1))
        .when(|unserved| matches!(unserved, Unserved::Busy(..)))
        // Each answer sets its own wait, and a blocking retry has no other place for that.
        .notify(|unserved, _| {
            if let Unserved::Busy(_, wait) = unserved {
                std::thread::sleep(*wait);
            }
        })
        .call();
    match outcome {
        Ok(response) => Ok(response),
        Err(Unserved::Busy(response, _)) => Ok(*response),
        Err(Unserved::NoAnswer(error)) => Err(error),
    }
}

enum Unserved {
    Busy(Box<Response>, Duration),
    NoAnswer(reqwest::Error),
}
