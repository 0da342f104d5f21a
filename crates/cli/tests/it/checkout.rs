//! A git repository in a workspace.

use crate::support::{Outcome, Workspace};

impl Workspace {
    /// On `main`, without a commit. It ignores what [`Workspace::new`] writes.
    pub fn with_git() -> Self {
        let workspace = Self::new();
        workspace.git("init --quiet --initial-branch main");
        workspace.write(".git/info/exclude", "*.txt\ntestdata\n*.git\n");
        workspace
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let mut command = self.program("git");
        command
            .args(["-c", "user.name=test", "-c", "user.email=test@localhost"])
            .args(arguments.split_whitespace());
        Outcome::of(&mut command).exits(0).stdout.trim().to_owned()
    }

    /// Commits everything, an hour after the commit before.
    pub fn commit(&self) -> String {
        let number: u32 = self.git("rev-list --all --count").parse().unwrap();
        self.git("add --all");
        let mut command = self.program("git");
        command.args(
            "-c user.name=test -c user.email=test@localhost commit --allow-empty --message Change".split(' '),
        );
        Outcome::of(command.env("GIT_COMMITTER_DATE", format!("{} +0000", 1_767_225_600 + 3600 * number)))
            .exits(0);
        self.git("rev-parse HEAD")
    }
}
