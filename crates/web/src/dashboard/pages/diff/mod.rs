//! The page `diff`: which functions differ between two selections of production's profiles.

mod selections;

use maud::{Markup, html};
use perftrail_model::{ProfileFilter, Project};
use perftrail_profile::SampleType;
use perftrail_service::{ActivitySeries, Service, ServiceError};
use perftrail_text::count;

use self::selections::{SIDES, Selection, chosen_sides, shared_type, time_of};
use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::activity::{self, Picker};
use crate::dashboard::parts::explanation::Diagnosis;
use crate::dashboard::parts::explorer;
use crate::dashboard::parts::forms::{self, Field};
use crate::dashboard::parts::profiles::{self, ProfileScope};
use crate::dashboard::view::TimeRange;
use crate::links::Params;
use crate::problem::Problem;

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
    let Some(default_type) = &scope.sample_type else {
        let body = html! { (title) (scope.form(context, &[], html! {})) (scope.no_match(context, &[])) };
        return Ok(Page::new("Compare", body));
    };
    let chosen = chosen_sides(context, default_type)?;
    let selections = SIDES.map(|(_, key)| Selection::read(context, &chosen, key));
    let sample_type = &shared_type(context, &selections)?.unwrap_or_else(|| default_type.clone());
    let selections = selections.map(|selection| selection.of_type(sample_type));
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
                (field(&since, "Since").since(filter.until.is_some()))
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
