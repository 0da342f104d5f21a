//! The rules for how far ClickHouse's schema may be moved. SQLite's indexes migrate by themselves.
//!
//! A `version` is the number of migrations that are applied, and `to` is the one that the user asks for.

use perftrail_store::profiles::clickhouse::MIGRATIONS;
use perftrail_text::count;

use crate::error::ServiceError;

/// The version to migrate up to, which by default is the latest.
pub fn forward_target(version: usize, to: Option<usize>) -> Result<usize, ServiceError> {
    let latest = MIGRATIONS.len();
    let target = to.unwrap_or(latest);
    if !(version..=latest).contains(&target) {
        return Err(ServiceError::Invalid(format!(
            "ClickHouse has {version} of {latest} migrations; give a --to between those, or use `migrate down`"
        )));
    }
    Ok(target)
}

/// The version to migrate down to, which by default is the one before.
pub fn backward_target(
    version: usize,
    to: Option<usize>,
    may_drop_data: bool,
) -> Result<usize, ServiceError> {
    let target = to.unwrap_or(version.saturating_sub(1));
    let Some(undone) = MIGRATIONS.get(target..version) else {
        let applied = count(version, "migration");
        return Err(ServiceError::Invalid(format!("ClickHouse has only {applied}; give a lower --to")));
    };
    if !may_drop_data
        && let Some(migration) = undone.iter().find(|migration| migration.drops_data_going_back())
    {
        return Err(ServiceError::Invalid(format!(
            "undoing {} drops data; give --yes to do so. `perftrail migrate sql` shows the statements",
            migration.name
        )));
    }
    Ok(target)
}
