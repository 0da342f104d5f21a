//! A git worktree for each side. The user's checkout and index are only read.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::git::{self, SHALLOW_REMEDY};
use crate::reporter::Reporter;
use crate::side::Side;

/// Python runs this file at start, and it turns editable installs towards the side's own code.
const SITE_CUSTOMIZE: &str = include_str!("sitecustomize.py");
/// The scratch folder that holds [`SITE_CUSTOMIZE`].
const PYTHON_FOLDER: &str = "python";
/// The scratch file that holds a copy of git's index.
const INDEX_COPY: &str = "index";

/// The two temporary worktrees that are measured. Dropping this removes them.
///
/// The experiment gets a worktree too, although the user has it checked out: that way the sides differ in
/// nothing but their code, and the user can go on editing.
pub struct Checkouts<'a> {
    /// The baseline's commit, as a full hash.
    pub baseline: String,
    /// The commit that the user has checked out, as a full hash.
    pub head: String,
    /// Whether the experiment has uncommitted changes on top of `head`.
    pub is_dirty: bool,
    /// The commit that the experiment measures, which holds those changes too.
    experiment: String,
    /// The top folder of the user's checkout.
    root: PathBuf,
    /// The path from `root` down to the current folder.
    subfolder: PathBuf,
    scratch: TempDir,
    reporter: &'a dyn Reporter,
}

impl<'a> Checkouts<'a> {
    /// Checks out the revision `baseline`, and the user's files as they are now.
    pub fn new(baseline: &str, reporter: &'a dyn Reporter) -> Result<Self> {
        let (Some(root), Some(head)) = (git::root(), git::commit_hash("HEAD")) else {
            bail!("measure compares git revisions, so run it in a repository that has a commit");
        };
        let Some(baseline) = git::commit_hash(baseline) else {
            let remedy =
                if git::is_shallow() { SHALLOW_REMEDY } else { "fetch it, or give another --baseline" };
            bail!("git does not know the baseline `{baseline}`; {remedy}");
        };
        let mut checkouts = Self {
            baseline,
            head,
            is_dirty: false,
            experiment: String::new(),
            root: root.into(),
            subfolder: git::current_subfolder().unwrap_or_default().into(),
            scratch: TempDir::with_prefix("perftrail-")?,
            reporter,
        };
        checkouts.experiment = checkouts.snapshot()?;
        checkouts.is_dirty = checkouts.experiment != checkouts.head;
        checkouts.add_worktree(Side::Baseline, &checkouts.baseline)?;
        checkouts.add_worktree(Side::Experiment, &checkouts.experiment)?;

        let python_folder = checkouts.scratch_path(PYTHON_FOLDER);
        fs::create_dir(&python_folder)?;
        fs::write(python_folder.join("sitecustomize.py"), SITE_CUSTOMIZE)?;
        Ok(checkouts)
    }

