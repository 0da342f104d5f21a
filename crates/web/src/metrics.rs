//! The counters that `/metrics` shows.

use std::time::{Duration, Instant};

use perftrail_model::{Receipt, Target, TargetState};
use perftrail_service::Service;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::health::{DutyState, Health};

type Labels<const N: usize> = [(&'static str, String); N];

/// What a server has counted since it started.
pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    profiles: Family<Labels<1>, Counter>,
    spans: Counter,
    skipped: Family<Labels<1>, Counter>,
    targets: Family<Labels<1>, Gauge>,
    upkeep: Family<Labels<2>, Gauge>,
    undelivered: Family<Labels<2>, Gauge>,
    index_lag: Gauge,
    memory: Gauge,
    is_open: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("perftrail"),
            requests: Family::default(),
            // From 1 ms to 16 s.
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
            profiles: Family::default(),
            spans: Counter::default(),
            skipped: Family::default(),
            targets: Family::default(),
            upkeep: Family::default(),
            undelivered: Family::default(),
            index_lag: Gauge::default(),
            memory: Gauge::default(),
            is_open: Gauge::default(),
        };
        let Self {
            registry,
            requests,
            durations,
            profiles,
            spans,
            skipped,
            targets,
            upkeep,
            undelivered,
            index_lag,
            memory,
            is_open,
        } = &mut metrics;
        registry.register("requests", "HTTP requests, by route and status", requests.clone());
        registry.register("request_duration_seconds", "Time to answer, by route", durations.clone());
        registry.register("profiles", "Profiles acknowledged, as stored or duplicate", profiles.clone());
        registry.register("spans", "Transactions kept for continuous profiles", spans.clone());
        registry.register("skipped", "Items and samples left out, by reason", skipped.clone());
        registry.register("scrape_targets", "Targets, by the state of their last round", targets.clone());
        registry.register("upkeep", "1 for the state that each duty is in", upkeep.clone());
        registry.register("undelivered_messages", "By target, as pending or refused", undelivered.clone());
        registry.register(
            "index_lag_seconds",
            "For how long profiles have waited for the index",
            index_lag.clone(),
        );
        registry.register(
            "request_memory_bytes",
            "What the requests under way have reserved",
            memory.clone(),
        );
        registry.register("open", "1 if the server needs no token", is_open.clone());
        metrics
    }
}

impl Metrics {
    pub fn count_request(&self, route: String, status: u16, elapsed: Duration) {
        self.durations.get_or_create(&[("route", route.clone())]).observe(elapsed.as_secs_f64());
        self.requests.get_or_create(&[("route", route), ("status", status.to_string())]).inc();
    }

    /// With `log`, it also logs what was skipped. A routine reason is logged only the first time.
    pub fn count_receipt(&self, receipt: &Receipt, log: bool) {
        for item in &receipt.profiles {
            let outcome = if item.duplicate { "duplicate" } else { "stored" };
            self.profiles.get_or_create(&[("outcome", outcome.to_owned())]).inc();
        }
        self.spans.inc_by(receipt.spans as u64);
        for notice in &receipt.skipped {
            let reason = notice.reason.as_str();
            let earlier =
                self.skipped.get_or_create(&[("reason", reason.to_owned())]).inc_by(notice.more + 1);
            if log && !notice.reason.is_routine() {
                tracing::warn!(reason, "{notice}");
            } else if log && earlier == 0 {
                tracing::info!(reason, "{notice}; /metrics counts further ones");
            }
        }
    }

    /// Sets the gauges that are read from elsewhere.
    pub fn note_state(&self, service: &Service, health: &Health, is_open: bool) {
        for (duty, current, undelivered) in health.duties(Instant::now()) {
            for state in DutyState::ALL {
                let labels = [("duty", duty.to_string()), ("state", state.to_string())];
                self.upkeep.get_or_create(&labels).set((state == current).into());
            }
            for (state, count) in
                undelivered.into_iter().flat_map(|it| [("pending", it.pending), ("refused", it.refused)])
            {
                self.undelivered
                    .get_or_create(&[("target", duty.to_string()), ("state", state.to_owned())])
                    .set(count as i64);
            }
        }
        self.index_lag.set(service.profiles.lag_seconds().unwrap_or(0) as i64);
        self.memory.set(service.memory.used_bytes() as i64);
        self.is_open.set(is_open.into());
    }

    pub fn to_openmetrics(&self, targets: &[Target]) -> Result<String, std::fmt::Error> {
        for state in [TargetState::Pending, TargetState::Up, TargetState::Partial, TargetState::Down] {
            let count = targets.iter().filter(|target| target.state == state).count();
            self.targets.get_or_create(&[("state", state.to_string())]).set(count as i64);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
