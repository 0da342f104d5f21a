//! The user's repository, and a temporary folder beside it. The checkout and the index are only read.

use std::cell::Cell;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::git;
use crate::reporter::Reporter;

/// Python runs this file at start, and it turns editable installs towards the side's own code.
const SITE_CUSTOMIZE: &str = include_str!("sitecustomize.py");
/// The scratch folder that holds [`SITE_CUSTOMIZE`].
const PYTHON_FOLDER: &str = "python";
/// The scratch file that holds a copy of git's index.
const INDEX_COPY: &str = "index";

/// The repository around the current folder. Dropping it removes all temporary files.
pub struct Repository<'a> {
    /// The commit that the user has checked out, as a full hash.
    pub head: String,
    /// The top folder of the user's checkout.
    pub(crate) root: PathBuf,
    /// The path from `root` down to the current folder.
    pub(crate) subfolder: PathBuf,
    pub(crate) reporter: &'a dyn Reporter,
    scratch: TempDir,
    folders_made: Cell<usize>,
}

impl<'a> Repository<'a> {
    pub fn open(reporter: &'a dyn Reporter) -> Result<Rc<Self>> {
        let (Some(root), Some(head)) = (git::root(), git::commit_hash("HEAD")) else {
            bail!("this compares git revisions, so run it in a repository that has a commit");
        };
        let repository = Self {
            head,
            root: root.into(),
            subfolder: git::current_subfolder().unwrap_or_default().into(),
            reporter,
            scratch: TempDir::with_prefix("perftrail-")?,
            folders_made: Cell::new(0),
        };
        let python_folder = repository.scratch_path(PYTHON_FOLDER);
        fs::create_dir(&python_folder)?;
        fs::write(python_folder.join("sitecustomize.py"), SITE_CUSTOMIZE)?;
        Ok(Rc::new(repository))
    }

    /// A place for a temporary file.
    pub(crate) fn scratch_path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// A new temporary folder. The paths of all are equally long, since even that can move a timing.
    pub(crate) fn new_folder(&self) -> io::Result<PathBuf> {
        let number = self.folders_made.replace(self.folders_made.get() + 1);
        let folder = self.scratch_path(&format!("side-{number:05}"));
        fs::create_dir(&folder)?;
        Ok(folder)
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
    pub(crate) fn snapshot(&self) -> Result<String> {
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

/// Unlike a new index, a copy knows which files are unchanged, and which are staged though ignored. git
/// distrusts what it knows of files that are as young as the index, so the copy keeps the original's age.
fn copy_index(index: &Path, copy: &Path) -> io::Result<()> {
    fs::copy(index, copy)?;
    fs::File::open(copy)?.set_modified(index.metadata()?.modified()?)
}

/// Within a git hook, these variables name the user's own index and checkout, whatever folder git runs in.
pub(crate) fn without_hook_variables(program: &str) -> Command {
    let mut command = Command::new(program);
    for variable in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_WORK_TREE"] {
        command.env_remove(variable);
    }
    command
}

/// git without the user's hooks, and out of reach of Ctrl-C, which would leave a worktree half made.
pub(crate) fn git_in(folder: &Path) -> Command {
    let mut command = without_hook_variables("git");
    command
        .current_dir(folder)
        .args(["-c", "core.hooksPath=/dev/null"])
        .stdin(Stdio::null())
        .process_group(0);
    command
}

/// Runs a command of [`git_in`], and returns what it prints.
pub(crate) fn run(git: &mut Command) -> Result<String> {
    let output = git.output().context("cannot run git")?;
    if !output.status.success() {
        bail!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
