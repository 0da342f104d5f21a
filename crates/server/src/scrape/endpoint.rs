//! Fetches profiles from a Go service's `/debug/pprof`, or from any address of a profile.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use perftrail_text::{excerpt, with_causes};
use reqwest::Url;
use reqwest::blocking::Client;

/// The profiles that every Go service has. The one of CPU time takes a while, so it comes last.
pub const PROFILES: [&str; 5] = ["heap", "goroutine", "mutex", "block", "profile"];
/// For how long Go profiles the CPU unless it is told.
const GO_CPU_SECONDS: u64 = 30;
const QUOTED_ANSWER_BYTES: u64 = 200;

/// The address of one profile.
#[derive(Clone)]
pub struct Endpoint(Url);

/// How long an answer may take beyond the time that it profiles, and how large it may be.
#[derive(Clone, Copy)]
pub struct FetchLimits {
    pub timeout: Duration,
    pub max_bytes: u64,
}

impl Endpoint {
    /// An address that names a folder, or only a host, stands for each of `profiles` there.
    pub fn all_at(address: &str, profiles: &[impl AsRef<str>], cpu_seconds: u64) -> Result<Vec<Self>> {
        let url = Url::parse(address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        // The address may hold a password, so it is not repeated.
        let url = url.context("the address is no URL; write it like http://localhost:6060/debug/pprof")?;
        let folder = match url.path() {
            "/" => "/debug/pprof",
            path if path.ends_with('/') || path.ends_with("/pprof") => path.trim_end_matches('/'),
            _ => return Ok(vec![Self(url)]),
        };
        let endpoint = |name: &str| {
            let mut url = url.clone();
            let name = if name == "cpu" { "profile" } else { name };
            url.set_path(&format!("{folder}/{name}"));
            if name == "profile" && url.query_pairs().all(|(key, _)| key != "seconds") {
                url.query_pairs_mut().append_pair("seconds", &cpu_seconds.to_string());
            }
            Self(url)
        };
        Ok(profiles.iter().map(|name| endpoint(name.as_ref())).collect())
    }

    /// The last part of its path, such as `mutex`.
    pub fn name(&self) -> &str {
        self.0.path().rsplit('/').next().unwrap_or_default()
    }

    /// The host and port, and any path before `/debug/pprof`, which tell one process from another.
    pub fn instance(&self) -> String {
        let (host, port) =
            (self.0.host_str().unwrap_or_default(), self.0.port_or_known_default().unwrap_or(0));
        let folder = self.0.path().rsplit_once('/').unwrap_or_default().0;
        format!("{host}:{port}{}", folder.trim_end_matches("/debug/pprof"))
    }

    pub fn is_of_a_process(&self) -> bool {
        self.0.path().contains("/pprof/")
    }

    /// Without the user, the password and the query, any of which may be secret.
    pub fn shown(&self) -> String {
        format!("{}{}", self.0.origin().ascii_serialization(), self.0.path())
    }

    /// For how many seconds the service profiles before it answers.
    pub fn seconds(&self) -> u64 {
        let stated =
            self.0.query_pairs().find(|(key, _)| key == "seconds").and_then(|(_, it)| it.parse::<u32>().ok());
        stated.map_or(if self.name() == "profile" { GO_CPU_SECONDS } else { 0 }, u64::from)
    }

    /// It follows no redirect, so a service cannot send it elsewhere.
    pub fn client(&self) -> Result<Client> {
        Ok(perftrail_http::build_client(Client::builder(), self.0.as_str())?)
    }

    pub fn fetch(&self, client: &Client, limits: FetchLimits) -> Result<Bytes> {
        let timeout = limits.timeout + Duration::from_secs(self.seconds());
        let too_slow = || anyhow!("it did not answer within {} s", timeout.as_secs());
        let response = client.get(self.0.clone()).timeout(timeout).send().map_err(|error| {
            if error.is_timeout() {
                too_slow()
            } else {
                anyhow!("it cannot be reached: {}", with_causes(&error.without_url()))
            }
        })?;
        let status = response.status();
        let mut body = Vec::new();
        let limit = if status.is_success() { limits.max_bytes + 1 } else { QUOTED_ANSWER_BYTES };
        if let Err(error) = response.take(limit).read_to_end(&mut body) {
            let is_timeout =
                error.get_ref().and_then(|it| it.downcast_ref()).is_some_and(reqwest::Error::is_timeout);
            return Err(if is_timeout { too_slow() } else { anyhow!("its answer broke off") });
        }
        if status == reqwest::StatusCode::NOT_FOUND {
            bail!("it answered {status}; check the address, and that the service imports net/http/pprof");
        }
        if !status.is_success() {
            bail!("it answered {status}: {}", excerpt(String::from_utf8_lossy(&body).trim(), 120));
        }
        if body.len() as u64 > limits.max_bytes {
            bail!("its answer is larger than the limit of {} MiB", limits.max_bytes >> 20);
        }
        Ok(body.into())
    }
}
