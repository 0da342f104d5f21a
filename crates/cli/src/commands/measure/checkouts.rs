//! A git worktree for each side. The user's checkout and index are only read.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use perftrail_service::Side;
use tempfile::TempDir;

use crate::metadata::base::{SHALLOW_REMEDY, is_shallow};
use crate::metadata::git::{commit_hash, git};
use crate::output;

/// Python runs it at start, and it turns editable installs towards the side's own code.
const SITE_CUSTOMIZE: &str = include_str!("sitecustomize.py");

pub struct Checkouts {
    pub baseline: String,
    pub head: String,
    pub is_dirty: bool,
    /// The user's checkout, and the current folder below it.
    root: PathBuf,
    prefix: PathBuf,
    scratch: TempDir,
}

impl Checkouts {
    pub fn new(baseline: &str) -> Result<Self> {
        let (root, head) = git(&["rev-parse", "--show-toplevel"])
            .zip(commit_hash("HEAD"))
            .context("measure compares git revisions, so run it in a repository that has a commit")?;
        let Some(baseline) = commit_hash(baseline) else {
            bail!(
                "git does not know the baseline `{baseline}`; {}",
                if is_shallow() { SHALLOW_REMEDY } else { "fetch it, or give another --baseline" }
            );
        };
        let (prefix, scratch) = (
            git(&["rev-parse", "--show-prefix"]).unwrap_or_default().into(),
            TempDir::with_prefix("perftrail-")?,
        );
        let mut checkouts = Self { baseline, head, is_dirty: false, root: root.into(), prefix, scratch };
        let experiment = checkouts.snapshot()?;
        checkouts.is_dirty = experiment != checkouts.head;
        for (side, commit) in Side::BOTH.into_iter().zip([&checkouts.baseline, &experiment]) {
            let tree = checkouts.tree(side);
            run(git_in(&checkouts.root).args(["worktree", "add", "--detach"]).arg(&tree).arg(commit))?;
            if tree.join(".gitmodules").exists() {
                run(git_in(&tree).args(["submodule", "update", "--init", "--recursive"]))
                    .context("cannot check out the submodules")?;
            }
            if !checkouts.folder(side).is_dir() {
                bail!(
                    "the {} has no folder {}; run this from one that both sides have",
                    side.as_str(),
                    checkouts.prefix.display()
                );
            }
        }
        std::fs::create_dir(checkouts.scratch("python"))?;
        std::fs::write(checkouts.scratch("python/sitecustomize.py"), SITE_CUSTOMIZE)?;
        Ok(checkouts)
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The side's counterpart of the current folder.
    pub fn folder(&self, side: Side) -> PathBuf {
        self.tree(side).join(&self.prefix)
    }

    pub fn command(&self, side: Side, words: &[String]) -> Command {
        let mut command = outside_hooks(&words[0]);
        let python_path = [self.scratch("python")]
            .into_iter()
            .chain(std::env::var_os("PYTHONPATH").iter().flat_map(std::env::split_paths).collect::<Vec<_>>());
        command.args(&words[1..]).current_dir(self.folder(side)).env("PWD", self.folder(side));
        command
            .env("PYTHONPATH", std::env::join_paths(python_path).unwrap_or_default())
            .env("PERFTRAIL_CHECKOUT", &self.root)
            .env("PERFTRAIL_WORKTREE", self.tree(side));
        // In a shared folder, each side's build would replace the other's.
        command.env("CARGO_TARGET_DIR", self.folder(side).join("target"));
        command
    }

    pub fn warn_of_paths(&self, words: &[String]) {
        let is_tracked = |word: &&String| {
            Path::new(word)
                .strip_prefix(&self.root)
                .is_ok_and(|rest| self.tree(Side::Experiment).join(rest).exists())
        };
        for word in words.iter().filter(is_tracked) {
            output::warning(format_args!(
                "{word} is in your checkout, so both sides would run the same file; give a relative path"
            ));
        }
    }

    /// The two paths are equally long, since even that can move a timing.
    fn tree(&self, side: Side) -> PathBuf {
        self.scratch(["a", "b"][side as usize]).join(self.root.file_name().unwrap_or("tree".as_ref()))
    }

    /// A commit of all that git does not ignore; `HEAD` itself if nothing has changed.
    fn snapshot(&self) -> Result<String> {
        let with_own_index = |arguments: &[&str]| {
            run(git_in(&self.root).env("GIT_INDEX_FILE", self.scratch("index")).args(arguments))
        };
        if self.root.join(".gitmodules").exists()
            && !run(git_in(&self.root).args([
                "submodule",
                "--quiet",
                "foreach",
                "--recursive",
                "git status --porcelain",
            ]))?
            .is_empty()
        {
            bail!(
                "a submodule has uncommitted changes, which would not be measured; commit them within it first"
            );
        }
        // The copy knows which files are unchanged, and which are staged though ignored. git distrusts what
        // it knows of files as young as the index, so the copy keeps that age.
        let index = self.root.join(run(git_in(&self.root).args(["rev-parse", "--git-path", "index"]))?);
        let copy = || {
            std::fs::copy(&index, self.scratch("index"))?;
            std::fs::File::open(self.scratch("index"))?.set_modified(index.metadata()?.modified()?)
        };
        copy().context("cannot read git's index")?;
        with_own_index(&["add", "--all"])?;
        let tree = with_own_index(&["write-tree"])?;
        if tree == run(git_in(&self.root).args(["rev-parse", "HEAD^{tree}"]))? {
            return Ok(self.head.clone());
        }
        run(git_in(&self.root).args([
            "-c",
            "user.name=perftrail",
            "-c",
            "user.email=perftrail@localhost",
            "commit-tree",
            "--no-gpg-sign",
            "-p",
            &self.head,
            "-m",
            "Uncommitted changes",
            &tree,
        ]))
    }
}

impl Drop for Checkouts {
    fn drop(&mut self) {
        for tree in Side::BOTH.map(|side| self.tree(side)).iter().filter(|tree| tree.exists()) {
            if let Err(error) =
                run(git_in(&self.root).args(["worktree", "remove", "--force", "--force"]).arg(tree))
            {
                output::warning(format_args!(
                    "{error}; remove {} and run `git worktree prune`",
                    tree.display()
                ));
            }
        }
    }
}

/// In a git hook these name the user's own index and checkout, whatever folder git runs in.
fn outside_hooks(program: &str) -> Command {
    let mut command = Command::new(program);
    for variable in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_WORK_TREE"] {
        command.env_remove(variable);
    }
    command
}

/// Without the user's hooks, and out of reach of Ctrl-C, which would leave a worktree half made.
fn git_in(folder: &Path) -> Command {
    let mut command = outside_hooks("git");
    command.current_dir(folder).args(["-c", "core.hooksPath=/dev/null"]).stdin(Stdio::null());
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run git")?;
    if !output.status.success() {
        bail!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
