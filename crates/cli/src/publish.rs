//! InfluxDB's flags, and delivery with a progress bar.

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use perftrail_influx::{Api, Client, Points, RetryPolicy, Target};
use perftrail_text::count;

use crate::args::{max_rows, non_empty};
use crate::output;

/// The flags that say which InfluxDB to use, and through which of its APIs.
#[derive(Args)]
#[command(next_help_heading = "InfluxDB")]
pub struct InfluxArgs {
    /// The InfluxDB to use, like http://localhost:8086
    #[arg(long, env = "PERFTRAIL_INFLUX_HOST", value_name = "URL", hide_env_values = true)]
    influx_host: Option<String>,
    /// API token; with --influx-database, USER:PASSWORD
    #[arg(
        long,
        env = "PERFTRAIL_INFLUX_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    influx_token: Option<String>,
    /// Organisation, for the v2 API (InfluxDB 1.8, 2 and 3)
    #[arg(long, env = "PERFTRAIL_INFLUX_ORG", value_name = "ORG", default_value = "perf")]
    influx_org: String,
    /// Bucket, for the v2 API
    #[arg(long, env = "PERFTRAIL_INFLUX_BUCKET", value_name = "BUCKET", default_value = "perf")]
    influx_bucket: String,
    /// Write to this database through the v1 API instead
    #[arg(long, env = "PERFTRAIL_INFLUX_DATABASE", value_name = "NAME")]
    influx_database: Option<String>,
}

/// A client for InfluxDB that shows its progress to the user.
pub struct Publisher {
    pub client: Client,
    host: String,
}

impl InfluxArgs {
    /// None when publishing was not asked for.
    pub fn publisher(&self) -> Result<Option<Publisher>> {
        let token = non_empty(&self.influx_token);
        let database = non_empty(&self.influx_database);
        let Some(host) = non_empty(&self.influx_host) else {
            if token.is_none() && database.is_none() {
                return Ok(None);
            }
            let flag = if token.is_some() { "--influx-token" } else { "--influx-database" };
            bail!("{flag} is set but --influx-host is not, so nothing would be published; give the host too");
        };
        let api = match database {
            Some(database) => Api::V1 { database: database.to_owned() },
            None => Api::V2 { org: self.influx_org.clone(), bucket: self.influx_bucket.clone() },
        };
        let target = Target { host: host.to_owned(), token: token.map(str::to_owned), api };
        Ok(Some(Publisher { client: Client::new(target, RetryPolicy::default())?, host: host.to_owned() }))
    }
}

impl Publisher {
    /// Sends the points' lines and takes them out, leaving their warnings.
    pub fn deliver(&self, points: &mut Points) -> Result<()> {
        let lines = std::mem::take(&mut points.lines);
        let style = ProgressStyle::with_template("Publishing {bar:30} {human_pos}/{human_len} points")?;
        let bar = ProgressBar::new(lines.len() as u64).with_style(style);
        bar.tick();
        let written = self.client.write(&lines, |done| bar.inc(done as u64));
        bar.finish_and_clear();
        written?;
        output::status(format_args!("Published {} to {}", count(lines.len(), "point"), self.host));
        Ok(())
    }
}

/// Prints the points' lines instead of sending them.
pub fn print_lines(points: &Points, limit: Option<u32>) -> Result<()> {
    output::print(|out| {
        for line in points.lines.iter().take(max_rows(limit)) {
            writeln!(out, "{line}")?;
        }
        Ok(())
    })
}
