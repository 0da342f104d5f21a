//! The place where a measurement runs its commands.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::checkouts::Checkouts;
use crate::options::Options;
use crate::output::Output;
use crate::process::Runner;
use crate::reporter::{Progress, Reporter};
use crate::side::Side;

/// All that it takes to run a command on either side.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub options: &'a Options<'a>,
    pub checkouts: &'a Checkouts<'a>,
    pub runner: &'a Runner,
    pub reporter: &'a dyn Reporter,
}

/// A program with its arguments. Unlike a [`Command`], it can be shown, and wrapped in a profiler.
#[derive(Debug, Clone, Default)]
pub(crate) struct Invocation {
    pub words: Vec<String>,
    /// Without one, it runs in the side's counterpart of the current folder.
    pub folder: Option<PathBuf>,
    pub environment: Vec<(&'static str, String)>,
}

impl Invocation {
    pub fn new(words: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::default().with(words)
    }

    /// Adds arguments.
    pub fn with(mut self, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    pub fn with_variable(mut self, name: &'static str, value: impl ToString) -> Self {
        self.environment.push((name, value.to_string()));
        self
    }

    pub fn in_folder(self, folder: &Path) -> Self {
        Self { folder: Some(folder.to_owned()), ..self }
    }

    /// Makes it the arguments of another program.
    pub fn under(mut self, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.words.splice(..0, words.into_iter().map(|word| word.to_string()));
        self
    }
}

impl Site<'_> {
    pub fn command(&self, side: Side, invocation: &Invocation) -> Command {
        let mut command = self.checkouts.command(side, &invocation.words);
        if let Some(folder) = &invocation.folder {
            command.current_dir(folder).env("PWD", folder);
        }
        command.envs(invocation.environment.iter().map(|(name, value)| (name, value)));
        command
    }

    pub fn run(&self, side: Side, invocation: &Invocation) -> Result<Output> {
        self.runner.run(self.command(side, invocation))
    }

    /// Runs a step of a build, and tells the user.
    pub fn run_aloud(&self, side: Side, invocation: &Invocation) -> Result<Output> {
        self.reporter.progress(Progress::Command(&self.shown(invocation)));
        self.run(side, invocation)
    }

    /// The words as a shell would take them. Temporary files are given by their names alone.
    pub fn shown(&self, invocation: &Invocation) -> String {
        let scratch = self.checkouts.scratch_path("").display().to_string();
        let shown_word = |word: &String| {
            let short = match word.split_once(&scratch) {
                Some((before, path)) => format!("{before}{}", path.rsplit_once('/').map_or(path, |it| it.1)),
                None => word.clone(),
            };
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=./:,".contains(c);
            if short.chars().all(is_plain) { short } else { format!("'{}'", short.replace('\'', r"'\''")) }
        };
        invocation.words.iter().map(shown_word).collect::<Vec<_>>().join(" ")
    }
}
