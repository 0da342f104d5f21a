//! The flags that say where the data is: on a server, or in a data folder with its archive and indexes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use perftrail_api::Client;
use perftrail_server::{OpenMode, local_client};
use perftrail_service::{DataFolder, StorageOptions};
use perftrail_text::parse_duration;

use crate::args::{base_url, non_empty_owned};
use crate::output;

/// The flags that say which project to use, and whether it is in a data folder or on a server.
#[derive(Args)]
pub struct StoreArgs {
    #[command(flatten)]
    data: DataArgs,
    /// Project, by name or id
    #[arg(
        long,
        env = "PERFTRAIL_PROJECT",
        value_name = "NAME_OR_ID",
        default_value = "default",
        global = true,
        help_heading = "Store"
    )]
    project: String,
    /// Use this perftrail server instead of the data folder
    #[arg(
        long,
        env = "PERFTRAIL_SERVER",
        value_name = "URL",
        value_parser = base_url,
        hide_env_values = true,
        global = true,
        help_heading = "Store"
    )]
    server: Option<String>,
    /// Token for --server
    #[arg(long, env = "PERFTRAIL_TOKEN", hide_env_values = true, global = true, help_heading = "Store")]
    token: Option<String>,
    /// Without --server: where this folder's server is reached, for DSNs and links
    #[arg(
        long,
        env = "PERFTRAIL_PUBLIC_URL",
        value_name = "URL",
        value_parser = base_url,
        global = true,
        help_heading = "Store"
    )]
    public_url: Option<String>,
}

/// The flags that name a data folder, and where its archive and its index of profiles are.
#[derive(Args)]
pub struct DataArgs {
    /// Data folder [default: .perftrail at the git root, else here]
    #[arg(long, env = "PERFTRAIL_DATA", value_name = "DIR", global = true, help_heading = "Store")]
    data: Option<PathBuf>,
    /// Keep the archive in s3://BUCKET/PREFIX or gs://BUCKET/PREFIX; the data folder remembers it
    #[arg(
        long,
        env = "PERFTRAIL_ARCHIVE",
        value_name = "URL",
        hide_env_values = true,
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    archive: Option<String>,
    /// Index profiles in https://USER@HOST:8443/DATABASE; the data folder remembers it
    #[arg(
        long,
        env = "PERFTRAIL_CLICKHOUSE",
        value_name = "URL",
        hide_env_values = true,
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    clickhouse: Option<String>,
    /// Use replicated and distributed tables on this cluster; the data folder remembers it
    #[arg(
        long,
        env = "PERFTRAIL_CLICKHOUSE_CLUSTER",
        value_name = "NAME",
        value_parser = cluster_name,
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    clickhouse_cluster: Option<String>,
    /// ClickHouse's password, which is never remembered
    #[arg(
        long,
        env = "PERFTRAIL_CLICKHOUSE_PASSWORD",
        value_name = "PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true,
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    clickhouse_password: Option<String>,
    /// Trust only these PEM certificates for ClickHouse
    #[arg(
        long,
        env = "PERFTRAIL_CLICKHOUSE_CA",
        value_name = "FILE",
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    clickhouse_ca: Option<PathBuf>,
    /// How long a query or an insert may take
    #[arg(
        long,
        env = "PERFTRAIL_CLICKHOUSE_TIMEOUT",
        value_name = "DURATION",
        default_value = "30s",
        value_parser = parse_duration,
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    clickhouse_timeout: Duration,
}

impl StoreArgs {
    /// A client for a command that needs no new store: where there is none, it finds nothing.
    pub fn client(&self) -> Result<Client> {
        self.connect(OpenMode::Existing)
    }

    /// A client for a command that adds data. It creates the data folder if need be.
    pub fn client_for_saving(&self) -> Result<Client> {
        self.connect(OpenMode::Create)
    }

    fn connect(&self, mode: OpenMode) -> Result<Client> {
        let mut client = match &self.server {
            Some(server) => Client::remote(server, non_empty_owned(&self.token), &self.project)?,
            None => {
                let folder = DataFolder::locate(&self.data.to_options())?;
                output::show_service_warnings();
                local_client(&folder, mode, &self.project, self.public_url.clone())?
            }
        };
        client.on_warning = |warning| output::warning(warning);
        Ok(client)
    }
}

impl DataArgs {
    pub fn to_options(&self) -> StorageOptions {
        StorageOptions {
            folder: self.data.clone(),
            archive: self.archive.clone(),
            clickhouse: self.clickhouse.clone(),
            clickhouse_cluster: self.clickhouse_cluster.clone(),
            clickhouse_password: self.clickhouse_password.clone(),
            clickhouse_ca: self.clickhouse_ca.clone(),
            clickhouse_timeout: self.clickhouse_timeout,
        }
    }
}

fn cluster_name(text: &str) -> Result<String, &'static str> {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        return Ok(text.to_owned());
    }
    Err("use letters, digits, `_`, `-` and `.`")
}
