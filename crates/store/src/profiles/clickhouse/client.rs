//! A blocking client for ClickHouse's HTTP interface.
//!
//! Values travel as bound parameters or as Native blocks, never inside SQL, and answers come as JSON.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use perftrail_text::{excerpt, with_causes};
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::binary::Block;
use super::bindings::Bindings;
use super::server_settings::{self, CHANGING_TABLES, EMPTYING_TABLES, Setting};
use crate::error::StoreError;

/// Rollups and migrations do far more work than a query, and get this many times its timeout.
const STATEMENT_TIMEOUT_FACTOR: u32 = 20;
/// ClickHouse closes an idle connection after 10 s, and older versions after 3. The client must be first.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// ClickHouse's errors can quote the whole query, so they are cut to this length.
const MAX_ERROR_LENGTH: usize = 600;

/// Where a ClickHouse database is and how to reach it. It has no `Debug`, which would show the password.
#[derive(Clone)]
pub struct Settings {
    /// Its path names the database, and its query holds further settings. It has no password.
    pub url: Url,
    pub password: Option<String>,
    /// With a cluster, tables are replicated and sharded, and queries go through their Distributed tables.
    pub cluster: Option<String>,
    /// PEM certificates to trust instead of the system's.
    pub authorities: Option<Vec<u8>>,
    /// How long one query or insert may take.
    pub timeout: Duration,
}

impl Settings {
    pub fn database(&self) -> &str {
        match self.url.path().trim_matches('/') {
            "" => "default",
            name => name,
        }
    }
}

/// A pool of connections to one ClickHouse database. Its methods block, so async code must not call them.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// The URL of every request, with the database and the server's settings but without the user.
    endpoint: Url,
    settings: Settings,
    runtime: Handle,
}

/// The body of an answer in the format `JSONCompact`, in which each row is an array.
#[derive(Deserialize)]
struct Answer<T> {
    data: Vec<T>,
    exception: Option<String>,
}

