//! What the cause of a change costs in production.

use std::collections::HashMap;

use jiff::SignedDuration;
use perftrail_model::{Change, FunctionQuery, FunctionSort, Impact, ProfileFilter, Project};
use perftrail_profile::diff::stable_key;
use perftrail_profile::{Function, Unit};

use crate::error::ServiceError;
use crate::profiles::{ProfileStore, Profiles};

/// With the latest day that has profiles, this makes a week, and so covers weekdays and the weekend.
const BEFORE_LAST_DAY: SignedDuration = SignedDuration::from_hours(6 * 24);
/// Functions beyond this many of the costliest have too small a share to matter.
const MAX_FUNCTIONS: u32 = 5000;

/// A function as production names it, and its share of the application's time, with all that it calls.
pub struct ProductionShare {
    pub function: Function,
    pub share: f64,
}

pub fn add_impacts(
    profiles: &ProfileStore,
    project: &Project,
    changes: &mut [Change],
) -> Result<(), ServiceError> {
    if changes.iter().all(|change| change.cause().is_none()) {
        return Ok(());
    }
    let Some(profiles) = profiles.open_if_any()? else { return Ok(()) };
    let shares = production_shares(profiles, project)?;
    for change in changes {
        if let Some(cause) = change.cause()
            && let Some(ProductionShare { function, share }) = shares.get(&cause.key())
        {
            // All the time of a new function is a slowdown.
            let slowdown = cause.ratio.map_or(1.0, |ratio| (ratio - 1.0).max(0.0));
            let function = format!("{}:{}", function.package, function.name);
            change.impact = Some(Impact { function, share: *share, estimate: share * slowdown });
        }
    }
    Ok(())
}

/// The functions of the last week of profiles, by their stable keys. Waiting does not count.
pub fn production_shares(
    profiles: &Profiles,
    project: &Project,
) -> Result<HashMap<String, ProductionShare>, ServiceError> {
    let mut shares = HashMap::new();
    let Some(last_day) = profiles.filter_values(project)?.last_day else { return Ok(shares) };
    let filter =
        ProfileFilter { since: last_day.checked_sub(BEFORE_LAST_DAY).ok(), ..ProfileFilter::default() };
    let query = FunctionQuery {
        all: true,
        limit: Some(MAX_FUNCTIONS),
        sort: FunctionSort::Total,
        ..FunctionQuery::default()
    };
    let list = profiles.functions(project, &filter, &query)?;
    let usages = list.functions.iter().map(|stats| stats.function.usage);
    let application: f64 =
        usages.filter(|usage| usage.in_app).map(|usage| (usage.charged - usage.waiting) as f64).sum();
    if !matches!(list.unit, Some(Unit::Ns | Unit::Samples)) || application <= 0.0 {
        return Ok(shares);
    }
    for stats in &list.functions {
        let function = stats.function.function();
        let usage = stats.function.usage;
        // A summary has no total, only what was charged.
        let share = ((usage.total.max(usage.charged) - usage.waiting) as f64 / application).clamp(0.0, 1.0);
        // Of functions with one key, the costliest comes first and stays.
        shares
            .entry(stable_key(&function.package, &function.name))
            .or_insert(ProductionShare { function, share });
    }
    Ok(shares)
}
