//! Gathers a run's metadata from flags, logs, the CI system and git, in that order of trust.

pub mod base;
pub mod ci;
pub mod git;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use clap::Args;
use jiff::{Timestamp, Unit};
use perftrail_bench::{Field, Metadata};
use perftrail_text::excerpt;

use self::ci::variable;
use crate::args::{key_value, non_empty};
use crate::output;

#[derive(Args)]
#[command(next_help_heading = "Run metadata (defaults: the logs, --influx-metadata, the CI system, git)")]
pub struct MetadataArgs {
    /// Name of the measured repository
    #[arg(long, env = "PERFTRAIL_REPOSITORY", value_name = "NAME")]
    repository: Option<String>,
    /// The experiment's branch
    #[arg(long, env = "PERFTRAIL_BRANCH", value_name = "NAME")]
    branch: Option<String>,
    /// The experiment's commit
    #[arg(long, env = "PERFTRAIL_COMMIT")]
    commit: Option<String>,
    /// The baseline's commit
    #[arg(long, env = "PERFTRAIL_BASELINE_COMMIT", value_name = "COMMIT")]
    baseline_commit: Option<String>,
    /// The commit of the benchmarks' own code [default: --commit]
    #[arg(long, env = "PERFTRAIL_BENCHMARKS_COMMIT", value_name = "COMMIT")]
    benchmarks_commit: Option<String>,
    /// When the experiment was committed, like 2026-01-31T15:04:05Z
    #[arg(long, env = "PERFTRAIL_COMMIT_TIME", value_name = "TIME")]
    commit_time: Option<String>,
    /// When the benchmarks ran [default: now]
    #[arg(long, env = "PERFTRAIL_RUN_TIME", value_name = "TIME")]
    run_time: Option<String>,
    /// Operating system
    #[arg(long, visible_alias = "os", env = "PERFTRAIL_GOOS", value_name = "OS")]
    goos: Option<String>,
    /// Architecture
    #[arg(long, visible_alias = "arch", env = "PERFTRAIL_GOARCH", value_name = "ARCH")]
    goarch: Option<String>,
    /// Kind of machine; each has its own series [default: the CPU model]
    #[arg(long, env = "PERFTRAIL_MACHINE_TYPE", value_name = "NAME")]
    machine_type: Option<String>,
    /// An own tag, which is part of the series; repeatable
    #[arg(long, env = "PERFTRAIL_TAG", value_name = "KEY=VALUE", value_parser = key_value)]
    tag: Vec<(String, String)>,
    /// Fallbacks under roachprod-microbench's keys; other keys become tags
    #[arg(long, env = "PERFTRAIL_INFLUX_METADATA", value_name = "K=V,…", value_delimiter = ',', value_parser = key_value)]
    influx_metadata: Vec<(String, String)>,
}

/// Metadata, and where each value came from.
#[derive(Default)]
pub struct Gathered {
    pub metadata: Metadata,
    sources: BTreeMap<Field, &'static str>,
}

impl MetadataArgs {
    /// What was said outright. A comparison that is only printed needs no more.
    pub fn gather(&self, from_logs: &BTreeMap<Field, &str>) -> Result<Gathered> {
        let mut gathered = Gathered::default();
        let flags = [
            (Field::Repository, &self.repository),
            (Field::Branch, &self.branch),
            (Field::Commit, &self.commit),
            (Field::BaselineCommit, &self.baseline_commit),
            (Field::BenchmarksCommit, &self.benchmarks_commit),
            (Field::CommitTime, &self.commit_time),
            (Field::RunTime, &self.run_time),
            (Field::Goos, &self.goos),
            (Field::Goarch, &self.goarch),
            (Field::MachineType, &self.machine_type),
        ];
        for (field, value) in flags {
            gathered.offer(field, non_empty(value), FLAG)?;
        }
        for (&field, value) in from_logs {
            // A log may use such a key for something of its own.
            if let Err(error) = gathered.offer(field, Some(value), "logs") {
                output::warning(format_args!(
                    "ignored `{}` in the logs: {}",
                    field.key(),
                    error.root_cause()
                ));
            }
        }
        for (key, value) in self.tag.iter().filter(|(_, value)| !value.is_empty()) {
            if gathered
                .metadata
                .tags
                .insert(key.clone(), value.clone())
                .is_some_and(|earlier| earlier != *value)
            {
                bail!("--tag {} has two different values; give one", excerpt(key, 60));
            }
        }
        for (key, value) in self.influx_metadata.iter().filter(|(_, value)| !value.is_empty()) {
            match Field::named(key) {
                Some(field) => gathered.offer(field, Some(value), "--influx-metadata")?,
                None => drop(gathered.metadata.tags.entry(key.clone()).or_insert(value.clone())),
            }
        }
        Ok(gathered)
    }
}

const FLAG: &str = "flag";

