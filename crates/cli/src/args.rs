//! Flags that several commands share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use jiff::Timestamp;
use perftrail_text::{TimeError, parse_time_bound};

#[derive(Args)]
pub struct DataArgs {
    /// Data folder [default: .perftrail at the git root, else here]
    #[arg(long, env = "PERFTRAIL_DATA", value_name = "DIR", global = true, help_heading = "Store")]
    data: Option<PathBuf>,
}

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
}

#[derive(Args)]
pub struct OutputArgs {
    /// How to print the result (influx: comparisons only)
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

impl DataArgs {
    pub fn folder(&self) -> Result<PathBuf> {
        if let Some(folder) = &self.data {
            return Ok(folder.clone());
        }
        let here = std::env::current_dir().context("cannot find the current folder; give --data")?;
        Ok(here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).join(".perftrail"))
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
