//! What CI systems say about the commit that they build.

use anyhow::Result;
use perftrail_bench::Field;

use super::{Gathered, repository_name};

/// The variables of one system. Of several for a value, the first that is set counts.
struct System {
    name: &'static str,
    marker: &'static str,
    repository: &'static [&'static str],
    branch: &'static [&'static str],
    commit: &'static [&'static str],
    commit_time: &'static [&'static str],
    base_branch: &'static [&'static str],
    merge_base: &'static [&'static str],
}

const SYSTEMS: [System; 3] = [
    System {
        name: "GitHub Actions",
        marker: "GITHUB_ACTIONS",
        repository: &["GITHUB_REPOSITORY"],
        branch: &["GITHUB_HEAD_REF", "GITHUB_REF_NAME"],
        commit: &["GITHUB_SHA"],
        commit_time: &[],
        base_branch: &["GITHUB_BASE_REF"],
        merge_base: &[],
    },
    System {
        name: "GitLab CI",
        marker: "GITLAB_CI",
        repository: &["CI_PROJECT_PATH"],
        branch: &["CI_COMMIT_REF_NAME"],
        commit: &["CI_COMMIT_SHA"],
        commit_time: &["CI_COMMIT_TIMESTAMP"],
        base_branch: &["CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH"],
        merge_base: &["CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"],
    },
    System {
        name: "TeamCity",
        marker: "TEAMCITY_VERSION",
        repository: &[],
        branch: &["teamcity.pullRequest.source.branch", "teamcity.build.branch"],
        commit: &["BUILD_VCS_NUMBER"],
        commit_time: &[],
        base_branch: &["teamcity.pullRequest.target.branch"],
        merge_base: &[],
    },
];

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// TeamCity keeps what it knows of branches in a file of Java properties, which another such file names.
fn teamcity_parameter(name: &str) -> Option<String> {
    let property = |file: String, name: &str| {
        std::fs::read_to_string(file)
            .ok()?
            .lines()
            .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.replace("\\:", ":")))
    };
    let value = property(
        property(variable("TEAMCITY_BUILD_PROPERTIES_FILE")?, "teamcity.configuration.properties.file")?,
        name,
    )?;
    Some(value.trim_start_matches("refs/heads/").to_owned())
        .filter(|value| !matches!(&**value, "" | "<default>"))
}

fn first_of(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| {
        if name.starts_with("teamcity.") { teamcity_parameter(name) } else { variable(name) }
    })
}

fn system() -> Option<&'static System> {
    SYSTEMS.iter().find(|system| variable(system.marker).is_some())
}

/// The branch that a pull request is for, and the commit of it that the job builds on.
pub fn base() -> (Option<String>, Option<String>) {
    system().map_or((None, None), |system| (first_of(system.base_branch), first_of(system.merge_base)))
}

pub fn offer(gathered: &mut Gathered) -> Result<()> {
    let Some(system) = system() else { return Ok(()) };
    gathered.offer(
        Field::Repository,
        first_of(system.repository).as_deref().and_then(repository_name),
        system.name,
    )?;
    gathered.offer(Field::Branch, first_of(system.branch), system.name)?;
    gathered.offer(Field::Commit, first_of(system.commit), system.name)?;
    // A job may compare logs of some other commit.
    let builds_the_experiment = gathered.metadata.commit == first_of(system.commit);
    gathered.offer(
        Field::CommitTime,
        first_of(system.commit_time).filter(|_| builds_the_experiment),
        system.name,
    )
}
