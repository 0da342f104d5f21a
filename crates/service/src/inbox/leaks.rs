//! Fetches what `detect::leaks` needs of one service's snapshots, and describes the leaks that it finds.

use std::collections::BTreeSet;

use jiff::Timestamp;
use perftrail_model::{Curve, CurvePoint, ProductionStep, ProfileFilter, Release};
use perftrail_profile::Function;

use super::scope::Scope;
use crate::detect::leaks::{Growth, Holding, holdings, leak_in, leak_in_process, lives};
use crate::detect::production::{interval_seconds, least_rise, new_step};
use crate::detect::tuning::{
    LEAK_INTERVAL_SECONDS, LEAK_PROCESSES, LEAK_RELEASES, MAX_PRODUCTION_RATIO, MIN_OTHER_SHARE,
    STOPPED_LEAK_SHARE,
};
use crate::error::ServiceError;

/// The labels that senders tell their processes apart by.
const PROCESS_KEYS: [&str; 7] =
    ["instance", "service.instance.id", "pod", "k8s.pod.name", "hostname", "host.name", "host"];
/// The processes that are running are taken from this many of the latest snapshots.
const LATEST_SNAPSHOTS: usize = 50;
const MAX_CURVE_POINTS: usize = 300;

/// The latest releases of a scope, each with the width of its intervals.
struct Releases {
    releases: Vec<(Release, i64)>,
    /// For each function and release.
    holdings: Vec<Vec<Vec<Holding>>>,
}

/// The scope's leaks, and those of `known` that have stopped.
pub fn find_leaks(scope: &Scope, known: &[&ProductionStep]) -> Result<Vec<ProductionStep>, ServiceError> {
    let known: Vec<_> = known.iter().filter(|leak| scope.has(leak) && !leak.recovered).collect();
    let mut functions = scope.busy_functions()?;
    for leak in &known {
        let function = leak.function.function();
        if !functions.contains(&function) {
            functions.push(function);
        }
    }
    let Releases { releases, holdings } = fetch(scope, &functions, LEAK_RELEASES)?;
    let processes =
        processes(scope)?.into_iter().map(|filter| fetch(&Scope { filter, ..*scope }, &functions, 1));
    let processes = processes.collect::<Result<Vec<_>, _>>()?;
    let last_of = |by_release: &Vec<Vec<Holding>>| by_release.last()?.last().map(|holding| holding.value);
    let least =
        least_rise(scope.sample_type).max(MIN_OTHER_SHARE * holdings.iter().filter_map(last_of).sum::<f64>());

    let mut found = Vec::new();
    for (position, function) in functions.iter().enumerate() {
        let of_service = lives(&holdings[position]);
        let Some(last) = of_service.last() else { continue };
        let of_processes: Vec<_> =
            processes.iter().map(|process| lives(&process.holdings[position])).collect();
        let in_service = leak_in(&of_service, least).map(|growth| (growth, &holdings[position]));
        let in_a_process = || {
            processes.iter().zip(&of_processes).find_map(|(process, lives)| {
                Some((leak_in_process(lives, &of_service, least)?, &process.holdings[position]))
            })
        };
        if let Some((growth, holdings)) = in_service.or_else(in_a_process) {
            let (release, seconds) = &releases[last.release];
            let leak = describe(scope, function, release, *seconds, &growth);
            found.push(ProductionStep { curve: Some(curve(holdings)), ..leak });
            continue;
        }
        let has_stopped = |leak: &ProductionStep| {
            let mut current = of_processes.iter().filter_map(|lives| lives.last()).chain([last]);
            last.last_second() >= leak.until.as_second()
                && current.all(|life| Some(life.latest_rate() / STOPPED_LEAK_SHARE) < leak.rate)
        };
        let stopped = known.iter().filter(|leak| leak.function.function() == *function && has_stopped(leak));
        found.extend(stopped.map(|leak| ProductionStep {
            recovered: true,
            curve: Some(curve(&holdings[position])),
            ..ProductionStep::clone(leak)
        }));
    }
    Ok(found)
}

/// `by_release` has the latest release last. Where two ran side by side, the later one counts.
fn curve(by_release: &[Vec<Holding>]) -> Curve {
    let mut points = Vec::<CurvePoint>::new();
    for holdings in by_release {
        points.retain(|point| holdings.first().is_none_or(|first| point.second < first.second));
        points.extend(holdings.iter().map(|&Holding { second, value }| CurvePoint { second, value }));
    }
    points.drain(..points.len().saturating_sub(MAX_CURVE_POINTS));
    Curve { is_per_second: false, points }
}

/// The filters for a few of the scope's processes, if it has several and they are labelled.
fn processes(scope: &Scope) -> Result<Vec<ProfileFilter>, ServiceError> {
    let (latest, _) = scope.profiles.index.latest_parts(
        scope.project.id,
        &scope.filter,
        scope.sample_type,
        LATEST_SNAPSHOTS,
    )?;
    let labels = latest.iter().map(|part| &part.profile.info.labels);
    let names: BTreeSet<_> =
        labels.filter_map(|labels| PROCESS_KEYS.iter().find_map(|key| labels.get_key_value(*key))).collect();
    let count = if names.len() > 1 { LEAK_PROCESSES } else { 0 };
    let filter = |(key, value): (&String, &String)| ProfileFilter {
        labels: [(key.clone(), value.clone())].into(),
        ..scope.filter.clone()
    };
    Ok(names.into_iter().take(count).map(filter).collect())
}

/// `count` is the number of releases.
fn fetch(scope: &Scope, functions: &[Function], count: usize) -> Result<Releases, ServiceError> {
    let mut all = scope.releases()?;
    all.sort_by_key(|release| release.last);
    let mut fetched = Releases { releases: Vec::new(), holdings: vec![Vec::new(); functions.len()] };
    for release in all.split_off(all.len().saturating_sub(count)) {
        let name = release.name.clone().unwrap_or_default();
        let of_release =
            Scope { filter: ProfileFilter { release: Some(name), ..scope.filter.clone() }, ..*scope };
        let seconds =
            interval_seconds(release.last.as_second() - release.first.as_second(), &LEAK_INTERVAL_SECONDS);
        let activity = of_release.activity(seconds)?;
        for (by_release, trend) in fetched.holdings.iter_mut().zip(of_release.trends(functions, seconds)?) {
            by_release.push(holdings(&trend, &activity));
        }
        fetched.releases.push((release, seconds));
    }
    Ok(fetched)
}

fn describe(
    scope: &Scope,
    function: &Function,
    release: &Release,
    seconds: i64,
    growth: &Growth,
) -> ProductionStep {
    let start = Timestamp::from_second(growth.first_second).unwrap_or_default();
    ProductionStep {
        ratio: growth.ratio.min(MAX_PRODUCTION_RATIO),
        rate: Some(growth.per_second),
        release: release.name.clone(),
        until: Timestamp::from_second(growth.last_second + seconds).unwrap_or_default(),
        ..new_step(function, &scope.filter, scope.sample_type, start, seconds)
    }
}
