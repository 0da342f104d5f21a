//! Reads the operator's targets: addresses from `--scrape`, or the TOML files that it names.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use perftrail_profile::{Labels, MAX_PROFILE_BYTES};
use perftrail_text::{Lines, parse_duration};
use serde::Deserialize;

use super::endpoint::{Endpoint, FetchLimits, PROFILES};

/// Each target has a thread of its own.
const MAX_TARGETS: usize = 500;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_MAX_MIB: u64 = 16;
const DEFAULT_CPU_SECONDS: u64 = 10;
const MAX_DURATION: Duration = Duration::from_secs(86_400);
const EXAMPLE: &str = "[[target]]\nurl = \"http://localhost:6060\"\nservice = \"shop\"\ninterval = \"60s\"";

/// One process to scrape.
pub struct TargetConfig {
    /// There is at least one.
    pub(super) endpoints: Vec<Endpoint>,
    pub(super) project: String,
    pub(super) service: String,
    pub(super) environment: Option<String>,
    pub(super) release: Option<String>,
    pub(super) labels: Labels,
    pub(super) interval: Duration,
    pub(super) limits: FetchLimits,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    target: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    url: String,
    project: Option<String>,
    service: Option<String>,
    environment: Option<String>,
    release: Option<String>,
    #[serde(default)]
    labels: Labels,
    profiles: Option<Vec<String>>,
    interval: Option<String>,
    cpu_seconds: Option<u16>,
    timeout: Option<String>,
    max_mib: Option<u64>,
}

/// `interval` is for the targets that have none of their own.
pub fn read_targets(arguments: &[String], interval: Duration) -> Result<Vec<TargetConfig>> {
    let mut targets = Vec::new();
    for argument in arguments {
        if argument.contains("://") {
            let entry = Entry { url: argument.clone(), ..Entry::default() };
            targets.push(entry.into_target(interval).context("--scrape")?);
            continue;
        }
        for (number, entry) in (1..).zip(read_file(Path::new(argument))?.target) {
            targets
                .push(entry.into_target(interval).with_context(|| format!("{argument}: target {number}"))?);
        }
    }
    ensure!(
        targets.len() <= MAX_TARGETS,
        "a server scrapes up to {MAX_TARGETS} targets; share them out among several"
    );
    let mut shown: Vec<_> =
        targets.iter().flat_map(|target| &target.endpoints).map(Endpoint::shown).collect();
    shown.sort_unstable();
    if let Some(pair) = shown.windows(2).find(|pair| pair[0] == pair[1]) {
        bail!("{} would be scraped twice, and count twice; list it once", pair[0]);
    }
    Ok(targets)
}

fn read_file(path: &Path) -> Result<File> {
    let name = path.display();
    let file = std::fs::File::open(path).with_context(|| {
        format!("cannot read {name}; give --scrape a TOML file, or an address with its http://")
    })?;
    let mut lines = Lines::new(file).with_context(|| name.to_string())?;
    let mut text = String::new();
    while let Some((_, line)) = lines.next_line().with_context(|| name.to_string())? {
        text.extend([&line, "\n"]);
    }
    // The library's own message would quote the line, which may hold a password.
    toml::from_str(&text).map_err(|error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        anyhow::anyhow!("{name}:{line}: {}; write each target like this:\n{EXAMPLE}", error.message())
    })
}

impl Entry {
    fn into_target(self, default_interval: Duration) -> Result<TargetConfig> {
        let interval = checked("the interval", self.interval, default_interval)?;
        let timeout = checked("the timeout", self.timeout, DEFAULT_TIMEOUT)?;
        let max_mib = self.max_mib.unwrap_or(DEFAULT_MAX_MIB);
        ensure!((1..=MAX_PROFILE_BYTES as u64 >> 20).contains(&max_mib), "`max_mib` must be from 1 to 200");
        // The other profiles of a round need a moment too.
        let room = (interval.as_secs() - 1).max(1);
        let cpu_seconds = self.cpu_seconds.map_or(DEFAULT_CPU_SECONDS.min(room), u64::from);
        ensure!(
            (1..=room).contains(&cpu_seconds),
            "`cpu_seconds` must be from 1 to {room}, to fit the interval"
        );

        let profiles = self.profiles.unwrap_or_else(|| PROFILES.map(str::to_owned).to_vec());
        let endpoints = Endpoint::all_at(&self.url, &profiles, cpu_seconds)?;
        let instance =
            endpoints.first().context("`profiles` is empty; name some, or leave it out")?.instance();
        let mut labels = self.labels;
        labels.entry("instance".to_owned()).or_insert(instance.clone());
        Ok(TargetConfig {
            endpoints,
            project: self.project.unwrap_or_else(|| "default".to_owned()),
            service: self.service.unwrap_or(instance),
            environment: self.environment,
            release: self.release,
            labels,
            interval,
            limits: FetchLimits { timeout, max_bytes: max_mib << 20 },
        })
    }
}

fn checked(what: &str, text: Option<String>, default: Duration) -> Result<Duration> {
    let duration = text.map_or(Ok(default), |text| parse_duration(&text)).with_context(|| what.to_owned())?;
    ensure!((Duration::from_secs(1)..=MAX_DURATION).contains(&duration), "{what} must be from 1s to 1d");
    Ok(duration)
}
