//! A git worktree for each side, and the commands that run in them.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::Result;
use walkdir::WalkDir;

use crate::git;
use crate::reporter::Reporter;
use crate::repository::{Repository, git_in, run, without_hook_variables};
use crate::side::Side;
use crate::worktree::Worktree;

/// The two temporary worktrees that are measured. Dropping this removes those that nothing else uses.
///
/// The experiment gets a worktree too, although the user has it checked out: that way the sides differ in
/// nothing but their code, and the user can go on editing.
pub struct Checkouts<'a> {
    /// The baseline's commit, as a full hash.
    pub baseline: String,
    /// The experiment's commit, without any uncommitted changes.
    pub head: String,
    /// Whether the experiment has uncommitted changes on top of `head`.
    pub is_dirty: bool,
    sides: [Rc<Worktree<'a>>; 2],
}

impl<'a> Checkouts<'a> {
    /// Checks out the revision `baseline`, and the user's files as they are now.
    pub fn new(baseline: &str, reporter: &'a dyn Reporter) -> Result<Self> {
        let repository = Repository::open(reporter)?;
        let baseline = git::known_commit(baseline, "the baseline", "give another --baseline")?;
        let experiment = repository.snapshot()?;
        let sides = [Worktree::add(&repository, &baseline)?, Worktree::add(&repository, &experiment)?];
        Ok(Self { head: repository.head.clone(), is_dirty: experiment != repository.head, baseline, sides })
    }

    /// Pairs two worktrees that exist already.
    pub(crate) fn of(sides: [&Rc<Worktree<'a>>; 2]) -> Self {
        let [baseline, head] = sides.map(|side| side.commit.clone());
        Self { baseline, head, is_dirty: false, sides: sides.map(Rc::clone) }
    }

    /// The commit that the experiment measures, which holds the uncommitted changes too.
    pub fn experiment(&self) -> &str {
        &self.sides[Side::Experiment as usize].commit
    }

    pub(crate) fn repository(&self) -> &Repository<'a> {
        &self.sides[0].repository
    }

    /// A place for a temporary file, which lasts as long as the repository.
    pub(crate) fn scratch_path(&self, name: &str) -> PathBuf {
        self.repository().scratch_path(name)
    }

    /// A place for one side's temporary file, which lasts as long as its worktree.
    pub(crate) fn side_path(&self, side: Side, name: &str) -> PathBuf {
        self.sides[side as usize].folder.join(name)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.repository().root
    }

    pub(crate) fn worktree(&self, side: Side) -> PathBuf {
        self.sides[side as usize].files()
    }

    /// Whether a side has been linked into this program. That the file exists says nothing, since a build may
    /// start from a copy of another commit's.
    pub(crate) fn has_built(&self, side: Side, program: &str) -> bool {
        self.sides[side as usize].programs.borrow().contains(program)
    }

    pub(crate) fn note_built(&self, side: Side, program: String) {
        self.sides[side as usize].programs.borrow_mut().insert(program);
    }

    pub(crate) fn python_path(&self) -> OsString {
        self.repository().python_path()
    }

    /// The files in which the sides differ, as paths within the repository.
    pub(crate) fn changed_files(&self) -> Result<Vec<PathBuf>> {
        let diff = ["diff-tree", "-r", "-z", "--name-only", &self.baseline, self.experiment()];
        Ok(run(git_in(self.root()).args(diff))?.split_terminator('\0').map(PathBuf::from).collect())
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
        self.worktree(side).join(&self.repository().subfolder)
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
            .env("PERFTRAIL_CHECKOUT", self.root())
            .env("PERFTRAIL_WORKTREE", self.worktree(side))
            // In a shared folder, each side's build would replace the other's.
            .env("CARGO_TARGET_DIR", folder.join("target"));
        command
    }

    /// Warns of each word that is an absolute path to a file of which each side has its own copy.
    pub(crate) fn warn_of_absolute_paths(&self, words: &[String]) {
        for word in words {
            if let Ok(relative) = Path::new(word).strip_prefix(self.root())
                && self.worktree(Side::Experiment).join(relative).exists()
            {
                self.repository().reporter.warning(&format!(
                    "{word} is in your checkout, so both sides would run the same file; give a relative path"
                ));
            }
        }
    }
}
