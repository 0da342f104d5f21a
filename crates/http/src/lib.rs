//! What perftrail's HTTP clients share, whether they call InfluxDB, GitHub, a webhook or a perftrail server.
//!
//! [`build_client`] makes a client that is safe for writes, and [`retry_after`] reads how long a busy
//! server asks it to wait. Nothing here knows any server's API. Internal to perftrail: no stable Rust API.

use std::time::Duration;

use reqwest::blocking::{Client, ClientBuilder};
use reqwest::header::{HeaderMap, RETRY_AFTER};

/// Finishes a client for requests to `url`.
///
/// It follows no redirect, which would turn a write into a GET whose 200 looks like success. For a
/// plain `http:` URL it loads no root certificates, so it also works in a container that has none.
pub fn build_client(builder: ClientBuilder, url: &str) -> reqwest::Result<Client> {
    let builder = builder.redirect(reqwest::redirect::Policy::none());
    if url.starts_with("http:") { builder.tls_certs_only([]).build() } else { builder.build() }
}

/// The wait that a response asks for, if it gives one in seconds.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}
