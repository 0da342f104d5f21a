//! Flags that several commands share, and parsers for their values.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use jiff::Timestamp;
use perftrail_api::Documented;
use perftrail_model::Convert;
use perftrail_text::{TimeError, parse_time_bound};

/// The flags that say how a result is printed.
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
    #[arg(
        long,
        env = "PERFTRAIL_LIMIT",
        value_name = "N",
        value_parser = clap::value_parser!(u32).range(1..),
        global = true,
        help_heading = "Output"
    )]
    pub limit: Option<u32>,
}

/// A value of `--format`. Every command has the first four, and only comparisons have the others.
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

/// The flags that bound a span of time. Either end may be open.
#[derive(Args)]
pub struct TimeArgs {
    /// Only from this time on: an age like 7d, a date, or RFC 3339
    #[arg(long, env = "PERFTRAIL_SINCE", value_name = "TIME", value_parser = time_bound)]
    pub since: Option<Timestamp>,
    /// Only up to this time
    #[arg(long, env = "PERFTRAIL_UNTIL", value_name = "TIME", value_parser = time_bound)]
    pub until: Option<Timestamp>,
}

/// The flag that tells the application's own code from that of libraries.
#[derive(Args)]
pub struct InAppArgs {
    /// Application code is what has this prefix in its package, name or file; repeatable
    #[arg(long, env = "PERFTRAIL_IN_APP", value_name = "PREFIX", value_delimiter = ',')]
    in_app: Vec<String>,
}

/// The flag that says when incoming profiles expire.
#[derive(Args)]
pub struct RetentionArgs {
    /// Keep new profiles this long from their own time [default: the project's, else 90]
    #[arg(
        long,
        env = "PERFTRAIL_RETENTION_DAYS",
        value_name = "DAYS",
        value_parser = clap::value_parser!(u16).range(1..)
    )]
    pub retention_days: Option<u16>,
}

impl InAppArgs {
    pub fn prefixes(&self) -> Vec<String> {
        perftrail_profile::in_app_prefixes(&self.in_app.join(","))
    }

    /// The prefixes as the API takes them: separated by commas, and left out if there are none.
    pub fn to_parameter(&self) -> Option<String> {
        let joined = self.prefixes().join(",");
        if joined.is_empty() { None } else { Some(joined) }
    }
}

impl OutputArgs {
    /// The limit on rows. Without `--limit`, JSON and CSV hold every row, and people get a screenful.
    pub fn limit_for_people(&self, screenful: u32) -> Option<u32> {
        let is_for_people = matches!(self.format, Format::Text | Format::Markdown);
        self.limit.or(is_for_people.then_some(screenful))
    }
}

/// A limit as a number of rows, where none means all.
pub fn max_rows(limit: Option<u32>) -> usize {
    limit.map_or(usize::MAX, |limit| limit as usize)
}

pub fn time_bound(text: &str) -> Result<Timestamp, TimeError> {
    parse_time_bound(text, Timestamp::now())
}

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// A flag's trimmed value, unless it is empty: a script passes `--flag "$UNSET"` as the empty string.
pub fn non_empty(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

pub fn non_empty_owned(value: &Option<String>) -> Option<String> {
    non_empty(value).map(str::to_owned)
}

/// Parses one of the names that the API's JSON has for `T`.
pub fn one_of<T: Documented + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names)
        .try_map(|name| serde_json::from_value::<T::Document>(name.into()).map(|document| document.convert()))
}

/// Parses a URL that paths can be appended to. It may not hold credentials, since messages quote it.
pub fn base_url(text: &str) -> Result<String, &'static str> {
    if let Ok(url) = url::Url::parse(text.trim())
        && matches!(url.scheme(), "http" | "https")
        && !url.authority().contains('@')
        && url.query().is_none()
    {
        return Ok(url.as_str().trim_end_matches('/').to_owned());
    }
    Err("write a URL like http://localhost:7878")
}
