//! Which profiles the two sides of a comparison have.
//!
//! Each side is the view, with the side's own release, times, source and labels in place of the view's.

use jiff::{SignedDuration, Timestamp};
use perftrail_model::{ProfileFilter, Release, TimeMatch};
use perftrail_profile::SampleType;

use crate::dashboard::context::PageContext;
use crate::dashboard::view::{TimeRange, read_profile_filter};
use crate::links::Params;
use crate::problem::Problem;

/// Each side's title, and the parameter of its release. Its other parameters start with that and `_`.
pub const SIDES: [(&str, &str); 2] = [("Baseline", "baseline"), ("Experiment", "experiment")];

/// The profiles of one side.
pub struct Selection {
    pub filter: ProfileFilter,
    /// The same without the side's own release and times, so that its chart offers others.
    pub any_release: ProfileFilter,
}

/// The parameters of both sides.
pub fn chosen_sides(context: &PageContext, sample_type: &SampleType) -> Result<Params, Problem> {
    let of_sides =
        context.params.iter().filter(|(key, _)| SIDES.iter().any(|(_, side)| key.starts_with(side)));
    let chosen = of_sides.fold(Params::default(), |params, (key, value)| params.with(key, value));
    if are_foreign_releases(context, &chosen)? {
        return default_sides(context, sample_type);
    }
    // Under its older name, the page takes the default for a release that is left out.
    if chosen.iter().next().is_some() && context.page != "releases" {
        return Ok(chosen);
    }
    Ok(chosen.or(&default_sides(context, sample_type)?))
}

/// Whether the sides are two releases that the view has no profile of, as after a change of service.
fn are_foreign_releases(context: &PageContext, chosen: &Params) -> Result<bool, Problem> {
    if chosen.iter().count() != SIDES.len() {
        return Ok(false);
    }
    for (_, key) in SIDES {
        let Some(release) = chosen.get_owned(key) else { return Ok(false) };
        let filter = ProfileFilter { release: Some(release), ..context.view.profiles.clone() };
        if !types_of(context, &filter)?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The first sample type that both sides have, unless the view names one.
pub fn shared_type(
    context: &PageContext,
    [baseline, experiment]: &[Selection; 2],
) -> Result<Option<SampleType>, Problem> {
    if context.view.profiles.sample_type.is_some() {
        return Ok(None);
    }
    let others = types_of(context, &experiment.filter)?;
    Ok(types_of(context, &baseline.filter)?.into_iter().find(|own| others.iter().any(|it| it.is_like(own))))
}

fn types_of(context: &PageContext, filter: &ProfileFilter) -> Result<Vec<SampleType>, Problem> {
    let any_type = ProfileFilter { sample_type: None, ..filter.clone() };
    Ok(context.service.profiles.open()?.sample_types(&context.project, &any_type)?)
}

/// Two releases, or else the two halves of the time.
fn default_sides(context: &PageContext, sample_type: &SampleType) -> Result<Params, Problem> {
    let stored_profiles = context.service.profiles.open()?;
    let filter = &context.view.profiles;
    if let Some([baseline, experiment]) = stored_profiles.latest_two_releases(&context.project, filter)? {
        return Ok(Params::of("baseline", baseline).with("experiment", experiment));
    }
    let releases = stored_profiles.releases(&context.project, filter, sample_type)?;
    if let [.., before, last] = &releases[..]
        && let (Some(baseline), Some(experiment)) = (&before.name, &last.name)
    {
        return Ok(Params::of("baseline", baseline).with("experiment", experiment));
    }
    let TimeRange { since, until } = time_of(&releases);
    let middle = since.unwrap_or_default().as_second().midpoint(until.unwrap_or_default().as_second()) + 1;
    let middle = Timestamp::from_second(middle).unwrap_or_default();
    Ok(Params::of("baseline_until", middle - SignedDuration::from_secs(1)).with("experiment_since", middle))
}

pub fn time_of<'a>(releases: impl IntoIterator<Item = &'a Release> + Clone) -> TimeRange {
    TimeRange {
        since: releases.clone().into_iter().map(|release| release.first).min(),
        until: releases.into_iter().map(|release| release.last).max(),
    }
}

impl Selection {
    pub fn read(context: &PageContext, chosen: &Params, key: &str) -> Self {
        let own = read_profile_filter(chosen, &format!("{key}_"), &context.bad_fields);
        let shared = context.view.profiles.clone();
        let any_release = ProfileFilter {
            release: None,
            environment: own.environment.or(shared.environment),
            service: own.service.or(shared.service),
            transaction: own.transaction.or(shared.transaction),
            labels: shared.labels.into_iter().chain(own.labels).collect(),
            ..shared
        };
        let has_own_time = own.since.or(own.until).is_some();
        let filter = ProfileFilter {
            time_match: if has_own_time { TimeMatch::Starts } else { shared.time_match },
            release: chosen.get_owned(key).or(shared.release),
            since: own.since.or(shared.since),
            until: own.until.or(shared.until),
            ..any_release.clone()
        };
        Self { filter, any_release }
    }

    pub fn of_type(self, sample_type: &SampleType) -> Self {
        let typed = |filter| ProfileFilter { sample_type: Some(sample_type.name.clone()), ..filter };
        Self { filter: typed(self.filter), any_release: typed(self.any_release) }
    }
}
