//! The work that keeps a store in order while a process has it open.

use std::sync::Arc;
use std::time::Duration;

use perftrail_service::{Service, ServiceError, UpdateScope};

const INTERVAL: Duration = Duration::from_secs(60);

/// Starts a thread that does the upkeep each minute, for as long as the process lives.
pub fn start_upkeep(service: Arc<Service>) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(INTERVAL);
            if let Err(error) = upkeep(&service) {
                tracing::error!("upkeep failed, and will be tried again: {error}");
            }
        }
    });
}

fn upkeep(service: &Service) -> Result<(), ServiceError> {
    service.profiles.upkeep()?;
    service.profiles.roll_up()?;
    if service.is_profiles_only {
        return Ok(());
    }
    for project in service.projects.list()? {
        service.inbox_updater.update(&project, UpdateScope::Production)?;
    }
    Ok(())
}
