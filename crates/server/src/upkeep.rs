//! The work that keeps a store in order while a process has it open.

use std::sync::Arc;
use std::time::Duration;

use perftrail_service::{Service, ServiceError, UpdateScope};

const INTERVAL: Duration = Duration::from_secs(60);

/// Starts a thread that does the upkeep each minute, for as long as the process lives.
pub fn start_upkeep(service: Arc<Service>) {
    std::thread::spawn(move || {
        if let Err(error) = catch_up_with_production(&service) {
            tracing::error!("production was not searched, and will be tried again: {error}");
        }
        loop {
            std::thread::sleep(INTERVAL);
            if let Err(error) = upkeep(&service) {
                tracing::error!("upkeep failed, and will be tried again: {error}");
            }
        }
    });
}

/// Pages do not wait for the search of a large store, so one that is overdue starts at once.
fn catch_up_with_production(service: &Service) -> Result<(), ServiceError> {
    if service.is_profiles_only {
        return Ok(());
    }
    for project in service.projects.list()? {
        if service.inbox_updater.is_production_behind(&project)? {
            service.inbox_updater.update(&project, UpdateScope::Production)?;
        }
    }
    Ok(())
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
