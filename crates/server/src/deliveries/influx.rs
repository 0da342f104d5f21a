//! Publishes saved comparisons to InfluxDB.

use perftrail_influx::{Client, Points};
use perftrail_model::DeliveryTarget;
use perftrail_service::{Service, ServiceError};
use perftrail_web::{Duty, Health, Undelivered};

use crate::duty::Setback;

/// A run that is refused stays pending, but does not hold back later ones. An outage ends the round.
pub fn publish_pending(service: &Service, client: &Client, health: &Health) -> Result<(), Setback> {
    let mut outcome = Ok(());
    let pending = service.deliveries.unpublished_runs()?;
    health.report_undelivered(Duty::Influx, Undelivered { pending: pending.len(), refused: 0 });
    for (project, id) in pending {
        let publication = match service.runs.publication(&project, id) {
            Err(error @ ServiceError::Conflict(_)) => {
                outcome = Err(Setback::waiting(error));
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
                service.deliveries.mark_delivered(DeliveryTarget::Influx, id, None)?;
            }
            Err(error) if error.dropped > 0 => outcome = Err(Setback::waiting(format!("run {id}: {error}"))),
            Err(error) => return Err(Setback::waiting(format!("run {id}: {error}"))),
        }
    }
    outcome
}
