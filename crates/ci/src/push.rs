//! What a CI system says of the push that started its job. It bridges the gaps of a shallow clone.

use perftrail_bench::Commit;

use crate::environment::variable;
use crate::trigger::github_event;

/// One push to a branch.
pub(crate) struct Push {
    /// The branch's tip before it, unless the branch is new or the push is known to have replaced that.
    before: Option<String>,
    /// Oldest first. GitLab names only the last.
    commits: Vec<Commit>,
}

impl Push {
    pub fn ending_in(hash: &str) -> Option<Self> {
        let mut push = Self::on_github(hash).or_else(|| Self::on_gitlab(hash))?;
        // Both systems write zeros for a new branch.
        push.before.take_if(|id| id.bytes().all(|digit| digit == b'0'));
        Some(push)
    }

    fn on_github(hash: &str) -> Option<Self> {
        let event = Some(github_event()).filter(|event| event["after"] == hash)?;
        let before = event["before"].as_str().filter(|_| event["forced"] != true).map(str::to_owned);
        let commits = event["commits"].as_array()?.iter().filter_map(|listed| {
            Some(Commit::described(
                listed["id"].as_str()?,
                listed["message"].as_str(),
                listed["author"]["name"].as_str(),
            ))
        });
        Some(Self { before, commits: commits.collect() })
    }

    fn on_gitlab(hash: &str) -> Option<Self> {
        let title = variable("CI_COMMIT_TITLE")?;
        let author = variable("CI_COMMIT_AUTHOR");
        let name = author.as_deref().and_then(|author| author.split(" <").next());
        let tags = variable("CI_COMMIT_TAG").into_iter().collect();
        let commits = vec![Commit { tags, ..Commit::described(hash, Some(&title), name) }];
        Some(Self { before: variable("CI_COMMIT_BEFORE_SHA"), commits })
    }

    /// Its commits, each after the one before. `line` is what git knows of the same commits, the latest first.
    pub fn linked_commits(self, line: &[Commit]) -> Vec<Commit> {
        let Self { mut before, mut commits } = self;
        // Where git's line ends short of the push's start, the parent that it ends with needs the bridge.
        let has_reached_start = line.iter().any(|commit| commit.parents.first() == before.as_ref());
        if let Some(edge) = line.last().and_then(Commit::predecessor)
            && !has_reached_start
            && commits.iter().all(|commit| commit.id != *edge)
        {
            commits.insert(0, Commit::bare(edge));
        }
        for commit in &mut commits {
            commit.after = before.replace(commit.id.clone());
        }
        commits
    }
}
