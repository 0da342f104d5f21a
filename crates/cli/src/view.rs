//! The part of a comparison that is shown, gated and published.

use anyhow::Result;
use perftrail_api::Client;
use perftrail_bench::Comparison;
use perftrail_influx::Points;
use perftrail_model::Publication;
use perftrail_text::count;
use regex::Regex;

use crate::output;

/// The flags that choose which results of a comparison are shown.
#[derive(clap::Args)]
pub struct ViewArgs {
    /// Only benchmarks whose Name or pkg.Name matches; saved logs stay whole
    #[arg(long, value_name = "REGEX", value_parser = Regex::new)]
    pub filter: Option<Regex>,
    /// List the unchanged results too
    #[arg(long)]
    pub all: bool,
}

impl ViewArgs {
    /// Drops the results that `--filter` does not match.
    pub fn apply(&self, comparison: &mut Comparison) -> Result<()> {
        if let Some(filter) = &self.filter {
            comparison.narrow_to(filter)?;
        }
        Ok(())
    }

    /// Adds the InfluxDB points of a saved run. They come from the store, which pools reruns of its commits.
    pub fn add_stored_points(&self, client: &Client, run_id: u64, points: &mut Points) -> Result<()> {
        let Publication { time, run_ids, mut comparison } = client.publication(run_id)?;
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
