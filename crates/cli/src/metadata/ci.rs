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
}

const SYSTEMS: [System; 3] = [
    System {
        name: "GitHub Actions",
        marker: "GITHUB_ACTIONS",
        repository: &["GITHUB_REPOSITORY"],
        branch: &["GITHUB_HEAD_REF", "GITHUB_REF_NAME"],
        commit: &["GITHUB_SHA"],
        commit_time: &[],
    },
    System {
        name: "GitLab CI",
        marker: "GITLAB_CI",
        repository: &["CI_PROJECT_PATH"],
        branch: &["CI_COMMIT_REF_NAME"],
        commit: &["CI_COMMIT_SHA"],
        commit_time: &["CI_COMMIT_TIMESTAMP"],
    },
    System {
        name: "TeamCity",
        marker: "TEAMCITY_VERSION",
        repository: &[],
        branch: &[],
        commit: &["BUILD_VCS_NUMBER"],
        commit_time: &[],
    },
];

pub fn offer(gathered: &mut Gathered, variable: impl Fn(&str) -> Option<String>) -> Result<()> {
    let Some(system) = SYSTEMS.iter().find(|system| variable(system.marker).is_some()) else {
        return Ok(());
    };
    let first_of = |names: &[&str]| names.iter().find_map(|name| variable(name));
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
