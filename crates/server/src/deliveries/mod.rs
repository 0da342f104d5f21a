//! The server's deliveries: new regressions to a webhook, and saved comparisons to InfluxDB.
//!
//! Both targets come from the server's own settings, and never from a request.

mod influx;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use backon::{BlockingRetryable, ExponentialBuilder};
use perftrail_service::Service;

pub use self::webhook::Webhook;

/// How often the store is asked what is pending.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Starts a thread for each target that is given.
pub fn start_deliveries(
    service: &Arc<Service>,
    webhook: Option<Webhook>,
    influx: Option<perftrail_influx::Client>,
) {
    if let Some(webhook) = webhook {
        let service = service.clone();
        std::thread::spawn(move || keep_delivering(|| webhook.announce_pending(&service)));
    }
    if let Some(client) = influx {
        let service = service.clone();
        std::thread::spawn(move || keep_delivering(|| influx::publish_pending(&service, &client)));
    }
}

fn keep_delivering(deliver: impl Fn() -> Result<()>) -> ! {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(FIRST_PAUSE)
        .with_max_delay(LONGEST_PAUSE)
        .without_max_times();
    loop {
        // It never gives up, so there is no error left to handle.
        let _ = (&deliver)
            .retry(backoff)
            .notify(|error, _| tracing::warn!("{error:#}; it will be tried again"))
            .call();
        std::thread::sleep(POLL_INTERVAL);
    }
}
