//! The part of a comparison that is shown, gated and published.

use anyhow::{Result, bail};
use perftrail_bench::Comparison;
use perftrail_influx::Points;
use perftrail_service::Publication;
use perftrail_text::{count, excerpt};
use regex::Regex;

use crate::client::Client;
use crate::output;

#[derive(clap::Args)]
pub struct ViewArgs {
    /// Only benchmarks whose Name or pkg.Name matches; saved logs stay whole
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    filter: Option<Regex>,
    /// List the unchanged results too
    #[arg(long)]
    pub all: bool,
}

impl ViewArgs {
    pub fn apply(&self, comparison: &mut Comparison) -> Result<()> {
        let Some(filter) = &self.filter else { return Ok(()) };
        let example = comparison.results.first().map(|row| excerpt(&row.name, 80)).unwrap_or_default();
        comparison.retain_matching(filter);
        if comparison.results.is_empty() {
            bail!("--filter `{filter}` matches no benchmark; their names are like `{example}`");
        }
        Ok(())
    }

    pub fn add_stored_points(&self, client: &Client, run_id: u64, points: &mut Points) -> Result<()> {
        let Publication { time, run_ids, mut comparison } =
            client.get(&format!("runs/{run_id}/publication"))?;
        if run_ids.len() > 1 {
            output::status(format_args!(
                "The points pool the samples of {} of these commits",
                count(run_ids.len(), "run")
            ));
        }
        self.apply(&mut comparison)?;
        points.add(&comparison, time);
        Ok(())
    }
}

fn pattern(text: &str) -> Result<Regex, regex::Error> {
    Regex::new(text)
}
