//! What CI systems say about the commit that they build. A new system is one more entry in `SYSTEMS`.

/// A CI system, as the names of the variables in which it describes a job.
///
/// Of several names for one value, the first that is set counts. A name that starts with `teamcity.` is a
/// parameter of TeamCity, and any other is an environment variable.
pub(crate) struct CiSystem {
    pub name: &'static str,
    /// The variable whose presence shows that this system runs the job.
    marker: &'static str,
    pub repository: &'static [&'static str],
    pub branch: &'static [&'static str],
    pub commit: &'static [&'static str],
    pub commit_time: &'static [&'static str],
    /// Is set only in a job for a pull request.
    pub pull_request: &'static [&'static str],
    /// The branch that a pull request is to be merged into.
    pub base_branch: &'static [&'static str],
    /// The commit of that branch that the job builds on.
    pub merge_base: &'static [&'static str],
}

const SYSTEMS: [CiSystem; 3] = [
    CiSystem {
        name: "GitHub Actions",
        marker: "GITHUB_ACTIONS",
        repository: &["GITHUB_REPOSITORY"],
        branch: &["GITHUB_HEAD_REF", "GITHUB_REF_NAME"],
        commit: &["GITHUB_SHA"],
        commit_time: &[],
        pull_request: &["GITHUB_HEAD_REF"],
        base_branch: &["GITHUB_BASE_REF"],
        merge_base: &[],
    },
    CiSystem {
        name: "GitLab CI",
        marker: "GITLAB_CI",
        repository: &["CI_PROJECT_PATH"],
        branch: &["CI_COMMIT_REF_NAME"],
        commit: &["CI_COMMIT_SHA"],
        commit_time: &["CI_COMMIT_TIMESTAMP"],
        pull_request: &["CI_MERGE_REQUEST_IID"],
        base_branch: &["CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH"],
        merge_base: &["CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"],
    },
    CiSystem {
        name: "TeamCity",
        marker: "TEAMCITY_VERSION",
        repository: &[],
        branch: &["teamcity.pullRequest.source.branch", "teamcity.build.branch"],
        commit: &["BUILD_VCS_NUMBER"],
        commit_time: &[],
        pull_request: &["teamcity.pullRequest.source.branch"],
        base_branch: &["teamcity.pullRequest.target.branch"],
        merge_base: &[],
    },
];

impl CiSystem {
    /// The system that runs this process, if any does.
    pub fn detect() -> Option<&'static Self> {
        SYSTEMS.iter().find(|system| variable(system.marker).is_some())
    }
}

/// The value of the first of a [`CiSystem`]'s names that has one.
pub(crate) fn first_set(names: &[&str]) -> Option<String> {
    let value =
        |name: &str| if name.starts_with("teamcity.") { teamcity_branch(name) } else { variable(name) };
    names.iter().copied().find_map(value)
}

/// An environment variable, unless it is empty: that is how CI systems pass one that has no value.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// TeamCity keeps what it knows of branches in a file of Java properties, which another such file names.
fn teamcity_branch(parameter: &str) -> Option<String> {
    let build_file = variable("TEAMCITY_BUILD_PROPERTIES_FILE")?;
    let configuration_file = java_property(&build_file, "teamcity.configuration.properties.file")?;
    match java_property(&configuration_file, parameter)?.trim_start_matches("refs/heads/") {
        "" | "<default>" => None,
        branch => Some(branch.to_owned()),
    }
}

fn java_property(file: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))?;
    Some(value.replace("\\:", ":"))
}
