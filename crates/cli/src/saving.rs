//! What `compare` and `record` share: the policy file, and sending a run to the store.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use perftrail_bench::{Comparison, Content, Log, Metadata, Policy};
use perftrail_ci::repository_url;
use perftrail_service::explain::Target;
use perftrail_service::{Attachment, RunContext, Side};

use reqwest::blocking::multipart::{Form, Part};

use crate::args::{base_url, non_empty};
use crate::client::{Client, encoded};
use crate::inputs::Input;
use crate::{output, with_query};

#[derive(clap::Args)]
#[command(next_help_heading = "History")]
pub struct ContextArgs {
    /// Thresholds, mutes, owners and renames [default: perftrail.toml, here or above within the repository]
    #[arg(long, env = "PERFTRAIL_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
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

impl ContextArgs {
    pub fn load(&self) -> Result<(RunContext, Policy)> {
        let here = std::env::current_dir()?;
        let depth = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let nearest = || {
            here.ancestors()
                .take(depth + 1)
                .map(|folder| folder.join("perftrail.toml"))
                .find(|file| file.exists())
        };
        let read = |file: PathBuf| {
            Log { name: String::new(), label: String::new(), content: Content::File(file.clone()) }
                .text()
                .with_context(|| file.display().to_string())
        };
        let text = self.policy.clone().or_else(nearest).map(read).transpose()?;
        let policy =
            Policy::parse(text.as_deref().unwrap_or_default()).map_err(|problem| anyhow!(problem))?;
        let history_branch = non_empty(&self.history_branch).map(str::to_owned);
        Ok((
            RunContext {
                policy: text,
                history_branch,
                repository_url: self.repository_url.clone(),
                is_backfill: self.backfill,
                is_imported: false,
            },
            policy,
        ))
    }
}

pub fn save(
    client: &Client,
    inputs: impl IntoIterator<Item = (Side, Input)>,
    metadata: &Metadata,
    context: &RunContext,
) -> Result<Comparison> {
    let repository_url =
        context.repository_url.clone().or_else(|| repository_url(metadata.repository.as_ref()?));
    let context = &RunContext { repository_url, ..context.clone() };
    let (saved, is_new) = send(client, inputs, metadata, context)?;
    let verb = if is_new { "Saved" } else { "Already saved" };
    output::status(format_args!("{verb} as run {} in {}", saved.run_id.unwrap_or_default(), client.location));
    saved.url.iter().for_each(output::status);
    Ok(saved)
}

/// Also tells whether the run is new.
pub fn send(
    client: &Client,
    inputs: impl IntoIterator<Item = (Side, Input)>,
    metadata: &Metadata,
    context: &RunContext,
) -> Result<(Comparison, bool)> {
    let (mut form, mut profiles) = (form(metadata, context)?, Vec::new());
    for (side, input) in inputs {
        form = with_logs(form, side, &input.logs)?;
        profiles.extend(input.profiles.into_iter().map(|profile| (side, profile)));
    }
    let (saved, is_new): (Comparison, _) = client.post_form("runs", form).context("the run was not saved")?;
    for (side, profile) in profiles {
        let target = Target { side: Some(side), ..profile.target.clone() };
        if let Err(error) = profile
            .read()
            .map_err(anyhow::Error::from)
            .and_then(|raw| attach(client, saved.run_id.unwrap_or_default(), &target, raw))
        {
            output::warning(format_args!("{} was not attached: {error:#}", profile.path.display()));
        }
    }
    Ok((saved, is_new))
}

pub fn attach(client: &Client, run_id: u64, target: &Target, raw: Bytes) -> Result<Attachment> {
    client.post_bytes(with_query!(format!("runs/{run_id}/profiles"), target), raw)
}

pub fn form(metadata: &Metadata, context: &RunContext) -> Result<Form> {
    Ok(Form::new()
        .percent_encode_noop()
        .text("metadata", serde_json::to_string(metadata)?)
        .text("context", serde_json::to_string(context)?))
}

pub fn with_logs(form: Form, side: Side, logs: &[Log]) -> Result<Form> {
    logs.iter().try_fold(form, |form, log| {
        Ok(form.part(side.as_str(), Part::reader(log.content.open()?.0).file_name(encoded(&log.name))))
    })
}
