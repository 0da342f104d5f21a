//! One commit's files, in a temporary git worktree.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use perftrail_bench::readable;

use crate::repository::{Repository, git_in, run};

/// A commit that is checked out, with a folder for what is built of it. Dropping this removes both.
pub(crate) struct Worktree<'a> {
    pub repository: Rc<Repository<'a>>,
    pub commit: String,
    /// It holds the files, and all that belongs to them.
    pub folder: PathBuf,
    /// The programs in further layouts that have been built of it.
    pub programs: RefCell<HashSet<String>>,
}

impl<'a> Worktree<'a> {
    pub fn add(repository: &Rc<Repository<'a>>, commit: &str) -> Result<Rc<Self>> {
        let folder = repository.new_folder()?;
        let worktree = Self {
            repository: Rc::clone(repository),
            commit: commit.to_owned(),
            folder,
            programs: RefCell::default(),
        };
        let files = worktree.files();
        run(git_in(&repository.root).args(["worktree", "add", "--detach"]).arg(&files).arg(commit))?;
        if files.join(".gitmodules").exists() {
            run(git_in(&files).args(["submodule", "update", "--init", "--recursive"]))
                .context("cannot check out the submodules")?;
        }
        if !files.join(&repository.subfolder).is_dir() {
            let (commit, subfolder) = (readable::commit(commit), repository.subfolder.display());
            bail!("{commit} has no folder {subfolder}; run this from one that both sides have");
        }
        Ok(Rc::new(worktree))
    }

    /// The top of the files. It has the name of the user's own folder, which some builds go by.
    pub fn files(&self) -> PathBuf {
        self.folder.join("files").join(self.repository.root.file_name().unwrap_or("tree".as_ref()))
    }
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        let Repository { root, reporter, .. } = &*self.repository;
        let files = self.files();
        // The first `--force` is for a worktree with changes, and the second for a locked one.
        let remove = ["worktree", "remove", "--force", "--force"];
        if files.exists()
            && let Err(error) = run(git_in(root).args(remove).arg(&files))
        {
            reporter.warning(&format!("{error}; remove {} and run `git worktree prune`", files.display()));
        }
        // This only frees the space early: whatever stays goes with the repository's temporary folder.
        fs::remove_dir_all(&self.folder).ok();
    }
}
