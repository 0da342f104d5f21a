//! The flags that choose which stored runs or profiles a command is about.

use anyhow::{Result, bail};
use perftrail_api::Client;
use perftrail_model::{KnownLabels, ProfileFilter, RunFilter, distinct_labels};

use crate::args::{TimeArgs, key_value, non_empty_owned};
use crate::output;

/// The flags that choose among stored runs. Their times are commit times.
#[derive(clap::Args)]
pub struct RunFilterArgs {
    /// Only runs of this repository
    #[arg(long, value_name = "NAME")]
    repository: Option<String>,
    /// Only runs of this branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    #[command(flatten)]
    time: TimeArgs,
}

/// The flags that choose among stored production profiles.
#[derive(clap::Args)]
#[command(next_help_heading = "Which profiles")]
pub struct ProfileFilterArgs {
    #[command(flatten)]
    time: TimeArgs,
    /// Only of this release
    #[arg(long)]
    release: Option<String>,
    /// Only of this environment
    #[arg(long)]
    environment: Option<String>,
    /// Only of this service
    #[arg(long)]
    service: Option<String>,
    /// Only within this transaction; continuous profiles are clipped to it
    #[arg(long)]
    transaction: Option<String>,
    /// Only samples with this label, their own or their profile's; repeatable
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = key_value)]
    labels: Vec<(String, String)>,
    /// Like cpu, inuse_space or mutex_delay [default: cpu, else wall]
    #[arg(long, value_name = "TYPE")]
    sample_type: Option<String>,
}

impl RunFilterArgs {
    pub fn to_filter(&self) -> RunFilter {
        RunFilter {
            repository: self.repository.clone(),
            branch: self.branch.clone(),
            since: self.time.since,
            until: self.time.until,
            ..RunFilter::default()
        }
    }
}

impl ProfileFilterArgs {
    pub fn to_filter(&self) -> Result<ProfileFilter> {
        let filter = ProfileFilter {
            since: self.time.since,
            until: self.time.until,
            release: non_empty_owned(&self.release),
            environment: non_empty_owned(&self.environment),
            service: non_empty_owned(&self.service),
            transaction: non_empty_owned(&self.transaction),
            sample_type: non_empty_owned(&self.sample_type),
            ..ProfileFilter::default()
        };
        Ok(filter.with_labels(distinct_labels(self.labels.clone()).map_err(anyhow::Error::msg)?))
    }

    /// Tells the user that no profile matches, and which values would.
    pub fn explain_no_match(&self, client: &Client) -> Result<()> {
        if let (Some(since), Some(until)) = (self.time.since, self.time.until)
            && since > until
        {
            bail!("--since is later than --until, so nothing can match");
        }
        let known = client.filter_values()?;
        let (Some(first_day), Some(last_day)) = (known.first_day, known.last_day) else {
            output::status(format_args!(
                "No profiles in {} yet; add one with `perftrail profile add FILE`, \
                 or send them to `perftrail serve`.",
                client.location
            ));
            return Ok(());
        };
        output::status(format_args!(
            "No profile matches. There are profiles on the days from {} to {}; a date alone means 00:00 UTC.",
            first_day.strftime("%Y-%m-%d"),
            last_day.strftime("%Y-%m-%d")
        ));
        let filter = self.to_filter()?;
        if !filter.labels.is_empty() {
            suggest_known_labels(&filter, &client.labels(&filter)?);
        }
        suggest_known_values("--release", filter.release, &known.releases);
        suggest_known_values("--environment", filter.environment, &known.environments);
        suggest_known_values("--service", filter.service, &known.services);
        suggest_known_values("--transaction", filter.transaction, &known.transactions);
        Ok(())
    }
}

/// So many of a flag's or a label's values, or of the labels' keys, are listed.
const MAX_SUGGESTED: usize = 20;

fn suggest_known_labels(filter: &ProfileFilter, KnownLabels { labels }: &KnownLabels) {
    for (key, value) in &filter.labels {
        match labels.get(key) {
            Some(values) if values.contains(value) => {}
            Some(values) => {
                let listed = values[..values.len().min(MAX_SUGGESTED)].join(", ");
                output::status(format_args!("Known values of the label {key}: {listed}"));
            }
            None => {
                let keys: Vec<_> = labels.keys().cloned().collect();
                suggest_known_values("--label, before the =", Some(key.clone()), &keys);
            }
        }
    }
}

/// Lists the first values that a flag could have, if it was given another.
fn suggest_known_values(flag: &str, given: Option<String>, known: &[String]) {
    if given.is_some_and(|given| !known.contains(&given)) {
        let listed = &known[..known.len().min(MAX_SUGGESTED)];
        let values = if listed.is_empty() { "none".to_owned() } else { listed.join(", ") };
        output::status(format_args!("Known values of {flag}: {values}"));
    }
}
