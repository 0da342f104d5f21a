//! What the commands that save a run share: the flags of its context, and reporting on the save.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use perftrail_api::Client;
use perftrail_bench::{Comparison, Metadata, Policy};
use perftrail_ci::{lineage, repository_url};
use perftrail_model::{ProfileTarget, RunContext, Saved, Side};
use perftrail_service::sidecar::SidecarProfile;

use crate::args::{base_url, non_empty_owned};
use crate::inputs::Input;
use crate::output;

/// The flags that say how a run takes its place in the history.
#[derive(clap::Args)]
#[command(next_help_heading = "History")]
pub struct ContextArgs {
    #[command(flatten)]
    policy: PolicyArgs,
    /// Let this branch's history start from that of another
    #[arg(long, env = "PERFTRAIL_HISTORY_BRANCH", value_name = "BRANCH")]
    history_branch: Option<String>,
    /// The repository's web page, for links to commits [default: from the CI system, or git's origin]
    #[arg(long, env = "PERFTRAIL_REPOSITORY_URL", value_name = "URL", value_parser = base_url)]
    repository_url: Option<String>,
    /// This is an old result: notify no one, and leave detection until it is needed
    #[arg(long)]
    backfill: bool,
}

/// The flag that names the policy file.
#[derive(clap::Args)]
pub struct PolicyArgs {
    /// Thresholds, mutes, owners and renames [default: perftrail.toml, here or above within the repository]
    #[arg(long, env = "PERFTRAIL_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl PolicyArgs {
    /// The file's text, if there is a file, and the policy.
    pub fn load(&self) -> Result<(Option<String>, Policy)> {
        let here = std::env::current_dir()?;
        let text = match self.policy.clone().or_else(|| Policy::find_file(&here)) {
            Some(file) => Some(Policy::read_text(&file).with_context(|| file.display().to_string())?),
            None => None,
        };
        let policy =
            Policy::parse(text.as_deref().unwrap_or_default()).map_err(|problem| anyhow!(problem))?;
        Ok((text, policy))
    }
}

impl ContextArgs {
    /// Reads the policy file. The context holds its text, which is saved with the run.
    pub fn load(&self) -> Result<(RunContext, Policy)> {
        let (text, policy) = self.policy.load()?;
        let context = RunContext {
            policy: text,
            history_branch: non_empty_owned(&self.history_branch),
            repository_url: self.repository_url.clone(),
            is_backfill: self.backfill,
            ..RunContext::default()
        };
        Ok((context, policy))
    }
}

/// As [`send`], and tells the user the run's id and link.
pub fn save(
    client: &Client,
    inputs: &[(Side, &Input)],
    metadata: &Metadata,
    context: &RunContext,
) -> Result<Saved<Comparison>> {
    let saved = send(client, inputs, metadata, &with_lineage(context, metadata))?;
    let verb = if saved.is_new { "Saved" } else { "Already saved" };
    output::status(format_args!(
        "{verb} as run {} in {}",
        saved.value.run_id.unwrap_or_default(),
        client.location
    ));
    if let Some(url) = &saved.value.url {
        output::status(url);
    }
    Ok(saved)
}

/// Adds where the run's commit stands in its repository, and that repository's web page.
pub fn with_lineage(context: &RunContext, metadata: &Metadata) -> RunContext {
    let repository_url =
        context.repository_url.clone().or_else(|| repository_url(metadata.repository.as_ref()?));
    RunContext {
        repository_url,
        lineage: lineage(metadata, |message| output::warning(message)),
        ..context.clone()
    }
}

/// Saves the logs, and attaches the profiles that lie next to them.
pub fn send(
    client: &Client,
    inputs: &[(Side, &Input)],
    metadata: &Metadata,
    context: &RunContext,
) -> Result<Saved<Comparison>> {
    let logs: Vec<_> = inputs.iter().map(|(side, input)| (*side, &input.logs[..])).collect();
    let saved = client.save_run(metadata, context, &logs).context("the run was not saved")?;
    for (side, input) in inputs {
        for profile in &input.profiles {
            if let Err(error) = attach(client, saved.value.run_id.unwrap_or_default(), *side, profile) {
                output::warning(format_args!("{} was not attached: {error:#}", profile.path.display()));
            }
        }
    }
    Ok(saved)
}

/// For each log, from the store's name for it to the user's.
pub fn user_labels<'a>(inputs: &[(Side, &'a Input)]) -> HashMap<String, &'a str> {
    let mut labels = HashMap::new();
    for (side, input) in inputs {
        labels.extend(input.logs.iter().map(|log| (side.path_of(&log.name), log.label.as_str())));
    }
    labels
}

fn attach(client: &Client, run_id: u64, side: Side, profile: &SidecarProfile) -> Result<()> {
    client.attach(run_id, &ProfileTarget { side: Some(side), ..profile.target.clone() }, profile.read()?)?;
    Ok(())
}
