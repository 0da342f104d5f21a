//! The server's deliveries: new regressions to a webhook, and saved comparisons to InfluxDB.
//!
//! Both targets come from the server's own settings, and never from a request.

mod influx;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use perftrail_service::Service;
use perftrail_web::{Duty, Health};

pub use self::webhook::Webhook;
use crate::duty::{Schedule, repeat};

/// The interval is how often the store is asked what is pending.
const SCHEDULE: Schedule =
    Schedule { interval: Duration::from_secs(1), longest_pause: Duration::from_secs(30) };

/// Starts a thread for each target that is given.
pub fn start_deliveries(
    service: &Arc<Service>,
    health: &Health,
    webhook: Option<Webhook>,
    influx: Option<perftrail_influx::Client>,
) {
    if let Some(webhook) = webhook {
        let (service, own_health) = (service.clone(), health.clone());
        repeat(health, Duty::Webhook, SCHEDULE, move || webhook.announce_pending(&service, &own_health));
    }
    if let Some(client) = influx {
        let (service, own_health) = (service.clone(), health.clone());
        repeat(health, Duty::Influx, SCHEDULE, move || {
            influx::publish_pending(&service, &client, &own_health)
        });
    }
}
