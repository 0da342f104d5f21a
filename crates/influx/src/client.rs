//! Writes points, and knows how many arrived.
//!
//! Rewriting a point is harmless in InfluxDB, so every batch can be retried.

use std::io::{Read, Write};
use std::time::Duration;

use flate2::write::GzEncoder;
use jiff::Timestamp;
use perftrail_text::{excerpt, grouped, parse_instant, with_causes};
use reqwest::blocking::{ClientBuilder, RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use reqwest::{StatusCode, Url};

use crate::points::MEASUREMENT;
use crate::read::{ReadPoint, points_in};

/// InfluxDB's advice; about 2 MB, well under every version's body limit.
const BATCH_POINTS: usize = 5000;

#[derive(Clone)]
pub struct Target {
    pub host: String,
    pub token: Option<String>,
    pub api: Api,
}

#[derive(Clone)]
pub enum Api {
    /// The token is `USER:PASSWORD`.
    V1 {
        database: String,
    },
    V2 {
        org: String,
        bucket: String,
    },
}

/// How long a batch may take before the write counts as failed.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    pub timeout: Duration,
    pub attempts: u32,
    /// Doubles with each attempt.
    pub first_pause: Duration,
    pub longest_retry_after: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            attempts: 5,
            first_pause: Duration::from_millis(500),
            longest_retry_after: Duration::from_secs(120),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error(
        "--influx-host must be a URL like http://localhost:8086, with credentials in --influx-token instead"
    )]
    Host,
    #[error("with --influx-database, --influx-token must be USER:PASSWORD")]
    V1Token,
    #[error("--influx-token has characters that no token has; check for a stray line break or quote")]
    Token,
    #[error("cannot set up HTTP: {}", with_causes(.0))]
    Http(#[from] reqwest::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("publishing to {host} failed: {reason}. {}", self.arrival())]
pub struct WriteError {
    pub host: String,
    pub reason: String,
    pub total: usize,
    /// In batches that the server confirmed whole.
    pub confirmed: usize,
    /// In batches that the server took in part, or never answered.
    pub uncertain: usize,
    /// Of the uncertain ones, how many the server says that it dropped.
    pub dropped: usize,
}

impl WriteError {
    fn arrival(&self) -> String {
        let [confirmed, total, uncertain, dropped] =
            [self.confirmed, self.total, self.uncertain, self.dropped];
        let arrived = format!("{} of {} points", grouped(confirmed as u64), grouped(total as u64));
        match (uncertain, uncertain.saturating_sub(dropped)) {
            (0, _) | (_, 0) => format!("{arrived} arrived"),
            (_, most) => format!("{arrived} are confirmed, and up to {} more arrived", grouped(most as u64)),
        }
    }
}

pub struct Client {
    http: reqwest::blocking::Client,
    url: Url,
    target: Target,
    patience: Patience,
}

enum Refusal {
    TooLarge,
    /// Some points were bad, and the rest may have been kept.
    Partial {
        dropped: usize,
    },
    Final,
    Transient {
        retry_after: Option<Duration>,
        unanswered: bool,
    },
}

impl Client {
    pub fn new(mut target: Target, patience: Patience) -> Result<Self, TargetError> {
        let is_plain_http = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        };
        let mut url = Url::parse(target.host.trim()).ok().filter(is_plain_http).ok_or(TargetError::Host)?;
        target.token = target.token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let (path, query) = match &target.api {
            Api::V1 { .. } if target.token.as_ref().is_some_and(|token| !token.contains(':')) => {
                return Err(TargetError::V1Token);
            }
            Api::V2 { .. }
                if target.token.as_ref().is_some_and(|token| HeaderValue::from_str(token).is_err()) =>
            {
                return Err(TargetError::Token);
            }
            // Both APIs count nanoseconds by default, though they spell that differently.
            Api::V1 { database } => ("write", vec![("db", database.as_str())]),
            Api::V2 { org, bucket } => {
                ("api/v2/write", vec![("org", org.as_str()), ("bucket", bucket), ("precision", "ns")])
            }
        };
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        url.query_pairs_mut().extend_pairs(query);
        let http =
            perftrail_http::build_client(ClientBuilder::new().timeout(patience.timeout), url.as_str())?;
        Ok(Self { http, url, target, patience })
    }

    /// Calls `progress` with the number of points in each finished batch.
    pub fn write(&self, lines: &[String], mut progress: impl FnMut(usize)) -> Result<(), WriteError> {
        let host = self.target.host.clone();
        let mut outcome = WriteError {
            host,
            reason: String::new(),
            total: lines.len(),
            confirmed: 0,
            uncertain: 0,
            dropped: 0,
        };
        let (mut rest, mut batch_size) = (lines, BATCH_POINTS);
        while !rest.is_empty() {
            let (batch, after) = rest.split_at(batch_size.min(rest.len()));
            let mut may_have_arrived = false;
            match self.write_with_retries(batch, &mut may_have_arrived) {
                Ok(()) => outcome.confirmed += batch.len(),
                Err((Refusal::TooLarge, _)) if batch.len() > 1 => {
                    batch_size = batch.len() / 2;
                    continue;
                }
                // The other batches are probably sound.
                Err((Refusal::Partial { dropped }, reason)) => {
                    outcome.reason = reason;
                    outcome.uncertain += batch.len();
                    outcome.dropped += dropped.min(batch.len());
                }
                Err((_, reason)) => {
                    outcome.uncertain += if may_have_arrived { batch.len() } else { 0 };
                    return Err(WriteError { reason, ..outcome });
                }
            }
            progress(batch.len());
            rest = after;
        }
        if outcome.confirmed == outcome.total { Ok(()) } else { Err(outcome) }
    }

    fn write_with_retries(
        &self,
        batch: &[String],
        may_have_arrived: &mut bool,
    ) -> Result<(), (Refusal, String)> {
        let body = gzip_lines(batch).map_err(|error| (Refusal::Final, error.to_string()))?;
        let mut attempt = 1;
        loop {
            match self.post(body.clone()) {
                Err((refusal @ Refusal::Transient { retry_after, unanswered }, reason)) => {
                    *may_have_arrived |= unanswered;
                    if let Some(wait) = retry_after.filter(|wait| *wait > self.patience.longest_retry_after) {
                        return Err((
                            refusal,
                            format!("{reason} (it asks to wait {} s; try again then)", wait.as_secs()),
                        ));
                    }
                    if attempt >= self.patience.attempts {
                        return Err((refusal, format!("{reason} (after {attempt} attempts)")));
                    }
                    std::thread::sleep(
                        retry_after
                            .unwrap_or_default()
                            .max(self.patience.first_pause * 2_u32.pow(attempt - 1)),
                    );
                    attempt += 1;
                }
                done => return done,
            }
        }
    }

    fn post(&self, body: Vec<u8>) -> Result<(), (Refusal, String)> {
        let request = self
            .http
            .post(self.url.clone())
            .header(CONTENT_TYPE, "text/plain; charset=utf-8")
            .header(CONTENT_ENCODING, "gzip");
        match self.authorised(request).body(body).send() {
            // A web page that answers 200 has stored nothing.
            Ok(response) if response.status() == StatusCode::NO_CONTENT => Ok(()),
            Ok(response) => Err(self.refusal(response)),
            Err(error) => Err((
                Refusal::Transient { retry_after: None, unanswered: !error.is_connect() },
                with_causes(&error.without_url()),
            )),
        }
    }

    /// One page of a history: the first timestamp from `nanoseconds` on, and all its points.
    pub fn read_next(&self, nanoseconds: i64) -> Result<Option<(i64, Vec<ReadPoint>)>, String> {
        let first = self.query(&format!(
            r#"SELECT "center" FROM "{MEASUREMENT}" WHERE time >= {nanoseconds} ORDER BY time LIMIT 1"#
        ))?;
        let page = |time: i64| {
            Ok((
                time,
                self.query(&format!(r#"SELECT * FROM "{MEASUREMENT}" WHERE time = {time} GROUP BY *"#))?,
            ))
        };
        first.first().map(|point| page(point.nanoseconds)).transpose()
    }

    /// InfluxQL, which every version answers; a bucket serves as the database.
    fn query(&self, query: &str) -> Result<Vec<ReadPoint>, String> {
        let (Api::V1 { database } | Api::V2 { bucket: database, .. }) = &self.target.api;
        let failed = |reason: String| format!("reading from {} failed: {reason}", self.target.host);
        let mut url = Url::parse(&format!("{}/query", self.target.host.trim().trim_end_matches('/')))
            .map_err(|error| failed(error.to_string()))?;
        url.query_pairs_mut().extend_pairs([("db", database.as_str()), ("epoch", "ns"), ("q", query)]);
        let response = self
            .authorised(self.http.get(url))
            .send()
            .map_err(|error| failed(with_causes(&error.without_url())))?;
        if !response.status().is_success() {
            return Err(failed(self.refusal(response).1));
        }
        let answer: serde_json::Value = serde_json::from_reader(std::io::BufReader::new(response))
            .map_err(|error| failed(error.to_string()))?;
        // An error can come inside a 200.
        match &answer["results"][0] {
            result if let Some(error) = result["error"].as_str() => Err(failed(excerpt(error, 600))),
            result if result["partial"] == true => Err(failed(
                "the server cut its answer short; raise its max-row-limit, or import an exported file"
                    .to_owned(),
            )),
            result => Ok(points_in(result)),
        }
    }

    fn authorised(&self, request: RequestBuilder) -> RequestBuilder {
        match (&self.target.api, self.target.token.as_deref()) {
            (Api::V2 { .. }, Some(token)) => request.header(AUTHORIZATION, format!("Token {token}")),
            (Api::V1 { .. }, Some(token)) if let Some((user, password)) = token.split_once(':') => {
                request.basic_auth(user, Some(password))
            }
            _ => request,
        }
    }

    fn refusal(&self, response: Response) -> (Refusal, String) {
        let status = response.status();
        let retry_after =
            response.headers().get(RETRY_AFTER).and_then(|value| parse_retry_after(value.to_str().ok()?));
        let said = self.without_secret(server_message(response));
        let refusal = match status.as_u16() {
            413 => Refusal::TooLarge,
            400 | 422 if status == 422 || said.contains("partial write") => {
                Refusal::Partial { dropped: dropped_count(&said) }
            }
            408 | 429 | 500 | 502..=504 => {
                Refusal::Transient { retry_after, unanswered: matches!(status.as_u16(), 500 | 502 | 504) }
            }
            _ => Refusal::Final,
        };
        let remedy = match (status.as_u16(), &self.target.api) {
            (401 | 403, _) => "; check --influx-token",
            (404, Api::V1 { .. }) => "; check --influx-database, and create it first",
            (404, Api::V2 { .. }) => {
                "; check --influx-org and --influx-bucket, or give --influx-database for InfluxDB before 1.8"
            }
            (200..=399, _) => "; InfluxDB answers 204, so check that --influx-host is its own address",
            _ => "",
        };
        let separator = if said.is_empty() { "" } else { ": " };
        (refusal, format!("{status}{separator}{}{remedy}", excerpt(&said, 600)))
    }

    fn without_secret(&self, text: String) -> String {
        self.target.token.iter().fold(text, |text, token| text.replace(token, "[token]"))
    }
}

fn gzip_lines(lines: &[String]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(lines.join("\n").as_bytes())?;
    encoder.finish()
}

/// Version 1 and 3 explain in `error`, version 2 in `message`, and proxies in plain text.
fn server_message(response: Response) -> String {
    let mut body = Vec::new();
    if let Err(error) = response.take(1 << 16).read_to_end(&mut body) {
        return format!("its explanation was cut off ({error})");
    }
    let json: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let stated =
        [&json["error"], &json["message"], &json["data"][0]["error_message"]].map(serde_json::Value::as_str);
    let stated: Vec<_> = stated.into_iter().flatten().collect();
    if stated.is_empty() { String::from_utf8_lossy(&body).trim().to_owned() } else { stated.join(": ") }
}

fn dropped_count(message: &str) -> usize {
    message
        .rsplit_once("dropped=")
        .and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
        .unwrap_or(0)
}

fn parse_retry_after(value: &str) -> Option<Duration> {
    let until_date = || Duration::try_from(parse_instant(value).ok()?.duration_since(Timestamp::now())).ok();
    value.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}
