//! What the cause of a change costs in production.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use perftrail_model::{
    Activity, Change, FunctionQuery, FunctionSort, Impact, ProductionStep, ProfileFilter, Project,
};
use perftrail_profile::diff::stable_key;
use perftrail_profile::{Function, SampleType, Unit};

use crate::error::ServiceError;
use crate::profiles::{ProfileStore, Profiles};

/// With the latest day that has profiles, this makes a week, and so covers weekdays and the weekend.
const BEFORE_LAST_DAY: SignedDuration = SignedDuration::from_hours(6 * 24);
/// Functions beyond this many of the costliest have too small a share to matter.
const MAX_FUNCTIONS: u32 = 5000;
const SECONDS_PER_HOUR: i64 = 3600;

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
    let mut weeks = HashMap::new();
    for change in changes {
        let Some(cause) = change.cause() else { continue };
        // A step in production costs what it does in its own service, and only a step in time has such a cost.
        let step = change.production.as_ref();
        let is_of_time = |step: &ProductionStep| {
            SampleType::new(&step.sample_type, step.unit.unwrap_or(Unit::Ns)).is_run_time()
        };
        if step.is_some_and(|step| step.rate.is_some() || !is_of_time(step)) {
            continue;
        }
        let (service, environment) =
            step.map(|step| (step.service.clone(), step.environment.clone())).unwrap_or_default();
        let week = match weeks.entry((service.clone(), environment.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(last_week(
                profiles,
                project,
                ProfileFilter { service, environment, ..Default::default() },
            )?),
        };
        if let Some(&ProductionShare { ref function, share }) = week.shares.get(&cause.key()) {
            let estimate = estimate(share, cause.ratio, week.share_since(change.commit_time));
            let function = format!("{}:{}", function.package, function.name);
            change.impact = Some(Impact { function, share, estimate });
        }
    }
    Ok(())
}

/// By what share a slowdown raises the application's time. `slowed` is the share of the profiles that are
/// later than its commit. They are taken to have it already, and so `share` holds some of it.
fn estimate(share: f64, ratio: Option<f64>, slowed: f64) -> f64 {
    match ratio {
        Some(ratio) => {
            let slowdown = (ratio - 1.0).max(0.0);
            slowdown * share / (1.0 + slowed * slowdown * (1.0 - share))
        }
        // All the time of a new function is a slowdown.
        None if slowed > 0.0 && share < 1.0 => share / (slowed * (1.0 - share)),
        None => share,
    }
}

/// The last week of some profiles.
#[derive(Default)]
pub struct Week {
    /// By the functions' stable keys. Waiting does not count.
    pub shares: HashMap<String, ProductionShare>,
    hours: BTreeMap<i64, Activity>,
}

impl Week {
    /// The share of its profiles that are from the hour of `time` or later.
    fn share_since(&self, time: Timestamp) -> f64 {
        let since =
            |second: i64| self.hours.range(second..).map(|(_, hour)| hour.profiles).sum::<u64>() as f64;
        since(time.as_second() - time.as_second() % SECONDS_PER_HOUR) / since(i64::MIN).max(1.0)
    }
}

pub fn last_week(
    profiles: &Profiles,
    project: &Project,
    source: ProfileFilter,
) -> Result<Week, ServiceError> {
    let Some(last_day) = profiles.filter_values(project)?.last_day else { return Ok(Week::default()) };
    let filter = ProfileFilter { since: last_day.checked_sub(BEFORE_LAST_DAY).ok(), ..source };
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
    let Some(sample_type) = list.full_sample_type().filter(|it| it.is_run_time() && application > 0.0) else {
        return Ok(Week::default());
    };
    let mut shares = HashMap::new();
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
    Ok(Week { shares, hours: profiles.index.activity(project.id, &filter, &sample_type, SECONDS_PER_HOUR)? })
}

#[cfg(test)]
mod tests {
    use super::estimate;

    /// A function takes 20 of 100 seconds and then doubles, so the application needs a fifth more.
    #[test]
    fn a_slowdown_counts_once_however_many_profiles_have_it() {
        for slowed in [0.0, 0.25, 1.0] {
            let share = (20.0 + 20.0 * slowed) / (100.0 + 20.0 * slowed);
            assert!((estimate(share, Some(2.0), slowed) - 0.2).abs() < 1e-9, "{slowed}");
        }
        assert!((estimate(10.0 / 110.0, None, 0.5) - 0.2).abs() < 1e-9);
    }
}