    /// A place for a temporary file, which lasts as long as the checkouts.
    pub(crate) fn scratch_path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The same, for one side. The two sides' paths are equally long, since even that can move a timing.
    pub(crate) fn side_path(&self, side: Side, name: &str) -> PathBuf {
        self.scratch_path(&format!("side-{}", side as usize)).join(name)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// The files in which the sides differ, as paths within the repository.
    pub(crate) fn changed_files(&self) -> Result<Vec<PathBuf>> {
        let diff = ["diff-tree", "-r", "-z", "--name-only", &self.baseline, &self.experiment];
        Ok(run(git_in(&self.root).args(diff))?.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Whether one of these files below the current folder has a line that matches, in the experiment.
    pub(crate) fn contains(&self, pattern: &str, files: &[&str]) -> bool {
        let grep = ["grep", "--quiet", "--extended-regexp", "-e", pattern, "--"];
        run(git_in(&self.working_folder(Side::Experiment)).args(grep).args(files)).is_ok()
    }

    /// Makes all of a side's files look newly edited to a build tool.
    pub(crate) fn touch_all(&self, side: Side) -> Result<()> {
        let target = self.working_folder(side).join("target");
        for entry in
            WalkDir::new(self.worktree(side)).into_iter().filter_entry(|entry| entry.path() != target)
        {
            let entry = entry?;
            if entry.file_type().is_file() {
                fs::File::open(entry.path())?.set_modified(SystemTime::now())?;
            }
        }
        Ok(())
    }

    /// The side's counterpart of the current folder.
    pub(crate) fn working_folder(&self, side: Side) -> PathBuf {
        self.worktree(side).join(&self.subfolder)
    }

    /// Prepares a program and its arguments to run on one side, with that side's own code.
    pub(crate) fn command(&self, side: Side, words: &[String]) -> Command {
        let folder = self.working_folder(side);
        let mut command = without_hook_variables(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&folder)
            .env("PWD", &folder)
            .env("PYTHONPATH", self.python_path())
            .env("PERFTRAIL_CHECKOUT", &self.root)
            .env("PERFTRAIL_WORKTREE", self.worktree(side))
            // In a shared folder, each side's build would replace the other's.
            .env("CARGO_TARGET_DIR", folder.join("target"));
        command
    }

    /// Warns of each word that is an absolute path to a file of which each side has its own copy.
    pub(crate) fn warn_of_absolute_paths(&self, words: &[String]) {
        for word in words {
            if let Ok(relative) = Path::new(word).strip_prefix(&self.root)
                && self.worktree(Side::Experiment).join(relative).exists()
            {
                self.reporter.warning(&format!(
                    "{word} is in your checkout, so both sides would run the same file; give a relative path"
                ));
            }
        }
    }

    /// It has the name of the user's own folder, which some builds go by.
    pub(crate) fn worktree(&self, side: Side) -> PathBuf {
        self.side_path(side, "files").join(self.root.file_name().unwrap_or("tree".as_ref()))
    }

    fn add_worktree(&self, side: Side, commit: &str) -> Result<()> {
        let worktree = self.worktree(side);
        run(git_in(&self.root).args(["worktree", "add", "--detach"]).arg(&worktree).arg(commit))?;
        if worktree.join(".gitmodules").exists() {
            run(git_in(&worktree).args(["submodule", "update", "--init", "--recursive"]))
                .context("cannot check out the submodules")?;
        }
        if !self.working_folder(side).is_dir() {
            let subfolder = self.subfolder.display();
            bail!("the {side} has no folder {subfolder}; run this from one that both sides have");
        }
        Ok(())
    }

    /// The user's `PYTHONPATH`, led by the folder of [`SITE_CUSTOMIZE`].
    pub(crate) fn python_path(&self) -> OsString {
        let mut folders = vec![self.scratch_path(PYTHON_FOLDER)];
        if let Some(inherited) = env::var_os("PYTHONPATH") {
            folders.extend(env::split_paths(&inherited));
        }
        env::join_paths(folders).unwrap_or_default()
    }

    /// Makes a commit, on no branch, of all that git does not ignore. If nothing has changed, that is `HEAD`.
    fn snapshot(&self) -> Result<String> {
        self.refuse_dirty_submodules()?;
        let index = self.root.join(run(git_in(&self.root).args(["rev-parse", "--git-path", "index"]))?);
        let index_copy = self.scratch_path(INDEX_COPY);
        copy_index(&index, &index_copy).context("cannot read git's index")?;

        run(git_in(&self.root).env("GIT_INDEX_FILE", &index_copy).args(["add", "--all"]))?;
        let tree = run(git_in(&self.root).env("GIT_INDEX_FILE", &index_copy).arg("write-tree"))?;
        if tree == run(git_in(&self.root).args(["rev-parse", "HEAD^{tree}"]))? {
            return Ok(self.head.clone());
        }
        run(git_in(&self.root)
            .args(["-c", "user.name=perftrail", "-c", "user.email=perftrail@localhost"])
            .args(["commit-tree", "--no-gpg-sign", "-p", &self.head, "-m", "Uncommitted changes", &tree]))
    }

    /// A snapshot records only the commit of a submodule, and would silently miss changes within it.
    fn refuse_dirty_submodules(&self) -> Result<()> {
        if !self.root.join(".gitmodules").exists() {
            return Ok(());
        }
        let list_changes = ["submodule", "--quiet", "foreach", "--recursive", "git status --porcelain"];
        if !run(git_in(&self.root).args(list_changes))?.is_empty() {
            bail!(
                "a submodule has uncommitted changes, which would not be measured; \
                 commit them within it first"
            );
        }
        Ok(())
    }
}

impl Drop for Checkouts<'_> {
    fn drop(&mut self) {
        for side in Side::BOTH {
            let worktree = self.worktree(side);
            // The first `--force` is for a worktree with changes, and the second for a locked one.
            let remove = ["worktree", "remove", "--force", "--force"];
            if worktree.exists()
                && let Err(error) = run(git_in(&self.root).args(remove).arg(&worktree))
            {
                let worktree = worktree.display();
                self.reporter.warning(&format!("{error}; remove {worktree} and run `git worktree prune`"));
            }
        }
    }
}

/// Unlike a new index, a copy knows which files are unchanged, and which are staged though ignored. git
/// distrusts what it knows of files that are as young as the index, so the copy keeps the original's age.
fn copy_index(index: &Path, copy: &Path) -> io::Result<()> {
    fs::copy(index, copy)?;
    fs::File::open(copy)?.set_modified(index.metadata()?.modified()?)
}

/// Within a git hook, these variables name the user's own index and checkout, whatever folder git runs in.
fn without_hook_variables(program: &str) -> Command {
    let mut command = Command::new(program);
    for variable in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_WORK_TREE"] {
        command.env_remove(variable);
    }
    command
}

/// git without the user's hooks, and out of reach of Ctrl-C, which would leave a worktree half made.
fn git_in(folder: &Path) -> Command {
    let mut command = without_hook_variables("git");
    command
        .current_dir(folder)
        .args(["-c", "core.hooksPath=/dev/null"])
        .stdin(Stdio::null())
        .process_group(0);
    command
}

/// Runs a command of [`git_in`], and returns what it prints.
fn run(git: &mut Command) -> Result<String> {
    let output = git.output().context("cannot run git")?;
    if !output.status.success() {
        bail!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