impl Client {
    /// Sends nothing yet. Requests will run on `runtime`.
    pub fn new(settings: Settings, runtime: Handle) -> Result<Self, StoreError> {
        let http = http_client(&settings).map_err(|error| {
            StoreError::Setting(format!(
                "cannot set up TLS for ClickHouse: {}; check --clickhouse-ca",
                with_causes(&error)
            ))
        })?;
        Ok(Self { http, endpoint: endpoint(&settings), settings, runtime })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(super) fn with_timeout(&self, timeout: Duration) -> Self {
        let mut client = self.clone();
        client.settings.timeout = timeout.min(self.settings.timeout);
        client
    }

    /// `T` is a tuple or a struct that takes a row's columns in order, whatever their names.
    pub(super) fn select<T: DeserializeOwned>(
        &self,
        sql: &str,
        bindings: &Bindings,
    ) -> Result<Vec<T>, StoreError> {
        let sql = self.resolve_tables(sql) + " FORMAT JSONCompact";
        let request = self.send(bindings.url_pairs(), sql.into_bytes(), self.settings.timeout);
        let body = self.runtime.block_on(request)?;
        match serde_json::from_slice(&body) {
            Ok(Answer { data, exception: None }) => Ok(data),
            Ok(Answer { exception: Some(exception), .. }) => Err(self.failure(exception)),
            Err(error) => Err(self.failure(format_args!("its answer cannot be read: {error}"))),
        }
    }

    /// Runs a query that has at most one row. If it has none, the answer is the default.
    pub(super) fn select_one<T: DeserializeOwned + Default>(
        &self,
        sql: &str,
        bindings: &Bindings,
    ) -> Result<T, StoreError> {
        Ok(self.select(sql, bindings)?.pop().unwrap_or_default())
    }

    /// Runs a statement that has no answer and may take long, such as a migration or an `INSERT … SELECT`.
    pub(super) fn execute(&self, sql: &str, bindings: &Bindings) -> Result<(), StoreError> {
        let sql = self.resolve_tables(sql);
        let timeout = self.settings.timeout * STATEMENT_TIMEOUT_FACTOR;
        self.runtime.block_on(self.send(bindings.url_pairs(), sql.into_bytes(), timeout))?;
        Ok(())
    }

    /// As [`Self::execute`], for a statement that changes a table.
    pub(super) fn change_table(&self, sql: &str) -> Result<(), StoreError> {
        let mut client = self.clone();
        add_unless_given(&mut client.endpoint, CHANGING_TABLES);
        client.execute(sql, &Bindings::default())
    }

    /// Removes all rows on every node. The name is without its ending `_local`.
    pub(super) fn empty_table(&self, table: &str) -> Result<(), StoreError> {
        let mut client = self.clone();
        add_unless_given(&mut client.endpoint, EMPTYING_TABLES);
        client.change_table(&format!("TRUNCATE TABLE {table}_local{}", self.on_cluster()))
    }

    /// Sends the blocks that have rows, all at once and in no order.
    pub(super) fn insert(&self, blocks: impl IntoIterator<Item = Block>) -> Result<(), StoreError> {
        let requests =
            blocks.into_iter().filter(|block| !block.is_empty()).map(|block| self.send_block(block));
        // Even if one fails, all must have ended before a retry looks at what is there.
        for result in self.runtime.block_on(join_all(requests)) {
            result?;
        }
        Ok(())
    }

    /// What makes a statement on a `_local` table run on every node.
    pub(super) fn on_cluster(&self) -> String {
        self.settings.cluster.as_ref().map_or(String::new(), |cluster| format!(" ON CLUSTER `{cluster}`"))
    }

    /// Replaces the `_$` that ends each table's name.
    fn resolve_tables(&self, sql: &str) -> String {
        sql.replace("_$", if self.settings.cluster.is_some() { "_dist" } else { "_local" })
    }

    async fn send_block(&self, block: Block) -> Result<Bytes, StoreError> {
        let sql = self.resolve_tables(&format!("INSERT INTO {} FORMAT Native", block.target));
        // ClickHouse drops a block that equals an earlier one, such as a second touch of an hour, or the rows of a
        // profile that was deleted and sent again.
        let mut token = [0; 16];
        getrandom::fill(&mut token).map_err(|error| self.failure(error))?;
        let url_pairs =
            [("query".to_owned(), sql), ("insert_deduplication_token".to_owned(), hex::encode(token))];
        self.send(&url_pairs, block.into_bytes(), self.settings.timeout).await
    }

    async fn send(
        &self,
        url_pairs: &[(String, String)],
        body: Vec<u8>,
        timeout: Duration,
    ) -> Result<Bytes, StoreError> {
        let mut url = self.endpoint.clone();
        url.query_pairs_mut().extend_pairs(url_pairs);
        let user = percent_encoding::percent_decode_str(self.settings.url.username()).decode_utf8_lossy();
        let user = if user.is_empty() { "default" } else { &user };
        let password = self.settings.password.as_deref().unwrap_or_default();
        let request = self.http.post(url).basic_auth(user, Some(password)).timeout(timeout).body(body);

        // The URL holds every setting and bound value, which would drown the message.
        let transport_failure = |error: reqwest::Error| self.failure(with_causes(&error.without_url()));
        let response = request.send().await.map_err(transport_failure)?;
        let status = response.status();
        let body = response.bytes().await.map_err(transport_failure)?;
        if !status.is_success() {
            return Err(self.failure(format_args!("{status}: {}", String::from_utf8_lossy(&body).trim())));
        }
        Ok(body)
    }

    fn failure(&self, problem: impl Display) -> StoreError {
        StoreError::ClickHouse {
            address: self.endpoint.origin().ascii_serialization(),
            problem: excerpt(&problem.to_string(), MAX_ERROR_LENGTH),
        }
    }
}

fn http_client(settings: &Settings) -> reqwest::Result<reqwest::Client> {
    // A redirect would turn an insert into a GET, whose 200 looks like success.
    let mut builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT);
    // Plain HTTP loads no root certificates, so it also works in a container that has none.
    if settings.authorities.is_some() || settings.url.scheme() == "http" {
        let pem = settings.authorities.as_deref().unwrap_or_default();
        builder = builder.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem)?);
    }
    builder.build()
}

fn endpoint(settings: &Settings) -> Url {
    let mut endpoint = settings.url.clone();
    endpoint.set_path("/");
    endpoint.set_username("").ok();
    endpoint.query_pairs_mut().append_pair("database", settings.database());
    add_unless_given(&mut endpoint, server_settings::defaults(settings.cluster.is_some()));
    endpoint
}

fn add_unless_given(url: &mut Url, settings: impl IntoIterator<Item = Setting>) {
    for (name, value) in settings {
        if url.query_pairs().all(|(given, _)| given != name) {
            url.query_pairs_mut().append_pair(name, value);
        }
    }
}
