//! Gathers a run's metadata from flags, logs, the CI system, git and this machine, in that order of trust.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use jiff::{Timestamp, Unit};
use perftrail_bench::{Field, Metadata, readable};
use perftrail_measure::{ancestry, git};
use perftrail_text::excerpt;

use crate::environment::{CiSystem, first_set, variable};
use crate::repository::repository_name;
use crate::trigger::{Trigger, github_event, is_queue_branch};

const FLAG: &str = "flag";
const GIT: &str = "git";
const THIS_MACHINE: &str = "this machine";
const MAX_QUOTED_KEY_CHARS: usize = 60;

/// What the user said about a run on the command line. Pairs with an empty value are ignored.
pub struct MetadataFlags<'a> {
    /// The value of each field's own flag, if it was given.
    pub fields: &'a [(Field, Option<&'a str>)],
    pub tags: &'a [(String, String)],
    /// The pairs of `--influx-metadata`, which yield to the logs. A key that names no field is a tag.
    pub fallbacks: &'a [(String, String)],
}

/// A run's metadata, and where each value came from, so that the user can notice a wrong guess.
///
/// Sources [`offer`](Self::offer) their values in order of trust, and the first offer for a field stands.
pub struct SourcedMetadata {
    pub metadata: Metadata,
    sources: BTreeMap<Field, &'static str>,
    /// Warnings go out at once, since they may explain an error that follows.
    warn: fn(&str),
}

impl SourcedMetadata {
    /// Starts from what flags and logs say outright. A comparison that is only printed needs no more.
    pub fn new(flags: &MetadataFlags, from_logs: &BTreeMap<Field, &str>, warn: fn(&str)) -> Result<Self> {
        let mut sourced = Self { metadata: Metadata::default(), sources: BTreeMap::new(), warn };
        for &(field, value) in flags.fields {
            sourced.offer(field, value, FLAG)?;
        }
        let is_of_other_commit = sourced.flag_overrules(from_logs.get(&Field::Commit).copied());
        for (&field, value) in from_logs {
            if field == Field::CommitTime && is_of_other_commit {
                continue;
            }
            // A log may use such a key for something of its own.
            if let Err(error) = sourced.offer(field, Some(value), "logs") {
                warn(&format!("ignored `{}` in the logs: {}", field.key(), error.root_cause()));
            }
        }
        for (key, value) in flags.tags.iter().filter(|(_, value)| !value.is_empty()) {
            let earlier = sourced.metadata.tags.insert(key.clone(), value.clone());
            if earlier.is_some_and(|earlier| earlier != *value) {
                bail!("--tag {} has two different values; give one", excerpt(key, MAX_QUOTED_KEY_CHARS));
            }
        }
        for (key, value) in flags.fallbacks.iter().filter(|(_, value)| !value.is_empty()) {
            if let Some(field) = Field::named(key) {
                sourced.offer(field, Some(value), "--influx-metadata")?;
            } else {
                sourced.metadata.tags.entry(key.clone()).or_insert(value.clone());
            }
        }
        Ok(sourced)
    }

    /// Whether `--commit` names a commit that git knows, and the logs another. Their time is then not its time.
    fn flag_overrules(&self, stated_commit: Option<&str>) -> bool {
        let Some((given, stated)) = self.metadata.commit.as_deref().zip(stated_commit) else { return false };
        git::commit_hash(given).is_some_and(|hash| !hash.starts_with(stated))
    }

    /// Sets the field, unless an earlier offer has. `source` is how messages refer to the value's origin.
    pub fn offer(
        &mut self,
        field: Field,
        value: Option<impl AsRef<str>>,
        source: &'static str,
    ) -> Result<()> {
        if let Some(value) = value
            && !self.sources.contains_key(&field)
        {
            self.metadata
                .set(field, value.as_ref())
                .with_context(|| format!("bad value for --{} (source: {source})", field.key()))?;
            self.sources.insert(field, source);
        }
        Ok(())
    }

