//! Flags that several commands share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use jiff::Timestamp;
use perftrail_text::{TimeError, parse_time_bound};
use serde::de::DeserializeOwned;

use crate::storage::DataArgs;

#[derive(Args)]
pub struct StoreArgs {
    #[command(flatten)]
    pub data: DataArgs,
    /// Project, by name or id
    #[arg(
        long,
        env = "PERFTRAIL_PROJECT",
        value_name = "NAME_OR_ID",
        default_value = "default",
        global = true,
        help_heading = "Store"
    )]
    pub project: String,
    /// Use this perftrail server instead of the data folder
    #[arg(long, env = "PERFTRAIL_SERVER", value_name = "URL", value_parser = base_url, hide_env_values = true, global = true, help_heading = "Store")]
    pub server: Option<String>,
    /// Token for --server
    #[arg(long, env = "PERFTRAIL_TOKEN", hide_env_values = true, global = true, help_heading = "Store")]
    pub token: Option<String>,
    /// Without --server: where this folder's server is reached, for DSNs and links
    #[arg(long, env = "PERFTRAIL_PUBLIC_URL", value_name = "URL", value_parser = base_url, global = true, help_heading = "Store")]
    pub public_url: Option<String>,
}

#[derive(Args)]
pub struct OutputArgs {
    /// How to print the result (influx, html and junit: comparisons only)
    #[arg(
        long,
        env = "PERFTRAIL_FORMAT",
        value_enum,
        ignore_case = true,
        default_value = "text",
        global = true,
        help_heading = "Output"
    )]
    pub format: Format,
    /// Print at most this many rows
    #[arg(long, env = "PERFTRAIL_LIMIT", value_name = "N", value_parser = clap::value_parser!(u32).range(1..), global = true, help_heading = "Output")]
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
    Influx,
    Html,
    Junit,
}

#[derive(Args)]
pub struct TimeArgs {
    /// Only from this time on: an age like 7d, a date, or RFC 3339
    #[arg(long, env = "PERFTRAIL_SINCE", value_name = "TIME", value_parser = time_bound)]
    pub since: Option<Timestamp>,
    /// Only up to this time
    #[arg(long, env = "PERFTRAIL_UNTIL", value_name = "TIME", value_parser = time_bound)]
    pub until: Option<Timestamp>,
}

#[derive(Args)]
pub struct InAppArgs {
    /// Application code is what has this prefix in its package, name or file; repeatable
    #[arg(long, env = "PERFTRAIL_IN_APP", value_name = "PREFIX", value_delimiter = ',')]
    in_app: Vec<String>,
}

#[derive(Args)]
pub struct RetentionArgs {
    /// Keep new profiles this long from their own time [default: the project's, else 90]
    #[arg(long, env = "PERFTRAIL_RETENTION_DAYS", value_name = "DAYS", value_parser = clap::value_parser!(u16).range(1..))]
    pub retention_days: Option<u16>,
}

impl InAppArgs {
    pub fn prefixes(&self) -> Vec<String> {
        perftrail_profile::in_app_prefixes(&self.in_app.join(","))
    }
}

impl OutputArgs {
    /// JSON and CSV hold every row unless limited; people get a screenful.
    pub fn limit_for_people(&self, screenful: u32) -> Option<u32> {
        self.limit.or(matches!(self.format, Format::Text | Format::Markdown).then_some(screenful))
    }
}

fn time_bound(text: &str) -> Result<Timestamp, TimeError> {
    parse_time_bound(text, Timestamp::now())
}

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// A script passes `--flag "$UNSET"` as the empty string.
pub fn non_empty(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

/// Parses one of the names that the API's JSON has for `T`.
pub fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

/// A URL that paths can be appended to.
pub fn base_url(text: &str) -> Result<String, &'static str> {
    let is_plain = |url: &reqwest::Url| {
        matches!(url.scheme(), "http" | "https")
            && url.authority().find('@').is_none()
            && url.query().is_none()
    };
    let url = reqwest::Url::parse(text.trim())
        .ok()
        .filter(is_plain)
        .ok_or("write a URL like http://localhost:7878")?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}
