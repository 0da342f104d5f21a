//! ClickHouse's HTTP interface. Values travel as parameters or as blocks, never inside SQL.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use perftrail_text::{excerpt, with_causes};
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::binary::Block;
use crate::error::StoreError;

/// Rollups and migrations get this many times the timeout.
const PATIENCE: u32 = 20;

const DEFAULTS: [(&str, &str); 9] = [
    ("wait_end_of_query", "1"),
    ("output_format_json_quote_64bit_integers", "0"),
    // An acknowledged insert is on its shard, and the next read goes to the same replica.
    ("insert_distributed_sync", "1"),
    ("async_insert", "0"),
    ("load_balancing", "in_order"),
    ("prefer_localhost_replica", "0"),
    // Two touches of one hour are equal blocks, and both must count.
    ("insert_deduplicate", "0"),
    ("max_partitions_per_insert_block", "0"),
    // Rows that replace each other always share a partition.
    ("do_not_merge_across_partitions_select_final", "1"),
];

#[derive(Clone)]
pub struct Settings {
    /// Its path names the database, and its query holds further settings. It has no password.
    pub url: Url,
    pub password: Option<String>,
    pub cluster: Option<String>,
    /// PEM certificates to trust instead of the system's.
    pub authorities: Option<Vec<u8>>,
    pub timeout: Duration,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoint: Url,
    settings: Settings,
    runtime: Handle,
}

/// The values of a query's `{name:Type}` placeholders.
#[derive(Clone, Default)]
pub(super) struct Bindings(Vec<(String, String)>);

impl Bindings {
    pub fn number(mut self, name: &str, value: impl Display) -> Self {
        self.0.retain(|(other, _)| other.strip_prefix("param_") != Some(name));
        self.0.push((format!("param_{name}"), value.to_string()));
        self
    }

    pub fn text(self, name: &str, value: &str) -> Self {
        self.number(name, escaped(value))
    }

    pub fn numbers(self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        self.number(
            name,
            format_args!("[{}]", Vec::from_iter(values.into_iter().map(|value| value.to_string())).join(",")),
        )
    }

    pub fn texts(self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.numbers(name, values.into_iter().map(|value| format!("'{}'", escaped(value.as_ref()))))
    }
}

/// ClickHouse reads a parameter as it does a field of tab-separated text.
fn escaped(text: &str) -> String {
    let pairs = [('\\', r"\\"), ('\'', r"\'"), ('\t', r"\t"), ('\n', r"\n"), ('\r', r"\r"), ('\0', r"\0")];
    pairs.into_iter().fold(text.to_owned(), |text, (special, escape)| text.replace(special, escape))
}

impl Settings {
    pub fn database(&self) -> &str {
        Some(self.url.path().trim_matches('/')).filter(|name| !name.is_empty()).unwrap_or("default")
    }
}

impl Client {
    pub fn new(settings: Settings, runtime: Handle) -> Result<Self, StoreError> {
        let unusable = |error: reqwest::Error| {
            StoreError::Setting(format!(
                "cannot set up TLS for ClickHouse: {}; check --clickhouse-ca",
                with_causes(&error)
            ))
        };
        // ClickHouse closes an idle connection after 10 s, older versions after 3.
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(Duration::from_secs(2));
        if settings.authorities.is_some() || settings.url.scheme() == "http" {
            let pem = settings.authorities.as_deref().unwrap_or_default();
            http = http.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem).map_err(unusable)?);
        }
        let mut endpoint = settings.url.clone();
        endpoint.set_path("/");
        endpoint.set_username("").ok();
        let is_unset = |(name, _): &(&str, &str)| settings.url.query_pairs().all(|(given, _)| given != *name);
        endpoint
            .query_pairs_mut()
            .append_pair("database", settings.database())
            .extend_pairs(DEFAULTS.into_iter().filter(is_unset));
        Ok(Self { http: http.build().map_err(unusable)?, endpoint, settings, runtime })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// `T` takes a row's columns in order. In `sql`, `_$` ends the name of a table.
    pub(super) fn select<T: DeserializeOwned>(
        &self,
        sql: &str,
        bindings: &Bindings,
    ) -> Result<Vec<T>, StoreError> {
        #[derive(Deserialize)]
        struct Answer<T> {
            data: Vec<T>,
            exception: Option<String>,
        }
        let sql = self.routed(sql) + " FORMAT JSONCompact";
        let body = self.runtime.block_on(self.send(&bindings.0, sql.into_bytes(), self.settings.timeout))?;
        match serde_json::from_slice(&body) {
            Ok(Answer { data, exception: None }) => Ok(data),
            Ok(Answer { exception: Some(exception), .. }) => Err(self.failure(exception)),
            Err(error) => Err(self.failure(format_args!("its answer cannot be read: {error}"))),
        }
    }

    /// For a query that has at most one row.
    pub(super) fn select_one<T: DeserializeOwned + Default>(
        &self,
        sql: &str,
        bindings: &Bindings,
    ) -> Result<T, StoreError> {
        Ok(self.select(sql, bindings)?.pop().unwrap_or_default())
    }

    pub(super) fn execute(&self, sql: &str, bindings: &Bindings) -> Result<(), StoreError> {
        self.runtime
            .block_on(self.send(&bindings.0, self.routed(sql).into_bytes(), self.settings.timeout * PATIENCE))
            .map(drop)
    }

    /// Sends the blocks at once, in no order.
    pub(super) fn insert(&self, blocks: impl IntoIterator<Item = Block>) -> Result<(), StoreError> {
        let send = async |block: Block| {
            let query =
                [("query".to_owned(), self.routed(&format!("INSERT INTO {} FORMAT Native", block.target)))];
            self.send(&query, block.into_bytes(), self.settings.timeout).await
        };
        let filled = blocks.into_iter().filter(|block| !block.is_empty());
        // All must have ended before a retry looks at what is there.
        self.runtime
            .block_on(futures_util::future::join_all(filled.map(send)))
            .into_iter()
            .try_for_each(|sent| sent.map(drop))
    }

    fn routed(&self, sql: &str) -> String {
        sql.replace("_$", if self.settings.cluster.is_some() { "_dist" } else { "_local" })
    }

    async fn send(
        &self,
        parameters: &[(String, String)],
        body: Vec<u8>,
        timeout: Duration,
    ) -> Result<Bytes, StoreError> {
        let mut url = self.endpoint.clone();
        url.query_pairs_mut().extend_pairs(parameters);
        let user = percent_encoding::percent_decode_str(self.settings.url.username()).decode_utf8_lossy();
        let user = if user.is_empty() { "default".into() } else { user };
        let request = self
            .http
            .post(url)
            .basic_auth(user, Some(self.settings.password.as_deref().unwrap_or_default()))
            .timeout(timeout)
            .body(body);
        let answer = async {
            let response = request.send().await?;
            Ok((response.status(), response.bytes().await?))
        };
        match answer.await.map_err(|error: reqwest::Error| self.failure(with_causes(&error.without_url())))? {
            (status, body) if status.is_success() => Ok(body),
            (status, body) => {
                Err(self.failure(format_args!("{status}: {}", String::from_utf8_lossy(&body).trim())))
            }
        }
    }

    fn failure(&self, problem: impl Display) -> StoreError {
        StoreError::ClickHouse {
            address: self.endpoint.origin().ascii_serialization(),
            problem: excerpt(&problem.to_string(), 600),
        }
    }
}