    /// The fields that have been set, each with its source.
    pub fn sources(&self) -> &BTreeMap<Field, &'static str> {
        &self.sources
    }

    /// Adds what the environment knows, and refuses metadata that cannot be saved or published.
    ///
    /// `project_name` is the harness's guess at the repository, which yields to every other source.
    pub fn complete(&mut self, has_baseline: bool, project_name: Option<&str>) -> Result<()> {
        self.add_environment()?;
        self.offer(Field::Repository, project_name, "logs")?;
        Ok(self.metadata.check_complete(has_baseline)?)
    }

    /// Fills the open fields from the CI system, git, this machine and the defaults.
    pub fn add_environment(&mut self) -> Result<()> {
        self.resolve_revisions()?;
        let trigger = Trigger::detect();
        self.add_ci_system(&trigger)?;
        self.add_git()?;
        self.add_github_event()?;
        if let Trigger::MergeQueue { branch, .. } = trigger
            && self.metadata.branch.as_deref().is_none_or(is_queue_branch)
        {
            self.metadata.branch = Some(branch);
            self.sources.insert(Field::Branch, "merge queue");
        }
        self.add_this_machine()?;
        self.add_defaults()
    }

    /// Fills the open fields that default to another field.
    pub fn add_defaults(&mut self) -> Result<()> {
        self.offer(Field::BenchmarksCommit, self.metadata.commit.clone(), "default")?;
        self.offer(Field::MachineType, self.metadata.cpu.clone(), "CPU model")
    }

    /// For a run that is not saved. A saved one gets its time from the store, which keeps the time out of
    /// the run's identity.
    pub fn default_run_time_to_now(&mut self) -> Result<()> {
        self.offer(Field::RunTime, Some(Timestamp::now().round(Unit::Second)?.to_string()), "now")
    }

    /// Turns the revisions that flags gave, such as `main`, into full hashes where git knows them.
    fn resolve_revisions(&mut self) -> Result<()> {
        for field in [Field::Commit, Field::BaselineCommit, Field::BenchmarksCommit] {
            if self.sources.get(&field) == Some(&FLAG)
                && let Some(revision) = self.metadata.get(field)
                && let Some(hash) = git::commit_hash(&revision)
            {
                self.metadata.set(field, &hash)?;
            }
        }
        Ok(())
    }

    fn add_ci_system(&mut self, trigger: &Trigger) -> Result<()> {
        let Some(system) = CiSystem::detect() else { return Ok(()) };
        let repository = first_set(system.repository);
        self.offer(Field::Repository, repository.as_deref().and_then(repository_name), system.name)?;

        let built_commit = first_set(system.commit);
        let other_checkout = built_commit.as_deref().and_then(|built| self.other_checkout(built, system));
        self.offer(Field::Commit, other_checkout.as_ref(), GIT)?;
        self.offer(Field::Commit, built_commit.as_ref(), system.name)?;
        // A job may compare logs of some other commit than the one that it builds.
        if self.metadata.commit == built_commit {
            self.offer(Field::CommitTime, first_set(system.commit_time), system.name)?;
        }

        let branch = first_set(system.branch);
        let is_other_checkout = other_checkout.is_some() && other_checkout == self.metadata.commit;
        match trigger {
            Trigger::Tag { branch } => {
                self.offer(Field::Branch, branch.as_ref(), system.name)?;
                self.add_branch_of_commit(None, "this job runs for a tag, which is no branch")
            }
            Trigger::Branch if is_other_checkout => self
                .add_branch_of_commit(branch.as_deref(), "the job's branch is not known to hold the commit"),
            // This event is for a pull request, but builds the tip of its base unless told otherwise.
            Trigger::PullRequest { .. } if is_for_base_branch() && self.metadata.commit == built_commit => {
                self.offer(Field::Branch, variable("GITHUB_REF_NAME"), system.name)
            }
            Trigger::PullRequest { branch } => self.offer(Field::Branch, Some(branch), system.name),
            _ => self.offer(Field::Branch, branch, system.name),
        }
    }

    /// The commit that is checked out, if the job has left the one that it was started for.
    fn other_checkout(&self, built: &str, system: &CiSystem) -> Option<String> {
        let head = git::commit_hash("HEAD").filter(|head| head != built)?;
        let is_given = self.sources.get(&Field::Commit) == Some(&FLAG);
        if is_given || self.metadata.commit.as_ref().is_some_and(|commit| *commit != head) {
            return None;
        }
        // A job that measures both sides may have ended on the baseline, and tools may be in another repository.
        let is_baseline =
            self.metadata.baseline_commit.as_deref().and_then(git::commit_hash).as_ref() == Some(&head);
        let origin = git::origin_url();
        let names = origin.as_deref().and_then(repository_name).zip(first_set(system.repository));
        let is_other_repository = names.is_some_and(|(own, of_job)| Some(own) != repository_name(&of_job));
        let is_measured = self.metadata.commit.is_some() || !(is_baseline || is_other_repository);
        (self.warn)(&format!(
            "{} started this job for commit {}, but {} is checked out; the results count as {}'s, \
             unless you give --commit",
            system.name,
            readable::commit(built),
            readable::commit(&head),
            readable::commit(if is_measured { &head } else { built })
        ));
        is_measured.then_some(head)
    }

    /// Asks git for the branch, where the CI system's is of no use for this `reason`.
    fn add_branch_of_commit(&mut self, preferred: Option<&str>, reason: &str) -> Result<()> {
        if self.metadata.branch.is_some() {
            return Ok(());
        }
        let hash = git::commit_hash(self.metadata.commit.as_deref().unwrap_or("HEAD"));
        let branch = hash.and_then(|hash| {
            git::current_branch_containing(&hash).or_else(|| ancestry::branch_containing(&hash, preferred))
        });
        if branch.is_none() {
            (self.warn)(&format!("{reason}, and git knows no one branch for it; saving needs --branch"));
        }
        self.offer(Field::Branch, branch, GIT)
    }

    /// For a job without a checkout.
    fn add_github_event(&mut self) -> Result<()> {
        let pushed = &github_event()["head_commit"];
        if self.metadata.commit.as_deref().is_some_and(|commit| pushed["id"] == commit) {
            self.offer(Field::CommitTime, pushed["timestamp"].as_str(), "GitHub Actions")?;
        }
        Ok(())
    }

    /// The repository around the current folder speaks only for a commit that it contains.
    fn add_git(&mut self) -> Result<()> {
        let revision = self.metadata.commit.as_deref().unwrap_or("HEAD");
        let Some(commit) = git::commit_hash(revision) else { return Ok(()) };
        if let Some(baseline) = &self.metadata.baseline_commit
            && git::commit_hash(baseline).is_none()
        {
            (self.warn)(&format!(
                "git knows the commit, but not its baseline `{baseline}`; it is kept as given"
            ));
        }
        self.offer(Field::Commit, Some(&commit), GIT)?;
        self.offer(Field::CommitTime, git::commit_time(&commit), GIT)?;
        self.offer(Field::Branch, git::current_branch_containing(&commit), GIT)?;
        let location = git::origin_url().or_else(git::root);
        self.offer(Field::Repository, location.as_deref().and_then(repository_name), GIT)
    }

    fn add_this_machine(&mut self) -> Result<()> {
        self.offer(Field::Goos, Some(go_name(std::env::consts::OS)), THIS_MACHINE)?;
        self.offer(Field::Goarch, Some(go_name(std::env::consts::ARCH)), THIS_MACHINE)?;
        // A CPU that the logs name is the better default, since they may come from another machine.
        if self.metadata.cpu.is_none() {
            self.offer(Field::MachineType, cpu_model(), THIS_MACHINE)?;
        }
        Ok(())
    }
}

fn is_for_base_branch() -> bool {
    variable("GITHUB_EVENT_NAME").is_some_and(|name| name == "pull_request_target")
}

/// Go's name for an operating system or architecture of Rust's. Go's dashboard knows platforms by these.
fn go_name(rust_name: &str) -> &str {
    match rust_name {
        "macos" => "darwin",
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        same => same,
    }
}

fn cpu_model() -> Option<String> {
    let cpu_info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    let (_, model) = cpu_info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'))?;
    let model = model.trim();
    if model.is_empty() { None } else { Some(model.to_owned()) }
}
