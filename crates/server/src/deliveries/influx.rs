//! Publishes saved comparisons to InfluxDB.

use anyhow::{Result, anyhow, bail};
use perftrail_influx::{Client, Points};
use perftrail_model::DeliveryTarget;
use perftrail_service::{Service, ServiceError};

/// A run that is refused stays pending, but does not hold back later ones. An outage ends the round.
pub fn publish_pending(service: &Service, client: &Client) -> Result<()> {
    let mut outcome = Ok(());
    for (project, id) in service.deliveries.unpublished_runs()? {
        let publication = match service.runs.publication(&project, id) {
            Err(error @ ServiceError::Conflict(_)) => {
                outcome = Err(error.into());
                continue;
            }
            other => other?,
        };
        let mut points = Points::default();
        points.add(&publication.comparison, publication.time);
        match client.write(&points.lines, drop) {
            Ok(()) => {
                for warning in points.warnings() {
                    tracing::warn!(run = id, "{warning}");
                }
                service.deliveries.mark_delivered(DeliveryTarget::Influx, id)?;
            }
            Err(error) if error.dropped > 0 => outcome = Err(anyhow!("run {id}: {error}")),
            Err(error) => bail!("run {id}: {error}"),
        }
    }
    outcome
}
