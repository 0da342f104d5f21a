//! The flags that describe a run, and the report of where each value came from.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use perftrail_bench::Field;
use perftrail_ci::{MetadataFlags, SourcedMetadata};

use crate::args::{key_value, non_empty};
use crate::output;

/// The flags that say what was measured, where and when. They beat every other source.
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
    #[arg(
        long,
        env = "PERFTRAIL_INFLUX_METADATA",
        value_name = "K=V,…",
        value_delimiter = ',',
        value_parser = key_value
    )]
    influx_metadata: Vec<(String, String)>,
}

impl MetadataArgs {
    /// Starts a run's metadata from these flags and from what the logs say.
    pub fn gather(&self, from_logs: &BTreeMap<Field, &str>) -> Result<SourcedMetadata> {
        let fields = [
            (Field::Repository, non_empty(&self.repository)),
            (Field::Branch, non_empty(&self.branch)),
            (Field::Commit, non_empty(&self.commit)),
            (Field::BaselineCommit, non_empty(&self.baseline_commit)),
            (Field::BenchmarksCommit, non_empty(&self.benchmarks_commit)),
            (Field::CommitTime, non_empty(&self.commit_time)),
            (Field::RunTime, non_empty(&self.run_time)),
            (Field::Goos, non_empty(&self.goos)),
            (Field::Goarch, non_empty(&self.goarch)),
            (Field::MachineType, non_empty(&self.machine_type)),
        ];
        let flags = MetadataFlags { fields: &fields, tags: &self.tag, fallbacks: &self.influx_metadata };
        SourcedMetadata::new(&flags, from_logs, |message| output::warning(message))
    }
}

/// Prints each value with its source, so that a wrong guess is noticed.
pub fn print_sources(sourced: &SourcedMetadata) {
    let print = |key: &str, value: &str, source: &str| {
        output::status(format_args!("  {key:<18} {value} ({source})"));
    };
    output::status("Run metadata:");
    for (&field, source) in sourced.sources() {
        // The CPU has no flag, and matters only as the default of the machine type.
        if field != Field::Cpu
            && let Some(value) = sourced.metadata.get(field)
        {
            print(field.key(), &value, source);
        }
    }
    for (key, value) in &sourced.metadata.tags {
        print(key, value, "tag");
    }
}
