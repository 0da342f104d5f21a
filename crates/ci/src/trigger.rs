//! What started a CI job. That decides which branch its results belong to, if any.

use perftrail_measure::git;
use serde_json::Value;

use crate::environment::{CiSystem, first_set, variable};

/// GitHub names a merge queue's branches `gh-readonly-queue/BASE/pr-NUMBER-BASE_COMMIT`.
const QUEUE_PREFIX: &str = "gh-readonly-queue/";

/// The kind of event that a job runs for.
pub(crate) enum Trigger {
    /// A push, a schedule or a person started it, for a branch.
    Branch,
    /// A fork's branch is named like `owner:main`, so that it never joins the repository's own of that name.
    PullRequest { branch: String },
    /// The job's ref is a tag, and so no branch. GitHub may say which branch it was made on.
    Tag { branch: Option<String> },
    /// It tries a commit that will be the tip of `branch` if it passes.
    MergeQueue { branch: String, base_commit: Option<String> },
}

impl Trigger {
    /// Outside CI, and in a system that perftrail does not know, only a merge queue's branch tells anything.
    pub fn detect() -> Self {
        let Some(system) = CiSystem::detect() else {
            let checked_out = git::current_branch();
            return checked_out.and_then(|name| Self::of_queue_branch(&name)).unwrap_or(Self::Branch);
        };
        let event = github_event();
        let name = first_set(system.branch).unwrap_or_default();
        let is_tag = variable("GITHUB_REF_TYPE").is_some_and(|kind| kind == "tag")
            || variable("GITHUB_REF").is_some_and(|name| name.starts_with("refs/tags/"))
            || variable("CI_COMMIT_TAG").is_some()
            || name.starts_with("refs/tags/");
        if let Some(branch) = branch_name(&event["merge_group"]["base_ref"]) {
            let base_commit = event["merge_group"]["base_sha"].as_str().map(str::to_owned);
            Self::MergeQueue { branch, base_commit }
        } else if is_tag {
            Self::Tag { branch: branch_name(&event["base_ref"]) }
        } else if first_set(system.pull_request).is_some() {
            let branch =
                fork_owner(system, &event, &name).map_or(name.clone(), |owner| format!("{owner}:{name}"));
            Self::PullRequest { branch }
        } else {
            Self::of_queue_branch(&name).unwrap_or(Self::Branch)
        }
    }

    fn of_queue_branch(name: &str) -> Option<Self> {
        let (branch, entry) = name.strip_prefix(QUEUE_PREFIX)?.rsplit_once("/pr-")?;
        let base_commit = entry.split_once('-').map(|(_, commit)| commit.to_owned());
        Some(Self::MergeQueue { branch: branch.to_owned(), base_commit })
    }
}

/// None for a pull request within one repository.
fn fork_owner(system: &CiSystem, event: &Value, branch: &str) -> Option<String> {
    let on_github = |side: &str| event["pull_request"][side]["repo"]["full_name"].as_str().map(str::to_owned);
    let source = on_github("head").or_else(|| variable("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH"));
    let target = on_github("base").or_else(|| variable("CI_MERGE_REQUEST_PROJECT_PATH"));
    match source.filter(|source| target.or_else(|| first_set(system.repository)).as_ref() != Some(source)) {
        Some(fork) => Some(fork.rsplit_once('/').map_or(fork.clone(), |(owner, _)| owner.to_owned())),
        // No branch can be merged into itself.
        None => (first_set(system.base_branch).as_deref() == Some(branch)).then(|| "fork".to_owned()),
    }
}

pub(crate) fn is_queue_branch(name: &str) -> bool {
    name.starts_with(QUEUE_PREFIX)
}

/// The payload of the event that started a workflow of GitHub Actions. It is null elsewhere.
pub(crate) fn github_event() -> Value {
    let payload = variable("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
    payload.and_then(|payload| serde_json::from_slice(&payload).ok()).unwrap_or_default()
}

fn branch_name(reference: &Value) -> Option<String> {
    let name = reference.as_str()?;
    Some(name.strip_prefix("refs/heads/").unwrap_or(name).to_owned())
}
