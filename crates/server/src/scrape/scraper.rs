//! Takes each target's profiles, round after round, and notes how that goes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use perftrail_model::{ProfileOverrides, Target, TargetState, Targets, Upload, UploadKind};
use perftrail_profile::{Declared, ProfileError, Reason, unpack};
use perftrail_service::memory::{Party, Work};
use perftrail_service::{Retention, Service};
use perftrail_web::Settings;
use reqwest::blocking::Client;

use super::config::TargetConfig;
use super::endpoint::Endpoint;

/// A profile may take this many times its target's limit on size once it is unpacked and read.
const MAX_EXPANSION: usize = 8;

/// The thread of one target.
struct Scraper {
    service: Arc<Service>,
    config: TargetConfig,
    /// By its name, each round would create a deleted project again.
    project_id: u64,
    client: Client,
    in_app: Vec<String>,
    retention: Retention,
    /// The reasons for skipping that have been logged, since each round would repeat them.
    logged: HashSet<Reason>,
}

/// Starts a thread for each target, for as long as the process lives.
pub fn start_scraping(
    service: &Arc<Service>,
    configs: Vec<TargetConfig>,
    settings: &Settings,
) -> Result<Targets> {
    let targets = configs.iter().map(|config| pending(service, config)).collect::<Result<_>>()?;
    let targets = Targets::new(targets);
    let count = configs.len() as u32;
    for (position, config) in configs.into_iter().enumerate() {
        // The targets take turns, so that their profiles do not all arrive at once.
        let delay = config.interval * position as u32 / count;
        let scraper = Scraper {
            service: service.clone(),
            project_id: service.projects.get(&config.project)?.id,
            client: config.endpoints[0].client()?,
            config,
            in_app: settings.in_app.clone(),
            retention: Retention { requested: None, default: settings.retention_days },
            logged: HashSet::new(),
        };
        let targets = targets.clone();
        std::thread::spawn(move || scraper.run(delay, &targets, position));
    }
    Ok(targets)
}

fn pending(service: &Service, config: &TargetConfig) -> Result<Target> {
    let first = &config.endpoints[0];
    let shown = first.shown();
    Ok(Target {
        url: if config.endpoints.len() > 1 {
            shown[..shown.len() - first.name().len()].to_owned()
        } else {
            shown
        },
        project_id: service.projects.get_or_create(&config.project)?.id,
        service: config.service.clone(),
        environment: config.environment.clone(),
        interval_seconds: config.interval.as_secs(),
        state: TargetState::Pending,
        last_scrape: None,
        last_success: None,
        error: None,
    })
}

impl Scraper {
    fn run(mut self, delay: Duration, targets: &Targets, position: usize) {
        let mut due = Instant::now() + delay;
        loop {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            // A round that is late is not made up for.
            due = due.max(Instant::now()) + self.config.interval;
            let (state, error) = self.round();
            targets.update(position, |target| {
                match &error {
                    Some(error) if target.state != state => tracing::warn!(target = target.url, "{error}"),
                    None if target.state != state => tracing::info!(target = target.url, "scraping"),
                    _ => {}
                }
                target.last_scrape = Some(Timestamp::now());
                target.last_success = if error.is_none() { target.last_scrape } else { target.last_success };
                target.state = state;
                target.error = error;
            });
        }
    }

    fn round(&mut self) -> (TargetState, Option<String>) {
        let mut errors = Vec::new();
        for endpoint in self.config.endpoints.clone() {
            errors
                .extend(self.scrape(&endpoint).err().map(|error| format!("{}: {error:#}", endpoint.name())));
        }
        let state = match errors.len() {
            0 => TargetState::Up,
            failed if failed < self.config.endpoints.len() => TargetState::Partial,
            _ => TargetState::Down,
        };
        (state, errors.into_iter().next())
    }

    fn scrape(&mut self, endpoint: &Endpoint) -> Result<()> {
        let config = &self.config;
        let overrides = ProfileOverrides {
            service: Some(config.service.clone()),
            environment: config.environment.clone(),
            release: config.release.clone(),
            labels: config.labels.clone(),
            in_app: self.in_app.clone(),
            declared: Declared { kind: Some(endpoint.name().to_owned()), ..Declared::default() },
            is_scraped: true,
            ..ProfileOverrides::default()
        };
        let upload =
            Upload { kind: UploadKind::File, body: endpoint.fetch(&self.client, config.limits)?, overrides };
        let mut room = MAX_EXPANSION * config.limits.max_bytes as usize;
        let mut has_room = |bytes| room.checked_sub(bytes).map(|left| room = left).is_some();
        if let Err(ProfileError::Busy) = unpack(&upload.body, &mut has_room) {
            return Err(anyhow!("it is too large once unpacked; raise `max_mib`"));
        }
        let project = self.project_id.to_string();
        let reservation =
            self.service.memory.open(Party { work: Work::Upload, project: Some(project.clone()) });
        let receipt =
            reservation.enter(|| self.service.ingest.upload(&project, vec![upload], self.retention))?;
        for notice in receipt.skipped {
            if notice.reason.is_refusal() {
                return Err(anyhow!("{notice}"));
            }
            if self.logged.insert(notice.reason) {
                tracing::warn!(target = endpoint.shown(), "{notice}");
            }
        }
        Ok(())
    }
}