impl Gathered {
    /// Adds what the surroundings know, and refuses metadata that cannot be saved or published.
    pub fn complete(&mut self, has_baseline: bool) -> Result<()> {
        self.add_surroundings()?;
        Ok(self.metadata.check_complete(has_baseline)?)
    }

    pub fn add_surroundings(&mut self) -> Result<()> {
        for field in [Field::Commit, Field::BaselineCommit, Field::BenchmarksCommit] {
            let typed = self.metadata.get(field).filter(|_| self.sources.get(&field) == Some(&FLAG));
            if let Some(hash) = typed.and_then(|revision| git::commit_hash(&revision)) {
                self.metadata.set(field, &hash)?;
            }
        }
        ci::offer(self)?;
        git::offer(self)?;
        self.offer_this_machine()?;
        self.add_defaults()
    }

    pub fn add_defaults(&mut self) -> Result<()> {
        self.offer(Field::BenchmarksCommit, self.metadata.commit.clone(), "default")?;
        self.offer(Field::MachineType, self.metadata.cpu.clone(), "CPU model")
    }

    /// A saved run gets its time from the store instead, which keeps it out of the run's identity.
    pub fn default_run_time_to_now(&mut self) -> Result<()> {
        self.offer(Field::RunTime, Some(Timestamp::now().round(Unit::Second)?.to_string()), "now")
    }

    /// Prints each value with its source, so that a wrong guess is noticed.
    pub fn report(&self) {
        output::status("Run metadata:");
        let fields = self.sources.iter().filter(|(field, _)| **field != Field::Cpu);
        let fields =
            fields.filter_map(|(field, source)| Some((field.key(), self.metadata.get(*field)?, *source)));
        for (key, value, source) in
            fields.chain(self.metadata.tags.iter().map(|(key, value)| (key.as_str(), value.clone(), "tag")))
        {
            output::status(format_args!("  {key:<18} {value} ({source})"));
        }
    }

    /// The first offer for a field stands.
    pub fn offer(
        &mut self,
        field: Field,
        value: Option<impl AsRef<str>>,
        source: &'static str,
    ) -> Result<()> {
        if let Some(value) = value.filter(|_| !self.sources.contains_key(&field)) {
            self.metadata
                .set(field, value.as_ref())
                .with_context(|| format!("bad value for --{} (source: {source})", field.key()))?;
            self.sources.insert(field, source);
        }
        Ok(())
    }

    /// Go's dashboard needs a platform, under Go's names for it.
    fn offer_this_machine(&mut self) -> Result<()> {
        const SOURCE: &str = "this machine";
        let in_go = |name| match name {
            "macos" => "darwin",
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "x86" => "386",
            same => same,
        };
        self.offer(Field::Goos, Some(in_go(std::env::consts::OS)), SOURCE)?;
        self.offer(Field::Goarch, Some(in_go(std::env::consts::ARCH)), SOURCE)?;
        if self.metadata.cpu.is_none() {
            let cpu_info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
            let model = cpu_info
                .lines()
                .find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
            self.offer(Field::MachineType, model.filter(|model| !model.is_empty()), SOURCE)?;
        }
        Ok(())
    }
}

/// The last part of `owner/name` or of a clone URL, so that every source gives the same name.
pub fn repository_name(location: &str) -> Option<&str> {
    let name = location.trim_end_matches('/').rsplit(['/', ':', '\\']).next()?;
    Some(name.strip_suffix(".git").unwrap_or(name))
        .filter(|name| !name.is_empty() && !name.contains(['@', '?']))
}

/// The web page of the repository of this name, if the CI system or git's `origin` is about it.
pub fn repository_url(name: &str) -> Option<String> {
    let github = variable("GITHUB_SERVER_URL")
        .zip(variable("GITHUB_REPOSITORY"))
        .map(|(server, path)| format!("{server}/{path}"));
    let location = github.or_else(|| variable("CI_PROJECT_URL")).or_else(git::origin)?;
    web_page(&location).filter(|page| repository_name(page) == Some(name))
}

/// From a clone URL, without its credentials.
fn web_page(location: &str) -> Option<String> {
    let url = match location.split_once(':')? {
        (_, rest) if rest.starts_with("//") => reqwest::Url::parse(location),
        (host, path) => reqwest::Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))),
    }
    .ok()?;
    let origin = if url.scheme().starts_with("http") {
        url.origin().ascii_serialization()
    } else {
        format!("https://{}", url.host_str()?)
    };
    Some(origin + url.path().trim_end_matches('/').trim_end_matches(".git"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn clone_urls_lead_to_web_pages_without_their_secrets() {
        for location in [
            "git@example.com:acme/shop.git",
            "ssh://git@example.com:2222/acme/shop",
            "https://me:secret@example.com/acme/shop.git/",
        ] {
            assert_eq!(super::web_page(location).as_deref(), Some("https://example.com/acme/shop"));
        }
        assert_eq!(["/srv/shop", "file:///srv/shop"].map(super::web_page), [None, None]);
    }
}
