//! The page `diff`: which functions differ between two selections of production's profiles.
//!
//! Each side is the view, with the side's own release, times, source and labels in place of the view's.

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use perftrail_model::{ProfileFilter, Project, Release, TimeMatch};
use perftrail_profile::SampleType;
use perftrail_service::{ActivitySeries, Service, ServiceError};
use perftrail_text::count;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::activity::{self, Picker};
use crate::dashboard::parts::explanation::Diagnosis;
use crate::dashboard::parts::explorer;
use crate::dashboard::parts::forms::{self, Field};
use crate::dashboard::parts::profiles::{self, ProfileScope};
use crate::dashboard::view::{TimeRange, read_profile_filter};
use crate::links::Params;
use crate::problem::Problem;

/// Each side's title, and the parameter of its release. Its other parameters start with that and `_`.
const SIDES: [(&str, &str); 2] = [("Baseline", "baseline"), ("Experiment", "experiment")];

/// The profiles of one side.
struct Selection {
    filter: ProfileFilter,
    /// The same without the side's own release and times, so that its chart offers others.
    any_release: ProfileFilter,
}

/// What the form shows of one side.
struct Side {
    title: &'static str,
    key: &'static str,
    filter: ProfileFilter,
    activity: ActivitySeries,
    profiles: u64,
}

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let scope = ProfileScope::load(context)?;
    let title = profiles::title_with_tabs(context, "diff", "Compare", html! {});
    let Some(sample_type) = &scope.sample_type else {
        let body = html! { (title) (scope.form(context, &[], html! {})) (scope.no_match(context, &[])) };
        return Ok(Page::new("Compare", body));
    };
    let chosen = chosen_sides(context, sample_type)?;
    let selections = SIDES.map(|(_, key)| Selection::read(context, &chosen, sample_type, key));
    let PageContext { service, project, .. } = context;
    let (sides, explained) = std::thread::scope(|threads| {
        let sides = threads.spawn(|| load_sides(service, project, &selections, sample_type));
        let filters = selections.each_ref().map(|selection| selection.filter.clone());
        let needs_only_form = context.params.get("suggest").is_some();
        let explained =
            (!needs_only_form).then(|| service.explainer.explain_production(project, &filters, None));
        (sides.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), explained)
    });
    let sides = sides?;
    let diagnosis = match sides.iter().find(|side| side.profiles == 0) {
        Some(side) => Some(Diagnosis::Unexplained(format!("no profile matches the {}", side.key))),
        None => explained.map(|explained| Diagnosis::of(context, explained)).transpose()?,
    };

    let fields = html! {
        (scope.view_fields(context))
        button { "Apply" }
        div.columns { @for side in &sides { (side_fields(context, &scope, &chosen, side)) } }
    };
    let body = html! {
        (title)
        div.toolbar { (forms::form_for(context, "diff", &[], fields)) }
        @if let Some(diagnosis) = &diagnosis { (diagnosis.section(context, &Params::default())) }
    };
    Ok(Page::new("Compare", body)
        .with_script_if(diagnosis.is_some_and(|it| it.is_explained()), explorer::SCRIPT))
}

/// The parameters of both sides.
fn chosen_sides(context: &PageContext, sample_type: &SampleType) -> Result<Params, Problem> {
    let of_sides =
        context.params.iter().filter(|(key, _)| SIDES.iter().any(|(_, side)| key.starts_with(side)));
    let chosen = of_sides.fold(Params::default(), |params, (key, value)| params.with(key, value));
    // Under its older name, the page takes the default for a release that is left out.
    if chosen.iter().next().is_some() && context.page != "releases" {
        return Ok(chosen);
    }
    Ok(chosen.or(&default_sides(context, sample_type)?))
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

fn time_of<'a>(releases: impl IntoIterator<Item = &'a Release> + Clone) -> TimeRange {
    TimeRange {
        since: releases.clone().into_iter().map(|release| release.first).min(),
        until: releases.into_iter().map(|release| release.last).max(),
    }
}

impl Selection {
    fn read(context: &PageContext, chosen: &Params, sample_type: &SampleType, key: &str) -> Self {
        let own = read_profile_filter(chosen, &format!("{key}_"), &context.bad_fields);
        let shared = context.view.profiles.clone();
        let any_release = ProfileFilter {
            release: None,
            environment: own.environment.or(shared.environment),
            service: own.service.or(shared.service),
            transaction: own.transaction.or(shared.transaction),
            labels: shared.labels.into_iter().chain(own.labels).collect(),
            sample_type: Some(sample_type.name.clone()),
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
}

fn load_sides(
    service: &Service,
    project: &Project,
    selections: &[Selection; 2],
    sample_type: &SampleType,
) -> Result<Vec<Side>, ServiceError> {
    let stored_profiles = service.profiles.open()?;
    let mut sides = Vec::<Side>::new();
    for ((title, key), Selection { filter, any_release }) in SIDES.into_iter().zip(selections) {
        let activity = match sides.first() {
            Some(baseline) if selections[0].any_release == *any_release => baseline.activity.clone(),
            _ => stored_profiles.activity(project, any_release, sample_type)?,
        };
        let releases = stored_profiles.releases(project, filter, sample_type)?;
        let profiles = releases.iter().map(|release| release.profiles).sum();
        sides.push(Side { title, key, filter: filter.clone(), activity, profiles });
    }
    Ok(sides)
}

fn side_fields(context: &PageContext, scope: &ProfileScope, chosen: &Params, side: &Side) -> Markup {
    let Side { title, key, filter, activity, profiles } = side;
    let prefix = format!("{key}_");
    let [since, until] = ["since", "until"].map(|end| format!("{prefix}{end}"));
    let field = |key, label| Field::new(context, key, label).showing(chosen.get(key).unwrap_or_default());
    let of_release =
        time_of(activity.releases.iter().filter(|it| filter.release.is_some() && it.name == filter.release));
    let picker = Picker {
        prefix: &prefix,
        address: without_release(context, chosen, key),
        selected: TimeRange {
            since: filter.since.max(of_release.since),
            until: filter.until.into_iter().chain(of_release.until).min(),
        },
    };
    html! {
        fieldset class={ "card side " (key) } {
            legend { (title) " " span.faint { (count(*profiles as usize, "profile")) "; drag to pick a time" } }
            (activity::chart(activity, &picker))
            div.fields {
                (field(key, "Release").choice("As above", &scope.values.releases))
                (field(&since, "Since").since())
                (field(&until, "Until").until())
                (scope.source_fields(context, &prefix))
            }
        }
    }
}

/// This page with any release on the side `key`, and the other side as it is. A time that is picked goes there.
fn without_release(context: &PageContext, chosen: &Params, key: &str) -> Option<String> {
    let view = &context.view.params;
    let shared =
        SIDES.iter().fold(Params::default(), |params, (_, side)| params.maybe(side, view.get("release")));
    context.exact_link("diff", chosen.clone().or(&shared).or(view).without(&[key, "release"]))
}
