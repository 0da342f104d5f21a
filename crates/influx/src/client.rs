//! The HTTP client for one target, and its settings. `write` and `query` hold the requests that it makes.

use std::time::Duration;

use reqwest::Url;
use reqwest::blocking::ClientBuilder;

use crate::target::{Target, TargetError};

/// A blocking client that writes points to one InfluxDB database, and reads them back.
pub struct Client {
    pub(crate) http: reqwest::blocking::Client,
    pub(crate) write_url: Url,
    pub(crate) target: Target,
    pub(crate) retry_policy: RetryPolicy,
}

/// How long a request may take, and how often a batch of points is sent again.
#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    /// The time limit of each request.
    pub timeout: Duration,
    /// How often a batch is sent at most, counting the first time.
    pub attempts: u32,
    /// The pause before the second attempt. It doubles with each further one.
    pub first_pause: Duration,
    /// If the server's `Retry-After` asks for a longer wait than this, the write fails at once.
    pub longest_retry_after: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            attempts: 5,
            first_pause: Duration::from_millis(500),
            longest_retry_after: Duration::from_secs(120),
        }
    }
}

impl Client {
    /// Checks the target's form, without sending anything to it.
    pub fn new(mut target: Target, retry_policy: RetryPolicy) -> Result<Self, TargetError> {
        // A secret in CI often ends in a line break, and one that is not set arrives as an empty string.
        target.token = target.token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let write_url = target.write_url()?;
        target.check_token()?;
        let builder = ClientBuilder::new().timeout(retry_policy.timeout);
        let http = perftrail_http::build_client(builder, write_url.as_str())?;
        Ok(Self { http, write_url, target, retry_policy })
    }
}
